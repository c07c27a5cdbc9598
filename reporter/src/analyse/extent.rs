//! Sums of resources, and their shares.

use wire::Bytes;

use super::Extent;
use crate::capture::{Amount, Block, Resource};

impl Extent {
    /// From an account's sums, which only a broken capture makes negative.
    pub(super) fn of(blocks: i64, bytes: i64) -> Self {
        Self { blocks: blocks.max(0) as u64, bytes: Bytes(bytes.max(0) as u64) }
    }

    pub(crate) fn add(&mut self, blocks: u64, bytes: Bytes) {
        self.blocks = self.blocks.saturating_add(blocks);
        self.bytes += bytes;
    }

    /// Adds what one of the live blocks of `resource` counts for.
    pub(super) fn count(&mut self, resource: &Resource, block: Block) {
        let (blocks, bytes) = resource.weight_of(block);
        self.add(blocks, bytes);
    }

    pub(crate) fn without(self, part: Self) -> Self {
        let bytes = Bytes(self.bytes.0.saturating_sub(part.bytes.0));
        Self { blocks: self.blocks.saturating_sub(part.blocks), bytes }
    }
}

impl From<Amount> for Extent {
    fn from(Amount { blocks, bytes }: Amount) -> Self {
        Self::of(blocks, bytes)
    }
}

impl std::iter::Sum for Extent {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum.add(part.blocks, part.bytes));
        sum
    }
}

/// From 0 to 1.
pub(super) fn share(part: u64, whole: u64) -> f64 {
    (part as f64 / whole.max(1) as f64).min(1.0)
}
