//! Keeps signals the command's: each that is sent to dripline reaches the command once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use libc::{SIGABRT, SIGALRM, SIGCHLD, SIGHUP, SIGPWR, SIGUSR1, SIGUSR2, SIGWINCH};
use rustix::process::Pid;

use super::signals::{Set, Signal, Stop};
use super::witness::Witness;

/// Beside those that ask to stop. Job control is left out, so that dripline stops and goes on with
/// its process group.
const PASSED_ON: [i32; 6] = [SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGPWR];
/// Two signals to the group that come this close may be one to the witness.
const ECHO: Duration = Duration::from_millis(100);

/// From its start the signals wait in a queue. It must be made before any thread is.
pub(crate) struct Relay {
    set: Set,
    witness: Option<Arc<Witness>>,
}

/// The part of it that waits for signals.
pub(super) struct Listener {
    set: Set,
    witness: Option<Arc<Witness>>,
    last_to_group: Option<(Signal, Instant)>,
}

impl Relay {
    pub(crate) fn start() -> Self {
        // SAFETY: the default action is no handler. Were it ignored, the kernel would drop the status.
        unsafe { libc::signal(SIGCHLD, libc::SIG_DFL) };
        let all = Stop::SIGNALS.into_iter().chain(PASSED_ON).chain([SIGCHLD]);
        let set = Set::of(all.chain(libc::SIGRTMIN()..=libc::SIGRTMAX()));
        set.mask(libc::SIG_BLOCK);
        Self { set, witness: Witness::start().ok().map(Arc::new) }
    }

    pub(super) fn listener(&self) -> Listener {
        Listener { set: self.set, witness: self.witness.clone(), last_to_group: None }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.witness.iter().for_each(|witness| witness.dismiss());
    }
}

impl Listener {
    pub(super) fn next(&self, limit: Option<Duration>) -> Option<Signal> {
        self.set.next(limit)
    }

    /// Sends `signal` to `command`, which has not been waited for, unless that has it already.
    pub(super) fn pass_on(&mut self, signal: Signal, command: Pid) {
        let is_to_group = self.is_to_group(signal);
        let command = command.as_raw_pid();
        // SAFETY: they only ask. In a container, a group that began outside it is 0.
        let (group, own_group) = unsafe { (libc::getpgid(command), libc::getpgrp()) };
        let target = match signal.sender {
            Some(sender) if sender == command as u32 => return,
            _ if is_to_group && group == own_group => return,
            // Alone, it would have led the group that was meant.
            _ if is_to_group && group == command => -command,
            _ => command,
        };
        // SAFETY: it only sends a signal.
        unsafe { libc::kill(target, signal.number) };
    }

    fn is_to_group(&mut self, signal: Signal) -> bool {
        let is_witnessed =
            self.witness.as_ref().is_some_and(|witness| witness.has_had(signal.number));
        let is_echo =
            self.last_to_group.is_some_and(|(last, at)| last == signal && at.elapsed() < ECHO);
        if is_witnessed {
            self.last_to_group = Some((signal, Instant::now()));
        }
        match (signal.sender, signal.number) {
            // A terminal signals the whole process group, but hangs up on the session's leader.
            // SAFETY: they only ask.
            (None, SIGHUP) => unsafe { libc::getsid(0) != libc::getpid() },
            (None, number) => number != SIGALRM,
            (Some(_), number) => is_witnessed || (is_echo && Stop::SIGNALS.contains(&number)),
        }
    }
}
