//! C++'s `new` and `delete`, in all twenty forms.
//!
//! They record only in a process that starts with the operators of a C++ runtime or of an allocator.
//! Anywhere else they step aside, and the blocks are seen where the operators call `malloc`:
//!
//! - A program's own operators may be inlined or called directly, so a hook could see a block's
//!   `new` and miss its `delete`.
//! - A process that starts without a runtime (Python, a JVM) loads libraries later that may each
//!   bring their own operators, and only the loader knows whose a call was meant for.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use std::os::unix::ffi::OsStrExt;

use findshlibs::{SharedLibrary, TargetSharedLibrary};
use wire::Family::{self, New, NewArray};
use wire::program::file_name;

use super::{allocate, hooks, release};
use crate::arch::Caller;
use crate::guard;
use crate::nesting::Request;
use crate::real::{Function, Next};
use crate::scan::wipe::wipe;
use crate::shortcut::{or_shortcut, skips_operator};
use crate::stack::modules;
use crate::{early, exports};

/// Defines each form from its symbol and its operator, whose options may name the second argument.
macro_rules! operators {
    (|$b:ident| $($name:ident = $symbol:literal => $operator:ident($($option:expr),*);)*) => {
        hooks! { $($name = $symbol => |a, $b, c, caller| {
            or_shortcut!($name(a, $b, c) if skips_operator(a) else $operator(&$name, [a, $b, c], caller, $($option),*), caller)
        };)* }
    };
}

operators! { |alignment|
    NEW = "_Znwm" => new(New, 1);
    NEW_NOTHROW = "_ZnwmRKSt9nothrow_t" => new(New, 1);
    NEW_ALIGNED = "_ZnwmSt11align_val_t" => new(New, alignment);
    NEW_ALIGNED_NOTHROW = "_ZnwmSt11align_val_tRKSt9nothrow_t" => new(New, alignment);
    NEWS = "_Znam" => new(NewArray, 1);
    NEWS_NOTHROW = "_ZnamRKSt9nothrow_t" => new(NewArray, 1);
    NEWS_ALIGNED = "_ZnamSt11align_val_t" => new(NewArray, alignment);
    NEWS_ALIGNED_NOTHROW = "_ZnamSt11align_val_tRKSt9nothrow_t" => new(NewArray, alignment);
    DELETE = "_ZdlPv" => delete(New);
    DELETE_SIZED = "_ZdlPvm" => delete(New);
    DELETE_NOTHROW = "_ZdlPvRKSt9nothrow_t" => delete(New);
    DELETE_ALIGNED = "_ZdlPvSt11align_val_t" => delete(New);
    DELETE_SIZED_ALIGNED = "_ZdlPvmSt11align_val_t" => delete(New);
    DELETE_ALIGNED_NOTHROW = "_ZdlPvSt11align_val_tRKSt9nothrow_t" => delete(New);
    DELETES = "_ZdaPv" => delete(NewArray);
    DELETES_SIZED = "_ZdaPvm" => delete(NewArray);
    DELETES_NOTHROW = "_ZdaPvRKSt9nothrow_t" => delete(NewArray);
    DELETES_ALIGNED = "_ZdaPvSt11align_val_t" => delete(NewArray);
    DELETES_SIZED_ALIGNED = "_ZdaPvmSt11align_val_t" => delete(NewArray);
    DELETES_ALIGNED_NOTHROW = "_ZdaPvSt11align_val_tRKSt9nothrow_t" => delete(NewArray);
}

static RECORDS: AtomicBool = AtomicBool::new(false);
/// Whether the operators are a C++ runtime's, which call `malloc` and `free`.
static CALL_MALLOC: AtomicBool = AtomicBool::new(false);

/// Whether blocks would go unseen without these hooks.
pub(crate) fn are_needed() -> bool {
    RECORDS.load(Relaxed) && !CALL_MALLOC.load(Relaxed)
}

/// Has the hooks step aside unless they [`are_needed`]. As dripline's own work, at start-up.
pub(crate) fn withdraw_if_needless() {
    if CALL_MALLOC.load(Relaxed) {
        RECORDS.store(false, Relaxed);
        exports::withdraw(NEXT.iter().map(|next| next.name()));
    }
}

/// Looks the operators up, and decides whether their hooks record. Once, as dripline's own work.
pub(crate) fn resolve() {
    // Each miss costs a search of every library, so a C program stops at the first.
    if NEW.look_up() {
        NEXT.iter().skip(1).for_each(|next| _ = next.look_up());
        let (mut is_executable, mut records) = (true, true);
        TargetSharedLibrary::each(|library| {
            let is_replacement = if core::mem::take(&mut is_executable) {
                NEXT.iter().any(|next| exports::find(library, next.name()).is_some())
            } else {
                NEXT.iter().any(|next| modules::holds(library, next.address() as u64))
                    && !is_runtime(library)
                    && exports::find(library, c"malloc").is_none()
            };
            records &= !is_replacement;
            if modules::holds(library, NEW.address() as u64) {
                CALL_MALLOC.store(is_runtime(library), Relaxed);
            }
        });
        RECORDS.store(records, Relaxed);
    }
}

fn is_runtime(library: &TargetSharedLibrary) -> bool {
    let file = file_name(library.name().as_bytes());
    file.starts_with(b"libstdc++") || file.starts_with(b"libc++")
}

#[inline(always)]
fn new(
    next: &Next,
    [bytes, b, c]: [usize; 3],
    caller: Caller,
    family: Family,
    alignment: usize,
) -> usize {
    let Some(real) = next.get().filter(|_| RECORDS.load(Relaxed)) else {
        return step_aside(next, [bytes, b, c], caller);
    };
    // SAFETY: the host's own call, and its block is new. An allocator's `new` calls no `malloc`.
    let call = move || unsafe { wipe(real.call(bytes, b, c), 0, bytes) };
    allocate(caller, Request::allocate(bytes, alignment), family, call)
}

#[inline(always)]
fn delete(next: &Next, [block, b, c]: [usize; 3], caller: Caller, family: Family) -> usize {
    let (real, block) = next.get_with(block);
    let Some(real) = real.filter(|_| RECORDS.load(Relaxed) && !early::owns(block)) else {
        return step_aside(next, [block, b, c], caller);
    };
    // SAFETY: the host's own call.
    release(caller, block, family, move |block| _ = unsafe { real.call(block, b, c) })
}

#[inline(never)]
fn step_aside(next: &Next, [a, b, c]: [usize; 3], caller: Caller) -> usize {
    // With no definition anywhere, the host alone would have died in the loader.
    let Some(real) = next.get().or_else(|| later_definition(next, caller)) else {
        std::process::abort()
    };
    // SAFETY: the host's own call.
    unsafe { real.call(a, b, c) }
}

/// For a call that was bound to a hook which has no next definition, before that hook was withdrawn:
/// the operator of the caller's own library, else of a C++ runtime, else of any library.
#[cold]
#[inline(never)]
fn later_definition(next: &Next, caller: Caller) -> Option<Function> {
    let mut best = None;
    guard::as_dripline(|| {
        TargetSharedLibrary::each(|library| {
            let found =
                exports::find(library, next.name()).filter(|_| !modules::is_dripline(library));
            let rank = (modules::holds(library, caller.return_address()), is_runtime(library));
            if let Some(address) = found.filter(|_| best.is_none_or(|(best, _)| rank > best)) {
                best = Some((rank, address));
            }
        });
    });
    // SAFETY: it is this operator, in a library that the caller's own would have been bound to.
    unsafe { Function::at(best?.1) }
}
