//! The shared memory of one address space: a control block, then a pool of chunks.
//!
//! A ring is a chain of chunks with one writer. The collector gives back each chunk that it has
//! read, and any ring may take it next. With no collector nothing comes back, and the pool grows:
//! that is the spool. Nothing here allocates or locks.
//!
//! A forked child that cannot make a file becomes a *lodger*: its control block is a chunk of its
//! parent's pool, and it takes its other chunks from there too.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::time::Duration;

use crate::scan::{Desk, Door};
use crate::word::{self, Word};
use crate::{Booth, Identity, RingId, Switches, Ticks, VERSION};

const MAGIC: u64 = u64::from_le_bytes(*b"dripring");

/// Words of the control block. Those that change often have 128 bytes to themselves.
mod at {
    const APART: usize = if cfg!(test) { 4 } else { 16 };
    pub const MAGIC: usize = 0;
    pub const VERSION: usize = 1;
    pub const CHUNKS: usize = 2;
    pub const CHUNK_WORDS: usize = 3;
    pub const IDENTITY: usize = 4;
    pub const LOSS: usize = IDENTITY + crate::Identity::WORDS;
    /// The collector that has taken records out of the pool, or 0. Lodgers use that of its owner.
    pub const READER: usize = LOSS + 1;
    /// All records stamped before this have been applied.
    pub const READ_UNTIL: usize = LOSS + 2;
    pub const NEXT_LODGER: usize = LOSS + 3;
    pub const TURN: usize = 16;
    /// Beside the turn, since every event reads both.
    pub const SWITCHES: usize = TURN + 1;
    /// The stack of first chunks of rings that the collector has not met.
    pub const OPENED: usize = TURN + APART;

    // The rest belong to the pool, and lodgers use those of its owner.
    /// The stack of chunks that the collector gave back: a count of changes, then its top.
    pub const RETURNED: usize = OPENED + 1;
    /// Chunks below this have been used.
    pub const FRESH: usize = OPENED + 2;
    /// The stack of lodgers that the collector has not met.
    pub const LODGERS: usize = OPENED + 3;
    pub const WAITING: usize = OPENED + APART;
    pub const WAKE_UPS: usize = WAITING + 1;
    pub const GROWING: usize = WAITING + 2;
    /// Each channel's own again, up to the end.
    pub const DESK: usize = WAITING + APART;
    pub const DOOR: usize = DESK + 2 * APART;
    pub const BOOTH: usize = DESK + 3 * APART;
    pub const END: usize = if cfg!(test) { WAITING + APART } else { 512 };
}

/// The size of a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// The most chunks that the pool can grow to.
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

/// Why a process stopped recording, or could not begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The library could not get memory for itself.
    NoMemory = 1,
    /// The file could not grow: its file system is full, or a limit of the process is too low.
    NoSpace,
    /// The collector has gone, or has given up on this channel.
    NoCollector,
    /// The spool has reached its limit.
    SpoolFull,
}

/// Finds the chunks that lie past the words which a [`Channel`] was made from.
pub trait Annex: Sync {
    /// The words of a chunk, if it exists and can be read.
    fn chunk(&self, id: ChunkId) -> Option<&[Word]>;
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
    /// The control block of the pool's owner.
    shared: &'a [Word; at::END],
    pool: &'a [Word],
    annex: Option<&'a dyn Annex>,
    geometry: Geometry,
}

impl<'a> Channel<'a> {
    /// Views `words` as the start of a channel of this size; `None` if they are too few.
    pub fn new(words: &'a [Word], geometry: Geometry) -> Option<Self> {
        let (control, pool) = words.get(..geometry.words()).unwrap_or(words).split_first_chunk()?;
        (geometry.chunk_words >= Geometry::MIN_CHUNK_WORDS).then_some(Self {
            control,
            shared: control,
            pool,
            annex: None,
            geometry,
        })
    }

    /// The same, with a way to the rest of its pool.
    pub fn with_annex(self, annex: &'a dyn Annex) -> Self {
        Self { annex: Some(annex), ..self }
    }

    /// The channel whose control block is chunk `id` of this one's pool.
    pub fn lodger(self, id: ChunkId) -> Option<Self> {
        Some(Self { control: self.chunk_words(id)?.first_chunk()?, ..self })
    }

    /// Host: writes the header of a channel whose control block is all zero.
    pub fn initialise(&self, identity: Identity) {
        let control = self.control;
        control[at::VERSION].store(VERSION, Relaxed);
        control[at::CHUNKS].store(self.geometry.chunks.into(), Relaxed);
        control[at::CHUNK_WORDS].store(self.geometry.chunk_words.into(), Relaxed);
        let places = control.iter().skip(at::IDENTITY);
        places.zip(identity.encode()).for_each(|(place, word)| place.store(word, Relaxed));
        control[at::MAGIC].store(MAGIC, Release);
    }

    /// Host: starts a lodger in chunk `id`, which nobody else holds.
    pub fn lodge(self, id: ChunkId, identity: Identity) -> Option<Self> {
        let lodger = self.lodger(id)?;
        lodger.control.iter().for_each(|word| word.store(0, Relaxed));
        lodger.initialise(identity);
        push(&self.shared[at::LODGERS], id, &lodger.control[at::NEXT_LODGER]);
        Some(lodger)
    }

    /// Collector: the lodgers that are new, newest first. A replay `leaves` them in their stack.
    pub fn new_lodgers(self, leaves: bool) -> impl Iterator<Item = ChunkId> + use<'a> {
        let next = move |&id: &ChunkId| {
            ChunkId::from_link(self.lodger(id)?.control[at::NEXT_LODGER].load(Relaxed))
        };
        core::iter::successors(take_all(&self.shared[at::LODGERS], leaves), next)
    }

    /// Collector: the size that a header gives; `None` if it is not a channel's of this version.
    pub fn geometry_in(words: &[Word]) -> Option<Geometry> {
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
        Channel::new(words, geometry).map(|_| geometry)
    }

    /// Collector: whose channel it is; `None` if its header is spoilt.
    pub fn identity(&self) -> Option<Identity> {
        Self::geometry_in(self.control)?;
        let words = self.control.get(at::IDENTITY..)?.first_chunk::<{ Identity::WORDS }>()?;
        Identity::decode(words.each_ref().map(|word| word.load(Relaxed)))
    }

    /// Its size.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// All the words of a chunk, so that the host can have them backed by memory before use.
    #[inline]
    pub fn chunk_words(&self, id: ChunkId) -> Option<&'a [Word]> {
        let words = self.geometry.chunk_words as usize;
        let near = self.pool.get(id.0 as usize * words..).and_then(|rest| rest.get(..words));
        near.or_else(|| self.annex.filter(|_| id.0 < self.geometry.chunks)?.chunk(id))
    }

    #[inline]
    pub(crate) fn chunk(&self, id: ChunkId) -> Option<Chunk<'a>> {
        let ([state, label, below], body) = self.chunk_words(id)?.split_first_chunk()?;
        Some(Chunk { state, label, below, body })
    }

    /// Where its scans are directed.
    pub fn desk(&self) -> Option<Desk<'a>> {
        Desk::new(self.control.get(at::DESK..)?)
    }

    /// Where a collector asks it for a scan.
    pub fn door(&self) -> Option<Door<'a>> {
        Door::new(self.control.get(at::DOOR..)?)
    }

    /// Where its questions are answered.
    pub fn booth(&self) -> Option<Booth<'a>> {
        Booth::new(self.control.get(at::BOOTH..)?)
    }

    /// What its process records.
    #[inline(always)]
    pub fn switches(&self) -> Switches {
        Switches(self.control[at::SWITCHES].load(Relaxed))
    }

    /// The word that holds those.
    pub fn switches_word(&self) -> &'a Word {
        &self.control[at::SWITCHES]
    }

    /// Changes that, unless `change` declines, and returns the new state.
    pub fn switch(&self, change: impl Fn(Switches) -> Option<Switches>) -> Option<Switches> {
        let word = &self.control[at::SWITCHES];
        let old = word.fetch_update(SeqCst, SeqCst, |old| Some(change(Switches(old))?.0));
        change(Switches(old.ok()?))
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
            2 => Some(Loss::NoSpace),
            4 => Some(Loss::SpoolFull),
            _ => Some(Loss::NoCollector),
        }
    }

    /// Collector: says who takes records out of it, so that no other looks for them here.
    pub fn set_reader(&self, collector: u64) {
        self.shared[at::READER].store(collector, SeqCst);
    }

    /// The collector that has taken records out of it, if any.
    pub fn reader(&self) -> Option<u64> {
        Some(self.shared[at::READER].load(SeqCst)).filter(|&collector| collector != 0)
    }

    pub(crate) fn set_read_until(&self, stamp: Ticks) {
        self.control[at::READ_UNTIL].store(stamp.0, SeqCst);
    }

    /// Whether the collector has applied the records up to `stamp`.
    pub fn is_read_until(&self, stamp: Ticks) -> bool {
        self.control[at::READ_UNTIL].load(SeqCst) > stamp.0
    }

    /// How many chunks of the pool have ever been used.
    pub fn used(&self) -> u32 {
        self.shared[at::FRESH].load(Acquire).min(self.geometry.chunks.into()) as u32
    }

    /// Host: takes a chunk that was never used, if `prepare` can give it memory.
    pub fn take_fresh(&self, prepare: impl FnOnce(ChunkId) -> bool) -> Result<ChunkId, Loss> {
        let (fresh, most) = (&self.shared[at::FRESH], self.geometry.chunks.into());
        let id = fresh
            .fetch_update(AcqRel, Acquire, |next| (next < most).then_some(next + 1))
            .map_err(|_| Loss::NoSpace)?;
        if prepare(ChunkId(id as u32)) {
            return Ok(ChunkId(id as u32));
        }
        let _ = fresh.compare_exchange(id + 1, id, Relaxed, Relaxed);
        Err(Loss::NoSpace)
    }

    /// Host: a word for those who extend the pool's file to take turns by.
    pub fn growing(&self) -> &'a Word {
        &self.shared[at::GROWING]
    }

    /// The top of the stack of returned chunks. One that was never used may have no memory.
    fn returned(&self, top: u64) -> Option<Chunk<'a>> {
        self.chunk(ChunkId::from_link(top).filter(|id| id.0 < self.used())?)
    }

    /// Host: takes a chunk that the collector gave back.
    pub fn take_returned(&self) -> Option<ChunkId> {
        let pop = |top: u64| Some(changed(top, self.returned(top)?.below.load(Relaxed)));
        let top = self.shared[at::RETURNED].fetch_update(AcqRel, Acquire, pop).ok()?;
        ChunkId::from_link(top)
    }

    /// Whether [`Self::take_returned`] would find one.
    pub fn has_returned(&self) -> bool {
        self.returned(self.shared[at::RETURNED].load(SeqCst)).is_some()
    }

    /// A number that changes whenever a chunk is given back or taken again.
    pub fn returns(&self) -> u64 {
        self.shared[at::RETURNED].load(Acquire) >> 32
    }

    /// Collector: gives back a chunk that it has no more use for.
    pub fn give_back(&self, id: ChunkId) {
        if let Some(chunk) = self.chunk(id) {
            push(&self.shared[at::RETURNED], id, chunk.below);
        }
    }

    pub(crate) fn announce_ring(&self, id: ChunkId, first: Chunk) {
        push(&self.control[at::OPENED], id, first.below);
    }

    /// The first chunk of the newest ring that is new since the last call. It links to the others.
    pub(crate) fn take_opened(&self, leaves: bool) -> Option<ChunkId> {
        take_all(&self.control[at::OPENED], leaves)
    }

    /// Host: unless `is_over`, sleeps until the collector has done more, for `limit` at most.
    pub fn wait(&self, limit: Duration, is_over: impl FnOnce() -> bool) {
        let wake_ups = self.shared[at::WAKE_UPS].load(SeqCst);
        self.shared[at::WAITING].store(1, SeqCst);
        if !is_over() {
            word::sleep(&self.shared[at::WAKE_UPS], wake_ups, limit);
        }
    }

    /// Collector: wakes the threads in [`Self::wait`].
    pub fn wake_writers(&self) {
        let waiting = &self.shared[at::WAITING];
        if waiting.load(SeqCst) != 0 {
            waiting.store(0, SeqCst);
            self.shared[at::WAKE_UPS].fetch_add(1, SeqCst);
            word::wake(&self.shared[at::WAKE_UPS]);
        }
    }
}

/// A stack's word with a new top. Its count of changes keeps a pop from acting on a stale link.
fn changed(word: u64, top: u64) -> u64 {
    (word >> 32).wrapping_add(1) << 32 | u64::from(top as u32)
}

fn push(stack: &Word, id: ChunkId, below: &Word) {
    let _ = stack.fetch_update(SeqCst, Acquire, |top| {
        below.store(u64::from(top as u32), Relaxed);
        Some(changed(top, id.link()))
    });
}

fn take_all(stack: &Word, leaves: bool) -> Option<ChunkId> {
    let top = stack.load(Acquire);
    ChunkId::from_link(if leaves || top == 0 { top } else { stack.swap(0, AcqRel) })
}
