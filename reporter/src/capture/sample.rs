//! What a capture says of a heap of which only a sample was tracked.

use serde::{Deserialize, Serialize};
use wire::Bytes;

use super::{Amount, Block, Micros, Resource};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sampling {
    /// The mean number of bytes from one chosen block to the next.
    pub(crate) interval: Bytes,
    /// When the collector turned to a sample to keep to its budget. Older blocks are exact.
    pub(crate) since: Option<Micros>,
}

impl Sampling {
    /// The standard error of an estimate of so many bytes is at most this, whatever its blocks' sizes.
    pub(crate) fn largest_error(self, bytes: f64) -> f64 {
        (bytes.max(0.0) * self.interval.0 as f64).sqrt()
    }
}

impl Resource {
    /// What a live block counts for: itself, or in a sample those that it stands for.
    #[inline]
    pub(crate) fn weight_of(&self, block: Block) -> (u64, Bytes) {
        let estimate = self.origins[block.origin as usize].stands_for;
        estimate.map_or((1, block.bytes), |amount| (amount.count(), amount.size()))
    }

    /// The same for sums that can fall.
    pub(crate) fn amount_of(&self, block: Block) -> Amount {
        self.origins[block.origin as usize].stands_for.unwrap_or(Amount::one(block.bytes))
    }

    /// What it adds to the variance of a sum of bytes (Horvitz and Thompson's estimator).
    pub(crate) fn variance_of(&self, block: Block) -> f64 {
        let bytes = self.weight_of(block).1.0 as f64;
        bytes * (bytes - block.bytes.0 as f64).max(0.0)
    }

    /// The standard error of its live bytes.
    pub(crate) fn live_error(&self) -> Bytes {
        Bytes(self.live.iter().map(|block| self.variance_of(block)).sum::<f64>().sqrt() as u64)
    }
}
