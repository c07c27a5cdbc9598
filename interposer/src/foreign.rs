//! Tells of the heap blocks that no hook records, so that their release is no finding.
//!
//! libc and the loader allocate while they work for dripline, and the host may free those blocks.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::SeqCst;

use wire::sign::Sign;
use wire::{Address, Record};

use crate::process;
use crate::recorder::{record, tell_aside};

/// Those from while there was no channel, complemented so that a scan does not follow them.
static WAITING: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; 64];

fn news(block: usize, is_made: bool) -> Record<'static> {
    Record::Sign(Sign::Foreign { address: Address(block as u64), is_made })
}

/// Of a block, or 0, that dripline's own work has made. Gives it back.
#[cold]
#[inline(never)]
pub(crate) fn made_for_dripline(block: usize) -> usize {
    if block != 0 {
        let keep = |place: &AtomicUsize| place.compare_exchange(0, !block, SeqCst, SeqCst).is_ok();
        WAITING.iter().any(keep);
        flush();
    }
    block
}

/// As dripline's own work.
pub(crate) fn flush() {
    let Some(process) = process::running() else { return };
    for place in WAITING.iter().filter(|place| place.load(SeqCst) != 0) {
        if let waiting @ 1.. = place.swap(0, SeqCst) {
            tell_aside(process, news(!waiting, true));
        }
    }
}

/// An allocator makes a block for itself, or a wrapper hands out an address inside a recorded one.
#[cold]
#[inline(never)]
pub(crate) fn handed_out(block: usize) {
    tell(block, true);
}

/// Inside one release, the allocator makes another.
#[cold]
#[inline(never)]
pub(crate) fn released_by_allocator(block: usize) {
    tell(block, false);
}

fn tell(block: usize, is_made: bool) {
    record(move |recorder| {
        let is_told = !recorder.switches().ignores_heap() && !recorder.switches().is_sampled();
        if is_told { recorder.write(news(block, is_made)) } else { Some(()) }
    });
}
