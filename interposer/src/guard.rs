//! The thread-local guard: tells the host's calls from dripline's own.
//! It never allocates or locks, and is safe in a signal handler.

use core::cell::Cell;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::compiler_fence;

use wire::sample::Sampler;

use crate::arch;
use crate::nesting::CallCell;
use crate::seats::Seat;
use crate::{os, profile};

/// Whose code the thread is running.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Mode {
    /// The host's, or its allocator's.
    Host = 0,
    /// The recorder's, which calls no hook. A hook entered now is a signal handler's.
    Recording,
    /// A library's, called by dripline with signals blocked. Hooks pass its calls through.
    Dripline,
}

/// A thread's storage. All zero is its first state.
#[repr(C)]
pub(crate) struct Local {
    /// See [`holding`]. It is the first field, and the only one that a scan takes for a root.
    held: Cell<usize>,
    mode: Cell<Mode>,
    /// How many hooks that move a block the thread is in.
    pub(crate) moving: Cell<u8>,
    /// How deep it is in `__lsan_disable`.
    pub(crate) disabled: Cell<u16>,
    /// Its id, if it is to park once it has moved the block; else 0.
    pub(crate) summoned: Cell<u32>,
    pub(crate) seat: Cell<Option<&'static Seat>>,
    /// The serial of the fork that this thread is in, or 0.
    pub(crate) fork: Cell<u64>,
    pub(crate) call: CallCell,
    /// How deep it is in ops.
    pub(crate) ops: Cell<u32>,
    /// Whether its next heap allocation is to fail, as that of a buffer past its limit.
    pub(crate) is_doomed: Cell<bool>,
    /// Why the last of its questions that failed did so, as a C string; or null.
    pub(crate) error: Cell<*const u8>,
    pub(crate) sampler: Cell<Sampler>,
    /// Set once it is enrolled in a profile.
    pub(crate) profiled: Cell<Option<&'static profile::Thread>>,
}

#[inline(always)]
pub(crate) fn local() -> &'static Local {
    const { assert!(size_of::<Local>() <= arch::LOCAL_BYTES && align_of::<Local>() <= 16) };
    // SAFETY: the storage fits and starts as a valid `Local`. `Cell` keeps the reference in its
    // thread. A signal handler leaves `mode` and `call` as it found them.
    unsafe { &*arch::local_storage().cast() }
}

impl Local {
    #[inline(always)]
    pub(crate) fn mode(&self) -> Mode {
        self.mode.get()
    }

    /// Sets the mode at exactly this point, as a signal handler sees it.
    #[inline(always)]
    pub(crate) fn set_mode(&self, mode: Mode) {
        compiler_fence(SeqCst);
        self.mode.set(mode);
        compiler_fence(SeqCst);
    }
}

/// Keeps `block` in the thread's storage while `job` runs, and gives it back. In a register, it would
/// be saved in the job's frames, and such a leftover could later hide its leak (hazard 23).
#[inline(always)]
pub(crate) fn holding(block: usize, job: impl FnOnce()) -> usize {
    let outer = local().held.replace(block);
    compiler_fence(SeqCst);
    job();
    let block = held();
    compiler_fence(SeqCst);
    local().held.set(outer);
    block
}

/// The block of the innermost [`holding`].
#[inline(always)]
pub(crate) fn held() -> usize {
    // SAFETY: it is this thread's own. Being volatile, the read is not made earlier and kept.
    unsafe { local().held.as_ptr().read_volatile() }
}

#[inline(always)]
pub(crate) fn is_dripline() -> bool {
    local().mode() == Mode::Dripline
}

/// Runs `job`, which may call libc, as dripline's own work: unrecorded, uninterrupted, and with no
/// trace in `errno`.
pub(crate) fn as_dripline<T>(job: impl FnOnce() -> T) -> T {
    os::without_signals(|| {
        let (mode, saved) = (local().mode(), errno().get());
        local().set_mode(Mode::Dripline);
        let result = job();
        local().set_mode(mode);
        errno().set(saved);
        result
    })
}

/// Inside [`as_dripline`], runs `job` as the hook around that would: `mode` was the hook's.
pub(crate) fn as_before<T>(mode: Mode, job: impl FnOnce() -> T) -> T {
    local().set_mode(mode);
    let result = job();
    local().set_mode(Mode::Dripline);
    result
}

pub(crate) fn errno() -> &'static Cell<i32> {
    // SAFETY: libc keeps it valid for the thread's life, and `Cell` keeps the reference in its thread.
    unsafe { &*libc::__errno_location().cast() }
}

/// Fails as a system call does.
pub(crate) fn fail(cause: i32) -> usize {
    errno().set(cause);
    usize::MAX
}
