//! Arithmetic on ranges of addresses.

use std::ops::Range;

pub(crate) const PAGE: u64 = 4096;

pub(crate) fn overlap(one: &Range<u64>, other: &Range<u64>) -> Range<u64> {
    one.start.max(other.start)..one.end.min(other.end)
}

/// The whole pages that `range` touches.
pub(crate) fn pages(range: &Range<u64>) -> Range<u64> {
    range.start / PAGE * PAGE..range.end.saturating_add(PAGE - 1) / PAGE * PAGE
}

/// What is left of `range` without `holes`, which come in the order of their starts.
pub(super) fn without(
    range: Range<u64>,
    holes: impl IntoIterator<Item = Range<u64>>,
) -> Vec<Range<u64>> {
    let (mut parts, mut start) = (Vec::new(), range.start);
    for hole in holes.into_iter().take_while(|hole| hole.start < range.end) {
        if !hole.is_empty() {
            parts.extend((start < hole.start).then_some(start..hole.start));
            start = start.max(hole.end);
        }
    }
    parts.extend((start < range.end).then_some(start..range.end));
    parts
}

/// Ranges that neither overlap nor touch, in order.
pub(crate) struct Set(Vec<Range<u64>>);

impl Set {
    pub(crate) fn new(mut ranges: Vec<Range<u64>>) -> Self {
        ranges.retain(|range| !range.is_empty());
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let joins = next.start <= last.end;
            if joins {
                last.end = last.end.max(next.end);
            }
            joins
        });
        Self(ranges)
    }

    #[inline]
    pub(crate) fn contains(&self, address: u64) -> bool {
        let next = self.0.partition_point(|range| range.end <= address);
        self.0.get(next).is_some_and(|range| range.start <= address)
    }

    pub(crate) fn meets(&self, range: &Range<u64>) -> bool {
        let next = self.0.partition_point(|other| other.end <= range.start);
        self.0.get(next).is_some_and(|other| other.start < range.end)
    }

    /// What is left of `range` without them.
    pub(crate) fn cut_from(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let first = self.0.partition_point(|hole| hole.end <= range.start);
        without(range, self.0[first..].iter().cloned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_may_overlap_each_other_and_the_ends() {
        let holes = Set::new(vec![40..60, 0..12, 20..30, 22..25, 33..33, 30..31]);
        assert_eq!(holes.cut_from(10..50), [12..20, 31..40]);
        assert_eq!(holes.cut_from(41..50), []);
    }
}
