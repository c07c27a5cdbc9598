//! The floor of some live bytes over time, and what can be read off it without judging.

use std::ops::RangeInclusive;

/// The least that was alive in each bucket of a run.
pub(super) struct Curve<'a> {
    /// When each bucket began, in seconds since the process did. They ascend.
    pub(super) times: &'a [f64],
    pub(super) floors: &'a [f64],
    /// The least floor from each bucket on: the bytes that were never given back.
    pub(super) kept: Vec<f64>,
}

/// How much `kept` rose in some time, and the standard error that its unevenness gives that.
#[derive(Clone, Copy)]
pub(super) struct Rise {
    pub(super) bytes: f64,
    pub(super) error: f64,
}

impl<'a> Curve<'a> {
    /// There is at least one floor, and a time for each.
    pub(super) fn new(times: &'a [f64], floors: &'a [f64]) -> Self {
        let mut kept = floors.to_vec();
        for index in (1..kept.len()).rev() {
            kept[index - 1] = kept[index - 1].min(kept[index]);
        }
        Self { times: &times[..floors.len()], floors, kept }
    }

    pub(super) fn part(&self, range: RangeInclusive<usize>) -> Self {
        Self::new(&self.times[range.clone()], &self.floors[range])
    }

    pub(super) fn last(&self) -> usize {
        self.floors.len() - 1
    }

    pub(super) fn start(&self) -> f64 {
        self.times[0]
    }

    pub(super) fn end(&self) -> f64 {
        self.times[self.last()]
    }

    pub(super) fn seconds(&self) -> f64 {
        self.end() - self.start()
    }

    /// The first bucket that begins at or after `time`, or else the last.
    pub(super) fn index_at(&self, time: f64) -> usize {
        self.times.partition_point(|&begin| begin < time).min(self.last())
    }

    /// The moment that lies `share` of the way from its start to its end.
    pub(super) fn time_at(&self, share: f64) -> f64 {
        self.start() + share * self.seconds()
    }

    pub(super) fn kept_at(&self, time: f64) -> f64 {
        let after = self.index_at(time);
        let Some(before) = after.checked_sub(1) else { return self.kept[0] };
        let way = (time - self.times[before]) / (self.times[after] - self.times[before]);
        self.kept[before] + way.min(1.0) * (self.kept[after] - self.kept[before])
    }

    /// By how much `kept` rose in all.
    pub(super) fn gain(&self) -> f64 {
        self.kept[self.last()] - self.kept[0]
    }

    /// What `kept` rose by into each bucket but the first.
    pub(super) fn steps(&self) -> impl Iterator<Item = f64> {
        self.kept.windows(2).map(|pair| pair[1] - pair[0])
    }

    /// Between two shares of its time.
    pub(super) fn rise(&self, from: f64, to: f64) -> Rise {
        let (from, to) = (self.time_at(from), self.time_at(to));
        let kept = &self.kept[self.index_at(from)..=self.index_at(to)];
        let bends = kept.windows(3).map(|three| (three[0] - 2.0 * three[1] + three[2]).powi(2));
        let error = (bends.sum::<f64>() / 2.0).sqrt();
        Rise { bytes: self.kept_at(to) - self.kept_at(from), error }
    }

    /// The first bucket in which `kept` has made `share` of its gain.
    pub(super) fn index_of_share(&self, share: f64) -> usize {
        let level = self.kept[0] + share * self.gain();
        self.kept.partition_point(|&kept| kept < level).min(self.last())
    }

    /// The most that the floor ever fell.
    pub(super) fn deepest_fall(&self) -> f64 {
        self.floors.iter().zip(&self.kept).map(|(floor, kept)| floor - kept).fold(0.0, f64::max)
    }
}

/// The least-squares line through some points, as its slope and the points' distances from it.
pub(super) fn fit(times: &[f64], values: &[f64]) -> (f64, Vec<f64>) {
    let (mean_time, mean_value) = (mean(times), mean(values));
    let points = || times.iter().zip(values).map(|(t, v)| (t - mean_time, v - mean_value));
    let spread: f64 = points().map(|(time, _)| time * time).sum();
    let slope = points().map(|(time, value)| time * value).sum::<f64>() / spread.max(1e-12);
    (slope, points().map(|(time, value)| value - slope * time).collect())
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}
