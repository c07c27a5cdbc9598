//! A running process that the user has named by its id, and what `/proc` says of it.

mod tracking;
mod user;

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use wire::Identity;

use crate::scan::maps::Area;
use crate::text;
pub(crate) use tracking::Tracking;
pub(crate) use user::User;

pub(crate) struct Running {
    /// In this pid namespace.
    pub(crate) pid: u32,
    pub(crate) who: Who,
    /// Its effective ids.
    pub(crate) user: User,
    /// Its folder in `/proc`, which stays its own when its id goes to another.
    folder: File,
}

/// What tells a process from all others, in any pid namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Who {
    /// In its own namespace.
    pub(crate) pid: u32,
    pid_namespace: u64,
    start_time: u64,
}

impl Who {
    /// A process without `/proc` knows only its pid.
    pub(crate) fn is(self, identity: Identity) -> bool {
        let agrees = |own: u64, told: u64| told == 0 || told == own;
        identity.pid == self.pid
            && agrees(self.pid_namespace, identity.pid_namespace)
            && agrees(self.start_time, identity.start_time)
    }
}

/// The path through which an open file or folder is reached, whatever becomes of its name.
pub(crate) fn path_of(file: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// The words that follow `key` in a text like that of `proc_pid_status(5)`.
pub(crate) fn words<'a>(
    status: &'a str,
    key: &str,
) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
    let line = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
    line.unwrap_or_default().split_ascii_whitespace()
}

/// The last of them, as a number.
pub(crate) fn number(status: &str, key: &str) -> Option<u32> {
    words(status, key).next_back()?.parse().ok()
}

/// Whether `signal` is in such a set as `SigBlk`.
pub(crate) fn has_signal(status: &str, key: &str, signal: i32) -> bool {
    let set = words(status, key).next().and_then(|set| u64::from_str_radix(set, 16).ok());
    set.is_some_and(|set| set >> (signal - 1) & 1 == 1)
}

impl Running {
    /// Fails unless it runs, and is this user's or the user is root.
    pub(crate) fn open(pid: u32) -> Result<Self> {
        let gone =
            || anyhow!("there is no process {pid}; `dripline ps` lists those that are tracked");
        let folder = File::open(format!("/proc/{pid}")).map_err(|_| gone())?;
        let status = read(&path_of(&folder).join("status")).map_err(|_| gone())?;
        let leader = number(&status, "Tgid").ok_or_else(gone)?;
        ensure!(leader == pid, "{pid} is a thread of process {leader}; name that one");
        let effective = |key| words(&status, key).nth(1)?.parse().ok();
        let (uid, gid) = effective("Uid").zip(effective("Gid")).ok_or_else(gone)?;
        let own = User::own().uid;
        ensure!(
            own == 0 || own == uid,
            "process {pid} belongs to user {uid}; only that user and root may ask"
        );

        let who =
            Who { pid: number(&status, "NSpid").unwrap_or(pid), pid_namespace: 0, start_time: 0 };
        let mut process = Self { pid, who, user: User { uid, gid }, folder };
        ensure!(process.is_alive(), "process {pid} has ended, or is the kernel's");
        let stat = process.read("stat").map_err(|_| gone())?;
        process.who.start_time = Identity::start_time_in(stat.as_bytes()).ok_or_else(gone)?;
        let namespace =
            fs::metadata(process.path("ns/pid")).map_err(|it| process.unreadable(&it))?;
        process.who.pid_namespace = namespace.ino();
        Ok(process)
    }

    /// All that this user may look into.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.filter_map(|pid| Self::open(pid).ok())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        path_of(&self.folder).join(name)
    }

    /// The same for a file about its memory or its root, which a first thread that has ended lacks.
    pub(crate) fn living_path(&self, name: &str) -> PathBuf {
        self.path(&format!("task/{}/{name}", self.living_thread().unwrap_or(self.pid)))
    }

    pub(crate) fn read(&self, name: &str) -> io::Result<String> {
        read(&self.path(name))
    }

    pub(crate) fn threads(&self) -> Vec<u32> {
        let entries = fs::read_dir(self.path("task")).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    fn living_thread(&self) -> Option<u32> {
        let has_memory = |tid: &u32| {
            self.read(&format!("task/{tid}/status"))
                .is_ok_and(|it| words(&it, "VmRSS").next().is_some())
        };
        Some(self.pid).filter(has_memory).or_else(|| self.threads().into_iter().find(has_memory))
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.living_thread().is_some()
    }

    pub(crate) fn command(&self) -> Vec<String> {
        let line = read(&self.living_path("cmdline")).unwrap_or_default();
        line.trim_end_matches('\0').split('\0').map(String::from).collect()
    }

    /// In the order of their addresses.
    pub(crate) fn areas(&self) -> Result<Vec<Area>> {
        let maps = read(&self.living_path("maps")).map_err(|error| self.unreadable(&error))?;
        Ok(maps.lines().filter_map(Area::parse).collect())
    }

    /// The folder that it has for `/`.
    pub(crate) fn root(&self) -> Result<File> {
        File::open(self.living_path("root")).map_err(|error| self.unreadable(&error))
    }

    /// How it would name what the kernel lists as `name`. After a `chroot`, that starts with its root.
    pub(crate) fn own_name(&self, name: &str) -> PathBuf {
        let (name, root) = (PathBuf::from(name), fs::read_link(self.living_path("root")));
        let below = root.ok().and_then(|root| Some(name.strip_prefix(root).ok()?.to_owned()));
        below.map_or(name, |below| PathBuf::from("/").join(below))
    }

    pub(crate) fn unreadable(&self, error: &io::Error) -> anyhow::Error {
        let pid = self.pid;
        match error.kind() {
            _ if !self.is_alive() => anyhow!("process {pid} has ended"),
            io::ErrorKind::PermissionDenied => anyhow!(
                "cannot look into process {pid}: it is another user's, has changed its user, or may not be dumped; that takes CAP_SYS_PTRACE, as root has it outside a container"
            ),
            _ => anyhow!("cannot look into process {pid}: {}", text::cause(error)),
        }
    }
}

fn read(path: &std::path::Path) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(4096);
    File::open(path)?.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
