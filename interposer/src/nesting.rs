//! Tells the host's calls from those that an allocator makes inside one. It never allocates or locks,
//! and is safe in a signal handler.
//!
//! Nothing is held across a real call that would need undoing if the call threw.

use core::cell::Cell;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::compiler_fence;

use crate::arch::{self, Caller};
use crate::guard::local;
use crate::{foreign, os};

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
pub(crate) struct CallCell([Cell<u64>; 7]);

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
        let [sp, _, _, _, released, recorded, _] = &self.0;
        // A thread's storage may lie in a block of the host's, where these would hide leaks.
        released.set(0);
        recorded.set(0);
        compiler_fence(SeqCst);
        sp.set(0);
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
