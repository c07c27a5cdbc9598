//! The library's own memory. It never comes from the host's heap, and takes no lock.
//!
//! Only cold paths allocate. Small values get one of a few static cells, so that the crates which
//! cannot report a failure do not meet one; all else is mapped.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::UnsafeCell;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU64, AtomicUsize};

use crate::{arch, os};

const CELL: usize = 512;
const CELLS: usize = u64::BITS as usize;

#[repr(C, align(512))]
struct Private {
    cells: UnsafeCell<[[u8; CELL]; CELLS]>,
    taken: AtomicU64,
}

// SAFETY: a cell is used only by whoever set its bit in `taken`.
unsafe impl Sync for Private {}

#[global_allocator]
static PRIVATE: Private =
    Private { cells: UnsafeCell::new([[0; CELL]; CELLS]), taken: AtomicU64::new(0) };

// SAFETY: cells are aligned to their size and mappings to a page, and a larger alignment is refused.
unsafe impl GlobalAlloc for Private {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let take_lowest = |taken: u64| Some(taken | taken.checked_add(1)?);
        if layout.size().max(layout.align()) <= CELL
            && let Ok(taken) = self.taken.fetch_update(Acquire, Relaxed, take_lowest)
        {
            return self
                .cells
                .get()
                .cast::<u8>()
                .wrapping_add(taken.trailing_ones() as usize * CELL);
        }
        let fits = layout.align() <= arch::PAGE;
        fits.then(|| os::map(layout.size())).flatten().map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        let cell = memory.addr().wrapping_sub(self.cells.get().addr()) / CELL;
        if cell < CELLS {
            self.taken.fetch_and(!(1 << cell), Release);
        } else {
            // SAFETY: `alloc` mapped it with this size, and the caller is done with it.
            unsafe { os::unmap(memory, layout.size()) };
        }
    }
}

/// Moves `value` to cache lines of its own, for the rest of the process's life.
pub(crate) fn leak<T>(value: T) -> Option<&'static mut T> {
    const LINE: usize = 128;
    /// The unused rest of the last page, or a page boundary if there is none.
    static REST: AtomicUsize = AtomicUsize::new(0);
    const { assert!(align_of::<T>() <= LINE && size_of::<T>() <= arch::PAGE) };

    let bytes = size_of::<T>().next_multiple_of(LINE);
    let take =
        |rest: usize| (rest + bytes <= rest.next_multiple_of(arch::PAGE)).then_some(rest + bytes);
    let place = REST.fetch_update(Relaxed, Relaxed, take).ok().or_else(|| {
        let page = os::map(arch::PAGE)?.as_ptr() as usize;
        REST.store(page + bytes, Relaxed);
        Some(page)
    })? as *mut T;
    // SAFETY: the place is large enough, aligned, never unmapped, and handed out only once.
    unsafe {
        place.write(value);
        place.as_mut()
    }
}

/// Joins `parts` into one vector, or fails without aborting.
pub(crate) fn concat(parts: &[&[u8]]) -> Option<Vec<u8>> {
    let mut joined = Vec::new();
    joined.try_reserve_exact(parts.iter().map(|part| part.len()).sum()).ok()?;
    parts.iter().for_each(|part| joined.extend_from_slice(part));
    Some(joined)
}

/// Makes room for so many more, growing by pages, or fails without aborting.
#[inline(always)]
pub(crate) fn reserve<T>(items: &mut Vec<T>, more: usize) -> Option<()> {
    #[cold]
    #[inline(never)]
    fn grow<T>(items: &mut Vec<T>, more: usize) -> Option<()> {
        items.try_reserve(more.max(arch::PAGE / size_of::<T>().max(1))).ok()
    }

    if items.capacity() - items.len() < more { grow(items, more) } else { Some(()) }
}

/// Appends `item` in the same way.
#[inline(always)]
pub(crate) fn push<T>(items: &mut Vec<T>, item: T) -> Option<()> {
    reserve(items, 1)?;
    (items.len() < items.capacity()).then(|| items.push(item))
}
