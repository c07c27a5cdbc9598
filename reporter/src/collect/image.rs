//! One address space while it is being collected, and what is kept of it when it ends.

use hashbrown::HashMap;
use wire::{Channel, Clock, Corrupt, Geometry, Identity, Loss, Merger, Ticks};

use super::events::{Applier, Common, State};
use super::folder::Mapping;
use super::timeline::Timeline;
use crate::capture::{Block, Ending, Micros, Origin, Process, Resource, Totals};
use crate::ledger::{self, Book};
use crate::text;

pub(super) struct Image {
    pub(super) identity: Identity,
    /// Set once no more records can come.
    pub(super) ending: Option<Ending>,
    mapping: Mapping,
    geometry: Geometry,
    merger: Merger,
    state: State,
    is_new: bool,
    corrupt: Option<Corrupt>,
}

fn channel(mapping: &Mapping, geometry: Geometry) -> Channel<'_> {
    Channel::new(mapping.words(), geometry).expect("`adopt` checked the size")
}

impl Image {
    /// `None` if the header is not a channel's.
    pub(super) fn adopt(mapping: Mapping, common: &mut Common) -> Option<Self> {
        let (geometry, identity) = Channel::header(mapping.words())?;
        let state = State::new(identity.born, &mut common.tree);
        Some(Self {
            identity,
            ending: None,
            mapping,
            geometry,
            merger: Merger::default(),
            state,
            is_new: true,
            corrupt: None,
        })
    }

    /// Applies the records so far. A parent must be drained before its new child. Returns whether
    /// any chunk was filled.
    pub(super) fn drain(&mut self, clock: &impl Clock, common: &mut Common) -> bool {
        if std::mem::take(&mut self.is_new)
            && let Some((ledger, _)) =
                self.identity.forked_from.and_then(|fork| common.forks.remove(&fork))
        {
            self.state.ledger = ledger.into_child(self.identity.born);
        }
        let channel = channel(&self.mapping, self.geometry);
        let returns = channel.returns();
        if self.corrupt.is_none() {
            self.corrupt = self
                .merger
                .round(&channel, clock, &mut Applier { state: &mut self.state, common })
                .err();
        }
        if self.corrupt.is_some() {
            channel.set_loss(Loss::NoCollector);
        }
        channel.wake_writers();
        channel.returns() != returns
    }

    /// Ends this image if `other` is a later one with its pid.
    pub(super) fn yield_to(&mut self, other: Identity) {
        let own = self.identity;
        if (own.pid_namespace, own.pid) == (other.pid_namespace, other.pid) && own.born < other.born
        {
            if own.start_time == other.start_time && other.forked_from.is_none() {
                self.ending = Some(Ending::Replaced);
            }
            self.ending.get_or_insert(Ending::Ended);
        }
    }

    /// Closes its books, and adds to `reasons` whatever makes them incomplete. It is `None` for a
    /// fork that only went on to `exec`.
    pub(super) fn retire(
        self,
        timeline: &Timeline,
        common: &Common,
        reasons: &mut Vec<String>,
    ) -> Option<Process> {
        let ending = self.ending.unwrap_or(Ending::Running);
        let mut gaps = self.gaps(common);
        let (ended, time) = timeline.measure();
        let is_replaced = ending == Ending::Replaced;
        let books = self.state.ledger.into_books();
        let resources = Vec::from_iter(
            books.map(|book| if is_replaced { released(book) } else { kept(book, &time) }),
        );
        if is_replaced {
            gaps.clear();
        }
        let name =
            self.state.command.first().map_or("a process", |program| text::file_name(program));
        reasons.extend(
            gaps.into_iter().map(|gap| format!("{name} (pid {}) {gap}", self.identity.pid)),
        );

        let did_nothing = resources.iter().all(|resource| resource.totals.allocations == 0);
        (!(is_replaced && did_nothing && self.identity.forked_from.is_some())).then(|| Process {
            pid: self.identity.pid,
            parent_pid: self.identity.parent_pid,
            command: self.state.command,
            started: time(self.identity.born),
            ended,
            ending,
            resources,
        })
    }

    fn gaps(&self, common: &Common) -> Vec<String> {
        let lost = match (self.corrupt, channel(&self.mapping, self.geometry).loss()) {
            (Some(Corrupt(found)), _) => Some(format!(
                "wrote over dripline's rings (they held {found}), so its later events are lost; look for a wild write"
            )),
            (_, Some(Loss::NoMemory)) => Some(
                "left dripline no memory, so its later events are lost; raise its limit".into(),
            ),
            (_, Some(Loss::NoRingSpace)) => Some(
                "ran out of ring space, so its later events are lost; make room in /dev/shm".into(),
            ),
            (_, Some(Loss::NoCollector)) => {
                Some("lost touch with the collector, so its later events are lost".into())
            }
            (None, None) => None,
        };
        let executable = self.state.first_module.filter(|_| self.identity.forked_from.is_none());
        let own_allocator = executable.is_some_and(|module| common.modules.get(module).defines_malloc()).then(|| {
            "has an allocator linked into its executable, which a preloaded library cannot hook; use a build with the system's".into()
        });
        let unseen = self.state.ledger.heap.unseen_deaths;
        let unseen = (unseen > 0).then(|| {
            format!("freed at least {unseen} of its blocks through calls that dripline does not see, so others shown as allocated may be gone too")
        });
        let kinds = self.state.has_too_many_kinds.then(|| {
            format!(
                "declared more than {} kinds of resource, and the rest are not tracked",
                ledger::MAX_KINDS
            )
        });
        let running = self
            .ending
            .is_none()
            .then(|| "outlived the command, and is shown as it stood then".into());
        [lost, own_allocator, unseen, kinds, running].into_iter().flatten().collect()
    }
}

fn kept(book: Book, time: &impl Fn(Ticks) -> Micros) -> Resource {
    let (name, totals) = (book.name.clone(), book.totals);
    let (mut origins, mut indexes) = (Vec::new(), HashMap::new());
    let live = book.into_own().map(|live| {
        let origin = *indexes.entry(live.stack).or_insert_with(|| {
            origins.push(Origin { stack: live.stack });
            origins.len() as u32 - 1
        });
        Block {
            address: live.address,
            bytes: live.bytes,
            born: time(live.born),
            origin,
            thread: live.thread,
        }
    });
    Resource { name, totals, live: live.collect(), origins }
}

fn released(book: Book) -> Resource {
    let Totals { allocations, allocated_bytes, peak_blocks, peak_bytes, .. } = book.totals;
    let (frees, freed_bytes) = (allocations, allocated_bytes);
    let totals = Totals {
        allocations,
        frees,
        allocated_bytes,
        freed_bytes,
        peak_blocks,
        peak_bytes,
        ..Totals::default()
    };
    Resource { name: book.name, totals, origins: Vec::new(), live: Default::default() }
}
