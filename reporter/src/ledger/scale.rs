//! Has each block of a [sample](wire::sample) stand for those that were passed over.
//!
//! A block that had the chance `p` counts `1 / p` times, which makes every sum unbiased. Its count is
//! rounded up or down by lot, so that the same holds of whole numbers.

use wire::sample::Sampler;
use wire::{Bytes, Ticks};

use super::Live;
use crate::capture::Amount;

#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub(crate) interval: Bytes,
    /// What was born before this is not of the sample, and counts once.
    pub(crate) since: Ticks,
    /// Whether the process records every block, and the sample is drawn here.
    pub(crate) is_drawn_here: bool,
    sampler: Sampler,
}

impl Scale {
    pub(super) fn new(interval: Bytes, since: Ticks, is_drawn_here: bool) -> Self {
        Self { interval, since, is_drawn_here, sampler: Sampler::seeded(since.0, interval) }
    }

    fn weight(&self, Bytes(bytes): Bytes) -> f64 {
        -1.0 / (-(bytes.max(1) as f64) / self.interval.0 as f64).exp_m1()
    }

    /// A new block as it enters the book, unless it is passed over.
    #[inline(never)]
    pub(super) fn admit(&mut self, live: Live) -> Option<Live> {
        if self.is_drawn_here && !self.sampler.chooses(live.bytes.0, self.interval) {
            return None;
        }
        let lot = self.sampler.random() as f64 / u64::MAX as f64;
        let up = if lot < self.weight(live.bytes).fract() { Live::ROUNDS_UP } else { 0 };
        Some(Live { thread: live.thread | up, ..live })
    }

    /// What a block stands for, if it is of the sample.
    #[inline(never)]
    pub(crate) fn estimate(&self, live: Live) -> Option<Amount> {
        let weight = (live.born >= self.since).then(|| self.weight(live.bytes))?;
        Some(Amount {
            blocks: weight as i64 + i64::from(live.thread & Live::ROUNDS_UP != 0),
            bytes: (weight * Amount::one(live.bytes).bytes as f64).round() as i64,
        })
    }
}

/// A resource with what it stands for. Where that is known to be itself, the sums cost nothing more.
#[derive(Clone, Copy)]
pub(super) struct Weighed {
    pub(super) live: Live,
    pub(super) estimate: Option<Amount>,
}

impl Weighed {
    #[inline(always)]
    pub(super) fn exactly(live: Live) -> Self {
        Self { live, estimate: None }
    }

    /// What it counts for in an account.
    #[inline(always)]
    pub(super) fn amount(self) -> Amount {
        self.estimate.unwrap_or(Amount::one(self.live.bytes))
    }

    /// Its blocks and bytes in the totals.
    #[inline(always)]
    pub(super) fn totals(self) -> (u64, Bytes) {
        self.estimate.map_or((1, self.live.bytes), |amount| (amount.count(), amount.size()))
    }
}

#[cfg(test)]
mod tests {
    use wire::Address;

    use super::*;
    use crate::capture::Stack;
    use crate::ledger::Ledger;

    #[test]
    fn the_totals_of_a_sample_are_unbiased_for_small_and_large_blocks_alike() {
        const COUNT: u64 = 200_000;
        for bytes in [24, 700, 1000, 2500] {
            let mut ledger = Ledger::new(Ticks(1), 1000);
            ledger.heap.sample(Bytes(1000), true);
            for index in 0..COUNT {
                // All but one in ten have the same address.
                let address = Address(if index % 10 == 0 { 32 + index * 4096 } else { 16 });
                let (bytes, born) = (Bytes(bytes), Ticks(2 + index));
                ledger.heap.birth(Live { address, bytes, born, stack: Stack::EMPTY, thread: 1 });
                ledger.heap.death(Address(16), born);
            }
            let totals = ledger.heap.totals;
            for (found, count, each) in [
                (totals.allocations, COUNT, 1),
                (totals.allocated_bytes.0, COUNT, bytes),
                (totals.live_blocks, COUNT / 10, 1),
                (totals.live_bytes.0, COUNT / 10, bytes),
            ] {
                let deviation = (count as f64 * (1000.0 / bytes as f64 + 0.25)).sqrt();
                let error = (found as f64 / each as f64 - count as f64).abs();
                assert!(error < 4.0 * deviation, "{found} for {count} of {bytes}");
            }
            let net: Amount = ledger.heap.sums().map(|(_, flow)| flow.net()).sum();
            assert_eq!((net.count(), net.size()), (totals.live_blocks, totals.live_bytes));
        }
    }
}
