//! Finds the names in large modules while the host still runs, so that the report need not wait.
//!
//! It is only a head start: whatever it leaves out is read at the end.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use indexmap::IndexMap;

use super::files::Files;
use super::{Binary, Search};
use crate::{resident, room};

/// A module with less to read takes a few milliseconds.
const LEAST_BYTES: u64 = 1 << 20;
/// The host may be about to need the memory, so the open modules get one part in so many of what is free.
const SHARE: u64 = 4;
/// A module is closed when it has had no new address for so many times as long as it took to read.
const IDLE_FACTOR: u32 = 10;
const PAUSE: Duration = Duration::from_millis(100);
/// So many addresses are named at a time. The end of the run waits for no more.
const SLICE: usize = 32;

/// Addresses that stacks have, some of them more than once.
pub(crate) type Places = Vec<(Arc<Binary>, Vec<u64>)>;

/// Once it is dropped, its thread closes the modules and ends.
pub(crate) struct Ahead {
    sender: Sender<Places>,
    is_halted: Arc<AtomicBool>,
}

impl Ahead {
    /// What it finds is found again by a [remembering](Search::remembering) search.
    pub(crate) fn start(search: Search) -> Option<Self> {
        let ((sender, receiver), is_halted) = (mpsc::channel(), Arc::<AtomicBool>::default());
        let (began, modules) = (SystemTime::now(), IndexMap::new());
        let mut worker = Worker { search, began, modules, is_halted: is_halted.clone() };
        thread::Builder::new().spawn(move || worker.run(&receiver)).ok()?;
        Some(Self { sender, is_halted })
    }

    pub(crate) fn tell(&self, places: Places) {
        if !places.is_empty() {
            let _ = self.sender.send(places);
        }
    }

    /// Has it name no more, since the end may need only some of what it has been told.
    pub(crate) fn halt(&self) {
        self.is_halted.store(true, Relaxed);
    }
}

struct Module {
    binary: Arc<Binary>,
    waiting: Vec<u64>,
    is_left_alone: bool,
    /// `None` while it is closed.
    open: Option<Open>,
}

struct Open {
    room: u64,
    spent: Duration,
    last_used: Instant,
}

struct Worker {
    search: Search,
    began: SystemTime,
    /// By the binary's address, which keeping the binary makes its own.
    modules: IndexMap<usize, Module>,
    is_halted: Arc<AtomicBool>,
}

impl Worker {
    fn run(&mut self, receiver: &Receiver<Places>) {
        let mut next_review = Instant::now() + PAUSE;
        loop {
            let first = match self.room_taken() {
                Some(_) => receiver.recv_timeout(PAUSE),
                None => receiver.recv().map_err(Into::into),
            };
            if matches!(first, Err(RecvTimeoutError::Disconnected)) {
                return;
            }
            for (binary, offsets) in first.into_iter().chain(receiver.try_iter()).flatten() {
                let key = Arc::as_ptr(&binary).addr();
                let new = Module { binary, waiting: Vec::new(), is_left_alone: false, open: None };
                let module = self.modules.entry(key).or_insert(new);
                module.waiting.extend(offsets.into_iter().filter(|_| !module.is_left_alone));
            }
            (0..self.modules.len()).for_each(|index| self.name(index));
            if Instant::now() >= next_review && !self.is_halted.load(Relaxed) {
                self.review();
                next_review = Instant::now() + PAUSE;
            }
        }
    }

    /// `None` if no module is open.
    fn room_taken(&self) -> Option<u64> {
        let all = self.modules.values().filter_map(|module| Some(module.open.as_ref()?.room));
        all.reduce(u64::saturating_add)
    }

    /// A module's files, if it is worth a head start and can safely have one.
    fn open(&self, binary: &Binary) -> Option<Files> {
        // A file that the run has written may be written again while it is mapped here.
        binary.written().filter(|&written| written < self.began)?;
        let files = Files::of(binary, &self.search);
        let bytes = files.dwarf_bytes().max(files.module.as_ref()?.bytes().len() as u64 / 4);
        let room = self.room_taken().unwrap_or(0).saturating_add(files.room_needed());
        (files.problem.is_none() && !files.lack_supplement() && bytes >= LEAST_BYTES && fits(room))
            .then_some(files)
    }

    fn name(&mut self, index: usize) {
        let mut offsets = std::mem::take(&mut self.modules[index].waiting);
        if offsets.is_empty() {
            return;
        }
        let binary = self.modules[index].binary.clone();
        let names = binary.names.lock();
        offsets.retain(|&offset| !names.has(offset));
        drop(names);
        offsets.sort_unstable();
        offsets.dedup();
        for slice in offsets.chunks(SLICE) {
            let (mut names, began, mut room) = (binary.names.lock(), Instant::now(), 0);
            if self.is_halted.load(Relaxed) {
                return;
            }
            let open = || self.open(&binary).inspect(|files| room = files.room_needed());
            let is_declined = names.learn(&binary, slice, open, || {}).is_none();
            let module = &mut self.modules[index];
            if is_declined {
                module.is_left_alone = true;
                return;
            }
            if names.is_open() {
                let new = Open { room, spent: Duration::ZERO, last_used: began };
                let open = module.open.get_or_insert(new);
                (open.spent, open.last_used) = (open.spent + began.elapsed(), Instant::now());
            }
        }
    }

    /// Closes the modules that are idle, or all if memory has become scarce.
    fn review(&mut self) {
        let Some(room) = self.room_taken() else { return };
        // What they take is no longer free.
        let is_scarce = !fits(room / 2);
        for module in self.modules.values_mut() {
            let Some(open) = &module.open else { continue };
            let (idle, mut names) = (open.last_used.elapsed(), module.binary.names.lock());
            if is_scarce || idle > PAUSE {
                names.save();
            }
            if is_scarce || idle > open.spent * IDLE_FACTOR {
                let reader = names.close();
                drop((names, reader));
                (module.open, module.is_left_alone) = (None, is_scarce);
                room::give_back();
            }
        }
    }
}

fn fits(room: u64) -> bool {
    resident::spare_memory().is_some_and(|spare| room <= spare / SHARE)
}
