//! Reads files without allocating, and without a trace in `errno`.

use core::ffi::CStr;

use rustix::fd::OwnedFd;
use rustix::fs::{Mode, OFlags};

pub(crate) fn open(path: &CStr) -> Option<OwnedFd> {
    rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty()).ok()
}

/// What one read at `offset` gives.
pub(crate) fn read_at<'a>(file: &OwnedFd, offset: u64, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let length = rustix::io::pread(file, &mut *buffer, offset).ok()?;
    buffer.get(..length)
}

pub(crate) fn read_start<'a>(path: &CStr, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    read_at(&open(path)?, 0, buffer)
}
