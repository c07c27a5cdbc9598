//! dripline's own limits. It inherits those that were meant for the command, and must not die of them.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Descriptors that are kept free for the files which are open only for a moment.
const SPARE_FILES: u64 = 16;

/// Raises the limits as far as they go. The command must have been started.
pub(crate) fn widen() {
    for resource in [Resource::Nofile, Resource::As] {
        let most = getrlimit(resource).maximum;
        let _ = setrlimit(resource, Rlimit { current: most, maximum: most });
    }
    if address_space().is_some() {
        // SAFETY: it only sets an option. Each further arena would reserve 64 MiB.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// Whether a file that has just been opened may stay open. It has the lowest number that was free.
pub(crate) fn may_keep(file: &impl AsRawFd) -> bool {
    getrlimit(Resource::Nofile)
        .current
        .is_none_or(|limit| file.as_raw_fd() as u64 + SPARE_FILES < limit)
}

/// The bytes of address space that are left, if there is a limit.
pub(crate) fn address_space() -> Option<u64> {
    let limit = getrlimit(Resource::As).current?;
    let pages = fs::read_to_string("/proc/self/statm")
        .ok()
        .and_then(|sizes| sizes.split(' ').next()?.parse::<u64>().ok());
    Some(limit.saturating_sub(pages.unwrap_or(0) * 4096))
}

/// Reads its own memory with one system call.
pub(crate) struct Gauge(Option<File>);

impl Gauge {
    pub(crate) fn new() -> Self {
        Self(File::open("/proc/self/statm").ok())
    }

    /// The bytes that it has in memory and that no file backs.
    pub(crate) fn in_use(&self) -> Option<u64> {
        let mut sizes = [0; 128];
        let length = self.0.as_ref()?.read_at(&mut sizes, 0).ok()?;
        let sizes = str::from_utf8(&sizes[..length]).ok()?;
        let mut pages = sizes.split(' ').skip(1).map(str::parse::<u64>);
        Some(pages.next()?.ok()?.saturating_sub(pages.next()?.ok()?) * 4096)
    }
}

/// That of this machine, or of this container.
pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

/// Returns freed memory to the kernel, so that another thread's arena can have it.
pub(crate) fn give_back() {
    // SAFETY: it touches only free chunks.
    unsafe { libc::malloc_trim(0) };
}
