//! The births and deaths that are not the heap's plain ones: during a pause, with the stack that
//! frees, of mappings, and of declared resources.

use std::borrow::Cow;

use wire::{Address, Bytes, Corrupt, Family, Language, RingId, StackId, Ticks};

use super::Applier;
use super::misuse::Deed;
use crate::analyse::NO_OP;
use crate::capture::Stack;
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
            None if self.state.switchboard.switches.has_been_blind() || heap.scale.is_some() => {}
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
        let (freer, heap) = (Some(self.state.stack(stack)?), &mut self.state.ledger.heap);
        let dead = if family == Family::Realloc {
            self.state.threads.ring(ring)?.mover =
                freer.filter(|_| self.state.switchboard.switches.has_free_stacks());
            heap.begin_move(ring, address, now)
        } else {
            heap.death(address, now).inspect(|&dead| self.count_freer(ledger::HEAP, dead, freer))
        };
        dead.inspect(|_| self.state.ledger.heap.set_freer(address, freer));
        let family = Live::family_of(family);
        if dead.is_none_or(|dead| dead.family() != family) {
            self.doubtful_free(Deed::on(address, (ring, now), freer), family, dead);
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
                self.review(ledger::MAPPING, live.address, (birth.ring, birth.at));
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
        mappings.remember(&ring.unmapped, now, freer);
        let freer = freer.filter(|_| self.state.switchboard.switches.has_free_stacks());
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
        let (live, name) = (self.live(birth)?, declared_name(resource));
        match self.state.ledger.open_book(&name) {
            Some(book) => book.birth(live),
            None => self.state.has_too_many_kinds = true,
        }
        self.review(&name, live.address, (birth.ring, birth.at));
        Ok(())
    }

    pub(super) fn untrack(
        &mut self,
        resource: &[u8],
        address: Address,
        (ring, now): (RingId, Ticks),
        stack: Option<StackId>,
    ) -> Applied {
        let (freer, name) = (self.freer(stack)?, declared_name(resource));
        let deed = Deed::on(address, (ring, now), freer);
        let is_excused = self.is_excused(deed);
        let Some(book) = self.state.ledger.book(&name) else { return Ok(()) };
        if let Some(dead) = book.death(address, now) {
            book.set_freer(address, freer);
            self.count_freer(&name, dead, freer);
        } else if !is_excused {
            self.unknown_release(&name, address, deed);
        }
        Ok(())
    }

    pub(super) fn relabel(&mut self, address: Address, joined: &[u8]) {
        let ([resource, op], tree) = (names(joined), &mut self.common.tree);
        let (op, resource) =
            (op_named(&op, tree), if resource.is_empty() { ledger::HEAP } else { &resource });
        if let Some(book) = self.state.ledger.named_mut(resource) {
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
        if let Some(book) = self.state.ledger.named_mut(resource) {
            book.relabel(address, |stack| {
                managed::attach(stack, owner, &text, &mut self.common.tree)
            });
        }
        Ok(())
    }

    pub(super) fn freer(&self, id: Option<StackId>) -> Result<Option<Stack>, Corrupt> {
        id.map(|id| self.state.stack(id)).transpose()
    }

    /// Adds to the sums of who frees what, which are kept only where every release has its stack.
    pub(super) fn count_freer(&mut self, name: &str, dead: Live, freer: Option<Stack>) {
        if let Some(freer) = freer.filter(|_| self.state.switchboard.switches.has_free_stacks())
            && let Some(book) = self.state.ledger.named_mut(name)
        {
            book.freed_by(dead, freer);
        }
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
