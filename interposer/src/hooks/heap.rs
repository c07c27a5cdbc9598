//! The C allocation family. Each hook forwards to its own next definition, so the results and
//! `errno` are the allocator's.

use wire::Family;

use super::{allocate, hooks, release, resize};
use crate::arch::{Caller, PAGE, call_global};
use crate::early;
use crate::guard;
use crate::nesting::Request;
use crate::real::Next;
use crate::scan::wipe::{self, kept_of, wipe_usable};
use crate::shortcut::{or_shortcut, skips_birth, skips_release, skips_resize};
use crate::stack::modules;

// They are looked up in this order: a block from the real `malloc` needs the real `free`.
hooks! {
    FREE = "free" => |block, _, _, caller| {
        or_shortcut!(FREE(block) if skips_release(block, caller) else free(&FREE, [block, 0, 0], caller), caller)
    };
    REALLOC = "realloc" => |block, bytes, _, caller| {
        or_shortcut!(REALLOC(block, bytes) if skips_resize(block, bytes, caller) else realloc(block, bytes, caller), caller)
    };
    MALLOC = "malloc" => |bytes, _, _, caller| {
        or_shortcut!(MALLOC(bytes) if skips_birth(bytes, caller) else new_block(&MALLOC, [bytes, 0], bytes, 1, caller), caller)
    };
    CALLOC = "calloc" => |count, size, _, caller| {
        or_shortcut!(CALLOC(count, size) if skips_birth(count.saturating_mul(size), caller) else calloc(count, size, caller), caller)
    };
    MEMALIGN = "memalign" => |alignment, bytes, _, caller| {
        new_block(&MEMALIGN, [alignment, bytes], bytes, alignment, caller)
    };
    ALIGNED_ALLOC = "aligned_alloc" => |alignment, bytes, _, caller| {
        new_block(&ALIGNED_ALLOC, [alignment, bytes], bytes, alignment, caller)
    };
    VALLOC = "valloc" => |bytes, _, _, caller| new_block(&VALLOC, [bytes, 0], bytes, PAGE, caller);
    PVALLOC = "pvalloc" => |bytes, _, _, caller| new_block(&PVALLOC, [bytes, 0], bytes, PAGE, caller);
    POSIX_MEMALIGN = "posix_memalign" => |result, alignment, bytes, caller| {
        posix_memalign(result, alignment, bytes, caller)
    };
    REALLOCARRAY = "reallocarray" => |block, count, size, caller| reallocarray(block, count, size, caller);
    FREE_SIZED = "free_sized" => |block, bytes, _, caller| free(&FREE_SIZED, [block, bytes, 0], caller);
    FREE_ALIGNED_SIZED = "free_aligned_sized" => |block, alignment, bytes, caller| {
        free(&FREE_ALIGNED_SIZED, [block, alignment, bytes], caller)
    };
    CFREE = "cfree" => |block, _, _, caller| free(&CFREE, [block, 0, 0], caller);
}

pub(crate) fn next_malloc() -> usize {
    MALLOC.address()
}

pub(crate) fn wipe_from_now_on() {
    wipe::turn_on([&MALLOC, &REALLOC, &MEMALIGN].map(Next::address));
}

#[inline(always)]
fn calloc(count: usize, size: usize, caller: Caller) -> usize {
    let block = block_as_it_is(&CALLOC, [count, size], count.saturating_mul(size), 1, caller);
    if size == 1 && modules::is_loader(caller) {
        modules::notice_zeros_for_loader(block, count);
    }
    block
}

#[inline(always)]
fn new_block(
    next: &Next,
    arguments: [usize; 2],
    bytes: usize,
    alignment: usize,
    caller: Caller,
) -> usize {
    // SAFETY: the block is new.
    unsafe { wipe_usable(block_as_it_is(next, arguments, bytes, alignment, caller), 0, bytes) }
}

#[inline(always)]
fn block_as_it_is(
    next: &Next,
    [a, b]: [usize; 2],
    bytes: usize,
    alignment: usize,
    caller: Caller,
) -> usize {
    let Some(real) = next.get() else { return early::allocate(bytes, alignment) };
    // SAFETY: the host's own call.
    allocate(caller, Request::allocate(bytes, alignment), Family::Malloc, move || unsafe {
        real.call(a, b, 0)
    })
}

#[inline(always)]
fn free(next: &Next, [block, b, c]: [usize; 3], caller: Caller) -> usize {
    if early::owns(block) {
        core::hint::cold_path();
        return 0;
    }
    let (real, block) = next.get_with(block);
    match real {
        Some(real) => {
            release(caller, block, Family::Malloc, move |block| {
                // SAFETY: the host's own call.
                _ = unsafe { real.call(block, b, c) }
            })
        }
        None if FREE.address() == 0 => 0,
        None => release(caller, block, Family::Malloc, |block| {
            // SAFETY: this libc lacks the variant, and `free` takes whatever the variants take.
            unsafe { call_global!("free", block, 0) };
        }),
    }
}

#[inline(always)]
fn realloc(old: usize, bytes: usize, caller: Caller) -> usize {
    match REALLOC.get() {
        Some(real) if !early::owns(old) => {
            // SAFETY: the host's own call. What it does not keep of `old` is new.
            resize(caller, old, bytes, || unsafe {
                let kept = kept_of(old).min(bytes);
                wipe_usable(real.call(old, bytes, 0), kept, bytes)
            })
        }
        _ => realloc_early(old, bytes, caller),
    }
}

#[cold]
fn realloc_early(old: usize, bytes: usize, caller: Caller) -> usize {
    // A block of the real allocator's cannot be moved without the real `realloc`.
    if old != 0 && (bytes == 0 || !early::owns(old)) {
        return 0;
    }
    let new = new_block(&MALLOC, [bytes, 0], bytes, 1, caller);
    if old != 0 && new != 0 {
        // SAFETY: `old` is an early block, and `new` has just been made with `bytes`.
        unsafe { early::copy_out(old, new, bytes) };
    }
    new
}

fn reallocarray(old: usize, count: usize, size: usize, caller: Caller) -> usize {
    let Some(bytes) = count.checked_mul(size) else {
        guard::errno().set(libc::ENOMEM);
        return 0;
    };
    if early::owns(old) {
        return realloc_early(old, bytes, caller);
    }
    // SAFETY: the host's own call, or the one that it is defined as. libc's comes to `realloc`.
    resize(caller, old, bytes, || unsafe {
        match REALLOCARRAY.get() {
            Some(real) => real.call(old, count, size),
            None => call_global!("realloc", old, bytes),
        }
    })
}

fn posix_memalign(result: usize, alignment: usize, bytes: usize, caller: Caller) -> usize {
    let place = result as *mut usize;
    let Some(real) = POSIX_MEMALIGN.get() else {
        let block = early::allocate(bytes, alignment);
        // SAFETY: the caller gave this place for the block.
        unsafe { place.write_unaligned(block) };
        return if block == 0 { libc::ENOMEM as usize } else { 0 };
    };
    let mut status = libc::ENOMEM as usize;
    // SAFETY: the host's own call. When it succeeds, it has written a new block to `place`.
    allocate(caller, Request::allocate(bytes, alignment), Family::Malloc, || unsafe {
        status = real.call(result, alignment, bytes);
        if status as i32 == 0 { wipe_usable(place.read_unaligned(), 0, bytes) } else { 0 }
    });
    status
}
