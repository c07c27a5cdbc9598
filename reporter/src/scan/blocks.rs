//! The live heap blocks by address, and the one that a word points into.

use std::ops::Range;

use hashbrown::HashMap;

use crate::capture::Stack;
use crate::huge;

/// A region in which blocks start gets a table, with an entry for each granule.
const REGION_BITS: u32 = 16;
const GRANULE_BITS: u32 = 9;
const GRANULES: usize = 1 << (REGION_BITS - GRANULE_BITS);
/// The sieve repeats after 16 GiB.
const SIEVE_WORDS: usize = 4096;
/// No address of a process has any bit from here on, so the traits stand there.
const TRAITS_SHIFT: u32 = 56;

/// What the scan must know of a block, beyond where it is.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traits {
    /// A parent made it, before a fork.
    pub(crate) is_inherited: bool,
    pub(crate) is_ignored: bool,
    /// The loader or the allocator made it for itself.
    pub(crate) is_runtimes: bool,
    /// `libjvm.so` made it.
    pub(crate) is_jvms: bool,
}

#[derive(Clone, Copy)]
struct Entry {
    start_and_traits: u64,
    /// `u32::MAX` if its size is among the `large`.
    bytes: u32,
    stack: Stack,
}

impl Entry {
    #[inline(always)]
    fn start(self) -> u64 {
        self.start_and_traits & ((1 << TRAITS_SHIFT) - 1)
    }
}

/// The blocks in any order.
#[derive(Default)]
pub(crate) struct Inventory {
    entries: Vec<Entry>,
    large: HashMap<u64, u64>,
}

#[derive(Default)]
pub(crate) struct Blocks {
    inventory: Inventory,
    /// From the first block's start to past the end of any.
    extent: Range<u64>,
    /// A bit for each region that a block reaches into. Regions that lie far apart share one.
    sieve: Vec<u64>,
    /// The numbers of the regions that have a table, rising, and the index of each.
    regions: Vec<u64>,
    tables: HashMap<u64, u32>,
    /// Those tables, and then one more granule.
    granules: Vec<Granule>,
}

/// Most pointers are to a block's start, and this alone tells which block's. The granules of ten
/// million blocks fit a cache, where their entries do not.
#[derive(Clone, Copy)]
struct Granule {
    /// A bit for each word at which a block starts.
    starts: u64,
    /// How many blocks start before it.
    before: u32,
    /// Whether a block starts in it that is not aligned.
    is_odd: bool,
}

impl Inventory {
    /// An edge has a bit beside its target's index.
    pub(crate) const MOST: usize = (u32::MAX >> 1) as usize;

    pub(crate) fn with_capacity(blocks: usize) -> Self {
        Self { entries: huge::with_capacity(blocks), large: HashMap::new() }
    }

    pub(crate) fn add(&mut self, start: u64, bytes: u64, stack: Stack, traits: Traits) {
        let Traits { is_inherited, is_ignored, is_runtimes, is_jvms } = traits;
        let bits = u64::from(is_inherited)
            | u64::from(is_ignored) << 1
            | u64::from(is_runtimes) << 2
            | u64::from(is_jvms) << 3;
        // Only a wild write into the rings gives a block that lies elsewhere.
        if start.saturating_add(bytes) >> TRAITS_SHIFT == 0 {
            let small = u32::try_from(bytes).unwrap_or(u32::MAX);
            self.large.extend((small == u32::MAX).then_some((start, bytes)));
            self.entries.push(Entry {
                start_and_traits: bits << TRAITS_SHIFT | start,
                bytes: small,
                stack,
            });
        }
    }

    pub(super) fn into_blocks(mut self) -> Blocks {
        self.entries.sort_unstable_by_key(|entry| entry.start());
        let mut regions = Vec::new();
        for region in self.entries.iter().map(|entry| entry.start() >> REGION_BITS) {
            regions.extend((regions.last() != Some(&region)).then_some(region));
        }
        let empty = |before| Granule { starts: 0, before, is_odd: false };
        let (mut granules, mut table) = (huge::with_capacity(regions.len() * GRANULES + 1), 0);
        for (index, start) in (0..).zip(self.entries.iter().map(|entry| entry.start())) {
            table += usize::from(regions[table] != start >> REGION_BITS);
            let slot = slot(table, start);
            granules.resize(slot + 1, empty(index));
            granules[slot].starts |= bit(start);
            granules[slot].is_odd |= !start.is_multiple_of(8);
        }
        granules.resize(regions.len() * GRANULES + 1, empty(self.entries.len() as u32));
        let tables = regions.iter().copied().zip(0..).collect();
        let mut blocks =
            Blocks { inventory: self, extent: 0..0, sieve: Vec::new(), regions, tables, granules };
        if let Some(end) = blocks.indexes().map(|index| blocks.span(index).end).max() {
            blocks.extent = blocks.span(0).start..end + 1;
        }
        let mut sieve = vec![0; SIEVE_WORDS];
        for Range { start, end } in blocks.indexes().map(|index| blocks.span(index)) {
            for region in (start >> REGION_BITS..=end >> REGION_BITS).take(SIEVE_WORDS * 64) {
                sieve[region as usize / 64 % SIEVE_WORDS] |= 1 << (region % 64);
            }
        }
        blocks.sieve = sieve;
        blocks
    }
}

#[inline(always)]
fn slot(table: usize, address: u64) -> usize {
    table * GRANULES + (address >> GRANULE_BITS) as usize % GRANULES
}

#[inline(always)]
fn bit(address: u64) -> u64 {
    const { assert!(1 << GRANULE_BITS == 8 * u64::BITS) };
    1 << (address / 8 % 64)
}

impl Blocks {
    pub(super) fn len(&self) -> usize {
        self.inventory.entries.len()
    }

    pub(super) fn indexes(&self) -> Range<u32> {
        0..self.len() as u32
    }

    #[inline]
    pub(super) fn span(&self, index: u32) -> Range<u64> {
        let entry = self.inventory.entries[index as usize];
        let bytes = match entry.bytes {
            u32::MAX => self.inventory.large[&entry.start()],
            bytes => bytes.into(),
        };
        entry.start()..entry.start() + bytes
    }

    pub(super) fn stack(&self, index: u32) -> Stack {
        self.inventory.entries[index as usize].stack
    }

    #[inline]
    pub(super) fn traits(&self, index: u32) -> Traits {
        let bits = self.inventory.entries[index as usize].start_and_traits >> TRAITS_SHIFT;
        Traits {
            is_jvms: bits & 8 != 0,
            is_inherited: bits & 1 != 0,
            is_ignored: bits & 2 != 0,
            is_runtimes: bits & 4 != 0,
        }
    }

    /// How many blocks start at or before `address`, and whether one is known to start there.
    #[inline(always)]
    fn rank(&self, address: u64) -> (u32, bool) {
        let Some(&table) = self.tables.get(&(address >> REGION_BITS)) else {
            let next = self.regions.partition_point(|&region| region < address >> REGION_BITS);
            return (self.granules[next * GRANULES].before, false);
        };
        let slot = slot(table as usize, address);
        let Granule { starts, before, is_odd } = self.granules[slot];
        if is_odd {
            let end = self.granules[slot + 1].before;
            let near = &self.inventory.entries[before as usize..end as usize];
            return (before + near.partition_point(|entry| entry.start() <= address) as u32, false);
        }
        let up_to = starts & (bit(address) | (bit(address) - 1));
        (before + up_to.count_ones(), address.is_multiple_of(8) && starts & bit(address) != 0)
    }

    /// False if no block holds `address` or ends there. It takes no branch, which most words would fool.
    #[inline(always)]
    pub(super) fn may_reach(&self, address: u64) -> bool {
        let (region, Range { start, end }) = (address >> REGION_BITS, &self.extent);
        let bits = self.sieve.get(region as usize / 64 % SIEVE_WORDS).copied().unwrap_or(0);
        (bits >> (region % 64) & 1 == 1) & (address.wrapping_sub(*start) < end - start)
    }

    /// The last block that starts at or before `address`, if it could hold that, and the offset there.
    #[inline(always)]
    pub(super) fn before(&self, address: u64) -> Option<(u32, u64)> {
        if !self.may_reach(address) {
            return None;
        }
        match self.rank(address) {
            (rank, true) => Some((rank - 1, 0)),
            (rank, false) => Some((rank - 1, address - self.span(rank - 1).start)),
        }
    }

    /// The block that holds `address`, or that is empty and starts there.
    pub(super) fn find(&self, address: u64) -> Option<u32> {
        let (index, offset) = self.before(address)?;
        (offset == 0 || address < self.span(index).end).then_some(index)
    }

    /// The blocks that have a byte in `range`.
    pub(super) fn within(&self, range: &Range<u64>) -> Range<u32> {
        let first = self.find(range.start).unwrap_or_else(|| self.rank(range.start).0);
        first..self.rank(range.end.saturating_sub(1)).0.max(first)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(64))]

        #[test]
        fn an_address_is_found_in_the_block_that_a_plain_search_gives(
            layout in prop::collection::vec((0..4usize, 1..600u64, 0..4usize, 0..600u64), 0..60),
        ) {
            const SCALES: [u64; 4] = [1, 8, 5_000, 1 << 24];
            let (mut inventory, mut spans, mut end) = (Inventory::default(), Vec::new(), 0x1000u64);
            for (gap_scale, gap, scale, bytes) in layout {
                let start = (end + gap * SCALES[gap_scale]).next_multiple_of(SCALES[gap_scale].min(8));
                end = start + bytes * SCALES[scale];
                spans.push(start..end);
            }
            for span in spans.iter().rev() {
                inventory.add(span.start, span.end - span.start, Stack::EMPTY, Traits::default());
            }
            let blocks = inventory.into_blocks();
            let near = |span: &Range<u64>| {
                [span.start - 1, span.start, span.start.midpoint(span.end), span.end - 1, span.end]
            };
            for address in spans.iter().flat_map(near).chain([0, u64::MAX]) {
                let plain = spans.iter().position(|span| span.start == address || span.contains(&address));
                prop_assert_eq!(blocks.find(address), plain.map(|index| index as u32));
            }
        }
    }
}
