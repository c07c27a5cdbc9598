//! Tells a signal that was sent to dripline alone from one that the command has had too.
//!
//! The kernel does not say which it is. So a small process stands in the same process group and
//! control group, with the same signals blocked, and is asked whether it got that signal as well.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::ptr;
use std::time::Duration;

use libc::{SIGABRT, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::signals::Set;

/// A service manager sends these to one process after the other, so the witness waits longer for them.
const STOPPING: [i32; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGTERM];
const STOPPING_WAIT: Duration = Duration::from_millis(20);
const OTHER_WAIT: Duration = Duration::from_millis(1);

pub(super) struct Witness {
    socket: UnixStream,
    pid: libc::pid_t,
}

impl Witness {
    /// It must be started with the signals blocked, and before any thread is.
    pub(super) fn start() -> io::Result<Self> {
        let (socket, far_end) = UnixStream::pair()?;
        socket.set_read_timeout(Some(Duration::from_secs(1)))?;
        // SAFETY: the process has one thread.
        match unsafe { libc::fork() } {
            ..0 => Err(io::Error::last_os_error()),
            0 => {
                drop(socket);
                serve(far_end)
            }
            pid => Ok(Self { socket, pid }),
        }
    }

    /// Whether it has had `signal` since it was last asked.
    pub(super) fn has_had(&self, signal: i32) -> bool {
        let mut answer = [0; 2];
        (&self.socket)
            .write_all(&[signal as u8])
            .and_then(|()| (&self.socket).read_exact(&mut answer))
            .is_ok()
            && answer == [signal as u8, 1]
    }

    /// Ends it, and leaves no zombie for a container's first process.
    pub(super) fn dismiss(&self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        // SAFETY: nothing is written. If another thread has waited for it, this fails.
        unsafe { libc::waitpid(self.pid, ptr::null_mut(), 0) };
    }
}

fn serve(mut socket: UnixStream) -> ! {
    // Under another name, since `pkill dripline` must not look like a signal to the group.
    let _ = rustix::thread::set_name(c"signal-witness");
    // SAFETY: the descriptors are used no more.
    (0..3).filter(|&fd| fd != socket.as_raw_fd()).for_each(|fd| _ = unsafe { libc::close(fd) });
    let mut question = [0];
    while socket.read_exact(&mut question).is_ok() {
        let signal = i32::from(question[0]);
        let limit = if STOPPING.contains(&signal) { STOPPING_WAIT } else { OTHER_WAIT };
        let has_had = Set::of([signal]).next(Some(limit)).is_some();
        let _ = socket.write_all(&[question[0], has_had.into()]);
    }
    // SAFETY: it has nothing to flush, and the parent's exit handlers are not its own.
    unsafe { libc::_exit(0) }
}
