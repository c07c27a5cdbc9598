//! Hands each process's births and deaths to whoever writes the trace.

use std::rc::Rc;
use std::sync::mpsc::{SyncSender, TrySendError};
use std::time::Duration;

use hashbrown::HashSet;
use wire::Ticks;

use super::Collected;
use super::events::{Common, State};
use super::folder::Folder;
use super::timeline::Timeline;
use crate::capture::{Block, Capture, Detail, Micros, Origin, Process, Resource, Stack};
use crate::ledger::{Event, Live, TracesKind};

/// How long a birth waits for its op and its shape.
pub(super) const DELAY_MILLIS: u64 = 20;

/// Some events of one process.
pub(crate) struct Batch {
    /// The run's stacks that no earlier batch has had, and a capture whose first resource has an
    /// origin for each.
    pub(crate) new: Option<(Vec<Stack>, Collected)>,
    pub(crate) process: Process,
    pub(crate) events: Vec<Traced>,
}

pub(crate) struct Traced {
    pub(crate) resource: String,
    pub(crate) block: Block,
    pub(crate) stack: Stack,
    /// `None` for a birth.
    pub(crate) died: Option<Micros>,
    pub(crate) detail: Option<Box<Detail>>,
}

pub(crate) struct Tracer {
    /// Whether a kind of resource is traced.
    pub(super) takes: TracesKind,
    sender: SyncSender<Batch>,
    told: HashSet<Stack>,
}

impl Tracer {
    pub(crate) fn new(sender: SyncSender<Batch>, takes: impl Fn(&str) -> bool + 'static) -> Self {
        Self { takes: Rc::new(takes), sender, told: HashSet::new() }
    }
}

/// Sends the events up to `end`. It waits for a writer that is behind, and so slows the process.
pub(super) fn send(state: &mut State, pid: u32, end: Ticks, folder: &Folder, common: &mut Common) {
    let Some(tracer) = &mut common.tracer else { return };
    let events = state.ledger.take_events(end);
    if events.is_empty() {
        return;
    }
    let stacks = events.iter().map(|(_, event)| event.live.stack);
    let stacks = Vec::from_iter(stacks.filter(|&stack| tracer.told.insert(stack)));
    let (sender, timeline) = (tracer.sender.clone(), Timeline::of(folder));
    let new = (!stacks.is_empty()).then(|| {
        let origins = stacks.iter().map(|&stack| Origin { stack, ..Origin::default() }).collect();
        let resources = vec![Resource { origins, ..Resource::default() }];
        let processes = vec![Process { resources, ..Process::default() }];
        (stacks, Collected::new(Capture { processes, ..Capture::default() }, common))
    });
    let traced = |(resource, Event { live, died, detail }): (Rc<str>, Event)| {
        let Live { address, bytes, born, stack, thread } = live;
        let (born, thread) = (timeline.time(born), Live::tid(thread));
        let block = Block { address, bytes, born, origin: 0, thread };
        let died = died.map(|died| timeline.time(died).max(born));
        Traced { resource: resource.to_string(), block, stack, died, detail }
    };
    let process = Process { pid, command: state.command.clone(), ..Process::default() };
    let mut batch = Batch { new, process, events: events.into_iter().map(traced).collect() };
    while let Err(TrySendError::Full(refused)) = sender.try_send(batch) {
        batch = refused;
        folder.show_life();
        std::thread::sleep(Duration::from_millis(1));
    }
}
