//! Tells from a program's file whether the library can be preloaded into it.
//!
//! It runs in a `vfork` child, so it never allocates, leaves `errno` alone, and needs little stack.

use core::ffi::CStr;

use rustix::fd::OwnedFd;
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
}

impl Obstacle {
    pub(crate) fn from_number(number: u64) -> Option<Self> {
        use Obstacle::*;
        let all = [Static, Privileged, Musl, Foreign, NoAccess, OwnSession, Unwanted];
        all.into_iter().find(|&each| each as u64 == number)
    }

    /// Whether the program would fail or complain if `LD_PRELOAD` named the library.
    pub fn refuses_library(self) -> bool {
        matches!(self, Self::Musl | Self::Foreign)
    }
}

/// The kernel reads this much of a script's first line, and follows so many interpreters.
const LINE: usize = 256;
const INTERPRETERS: usize = 5;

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
        let is_privileged = is_privileged(path, &plain_file(path)?);
        let Some(file) = file::open(path) else {
            return is_privileged.then_some(Obstacle::Privileged);
        };
        let start = file::read_at(&file, 0, &mut start)?;
        let Some(line) = start.strip_prefix(b"#!") else {
            return of_elf(&file, start).or(is_privileged.then_some(Obstacle::Privileged));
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

fn of_elf(file: &OwnedFd, header: &[u8]) -> Option<Obstacle> {
    const CLASS_64: u64 = 2;
    const PT_INTERP: u64 = 3;
    let number = |bytes: &[u8], at: usize, length: usize| {
        Some(bytes.get(at..at + length)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
    };
    header.strip_prefix(b"\x7fELF")?;
    if (number(header, 4, 1)?, number(header, 18, 2)?) != (CLASS_64, crate::arch::ELF_MACHINE) {
        return Some(Obstacle::Foreign);
    }
    let (first, size, count) =
        (number(header, 32, 8)?, number(header, 54, 2)?, number(header, 56, 2)?);
    let mut buffer = [0; LINE];
    for index in 0..count {
        let segment = file::read_at(file, first.checked_add(index * size)?, &mut buffer)?;
        if number(segment, 0, 4)? == PT_INTERP {
            let loader = file::read_at(file, number(segment, 8, 8)?, &mut buffer)?;
            let loader = CStr::from_bytes_until_nul(loader).ok()?.to_bytes();
            let name = loader.rsplit(|&byte| byte == b'/').next()?;
            return name.starts_with(b"ld-musl").then_some(Obstacle::Musl);
        }
    }
    Some(Obstacle::Static)
}
