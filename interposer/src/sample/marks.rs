//! The set of the live blocks that are in the sample, with a filter in front of it. It takes no lock.
//!
//! Only the thread that has a block inserts or removes it, so no two threads race for one address.

use core::ptr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicPtr, AtomicU8, AtomicUsize};

use crate::private;

const BUCKETS: usize = 1 << 16;
/// Four buckets share their rows, to keep those few: they are never given back.
const ROWS: usize = BUCKETS / 4;

/// How many blocks each bucket has. A count that has come to its highest stays there.
static COUNTS: [AtomicU8; BUCKETS] = [const { AtomicU8::new(0) }; BUCKETS];
static HEADS: [AtomicPtr<Row>; ROWS] = [const { AtomicPtr::new(ptr::null_mut()) }; ROWS];

#[derive(Default)]
struct Row {
    blocks: [AtomicUsize; 15],
    next: AtomicPtr<Row>,
}

/// Neighbours share a cache line of the filter, so a program that frees in order seldom misses it.
/// The high bits set apart the large blocks, which lie at the same place in their pages.
#[inline(always)]
fn bucket_of(block: usize) -> usize {
    (block >> 4).wrapping_add(block >> (4 + BUCKETS.ilog2())) % BUCKETS
}

/// False for nearly all blocks that are not in the set.
#[inline(always)]
pub(crate) fn may_hold(block: usize) -> bool {
    COUNTS.get(bucket_of(block)).is_some_and(|count| count.load(Relaxed) != 0)
}

fn head_of(block: usize) -> Option<&'static AtomicPtr<Row>> {
    HEADS.get(bucket_of(block) % ROWS)
}

fn slots_of(block: usize) -> impl Iterator<Item = &'static AtomicUsize> {
    // SAFETY: a link is null, or a row that was leaked.
    let follow = |link: &AtomicPtr<Row>| unsafe { link.load(Acquire).as_ref() };
    core::iter::successors(head_of(block).and_then(follow), move |row| follow(&row.next))
        .flat_map(|row| &row.blocks)
}

fn count(block: usize, change: i8) {
    let changed = |count: u8| count.checked_add_signed(change).filter(|_| count != u8::MAX);
    COUNTS.get(bucket_of(block)).map(|count| count.fetch_update(Relaxed, Relaxed, changed));
}

/// It may be there already, if its last release was not seen.
pub(super) fn insert(block: usize) -> Option<()> {
    if slots_of(block).any(|slot| slot.load(Relaxed) == block) {
        return Some(());
    }
    let take = |slot: &AtomicUsize| {
        slot.load(Relaxed) == 0 && slot.compare_exchange(0, block, Relaxed, Relaxed).is_ok()
    };
    while !slots_of(block).any(take) {
        let row: &Row = private::leak(Row::default())?;
        let _ = head_of(block)?.fetch_update(AcqRel, Acquire, |first| {
            row.next.store(first, Relaxed);
            Some(ptr::from_ref(row).cast_mut())
        });
    }
    count(block, 1);
    Some(())
}

/// Returns whether it was there.
pub(super) fn remove(block: usize) -> bool {
    let slot = may_hold(block).then(|| slots_of(block).find(|slot| slot.load(Relaxed) == block));
    slot.flatten().inspect(|slot| slot.store(0, Relaxed)).inspect(|_| count(block, -1)).is_some()
}
