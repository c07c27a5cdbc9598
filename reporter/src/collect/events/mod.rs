//! Applies one address space's records to its ledger.

mod buffers;
mod devices;
mod limits;
mod misuse;
mod profile;
mod resources;
mod tensors;

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use hashbrown::HashMap;
use wire::{
    Address, Bytes, Channel, Corrupt, Family, Gap, Identity, Question, Record, RingId, Sink,
    StackId, Step, Ticks, Topic,
};

use super::declared::Declared;
use super::garbage::Collections;
use super::history::{Event, History, Launch};
use super::image::{Frozen, Renderer};
use super::incidents::Incidents;
use super::left::Cleaned;
use super::managed::Managed;
use super::memory_budget::MemoryBudget;
use super::modules::{Layout, Modules};
use super::pauses::Switchboard;
use super::scanning::{Referee, Request};
use super::sightings::Lookout;
use super::store::Store;
use super::threads::{Ops, Threads};
use super::time::TimeBook;
use super::timeline::Timeline;
use super::trace::Tracer;
use super::tree::{ModuleId, Spot, Tree};
use super::witness;
use crate::capture::{Ending, Library, Stack, StackCheck};
use crate::control::Command;
use crate::ledger::{Book, HEAP, Ledger, Live, Outfit, aside};
use crate::resident::Worker;
use buffers::Purposes;
use limits::Gauges;
use misuse::Deed;
use resources::{Birth, op_named};

/// The most gaps that are kept of those that one process tells of.
const MOST_GAPS: usize = 100;
/// Writers that wait for chunks are woken after this many, so that both sides work at once.
const WAKE_EVERY: u32 = 256;
/// The memory budget is looked at after this many, which add about 1 MiB to the ledger at most.
const MEASURE_EVERY: u32 = 64;
/// Each thread may hold one stack id that it has not published, so ids arrive only roughly in order.
const ID_SLACK: usize = 1 << 16;
const UNDEFINED_STACK: Corrupt = Corrupt("a stack that was never defined");

/// What all the address spaces of a session have in common.
pub(super) struct Common {
    pub(super) tree: Tree,
    pub(super) modules: Modules,
    pub(super) check: StackCheck,
    pub(super) history: History,
    /// By the parent's birth and the fork's serial, until the child claims it.
    pub(super) forks: HashMap<(Ticks, u64), Fork>,
    /// When `system` or `popen` was last called. Their child's pid is not known.
    pub(super) last_shell: Option<Ticks>,
    /// The collector's pid namespace.
    pub(super) own_namespace: u64,
    /// `None` if it offers no scans.
    pub(super) referee: Option<Referee>,
    pub(super) snapshot_every: Option<Duration>,
    pub(super) sampler: Worker,
    pub(super) renderer: Option<Renderer>,
    pub(super) tracer: Option<Tracer>,
    pub(super) memory_budget: Option<Rc<MemoryBudget>>,
    pub(super) declared: Declared,
    /// `None` unless there are experiments.
    pub(super) lookout: Option<Lookout>,
    purposes: Purposes,
    /// The captures that are owed, each with the seconds that its process stood still.
    pub(super) dumps: Vec<(Command, Frozen, Option<f64>)>,
}

impl Common {
    pub(super) fn new(folder: &Path, own_namespace: u64) -> Self {
        Self {
            tree: Tree::default(),
            modules: Modules::new(folder),
            check: StackCheck::default(),
            history: History::default(),
            forks: HashMap::new(),
            last_shell: None,
            own_namespace,
            referee: None,
            snapshot_every: None,
            sampler: Worker::default(),
            renderer: None,
            tracer: None,
            memory_budget: None,
            declared: Declared::default(),
            lookout: None,
            purposes: Purposes::default(),
            dumps: Vec::new(),
        }
    }
}

/// A parent as it stood at a fork.
pub(super) struct Fork {
    pub(super) at: Ticks,
    pub(super) ledger: Ledger,
    /// Those of the thread that forked.
    pub(super) ops: Ops,
    /// The child may lodge there.
    pub(super) store: Rc<Store>,
}

/// A [`wire::Question`] that has yet to be answered.
pub(super) struct Asked {
    pub(super) serial: u64,
    pub(super) topic: Topic,
    pub(super) number: u64,
    pub(super) names: Vec<u8>,
}

/// What the records so far say of one address space.
pub(super) struct State {
    identity: Identity,
    /// When it began to exit, and with what status.
    pub(super) exit: Option<(Ticks, u8)>,
    pub(super) gaps: Vec<(Gap, String)>,
    pub(super) ledger: Ledger,
    pub(super) command: Vec<String>,
    /// The first module loaded: the executable, unless the process is a fork.
    pub(super) first_module: Option<ModuleId>,
    pub(super) has_too_many_kinds: bool,
    /// The budget for whose sake the collector has paused it.
    pub(super) over_budget: Option<Bytes>,
    pub(super) layout: Layout,
    pub(super) managed: Managed,
    pub(super) libraries: Vec<Library>,
    /// When its interpreter began to finalize.
    python_shutdown: Option<Ticks>,
    pub(super) collections: Collections,
    pub(super) cleaned: Cleaned,
    /// The scan that it has asked for last, until that is taken up.
    pub(super) request: Option<Request>,
    pub(super) asked: Option<Asked>,
    pub(super) threads: Threads,
    pub(super) switchboard: Switchboard,
    pub(super) incidents: Incidents,
    pub(super) time: TimeBook,
    gauges: Gauges,
    /// The run's stack for each of the host's ids.
    stacks: Vec<Option<Stack>>,
    frames_seen: usize,
    returned_chunks: u32,
}

impl State {
    pub(super) fn new(identity: Identity, timeline: Timeline, common: &mut Common) -> Self {
        const { assert!(StackId::ROOT.0 == 0 && StackId::TRUNCATED.0 == 1 && StackId::FIRST.0 == 2) };
        let (tree, traces) = (&mut common.tree, common.tracer.as_ref().map(|it| it.takes.clone()));
        let outfit = Outfit { ops: tree.op_numbers.clone(), traces };
        Self {
            identity,
            exit: None,
            gaps: Vec::new(),
            ledger: Ledger::new(identity.born, timeline.ticks_per_milli()).with(outfit),
            command: Vec::new(),
            first_module: None,
            has_too_many_kinds: false,
            over_budget: None,
            layout: Layout::default(),
            managed: Managed::default(),
            libraries: Vec::new(),
            python_shutdown: None,
            collections: Collections::default(),
            cleaned: Cleaned::default(),
            request: None,
            asked: None,
            threads: Threads::default(),
            switchboard: Switchboard::default(),
            incidents: Incidents::default(),
            time: TimeBook::default(),
            gauges: Gauges::default(),
            stacks: vec![Some(Stack::EMPTY), Some(tree.child(Stack::EMPTY, Spot::Truncated))],
            frames_seen: 0,
            returned_chunks: 0,
        }
    }

    /// Keeps only a sample of its new heap blocks from now on.
    pub(super) fn thin_out(&mut self, interval: Bytes) {
        if self.switchboard.switches.has_heap() {
            self.ledger.is_partial = true;
            self.ledger.heap.sample(interval, true);
        }
    }

    #[inline]
    fn stack(&self, id: StackId) -> Result<Stack, Corrupt> {
        self.stacks.get(id.0 as usize).copied().flatten().ok_or(UNDEFINED_STACK)
    }
}

pub(super) struct Applier<'a> {
    pub(super) state: &'a mut State,
    pub(super) common: &'a mut Common,
    pub(super) store: &'a Rc<Store>,
}

impl Sink for Applier<'_> {
    #[inline(always)]
    fn record(&mut self, ring: RingId, stamp: Ticks, record: Record) -> Result<(), Corrupt> {
        match record {
            Record::Alloc { address, bytes, stack, family } => {
                let birth = Birth { ring, at: stamp, address, bytes, stack };
                match self.live(birth) {
                    Ok(live) => {
                        self.state.ledger.heap.birth(live.with_family(Live::family_of(family)))
                    }
                    // The form of a stack during a pause is that of no defined one.
                    Err(_) => {
                        let this = &mut *self;
                        aside(move || this.allocate_paused(birth, family))?
                    }
                }
                if family == Family::Realloc {
                    self.end_move(ring, stamp)?;
                }
                if self.state.ledger.heap.totals.live_bytes > self.state.gauges.alarm {
                    self.review(HEAP, address, (ring, stamp));
                }
            }
            Record::Free { address, family } => {
                let heap = &mut self.state.ledger.heap;
                if family == Family::Realloc {
                    let dead = heap.begin_move(ring, address, stamp);
                    self.check_free((ring, stamp), address, family, dead);
                } else {
                    let dead = heap.death(address, stamp);
                    self.check_free((ring, stamp), address, family, dead);
                }
            }
            other => self.rare_record(ring, stamp, other)?,
        }
        Ok(())
    }

    #[inline(always)]
    fn expect(&mut self, addresses: impl Iterator<Item = Address>) {
        self.state.ledger.heap.expect(addresses);
    }

    fn chunk_returned(&mut self, channel: &Channel) {
        self.state.returned_chunks = (self.state.returned_chunks + 1) % WAKE_EVERY;
        if self.state.returned_chunks == 0 {
            channel.wake_writers();
        }
        if self.state.returned_chunks.is_multiple_of(MEASURE_EVERY) {
            self.common.memory_budget.iter().for_each(|budget| budget.keep_in_round(self.state));
        }
    }
}

impl Applier<'_> {
    #[inline(always)]
    fn check_free(
        &mut self,
        when: (RingId, Ticks),
        address: Address,
        family: Family,
        dead: Option<Live>,
    ) {
        let family = Live::family_of(family);
        let deed = move || Deed::on(address, when, None);
        match dead {
            Some(dead) if dead.family() == family => {}
            Some(dead) => aside(move || self.doubtful_free(deed(), family, Some(dead))),
            None => aside(move || self.doubtful_free(deed(), family, None)),
        }
    }

    #[inline(never)]
    fn rare_record(&mut self, ring: RingId, stamp: Ticks, record: Record) -> Result<(), Corrupt> {
        let Self { state, common, store } = self;
        let Identity { pid: own_pid, pid_namespace, born, .. } = state.identity;
        let birth = |address, bytes, stack| Birth { ring, at: stamp, address, bytes, stack };
        match record {
            Record::Alloc { .. } | Record::Free { .. } => unreachable!("`record` applies these"),
            Record::Keep { address } => state.ledger.heap.cancel_move(ring, address),
            Record::Moved => self.end_move(ring, stamp)?,
            Record::Sampling { interval } => {
                state.ledger.is_partial = true;
                state.ledger.heap.sample(interval, false);
            }
            Record::FreeAll { address, bytes } => {
                _ = state.ledger.heap.death_of_all(address, bytes, stamp)
            }
            Record::FreeBy { address, family, stack } => {
                self.free_by((ring, stamp), address, family, stack)?
            }
            Record::Map { address, bytes, stack } => self.map(birth(address, bytes, stack))?,
            Record::Unmap { address, bytes, moves, stack } => {
                self.unmap((ring, stamp), (address, bytes), moves, stack)?
            }
            Record::KeepMapped { address } => self.keep_mapped(ring, stamp, address)?,
            Record::Track { resource, address, bytes, stack } => {
                self.track(resource, birth(address, bytes, stack))?
            }
            Record::Untrack { resource, address, stack } => {
                self.untrack(resource, address, (ring, stamp), stack)?
            }
            Record::Relabel { address, names } => self.relabel(address, names),
            Record::StackText { text } => {
                state.threads.ring(ring)?.stack_text = String::from_utf8_lossy(text).into()
            }
            Record::Attach { address, owner, resource } => {
                self.attach(ring, address, owner, resource)?
            }
            Record::Op { depth, name: None } => state.threads.leave(ring, depth)?,
            Record::Op { depth, name: Some([]) } => {
                state.threads.enter(ring, depth, |outer| outer)?
            }
            Record::Op { depth, name: Some(name) } => {
                let op = op_named(&String::from_utf8_lossy(name), &mut common.tree);
                state.threads.enter(ring, depth, |_| op)?
            }
            Record::Tensor(event) => self.tensor(ring, stamp, event)?,
            Record::Hook(event) => self.hook(ring, stamp, event)?,
            Record::Buffer(event) => self.buffer(ring, stamp, event)?,
            Record::Device(event) => self.device(ring, stamp, event)?,
            Record::Profile(event) => self.profile(ring, stamp, event)?,
            Record::Sign(sign) => self.sign(ring, stamp, sign)?,
            Record::Snapshot { name } => {
                if name == wire::PYTHON_SHUTDOWN.as_bytes() {
                    let newest = state.ledger.books().map(Book::newest);
                    state.python_shutdown = Some(newest.fold(stamp, Ticks::max));
                }
                let name = (!name.is_empty()).then(|| String::from_utf8_lossy(name).into());
                state.ledger.snapshot(name, false, stamp);
            }
            Record::Garbage(news) => {
                if state.collections.take(news) {
                    state.ledger.snapshot(None, true, stamp);
                }
            }
            Record::ClearSnapshots => state.ledger.clear_snapshots(),
            Record::Switched(switches) => {
                state.ledger.is_partial |= switches.has_been_blind();
                state.switchboard.set(switches, if switches.is_unstarted() { born } else { stamp });
            }
            Record::Question(Question { serial, topic, number, names }) => {
                // A question that was given up on may come late, in another ring.
                if state.asked.as_ref().is_none_or(|asked| asked.serial < serial) {
                    state.asked = Some(Asked { serial, topic, number, names: names.into() });
                }
            }
            Record::Frame { id, parent, pc } => {
                let (index, parent) = (id.0 as usize, state.stack(parent)?);
                state.frames_seen += 1;
                if index > state.frames_seen + ID_SLACK || state.stack(id).is_ok() {
                    return Err(Corrupt("a stack id out of turn"));
                }
                let tree = &mut common.tree;
                let stack = match pc.step().ok_or(Corrupt("a frame that cannot be"))? {
                    Step::Code(at) => tree.inside(parent, state.layout.spot(at).into_iter()),
                    Step::Source(source) => state.managed.enter(parent, source, tree)?,
                    Step::Weave(language, managed) => {
                        let managed = state.stack(managed)?;
                        state.managed.weave(parent, language, managed, &common.modules, tree)
                    }
                };
                state.stacks.resize(state.stacks.len().max(index + 1), None);
                state.stacks[index] = Some(stack);
            }
            Record::Source { id, language, frames } => {
                let spots = state.managed.define(id, language, frames, &mut common.tree);
                if let Some(lookout) = &mut common.lookout {
                    lookout.source(frames, spots, &common.tree, &common.modules);
                }
            }
            Record::NoManagedFrames => state.managed.is_left_out = true,
            Record::Runtime { language, is_walked, name } => {
                state.managed.add_runtime(language, name, is_walked)
            }
            Record::Cleaning { address } => {
                state.cleaned.note(&state.ledger, address);
                state.ledger.clean(address, state.threads.ring(ring)?.thread)
            }
            Record::Thread { tid, ops, is_spare } => {
                state.threads.seat(ring, state.ledger.thread(tid), ops, is_spare)
            }
            Record::Fork { serial } => {
                let (ledger, ops) = (state.ledger.child(stamp), state.threads.ops(ring)?);
                let fork = Fork { at: stamp, ledger, ops, store: store.clone() };
                common.forks.insert((born, serial), fork);
            }
            Record::Launch { pid: 0, at, obstacle: None, .. } => common.last_shell = Some(at),
            Record::Launch { pid, at, obstacle, program } => {
                let launch = Launch {
                    program: String::from_utf8_lossy(program).into(),
                    obstacle,
                    is_exec: pid == own_pid,
                };
                common.history.add((pid_namespace, pid), at, Event::Launch(launch));
            }
            Record::LaunchFailed { pid, at } => {
                common.history.add((pid_namespace, pid), at, Event::LaunchFailed)
            }
            Record::Exit { at, status } => state.exit = Some((at, status)),
            Record::Reaped { pid, at, status } => {
                common.history.add(
                    (pid_namespace, pid),
                    at,
                    Event::Reaped(Ending::of_wait_status(status)),
                );
            }
            Record::Gap { gap, subject } => {
                state.ledger.is_partial |= gap.hides_blocks();
                let gap = (gap, String::from_utf8_lossy(subject).into());
                if state.gaps.len() < MOST_GAPS && !state.gaps.contains(&gap) {
                    state.gaps.push(gap);
                }
            }
            Record::Scan { serial, purpose, parking } => {
                let tid = Live::tid(state.threads.ring(ring)?.thread);
                state.request = Some(Request { serial, purpose, parking, tid, at: stamp });
            }
            Record::Ignore { address } => state.ledger.ignore(address, stamp),
            Record::Ignoring(true) => state.threads.ring(ring)?.thread |= Live::IGNORED,
            Record::Ignoring(false) => state.threads.ring(ring)?.thread &= !Live::IGNORED,
            Record::Region { address, bytes, is_root } => {
                state.ledger.set_region(address, bytes, is_root)
            }
            Record::Command(arguments) => {
                let arguments =
                    arguments.strip_suffix(b"\0").unwrap_or(arguments).split(|&byte| byte == 0);
                state.command =
                    arguments.map(|argument| String::from_utf8_lossy(argument).into()).collect();
            }
            Record::Load(module) => {
                let module = state.layout.load(module, &mut common.modules)?;
                state.first_module = state.first_module.or(module);
            }
            Record::Unload { start } => state.layout.unload(start),
            Record::Witness { stack, addresses } => {
                witness::compare(state.stack(stack)?, addresses, &state.layout, common)
            }
        }
        Ok(())
    }
}
