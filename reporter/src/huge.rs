//! Tables that are read at random. With small pages, nearly every access would miss the TLB.

use rustix::mm::{Advice, madvise};

const HUGE_PAGE: usize = 2 << 20;

/// An empty table with room for `count`.
pub(crate) fn with_capacity<T>(count: usize) -> Vec<T> {
    let mut table = Vec::<T>::with_capacity(count);
    let (start, bytes) = (table.as_mut_ptr().cast::<u8>(), count * size_of::<T>());
    let skipped = start.align_offset(HUGE_PAGE);
    let whole = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        // SAFETY: the range lies in the table, and the advice changes no content.
        let _ = unsafe { madvise(start.add(skipped).cast(), whole, Advice::LinuxHugepage) };
    }
    table
}

pub(crate) fn filled<T: Clone>(value: T, count: usize) -> Vec<T> {
    let mut table = with_capacity(count);
    table.resize(count, value);
    table
}
