//! What this process inherited and then changed, so that the command can inherit it unchanged.
//!
//! It is noted before `main`, since Rust's runtime ignores SIGPIPE and opens `/dev/null` on any
//! standard descriptor that is closed.

use std::sync::OnceLock;
use std::{io, mem, ptr};

const CHANGED_SIGNALS: [i32; 2] = [libc::SIGPIPE, libc::SIGCHLD];

struct Inherited {
    mask: libc::sigset_t,
    is_ignored: [bool; 2],
    is_closed: [bool; 3],
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

#[ctor::ctor(unsafe)]
fn note() {
    // SAFETY: these calls only read the process's state, into structures for which zero is valid.
    INHERITED.get_or_init(|| unsafe {
        let mut mask = mem::zeroed();
        libc::sigprocmask(libc::SIG_BLOCK, ptr::null(), &raw mut mask);
        Inherited {
            mask,
            is_ignored: CHANGED_SIGNALS.map(is_ignored),
            is_closed: [0, 1, 2].map(|fd| libc::fcntl(fd, libc::F_GETFD) == -1),
        }
    });
}

pub(super) fn is_ignored(signal: i32) -> bool {
    // SAFETY: it only reads the action, into a structure for which zero is valid.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Runs in the child, between `fork` and `exec`.
pub(super) fn restore() -> io::Result<()> {
    let inherited = INHERITED.get().ok_or(io::ErrorKind::Unsupported)?;
    // SAFETY: no handler is installed, and nothing in the child uses the descriptors before `exec`.
    unsafe {
        for (signal, is_ignored) in CHANGED_SIGNALS.into_iter().zip(inherited.is_ignored) {
            libc::signal(signal, if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL });
        }
        for (fd, _) in (0..).zip(inherited.is_closed).filter(|&(_, is_closed)| is_closed) {
            libc::close(fd);
        }
        libc::sigprocmask(libc::SIG_SETMASK, &raw const inherited.mask, ptr::null_mut());
    }
    Ok(())
}
