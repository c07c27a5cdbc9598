//! Samples over time, in a space that does not grow with the run.

use serde::{Deserialize, Serialize};

/// The most slots in a series.
const MOST_SLOTS: usize = 64;

/// One or more samples that follow each other. Times are milliseconds since the process began.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Slot {
    /// When the first was taken.
    pub(crate) start: u64,
    /// When the one with the highest first value was taken, and all of its values.
    pub(crate) at: u64,
    pub(crate) high: Vec<u64>,
    /// The least of each value.
    pub(crate) low: Vec<u64>,
}

/// All its samples have as many values. The last slot has only the newest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Columns", into = "Columns")]
pub(crate) struct Series(Vec<Slot>);

impl Series {
    pub(crate) fn slots(&self) -> &[Slot] {
        &self.0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Once it is full, the two neighbours that span the least time become one.
    pub(crate) fn push(&mut self, at: u64, values: Vec<u64>) {
        self.0.push(Slot { start: at, at, high: values.clone(), low: values });
        let span = |&first: &usize| self.0[first + 2].start.saturating_sub(self.0[first].start);
        if self.0.len() > MOST_SLOTS
            && let Some(first) = (0..MOST_SLOTS - 1).min_by_key(span)
        {
            let (next, slot) = (self.0.remove(first + 1), &mut self.0[first]);
            slot.low.iter_mut().zip(next.low).for_each(|(low, next)| *low = next.min(*low));
            if next.high.first() > slot.high.first() {
                (slot.at, slot.high) = (next.at, next.high);
            }
        }
    }
}

/// A series as it is stored: `start`, `at - start`, then `high` and `high - low` of each value. A
/// column has the change from each slot to the next, so that what is steady packs to nothing.
#[derive(Serialize, Deserialize)]
struct Columns(Vec<Vec<i64>>);

impl From<Series> for Columns {
    fn from(Series(slots): Series) -> Self {
        let column = |number: &dyn Fn(&Slot) -> u64| {
            let mut last = 0;
            let change = |now: u64| now.wrapping_sub(std::mem::replace(&mut last, now)) as i64;
            Vec::from_iter(slots.iter().map(number).map(change))
        };
        let mut all = vec![column(&|slot| slot.start), column(&|slot| slot.at - slot.start)];
        for value in 0..slots.first().map_or(0, |slot| slot.high.len()) {
            all.push(column(&|slot| slot.high[value]));
            all.push(column(&|slot| slot.high[value] - slot.low[value]));
        }
        Self(all)
    }
}

impl From<Columns> for Series {
    fn from(Columns(columns): Columns) -> Self {
        let [starts, delays, values @ ..] = &columns[..] else { return Self::default() };
        let length = columns.iter().map(Vec::len).min().unwrap_or(0);
        let (mut start, mut delay, mut numbers) = (0u64, 0u64, vec![0u64; values.len()]);
        Self(Vec::from_iter((0..length).map(|index| {
            start = start.saturating_add(starts[index].max(0) as u64);
            delay = delay.wrapping_add_signed(delays[index]);
            for (number, column) in numbers.iter_mut().zip(values) {
                *number = number.wrapping_add_signed(column[index]);
            }
            let pairs = numbers.as_chunks().0.iter();
            let (high, low) = pairs.map(|&[high, fall]| (high, high.saturating_sub(fall))).unzip();
            Slot { start, at: start.saturating_add(delay), high, low }
        })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_highest_the_lowest_the_newest_and_an_even_pace() {
        for samples in [1_000, 10_000] {
            let (mut series, mut random) = (Series::default(), fastrand::Rng::with_seed(1));
            for at in 0..samples {
                let value = match at {
                    333 => 9_000,
                    777 => 5,
                    _ => random.u64(100..200),
                };
                series.push(at * 10, vec![value, at]);
            }
            let slots = series.slots();
            assert_eq!(slots.len(), MOST_SLOTS);
            let highest = slots.iter().max_by_key(|slot| slot.high[0]).unwrap();
            assert_eq!((highest.at, &highest.high[..]), (3_330, &[9_000, 333][..]));
            assert_eq!(slots.iter().map(|slot| slot.low[0]).min(), Some(5));
            assert_eq!(slots[MOST_SLOTS - 1].low[1], samples - 1);
            let widest = slots.windows(2).map(|two| two[1].start - two[0].start).max().unwrap();
            assert!(widest <= 2 * samples * 10 / 60, "{widest}");

            let stored = rmp_serde::to_vec(&series).unwrap();
            assert_eq!(rmp_serde::from_slice::<Series>(&stored).unwrap(), series);
        }
    }

    #[test]
    fn damaged_columns_give_slots_in_order_with_no_low_above_its_high() {
        let columns =
            vec![vec![i64::MAX, -5, i64::MAX], vec![-1; 3], vec![1; 4], vec![9; 3], vec![0; 3]];
        let series = Series::from(Columns(columns));
        assert_eq!(series.slots().len(), 3);
        assert!(series.slots().is_sorted_by_key(|slot| slot.start));
        assert!(series.slots().iter().all(|slot| slot.low == [0] && slot.at >= slot.start));
    }
}
