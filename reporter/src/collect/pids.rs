//! Asks the kernel which processes are still there.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hashbrown::HashSet;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open, test_kill_process};

/// Whether no process of this namespace has the pid, or only a zombie.
pub(super) fn is_gone(pid: u32) -> bool {
    let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) else { return false };
    match pidfd_open(pid, PidfdFlags::empty()) {
        Ok(process) => {
            poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
        }
        Err(_) => test_kill_process(pid) == Err(Errno::SRCH),
    }
}

fn namespace_of(process: &Path) -> Option<u64> {
    fs::metadata(process.join("ns/pid")).ok().map(|namespace| namespace.ino())
}

/// The inode of this process's pid namespace; 0 without `/proc`, as in the host.
pub(super) fn own_namespace() -> u64 {
    namespace_of("/proc/self".as_ref()).unwrap_or(0)
}

/// The pid namespaces that have a process in them.
pub(super) fn namespaces() -> HashSet<u64> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.filter_map(|process| namespace_of(&process.path())).collect()
}
