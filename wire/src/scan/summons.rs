//! Lists a process's threads, and signals those that have yet to park. The host does it to itself
//! or, where a sandbox may forbid that, the collector does.

use core::ffi::CStr;
use core::fmt::Write;
use core::mem::MaybeUninit;

use rustix::fd::{AsFd, BorrowedFd};
use rustix::fs::{Mode, OFlags, RawDir, openat};
use rustix::io::Errno;

use crate::{arch, file, nanos, stat_field};

/// glibc's `SIGSETXID`. Since `setuid` needs every thread to take it, `sigfillset` leaves it out and
/// `sigaddset` refuses it. A thread can still block it, with a set that `memset` has filled or a raw
/// system call, and then does not park. Debuggers pass it on in silence, and libc never queues it
/// with a value.
pub const SIGNAL: i32 = 33;

/// `PF_IO_WORKER`: one of io_uring's threads, which run none of the program's code.
const IO_WORKER: u64 = 0x10;

/// The value that comes with the signal.
#[derive(Clone, Copy)]
pub struct Summons(pub u64);

const TID_BITS: u32 = 22;
const INSISTS: u64 = 1 << TID_BITS;
const CALL_SHIFT: u32 = TID_BITS + 1;
const NO_CALL: u64 = (1 << (32 - CALL_SHIFT)) - 1;

fn digest(words: [u64; 8]) -> u64 {
    let mix =
        |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    words.into_iter().fold(0, mix) >> 32
}

impl Summons {
    /// `call` is the text of the thread's `syscall` file.
    fn new(tid: u32, insists: bool, call: &[u8]) -> Self {
        let parse = || {
            let mut fields = str::from_utf8(call).ok()?.split_ascii_whitespace();
            let number = fields.next()?.parse::<u64>().ok().filter(|&number| number < NO_CALL)?;
            let mut words = [0; 8];
            for word in &mut words {
                *word = u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok()?;
            }
            Some(digest(words) << 32 | number << CALL_SHIFT)
        };
        let call = parse().unwrap_or(NO_CALL << CALL_SHIFT);
        Self(call | if insists { INSISTS } else { 0 } | u64::from(tid))
    }

    /// The thread that it is for.
    pub fn tid(self) -> u32 {
        (self.0 & (INSISTS - 1)) as u32
    }

    /// Whether the thread must park even inside an allocator.
    pub fn insists(self) -> bool {
        self.0 & INSISTS != 0
    }

    /// The number of the system call that the thread slept in, if that had these six arguments,
    /// stack pointer and return address. A signal's context no longer has the number.
    pub fn call(self, state: [u64; 8]) -> Option<u64> {
        let number = self.0 >> CALL_SHIFT & NO_CALL;
        (number != NO_CALL && digest(state) == self.0 >> 32).then_some(number)
    }
}

/// What one pass over the threads found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Census {
    /// All stand still.
    Parked,
    /// This one does not yet, and perhaps others.
    Awaiting(u32),
}

/// How long threads get to park. Time in which the waiter itself stood still does not count.
pub struct Patience {
    last: u64,
    waited: u64,
    /// How many threads stood still, and how long it had waited when they became that many.
    progress: (usize, u64),
}

impl Patience {
    const MILLI: u64 = 1_000_000;

    /// Starts to count.
    pub fn begin() -> Self {
        Self { last: nanos(), waited: 0, progress: (0, 0) }
    }

    /// Whether they have had their chance to leave the allocator.
    pub fn insists(&self) -> bool {
        self.waited > 200 * Self::MILLI
    }

    /// After a pass that began with so many `still`: whether none has parked for a second.
    pub fn is_over(&mut self, still: usize) -> bool {
        let last = core::mem::replace(&mut self.last, nanos());
        self.waited += self.last.saturating_sub(last).min(50 * Self::MILLI);
        if still != self.progress.0 {
            self.progress = (still, self.waited);
        }
        self.waited - self.progress.1 > 1_000 * Self::MILLI
    }
}

/// A short path that ends in a NUL.
#[derive(Default)]
struct Name([u8; 32], usize);

impl Write for Name {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        let place = self.0.get_mut(self.1..self.1 + text.len()).ok_or(core::fmt::Error)?;
        place.copy_from_slice(text.as_bytes());
        self.1 += text.len();
        Ok(())
    }
}

/// One of a thread's files; empty if the thread is gone.
fn read<'a>(
    tasks: BorrowedFd,
    task: u32,
    file: &str,
    buffer: &'a mut [u8],
) -> Result<&'a [u8], Errno> {
    let mut name = Name::default();
    write!(name, "{task}/{file}").map_err(|_| Errno::INVAL)?;
    let name = CStr::from_bytes_until_nul(&name.0).map_err(|_| Errno::INVAL)?;
    match openat(tasks, name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()) {
        Ok(file) => Ok(file::read_at(file.as_fd(), 0, buffer).unwrap_or_default()),
        Err(Errno::NOENT | Errno::SRCH) => Ok(&[]),
        Err(error) => Err(error),
    }
}

/// A thread's id in its own namespace, which need not be that of `/proc`.
fn own_tid(status: &[u8]) -> Option<u32> {
    let line = status.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"NSpid:"))?;
    str::from_utf8(line).ok()?.split_ascii_whitespace().next_back()?.parse().ok()
}

fn has_signal(status: &[u8], field: &[u8]) -> bool {
    let line = status.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(field));
    let mask =
        line.and_then(|line| u64::from_str_radix(str::from_utf8(line).ok()?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (SIGNAL - 1) & 1 == 1)
}

fn runs_program(tasks: BorrowedFd, task: u32, buffer: &mut [u8]) -> Result<bool, Errno> {
    let stat = read(tasks, task, "stat", buffer)?;
    let flags: u64 = stat_field(stat, 9).and_then(|flags| flags.parse().ok()).unwrap_or(0);
    Ok(stat_field(stat, 3) != Some("Z") && flags & IO_WORKER == 0)
}

/// Signals one thread of process `pid`, so that it looks at its [`Door`](super::Door). Both ids are
/// those of the caller's `/proc`. Returns whether the thread could take the signal.
pub fn knock(tasks: BorrowedFd, pid: u32, task: u32) -> Result<bool, Errno> {
    let mut buffer = [0; 8192];
    let status = read(tasks, task, "status", &mut buffer)?;
    let tid = own_tid(status).unwrap_or(task);
    let is_ready = has_signal(status, b"SigCgt:")
        && !has_signal(status, b"SigBlk:")
        && !has_signal(status, b"SigPnd:");
    if !is_ready || !runs_program(tasks, task, &mut buffer)? {
        return Ok(false);
    }
    let call = read(tasks, task, "syscall", &mut buffer).unwrap_or_default();
    match arch::queue_signal(pid, task, SIGNAL, Summons::new(tid, false, call).0) {
        Err(Errno::SRCH) => Ok(false),
        sent => sent.map(|()| true),
    }
}

/// One pass over `tasks`, the `task` folder of process `pid`. `is_still` names the threads that were
/// parked before it began, the asking one included: only those cannot have made another meanwhile.
/// `arm` is called before any signal is sent, and says whether one may be yet.
pub fn summon(
    tasks: BorrowedFd,
    pid: u32,
    insists: bool,
    is_still: impl Fn(u32) -> bool,
    mut arm: impl FnMut() -> bool,
) -> Result<Census, Errno> {
    let folder = openat(tasks, c".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
    let (mut names, mut buffer) = ([MaybeUninit::uninit(); 2048], [0; 8192]);
    let (mut entries, mut census, mut listed) =
        (RawDir::new(&folder, &mut names), Census::Parked, 0);
    // The folder has two links, and one for each thread.
    let count = || rustix::fs::fstat(&folder).map(|folder| folder.st_nlink);
    if count()? == 3 {
        return Ok(census);
    }
    while let Some(entry) = entries.next() {
        let Some(task) = entry?.file_name().to_str().ok().and_then(|name| name.parse().ok()) else {
            continue;
        };
        listed += 1;
        let status = read(tasks, task, "status", &mut buffer)?;
        let tid = own_tid(status).unwrap_or(task);
        if is_still(tid) {
            continue;
        }
        let (is_blocked, is_pending) =
            (has_signal(status, b"SigBlk:"), has_signal(status, b"SigPnd:"));
        if !runs_program(tasks, task, &mut buffer)? {
            continue;
        }
        census = Census::Awaiting(tid);
        // A signal that stayed pending would kill the program that an `exec` starts.
        if !is_blocked && !is_pending && arm() {
            let call = read(tasks, task, "syscall", &mut buffer).unwrap_or_default();
            match arch::queue_signal(pid, tid, SIGNAL, Summons::new(tid, insists, call).0) {
                Ok(()) | Err(Errno::SRCH) => {}
                Err(error) => return Err(error),
            }
        }
    }
    // A listing ends early at a thread that goes away.
    Ok(if census == Census::Parked && count()? > listed + 2 {
        Census::Awaiting(pid)
    } else {
        census
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summons_gives_the_call_back_only_to_a_thread_that_is_still_in_it() {
        let summons =
            Summons::new(4_194_303, true, b"230 0x0 0x0 0x7f10 0x7f10 0x0 0x1 0x7f00 0x4005\n");
        let state = [0, 0, 0x7f10, 0x7f10, 0, 1, 0x7f00, 0x4005];
        assert_eq!((summons.tid(), summons.insists()), (4_194_303, true));
        assert_eq!(summons.call(state), Some(230));
        assert_eq!(summons.call([0, 0, 0x7f10, 0x7f10, 0, 1, 0x7f00, 0x4007]), None);
        for call in [&b"running\n"[..], b"-1 0x7f00 0x4005\n", b""] {
            assert_eq!(Summons::new(7, false, call).call([0; 8]), None);
        }
    }
}
