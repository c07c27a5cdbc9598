//! The memory that CUDA and HIP have handed out, and the counters of all memory.
//!
//! Virtual memory stands in the book under its handle. It lives until the handle is released as often
//! as it was given, and all its ranges are unmapped.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use wire::device::{Memory, Sort, Vendor};
use wire::limits::Counter;
use wire::{Address, Bytes, RingId, Ticks};

use super::freed::Recent;
use super::{BUFFER, DEVICE, Ledger, Live, WORKSPACE};
use crate::capture::{Detail, Stack};

/// Keeps a handle apart from every address.
const HANDLE: u64 = 1 << 63;

#[derive(Clone, Default)]
pub(crate) struct Devices {
    is_used: bool,
    held: HashMap<Address, Held>,
    /// By their births.
    gone: Recent<Ticks, Held>,
    /// What each ring's thread is releasing, if that call may yet fail.
    leaving: HashMap<u32, (Live, Held)>,
    /// The memory that each range shows, by its start.
    ranges: BTreeMap<Address, Address>,
    each: BTreeMap<u32, Level>,
    all: Level,
    pinned: Bytes,
}

#[derive(Clone, Copy)]
struct Held {
    memory: Memory,
    context: u64,
    /// Of virtual memory: the releases that it still takes, its ranges, and where the last starts.
    references: u32,
    ranges: u32,
    mapped_at: Option<Address>,
}

#[derive(Clone, Copy, Default)]
struct Level {
    live: Bytes,
    peak: Bytes,
}

impl Devices {
    /// What the book has memory of this sort under.
    pub(crate) fn key(address: Address, sort: Sort) -> Address {
        Address(if sort == Sort::Virtual { address.0 ^ HANDLE } else { address.0 })
    }

    pub(crate) fn is_used(&self) -> bool {
        self.is_used
    }

    pub(crate) fn has_pinned(&self) -> bool {
        self.pinned.0 != 0
    }

    /// The counters of the devices that have had memory, each with its peak.
    pub(crate) fn peaks(&self) -> Vec<(Counter<String>, Bytes)> {
        let each = self.each.iter().map(|(&index, level)| (Counter::Device(index), level.peak));
        each.chain((!self.each.is_empty()).then_some((Counter::Devices, self.all.peak))).collect()
    }

    /// That at `key`, unless it is gone, or takes no more releases.
    pub(crate) fn releasable(&self, key: Address) -> Option<Memory> {
        self.held.get(&key).filter(|held| held.references > 0).map(|held| held.memory)
    }

    pub(super) fn shown(&self, live: Live, is_alive: bool) -> (Address, Option<Detail>) {
        let held = if is_alive { self.held.get(&live.address) } else { self.gone.get(live.born) };
        let Some(&Held { memory, mapped_at, .. }) = held else { return (live.address, None) };
        let device = match memory {
            Memory { is_on_host: true, .. } => "cpu".into(),
            Memory { vendor: Vendor::Cuda, device, .. } => format!("cuda:{device}"),
            Memory { vendor: Vendor::Hip, device, .. } => format!("hip:{device}"),
        };
        let detail = Detail { device: Some(device), sort: Some(memory.sort), ..Detail::default() };
        (mapped_at.unwrap_or(Self::key(live.address, memory.sort)), Some(detail))
    }

    fn enter(&mut self, live: Live, held: Held) {
        self.is_used = true;
        self.held.insert(live.address, held);
        self.count(live, held.memory, |level| *level += live.bytes);
    }

    fn leave(&mut self, live: Live) -> Option<Held> {
        let held = self.held.remove(&live.address)?;
        self.count(live, held.memory, |level| *level -= live.bytes);
        self.gone.insert(live.born, held);
        Some(held)
    }

    fn count(&mut self, live: Live, memory: Memory, change: impl Fn(&mut Bytes)) {
        if live.is_unlisted() {
            return;
        }
        if memory.is_on_host {
            change(&mut self.pinned);
        } else {
            for level in [self.each.entry(memory.device).or_default(), &mut self.all] {
                change(&mut level.live);
                level.peak = level.peak.max(level.live);
            }
        }
    }

    pub(crate) fn retain(&mut self, handle: Address) {
        let held = self.held.get_mut(&Self::key(handle, Sort::Virtual));
        held.into_iter().for_each(|held| held.references += 1);
    }

    pub(crate) fn map(&mut self, address: Address, handle: Address) {
        let key = Self::key(handle, Sort::Virtual);
        if let Some(held) = self.held.get_mut(&key) {
            (held.ranges, held.mapped_at) = (held.ranges + 1, Some(address));
            self.ranges.insert(address, key);
        }
    }

    /// Each of these returns what has come to its end by that.
    pub(crate) fn unmap(&mut self, start: Address, bytes: Bytes) -> Vec<Address> {
        let range = start..Address(start.0.saturating_add(bytes.0));
        let keys = Vec::from_iter(self.ranges.extract_if(range, |_, _| true).map(|(_, key)| key));
        let unmap = |&key: &Address| self.let_go(key, |held| &mut held.ranges);
        keys.into_iter().filter(unmap).collect()
    }

    pub(crate) fn release_handle(&mut self, key: Address) -> Option<Address> {
        self.let_go(key, |held| &mut held.references).then_some(key)
    }

    /// Pools and virtual memory belong to no context. Without one, the whole device is meant.
    pub(crate) fn reset(&self, device: u32, context: u64) -> Vec<Address> {
        let ends = |(_, held): &(_, &Held)| {
            !matches!(held.memory.sort, Sort::Pooled | Sort::Virtual)
                && if context == 0 { held.memory.device == device } else { held.context == context }
        };
        self.held.iter().filter(ends).map(|(&key, _)| key).collect()
    }

    fn let_go(&mut self, key: Address, count: impl Fn(&mut Held) -> &mut u32) -> bool {
        self.held.get_mut(&key).is_some_and(|held| {
            *count(held) = count(held).saturating_sub(1);
            (held.references, held.ranges) == (0, 0)
        })
    }
}

impl Ledger {
    /// `None` if there is no room for its kind.
    pub(crate) fn device_born(
        &mut self,
        live: Live,
        is_listed: bool,
        memory: Memory,
        context: u64,
    ) -> Option<Live> {
        let key = Devices::key(live.address, memory.sort);
        self.device_died(key, live.born, None);
        let (book, live) = (self.open_book(DEVICE)?, Live { address: key, ..live });
        if is_listed {
            book.birth(live)
        } else {
            book.birth_unlisted(live)
        }
        let live = book.at(key)?;
        self.devices
            .enter(live, Held { memory, context, references: 1, ranges: 0, mapped_at: None });
        Some(live)
    }

    pub(crate) fn device_died(
        &mut self,
        key: Address,
        now: Ticks,
        freer: Option<Stack>,
    ) -> Option<Live> {
        let book = self.book(DEVICE).filter(|book| book.at(key).is_some())?;
        let dead = book.death(key, now)?;
        book.set_freer(key, freer);
        self.devices.leave(dead);
        Some(dead)
    }

    /// The ring's thread is in a call that releases it. After that, another may get the address.
    pub(crate) fn begin_release(&mut self, ring: RingId, key: Address, now: Ticks, freer: Stack) {
        let Some(book) = self.book(DEVICE) else { return };
        let Some(live) = book.begin_move(ring, key, now) else { return };
        book.set_freer(key, Some(freer));
        if let Some(held) = self.devices.leave(live) {
            self.devices.leaving.insert(ring.0, (live, held));
        }
    }

    /// That call has returned. Gives what it has released.
    pub(crate) fn end_release(
        &mut self,
        ring: RingId,
        has_failed: bool,
        now: Ticks,
    ) -> Option<Live> {
        let leaving = self.devices.leaving.remove(&ring.0);
        let book = self.book(DEVICE)?;
        let live = book.moving(ring)?;
        if !has_failed {
            book.end_move(ring, now);
            return Some(live);
        }
        book.cancel_move(ring, live.address);
        leaving.inspect(|&(live, held)| self.devices.enter(live, held));
        None
    }

    /// The live bytes that a counter has. Without the heap, the host's has what lies in it.
    pub(crate) fn level(&self, counter: &Counter<String>, has_heap: bool) -> Bytes {
        let of = |name| self.named(name).map_or(0, |book| book.totals.live_bytes.0);
        let devices = &self.devices;
        Bytes(match counter {
            Counter::Host if has_heap => {
                self.heap.totals.live_bytes.0.saturating_add(devices.pinned.0)
            }
            Counter::Host => {
                let buffers = of(BUFFER).saturating_sub(self.tensors.on_devices.0);
                buffers.saturating_add(of(WORKSPACE)).saturating_add(devices.pinned.0)
            }
            Counter::Device(index) => devices.each.get(index).map_or(0, |level| level.live.0),
            Counter::Devices => devices.all.live.0,
            Counter::Kind(name) => of(name),
        })
    }
}
