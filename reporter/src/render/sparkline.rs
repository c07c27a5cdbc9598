//! A curve in one line of text.

pub(super) const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A bar for each value: the lowest for the least of them, and the highest for the greatest.
pub(super) fn sparkline(values: &[u64]) -> String {
    let (least, most) = (values.iter().min(), values.iter().max());
    sparkline_between(values, *least.unwrap_or(&0), *most.unwrap_or(&0))
}

/// The same on a given scale, so that several can be compared.
pub(super) fn sparkline_between(values: &[u64], least: u64, most: u64) -> String {
    let range = most.saturating_sub(least).max(1) as f64;
    let step = |value: u64| (value.saturating_sub(least) as f64 / range * 7.0).round() as usize;
    values.iter().map(|&value| BARS[step(value).min(7)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_span_the_values_and_a_flat_line_lies_low() {
        assert_eq!(sparkline(&[10, 11, 12, 13, 14, 15, 16, 17]), "▁▂▃▄▅▆▇█");
        assert_eq!([&[5, 5][..], &[], &[0, u64::MAX]].map(sparkline), ["▁▁", "", "▁█"]);
        assert_eq!(sparkline_between(&[0, 40, 900], 0, 70), "▁▅█");
    }
}
