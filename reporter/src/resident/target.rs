//! Finds a process in `/proc`, and makes sure that what is read there is of one address space.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{Dir, Mode, OFlags, openat};
use wire::{Identity, stat_field};

pub(crate) struct Target {
    identity: Identity,
    /// Its pid in this `/proc`, once that is known.
    pub(super) pid: Option<u32>,
    is_near: bool,
    /// Where its first stack starts, which an `exec` moves.
    stack: Option<u64>,
}

/// The folder of a process or of a thread. It stays theirs when their id goes to another.
pub(super) struct Folder(File);

/// Bytes, as `proc_pid_status(5)` gives them to anybody.
pub(crate) struct Status {
    pub(crate) resident: u64,
    pub(crate) files: u64,
    pub(crate) peak: u64,
    pub(crate) swap: u64,
    pub(crate) threads: u64,
}

fn gone() -> io::Error {
    io::ErrorKind::NotFound.into()
}

/// What follows `key` on the line that starts with it.
pub(super) fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(key))
}

/// The bytes in a text like " 12 kB".
pub(super) fn kilobytes(text: &str) -> Option<u64> {
    text.trim().strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)
}

impl Folder {
    pub(super) fn of(pid: u32) -> io::Result<Self> {
        File::open(format!("/proc/{pid}")).map(Self)
    }

    pub(super) fn open(&self, name: &str) -> io::Result<File> {
        Ok(openat(&self.0, name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?.into())
    }

    pub(super) fn read(&self, name: &str) -> io::Result<String> {
        let mut text = Vec::with_capacity(4096);
        // Through `take`, it does not ask for a size that such a file does not have.
        self.open(name)?.take(u64::MAX).read_to_end(&mut text)?;
        Ok(String::from_utf8_lossy(&text).into())
    }

    /// `None` once it has no memory.
    fn status(&self) -> Option<Status> {
        let text = self.read("status").ok()?;
        let bytes = |key| kilobytes(field(&text, key)?);
        Some(Status {
            resident: bytes("VmRSS:")?,
            files: bytes("RssFile:").unwrap_or(0),
            peak: bytes("VmHWM:").unwrap_or(0),
            swap: bytes("VmSwap:").unwrap_or(0),
            threads: field(&text, "Threads:")
                .and_then(|count| count.trim().parse().ok())
                .unwrap_or(1),
        })
    }

    /// That of a thread which still runs. The first thread's files are empty once it has ended.
    fn survivor(&self) -> Option<(Self, Status)> {
        Dir::read_from(self.open("task").ok()?.as_fd()).ok()?.flatten().find_map(|thread| {
            let tid: u32 = thread.file_name().to_str().ok()?.parse().ok()?;
            let folder = Self(self.open(&format!("task/{tid}")).ok()?);
            folder.status().map(|status| (folder, status))
        })
    }
}

impl Target {
    /// `is_near` is whether it is in the collector's pid namespace.
    pub(crate) fn new(identity: Identity, is_near: bool) -> Self {
        Self { identity, pid: None, is_near, stack: None }
    }

    /// Fails with `NotFound` if it is not there, or no longer.
    pub(super) fn open(&mut self) -> io::Result<(Folder, Status)> {
        let folder = match self.pid {
            Some(pid) => self.checked(pid)?,
            None => {
                let (pid, folder) = self.search()?;
                self.pid = Some(pid);
                folder
            }
        };
        match folder.status() {
            Some(status) => Ok((folder, status)),
            None => folder.survivor().ok_or_else(gone),
        }
    }

    /// Its pid in this `/proc`, and the folder of its threads.
    pub(crate) fn tasks(&self) -> io::Result<(u32, File)> {
        let (pid, folder) = self.search()?;
        Ok((pid, folder.open("task")?))
    }

    /// The folder of `pid`, if that began when the process did.
    fn checked(&self, pid: u32) -> io::Result<Folder> {
        let folder = Folder::of(pid)?;
        let began = Identity::start_time_in(folder.read("stat")?.as_bytes());
        (began == Some(self.identity.start_time)).then_some(folder).ok_or_else(gone)
    }

    /// A process of a namespace below this one has another pid here.
    fn search(&self) -> io::Result<(u32, Folder)> {
        let Identity { pid: own_pid, pid_namespace, .. } = self.identity;
        if self.is_near {
            return Ok((own_pid, self.checked(own_pid)?));
        }
        let is_inside = |pid: &u32| {
            fs::metadata(format!("/proc/{pid}/ns/pid")).is_ok_and(|ns| ns.ino() == pid_namespace)
        };
        let pids = fs::read_dir("/proc")?.flatten();
        let pids = pids.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let found = pids.filter(is_inside).find_map(|pid| {
            let folder = self.checked(pid).ok()?;
            let status = folder.read("status").ok()?;
            let innermost = field(&status, "NSpid:")?.split_whitespace().last()?;
            (innermost.parse() == Ok(own_pid)).then_some((pid, folder))
        });
        found.ok_or_else(gone)
    }

    /// Fails unless `folder` still has the address space of the first sample.
    pub(super) fn confirm(&mut self, folder: &Folder) -> io::Result<()> {
        const SIZE: usize = 23;
        const STACK: usize = 28;
        let stat = folder.read("stat")?;
        let number =
            |field| stat_field(stat.as_bytes(), field)?.parse().ok().filter(|&n| n != 0u64);
        // One who may not trace the process is not told of its stack.
        let is_same = number(STACK).is_none_or(|stack| *self.stack.get_or_insert(stack) == stack);
        number(SIZE).filter(|_| is_same).map(drop).ok_or_else(gone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_process_under_the_pid_and_another_address_space_are_refused() {
        let start_time = Identity::start_time_in(&fs::read("/proc/self/stat").unwrap()).unwrap();
        let own = Identity { pid: std::process::id(), start_time, ..Identity::default() };
        let mut target = Target::new(own, true);
        let (folder, status) = target.open().unwrap();
        assert!(status.resident > status.files && status.files > 0);
        target.confirm(&folder).unwrap();
        target.stack = target.stack.map(|stack| stack + 4096);
        assert!(target.confirm(&folder).is_err());
        assert!(Target::new(Identity { start_time: start_time - 1, ..own }, true).open().is_err());
    }
}
