//! What a program has told the scan: the blocks to ignore, and more roots.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use wire::{Address, Bytes, Ticks};

use super::{Ledger, Live};

/// An address so far into its block, at most, is traced to it at once.
const NEAR: u64 = 256;

#[derive(Clone, Default)]
pub(super) struct Hints {
    /// The other addresses to ignore, each with when it was last named.
    ignored: Rc<BTreeMap<u64, Ticks>>,
    /// The start and end of each root region, with how often it is registered.
    regions: Rc<BTreeMap<(u64, u64), u64>>,
}

impl Ledger {
    pub(crate) fn ignore(&mut self, Address(address): Address, now: Ticks) {
        let starts = (address.saturating_sub(NEAR)..=address).rev();
        let now = now.max(self.heap.newest());
        let table = &mut self.heap.table;
        let nearest =
            starts.filter(|start| start % 8 == 0).find_map(|start| table.get(Address(start)));
        match nearest {
            Some(live) if live.address.0 == address || live.span().contains(&address) => {
                table.insert(Live { thread: live.thread | Live::IGNORED, ..live });
            }
            Some(_) => {}
            None => _ = Rc::make_mut(&mut self.hints.ignored).insert(address, now),
        }
    }

    /// Whether an address far inside the block was named while the block lived.
    pub(crate) fn is_ignored_within(&self, live: Live) -> bool {
        live.bytes.0 > NEAR && self.hints.ignored.range(live.span()).any(|(_, &at)| at >= live.born)
    }

    pub(crate) fn set_region(&mut self, Address(start): Address, bytes: Bytes, is_root: bool) {
        let (regions, key) =
            (Rc::make_mut(&mut self.hints.regions), (start, start.saturating_add(bytes.0)));
        let count =
            regions.remove(&key).unwrap_or(0).saturating_add_signed(if is_root { 1 } else { -1 });
        regions.extend((count > 0).then_some((key, count)));
    }

    pub(crate) fn regions(&self) -> Vec<Range<u64>> {
        self.hints.regions.keys().map(|&(start, end)| start..end).collect()
    }
}
