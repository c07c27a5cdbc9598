//! A thread's recent whole stacks, by where they begin.
//!
//! A loop that allocates from several places meets its last stack only far out, but it comes back to
//! the same few stacks. Checking one's evidence costs far less than walking it.

use core::ptr::NonNull;

use wire::StackId;

use super::evidence::{Evidence, Known, Position, innermost_change};
use crate::os;

const SLOTS: usize = 256;
/// A stack that rests on more words is not kept. With this many, a slot is 1 KiB.
const WORDS: usize = 61;
/// A thread gets its slots after this many walks, so that one which rarely allocates stays small.
const WARM_UP: u32 = 4096;

#[repr(C, align(64))]
struct Slot {
    /// It counts only while this is the table's.
    generation: u64,
    frame: Known,
    evidence: [Evidence; WORDS],
}

#[derive(Default)]
pub(super) struct Recent {
    slots: Option<NonNull<[Slot; SLOTS]>>,
    generation: u64,
    walks: u32,
}

impl Recent {
    pub(super) fn clear(&mut self) {
        self.generation += 1;
    }

    #[inline(always)]
    fn slot(&mut self, at: Position) -> Option<&mut Slot> {
        let hash = (at.sp ^ at.pc.0 << 16).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        // SAFETY: `keep` mapped the slots for this table alone, and zero is a valid slot.
        unsafe { self.slots?.as_mut() }.get_mut((hash >> (u64::BITS - SLOTS.ilog2())) as usize)
    }

    /// The stack from `at`, if it was kept and still stands.
    #[inline(always)]
    pub(super) fn find(&mut self, at: Position) -> Option<StackId> {
        let generation = self.generation;
        let slot =
            self.slot(at).filter(|slot| slot.generation == generation && slot.frame.is_at(at))?;
        innermost_change(slot.evidence.get(..slot.frame.evidence.into())?)
            .is_none()
            .then_some(slot.frame.id)
    }

    /// Keeps the stack whose innermost frame is `frame`, in place of another.
    #[inline]
    pub(super) fn keep(&mut self, frame: Known, evidence: &[Evidence]) {
        let generation = self.generation;
        if let Some(slot) = self.slot(frame.at) {
            if let Some(place) = slot.evidence.get_mut(..evidence.len()) {
                place.copy_from_slice(evidence);
                (slot.generation, slot.frame) = (generation, frame);
            }
            return;
        }
        self.walks = (self.walks + 1) % WARM_UP;
        if self.walks == 0 {
            self.slots = os::map(size_of::<[Slot; SLOTS]>()).map(NonNull::cast);
        }
    }
}
