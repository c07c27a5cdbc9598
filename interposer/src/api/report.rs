//! `dripline_report`. The collector renders it, and the host fetches and writes it piece by piece:
//! a collector may have other rights, another root and another standard error than the program.

use core::ffi::CStr;
use core::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fd::{AsFd, BorrowedFd};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;
use wire::{Booth, Code, Topic};

use super::asking::ask_number;
use super::booth::{ask, doze, fail, fail_with};
use super::names::Names;
use crate::arch::export;
use crate::os;

const POLL: Duration = Duration::from_millis(2);

export!("dripline_report", |format, view, path, _| {
    // SAFETY: `dripline.h` asks for C strings or null.
    let (names, path) = unsafe {
        (Names::of(&[format, view]), (path != 0).then(|| CStr::from_ptr(path as *const _)))
    };
    report(&names, path).err().unwrap_or(Code::OK).0 as usize
});

fn report(names: &Names, path: Option<&CStr>) -> Result<(), Code> {
    let ticket = patiently(|| ask_number(Topic::Report, names))?;
    // A thread may have little stack.
    let mut room = Vec::new();
    room.try_reserve_exact(Booth::BYTES).map_err(|_| fail(Code::FAILED, c"no memory is left"))?;
    // The first piece comes before the file is opened, so that a failure leaves that as it was.
    patiently(|| fetch(ticket, &mut room))?;
    let failure = |errno| cannot_write(path.unwrap_or(c"standard error"), errno);
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC | OFlags::CLOEXEC | OFlags::NOCTTY;
    let open =
        |path| rustix::io::retry_on_intr(|| fs::openat(fs::CWD, path, flags, Mode::from(0o666)));
    let file = path.map(open).transpose().map_err(failure)?;
    // SAFETY: it is only written to, and a closed one gives an error.
    let stderr = unsafe { BorrowedFd::borrow_raw(libc::STDERR_FILENO) };
    while !room.is_empty() {
        write_all(file.as_ref().map_or(stderr, AsFd::as_fd), &room).map_err(failure)?;
        fetch(ticket, &mut room)?;
    }
    Ok(())
}

pub(super) fn patiently<T>(mut attempt: impl FnMut() -> Result<T, Code>) -> Result<T, Code> {
    loop {
        match attempt() {
            Err(Code::LATER) => doze(POLL),
            outcome => return outcome,
        }
    }
}

/// `piece` has room for any.
fn fetch(ticket: u64, piece: &mut Vec<u8>) -> Result<(), Code> {
    piece.clear();
    let keep = |booth: &Booth| booth.value().for_each(|byte| piece.push(byte));
    match ask(Topic::Piece, ticket, &Names::NONE, keep) {
        Code::OK => Ok(()),
        code => Err(code),
    }
}

fn write_all(file: BorrowedFd, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match os::write_quietly(file, bytes) {
            Ok(0) => return Err(Errno::IO),
            Ok(written) => bytes = bytes.get(written..).unwrap_or_default(),
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&file, PollFlags::OUT)], None),
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}

/// libc's own words for the cause may take a lock, or memory.
fn cannot_write(path: &CStr, errno: Errno) -> Code {
    let cause = match errno {
        Errno::NOENT | Errno::NOTDIR => "its folder does not exist",
        Errno::ACCESS | Errno::PERM | Errno::ROFS => "permission denied",
        Errno::ISDIR => "it is a folder",
        Errno::NOSPC | Errno::DQUOT | Errno::FBIG => "there is no room",
        Errno::BADF | Errno::PIPE => "it is closed",
        _ => "errno ",
    };
    let number = errno.raw_os_error();
    let digits = [100, 10, 1].into_iter().filter(|&unit| cause.ends_with(' ') && unit <= number);
    let digits = digits.map(|unit| b'0' + (number / unit % 10) as u8);
    let parts = [b"cannot write ", path.to_bytes(), b": ", cause.as_bytes()];
    fail_with(Code::FAILED, parts.into_iter().flatten().copied().chain(digits))
}
