//! Keeps signals the command's: passes on those sent to dripline, and ends as the command did.

use std::process::ExitCode;
use std::{mem, ptr};

use libc::{
    SIGABRT, SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGPWR, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH,
};
use rustix::process::{DumpableBehavior, getpid, getsid, set_dumpable_behavior};

use crate::capture::Ending;

/// Job control is left out, so that dripline stops and goes on with its process group.
const PASSED_ON: [i32; 10] =
    [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGWINCH, SIGPWR];

#[derive(Clone, Copy)]
pub(super) struct Set(libc::sigset_t);

impl Set {
    fn of(signals: impl IntoIterator<Item = i32>) -> Self {
        // SAFETY: zero is the empty set, and `sigaddset` checks the number.
        unsafe {
            let mut set = mem::zeroed();
            signals.into_iter().for_each(|signal| _ = libc::sigaddset(&raw mut set, signal));
            Self(set)
        }
    }

    fn mask(&self, how: i32) {
        // SAFETY: the set is valid, and nothing is written.
        unsafe { libc::pthread_sigmask(how, &raw const self.0, ptr::null_mut()) };
    }

    /// Waits for a signal of the set, and sends it to `child` unless that has it already.
    pub(super) fn pass_next_to(&self, child: u32) {
        // SAFETY: zero is a valid `siginfo_t`. Its sender is read only when a process sent it.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            let signal = libc::sigwaitinfo(&raw const self.0, &raw mut info);
            let is_for_child = match signal {
                ..=0 | SIGCHLD => false,
                _ if info.si_code <= libc::SI_USER => info.si_pid() as u32 != child,
                // A terminal signals the whole process group, but hangs up on the session's leader.
                SIGHUP => getsid(None) == Ok(getpid()),
                other => other == SIGALRM,
            };
            if is_for_child {
                libc::kill(child as i32, signal);
            }
        }
    }
}

/// While it lives, the signals to pass on wait in a queue. It must be made before any thread is.
pub(crate) struct Relay(Set);

impl Relay {
    pub(crate) fn start() -> Self {
        // SAFETY: the default action is no handler. Were it ignored, the kernel would drop the status.
        unsafe { libc::signal(SIGCHLD, libc::SIG_DFL) };
        let set = Set::of(
            PASSED_ON.into_iter().chain([SIGCHLD]).chain(libc::SIGRTMIN()..=libc::SIGRTMAX()),
        );
        set.mask(libc::SIG_BLOCK);
        Self(set)
    }

    pub(super) fn signals(&self) -> Set {
        self.0
    }
}

/// From here on a signal stops dripline itself. Those that were meant for the command are dropped.
impl Drop for Relay {
    fn drop(&mut self) {
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the set and the time are valid, and nothing is written.
        while unsafe {
            libc::sigtimedwait(&raw const self.0.0, ptr::null_mut(), &raw const at_once)
        } > 0
        {}
        self.0.mask(libc::SIG_UNBLOCK);
    }
}

/// Dies of the signal that killed the command, or returns its status.
pub(crate) fn end_as(ending: Ending) -> Option<ExitCode> {
    match ending {
        Ending::Exited { status } => Some((status as u8).into()),
        Ending::Killed { signal } => {
            // dripline's own core would take the place of the command's.
            let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
            Set::of([signal]).mask(libc::SIG_UNBLOCK);
            // SAFETY: the default action is no handler, and all output has been flushed.
            unsafe {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            // The first process of a container cannot signal itself.
            Some((128 + signal as u8).into())
        }
        _ => None,
    }
}
