//! The thread-local guard: tells the host's calls from dripline's own and from an allocator's.
//! It never allocates or locks, and is safe in a signal handler.
//!
//! Nothing is held across a real call that would need undoing if the call threw.

use core::cell::Cell;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::compiler_fence;

use wire::sample::Sampler;

use crate::arch::{self, Caller};
use crate::seats::Seat;
use crate::{foreign, os, profile};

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
    call: CallCell,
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

/// What a hooked call asks of the allocator.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    /// The size wanted, and how much an allocator may add when it passes the request on.
    bytes: usize,
    slack: usize,
    /// The block given up, or 0.
    released: usize,
}

impl Request {
    /// No call can get a block of this size.
    const NO_BYTES: usize = usize::MAX;

    pub(crate) fn allocate(bytes: usize, alignment: usize) -> Self {
        Self { bytes, slack: alignment, released: 0 }
    }

    pub(crate) fn release(block: usize) -> Self {
        Self { bytes: Self::NO_BYTES, slack: 0, released: block }
    }

    pub(crate) fn resize(block: usize, bytes: usize) -> Self {
        Self { bytes, slack: 1, released: block }
    }

    pub(crate) fn bytes(self) -> usize {
        self.bytes
    }
}

/// The real call that the thread is in: "inside the allocator".
#[derive(Clone, Copy)]
struct Call {
    /// The stack pointer of its caller, or 0 outside any call.
    sp: u64,
    return_address: u64,
    request: Request,
    /// The block that a call inside it recorded last, and its size.
    recorded: (usize, usize),
}

/// A [`Call`] in the thread's storage. Outside any, only the first word counts.
struct CallCell([Cell<u64>; 7]);

impl CallCell {
    /// Word by word: a wider load would wait for the stores that have just been made.
    #[inline(always)]
    fn word<const INDEX: usize>(&self) -> u64 {
        // SAFETY: it is this thread's own.
        self.0.get(INDEX).map_or(0, |word| unsafe { word.as_ptr().read_volatile() })
    }

    #[inline(always)]
    fn recorded(&self) -> (usize, usize) {
        (self.word::<5>() as usize, self.word::<6>() as usize)
    }

    #[inline(always)]
    fn get(&self) -> Call {
        let [bytes, slack, released] =
            [self.word::<2>(), self.word::<3>(), self.word::<4>()].map(|word| word as usize);
        let (sp, return_address) = (self.word::<0>(), self.word::<1>());
        let request = Request { bytes, slack, released };
        Call { sp, return_address, request, recorded: self.recorded() }
    }

    #[inline(always)]
    fn set(&self, Call { sp, return_address, request, recorded }: Call) {
        let [first, rest @ ..] = &self.0;
        // First, since a signal handler keeps the other words only if it finds a call.
        first.set(sp);
        compiler_fence(SeqCst);
        let Request { bytes, slack, released } = request;
        let words = [return_address as usize, bytes, slack, released, recorded.0, recorded.1];
        for (place, word) in rest.iter().zip(words) {
            place.set(word as u64);
        }
    }

    #[inline(always)]
    fn clear(&self) {
        compiler_fence(SeqCst);
        self.0[0].set(0);
    }
}

/// Whether a hook that is entered now is inside the real call of no other.
#[inline(always)]
pub(crate) fn is_outermost() -> bool {
    local().call.word::<0>() == 0
}

/// Whether the thread, at stack pointer `sp`, is in a real call of a heap hook, however deep.
pub(crate) fn is_inside_allocator(sp: u64) -> bool {
    let call = local().call.get();
    let slot = call.sp.wrapping_sub(arch::RETURN_SLOT);
    // SAFETY: the slot was just found readable, and a return address is aligned.
    call.sp > sp
        && os::is_readable(slot)
        && unsafe { (slot as *const u64).read_volatile() } == call.return_address
}

/// The block whose real release the thread is in, and where that call returns to.
pub(crate) fn release_under_way() -> Option<(usize, u64)> {
    let call = local().call.get();
    let is_under_way = call.request.released != 0 && is_inside_allocator(0);
    is_under_way.then_some((call.request.released, call.return_address))
}

/// A hook's view of the hook that it runs inside, if any.
///
/// `new` calls `malloc`, and a wrapper's `realloc` may call `malloc` and `free`. An inner call that
/// only passes the outer request on is not recorded. Any other is the host's: a `new_handler`'s
/// frees, an exception's memory, a signal handler's calls. A handler is never taken for the
/// allocator, since its frames lie beyond a signal frame.
///
/// An exception or a `longjmp` can leave a call behind for good. So a call counts only while its
/// return address is on the stack, and its request is passed on only once.
pub(crate) struct Nesting {
    outer: Call,
    is_inside: bool,
    caller: Caller,
}

/// Whether `caller` runs inside the call that was made with `sp`, and that returns to `address`.
#[inline(always)]
fn is_inside(sp: u64, address: u64, caller: Caller) -> bool {
    let is_near = (1..arch::MIN_SIGNAL_FRAME).contains(&sp.wrapping_sub(caller.sp()));
    let slot = sp.wrapping_sub(arch::RETURN_SLOT) as *const u64;
    // SAFETY: the slot lies just above this hook's frame, where an earlier call stored a word.
    is_near && unsafe { slot.read_volatile() } == address
}

/// Whether an outer hook has recorded the release of `block` already. It then forgets the block, so it
/// is asked before [`Nesting::of`] copies that hook's call to the stack.
#[inline(always)]
pub(crate) fn covers_release(block: usize, caller: Caller) -> bool {
    let [sp, return_address, _, _, released, recorded, _] = &local().call.0;
    if recorded.get() == block as u64 {
        recorded.set(0);
    }
    let is_inside = is_inside(sp.get(), return_address.get(), caller);
    let is_covered = is_inside && released.get() == block as u64;
    if is_covered {
        released.set(0);
    } else if is_inside {
        foreign::released_by_allocator(block);
    }
    is_covered
}

impl Nesting {
    #[inline(always)]
    pub(crate) fn of(caller: Caller) -> Self {
        let outer = local().call.get();
        Self { outer, is_inside: is_inside(outer.sp, outer.return_address, caller), caller }
    }

    /// The same where the hook [`is_outermost`], so that most of the methods compile to nothing.
    #[inline(always)]
    pub(crate) fn outermost(caller: Caller) -> Self {
        let outer =
            Call { sp: 0, return_address: 0, request: Request::release(0), recorded: (0, 0) };
        Self { outer, is_inside: false, caller }
    }

    pub(crate) fn is_inside(&self) -> bool {
        self.is_inside
    }

    #[inline(always)]
    fn enter(&self, request: Request) {
        let (sp, return_address) = (self.caller.sp(), self.caller.return_address());
        local().call.set(Call { sp, return_address, request, recorded: (0, 0) });
    }

    #[inline(always)]
    fn leave(self) {
        if self.outer.sp == 0 { local().call.clear() } else { local().call.set(self.outer) }
    }

    /// Makes a real call that only releases.
    #[inline(always)]
    pub(crate) fn release(self, block: usize, real: impl FnOnce()) {
        self.enter(Request::release(block));
        real();
        self.leave();
    }

    /// Makes a real call that returns a block or 0. The flag says whether this hook must record it.
    #[inline(always)]
    pub(crate) fn allocate(
        mut self,
        request: Request,
        real: impl FnOnce() -> usize,
    ) -> (usize, bool) {
        self.enter(request);
        let block = real();
        let recorded = local().call.recorded();
        let is_recorded = recorded.0 != 0 && block.wrapping_sub(recorded.0) < recorded.1.max(1);
        if recorded.0 != 0 {
            core::hint::cold_path();
        }
        let mut must_record = block != 0 && !is_recorded;
        if is_recorded && block != recorded.0 {
            foreign::handed_out(block);
        }

        if self.outer.sp != 0 {
            let wanted = self.outer.request;
            let extra = request.bytes.checked_sub(wanted.bytes).filter(|_| self.is_inside);
            if must_record && extra.is_some_and(|extra| extra <= wanted.slack) {
                must_record = false;
            } else {
                self.outer.recorded = if is_recorded { recorded } else { (block, request.bytes) };
            }
            if self.is_inside {
                self.outer.request.bytes = Request::NO_BYTES;
            }
        }
        self.leave();
        (block, must_record)
    }
}
