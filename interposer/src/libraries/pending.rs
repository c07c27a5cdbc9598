//! The tensors of a process that are born and not yet described.
//!
//! A constructor returns before its tensor has a shape, so the tensor is read later, and by then
//! another thread may be destroying it. Whoever takes it out of this table may read it, and a
//! destructor waits for that.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

use crate::os;

const WAYS: usize = 8;
const BUCKETS: usize = 4096;
/// Somebody is reading the tensor.
const BUSY: usize = 1;
/// Above an address stands its maker's tag: the address may since have gone to another thread.
const TAG_SHIFT: u32 = 48;
const ADDRESS: usize = (1 << TAG_SHIFT) - 1 - BUSY;
/// A reader that takes longer has been stopped, and the destructor goes on.
const MOST_NAPS: u32 = 20_000;

type Table = [[AtomicUsize; WAYS]; BUCKETS];

#[derive(Default)]
pub(crate) struct Pending(AtomicPtr<Table>);

/// A tensor in the table, as its maker remembers it.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    slot: &'static AtomicUsize,
    word: usize,
}

impl Ticket {
    pub(super) fn is_open(&self) -> bool {
        self.slot.load(Relaxed) == self.word
    }

    /// Takes the tensor out and gives it to `read`, unless somebody else has.
    pub(super) fn redeem(self, read: impl FnOnce(usize) -> Option<()>) -> Option<()> {
        if self.slot.compare_exchange(self.word, self.word | BUSY, Acquire, Relaxed).is_err() {
            return Some(());
        }
        let outcome = read(self.word & ADDRESS);
        let _ = self.slot.compare_exchange(self.word | BUSY, 0, Release, Relaxed);
        outcome
    }
}

impl Pending {
    fn table(&self) -> Option<&'static Table> {
        // SAFETY: it is null, or a mapping of that size that is never unmapped. Zero is valid.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[cold]
    fn make_table(&self) -> Option<&'static Table> {
        let new = os::map(size_of::<Table>())?.as_ptr();
        if self.0.compare_exchange(core::ptr::null_mut(), new.cast(), AcqRel, Acquire).is_err() {
            // SAFETY: nobody else has seen it.
            unsafe { os::unmap(new, size_of::<Table>()) };
        }
        self.table()
    }

    fn bucket(table: &'static Table, tensor: usize) -> &'static [AtomicUsize] {
        // One multiplication would crowd addresses of some strides into a few buckets.
        let mix = |word: usize| (word ^ word >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let index = mix(mix(tensor)) >> (usize::BITS - BUCKETS.ilog2());
        table.get(index).map_or(&[], |bucket| bucket)
    }

    /// `None` if there is no room for it.
    pub(super) fn add(&self, tensor: usize, tag: u16) -> Option<Ticket> {
        let table =
            self.table().or_else(|| self.make_table()).filter(|_| tensor & !ADDRESS == 0)?;
        let word = usize::from(tag) << TAG_SHIFT | tensor;
        let is_taken = |slot: &&AtomicUsize| {
            slot.load(Relaxed) == 0 && slot.compare_exchange(0, word, Release, Relaxed).is_ok()
        };
        Self::bucket(table, tensor).iter().find(is_taken).map(|slot| Ticket { slot, word })
    }

    /// Takes out a tensor that is about to be destroyed. Returns whether nobody has read it.
    pub(super) fn withdraw(&self, tensor: usize) -> bool {
        let bucket = self.table().map_or(&[][..], |table| Self::bucket(table, tensor));
        let Some(slot) = bucket.iter().find(|slot| slot.load(Acquire) & ADDRESS == tensor) else {
            return false;
        };
        for _ in 0..MOST_NAPS {
            match slot.load(Acquire) {
                word if word & ADDRESS != tensor => return false,
                word if word & BUSY != 0 => os::nap(),
                word if slot.compare_exchange(word, 0, Acquire, Relaxed).is_ok() => return true,
                _ => {}
            }
        }
        false
    }

    /// Those of all threads.
    pub(super) fn tickets(&self) -> impl Iterator<Item = Ticket> + use<> {
        let slots = self.table().into_iter().flatten().flatten();
        let tickets = slots.map(|slot| Ticket { slot, word: slot.load(Relaxed) });
        tickets.filter(|ticket| ticket.word != 0 && ticket.word & BUSY == 0)
    }
}
