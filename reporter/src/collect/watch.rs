//! Asks the kernel whether a process is still there, and how it ended.

use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open, test_kill_process};
use wire::{Identity, stat_field};

use super::events::Common;
use super::folder::Folder;
use super::store::Store;
use crate::capture::Ending;
use crate::room;

/// The inode of this process's pid namespace; 0 without `/proc`, as in the host.
pub(super) fn own_namespace() -> u64 {
    fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino())
}

/// The way to learn of one process's end.
pub(super) enum Watch {
    Gone,
    Handle(OwnedFd),
    /// Before Linux 5.3 there are no handles, and descriptors may be scarce.
    Pid(Pid),
    /// A pid of another namespace means nothing here.
    Lock,
    /// Only the process itself can tell.
    Blind,
}

impl Watch {
    pub(super) fn of(identity: Identity, store: &Store, folder: &Folder, common: &Common) -> Self {
        let (has_lock, is_near) =
            (store.has_lock(), identity.pid_namespace == common.own_namespace);
        // A spool may be old enough for its pids to be another's by now, or a copy with no lock.
        let is_stale = || {
            let is_same = stat_of(identity.pid)
                .filter(|_| is_near && identity.start_time != 0)
                .map(|stat| Identity::start_time_in(&stat) == Some(identity.start_time));
            if has_lock {
                is_same != Some(true) && !store.is_mapped()
            } else {
                is_same == Some(false)
            }
        };
        if !folder.is_of_this_boot || (!folder.is_temporary() && is_stale()) {
            return Self::Gone;
        }
        // An attached process lets go of its lock when it is left, and runs on.
        let known = common.modules.home.as_ref().and_then(|home| home.pid);
        match known
            .or(is_near.then_some(identity.pid))
            .and_then(|pid| Pid::from_raw(pid.try_into().ok()?))
        {
            Some(pid) => match pidfd_open(pid, PidfdFlags::empty()) {
                Ok(handle) if room::may_keep(&handle) => Self::Handle(handle),
                Err(Errno::SRCH) => Self::Gone,
                _ => Self::Pid(pid),
            },
            None if has_lock => Self::Lock,
            None => Self::Blind,
        }
    }

    /// How it ended, if it has. `has_exited` is whether it has said so itself.
    pub(super) fn ending(
        &self,
        identity: Identity,
        store: &Store,
        has_exited: bool,
    ) -> Option<Ending> {
        let (is_gone, status) = match self {
            Self::Gone => (true, None),
            Self::Handle(handle) => {
                let is_gone =
                    poll(&mut [PollFd::new(handle, PollFlags::IN)], Some(&Timespec::default()))
                        == Ok(1);
                (
                    is_gone,
                    is_gone.then(|| of_zombie(identity).or_else(|| of_reaped(handle))).flatten(),
                )
            }
            Self::Pid(pid) => (
                has_exited && of_zombie(identity).is_some()
                    || test_kill_process(*pid) == Err(Errno::SRCH),
                None,
            ),
            Self::Lock => (!store.is_mapped(), None),
            Self::Blind => (has_exited, None),
        };
        is_gone.then(|| status.map_or(Ending::Ended, Ending::of_wait_status))
    }
}

fn stat_of(pid: u32) -> Option<Vec<u8>> {
    fs::read(format!("/proc/{pid}/stat")).ok()
}

/// The status of a process that nobody has waited for yet: field 52 in `proc_pid_stat(5)`.
fn of_zombie(identity: Identity) -> Option<i32> {
    let stat = stat_of(identity.pid)
        .filter(|stat| Identity::start_time_in(stat) == Some(identity.start_time))?;
    let field = |number| stat_field(&stat, number);
    // To one who may not trace the process it shows as 0, and so does field 35.
    (field(3) == Some("Z") && field(35) != Some("0")).then(|| field(52)?.parse().ok())?
}

/// The status of a process that has been waited for. The kernel keeps it from 6.15 on.
fn of_reaped(handle: &OwnedFd) -> Option<i32> {
    // SAFETY: zero is a valid `pidfd_info`, and the request names that structure's size.
    let info = unsafe {
        let mut info: libc::pidfd_info = std::mem::zeroed();
        info.mask = libc::PIDFD_INFO_EXIT.into();
        (libc::ioctl(handle.as_raw_fd(), libc::PIDFD_GET_INFO, &raw mut info) == 0).then_some(info)
    }?;
    (info.mask & u64::from(libc::PIDFD_INFO_EXIT) != 0).then_some(info.exit_code)
}
