//! Lets a call that needs no record jump straight to the allocator, in a few instructions.
//!
//! The shortcut is the address of the process's switches, so a collector's `resume` takes effect at
//! once. It is null where every call is recorded, and until a process or a forked child has started.
//! The loader's calls never take it, since they tell of libraries.

use core::hint::cold_path;
use core::ptr;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, Release};

use wire::Switches;

use crate::arch::Caller;
use crate::process::SHORTCUT;
use crate::stack::{managed, modules};
use crate::{allocators, early, limits, sample};

/// The body of a hook: the real function if the call `$skips` recording, and else `$hook`. That is a
/// function of its own, so that the shortcut saves no register.
macro_rules! or_shortcut {
    ($next:ident($($argument:ident),*) if $skips:ident($($about:expr),*) else $hook:expr, $caller:ident) => {{
        #[inline(never)]
        extern "C-unwind" fn hook($($argument: usize,)* $caller: $crate::arch::Caller) -> usize {
            $hook
        }
        type Real = unsafe extern "C-unwind" fn($($argument: usize),*) -> usize;
        // SAFETY: 0 is `None`, and anything else is the hooked function, which takes these.
        match unsafe { core::mem::transmute::<usize, Option<Real>>($next.address()) } {
            // SAFETY: the host's own call.
            Some(real) if $skips($($about),*) => unsafe { real($($argument),*) },
            _ => hook($($argument,)* $caller),
        }
    }};
}
pub(crate) use or_shortcut;

/// Opens it to a new channel's switches, if those let any call pass.
pub(crate) fn open_if_useful(word: &'static AtomicU64) {
    let switches = Switches(word.load(Relaxed));
    // A call that comes to two hooks would get two chances to be chosen.
    let is_useful = match switches.is_sampled() {
        true => !allocators::may_nest(),
        false => switches.ignores_heap(),
    };
    if is_useful && !limits::are_enforced() {
        SHORTCUT.store(ptr::from_ref(word).cast_mut(), Release);
    }
}

/// For a process that records nothing.
pub(crate) fn pass_all() {
    static OFF: AtomicU64 = AtomicU64::new(Switches::OFF.0);
    open_if_useful(&OFF);
}

pub(crate) fn close() {
    SHORTCUT.store(ptr::null_mut(), Release);
}

#[inline(always)]
fn switches() -> Option<Switches> {
    // SAFETY: it is null, a static, or in a control block, whose page is never unmapped.
    unsafe { SHORTCUT.load(Relaxed).as_ref() }.map(|word| Switches(word.load(Relaxed)))
}

#[inline(always)]
pub(crate) fn skips_birth(bytes: usize, caller: Caller) -> bool {
    switches().is_some_and(|switches| {
        !modules::is_loader(caller)
            && ((switches.is_sampled() && sample::passes(bytes)) || switches.ignores_heap())
    })
}

#[inline(always)]
pub(crate) fn skips_release(block: usize, caller: Caller) -> bool {
    let Some(switches) = switches() else { return false };
    if modules::is_loader(caller) || early::owns(block) {
        cold_path();
        return false;
    }
    if switches.is_sampled() && !sample::may_hold(block) && !managed::is_finalizing(caller) {
        return true;
    }
    cold_path();
    switches.ignores_heap()
}

#[inline(always)]
pub(crate) fn skips_resize(block: usize, bytes: usize, caller: Caller) -> bool {
    skips_release(block, caller) && skips_birth(bytes, caller)
}

/// For `new` and `delete`, whose first argument may be a block. A sample is not drawn here, since
/// they may call `malloc`.
#[inline(always)]
pub(crate) fn skips_operator(first: usize) -> bool {
    switches().is_some_and(|switches| switches.ignores_heap() && !early::owns(first))
}
