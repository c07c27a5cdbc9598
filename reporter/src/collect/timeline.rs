//! Turns the session's ticks into time since it began.

use std::time::Duration;

use wire::{Clock, Ticks};

use super::folder::Folder;
use crate::capture::Micros;

#[derive(Clone, Copy)]
pub(super) struct Timeline {
    first: Ticks,
    micros_per_tick: f64,
    /// `None` after a reboot, which began the clock anew.
    pub(super) now: Option<Ticks>,
}

impl Timeline {
    pub(super) fn of(folder: &Folder) -> Self {
        let session = folder.session;
        let now = folder.is_of_this_boot.then(|| {
            session.calibrate();
            session.clock().now()
        });
        let (first, nanos_per_tick) = session.calibration();
        Self { first, micros_per_tick: nanos_per_tick / 1e3, now }
    }

    pub(super) fn time(self, at: Ticks) -> Micros {
        let at = self.now.map_or(at, |now| at.min(now));
        Micros((at.0.saturating_sub(self.first.0) as f64 * self.micros_per_tick) as u64)
    }

    pub(super) fn ticks_per_milli(self) -> u64 {
        // A damaged spool can state any rate. No clock is slower than the first or faster than the second.
        ((1e3 / self.micros_per_tick) as u64).clamp(1_000, 100_000_000)
    }

    /// Whether `at` was less than `time` ago.
    pub(super) fn is_within(self, at: Ticks, time: Duration) -> bool {
        self.now.is_some_and(|now| self.seconds_between(at, now) < time.as_secs_f64())
    }

    pub(super) fn seconds_between(self, earlier: Ticks, later: Ticks) -> f64 {
        self.time(later).seconds_since(self.time(earlier))
    }
}
