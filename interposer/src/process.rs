//! The recording state of one address space, and how it starts and stops.

use core::ptr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::OnceLock;

use rustix::io::Errno;
use rustix::mm::{Advice, madvise};
use wire::{Clock, Gap, Identity, Loss, Record, Refusal};

use crate::api::Questions;
use crate::arch::{self, OwnPage};
use crate::channel::Outbox;
use crate::guard::{self, Mode};
use crate::identity::identify;
use crate::libraries::Pending;
use crate::scan::Scans;
use crate::seats::Seats;
use crate::session::{self, Joined};
use crate::stack::managed::Sources;
use crate::stack::{Tree, modules};
use crate::{
    allocators, attach, foreign, hooks, limits, os, private, profile, real, sample, scan, settings,
    shortcut, switches,
};

pub(crate) struct Process {
    pub(crate) outbox: Outbox,
    pub(crate) tree: Tree,
    pub(crate) sources: Sources,
    pub(crate) seats: Seats,
    pub(crate) forks: AtomicU64,
    pub(crate) scans: Scans,
    pub(crate) questions: Questions,
    pub(crate) pending: Pending,
    pub(crate) identity: Identity,
    /// As they were when the image began. A server may write its title over them later.
    arguments: &'static [u8],
}

const UNSTARTED: usize = 0;
const STARTING: usize = 1;
const OFF: usize = 2;
/// The user left the process out. [`LATEST`] tells only of its children.
const LEFT_OUT: usize = 3;
/// Its collector has gone with what it had read, so the next event starts a new channel.
const ORPHANED: usize = 4;

/// The kernel wipes this page in every child that gets a copy of the address space, however it was
/// made, so the child's first event starts anew.
static PAGE: OwnPage<(AtomicUsize, AtomicPtr<AtomicU64>)> =
    OwnPage((AtomicUsize::new(UNSTARTED), AtomicPtr::new(ptr::null_mut())));
/// One of the above, or the running [`Process`].
static STATE: &AtomicUsize = &PAGE.0.0;
/// See [`shortcut`].
pub(crate) static SHORTCUT: &AtomicPtr<AtomicU64> = &PAGE.0.1;

/// The last process that started. In a child, until it starts, that is its parent.
static LATEST: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

static IS_SANDBOXED: AtomicBool = AtomicBool::new(false);

/// Notes that the host may be about to install a seccomp filter.
pub(crate) fn expect_sandbox() {
    IS_SANDBOXED.store(true, Relaxed);
}

pub(crate) fn is_sandboxed() -> bool {
    IS_SANDBOXED.load(Relaxed)
}

fn latest() -> Option<&'static Process> {
    // SAFETY: it is null or a leaked process.
    unsafe { LATEST.load(Acquire).as_ref() }
}

impl Process {
    #[inline(always)]
    pub(crate) fn is_running(&self) -> bool {
        STATE.load(Relaxed) == ptr::from_ref(self) as usize
    }

    /// Whether a newer channel has taken, or is taking, this one's place.
    pub(crate) fn is_superseded(&self) -> bool {
        LATEST.load(SeqCst).cast_const() != self
    }

    /// False in a child that shares its parent's memory. A sandbox may forbid the question.
    pub(crate) fn is_caller(&self) -> bool {
        is_sandboxed() || self.identity.pid == os::pid()
    }

    /// What [`STATE`] holds while this process is the current one.
    fn state(&self) -> usize {
        if self.identity.is_left_out { LEFT_OUT } else { ptr::from_ref(self) as usize }
    }

    /// Gives back what memory it can, once it is detached.
    fn shed(&self) {
        // SAFETY: it is no longer the latest, and an attached process's children get no channel.
        unsafe { self.outbox.shed() };
        self.seats.shed(self.identity.pid);
        self.tree.shed();
        self.sources.shed();
    }

    /// Stops recording, after an event was lost. The outbox names any other cause first.
    #[cold]
    pub(crate) fn stop(&self) {
        // In a child that a signal handler forked, its channel is no longer mapped.
        if self.is_superseded() {
            return;
        }
        let outbox = &self.outbox;
        let next = if outbox.is_orphaned() && !outbox.joined.is_over() { ORPHANED } else { OFF };
        if STATE.compare_exchange(self.state(), next, Relaxed, Relaxed).is_ok() {
            outbox.channel.set_loss(Loss::NoMemory);
            outbox.joined.clear_away_if_over();
            switches::remember(self);
            if next == OFF { shortcut::pass_all() } else { shortcut::close() }
        }
    }
}

/// The running process, started if need be; `None` when its resources are not recorded.
pub(crate) fn start() -> Option<&'static Process> {
    loop {
        match STATE.load(Acquire) {
            OFF | LEFT_OUT => return None,
            STARTING => os::nap(),
            state @ (UNSTARTED | ORPHANED) => start_from(state),
            // SAFETY: any other value is a process that `begin` leaked.
            address => return Some(unsafe { &*(address as *const Process) }),
        }
    }
}

/// The running process, if it has started.
pub(crate) fn running() -> Option<&'static Process> {
    latest().filter(|process| process.is_running())
}

#[cold]
#[inline(never)]
fn start_from(state: usize) {
    real::resolve();
    let in_hook = guard::local().mode() == Mode::Recording;
    guard::as_dripline(|| {
        if STATE.compare_exchange(state, STARTING, AcqRel, Acquire).is_ok() {
            let process = if attach::is_attached_copy() {
                leave_parent()
            } else {
                begin(state == ORPHANED, in_hook)
            };
            if process.is_none_or(|process| process.identity.is_left_out) {
                shortcut::pass_all();
            }
            STATE.store(process.map_or(OFF, Process::state), SeqCst);
            foreign::flush();
            running().inspect(|_| profile::begin());
        }
    });
}

/// The process that has a channel, started if need be, even if the user left it out.
pub(crate) fn with_channel() -> Option<&'static Process> {
    start().or_else(|| latest().filter(|_| STATE.load(Acquire) == LEFT_OUT))
}

/// Whether the user means this process to be tracked, whatever has come of that.
pub(crate) fn is_wanted() -> bool {
    let has_folder = || settings::get().is_none_or(|settings| settings.output.is_some());
    start().is_some()
        || (STATE.load(Acquire) != LEFT_OUT
            && guard::as_dripline(|| {
                has_folder() && !session::joined().is_some_and(Joined::is_over)
            }))
}

/// Whether [`start`] has run in this address space.
pub(crate) fn has_started() -> bool {
    STATE.load(Acquire) != UNSTARTED
}

/// Does in a forked child what kernels before 4.14 do not.
pub(crate) fn forget_parent() {
    STATE.store(UNSTARTED, Relaxed);
    shortcut::close();
}

fn wipe_on_fork() {
    // SAFETY: the page holds nothing else, and zero is `UNSTARTED` and no shortcut.
    let _ = unsafe {
        madvise(ptr::from_ref(&PAGE).cast_mut().cast(), arch::PAGE, Advice::LinuxWipeOnFork)
    };
}

/// Lets go of the last channel and its session's page. Other threads may still be writing to them.
fn let_go_of_latest() -> Option<&'static Process> {
    // SAFETY: it is null or a leaked process.
    let earlier = unsafe { LATEST.swap(ptr::null_mut(), SeqCst).as_ref() }?;
    // SAFETY: whoever still writes finds private memory there.
    unsafe { earlier.outbox.disown(true) };
    earlier.outbox.joined.disown();
    Some(earlier)
}

/// A child of an attached process is not tracked.
fn leave_parent() -> Option<&'static Process> {
    let_go_of_latest().and(None)
}

/// Stops recording for `dripline attach`. As dripline's own work.
pub(crate) fn detach() {
    STATE.store(OFF, SeqCst);
    shortcut::pass_all();
    let_go_of_latest().map(Process::shed);
}

/// Starts to record in a process that is [detached](detach). As dripline's own work.
pub(crate) fn attach(joined: &'static Joined) -> Option<()> {
    wipe_on_fork();
    joined.session.calibrate();
    let arguments = read_arguments();
    let identity = identify(joined.session.clock().now(), None, arguments);
    let process = create(joined, Identity { is_attached: true, ..identity }, arguments, None)?;
    LATEST.store(ptr::from_ref(process).cast_mut(), SeqCst);
    sample::set_interval(joined.session.sample());
    shortcut::close();
    introduce(process, true)?;
    STATE.store(process.state(), SeqCst);
    Some(())
}

fn read_arguments() -> &'static [u8] {
    static ARGUMENTS: OnceLock<Vec<u8>> = OnceLock::new();
    ARGUMENTS
        .get_or_init(|| os::read_file(c"/proc/self/cmdline", wire::MAX_TAIL).unwrap_or_default())
}

fn begin(resumes: bool, in_hook: bool) -> Option<&'static Process> {
    let fork_serial = if resumes { 0 } else { guard::local().fork.take() };
    wipe_on_fork();
    let joined = session::joined()?;
    let earlier = latest();
    LATEST.store(ptr::null_mut(), SeqCst);
    joined.session.calibrate();

    let arguments = read_arguments();
    let born = joined.session.clock().now();
    let identity = match earlier {
        Some(old) if resumes => {
            Identity { born, forked_from: None, is_resumed: true, ..old.identity }
        }
        parent => identify(born, parent.map(|parent| (parent.identity, fork_serial)), arguments),
    };
    let process = create(joined, identity, arguments, earlier.filter(|_| !resumes));
    if let Some(earlier) = earlier {
        // SAFETY: a new child has one thread, and its parent no longer `is_running`.
        unsafe { earlier.outbox.disown(in_hook || resumes) };
    }
    let process = process?;
    let settings = settings::get()?;
    if profile::join(joined).is_none() {
        process.outbox.channel.set_loss(Loss::NoMemory);
        return None;
    }
    let tracks_heap = settings.tracks_heap && !profile::is_on();
    sample::set_interval(settings.sample().and_then(Result::ok).filter(|_| tracks_heap));
    let is_whole = tracks_heap && sample::interval().is_none();
    if joined.session.wipes() && !identity.is_left_out && is_whole {
        hooks::heap::wipe_from_now_on();
    }
    if is_sandboxed() {
        process.outbox.extend_fully();
    }
    LATEST.store(ptr::from_ref(process).cast_mut(), SeqCst);
    if introduce(process, earlier.is_none()).is_none() {
        process.outbox.channel.set_loss(Loss::NoMemory);
        return None;
    }
    Some(process)
}

fn create(
    joined: &'static Joined,
    identity: Identity,
    arguments: &'static [u8],
    parent: Option<&Process>,
) -> Option<&'static Process> {
    if joined.is_over() {
        joined.clear_away_if_over();
        return None;
    }
    let process = Outbox::create(joined, identity)
        .or_else(|errno| parent.and_then(|parent| parent.outbox.lodge(identity)).ok_or(errno))
        .and_then(|outbox| {
            let process = Process {
                outbox,
                tree: Tree::new(),
                sources: Sources::new(),
                seats: Seats::new(),
                forks: 0.into(),
                scans: Scans::default(),
                questions: Questions::default(),
                pending: Pending::default(),
                identity,
                arguments,
            };
            private::leak(process).ok_or(Errno::NOMEM)
        });
    let Identity { pid, pid_namespace, born: at, .. } = identity;
    let refusal = |errno: &Errno| Refusal { pid, pid_namespace, at, errno: errno.raw_os_error() };
    Some(process.inspect_err(|errno| joined.session.refuse(refusal(errno))).ok()?)
}

/// Writes what the collector must know before the first event.
fn introduce(process: &'static Process, is_first: bool) -> Option<()> {
    let mut seat = process.seats.claim(process)?;
    let recorder = seat.recorder();
    if !process.arguments.is_empty() {
        recorder.write(Record::Command(process.arguments))?;
    }
    if process.identity.is_left_out {
        return Some(());
    }
    sample::introduce(recorder, is_first)?;
    limits::introduce(recorder)?;
    scan::door::introduce(process);
    switches::introduce(recorder, is_first)?;
    if let Some(Err(subject)) = settings::get()?.spool_limit() {
        recorder.write(Record::Gap { gap: Gap::BadSetting, subject })?;
    }
    if !settings::get()?.walks_managed {
        recorder.write(Record::NoManagedFrames)?;
    }
    if let Some((gap, subject)) = allocators::gap() {
        recorder.write(Record::Gap { gap, subject })?;
    }
    if process.identity.is_attached {
        return modules::introduce_anew(recorder.pen());
    }
    modules::introduce(recorder.pen())
}
