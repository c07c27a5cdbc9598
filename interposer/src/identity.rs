//! Finds out who a new address space is, and whether the user wants it tracked.

use core::ffi::CStr;

use wire::{Identity, Ticks};

use crate::{os, settings};

/// `fork` is the parent, and the serial of its record.
pub(crate) fn identify(born: Ticks, fork: Option<(Identity, u64)>, arguments: &[u8]) -> Identity {
    let parent = fork.map(|(parent, _)| parent);
    let parent_pid = os::parent_pid();
    // After a `chroot` there may be no `/proc`. The first process of a namespace sees no parent.
    let inherited = parent.filter(|_| parent_pid != 0).map_or(0, |parent| parent.pid_namespace);
    let (is_left_out, is_skipped) =
        parent.map_or_else(|| choose(arguments), |parent| (parent.is_left_out, parent.is_skipped));
    Identity {
        pid: os::pid(),
        parent_pid,
        pid_namespace: rustix::fs::stat(c"/proc/self/ns/pid").map_or(inherited, |own| own.st_ino),
        start_time: os::start_time().unwrap_or(0),
        born,
        forked_from: fork.map(|(parent, serial)| (parent.born, serial)),
        is_left_out,
        is_skipped,
        ..Identity::default()
    }
}

/// Whether this program is left out, and whether by name: the one that it was given, or run by.
fn choose(arguments: &[u8]) -> (bool, bool) {
    let first = arguments.split(|&byte| byte == 0).next();
    // SAFETY: the kernel gives every process the path of its `exec`, as a C string.
    let path = unsafe {
        (libc::getauxval(libc::AT_EXECFN) as *const libc::c_char)
            .as_ref()
            .map(|path| CStr::from_ptr(path))
    };
    let names = [first.unwrap_or_default(), path.unwrap_or_default().to_bytes()];
    let choice = settings::get().map(|settings| settings.choice()).unwrap_or_default();
    (!choice.takes(&names), choice.skips(&names))
}
