//! Which thread uses which recorder. It takes no lock.
//!
//! A thread keeps its seat until the kernel says that it is gone, so the last destructor of a dying
//! thread records like any other code (hazard 3). A new thread then takes the seat, ring and all.
//! A signal handler that interrupted a hook, and a thread that found no seat, borrow a spare for
//! one event: the side channel. A seat that a `longjmp` left in the middle of an event is never
//! used again (hazard 21).

use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU32, compiler_fence};

use crate::list::{Cursor, List};
use crate::process::Process;
use crate::recorder::Recorder;
use crate::{guard, os};

/// Seats that a new thread tries before it makes another. With it, few stay with dead threads.
const PROBES: usize = 8;
/// The share of the pool, in eighths, that the rings of seats, and of seats and spares, may hold.
const SEAT_SHARE: u32 = 4;
const SPARE_SHARE: u32 = 5;

/// A hook that so many events have interrupted is taken to have been left for good.
const INTERRUPTIONS: u32 = 1000;

const VACANT: u32 = 0;
/// The owner of a seat that is never taken back.
const FOREVER: u32 = u32::MAX;

pub(crate) struct Seat {
    process: &'static Process,
    owner: AtomicU32,
    /// 0 between events. Each event that has to borrow a spare meanwhile adds one.
    in_use: AtomicU32,
    recorder: UnsafeCell<Recorder>,
}

// SAFETY: the recorder is reached only through a `Held`, of which there is one at a time.
unsafe impl Sync for Seat {}

/// The sole right to a seat's recorder.
pub(crate) struct Held(&'static Seat);

impl Held {
    /// The thread's own seat, if it has one in the running process.
    ///
    /// # Safety
    /// The thread was in `Mode::Host`, and stays in another for as long as it has the result.
    #[inline(always)]
    pub(crate) unsafe fn own() -> Option<Self> {
        guard::local().seat.get().filter(|seat| seat.process.is_running()).map(Self)
    }

    #[inline(always)]
    pub(crate) fn recorder(&mut self) -> &mut Recorder {
        // SAFETY: `self` is the only `Held` of this seat.
        unsafe { &mut *self.0.recorder.get() }
    }

    /// Runs `job` with the thread's own recorder, where a signal handler may jump out of it.
    #[inline(always)]
    pub(crate) fn with_care<T>(mut self, job: impl FnOnce(&mut Recorder) -> T) -> T {
        self.0.in_use.store(1, Relaxed);
        compiler_fence(SeqCst);
        let result = job(self.recorder());
        self.0.in_use.store(0, Release);
        result
    }

    /// Gives a spare back.
    pub(crate) fn vacate(self) {
        self.0.owner.store(VACANT, Release);
    }
}

pub(crate) struct Seats {
    owned: List<Seat>,
    next_probe: Cursor<Seat>,
    spares: List<Seat>,
    /// How many threads are making a spare. They may hold all the rings that spares can have.
    makers: AtomicU32,
}

impl Seats {
    pub(crate) const fn new() -> Self {
        let makers = AtomicU32::new(0);
        Self { owned: List::new(), next_probe: Cursor::new(), spares: List::new(), makers }
    }

    /// Gives this thread, which has none in `process`, a seat of its own. As dripline's own work.
    pub(crate) fn claim(&self, process: &'static Process) -> Option<Held> {
        // A `vfork` child runs on its parent thread's storage, which outlives the child's id.
        let is_thread = os::pid() == process.identity.pid;
        let earlier =
            guard::local().seat.get().filter(|_| is_thread && process.identity.is_attached);
        if let Some(seat) = earlier.filter(|seat| seat.in_use.load(Acquire) == 0) {
            Held(seat).recorder().shed();
        }
        let owner = if is_thread { os::tid() } else { FOREVER };
        let inherit = |seat: &&Seat| {
            let last = seat.owner.load(Relaxed);
            has_ended(process.identity.pid, last)
                && seat.in_use.load(Acquire) == 0
                && seat.owner.compare_exchange(last, owner, Acquire, Relaxed).is_ok()
        };
        let probes = (0..if is_thread { PROBES } else { 0 })
            .map_while(|_| self.owned.next_in_turn(&self.next_probe));
        let seat =
            { probes }.find(inherit).or_else(|| add(&self.owned, process, owner, SEAT_SHARE))?;
        guard::local().seat.set(Some(seat));
        sit(seat, false)
    }

    /// Lends a spare until [`Held::vacate`]. With signals blocked, so every borrower gives it back.
    pub(crate) fn borrow(&self, process: &'static Process) -> Option<Held> {
        let take =
            |seat: &&Seat| seat.owner.compare_exchange(VACANT, FOREVER, Acquire, Relaxed).is_ok();
        while !process.is_superseded() && process.outbox.is_open() {
            match self.spares.iter().find(take).or_else(|| self.make_spare(process)) {
                Some(seat) => return sit(seat, true),
                None if self.has_no_spare_to_wait_for() => return None,
                None => os::nap(),
            }
        }
        None
    }

    /// Empties the recorders that no thread of process `pid` will use again. A thread that lives
    /// empties its own, when it claims the next.
    pub(crate) fn shed(&self, pid: u32) {
        let is_free = |seat: &&Seat| {
            let last = seat.owner.load(Relaxed);
            (last == VACANT || (has_ended(pid, last) && seat.in_use.load(Acquire) == 0))
                && seat.owner.compare_exchange(last, FOREVER, Acquire, Relaxed).is_ok()
        };
        for seat in self.owned.iter().chain(self.spares.iter()).filter(is_free) {
            Held(seat).recorder().shed();
        }
    }

    fn make_spare(&self, process: &'static Process) -> Option<&'static Seat> {
        self.makers.fetch_add(1, SeqCst);
        let seat = add(&self.spares, process, FOREVER, SPARE_SHARE);
        self.makers.fetch_sub(1, SeqCst);
        seat
    }

    fn has_no_spare_to_wait_for(&self) -> bool {
        self.makers.load(SeqCst) == 0 && self.spares.iter().next().is_none()
    }
}

/// Counts an event inside a hook. If that hook will not go on, the thread is freed to take a new
/// seat, which is far cheaper than a spare each time. Should it go on after all, it has the old one.
pub(crate) fn notice_interruption() {
    let local = guard::local();
    if local.seat.get().is_some_and(|seat| seat.in_use.fetch_add(1, Relaxed) > INTERRUPTIONS) {
        local.seat.set(None);
        local.set_mode(guard::Mode::Host);
    }
}

fn add(
    list: &List<Seat>,
    process: &'static Process,
    owner: u32,
    share: u32,
) -> Option<&'static Seat> {
    let recorder = Recorder::new(process, process.outbox.new_ring(share)?)?;
    list.push(Seat { process, owner: owner.into(), in_use: 0.into(), recorder: recorder.into() })
}

fn sit(seat: &'static Seat, is_spare: bool) -> Option<Held> {
    let mut held = Held(seat);
    held.recorder().change_thread(os::tid(), is_spare)?;
    Some(held)
}

fn has_ended(pid: u32, tid: u32) -> bool {
    // SAFETY: signal 0 is never sent; the kernel only looks the thread up.
    tid != FOREVER
        && unsafe { libc::syscall(libc::SYS_tgkill, pid, tid, 0) } == -1
        && guard::errno().get() == libc::ESRCH
}
