//! Counts the code objects that die, since another may get the address, and even the same fields.
//!
//! They mostly live in the interpreter's own arenas, where no hook sees them. So the type's
//! `tp_dealloc` is pointed at a function that counts, and then passes the call on.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use super::interpreter::Interpreter;
use super::layout::DEALLOC;
use crate::real::Function;

const GROUPS: usize = 1024;

static COUNT: AtomicU64 = AtomicU64::new(0);
/// The same by address, so that one death voids only a few names.
static BY_GROUP: [AtomicU32; GROUPS] = [const { AtomicU32::new(0) }; GROUPS];
static REAL: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
pub(super) fn count() -> u64 {
    COUNT.load(Relaxed)
}

#[inline(always)]
fn group(code: u64) -> Option<&'static AtomicU32> {
    BY_GROUP.get((code.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - GROUPS.ilog2())) as usize)
}

/// It changes when the code object at this address dies.
#[inline(always)]
pub(super) fn generation(code: u64) -> u32 {
    group(code).map_or(0, |deaths| deaths.load(Relaxed))
}

extern "C-unwind" fn dealloc(code: usize) -> usize {
    group(code as u64).map(|deaths| deaths.fetch_add(1, Relaxed));
    COUNT.fetch_add(1, Relaxed);
    // SAFETY: the interpreter's own call, to the function that its type had.
    unsafe { Function::at(REAL.load(Acquire)).map_or(0, |real| real.call(code, 0, 0)) }
}

/// Counts from now on. The calling thread is running one of the interpreter's code objects.
pub(super) fn watch(python: &Interpreter) {
    let (place, own) = (python.code_type + python.layout.header + DEALLOC, dealloc as *const ());
    // SAFETY: the field is an aligned word of a type, and the interpreter itself writes to those.
    let slot = unsafe { AtomicUsize::from_ptr(place as *mut usize) };
    let found = slot.load(Acquire);
    if found != own as usize {
        let _ = REAL.compare_exchange(0, found, AcqRel, Acquire);
        // This fails if another tool has put its function there since, which then calls this one.
        let _ = slot.compare_exchange(REAL.load(Acquire), own as usize, AcqRel, Acquire);
    }
}

/// All of its code objects have gone with the interpreter.
pub(super) fn notice_unload() {
    REAL.store(0, Relaxed);
    BY_GROUP.iter().for_each(|deaths| _ = deaths.fetch_add(1, Relaxed));
    COUNT.fetch_add(1, Relaxed);
}
