//! Live resources by address.
//!
//! Allocators hand out again what was freed last. So a few slots in front of the shards keep
//! addresses that were just freed, and most blocks are born and die there. An address that has a
//! slot is never in the shards, so a birth there needs no look at them.

use std::ops::Range;

use wire::{Address, Bytes, Ticks};

use super::Live;
use super::shards::Shards;
use crate::capture::Stack;

const SLOTS: usize = 512;
/// The birth of a slot that holds only an address. No stamp is this large.
const NEVER: Ticks = Ticks(u64::MAX);

#[derive(Clone)]
pub(super) struct Table {
    slots: Box<[Live; SLOTS]>,
    shards: Shards,
}

#[inline(always)]
fn slot_of(address: Address) -> usize {
    (address.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOTS.ilog2())) as usize
}

impl Table {
    pub(super) fn new() -> Self {
        let (address, bytes) = (Address(0), Bytes(0));
        let vacant = Live { address, bytes, born: NEVER, stack: Stack::EMPTY, thread: 0 };
        Self { slots: Box::new([vacant; SLOTS]), shards: Shards::new() }
    }

    /// Returns the resource that had the address before, if any.
    #[inline(always)]
    pub(super) fn insert(&mut self, new: Live) -> Option<Live> {
        let slot = &mut self.slots[slot_of(new.address)];
        if slot.address != new.address {
            return self.shards.insert(new);
        }
        Some(std::mem::replace(slot, new)).filter(|old| old.born != NEVER)
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, address: Address) -> Option<Live> {
        let slot = &mut self.slots[slot_of(address)];
        if slot.address != address {
            return self.remove_from_shards(address);
        }
        let live = *slot;
        slot.born = NEVER;
        Some(live).filter(|live| live.born != NEVER)
    }

    #[inline(never)]
    fn remove_from_shards(&mut self, address: Address) -> Option<Live> {
        let live = self.shards.remove(address)?;
        let slot = &mut self.slots[slot_of(address)];
        if slot.born != NEVER {
            self.shards.insert(*slot);
        }
        (slot.address, slot.born) = (address, NEVER);
        Some(live)
    }

    pub(super) fn get(&self, address: Address) -> Option<Live> {
        match self.slots[slot_of(address)] {
            slot if slot.address == address => Some(slot).filter(|live| live.born != NEVER),
            _ => self.shards.get(address),
        }
    }

    fn in_slots(&self) -> impl Iterator<Item = Live> {
        self.slots.iter().copied().filter(|live| live.born != NEVER)
    }

    pub(super) fn extent(&self) -> (u64, Vec<Range<u64>>) {
        self.shards.sizes().with(self.in_slots())
    }

    pub(super) fn squeeze(&mut self) {
        self.shards.squeeze();
    }

    pub(super) fn len(&self) -> usize {
        self.shards.len() + self.in_slots().count()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Live> {
        self.shards.iter().chain(self.in_slots())
    }

    pub(super) fn born_since(&self, since: Ticks) -> impl Iterator<Item = Live> {
        self.shards.born_since(since).chain(self.in_slots().filter(move |live| live.born >= since))
    }

    /// Some that include all which start a little below `address`.
    pub(super) fn near(&self, address: Address) -> impl Iterator<Item = Live> {
        self.in_slots().chain(self.shards.near(address))
    }

    pub(super) fn addresses_in(&self, range: Range<u64>) -> Vec<Address> {
        let mut addresses = self.shards.addresses_in(range.clone());
        let in_slots = self.in_slots().map(|live| live.address);
        addresses.extend(in_slots.filter(|address| range.contains(&address.0)));
        addresses
    }

    /// The resources born at `since` or later, mostly by address. Memory is released as it goes.
    pub(super) fn into_born_since(self, since: Ticks) -> impl Iterator<Item = Live> {
        let mut in_slots = Vec::from_iter(self.in_slots().filter(|live| live.born >= since));
        in_slots.sort_unstable_by_key(|live| live.address);
        self.shards.into_born_since(since).chain(in_slots)
    }
}
