//! The host's end of its channel: makes the file, and hands its chunks to the rings.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};
use core::time::Duration;

use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;
use rustix::mm::{self, MapFlags};
use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, clock_gettime};
use wire::{Channel, ChunkId, Clock, Geometry, Identity, Loss, RingId, Session, Supply, Ticks};

use crate::session::Joined;
use crate::{arch, os};

const CHUNK_WORDS: u32 = arch::PAGE as u32 / 8;
/// The pool's sizes, in chunks: 32 MiB of address space, or less under a tight limit. The file is
/// sparse, so only chunks in use take memory.
const POOLS: [u32; 3] = [8192, 256, 8];
/// The pool takes at most one part in this many of a limited address space.
const SPACE_SHARE: u64 = 32;
/// Chunks beyond one per ring that may wait for the collector: 8 MiB.
const BACKLOG: u32 = 2048;
/// A growing backlog wakes the collector after this many chunks.
const BELL_EVERY: u32 = 128;

const NAP: Duration = Duration::from_millis(20);
/// A thread that has seen no chunk returned for this many seconds gives up, if the collector has
/// begun that many rounds meanwhile, or if its death would go unnoticed.
const PATIENCE_SECONDS: i64 = 3;
const FRUITLESS_ROUNDS: u64 = 100;

pub(crate) struct Outbox {
    pub(crate) channel: Channel<'static>,
    pub(crate) session: Session<'static>,
    words: &'static [AtomicU64],
    /// Chunks below this have been used.
    fresh: AtomicU32,
    rings: AtomicU32,
}

impl Outbox {
    pub(crate) fn create(joined: &Joined, identity: Identity) -> Result<Self, Errno> {
        let name = format!("{}-{:x}", identity.pid, identity.born.0);
        let path = |suffix| joined.path(&name, suffix).ok_or(Errno::NOMEM);
        let (draft, ready) = (path(".new")?, path(Session::CHANNEL_SUFFIX)?);
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = fs::open(draft.as_c_str(), flags, Mode::empty())?;
        // Not the mode of `open`: the host's umask could take the owner's rights from that.
        fs::fchmod(&file, Mode::RUSR | Mode::WUSR)?;

        let limit = |resource| getrlimit(resource).current.unwrap_or(u64::MAX);
        let (size_limit, space_limit) = (limit(Resource::Fsize), limit(Resource::As));
        let map = |chunks| {
            let geometry = Geometry { chunks, chunk_words: CHUNK_WORDS };
            let bytes = geometry.words() as u64 * 8;
            // Past the limit, `ftruncate` would kill the host with SIGXFSZ.
            if bytes > size_limit {
                return Err(Errno::FBIG);
            }
            if bytes > space_limit / SPACE_SHARE {
                return Err(Errno::NOMEM);
            }
            fs::ftruncate(&file, bytes)?;
            Ok((geometry, os::map_shared(&file, geometry.words())?))
        };
        let [usual, small, least] = POOLS;
        let (geometry, words) = map(usual).or_else(|_| map(small)).or_else(|_| map(least))?;
        if !words.get(..Geometry::CONTROL_WORDS).is_some_and(os::back) {
            return Err(Errno::NOSPC);
        }

        let channel = Channel::new(words, geometry).ok_or(Errno::INVAL)?;
        channel.initialise(identity);
        fs::rename(draft.as_c_str(), ready.as_c_str())?;
        joined.session.announce_channel();
        Ok(Self { channel, session: joined.session, words, fresh: 0.into(), rings: 0.into() })
    }

    /// An id for a new ring, while rings hold less than this many eighths of the pool.
    pub(crate) fn new_ring(&self, eighths: u32) -> Option<RingId> {
        let most = self.channel.geometry().chunks / 8 * eighths;
        self.rings
            .fetch_update(Relaxed, Relaxed, |rings| (rings < most).then_some(rings + 1))
            .ok()
            .map(RingId)
    }

    /// Cuts a forked child off from its parent's channel. If a signal handler forked, an
    /// interrupted hook may still write, and gets private memory to write to.
    ///
    /// # Safety
    /// This is the only thread, and no new record will be written to this outbox.
    pub(crate) unsafe fn disown(&self, may_still_write: bool) {
        let (start, bytes) = (self.words.as_ptr().cast::<u8>(), size_of_val(self.words));
        // SAFETY: the mapping is this outbox's own. Whoever still uses it finds zeros there.
        unsafe {
            if may_still_write {
                let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
                let _ = mm::mmap_anonymous(start.cast_mut().cast(), bytes, os::READ_WRITE, flags);
            } else {
                os::unmap(start, bytes);
            }
        }
    }

    fn fresh_chunk(&self) -> Option<ChunkId> {
        let most = self.channel.geometry().chunks.min(self.rings.load(Relaxed) + BACKLOG);
        let id = self
            .fresh
            .fetch_update(Relaxed, Relaxed, |next| (next < most).then_some(next + 1))
            .ok()?;
        if !self.channel.chunk_words(ChunkId(id)).is_some_and(os::back) {
            let _ = self.fresh.compare_exchange(id + 1, id, Relaxed, Relaxed);
            return None;
        }
        if id % BELL_EVERY == BELL_EVERY - 1 {
            self.session.ring_bell();
        }
        Some(ChunkId(id))
    }

    /// Waits for as long as the collector may still bring a chunk: a dropped free is a false leak.
    fn wait_for_chunk(&self) -> Result<ChunkId, Loss> {
        let mut since = None;
        loop {
            if self.session.is_closed() || self.channel.loss().is_some() {
                return Err(Loss::NoCollector);
            }
            if let Some(chunk) = self.channel.take_returned().or_else(|| self.fresh_chunk()) {
                return Ok(chunk);
            }
            let (returns, rounds) = (self.channel.returns(), self.session.rounds());
            let now = clock_gettime(ClockId::Monotonic).tv_sec;
            since = since.filter(|&(seen, _, _)| seen == returns);
            let (_, first_round, began) = *since.get_or_insert((returns, rounds, now));
            if now - began > PATIENCE_SECONDS {
                if rounds.wrapping_sub(first_round) > FRUITLESS_ROUNDS {
                    return Err(Loss::NoRingSpace);
                }
                if !self.session.has_lifeline() {
                    return Err(Loss::NoCollector);
                }
            }
            self.session.ring_bell();
            self.channel.wait_for_chunks(NAP);
        }
    }
}

impl Clock for Outbox {
    #[inline]
    fn now(&self) -> Ticks {
        self.session.clock().now()
    }
}

impl Supply for Outbox {
    fn chunk(&self) -> Option<ChunkId> {
        self.wait_for_chunk().inspect_err(|&loss| self.channel.set_loss(loss)).ok()
    }
}
