//! The shared memory of one address space: a control block, then a pool of chunks.
//!
//! A ring is a chain of chunks with one writer. The collector gives back each chunk that it has
//! read, and any ring may take it next. Nothing here allocates or locks.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::time::Duration;

use crate::word::{self, Word};
use crate::{RingId, Ticks, VERSION};

const MAGIC: u64 = u64::from_le_bytes(*b"dripring");

/// Words of the control block. Those that change often have 128 bytes to themselves.
mod at {
    const APART: usize = if cfg!(test) { 4 } else { 16 };
    pub const MAGIC: usize = 0;
    pub const VERSION: usize = 1;
    pub const CHUNKS: usize = 2;
    pub const CHUNK_WORDS: usize = 3;
    pub const PID: usize = 4;
    pub const PARENT_PID: usize = 5;
    pub const PID_NAMESPACE: usize = 6;
    pub const BORN: usize = 7;
    pub const FORK_PARENT: usize = 8;
    pub const FORK_SERIAL: usize = 9;
    pub const LOSS: usize = 10;
    pub const START_TIME: usize = 11;
    pub const TURN: usize = 16;
    /// The stack of chunks that the collector gave back: a count of changes, then its top.
    pub const RETURNED: usize = TURN + APART;
    /// The stack of first chunks of rings that the collector has not met.
    pub const OPENED: usize = RETURNED + 1;
    pub const WAITING: usize = RETURNED + APART;
    pub const WAKE_UPS: usize = WAITING + 1;
    pub const END: usize = if cfg!(test) { WAITING + APART } else { 512 };
}

/// The size of a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// Chunks in the pool.
    pub chunks: u32,
    /// Words in a chunk.
    pub chunk_words: u32,
}

impl Geometry {
    /// Words in the control block.
    pub const CONTROL_WORDS: usize = at::END;
    /// A chunk must hold its header and a stamped long record with some of its tail.
    pub const MIN_CHUNK_WORDS: u32 = 12;

    /// Words in the whole channel.
    pub const fn words(self) -> usize {
        at::END + self.chunks as usize * self.chunk_words as usize
    }
}

/// Which address space a channel belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// The process id, in its own namespace.
    pub pid: u32,
    /// Its parent's.
    pub parent_pid: u32,
    /// The inode of that namespace, or 0.
    pub pid_namespace: u64,
    /// The kernel's time of the process's start, or 0. Pids and namespaces' inodes are reused.
    pub start_time: u64,
    /// When tracking began.
    pub born: Ticks,
    /// For a copy made by `fork`: the `born` of the original, and the serial of its
    /// [`Record::Fork`](crate::Record::Fork), which is 0 if it wrote none.
    pub forked_from: Option<(Ticks, u64)>,
}

/// Why a process stopped recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The library could not get memory for itself.
    NoMemory = 1,
    /// The pool stayed empty although the collector ran.
    NoRingSpace,
    /// The collector has gone, or has given up on this channel.
    NoCollector,
}

/// A chunk's place in the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChunkId(pub u32);

impl ChunkId {
    /// The form in which words point at chunks: 0 is none.
    pub(crate) fn link(self) -> u64 {
        u64::from(self.0) + 1
    }

    pub(crate) fn from_link(link: u64) -> Option<Self> {
        (link as u32).checked_sub(1).map(Self)
    }
}

/// One chunk's words.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    /// The words of `body` that are published; above them, once it is full, the next chunk.
    pub(crate) state: &'a Word,
    /// See [`label`].
    pub(crate) label: &'a Word,
    /// The chunk below this one in the stack of opened or of returned chunks.
    pub(crate) below: &'a Word,
    pub(crate) body: &'a [Word],
}

/// Says whose chunk this is and where in the ring it stands, so that a bad link is noticed.
pub(crate) fn label(ring: RingId, sequence: u32) -> u64 {
    u64::from(ring.0) << 32 | u64::from(sequence)
}

/// A view of a channel's memory.
#[derive(Clone, Copy)]
pub struct Channel<'a> {
    control: &'a [Word; at::END],
    pool: &'a [Word],
    geometry: Geometry,
}

impl<'a> Channel<'a> {
    /// Views `words` as a channel of this size; `None` if they are too few.
    pub fn new(words: &'a [Word], geometry: Geometry) -> Option<Self> {
        let (control, pool) = words.get(..geometry.words())?.split_first_chunk()?;
        (geometry.chunk_words >= Geometry::MIN_CHUNK_WORDS).then_some(Self {
            control,
            pool,
            geometry,
        })
    }

    /// Host: writes the header of a channel whose memory is all zero.
    pub fn initialise(&self, identity: Identity) {
        let (fork_parent, fork_serial) = identity.forked_from.unwrap_or_default();
        let control = self.control;
        control[at::VERSION].store(VERSION, Relaxed);
        control[at::CHUNKS].store(self.geometry.chunks.into(), Relaxed);
        control[at::CHUNK_WORDS].store(self.geometry.chunk_words.into(), Relaxed);
        control[at::PID].store(identity.pid.into(), Relaxed);
        control[at::PARENT_PID].store(identity.parent_pid.into(), Relaxed);
        control[at::PID_NAMESPACE].store(identity.pid_namespace, Relaxed);
        control[at::START_TIME].store(identity.start_time, Relaxed);
        control[at::BORN].store(identity.born.0, Relaxed);
        control[at::FORK_PARENT].store(fork_parent.0, Relaxed);
        control[at::FORK_SERIAL].store(fork_serial, Relaxed);
        control[at::MAGIC].store(MAGIC, Release);
    }

    /// Collector: reads the header once; `None` if it is not a channel of this version that fits
    /// in `words`.
    pub fn header(words: &[Word]) -> Option<(Geometry, Identity)> {
        let control: &[Word; at::END] = words.first_chunk()?;
        if control[at::MAGIC].load(Acquire) != MAGIC
            || control[at::VERSION].load(Relaxed) != VERSION
        {
            return None;
        }
        let small = |word: &Word| u32::try_from(word.load(Relaxed)).ok();
        let geometry = Geometry {
            chunks: small(&control[at::CHUNKS])?,
            chunk_words: small(&control[at::CHUNK_WORDS])?,
        };
        Channel::new(words, geometry)?;
        let fork_parent = control[at::FORK_PARENT].load(Relaxed);
        let identity = Identity {
            pid: small(&control[at::PID])?,
            parent_pid: small(&control[at::PARENT_PID])?,
            pid_namespace: control[at::PID_NAMESPACE].load(Relaxed),
            start_time: control[at::START_TIME].load(Relaxed),
            born: Ticks(control[at::BORN].load(Relaxed)),
            forked_from: (fork_parent != 0)
                .then(|| (Ticks(fork_parent), control[at::FORK_SERIAL].load(Relaxed))),
        };
        Some((geometry, identity))
    }

    /// Its size.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// All the words of a chunk, so that the host can have them backed by memory before use.
    #[inline]
    pub fn chunk_words(&self, id: ChunkId) -> Option<&'a [Word]> {
        let words = self.geometry.chunk_words as usize;
        self.pool.get(id.0 as usize * words..)?.get(..words)
    }

    #[inline]
    pub(crate) fn chunk(&self, id: ChunkId) -> Option<Chunk<'a>> {
        let ([state, label, below], body) = self.chunk_words(id)?.split_first_chunk()?;
        Some(Chunk { state, label, below, body })
    }

    pub(crate) fn turn(&self) -> &'a Word {
        &self.control[at::TURN]
    }

    /// Records why recording stopped. The first reason stands.
    pub fn set_loss(&self, loss: Loss) {
        let _ = self.control[at::LOSS].compare_exchange(0, loss as u64, SeqCst, SeqCst);
    }

    /// Why recording stopped, if it did.
    pub fn loss(&self) -> Option<Loss> {
        match self.control[at::LOSS].load(SeqCst) {
            0 => None,
            1 => Some(Loss::NoMemory),
            2 => Some(Loss::NoRingSpace),
            _ => Some(Loss::NoCollector),
        }
    }

    /// Host: takes a chunk that the collector gave back.
    pub fn take_returned(&self) -> Option<ChunkId> {
        let pop = |top: u64| {
            let below = self.chunk(ChunkId::from_link(top)?)?.below.load(Relaxed);
            Some(changed(top, below))
        };
        let top = self.control[at::RETURNED].fetch_update(AcqRel, Acquire, pop).ok()?;
        ChunkId::from_link(top)
    }

    /// A number that changes whenever a chunk is given back or taken again.
    pub fn returns(&self) -> u64 {
        self.control[at::RETURNED].load(Acquire) >> 32
    }

    pub(crate) fn give_back(&self, id: ChunkId, chunk: Chunk) {
        push(&self.control[at::RETURNED], id, chunk);
    }

    pub(crate) fn announce_ring(&self, id: ChunkId, first: Chunk) {
        push(&self.control[at::OPENED], id, first);
    }

    /// The first chunk of the newest ring that is new since the last call. It links to the others.
    pub(crate) fn take_opened(&self) -> Option<ChunkId> {
        let opened = &self.control[at::OPENED];
        if opened.load(Acquire) == 0 {
            return None;
        }
        ChunkId::from_link(opened.swap(0, AcqRel))
    }

    /// Host: sleeps until the collector may have given chunks back, for `limit` at most.
    pub fn wait_for_chunks(&self, limit: Duration) {
        let wake_ups = self.control[at::WAKE_UPS].load(SeqCst);
        self.control[at::WAITING].store(1, SeqCst);
        let top = ChunkId::from_link(self.control[at::RETURNED].load(SeqCst));
        if top.and_then(|id| self.chunk(id)).is_none() {
            word::sleep(&self.control[at::WAKE_UPS], wake_ups, limit);
        }
    }

    /// Collector: wakes the threads in [`Self::wait_for_chunks`].
    pub fn wake_writers(&self) {
        let waiting = &self.control[at::WAITING];
        if waiting.load(SeqCst) != 0 {
            waiting.store(0, SeqCst);
            self.control[at::WAKE_UPS].fetch_add(1, SeqCst);
            word::wake(&self.control[at::WAKE_UPS]);
        }
    }
}

/// A stack's word with a new top. Its count of changes keeps a pop from acting on a stale link.
fn changed(word: u64, top: u64) -> u64 {
    (word >> 32).wrapping_add(1) << 32 | u64::from(top as u32)
}

fn push(stack: &Word, id: ChunkId, chunk: Chunk) {
    let _ = stack.fetch_update(SeqCst, Acquire, |top| {
        chunk.below.store(u64::from(top as u32), Relaxed);
        Some(changed(top, id.link()))
    });
}
