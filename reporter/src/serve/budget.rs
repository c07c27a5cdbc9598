//! Keeps the collector's own memory within a budget, since a container counts it with the program's.
//!
//! The ledger grows with the live blocks, so at first only a sample of the new ones is kept. If that is
//! not enough, as when the stacks are what grows, the processes are paused. Both happen well below the
//! budget, since making a capture takes about as much again as the ledger.

use std::time::{Duration, Instant};

use wire::Bytes;

use crate::collect::{Collected, Collector};
use crate::room::{self, Gauge};

/// The shares of the budget at which it samples, and at which it pauses.
const THINS_AT: f64 = 0.4;
const PAUSES_AT: f64 = 0.7;
const INTERVAL: Bytes = Bytes(512 << 10);
const LOOK_EVERY: Duration = Duration::from_millis(10);
const TRIM_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Budget {
    bytes: Bytes,
    gauge: Gauge,
    next_look: Instant,
    next_trim: Instant,
}

impl Budget {
    /// That of a collector that may stay for long, unless the user names another.
    pub(crate) const USUAL: Bytes = Bytes(256 << 20);

    pub(crate) fn new(bytes: Bytes) -> Self {
        Self { bytes, gauge: Gauge::new(), next_look: Instant::now(), next_trim: Instant::now() }
    }

    pub(crate) fn keep(&mut self, collectors: &mut [Collector]) {
        let now = Instant::now();
        if now < self.next_look {
            return;
        }
        self.next_look = now + LOOK_EVERY;
        // What symbols take is given back afterwards, and must not cost a process its verdicts.
        if Collected::is_any_being_named() {
            self.next_trim = now;
            return;
        }
        let mut share = self.share();
        if share >= THINS_AT && now >= self.next_trim {
            self.next_trim = now + TRIM_EVERY;
            room::give_back();
            share = self.share();
        }
        for collector in collectors.iter_mut().filter(|_| share >= THINS_AT) {
            collector.thin_out(INTERVAL);
            if share >= PAUSES_AT {
                collector.pause_all(self.bytes);
            }
        }
    }

    fn share(&self) -> f64 {
        self.gauge.in_use().map_or(0.0, |bytes| bytes as f64 / self.bytes.0 as f64)
    }
}
