//! Gives a managed stack its id. Only the frames that differ from the thread's last are looked up.

use wire::{Pc, StackId};

use crate::private::push;
use crate::recorder::Pen;

#[derive(Default)]
pub(super) struct Chain {
    /// From the innermost frame outwards.
    fresh: Vec<Pc>,
    /// From the outermost frame inwards, each with the stack from it outwards.
    known: Vec<(Pc, StackId)>,
    outside: Option<StackId>,
}

impl Chain {
    pub(super) fn begin(&mut self) {
        self.fresh.clear();
    }

    pub(super) fn len(&self) -> usize {
        self.fresh.len()
    }

    pub(super) fn places(&self) -> impl Iterator<Item = Pc> {
        self.fresh.iter().copied()
    }

    /// Adds the next frame outwards.
    #[inline(always)]
    pub(super) fn push(&mut self, pc: Pc) -> Option<()> {
        push(&mut self.fresh, pc)
    }

    /// The id of the frames since [`Self::begin`]. `outside` is the root, or says that they are cut.
    pub(super) fn end(&mut self, outside: StackId, pen: &mut Pen) -> Option<StackId> {
        if self.outside.replace(outside) != Some(outside) {
            self.known.clear();
        }
        let pairs = self.fresh.iter().rev().zip(&self.known);
        let same = pairs.take_while(|(fresh, (known, _))| *fresh == known).count();
        self.known.truncate(same);
        let mut id = self.known.last().map_or(outside, |&(_, id)| id);
        for &pc in self.fresh.iter().rev().skip(same) {
            id = pen.process.tree.child(id, pc, pen)?;
            push(&mut self.known, (pc, id))?;
        }
        Some(id)
    }
}
