//! Decides whether a release is a finding, and applies the records that only findings need.
//!
//! A release of an unknown address is one only if every birth that it could be of has been seen.

use wire::sign::Sign;
use wire::{Address, Corrupt, Pc, RingId, StackId, Ticks};

use super::Applier;
use crate::capture::{Incident, Life, Misuse, Stack};
use crate::collect::incidents::Receipt;
use crate::collect::tree::Spot;
use crate::ledger::{BUFFER, Book, DEVICE, HEAP, Live};
use crate::symbols::Binary;
use crate::text;

/// By a block's family.
const MAKERS: [&str; 4] = ["malloc", "new", "new[]", ""];
const FREERS: [&str; 4] = ["free", "delete", "delete[]", ""];

/// An allocator that frees many blocks of its own must not have the history read for each.
const MOST_FOREIGN_SEARCHES: usize = 256;

/// A call that may be misuse.
#[derive(Clone, Copy)]
pub(super) struct Deed {
    pub(super) ring: RingId,
    pub(super) at: Ticks,
    pub(super) address: Option<Address>,
    pub(super) stack: Option<Stack>,
}

impl Deed {
    pub(super) fn on(address: Address, (ring, at): (RingId, Ticks), stack: Option<Stack>) -> Self {
        Self { ring, at, address: Some(address), stack }
    }
}

impl Applier<'_> {
    pub(super) fn report(
        &mut self,
        what: Misuse,
        resource: Option<&str>,
        Deed { ring, at, address, stack }: Deed,
        subject: Option<Life<Ticks>>,
    ) -> Receipt {
        let thread = self.state.threads.ring(ring).map_or(0, |ring| Live::tid(ring.thread));
        let resource = resource.map(String::from);
        self.state.incidents.add(Incident {
            what,
            resource,
            address,
            at,
            thread,
            count: 1,
            stack,
            subject,
        })
    }

    fn has_module(&self, is_it: impl Fn(&Binary) -> bool) -> bool {
        let mut loaded = self.state.layout.loaded().filter_map(|(.., module)| module);
        loaded.any(|module| is_it(self.common.modules.get(module)))
    }

    /// Whether the heap's book has every block, but for pauses and what a fork has missed.
    fn knows_heap(&self) -> bool {
        let (state, modules) = (&self.state, &self.common.modules);
        state.gaps.iter().all(|(gap, _)| !gap.hides_blocks())
            && (!state.ledger.is_partial || state.switchboard.switches.has_been_blind())
            && state.first_module.is_none_or(|module| !modules.get(module).has_allocator())
            && !self.has_module(Binary::calls_libc_directly)
    }

    /// The release of a heap block that is not in the book, or that another family has `made`.
    #[cold]
    #[inline(never)]
    pub(super) fn doubtful_free(&mut self, deed: Deed, family: u32, made: Option<Live>) {
        let is_sampled = self.state.ledger.heap.scale.is_some();
        let Some(address) = deed.address.filter(|_| !is_sampled) else { return };
        let receipt = match made {
            _ if self.is_excused(deed) || !self.state.incidents.is_watching => None,
            Some(made) => self.mismatch(deed, family, made),
            None if self.was_foreign(address) => None,
            None => self.unknown_release(HEAP, address, deed),
        };
        if let Ok(ring) = self.state.threads.ring(deed.ring) {
            ring.misuse = receipt;
        }
    }

    /// Whether the last block at `address` was one that no hook records. Nothing tells when dripline's
    /// own work frees such a block, and the host may have had the address since.
    fn was_foreign(&mut self, address: Address) -> bool {
        let incidents = &mut self.state.incidents;
        let Some(since) = incidents.foreign.remove(&address) else { return false };
        incidents.foreign_releases += 1;
        let last = self
            .state
            .ledger
            .heap
            .last_at(address, incidents.foreign_releases <= MOST_FOREIGN_SEARCHES);
        last.is_none_or(|dead| dead.live.born <= since)
    }

    /// Whether the release is made inside another. Only its first asking can say so.
    pub(super) fn is_excused(&mut self, deed: Deed) -> bool {
        self.state.threads.ring(deed.ring).is_ok_and(|ring| ring.excused.take() == deed.address)
    }

    fn mismatch(&mut self, deed: Deed, family: u32, made: Live) -> Option<Receipt> {
        // A fork may have missed the block's end, and the birth of another in its place.
        self.state.ledger.heap.is_own(made).then_some(())?;
        // An operator that no hook sees calls `malloc` and `free`.
        let in_c = match (made.family(), family) {
            (0, _) => Some(Some(made.stack)),
            (_, 0) => Some(deed.stack),
            _ => None,
        };
        let may_be_operator = |stack: Option<Stack>| {
            let tree = &self.common.tree;
            match stack.and_then(|stack| tree.spots(tree.split(stack).0).next()) {
                Some(Spot::Code(module, _)) => self.common.modules.get(module).has_own_operators(),
                _ => self.has_module(Binary::has_own_operators),
            }
        };
        // An operator may have been passed on just before a resume, and its `malloc` just after.
        let may_straddle = self.state.switchboard.switches.has_been_blind()
            && made.family() == 0
            && self.is_made_by_operator(made);
        if in_c.is_some_and(may_be_operator)
            || may_straddle
            || self.has_module(Binary::mixes_families)
        {
            return None;
        }
        let (made_by, freed_by) =
            (MAKERS[made.family() as usize].into(), FREERS[family as usize].into());
        let subject = self.state.ledger.life(HEAP, made);
        Some(self.report(Misuse::MismatchedFree { made_by, freed_by }, Some(HEAP), deed, subject))
    }

    fn is_made_by_operator(&self, made: Live) -> bool {
        let tree = &self.common.tree;
        let Some(Spot::Code(module, _)) = tree.spots(tree.split(made.stack).0).next() else {
            return false;
        };
        let path = self.common.modules.get(module).path();
        ["libstdc++", "libc++", "libjemalloc"]
            .iter()
            .any(|it| text::file_name(&path).starts_with(it))
    }

    /// The release of what the book of `name` does not have at `key`.
    pub(super) fn unknown_release(
        &mut self,
        name: &str,
        key: Address,
        deed: Deed,
    ) -> Option<Receipt> {
        let state = &mut *self.state;
        let since = state.switchboard.running_since()?;
        let is_seen = state.incidents.is_watching && !state.identity.is_resumed;
        // Another thread may have made it between a fork's record and the fork.
        let has_all = since == Ticks(0) && state.identity.is_exec();
        let searches = is_seen.then(|| {
            state.incidents.may_search(|| state.ledger.named(name).map_or(0, Book::len))
        })?;
        let (ledger, book) = (&self.state.ledger, self.state.ledger.named(name));
        let holder = || {
            let holder = book?.holder_of(key).filter(|live| live.address != key);
            holder.filter(|&live| book.is_some_and(|book| book.is_own(live)))
        };
        let last = || book?.last_at(key, searches).filter(|dead| dead.died >= since);
        let (what, subject) = if let Some(live) = searches.then(holder).flatten() {
            (Misuse::InteriorFree, ledger.life(name, live))
        } else if let Some(dead) = last() {
            (Misuse::DoubleFree, ledger.past_life(name, dead))
        } else if !has_all {
            return None;
        } else if let Some((made_by, freed_by, life)) = self.of_other_allocator(name, key) {
            (Misuse::MismatchedFree { made_by, freed_by }, life)
        } else {
            (Misuse::InvalidFree, None)
        };
        if name == HEAP && !self.knows_heap() {
            return None;
        }
        Some(match what {
            Misuse::InvalidFree if !searches => self.state.incidents.count(),
            _ => self.report(what, Some(name), deed, subject),
        })
    }

    /// What has made it and what is releasing it, if the heap and a device are mixed up.
    fn of_other_allocator(
        &self,
        name: &str,
        key: Address,
    ) -> Option<(String, String, Option<Life<Ticks>>)> {
        let ledger = &self.state.ledger;
        let (other, freed_by) = match name {
            HEAP => (DEVICE, "the heap's free"),
            DEVICE => (HEAP, "a device's free"),
            _ => return None,
        };
        let live = ledger.named(other)?.at(key)?;
        let memory = ledger.devices.releasable(key).filter(|_| other == DEVICE);
        let made_by = memory.map_or(MAKERS[live.family() as usize], |it| super::devices::maker(it));
        Some((made_by.into(), freed_by.into(), ledger.life(other, live)))
    }

    /// The part of a stack from the frame at `pc` outwards, or all of it.
    fn stack_from(&self, id: StackId, pc: Pc) -> Result<Stack, Corrupt> {
        let (whole, tree) = (self.state.stack(id)?, &self.common.tree);
        let wanted = self.state.layout.spot(pc.instruction());
        let mut outwards = std::iter::successors(Some(whole), |&it| Some(tree.node(it)?.0));
        Ok(outwards
            .find(|&it| tree.node(it).is_some_and(|node| Some(node.1) == wanted))
            .unwrap_or(whole))
    }

    pub(super) fn sign(&mut self, ring: RingId, at: Ticks, sign: Sign) -> Result<(), Corrupt> {
        let deed = |stack| Deed { ring, at, address: None, stack: Some(stack) };
        match sign {
            Sign::Watching { limits } => {
                self.state.incidents.is_watching = true;
                self.state.gauges.set_limits(&String::from_utf8_lossy(limits));
            }
            Sign::Foreign { address, is_made: true } => {
                _ = self.state.incidents.foreign.insert(address, self.state.ledger.heap.newest())
            }
            Sign::Foreign { address, .. } => self.state.threads.ring(ring)?.excused = Some(address),
            Sign::Releasing { address, pc, stack } => {
                let stack = self.stack_from(stack, pc)?;
                if let Some(receipt) = self.state.threads.ring(ring)?.misuse.take() {
                    self.state.incidents.complete(receipt, address, stack);
                }
            }
            Sign::Fault { .. } if self.state.incidents.has_crashed() => {}
            Sign::Fault { signal, address, pc, stack } => {
                let deed = Deed { address, ..deed(self.stack_from(stack, pc)?) };
                let subject =
                    address.and_then(|it| self.state.ledger.lives_at(it).into_iter().next());
                let resource = subject.as_ref().map(|life| life.resource.clone());
                self.report(Misuse::Crash { signal }, resource.as_deref(), deed, subject);
            }
            Sign::Refused { limit, bytes, stack } => {
                self.refused(limit, bytes, deed(self.state.stack(stack)?))
            }
            Sign::AbsurdSize { bytes, is_device, stack } => {
                let (resource, deed) =
                    (if is_device { DEVICE } else { BUFFER }, deed(self.state.stack(stack)?));
                self.report(Misuse::AbsurdSize { bytes }, Some(resource), deed, None);
            }
            Sign::UnknownDtype { number, stack } => {
                let deed = deed(self.state.stack(stack)?);
                self.report(Misuse::UnknownDtype { dtype: number }, Some(BUFFER), deed, None);
            }
        }
        Ok(())
    }
}
