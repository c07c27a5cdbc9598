//! One thread's shortcuts into the [tree](super::tree).
//!
//! The tree has three places in which a node may be, and the processor cannot foresee which. So a busy
//! thread keeps the nodes that it has come to in one small table.

use wire::{Pc, StackId};

use crate::recorder::Pen;

const MEMOS: usize = 4096;
/// A thread gets its table after so many look-ups, so that one which rarely allocates stays small.
const WARM_UP: u32 = 16_384;
/// After so many nodes that followed each other, the next is expected to.
const STREAK: u32 = 16;

#[derive(Clone, Copy)]
struct Memo {
    /// No frame is at 0.
    pc: Pc,
    parent: StackId,
    child: StackId,
}

impl Memo {
    const NONE: Self = Self { pc: Pc(0), parent: StackId::ROOT, child: StackId::ROOT };
}

pub(super) struct Children {
    memos: Vec<Memo>,
    /// The node that it gave last, and how many before that were each one less.
    last: StackId,
    streak: u32,
    look_ups: u32,
}

#[inline(always)]
fn place(parent: StackId, pc: Pc) -> usize {
    let hash = (pc.0 ^ u64::from(parent.0) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (hash >> (64 - MEMOS.ilog2())) as usize
}

impl Children {
    pub(super) fn new() -> Self {
        Self { memos: Vec::new(), last: StackId::ROOT, streak: 0, look_ups: 0 }
    }

    /// To be called once code has been unloaded.
    pub(super) fn clear(&mut self) {
        self.memos.fill(Memo::NONE);
    }

    /// As [`Tree::child`](super::Tree::child).
    #[inline(always)]
    pub(super) fn get(&mut self, parent: StackId, pc: Pc, pen: &mut Pen) -> Option<StackId> {
        let child = if self.streak >= STREAK
            && let Some(child) = pen.process.tree.follower(self.last, parent, pc)
        {
            child
        } else {
            match self.memos.get(place(parent, pc)) {
                Some(memo) if memo.pc == pc && memo.parent == parent => memo.child,
                _ => self.look_up(parent, pc, pen)?,
            }
        };
        let follows = child.0 == self.last.0.wrapping_add(1);
        (self.last, self.streak) = (child, self.streak.wrapping_add(1) * u32::from(follows));
        Some(child)
    }

    #[inline(never)]
    fn look_up(&mut self, parent: StackId, pc: Pc, pen: &mut Pen) -> Option<StackId> {
        let tree = &pen.process.tree;
        let child = tree.follower(self.last, parent, pc).or_else(|| tree.child(parent, pc, pen))?;
        if let Some(memo) = self.memos.get_mut(place(parent, pc)) {
            *memo = Memo { pc, parent, child };
        } else {
            self.look_ups = (self.look_ups + 1) % WARM_UP;
            if self.look_ups == 0 && self.memos.try_reserve_exact(MEMOS).is_ok() {
                self.memos.resize(MEMOS, Memo::NONE);
            }
        }
        Some(child)
    }
}
