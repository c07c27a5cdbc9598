//! Gives the terminal to a command that makes a process group of its own, as `timeout` does.
//!
//! Alone it would have led the foreground group already. Under dripline it moves to the background,
//! and would be stopped when it reads.

use std::fs::File;
use std::os::fd::AsRawFd;

use rustix::fs::{FileType, fstat};

use super::signals::Set;

pub(super) struct Terminal {
    file: File,
    command: libc::pid_t,
    is_lent: bool,
}

impl Terminal {
    /// The terminal, if dripline leads a job of its own there. In a pipeline, the others may need it.
    pub(super) fn for_command(command: libc::pid_t) -> Option<Self> {
        let is_pipe = |found: rustix::io::Result<rustix::fs::Stat>| {
            found.is_ok_and(|found| FileType::from_raw_mode(found.st_mode).is_fifo())
        };
        // SAFETY: they only ask.
        let leads = unsafe { libc::getpgrp() == libc::getpid() };
        let is_alone =
            leads && !is_pipe(fstat(std::io::stdout())) && !is_pipe(fstat(std::io::stderr()));
        let file = is_alone.then(|| File::open("/dev/tty").ok()).flatten()?;
        // Or taking the terminal back would stop dripline.
        Set::of([libc::SIGTTOU]).mask(libc::SIG_BLOCK);
        Some(Self { file, command, is_lent: false })
    }

    /// Makes `to` the foreground group, if `from` is that now.
    fn pass(&self, from: libc::pid_t, to: libc::pid_t) -> bool {
        let file = self.file.as_raw_fd();
        // SAFETY: the descriptor is open.
        unsafe { libc::tcgetpgrp(file) == from && libc::tcsetpgrp(file, to) == 0 }
    }

    /// Lends it, if the command now leads a group. The command has not been waited for.
    pub(super) fn follow(&mut self) {
        // SAFETY: the first two only ask, and the third wakes whoever has tried the terminal meanwhile.
        unsafe {
            if libc::getpgid(self.command) == self.command
                && self.pass(libc::getpgrp(), self.command)
            {
                self.is_lent = true;
                libc::kill(-self.command, libc::SIGCONT);
            }
        }
    }

    pub(super) fn take_back(&mut self) -> bool {
        // SAFETY: it only asks.
        std::mem::take(&mut self.is_lent) && self.pass(self.command, unsafe { libc::getpgrp() })
    }

    /// After Ctrl-Z has stopped the command: stops too, so that the shell learns of it, and then
    /// goes on with the command.
    pub(super) fn stop_too(&mut self) {
        if self.take_back() {
            // SAFETY: they only send signals.
            unsafe {
                libc::raise(libc::SIGTSTP);
                libc::kill(-self.command, libc::SIGCONT);
            }
        }
    }
}
