//! One amount over time.

pub(crate) struct Line {
    /// Seconds since the process began, in order, each with the amount.
    pub(crate) points: Vec<(f64, u64)>,
    /// Of a part of resident memory, what it was when the whole was highest.
    pub(crate) peak: u64,
}

impl Line {
    pub(crate) fn first(&self) -> u64 {
        self.points.first().map_or(0, |point| point.1)
    }

    pub(crate) fn last(&self) -> u64 {
        self.points.last().map_or(0, |point| point.1)
    }

    pub(crate) fn least(&self) -> u64 {
        self.points.iter().map(|point| point.1).min().unwrap_or(0)
    }

    pub(crate) fn most(&self) -> u64 {
        self.points.iter().map(|point| point.1).max().unwrap_or(0)
    }

    /// The most in each of `count` equal stretches of `seconds`. One without a point has the
    /// amount before it, or else the first.
    pub(crate) fn stretches(&self, count: usize, seconds: f64) -> Vec<u64> {
        let (mut points, mut level) = (self.points.iter().peekable(), self.first());
        Vec::from_iter((1..=count).map(|stretch| {
            let end = seconds * stretch as f64 / count as f64;
            let within =
                std::iter::from_fn(|| points.next_if(|point| point.0 <= end || stretch == count));
            within.map(|point| point.1).inspect(|&amount| level = amount).max().unwrap_or(level)
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretches_keep_a_spike_and_bridge_a_gap() {
        let line = Line { points: vec![(1.5, 4), (2.2, 90), (2.4, 7), (5.1, 8)], peak: 90 };
        assert_eq!(line.stretches(5, 5.0), [4, 4, 90, 7, 8]);
    }
}
