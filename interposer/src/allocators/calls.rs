//! The hook behind an allocator's own entry points. It never allocates or locks.

use core::ffi::CStr;

use wire::{Address, Bytes, Family, Record};

use super::table::{Shape, Size};
use crate::arch::{Arguments, Caller};
use crate::foreign;
use crate::guard;
use crate::hooks::{allocate, family_of_resize, record_birth, record_death, release, resize};
use crate::nesting::{Nesting, Request};
use crate::real::Function;
use crate::recorder::record;
use crate::scan::parking::moving;

/// One function that is hooked.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) real: Function,
    pub(super) shape: Shape,
    /// The same library's `mi_heap_visit_blocks`.
    pub(super) visit_heap: Option<Function>,
}

impl Size {
    /// The size, and the argument before it.
    fn of(self, arguments: [usize; 6]) -> (usize, usize) {
        let nth = |index: usize| arguments.get(index).copied().unwrap_or(0);
        match self {
            Self::At(index) => (nth(index), nth(index.wrapping_sub(1))),
            Self::Product(index) => {
                (nth(index).saturating_mul(nth(index + 1)), nth(index.wrapping_sub(1)))
            }
        }
    }
}

impl Entry {
    pub(super) fn call(self, arguments: Arguments) -> usize {
        let (all @ [first, second, third, ..], caller) = (arguments.first(), arguments.caller());
        // SAFETY: the host's own call.
        let real = || unsafe { self.real.call_wide(all) };
        match self.shape {
            _ if guard::is_dripline() => real(),
            // The allocator would release its own blocks without a call.
            Shape::Make(..) | Shape::MakeText | Shape::MakeAtPlace
                if super::find(caller).is_some() =>
            {
                let (is_nested, mut result) = (Nesting::of(caller).is_inside(), 0);
                let block = match self.shape {
                    Shape::MakeAtPlace => at_place(first, &mut result, real),
                    _ => {
                        result = real();
                        result
                    }
                };
                if block != 0 && !is_nested {
                    foreign::handed_out(block);
                }
                result
            }
            Shape::Make(size, family) => {
                allocate(caller, Request::allocate(size.of(all).0, 1), family, real)
            }
            Shape::MakeText => {
                let text = real();
                if text != 0 {
                    // SAFETY: the block holds a C string.
                    let bytes = unsafe { CStr::from_ptr(text as *const _) }.count_bytes() + 1;
                    record_birth(text, bytes, Family::Malloc, caller);
                }
                text
            }
            Shape::MakeAtPlace => {
                let mut status = libc::ENOMEM as usize;
                allocate(caller, Request::allocate(third, second), Family::Malloc, || {
                    at_place(first, &mut status, real)
                });
                status
            }
            Shape::Free(family) => release(caller, first, family, |_| _ = real()),
            Shape::Resize(size) => {
                let (bytes, old) = size.of(all);
                resize(caller, old, bytes, real)
            }
            Shape::ResizeOrFree(size) => moving(|| {
                let (bytes, old) = size.of(all);
                let (mut new, family) = (0, family_of_resize(old, bytes));
                release(caller, old, family, |_| new = real());
                if new != 0 {
                    record_birth(new, bytes, family, caller);
                }
                new
            }),
            Shape::ResizeAtPlace if first == 0 => real(),
            Shape::ResizeAtPlace => {
                // SAFETY: the host keeps its block there.
                let old = unsafe { (first as *const usize).read_unaligned() };
                let mut status = libc::ENOMEM as usize;
                resize(caller, old, second.saturating_mul(third), || {
                    at_place(first, &mut status, real)
                });
                status
            }
            Shape::Expand => {
                let block = real();
                record_new_size(block, second, caller);
                block
            }
            Shape::ExpandUpTo => {
                let usable = real();
                let block = if usable >= second { first } else { 0 };
                record_new_size(block, usable.min(second.saturating_add(third)), caller);
                usable
            }
            Shape::DestroyHeap => {
                if let Some(visit) = self.visit_heap.filter(|_| first != 0) {
                    // SAFETY: the heap is this thread's. With `false`, each area is visited once.
                    unsafe {
                        visit.call_wide([first, 0, record_area as *const () as usize, 0, 0, 0])
                    };
                }
                real()
            }
        }
    }
}

/// Calls a function that gives a status, and on success a block at `place`.
fn at_place(place: usize, status: &mut usize, real: impl FnOnce() -> usize) -> usize {
    *status = real();
    // SAFETY: the call has written it.
    if *status as i32 == 0 { unsafe { (place as *const usize).read_unaligned() } } else { 0 }
}

/// The block never left the host's hands, so both records may follow the call.
fn record_new_size(block: usize, bytes: usize, caller: Caller) {
    if block != 0 {
        moving(|| {
            record_death(block, Family::Realloc, caller);
            record_birth(block, bytes, Family::Realloc, caller);
            block
        });
    }
}

/// A `mi_block_visit_fun`. An area starts with its address and its size.
extern "C" fn record_area(_heap: usize, &[address, bytes]: &[u64; 2]) -> bool {
    record(|recorder| {
        recorder.write(Record::FreeAll { address: Address(address), bytes: Bytes(bytes) })
    });
    true
}
