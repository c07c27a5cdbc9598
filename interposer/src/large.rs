//! Remembers which heap blocks are large, so that their release can come with its stack.
//!
//! A later block may take an earlier one's place here. That costs a stack, and nothing else.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use wire::sign::LARGE_BYTES;

const PLACES: usize = 1024;

/// Hashes, since an address would hide its block's leak from a scan.
static TAGS: [AtomicU32; PLACES] = [const { AtomicU32::new(0) }; PLACES];

#[inline(always)]
fn place_and_tag(block: usize) -> (Option<&'static AtomicU32>, u32) {
    let hash = (block as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (TAGS.get((hash >> (u64::BITS - PLACES.ilog2())) as usize), (hash >> 22) as u32 | 1)
}

#[inline(always)]
pub(crate) fn note(block: usize, bytes: usize) {
    if bytes as u64 >= LARGE_BYTES
        && let (Some(place), tag) = place_and_tag(block)
    {
        place.store(tag, Relaxed);
    }
}

#[inline(always)]
pub(crate) fn holds(block: usize) -> bool {
    let (place, tag) = place_and_tag(block);
    place.is_some_and(|place| place.load(Relaxed) == tag)
}

/// Whether a block that is about to go was noted.
#[inline(always)]
pub(crate) fn take(block: usize) -> bool {
    let (place, tag) = place_and_tag(block);
    place.filter(|place| place.load(Relaxed) == tag).inspect(|it| it.store(0, Relaxed)).is_some()
}
