//! Tells from a program's file whether the library can be preloaded into it.
//!
//! It runs in a `vfork` child, so it never allocates, leaves `errno` alone, and needs little stack.

mod elf;

use core::ffi::CStr;

use rustix::fd::{AsFd, BorrowedFd};
use rustix::fs::{self, Access, AtFlags, FileType, Mode, Stat};
use rustix::process::{getegid, geteuid, getgid, getuid};

use crate::file;

/// Why a program is not tracked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// It has no loader.
    Static = 1,
    /// It gains privileges, so the loader passes over `LD_PRELOAD`.
    Privileged,
    /// Its loader is musl's, which would refuse to start it with the library.
    Musl,
    /// It is 32-bit, or for another processor. Its loader would complain of the library.
    Foreign,
    /// The library or the session is out of its reach: it has another user, or another root.
    NoAccess,
    /// It was given a session of its own.
    OwnSession,
    /// The user left it out, or it is tracked in another user's session of the same folder.
    Unwanted,
    /// It has the runtime of a sanitizer, which fails unless it is the first library.
    Sanitizer,
}

impl Obstacle {
    pub(crate) fn from_number(number: u64) -> Option<Self> {
        use Obstacle::*;
        let all = [Static, Privileged, Musl, Foreign, NoAccess, OwnSession, Unwanted, Sanitizer];
        all.into_iter().find(|&each| each as u64 == number)
    }

    /// Whether the program would fail or complain if `LD_PRELOAD` named the library.
    pub fn refuses_library(self) -> bool {
        matches!(self, Self::Musl | Self::Foreign | Self::Sanitizer)
    }
}

/// The kernel reads this much of a script's first line, and follows so many interpreters.
const LINE: usize = 256;
const INTERPRETERS: usize = 5;
/// How many descriptors are searched for a program's own file.
const LOW_DESCRIPTORS: i32 = 32;

/// Whether the caller, with its effective ids, has these rights to `path`.
pub fn can_access(path: &CStr, rights: Access) -> bool {
    let flags = if getuid() == geteuid() { AtFlags::empty() } else { AtFlags::EACCESS };
    fs::accessat(fs::CWD, path, rights, flags).is_ok()
}

fn plain_file(path: &CStr) -> Option<Stat> {
    fs::stat(path).ok().filter(|file| FileType::from_raw_mode(file.st_mode).is_file())
}

/// The file that `execvp` would run for `name`, with `search` as `PATH`.
pub fn locate<'a>(name: &'a CStr, search: Option<&[u8]>, buffer: &'a mut [u8]) -> Option<&'a CStr> {
    if name.to_bytes().contains(&b'/') {
        return Some(name);
    }
    search.unwrap_or(b"/bin:/usr/bin").split(|&byte| byte == b':').find(|&folder| {
        let folder = if folder.is_empty() { b"." } else { folder };
        join(&[folder, b"/", name.to_bytes()], buffer)
            .is_some_and(|path| plain_file(path).is_some() && can_access(path, Access::EXEC_OK))
    })?;
    CStr::from_bytes_until_nul(buffer).ok()
}

/// `parts` as one C string in `buffer`, if they fit.
pub fn join<'a>(parts: &[&[u8]], buffer: &'a mut [u8]) -> Option<&'a CStr> {
    let mut places = buffer.iter_mut();
    for &byte in parts.iter().copied().flatten().chain(&[0]) {
        *places.next()? = byte;
    }
    CStr::from_bytes_until_nul(buffer).ok()
}

/// What keeps the library out of the program at `path`. `None` also if the file cannot tell.
pub fn obstacle(path: &CStr) -> Option<Obstacle> {
    let (mut start, mut interpreter) = ([0; LINE], [0; LINE]);
    let mut path = path;
    for _ in 0..=INTERPRETERS {
        let found = plain_file(path)?;
        let privileged = is_privileged(path, &found).then_some(Obstacle::Privileged);
        let hosts = already_open(&found);
        let own = hosts.is_none().then(|| file::open(path)).flatten();
        let Some(file) = hosts.or(own.as_ref().map(AsFd::as_fd)) else { return privileged };
        let Some(start) = file::read_at(file, 0, &mut start) else { return privileged };
        let Some(line) = start.strip_prefix(b"#!") else {
            return elf::obstacle(file, start).or(privileged);
        };
        let name = line.trim_ascii_start().split(|byte| b" \t\n".contains(byte)).next()?;
        path = join(&[name], &mut interpreter)?;
    }
    None
}

/// Whether the kernel would set `AT_SECURE`.
fn is_privileged(path: &CStr, file: &Stat) -> bool {
    let mode = Mode::from_raw_mode(file.st_mode);
    let user = if mode.contains(Mode::SUID) { file.st_uid } else { geteuid().as_raw() };
    let group =
        if mode.contains(Mode::SGID | Mode::XGRP) { file.st_gid } else { getegid().as_raw() };
    let has_capabilities = || fs::getxattr(path, c"security.capability", &mut [0u8; 0]).is_ok();
    (user, group) != (getuid().as_raw(), getgid().as_raw()) || (user != 0 && has_capabilities())
}

/// The last part of a path.
pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// The libraries in a value of `LD_PRELOAD`.
pub fn preloads(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|byte| b": ".contains(byte)).filter(|path| !path.is_empty())
}

/// What in a value of `LD_PRELOAD` keeps the library out of any program.
pub fn obstacle_in_preloads(value: &[u8]) -> Option<Obstacle> {
    preloads(value).map(file_name).any(is_sanitizer).then_some(Obstacle::Sanitizer)
}

/// Whether a library of this file name is the runtime of a sanitizer that replaces `malloc`.
fn is_sanitizer(name: &[u8]) -> bool {
    let name = name.strip_prefix(b"libclang_rt.").or(name.strip_prefix(b"lib")).unwrap_or_default();
    let kind = name.split(|byte| b".-".contains(byte)).next();
    matches!(kind, Some(b"asan" | b"hwasan" | b"lsan" | b"tsan"))
}

/// A descriptor that the process has for `file`. Closing another would drop its `fcntl` locks there,
/// which a script may hold on itself.
fn already_open(file: &Stat) -> Option<BorrowedFd<'static>> {
    // SAFETY: the descriptors are only asked and read, which fails harmlessly on one that is closed.
    let mut descriptors =
        (0..LOW_DESCRIPTORS).map(|number| unsafe { BorrowedFd::borrow_raw(number) });
    descriptors.find(|open| {
        fs::fstat(open).is_ok_and(|open| (open.st_dev, open.st_ino) == (file.st_dev, file.st_ino))
    })
}
