//! A cache from a place in the code and a number to another number, shared by all threads.
//!
//! Nobody ever waits. It is only a cache, so a race may lose an entry or store one twice; it never
//! gives a value for the wrong key. A table that was outgrown stays mapped for its last readers.

use core::num::NonZeroU32;
use core::ops::Range;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU64, AtomicUsize};

use wire::Pc;

use crate::os;

const EMPTY: u64 = 0;
const REMOVED: u64 = 1;

struct Slot {
    pc: AtomicU64,
    /// The number of the key, then the value. It is 0 until the entry is whole.
    rest: AtomicU64,
}

/// A table's address and size, and the state of removals, in one word so that they change together.
#[derive(Clone, Copy)]
struct Table(u64);

impl Table {
    const LOG_SLOTS: u64 = 0x3f;
    const REMOVING: u64 = 0x40;
    const ADDRESS: u64 = 0x0000_ffff_ffff_f000;
    const ONE_REMOVAL: u64 = 1 << 48;

    fn map(log_slots: u32) -> Option<Self> {
        let address = os::map(size_of::<Slot>() << log_slots)?.as_ptr() as u64;
        (address & !Self::ADDRESS == 0).then_some(Self(address | u64::from(log_slots)))
    }

    #[inline(always)]
    fn log_slots(self) -> u32 {
        (self.0 & Self::LOG_SLOTS) as u32
    }

    #[inline(always)]
    fn slots(self) -> &'static [Slot] {
        static NO_SLOTS: [Slot; 1] = [Slot { pc: AtomicU64::new(EMPTY), rest: AtomicU64::new(0) }];
        match self.0 & Self::ADDRESS {
            0 => &NO_SLOTS,
            // SAFETY: `map` made it with this size, zero is a valid slot, and no table that
            // another thread could see is ever unmapped.
            address => unsafe {
                core::slice::from_raw_parts(address as *const Slot, 1 << self.log_slots())
            },
        }
    }

    /// The first slot to try for a key.
    #[inline(always)]
    fn home(self, pc: u64, number: u32) -> usize {
        let hash = (pc ^ u64::from(number).wrapping_mul(0xd6e8_feb8_6659_fd93))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (hash >> 1 >> (63 - self.log_slots())) as usize
    }

    /// The slots to try for a key, in order.
    #[inline(always)]
    fn probe(self, pc: u64, number: u32) -> impl Iterator<Item = &'static Slot> {
        let (slots, first) = (self.slots(), self.home(pc, number));
        (first..first + slots.len()).map_while(move |index| slots.get(index & (slots.len() - 1)))
    }

    #[inline(never)]
    fn search(self, pc: u64, number: u32) -> Option<NonZeroU32> {
        for slot in self.probe(pc, number) {
            let key = slot.pc.load(Acquire);
            if key == pc {
                let rest = slot.rest.load(Acquire);
                if (rest >> 32) as u32 == number {
                    return NonZeroU32::new(rest as u32);
                }
            } else if key == EMPTY {
                break;
            }
        }
        None
    }

    /// Returns whether it took a slot that was never used.
    fn put(self, pc: u64, rest: u64) -> bool {
        for slot in self.probe(pc, (rest >> 32) as u32) {
            let old = slot.pc.load(Acquire);
            if old <= REMOVED && slot.pc.compare_exchange(old, pc, AcqRel, Relaxed).is_ok() {
                slot.rest.store(rest, Release);
                return old == EMPTY;
            }
        }
        false
    }
}

pub(super) struct PcMap {
    table: AtomicU64,
    used: AtomicUsize,
}

impl PcMap {
    const FIRST_LOG_SLOTS: u32 = 10;

    pub(super) const fn new() -> Self {
        Self { table: AtomicU64::new(0), used: AtomicUsize::new(0) }
    }

    #[inline(always)]
    pub(super) fn get(&self, pc: Pc, number: u32) -> Option<NonZeroU32> {
        let table = Table(self.table.load(Acquire));
        // SAFETY: `home` has no more bits than the number of slots allows.
        let slot = unsafe { table.slots().get_unchecked(table.home(pc.0, number)) };
        let (key, rest) = (slot.pc.load(Acquire), slot.rest.load(Acquire));
        if key == pc.0 && (rest >> 32) as u32 == number {
            NonZeroU32::new(rest as u32)
        } else {
            table.search(pc.0, number)
        }
    }

    pub(super) fn insert(&self, pc: Pc, number: u32, value: NonZeroU32) {
        let mut table = Table(self.table.load(Acquire));
        if table.log_slots() == 0 {
            table = self.grow(table);
        }
        let slots = table.slots().len();
        // A table that could not grow takes no more, but keeps counting towards the next try.
        let is_full = self.used.load(Relaxed) >= slots / 4 * 3;
        if pc.0 > REMOVED
            && (is_full || table.put(pc.0, u64::from(number) << 32 | u64::from(value.get())))
        {
            let used = self.used.fetch_add(1, Relaxed) + 1;
            if used >= slots / 2 && used.is_multiple_of(slots / 8) {
                self.grow(table);
            }
        }
    }

    /// Returns the table in use afterwards.
    #[cold]
    fn grow(&self, old: Table) -> Table {
        let log_slots = (old.log_slots() + 2).max(Self::FIRST_LOG_SLOTS);
        let Some(new) = Table::map(log_slots) else { return old };
        let entries =
            old.slots().iter().map(|slot| (slot.pc.load(Acquire), slot.rest.load(Acquire)));
        let copied =
            entries.filter(|&(pc, rest)| pc > REMOVED && rest != 0 && new.put(pc, rest)).count();
        // A removal during the copy changed the word, so its entries do not come back.
        if old.0 & Table::REMOVING == 0
            && self.table.compare_exchange(old.0, new.0, SeqCst, Relaxed).is_ok()
        {
            self.used.store(copied, Relaxed);
            return new;
        }
        // SAFETY: no other thread has seen the new table.
        unsafe { os::unmap(new.slots().as_ptr().cast(), size_of_val(new.slots())) };
        Table(self.table.load(Acquire))
    }

    /// Gives its memory back, once nobody cares what it says.
    pub(super) fn shed(&self) {
        let table = Table(self.table.load(Acquire));
        if table.log_slots() != 0 {
            // SAFETY: the table is this map's own mapping, and zero is an empty slot.
            unsafe { os::discard(table.slots().as_ptr().cast(), size_of_val(table.slots())) };
        }
    }

    /// Drops the entries of code that was unloaded. The loader's lock keeps two calls apart.
    pub(super) fn remove(&self, code: &Range<u64>) {
        for slot in Table(self.table.fetch_or(Table::REMOVING, SeqCst)).slots() {
            if code.contains(&Pc(slot.pc.load(Relaxed)).instruction()) {
                slot.rest.store(0, Relaxed);
                slot.pc.store(REMOVED, Release);
            }
        }
        let done = |word: u64| Some((word & !Table::REMOVING).wrapping_add(Table::ONE_REMOVAL));
        let _ = self.table.fetch_update(SeqCst, SeqCst, done);
    }
}
