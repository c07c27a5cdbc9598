//! The host's end of its channel: makes it, and hands its chunks to the rings.
//!
//! A dropped free is a false leak. So when too much is unread, a thread waits for the collector.
//! If there is none, or it stands still, the thread spools: it takes more chunks, up to a limit.

mod pool;

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use core::time::Duration;

use rustix::fs::{self, FlockOperation, OFlags};
use rustix::io::Errno;
use wire::{
    Channel, ChunkId, Clock, Identity, Loss, Refusal, RingId, Session, Supply, Ticks, folder,
};

use crate::path::Path;
use crate::session::Joined;
use crate::{arch, os};
use pool::Pool;

const CHUNK_BYTES: u64 = arch::PAGE as u64;
/// Chunks beyond one per ring that may wait for the collector: 8 MiB.
const BACKLOG: u32 = 2048;
/// A growing backlog wakes the collector after this many chunks.
const BELL_EVERY: u32 = 128;
/// A process begins only if the spool has room for its control block and its first records.
const FIRST_BYTES: u64 = 4 * CHUNK_BYTES;

const NAP: Duration = Duration::from_millis(20);
/// How long a thread waits for a chunk, and for the collector to catch up.
const CHUNK_PATIENCE_NANOS: u64 = 2_000_000_000;
const CATCH_UP_PATIENCE_NANOS: u64 = 250_000_000;

pub(crate) struct Outbox {
    pub(crate) channel: Channel<'static>,
    pub(crate) session: Session<'static>,
    pub(crate) joined: &'static Joined,
    pool: &'static Pool,
    rings: AtomicU32,
    /// Fresh chunks that this process has taken.
    taken: AtomicU32,
    /// The pool's count of returns when a thread last gave up waiting for one.
    gave_up_at: AtomicU64,
    is_disowned: AtomicBool,
}

impl Outbox {
    fn new(joined: &'static Joined, pool: &'static Pool, channel: Channel<'static>) -> Self {
        Self {
            channel,
            session: joined.session,
            joined,
            pool,
            rings: 0.into(),
            taken: 0.into(),
            gave_up_at: u64::MAX.into(),
            is_disowned: false.into(),
        }
    }

    /// Makes a channel with a file of its own.
    pub(crate) fn create(joined: &'static Joined, identity: Identity) -> Result<Self, Errno> {
        let session = joined.session;
        let limit = if session.collector().is_some() { u64::MAX } else { joined.spool_limit };
        if !session.store(CHUNK_BYTES, limit.saturating_sub(FIRST_BYTES)) {
            return Err(Errno::from_raw_os_error(Refusal::SPOOL_FULL));
        }
        let name = format!("{:016x}-{}", identity.born.0, identity.pid);
        let draft = joined.folder.join(&name, ".new").ok_or(Errno::NOMEM)?;
        Self::create_from(&draft, &name, joined, identity).inspect_err(|_| {
            let _ = fs::unlink(draft.as_c_str());
            session.release(CHUNK_BYTES);
        })
    }

    fn create_from(
        draft: &Path,
        name: &str,
        joined: &'static Joined,
        identity: Identity,
    ) -> Result<Self, Errno> {
        let ready = || joined.folder.join(name, folder::CHANNEL_SUFFIX).ok_or(Errno::NOMEM);
        let file = os::create(draft.as_c_str())?;
        let pool = Pool::create(&file, ready()?, joined)?;
        // The mapping keeps the lock after the descriptor is closed, which shows in any pid
        // namespace that the address space lives. On an overlay it does not, hence the trial.
        let _ = fs::flock(&file, FlockOperation::NonBlockingLockExclusive);
        drop(file);
        let holds_lock = os::open(draft.as_c_str(), OFlags::RDONLY).is_ok_and(|file| {
            fs::flock(&file, FlockOperation::NonBlockingLockShared) == Err(Errno::WOULDBLOCK)
        });
        let channel = pool.channel().ok_or(Errno::INVAL)?;
        channel.initialise(Identity { holds_lock, ..identity });
        fs::rename(draft.as_c_str(), ready()?.as_c_str())?;
        joined.session.announce_channel();
        Ok(Self::new(joined, pool, channel))
    }

    /// Makes a forked child's channel inside this one, which is its parent's.
    pub(crate) fn lodge(&self, identity: Identity) -> Option<Self> {
        let (pool, place) = (self.pool.again()?, self.wait_for_chunk().ok()?);
        let channel = pool.channel()?.lodge(place, identity)?;
        self.session.announce_channel();
        Some(Self::new(self.joined, pool, channel))
    }

    /// An id for a new ring, while rings hold less than this many eighths of the pool's first part.
    pub(crate) fn new_ring(&self, eighths: u32) -> Option<RingId> {
        const { assert!(pool::FIRST_PART <= wire::MAX_RINGS) };
        let most = self.channel.geometry().chunks.min(pool::FIRST_PART) / 8 * eighths;
        self.rings
            .fetch_update(SeqCst, Relaxed, |rings| (rings < most).then_some(rings + 1))
            .ok()
            .map(RingId)
    }

    /// Gives the file its full length, before the host loses the right to.
    pub(crate) fn extend_fully(&self) {
        self.pool.extend(&self.channel, u64::MAX);
    }

    /// Cuts the process off from this channel. A hook that `may_still_write` does no harm.
    ///
    /// # Safety
    /// Unless one may, the outbox is used no more.
    pub(crate) unsafe fn disown(&self, may_still_write: bool) {
        self.is_disowned.store(true, SeqCst);
        // SAFETY: the caller's promise.
        unsafe { self.pool.disown(may_still_write) };
    }

    /// Gives back the address space that no hook can still write to.
    ///
    /// # Safety
    /// The outbox is disowned, and no other process had a channel in its pool.
    pub(crate) unsafe fn shed(&self) {
        // Each ring's writer may be taking one more chunk, which is not counted yet.
        let rings = self.rings.load(SeqCst);
        // SAFETY: chunks are taken in order, and whoever comes later finds the outbox closed.
        unsafe { self.pool.unmap_from(ChunkId(self.taken.load(SeqCst) + rings + 1)) };
    }

    /// Whether records can still reach anybody.
    pub(crate) fn is_open(&self) -> bool {
        !self.is_disowned.load(SeqCst) && self.channel.loss().is_none()
    }

    /// Whether a collector took records out of the pool, and has gone.
    pub(crate) fn is_orphaned(&self) -> bool {
        self.channel.reader().is_some_and(|reader| self.session.collector() != Some(reader))
    }

    /// Gives the collector a moment to apply the records so far.
    pub(crate) fn let_collector_catch_up(&self) {
        let (stamp, deadline) = (self.now(), wire::nanos() + CATCH_UP_PATIENCE_NANOS);
        let is_done = || self.channel.is_read_until(stamp);
        while !is_done() && self.session.collector().is_some() && !self.session.is_stalled() {
            if wire::nanos() > deadline || self.is_orphaned() {
                return self.session.set_stalled();
            }
            self.session.ring_bell();
            self.channel.wait(NAP, is_done);
        }
    }

    /// A chunk that was never used, unless the folder would then hold more than `limit`.
    fn fresh_chunk(&self, limit: u64) -> Result<ChunkId, Loss> {
        if !self.session.store(CHUNK_BYTES, limit) {
            return Err(Loss::SpoolFull);
        }
        let fresh = self.channel.take_fresh(|id| self.pool.prepare(&self.channel, id));
        let id = fresh.inspect_err(|_| self.session.release(CHUNK_BYTES))?;
        self.taken.fetch_add(1, Relaxed);
        if id.0 % BELL_EVERY == BELL_EVERY - 1 {
            self.session.calibrate();
            self.session.ring_bell();
        }
        Ok(id)
    }

    fn spool_chunk(&self) -> Result<ChunkId, Loss> {
        self.fresh_chunk(self.joined.spool_limit).inspect(|&id| self.pool.let_go(&self.channel, id))
    }

    fn wait_for_chunk(&self) -> Result<ChunkId, Loss> {
        let mut since = None;
        loop {
            if !self.is_open() || self.joined.is_over() || self.is_orphaned() {
                return Err(Loss::NoCollector);
            }
            if let Some(chunk) = self.channel.take_returned() {
                return Ok(chunk);
            }
            if self.session.collector().is_none() {
                return self.spool_chunk();
            }
            if self.taken.load(Relaxed) < self.rings.load(Relaxed) + BACKLOG
                && let Ok(chunk) = self.fresh_chunk(u64::MAX)
            {
                return Ok(chunk);
            }
            let (returns, now) = (self.channel.returns(), wire::nanos());
            since = since.filter(|&(seen, _)| seen == returns);
            if now - since.get_or_insert((returns, now)).1 > CHUNK_PATIENCE_NANOS {
                self.gave_up_at.store(returns, Relaxed);
            }
            if self.gave_up_at.load(Relaxed) == returns {
                return self.spool_chunk();
            }
            self.session.ring_bell();
            self.channel.wait(NAP, || self.channel.has_returned());
        }
    }
}

impl Clock for Outbox {
    #[inline]
    fn now(&self) -> Ticks {
        self.session.clock().now()
    }

    #[inline(always)]
    fn now_at_once(&self) -> Option<Ticks> {
        self.session.clock().now_at_once()
    }
}

impl Supply for Outbox {
    fn chunk(&self) -> Option<ChunkId> {
        self.wait_for_chunk().inspect_err(|&loss| self.channel.set_loss(loss)).ok()
    }
}
