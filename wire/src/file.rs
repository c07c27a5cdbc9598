//! Reads files without allocating, and without a trace in `errno`.

use core::ffi::CStr;

use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{CWD, Mode, OFlags};

/// Through `openat`, as libc does: a seccomp filter may forbid the older call.
pub(crate) fn open(path: &CStr) -> Option<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
    rustix::fs::openat(CWD, path, flags, Mode::empty()).ok()
}

/// What one read at `offset` gives.
pub(crate) fn read_at<'a>(file: BorrowedFd, offset: u64, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let length = rustix::io::pread(file, &mut *buffer, offset).ok()?;
    buffer.get(..length)
}

pub(crate) fn read_start<'a>(path: &CStr, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    read_at(open(path)?.as_fd(), 0, buffer)
}
