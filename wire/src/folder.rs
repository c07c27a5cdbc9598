//! The names in a session's folder, and the variables that lead a process to it.
//!
//! Under `dripline run`, [`OUTPUT`] names the session's folder itself. Otherwise it names a folder
//! of the user's, which gets a session's folder for each format version, boot and user: stamps and
//! pids mean nothing after a reboot, and no user may write to another's rings.

use alloc::format;
use alloc::string::String;
use core::ffi::CStr;

use rustix::fs;
use rustix::io::Errno;

use crate::{VERSION, file};

/// The variable that names the folder.
pub const OUTPUT: &str = "DRIPLINE_OUTPUT";
/// The variable with the most that a session's folder may hold unread.
pub const SPOOL_LIMIT: &str = "DRIPLINE_SPOOL_LIMIT";
/// The variable with the names of the only programs to track.
pub const ONLY: &str = "DRIPLINE_ONLY";
/// The variable with the names of programs to leave out.
pub const SKIP: &str = "DRIPLINE_SKIP";
/// The variable that has each program start with tracking off.
pub const PAUSED: &str = "DRIPLINE_PAUSED";
/// The variable that asks for the stack of each release.
pub const FREE_STACKS: &str = "DRIPLINE_FREE_STACKS";
/// The variable that has a JVM collect garbage before its end and its snapshots.
pub const COLLECT_GARBAGE: &str = "DRIPLINE_COLLECT_GARBAGE";
/// The variable with the path of a hooks file.
pub const HOOKS: &str = "DRIPLINE_HOOKS";
/// The variable that leaves the heap and mappings out.
pub const TENSORS_ONLY: &str = "DRIPLINE_TENSORS_ONLY";
/// The variable that leaves tensor libraries alone.
pub const NO_TENSORS: &str = "DRIPLINE_NO_TENSORS";
/// The variable that leaves CUDA and HIP alone.
pub const NO_DEVICES: &str = "DRIPLINE_NO_DEVICES";
/// Leaves the frames of Java and Python code out of stacks.
pub const NO_MANAGED_FRAMES: &str = "DRIPLINE_NO_MANAGED_FRAMES";
/// The variable that leaves SIGSEGV, SIGBUS and SIGABRT alone.
pub const NO_CRASH_HANDLER: &str = "DRIPLINE_NO_CRASH_HANDLER";
/// The variable with the [`limits`](crate::limits).
pub const LIMIT: &str = "DRIPLINE_LIMIT";
/// The variable that has a call fail if it would cross one.
pub const ENFORCE_LIMITS: &str = "DRIPLINE_ENFORCE_LIMITS";
/// The variable with the mean number of bytes between two heap blocks that are recorded.
pub const SAMPLE: &str = "DRIPLINE_SAMPLE";

/// How the folder ends that `dripline attach` loads the library from. Such a copy waits for an order.
pub const ATTACHED_SUFFIX: &str = ".dripline-attach";
/// The socket at which the collector takes commands.
pub const CONTROL: &str = "control";
/// How the folder of a `dripline run` ends. A process that outlives the run must not make it anew.
pub const TEMPORARY_SUFFIX: &str = ".dripline-run";
/// How the name of any other session's folder starts.
pub const SPOOL_PREFIX: &str = "spool-";
/// The [`Session`](crate::Session)'s page.
pub const SESSION: &str = "session";
/// The [`Lab`](crate::lab::Lab) of a session that is profiled.
pub const LAB: &str = "lab";
/// How the name of a channel that is ready ends. Names sort by birth.
pub const CHANNEL_SUFFIX: &str = ".rings";
/// How the name of a module's copy ends.
pub const MODULE_SUFFIX: &str = ".module";

/// How the names of the sessions of this version and boot start. The user's id follows.
pub fn spool_prefix_of_this_boot() -> String {
    let mut id = [0; 8];
    let id = file::read_start(c"/proc/sys/kernel/random/boot_id", &mut id);
    let boot = id.and_then(|id| str::from_utf8(id).ok()).unwrap_or("unknown");
    format!("{SPOOL_PREFIX}v{VERSION}-{boot}-")
}

/// The name of the copy of a module, without [`MODULE_SUFFIX`].
pub fn module_name(build_id: &[u8], fingerprint: u64) -> String {
    let start = build_id.iter().take(16).fold(0, |id, &byte| id << 8 | u128::from(byte));
    format!("{:032x}", start ^ u128::from(fingerprint))
}

/// Tells a file from those that take its place, which often get its inode too. It is never 0.
pub fn fingerprint(file: &fs::Stat) -> u64 {
    let parts = [file.st_ino, file.st_size as u64, file.st_mtime as u64, file.st_mtime_nsec];
    let mix =
        |hash: u64, part: u64| (hash ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    parts.into_iter().fold(0, mix).max(1)
}

/// Gives `draft` the name `path` too, or instead, unless that is taken.
pub fn publish(draft: &CStr, path: &CStr) {
    // Some file systems lack links, and others this kind of renaming.
    if fs::link(draft, path).is_err_and(|error| error != Errno::EXIST) {
        let _ = fs::renameat_with(fs::CWD, draft, fs::CWD, path, fs::RenameFlags::NOREPLACE);
    }
}
