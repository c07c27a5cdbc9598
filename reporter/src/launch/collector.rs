//! Starts a `dripline collect` in the background, for a bare preload that a command asks about.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{fchdir, setsid};

use crate::collect::MemoryBudget;
use crate::running::{Running, Tracking, User, path_of};

/// It runs as the session's owner, and ends with the processes of the session's folder.
pub(crate) fn collector(process: &Running, tracking: &Tracking) -> io::Result<Child> {
    let output = File::open(path_of(&tracking.folder).join(".."))?;
    let mut command = Command::new("/proc/self/exe");
    command.arg0("dripline").args(["collect", "--once", "--config", "none"]);
    // Nobody watches over it, and it may run for weeks.
    command.args(["--memory-budget", &MemoryBudget::USUAL.0.to_string()]);
    match tracking.name.parent().filter(|_| tracking.is_near) {
        Some(folder) => command.arg(folder),
        // That path would end with the process, and the capture is written after it.
        None => command.args(["/proc/self/cwd", "--root", &format!("/proc/{}/root", process.pid)]),
    };
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let is_setting = |name: &str| name.starts_with("DRIPLINE_") || name == "LD_PRELOAD";
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_setting(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    let owner = User::owner_of(&tracking.folder.metadata()?);
    if owner.uid != User::own().uid {
        command.uid(owner.uid).gid(owner.gid).env_clear();
    }
    // SAFETY: both are plain system calls.
    unsafe { command.pre_exec(move || Ok(setsid().and_then(|_| fchdir(&output))?)) };
    command.spawn()
}
