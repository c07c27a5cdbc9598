//! Live resources by address.
//!
//! Allocators hand out again what was freed last. So a few slots in front of the shards keep
//! addresses that were just freed, and most blocks are born and die there. An address that has a
//! slot is never in the shards, so a birth there needs no look at them. A slot also remembers its
//! last death, which goes to the history when another address takes the slot.

use std::ops::Range;

use wire::{Address, Bytes, Ticks};

use super::freed::{Dead, History};
use super::shards::Shards;
use super::{Live, aside};
use crate::capture::Stack;

const SLOTS: usize = 512;
/// Of a chunk's 300 events or so.
const FEW_MISSES: u32 = 64;
/// The death of what is alive. No stamp is this large.
const NEVER: Ticks = Ticks(u64::MAX);
/// That of what the history is not to have.
pub(super) const UNRECORDED: Ticks = Ticks(0);

#[derive(Clone)]
pub(super) struct Table {
    slots: Box<[Dead; SLOTS]>,
    shards: Shards,
    history: History,
    /// How many events the slots have missed since [`Self::expect`].
    misses: u32,
}

#[inline(always)]
fn slot_of(address: Address) -> usize {
    (address.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOTS.ilog2())) as usize
}

impl Table {
    pub(super) fn new() -> Self {
        let (address, bytes) = (Address(0), Bytes(0));
        let live = Live { address, bytes, born: Ticks(0), stack: Stack::EMPTY, thread: 0 };
        let slots = Box::new([Dead { live, died: UNRECORDED, freer: None }; SLOTS]);
        Self { slots, shards: Shards::new(), history: History::default(), misses: 0 }
    }

    /// The same live resources, and no past.
    pub(super) fn inherited(&self) -> Self {
        let mut slots = self.slots.clone();
        slots.iter_mut().filter(|slot| slot.died != NEVER).for_each(|slot| slot.died = UNRECORDED);
        Self { slots, shards: self.shards.clone(), history: History::default(), misses: 0 }
    }

    /// Returns the resource that had the address before, if any.
    #[inline(always)]
    pub(super) fn insert(&mut self, new: Live) -> Option<Live> {
        let slot = &mut self.slots[slot_of(new.address)];
        if slot.live.address != new.address {
            self.misses = self.misses.wrapping_add(1);
            return self.shards.insert(new);
        }
        let old = (slot.died == NEVER).then_some(slot.live);
        (slot.live, slot.died) = (new, NEVER);
        old
    }

    /// The same if the address has a slot, and nothing is alive there. Returns whether that is so.
    #[inline(always)]
    pub(super) fn revive(&mut self, new: Live) -> bool {
        let slot = &mut self.slots[slot_of(new.address)];
        if slot.live.address != new.address || slot.died == NEVER {
            return false;
        }
        // Field by field: a copy of the whole would wait for the stores that have just built it.
        let own = &mut slot.live;
        (own.bytes, own.born, own.stack, own.thread) = (new.bytes, new.born, new.stack, new.thread);
        slot.died = NEVER;
        true
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, address: Address, now: Ticks) -> Option<Live> {
        let index = slot_of(address);
        if self.slots[index].live.address != address {
            self.bring_from_shards(address, index)?;
        }
        let slot = &mut self.slots[index];
        if slot.died != NEVER {
            return None;
        }
        (slot.died, slot.freer) = (now, None);
        let Live { bytes, born, stack, thread, .. } = slot.live;
        Some(Live { address, bytes, born, stack, thread })
    }

    #[inline(never)]
    fn bring_from_shards(&mut self, address: Address, index: usize) -> Option<()> {
        self.misses = self.misses.wrapping_add(1);
        let live = self.shards.remove(address)?;
        let slot = &mut self.slots[index % SLOTS];
        match slot.died {
            NEVER => aside(|| _ = self.shards.insert(slot.live)),
            UNRECORDED => {}
            _ => self.history.push(*slot),
        }
        (slot.live, slot.died) = (live, NEVER);
        Some(())
    }

    /// Where the slots have served the last events, it does nothing.
    #[inline(always)]
    pub(super) fn expect(&mut self, addresses: impl Iterator<Item = Address>) {
        if std::mem::take(&mut self.misses) > FEW_MISSES {
            self.shards.expect(addresses);
        }
    }

    /// Notes which stack has just removed what was at `address`.
    pub(super) fn set_freer(&mut self, address: Address, freer: Option<Stack>) {
        let slot = &mut self.slots[slot_of(address)];
        if slot.live.address == address && slot.died != NEVER {
            slot.freer = freer;
        }
    }

    /// For the end of a part of a resource.
    pub(super) fn remember(&mut self, dead: Dead) {
        self.history.push(dead);
    }

    /// What has ended at `address` a moment ago. It takes no search.
    pub(super) fn just_freed(&self, address: Address) -> Option<Dead> {
        let slot = self.slots[slot_of(address)];
        (slot.live.address == address && ![NEVER, UNRECORDED].contains(&slot.died))
            .then(|| slot.in_order())
    }

    /// In no order. An address may have had several, and may be alive again.
    pub(super) fn freed(&self) -> impl Iterator<Item = Dead> {
        let in_slots = self.slots.iter().filter(|slot| ![NEVER, UNRECORDED].contains(&slot.died));
        self.history.iter().chain(in_slots.copied()).map(Dead::in_order)
    }

    pub(super) fn get(&self, address: Address) -> Option<Live> {
        match self.slots[slot_of(address)] {
            slot if slot.live.address == address => (slot.died == NEVER).then_some(slot.live),
            _ => self.shards.get(address),
        }
    }

    fn in_slots(&self) -> impl Iterator<Item = Live> {
        self.slots.iter().filter(|slot| slot.died == NEVER).map(|slot| slot.live)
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
