//! Records only a [sample](wire::sample) of the heap's blocks. It never locks.

mod marks;

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use wire::sample::Sampler;
use wire::{Address, Bytes, Family, Gap, Record};

pub(crate) use marks::may_hold;

use crate::arch::{self, Caller};
use crate::recorder::{Recorder, record};
use crate::stack::modules;
use crate::{guard, hooks, settings};

/// 0 if every block is recorded.
static INTERVAL: AtomicU64 = AtomicU64::new(0);

pub(crate) fn set_interval(interval: Option<Bytes>) {
    INTERVAL.store(interval.unwrap_or_default().0, Relaxed);
    // A forked child must not choose as its parent does.
    guard::local().sampler.take();
}

#[inline(always)]
pub(crate) fn interval() -> Option<Bytes> {
    Some(Bytes(INTERVAL.load(Relaxed))).filter(|interval| interval.0 != 0)
}

/// Tells a new channel of the sample. It `is_first` in its program, or goes on from another.
pub(crate) fn introduce(recorder: &mut Recorder, is_first: bool) -> Option<()> {
    if let Some(Err(subject)) = settings::get()?.sample() {
        recorder.write(Record::Gap { gap: Gap::BadSample, subject })?;
    }
    let Some(interval) = interval() else { return Some(()) };
    if is_first && !recorder.process().identity.is_attached {
        hooks::cxx::withdraw_if_needless();
    }
    recorder.write(Record::Sampling { interval })
}

/// Counts a block that is not chosen. Of any other it changes nothing, and leaves it to [`chooses`].
#[inline(always)]
pub(crate) fn passes(bytes: usize) -> bool {
    let place = guard::local().sampler.as_ptr();
    // SAFETY: it is this thread's own. A signal handler that draws in between changes no chance.
    unsafe {
        let passes = (bytes as u64) < (*place).distance;
        if passes {
            (*place).distance = (*place).distance.wrapping_sub(bytes as u64);
        }
        passes
    }
}

/// Whether the thread's next block is to be recorded.
#[inline(always)]
pub(crate) fn chooses(bytes: usize) -> bool {
    #[inline(never)]
    fn draw(bytes: usize, interval: Bytes) -> bool {
        let place = &guard::local().sampler;
        let mut sampler = place.get();
        if sampler.distance == 0 {
            sampler = Sampler::seeded(wire::nanos() ^ arch::thread_pointer() << 16, interval);
        }
        let is_chosen = sampler.chooses(bytes as u64, interval);
        place.set(sampler);
        is_chosen
    }

    interval().is_none_or(|interval| !passes(bytes) && draw(bytes, interval))
}

/// Does for a new block that is not chosen what is done for every block.
#[inline(always)]
pub(crate) fn pass_over(family: Family, caller: Caller) {
    #[inline(never)]
    fn end_move() {
        record(end_move_in);
    }

    if modules::is_loader(caller) {
        modules::notice_allocation_by_loader();
    }
    if family == Family::Realloc {
        end_move();
    }
}

fn end_move_in(recorder: &mut Recorder) -> Option<()> {
    let is_moving = core::mem::take(&mut recorder.is_moving_sample);
    if is_moving { recorder.write(Record::Moved) } else { Some(()) }
}

/// Records the [held](guard::held) block, which has been chosen.
#[inline(never)]
pub(crate) fn record_birth(
    recorder: &mut Recorder,
    bytes: usize,
    family: Family,
    caller: Caller,
) -> Option<()> {
    if recorder.switches().is_paused() {
        return end_move_in(recorder);
    }
    // The call that starts the process comes before the interval is known, and so was not drawn.
    if guard::local().sampler.get().distance == 0 && !chooses(bytes) {
        return Some(());
    }
    recorder.is_moving_sample &= family != Family::Realloc;
    let stack = recorder.stack(caller)?;
    marks::insert(guard::held())?;
    let (address, bytes) = (Address(guard::held() as u64), Bytes(bytes as u64));
    recorder.write(Record::Alloc { address, bytes, stack, family })
}

/// Takes the [held](guard::held) block out of the sample. Returns whether it was in it.
#[inline(never)]
pub(crate) fn release(recorder: &mut Recorder, family: Family) -> bool {
    let was_marked = marks::remove(guard::held());
    recorder.is_moving_sample |= was_marked && family == Family::Realloc;
    was_marked
}

/// Puts `block` back after its `realloc` has failed. Returns whether it was in the sample.
pub(crate) fn keep(recorder: &mut Recorder, block: usize) -> Option<bool> {
    let was_marked = core::mem::take(&mut recorder.is_moving_sample);
    if was_marked {
        marks::insert(block)?;
    }
    Some(was_marked)
}
