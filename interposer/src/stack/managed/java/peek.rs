//! Reads the JVM's memory through pointers that may be wrong. Cold work: the kernel is asked about
//! each page first.

use core::cell::Cell;

use crate::{arch, os};

const PAGE: u64 = arch::PAGE as u64;

/// A type that any bits are a value of.
pub(super) trait Plain: Copy {}
impl Plain for u8 {}
impl Plain for u16 {}
impl Plain for i32 {}
impl Plain for u32 {}
impl Plain for u64 {}

/// # Safety
/// The bytes are mapped.
#[inline(always)]
pub(super) unsafe fn read<T: Plain>(address: u64) -> T {
    // SAFETY: the caller's promise.
    unsafe { (address as *const T).read_unaligned() }
}

/// For one piece of work: a page that is readable now may not be so later.
#[derive(Default)]
pub(super) struct Peek {
    readable: [Cell<u64>; 16],
}

impl Peek {
    fn is_readable(&self, page: u64) -> bool {
        let Some(known) = self.readable.get(page as usize % self.readable.len()) else {
            return false;
        };
        let is_readable = page != 0 && (known.get() == page || os::is_readable(page * PAGE));
        if is_readable {
            known.set(page);
        }
        is_readable
    }

    pub(super) fn bytes(&self, address: u64, count: u64) -> Option<&[u8]> {
        let end = address.checked_add(count.max(1))?;
        // SAFETY: each of its pages was just found readable.
        (address / PAGE..end.div_ceil(PAGE))
            .all(|page| self.is_readable(page))
            .then(|| unsafe { core::slice::from_raw_parts(address as *const u8, count as usize) })
    }

    /// The field at `offset` of the structure at `base`.
    pub(super) fn field<T: Plain>(&self, base: u64, offset: u64) -> Option<T> {
        let bytes = self.bytes(base.checked_add(offset)?, size_of::<T>() as u64)?;
        // SAFETY: they are readable.
        Some(unsafe { read(bytes.as_ptr() as u64) })
    }

    pub(super) fn word(&self, base: u64, offset: u64) -> Option<u64> {
        self.field(base, offset)
    }

    /// The bytes from `address` on, for as long as they can be read.
    pub(super) fn stream(&self, address: u64) -> impl Iterator<Item = u8> {
        (0..).map_while(move |offset| self.field(address, offset))
    }

    /// Whether the C string at `address` starts with `text`.
    pub(super) fn starts_with(&self, address: u64, text: &[u8]) -> bool {
        self.stream(address).take(text.len()).eq(text.iter().copied())
    }
}
