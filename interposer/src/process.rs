//! The recording state of one address space, and how it starts and stops.

use core::ptr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use rustix::io::Errno;
use rustix::mm::{Advice, madvise};
use wire::{Clock, Identity, Loss, Record, Ticks};

use crate::arch::{self, OwnPage};
use crate::channel::Outbox;
use crate::guard::{self, Mode};
use crate::seats::Seats;
use crate::session::{self, Joined};
use crate::stack::{Tree, modules};
use crate::{os, private, real};

pub(crate) struct Process {
    pub(crate) outbox: Outbox,
    pub(crate) tree: Tree,
    pub(crate) seats: Seats,
    pub(crate) forks: AtomicU64,
    pub(crate) pid: u32,
    born: Ticks,
}

const UNSTARTED: usize = 0;
const STARTING: usize = 1;
const OFF: usize = 2;

/// One of the above, or the running [`Process`]. The kernel wipes this page in every child that
/// gets a copy of the address space, however it was made, so the child's first event starts anew.
static STATE: OwnPage<AtomicUsize> = OwnPage(AtomicUsize::new(UNSTARTED));

/// The last process that started. In a child, until it starts, that is its parent.
static LATEST: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

impl Process {
    #[inline(always)]
    pub(crate) fn is_running(&self) -> bool {
        STATE.0.load(Relaxed) == ptr::from_ref(self) as usize
    }

    /// Stops recording for good, after an event was lost. The outbox names any other cause first.
    #[cold]
    pub(crate) fn stop(&self) {
        if STATE.0.compare_exchange(ptr::from_ref(self) as usize, OFF, Relaxed, Relaxed).is_ok() {
            self.outbox.channel.set_loss(Loss::NoMemory);
        }
    }
}

/// The running process, started if need be; `None` when nothing is recorded.
pub(crate) fn start() -> Option<&'static Process> {
    loop {
        match STATE.0.load(Acquire) {
            OFF => return None,
            STARTING => os::nap(),
            UNSTARTED => {
                real::resolve();
                let in_hook = guard::local().mode() == Mode::Recording;
                guard::as_dripline(|| {
                    if STATE.0.compare_exchange(UNSTARTED, STARTING, AcqRel, Acquire).is_ok() {
                        let process = begin(in_hook);
                        STATE.0.store(
                            process.map_or(OFF, |process| ptr::from_ref(process) as usize),
                            Release,
                        );
                    }
                });
            }
            // SAFETY: any other value is a process that `begin` leaked.
            address => return Some(unsafe { &*(address as *const Process) }),
        }
    }
}

/// Does in a forked child what kernels before 4.14 do not.
pub(crate) fn forget_parent() {
    STATE.0.store(UNSTARTED, Relaxed);
}

fn begin(in_hook: bool) -> Option<&'static Process> {
    let fork_serial = guard::local().fork.take();
    let joined = session::joined()?;
    // SAFETY: the page holds `STATE` alone, and zero is `UNSTARTED`.
    let _ = unsafe {
        madvise(ptr::from_ref(&STATE).cast_mut().cast(), arch::PAGE, Advice::LinuxWipeOnFork)
    };

    // SAFETY: it is null or a leaked process.
    let parent = unsafe { LATEST.swap(ptr::null_mut(), Relaxed).as_ref() };
    if let Some(parent) = parent {
        // SAFETY: only a new child finds a parent here, and the parent no longer `is_running`.
        unsafe { parent.outbox.disown(in_hook) };
    }
    if joined.session.is_closed() {
        return None;
    }

    let identity = Identity {
        pid: os::pid(),
        parent_pid: rustix::process::getppid().map_or(0, |pid| pid.as_raw_pid() as u32),
        pid_namespace: rustix::fs::stat(c"/proc/self/ns/pid")
            .map_or(0, |namespace| namespace.st_ino),
        start_time: os::start_time().unwrap_or(0),
        born: joined.session.clock().now(),
        forked_from: parent.map(|parent| (parent.born, fork_serial)),
    };
    let process = create(joined, identity)
        .inspect_err(|errno| joined.session.refuse(identity.pid, errno.raw_os_error()))
        .ok()?;
    LATEST.store(ptr::from_ref(process).cast_mut(), Relaxed);
    if introduce(process).is_none() {
        process.outbox.channel.set_loss(Loss::NoMemory);
        return None;
    }
    Some(process)
}

fn create(joined: &Joined, identity: Identity) -> Result<&'static Process, Errno> {
    let outbox = Outbox::create(joined, identity)?;
    let Identity { pid, born, .. } = identity;
    let process =
        Process { outbox, tree: Tree::new(), seats: Seats::new(), forks: 0.into(), pid, born };
    Ok(private::leak(process).ok_or(Errno::NOMEM)?)
}

/// Writes what the collector must know before the first event.
fn introduce(process: &'static Process) -> Option<()> {
    let mut seat = process.seats.claim(process)?;
    let recorder = seat.recorder();
    if let Some(arguments) = os::read_file(c"/proc/self/cmdline", wire::MAX_TAIL) {
        recorder.write(Record::Command(&arguments))?;
    }
    modules::introduce(recorder.pen())
}
