//! Applies one address space's records to its ledger.

use std::time::Instant;

use hashbrown::HashMap;
use wire::{Address, Channel, Corrupt, Family, Record, RingId, Sink, StackId, Ticks};

use super::modules::{Layout, Modules};
use super::tree::{ModuleId, Spot, Tree};
use super::witness;
use crate::capture::{Stack, StackCheck};
use crate::ledger::{self, Ledger, Live};

/// Writers that wait for chunks are woken after this many, so that both sides work at once.
const WAKE_EVERY: u32 = 256;
/// Each thread may hold one stack id that it has not published, so ids arrive only roughly in order.
const ID_SLACK: usize = 1 << 16;

/// What all the address spaces of a run have in common.
#[derive(Default)]
pub(super) struct Common {
    pub(super) tree: Tree,
    pub(super) modules: Modules,
    pub(super) check: StackCheck,
    /// Ledgers as they stood at a fork, by the parent's birth and the fork's serial, until the
    /// child claims them.
    pub(super) forks: HashMap<(Ticks, u64), (Ledger, Instant)>,
}

#[derive(Clone, Copy, Default)]
struct Ring {
    thread: u32,
    /// What the thread's last `realloc` released.
    resized: Option<Live>,
}

/// What the records so far say of one address space.
pub(super) struct State {
    born: Ticks,
    pub(super) ledger: Ledger,
    pub(super) command: Vec<String>,
    /// The first module loaded: the executable, unless the process is a fork.
    pub(super) first_module: Option<ModuleId>,
    pub(super) has_too_many_kinds: bool,
    layout: Layout,
    /// The run's stack for each of the host's ids.
    stacks: Vec<Option<Stack>>,
    frames_seen: usize,
    rings: Vec<Ring>,
    returned_chunks: u32,
}

impl State {
    pub(super) fn new(born: Ticks, tree: &mut Tree) -> Self {
        const { assert!(StackId::ROOT.0 == 0 && StackId::TRUNCATED.0 == 1 && StackId::FIRST.0 == 2) };
        Self {
            born,
            ledger: Ledger::new(born),
            command: Vec::new(),
            first_module: None,
            has_too_many_kinds: false,
            layout: Layout::default(),
            stacks: vec![Some(Stack::EMPTY), Some(tree.child(Stack::EMPTY, Spot::Truncated))],
            frames_seen: 0,
            rings: Vec::new(),
            returned_chunks: 0,
        }
    }

    #[inline]
    fn stack(&self, id: StackId) -> Result<Stack, Corrupt> {
        self.stacks
            .get(id.0 as usize)
            .copied()
            .flatten()
            .ok_or(Corrupt("a stack that was never defined"))
    }

    #[inline]
    fn ring(&mut self, id: RingId) -> Result<&mut Ring, Corrupt> {
        self.rings.get_mut(id.0 as usize).ok_or(Corrupt("an event of no thread"))
    }

    #[inline]
    fn live(
        &mut self,
        ring: RingId,
        born: Ticks,
        address: Address,
        bytes: wire::Bytes,
        id: StackId,
    ) -> Result<Live, Corrupt> {
        Ok(Live { address, bytes, born, stack: self.stack(id)?, thread: self.ring(ring)?.thread })
    }
}

pub(super) struct Applier<'a> {
    pub(super) state: &'a mut State,
    pub(super) common: &'a mut Common,
}

impl Sink for Applier<'_> {
    #[inline(always)]
    fn record(&mut self, ring: RingId, stamp: Ticks, record: Record) -> Result<(), Corrupt> {
        let state = &mut *self.state;
        match record {
            Record::Alloc { address, bytes, stack, .. } => {
                let live = state.live(ring, stamp, address, bytes, stack)?;
                state.ledger.heap.birth(live);
            }
            Record::Free { address, family } => {
                let dead = state.ledger.heap.death(address);
                if family == Family::Realloc {
                    state.ring(ring)?.resized = dead;
                }
            }
            other => self.rare_record(ring, stamp, other)?,
        }
        Ok(())
    }

    fn chunk_returned(&mut self, channel: &Channel) {
        self.state.returned_chunks = (self.state.returned_chunks + 1) % WAKE_EVERY;
        if self.state.returned_chunks == 0 {
            channel.wake_writers();
        }
    }
}

impl Applier<'_> {
    #[inline(never)]
    fn rare_record(&mut self, ring: RingId, stamp: Ticks, record: Record) -> Result<(), Corrupt> {
        let Self { state, common } = self;
        match record {
            Record::Alloc { .. } | Record::Free { .. } => unreachable!("`record` applies these"),
            Record::Keep { address } => {
                // The block may be unknown, or a signal handler's `realloc` came in between.
                if let Some(live) =
                    state.ring(ring)?.resized.take_if(|live| live.address == address)
                {
                    state.ledger.heap.revive(live);
                }
            }
            Record::Track { resource, address, bytes, stack } => {
                let live = state.live(ring, stamp, address, bytes, stack)?;
                match state.ledger.open_book(&declared_name(resource)) {
                    Some(book) => book.birth(live),
                    None => state.has_too_many_kinds = true,
                }
            }
            Record::Untrack { resource, address } => {
                state.ledger.book(&declared_name(resource)).and_then(|book| book.death(address));
            }
            Record::Frame { id, parent, pc } => {
                let (index, parent) = (id.0 as usize, state.stack(parent)?);
                state.frames_seen += 1;
                if index > state.frames_seen + ID_SLACK || state.stack(id).is_ok() {
                    return Err(Corrupt("a stack id out of turn"));
                }
                state.stacks.resize(state.stacks.len().max(index + 1), None);
                let spot = state.layout.spot(pc.instruction());
                state.stacks[index] =
                    Some(spot.map_or(parent, |spot| common.tree.child(parent, spot)));
            }
            Record::Thread { tid } => {
                state.rings.resize(state.rings.len().max(ring.0 as usize + 1), Ring::default());
                state.ring(ring)?.thread = tid;
            }
            Record::Fork { serial } => {
                common.forks.insert((state.born, serial), (state.ledger.clone(), Instant::now()));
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

/// A pool's blocks lie inside heap blocks, so one that calls itself "heap" is kept apart.
fn declared_name(name: &[u8]) -> std::borrow::Cow<'_, str> {
    if name == ledger::HEAP.as_bytes() {
        "declared heap".into()
    } else {
        String::from_utf8_lossy(name)
    }
}
