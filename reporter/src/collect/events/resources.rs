//! The births and deaths that are not the heap's plain ones: during a pause, with the stack that
//! frees, of mappings, and of declared resources.

use std::borrow::Cow;

use wire::{Address, Bytes, Corrupt, Family, Language, RingId, StackId, Ticks};

use super::Applier;
use crate::analyse::NO_OP;
use crate::collect::answers::names;
use crate::collect::managed;
use crate::collect::tree::{Op, Tree};
use crate::ledger::{self, Live};

/// What the record of a birth says.
#[derive(Clone, Copy)]
pub(super) struct Birth {
    pub(super) ring: RingId,
    pub(super) at: Ticks,
    pub(super) address: Address,
    pub(super) bytes: Bytes,
    pub(super) stack: StackId,
}

type Applied = Result<(), Corrupt>;

impl Applier<'_> {
    #[inline(always)]
    pub(super) fn live(&mut self, birth: Birth) -> Result<Live, Corrupt> {
        let Birth { ring, at: born, address, bytes, stack } = birth;
        let (stack, ring) = (self.state.stack(stack)?, self.state.threads.ring(ring)?);
        let stack =
            if ring.op.is_some() { self.common.tree.with_op(stack, ring.op) } else { stack };
        Ok(Live { address, bytes, born, stack, thread: ring.thread })
    }

    /// The same in no op, if it was made during a pause.
    fn unlisted(&mut self, birth: Birth) -> Result<Option<Live>, Corrupt> {
        let (Birth { ring, at: born, address, bytes, .. }, state) = (birth, &mut *self.state);
        let Some(stack) = birth.stack.as_unlisted() else { return Ok(None) };
        let (stack, thread) = (state.stack(stack)?, state.threads.ring(ring)?.thread);
        Ok(Some(Live { address, bytes, born, stack, thread }))
    }

    /// A tracked block that is resized during a pause stays with the stack and op that made it.
    #[inline(never)]
    pub(super) fn allocate_paused(&mut self, birth: Birth, family: Family) -> Applied {
        let live = self.unlisted(birth)?.ok_or(super::UNDEFINED_STACK)?;
        let heap = &mut self.state.ledger.heap;
        match heap.moving(birth.ring).filter(|&old| family == Family::Realloc && heap.is_own(old)) {
            Some(old) => heap.birth(Live { stack: old.stack, ..live }),
            None if self.state.switchboard.switches.has_been_blind() => {}
            None => heap.birth_unlisted(live),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn end_move(&mut self, ring: RingId, now: Ticks) -> Applied {
        let heap = &mut self.state.ledger.heap;
        if let Some(freer) = self.state.threads.ring(ring)?.mover.take()
            && let Some(old) = heap.moving(ring)
        {
            heap.freed_by(old, freer);
        }
        heap.end_move(ring, now);
        Ok(())
    }

    pub(super) fn free_by(
        &mut self,
        (ring, now): (RingId, Ticks),
        address: Address,
        family: Family,
        stack: StackId,
    ) -> Applied {
        let (freer, heap) = (self.state.stack(stack)?, &mut self.state.ledger.heap);
        if family == Family::Realloc {
            heap.begin_move(ring, address, now);
            self.state.threads.ring(ring)?.mover = Some(freer);
        } else if let Some(dead) = heap.death(address, now) {
            heap.freed_by(dead, freer);
        }
        Ok(())
    }

    pub(super) fn map(&mut self, birth: Birth) -> Applied {
        let (ring, mappings) =
            (self.state.threads.ring(birth.ring)?, &mut self.state.ledger.mappings);
        let mut moved = None;
        if std::mem::take(&mut ring.is_remapping) {
            ring.mover.take().inspect(|&freer| mappings.freed_by(&ring.unmapped, freer));
            moved = mappings.own_part_of(&ring.unmapped);
        }
        match (self.unlisted(birth)?, moved) {
            (Some(live), Some(old)) => {
                self.state.ledger.mappings.map(Live { stack: old.stack, ..live })
            }
            (Some(live), None) => self.state.ledger.mappings.map_unlisted(live),
            (None, _) => {
                let live = self.live(birth)?;
                self.state.ledger.mappings.map(live);
            }
        }
        Ok(())
    }

    pub(super) fn unmap(
        &mut self,
        (ring, now): (RingId, Ticks),
        (address, bytes): (Address, Bytes),
        moves: bool,
        stack: Option<StackId>,
    ) -> Applied {
        let freer = self.freer(stack)?;
        let (ring, mappings) = (self.state.threads.ring(ring)?, &mut self.state.ledger.mappings);
        (ring.unmapped, ring.is_remapping) = (mappings.unmap(address, bytes, moves, now), moves);
        if moves {
            ring.mover = freer;
        } else if let Some(freer) = freer {
            mappings.freed_by(&ring.unmapped, freer);
        }
        Ok(())
    }

    pub(super) fn keep_mapped(&mut self, ring: RingId, now: Ticks, address: Address) -> Applied {
        let ring = self.state.threads.ring(ring)?;
        (ring.is_remapping, ring.mover) = (false, None);
        self.state.ledger.mappings.keep(address, std::mem::take(&mut ring.unmapped), now);
        Ok(())
    }

    pub(super) fn track(&mut self, resource: &[u8], birth: Birth) -> Applied {
        let live = self.live(birth)?;
        match self.state.ledger.open_book(&declared_name(resource)) {
            Some(book) => book.birth(live),
            None => self.state.has_too_many_kinds = true,
        }
        Ok(())
    }

    pub(super) fn untrack(
        &mut self,
        resource: &[u8],
        address: Address,
        now: Ticks,
        stack: Option<StackId>,
    ) -> Applied {
        let freer = self.freer(stack)?;
        if let Some(book) = self.state.ledger.book(&declared_name(resource))
            && let Some((dead, freer)) = book.death(address, now).zip(freer)
        {
            book.freed_by(dead, freer);
        }
        Ok(())
    }

    pub(super) fn relabel(&mut self, address: Address, joined: &[u8]) {
        let ([resource, op], tree) = (names(joined), &mut self.common.tree);
        let (op, resource) =
            (op_named(&op, tree), if resource.is_empty() { ledger::HEAP } else { &resource });
        if let Some(book) = self.state.ledger.books_mut().find(|book| book.name == resource) {
            book.relabel(address, |stack| tree.with_op(stack, op));
        }
    }

    pub(super) fn attach(
        &mut self,
        ring: RingId,
        address: Address,
        owner: Language,
        resource: &[u8],
    ) -> Applied {
        let text = std::mem::take(&mut self.state.threads.ring(ring)?.stack_text);
        let resource = String::from_utf8_lossy(resource);
        let resource = if resource.is_empty() { ledger::HEAP } else { &resource };
        if let Some(book) = self.state.ledger.books_mut().find(|book| book.name == resource) {
            book.relabel(address, |stack| {
                managed::attach(stack, owner, &text, &mut self.common.tree)
            });
        }
        Ok(())
    }

    pub(super) fn freer(
        &self,
        id: Option<StackId>,
    ) -> Result<Option<crate::capture::Stack>, Corrupt> {
        let id = id.filter(|_| self.state.switchboard.switches.has_free_stacks());
        id.map(|id| self.state.stack(id)).transpose()
    }
}

pub(super) fn op_named(name: &str, tree: &mut Tree) -> Option<Op> {
    (!name.is_empty() && name != NO_OP).then(|| tree.op(name))
}

/// A pool's blocks lie inside heap blocks or mappings, so one that takes their name is kept apart.
fn declared_name(name: &[u8]) -> Cow<'_, str> {
    let name = String::from_utf8_lossy(name);
    if [ledger::HEAP, ledger::MAPPING].contains(&&*name) {
        format!("declared {name}").into()
    } else {
        name
    }
}
