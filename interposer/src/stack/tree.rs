//! The prefix tree of one address space's stacks: gives each an id, and sends each node once.

use core::num::NonZeroU32;
use core::ops::Range;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use wire::{Pc, Record, StackId};

use super::map::PcMap;
use crate::recorder::Pen;

pub(crate) struct Tree {
    children: PcMap,
    next: AtomicU32,
}

impl Tree {
    pub(crate) const fn new() -> Self {
        Self { children: PcMap::new(), next: AtomicU32::new(StackId::FIRST.0) }
    }

    /// The stack that is `parent` with a frame at `pc` inside it.
    #[inline(always)]
    pub(super) fn child(&self, parent: StackId, pc: Pc, pen: &mut Pen) -> Option<StackId> {
        match self.children.get(pc, parent.0) {
            Some(id) => Some(StackId(id.get())),
            None => self.define(parent, pc, pen),
        }
    }

    /// Threads that race here give one node two ids, which the collector unites.
    #[cold]
    #[inline(never)]
    fn define(&self, parent: StackId, pc: Pc, pen: &mut Pen) -> Option<StackId> {
        let id = self.next.fetch_update(Relaxed, Relaxed, |id| id.checked_add(1)).ok()?;
        // Published first: another thread may use the id as soon as it is in the map.
        pen.write(Record::Frame { id: StackId(id), parent, pc })?;
        self.children.insert(pc, parent.0, NonZeroU32::new(id)?);
        Some(StackId(id))
    }

    pub(super) fn forget(&self, code: &Range<u64>) {
        self.children.remove(code);
    }
}
