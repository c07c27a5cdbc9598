//! C++'s `new` and `delete`, in all twenty forms.
//!
//! Each forwards to the C++ runtime that the process started with. A process that started with none
//! (Python, a JVM) loads one later, out of `RTLD_NEXT`'s sight, and its calls still bind to these
//! hooks. Then they stand in with the standard's default behaviour, and turn to that runtime only
//! when memory runs out, for its `new_handler` and `bad_alloc`.

use core::ffi::CStr;
use std::os::unix::ffi::OsStrExt;

use findshlibs::{SharedLibrary, TargetSharedLibrary};
use wire::Family::{self, New, NewArray};

use super::{allocate, hooks, release};
use crate::arch::{Caller, call_global};
use crate::guard::{self, Request};
use crate::real::{Function, Next};
use crate::stack::modules;
use crate::{early, exports};

/// The arguments that a form has beside the size or the block.
#[derive(Clone, Copy)]
struct Form {
    family: Family,
    alignment: Option<usize>,
    /// Whether it is a form that the standard defines through the plain one of its alignment.
    delegates: bool,
    throws: bool,
}

impl Form {
    const fn of(family: Family) -> Self {
        Self { family, alignment: None, delegates: matches!(family, NewArray), throws: true }
    }

    const fn aligned(self, alignment: usize) -> Self {
        Self { alignment: Some(alignment), ..self }
    }

    const fn nothrow(self) -> Self {
        Self { delegates: true, throws: false, ..self }
    }

    const fn sized(self) -> Self {
        Self { delegates: true, ..self }
    }
}

const ONE: Form = Form::of(New);
const MANY: Form = Form::of(NewArray);

/// Defines each form from its symbol, its operator, and a [`Form`] that may name its arguments.
macro_rules! operators {
    (|$b:ident, $c:ident| $($name:ident = $symbol:literal => $operator:ident($form:expr);)*) => {
        hooks! { $($name = $symbol => |a, $b, $c, caller| $operator(&$name, [a, $b, $c], $form, caller);)* }
    };
}

operators! { |second, third|
    NEW = "_Znwm" => new(ONE);
    NEW_NOTHROW = "_ZnwmRKSt9nothrow_t" => new(ONE.nothrow());
    NEW_ALIGNED = "_ZnwmSt11align_val_t" => new(ONE.aligned(second));
    NEW_ALIGNED_NOTHROW = "_ZnwmSt11align_val_tRKSt9nothrow_t" => new(ONE.aligned(second).nothrow());
    NEWS = "_Znam" => new(MANY);
    NEWS_NOTHROW = "_ZnamRKSt9nothrow_t" => new(MANY.nothrow());
    NEWS_ALIGNED = "_ZnamSt11align_val_t" => new(MANY.aligned(second));
    NEWS_ALIGNED_NOTHROW = "_ZnamSt11align_val_tRKSt9nothrow_t" => new(MANY.aligned(second).nothrow());
    DELETE = "_ZdlPv" => delete(ONE);
    DELETE_SIZED = "_ZdlPvm" => delete(ONE.sized());
    DELETE_NOTHROW = "_ZdlPvRKSt9nothrow_t" => delete(ONE.nothrow());
    DELETE_ALIGNED = "_ZdlPvSt11align_val_t" => delete(ONE.aligned(second));
    DELETE_SIZED_ALIGNED = "_ZdlPvmSt11align_val_t" => delete(ONE.sized().aligned(third));
    DELETE_ALIGNED_NOTHROW = "_ZdlPvSt11align_val_tRKSt9nothrow_t" => delete(ONE.aligned(second).nothrow());
    DELETES = "_ZdaPv" => delete(MANY);
    DELETES_SIZED = "_ZdaPvm" => delete(MANY.sized());
    DELETES_NOTHROW = "_ZdaPvRKSt9nothrow_t" => delete(MANY.nothrow());
    DELETES_ALIGNED = "_ZdaPvSt11align_val_t" => delete(MANY.aligned(second));
    DELETES_SIZED_ALIGNED = "_ZdaPvmSt11align_val_t" => delete(MANY.sized().aligned(third));
    DELETES_ALIGNED_NOTHROW = "_ZdaPvSt11align_val_tRKSt9nothrow_t" => delete(MANY.aligned(second).nothrow());
}

#[inline(always)]
fn new(next: &Next, arguments @ [bytes, b, c]: [usize; 3], form: Form, caller: Caller) -> usize {
    let request = Request::allocate(bytes, form.alignment.unwrap_or(1));
    allocate(caller, request, form.family, || match next.get() {
        // SAFETY: the host's own call.
        Some(real) => unsafe { real.call(bytes, b, c) },
        None => stand_in_new(next.name(), arguments, form, caller),
    })
}

#[inline(always)]
fn delete(next: &Next, [block, b, c]: [usize; 3], form: Form, caller: Caller) -> usize {
    if early::owns(block) {
        return 0;
    }
    release(caller, block, form.family, || match next.get() {
        // SAFETY: the host's own call.
        Some(real) => _ = unsafe { real.call(block, b, c) },
        None => stand_in_delete(block, form),
    })
}

#[inline(never)]
fn stand_in_new(name: &CStr, [bytes, b, c]: [usize; 3], form: Form, caller: Caller) -> usize {
    let delegates = form.delegates && form.throws;
    // SAFETY: each is called as the standard defines this form, with a size and an alignment.
    let block = unsafe {
        match form.alignment {
            None if delegates => call_global!("_Znwm", bytes, 0),
            None => call_global!("malloc", bytes.max(1), 0),
            Some(to) if delegates => call_global!("_ZnwmSt11align_val_t", bytes, to),
            Some(to) => call_global!("memalign", to, bytes.max(1)),
        }
    };
    if block != 0 {
        return block;
    }
    match runtime_definition(name, caller) {
        // SAFETY: the host's own call, to where it would have gone.
        Some(real) => unsafe { real.call(bytes, b, c) },
        // With no runtime there is no exception, and a `new` without exceptions ends the process.
        None if form.throws => std::process::abort(),
        None => 0,
    }
}

#[inline(never)]
fn stand_in_delete(block: usize, form: Form) {
    // SAFETY: each is called as the standard defines this form, with the host's block.
    unsafe {
        match form.alignment {
            None if form.delegates => call_global!("_ZdlPv", block, 0),
            Some(to) if form.delegates => call_global!("_ZdlPvSt11align_val_t", block, to),
            _ => call_global!("free", block, 0),
        };
    }
}

/// Finds `name` in the caller's own library, else in a shared C++ runtime, else in any library.
#[cold]
#[inline(never)]
fn runtime_definition(name: &CStr, caller: Caller) -> Option<Function> {
    let mut best = None;
    guard::as_dripline(|| {
        TargetSharedLibrary::each(|library| {
            let found = exports::find(library, name)
                .filter(|&address| !modules::is_dripline(address as u64));
            let is_runtime = library.name().as_bytes().windows(3).any(|part| part == b"c++");
            let rank = (modules::holds(library, caller.return_address()), is_runtime);
            if let Some(address) = found.filter(|_| best.is_none_or(|(best, _)| rank > best)) {
                best = Some((rank, address));
            }
        });
    });
    // SAFETY: it is this operator, in a library that the caller's own would have been bound to.
    unsafe { Function::at(best?.1) }
}
