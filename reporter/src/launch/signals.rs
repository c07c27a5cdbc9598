//! Takes the signals that are sent to dripline in turn, and ends dripline as another process did.

use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};

use crate::capture::Ending;

/// `timeout` and its like send one request in two ways, within this time.
const ONE_REQUEST: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub(super) struct Set(pub(super) libc::sigset_t);

/// A signal that has arrived.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Signal {
    pub(super) number: i32,
    /// `None` for the kernel, and 0 for a process of an outer pid namespace.
    pub(super) sender: Option<u32>,
}

impl Set {
    pub(super) fn of(signals: impl IntoIterator<Item = i32>) -> Self {
        // SAFETY: zero is the empty set, and `sigaddset` checks the number.
        unsafe {
            let mut set = mem::zeroed();
            signals.into_iter().for_each(|signal| _ = libc::sigaddset(&raw mut set, signal));
            Self(set)
        }
    }

    pub(super) fn mask(&self, how: i32) {
        // SAFETY: the set is valid, and nothing is written.
        unsafe { libc::pthread_sigmask(how, &raw const self.0, ptr::null_mut()) };
    }

    /// Waits for one of the set, which every thread has blocked, for `limit` at most.
    pub(super) fn next(&self, limit: Option<Duration>) -> Option<Signal> {
        let limit = limit.map(|limit| libc::timespec {
            tv_sec: limit.as_secs() as _,
            tv_nsec: limit.subsec_nanos().into(),
        });
        let limit = limit.as_ref().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: zero is a valid `siginfo_t`. Its sender is read only when a process sent it.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            let number = libc::sigtimedwait(&raw const self.0, &raw mut info, limit);
            let sender = (info.si_code <= libc::SI_USER).then(|| info.si_pid() as u32);
            (number > 0).then_some(Signal { number, sender })
        }
    }
}

/// Whether dripline itself has been asked to stop. It then finishes its capture, unless it is
/// asked a second time.
#[derive(Clone, Default)]
pub(crate) struct Stop(Arc<OnceLock<Instant>>);

impl Stop {
    pub(super) const SIGNALS: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

    /// Listens from now on. It must be made before any thread is.
    pub(crate) fn listen() -> Self {
        let is_wanted = |&signal: &i32| signal != SIGHUP || !super::inherited::is_ignored(signal);
        let (stop, set) = (Self::default(), Set::of(Self::SIGNALS.into_iter().filter(is_wanted)));
        set.mask(libc::SIG_BLOCK);
        let listener = stop.clone();
        thread::spawn(move || {
            loop {
                set.next(None).inspect(|signal| listener.ask(signal.number));
            }
        });
        stop
    }

    /// Only Ctrl-C and Ctrl-\ count twice.
    pub(super) fn ask(&self, signal: i32) {
        if self.0.get_or_init(Instant::now).elapsed() > ONE_REQUEST
            && [SIGINT, SIGQUIT].contains(&signal)
        {
            die_of(signal);
            std::process::exit(128 + signal);
        }
    }

    pub(crate) fn is_asked(&self) -> bool {
        self.0.get().is_some()
    }
}

/// It returns only in the first process of a container, which cannot signal itself.
fn die_of(signal: i32) {
    // dripline's own core would take the place of the command's.
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    // SAFETY: the default action is no handler.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        Set::of([signal]).mask(libc::SIG_UNBLOCK);
        libc::raise(signal);
    }
}

/// Dies of the signal that killed the command, or returns its status. All output has been flushed.
pub(crate) fn end_as(ending: Ending) -> Option<ExitCode> {
    match ending {
        Ending::Exited { status } => Some((status as u8).into()),
        Ending::Killed { signal } => {
            die_of(signal);
            Some((128 + signal as u8).into())
        }
        _ => None,
    }
}
