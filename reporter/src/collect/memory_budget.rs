//! Keeps the collector's own memory within a budget, since a container counts it with the program's.
//!
//! The ledger grows with the live blocks, so at first only a sample of the new ones is kept. If that is
//! not enough, as when the stacks are what grows, the processes are paused. Both happen well below the
//! budget, since making a capture takes about as much again as the ledger.
//!
//! One round can apply a backlog that is larger than the budget, so the first step is also taken in
//! the middle of one.

use std::cell::Cell;
use std::time::{Duration, Instant};

use wire::Bytes;

use super::events::State;
use super::{Collected, Collector};
use crate::ledger::Live;
use crate::room::{self, Gauge};

/// The shares of the budget at which it samples, and at which it pauses.
const THINS_AT: f64 = 0.4;
const PAUSES_AT: f64 = 0.7;
const INTERVAL: Bytes = Bytes(512 << 10);
/// What a live block takes in a table that is two thirds full.
const BYTES_PER_BLOCK: f64 = 1.5 * size_of::<Live>() as f64;
const LOOK_EVERY: Duration = Duration::from_millis(10);
const TRIM_EVERY: Duration = Duration::from_secs(1);

/// All the collectors of one command share it.
pub(crate) struct MemoryBudget {
    bytes: Bytes,
    gauge: Gauge,
    next_look: Cell<Instant>,
    next_trim: Cell<Instant>,
}

impl MemoryBudget {
    /// That of a collector that may stay for long, unless the user names another.
    pub(crate) const USUAL: Bytes = Bytes(256 << 20);

    pub(crate) fn new(bytes: Bytes) -> Self {
        let now = Instant::now();
        Self { bytes, gauge: Gauge::new(), next_look: now.into(), next_trim: now.into() }
    }

    /// Between rounds.
    pub(crate) fn keep(&self, collectors: &mut [Collector]) {
        let now = Instant::now();
        if now < self.next_look.get() {
            return;
        }
        self.next_look.set(now + LOOK_EVERY);
        let Some(share) = self.share().filter(|&share| share >= THINS_AT) else { return };
        for Collector { images, folder, .. } in collectors {
            for image in images {
                image.thin_out(INTERVAL);
                if share >= PAUSES_AT {
                    image.pause_for(self.bytes, folder);
                }
            }
        }
    }

    /// Between two records of one process.
    pub(super) fn keep_in_round(&self, state: &mut State) {
        let heap = &state.ledger.heap;
        if heap.scale.is_none() && self.is_short(heap.totals.live_blocks) {
            state.thin_out(INTERVAL);
        }
    }

    /// Whether a process with so many live blocks must be sampled. While the memory cannot be
    /// measured, they alone count.
    fn is_short(&self, blocks: u64) -> bool {
        let of_blocks = || blocks as f64 * BYTES_PER_BLOCK / self.bytes.0 as f64;
        self.share().unwrap_or_else(of_blocks) >= THINS_AT
    }

    /// What is in use. `None` while a capture is being made: what that takes is given back
    /// afterwards, and must not cost a process its verdicts.
    fn share(&self) -> Option<f64> {
        let now = Instant::now();
        if Collected::is_any_in_the_making() {
            self.next_trim.set(now);
            return None;
        }
        let measure = || Some(self.gauge.in_use()? as f64 / self.bytes.0 as f64);
        let share = measure()?;
        if share < THINS_AT || now < self.next_trim.get() {
            return Some(share);
        }
        self.next_trim.set(now + TRIM_EVERY);
        room::give_back();
        measure()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn while_a_capture_is_made_only_the_live_blocks_count() {
        // Any process has more than this in use.
        let budget = MemoryBudget::new(Bytes(48_000));
        let _making = Collected::begin_making();
        assert!(!budget.is_short(390));
        assert!(budget.is_short(410));
    }
}
