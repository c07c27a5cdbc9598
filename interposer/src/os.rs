//! Small services of the kernel. All are raw system calls: they leave `errno` alone, are no
//! cancellation points, and do not run the host's own wrappers.

use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicU64;

use rustix::fd::AsFd;
use rustix::io::Errno;
use rustix::mm::{self, MapFlags, ProtFlags};

use crate::arch;

pub(crate) const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

const HUGE_PAGE: usize = 2 << 20;

/// Fresh memory, all zero.
pub(crate) fn map(bytes: usize) -> Option<NonNull<u8>> {
    // SAFETY: the kernel chooses the address, so nothing is replaced.
    let memory =
        unsafe { mm::mmap_anonymous(ptr::null_mut(), bytes, READ_WRITE, MapFlags::PRIVATE) };
    if bytes >= HUGE_PAGE {
        // Large tables are probed at random, and would miss the TLB on most probes.
        // SAFETY: it is only advice, on memory that nobody uses yet.
        let _ = unsafe { mm::madvise(memory.ok()?, bytes, mm::Advice::LinuxHugepage) };
    }
    NonNull::new(memory.ok()?.cast())
}

/// # Safety
/// The memory is dripline's, and nothing uses it any more.
pub(crate) unsafe fn unmap(start: *const u8, bytes: usize) {
    // SAFETY: the caller's promise. A failure only leaves the memory mapped.
    let _ = unsafe { mm::munmap(start.cast_mut().cast(), bytes) };
}

/// Maps the start of a file that another process maps too.
pub(crate) fn map_shared(file: impl AsFd, words: usize) -> Result<&'static [AtomicU64], Errno> {
    // SAFETY: the kernel chooses the address. Any bits are valid atomics, whoever writes them.
    unsafe {
        let start = mm::mmap(ptr::null_mut(), words * 8, READ_WRITE, MapFlags::SHARED, file, 0)?;
        let _ = mm::madvise(start, words * 8, mm::Advice::LinuxDontDump);
        Ok(core::slice::from_raw_parts(start.cast(), words))
    }
}

/// Whether the eight bytes at `address` can be read.
pub(crate) fn is_readable(address: u64) -> bool {
    // SAFETY: nothing is written. The kernel reads the new mask before it refuses the bad `how`.
    address != 0
        && unsafe { arch::sigprocmask(-1, address as usize, 0) } == -i64::from(libc::EINVAL)
}

/// Gives unused pages of a sparse file their memory, and spoils the first word of each. The kernel
/// does the write, so a full file system is an error here instead of a SIGBUS later.
pub(crate) fn back(words: &[AtomicU64]) -> bool {
    words.iter().step_by(arch::PAGE / 8).all(|word| {
        // SAFETY: the word is an atomic that nobody uses yet. The mask does not change.
        unsafe { arch::sigprocmask(libc::SIG_BLOCK, 0, word.as_ptr() as usize) == 0 }
    })
}

/// Runs `job` where no signal handler can interrupt it.
pub(crate) fn without_signals<T>(job: impl FnOnce() -> T) -> T {
    // A sandbox may emulate system calls in its SIGSYS handler; blocked, that signal would kill.
    let all: u64 = !(1 << (libc::SIGSYS - 1));
    let mut old: u64 = 0;
    // SAFETY: the kernel writes to `old` alone.
    let blocked = unsafe {
        arch::sigprocmask(libc::SIG_BLOCK, &raw const all as usize, &raw mut old as usize)
    };
    let result = job();
    if blocked == 0 {
        // SAFETY: nothing is written.
        unsafe { arch::sigprocmask(libc::SIG_SETMASK, &raw const old as usize, 0) };
    }
    result
}

pub(crate) fn pid() -> u32 {
    rustix::process::getpid().as_raw_pid() as u32
}

pub(crate) fn tid() -> u32 {
    rustix::thread::gettid().as_raw_pid() as u32
}

/// Lets the other threads run for a moment.
pub(crate) fn nap() {
    let _ = rustix::thread::nanosleep(&rustix::thread::Timespec { tv_sec: 0, tv_nsec: 50_000 });
}

/// The whole of a small file of `/proc`, up to `limit` bytes.
pub(crate) fn read_file(path: &core::ffi::CStr, limit: usize) -> Option<Vec<u8>> {
    use rustix::fs::{Mode, OFlags};
    let file = rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut content = Vec::new();
    while content.len() < limit {
        let length = content.len();
        content.try_reserve(arch::PAGE).ok()?;
        content.resize(length + arch::PAGE, 0);
        let read = rustix::io::read(&file, content.get_mut(length..)?).ok()?;
        content.truncate(length + read);
        if read == 0 {
            break;
        }
    }
    Some(content)
}

/// When the process began, in the kernel's ticks. `exec` does not change it.
pub(crate) fn start_time() -> Option<u64> {
    let status = read_file(c"/proc/self/stat", arch::PAGE)?;
    // It is field 22. The second is the command's name, in parentheses, and may hold anything.
    let field = status.rsplit(|&byte| byte == b')').next()?.split(|&byte| byte == b' ').nth(20)?;
    str::from_utf8(field).ok()?.parse().ok()
}
