//! Makes a call fail that would cross a limit, if the user wants that.
//!
//! Only the collector knows what is alive. So each limit has a credit, which calls use up and no
//! release refills, and a call that finds it spent asks the collector.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::OnceLock;

use wire::limits::{self, Counter, Limit, MOST};
use wire::sign::Sign;
use wire::{Bytes, Gap, Record};

use crate::arch::Caller;
use crate::recorder::{Recorder, record};
use crate::{api, guard, process, settings};

/// What a call asks for.
#[derive(Clone, Copy)]
pub(crate) enum Demand {
    /// In place of the block `old`, unless that is 0.
    Heap {
        old: usize,
    },
    Mapping,
    Buffer,
    Workspace,
    Pinned,
    Device(u32),
}

static ARE_ENFORCED: AtomicBool = AtomicBool::new(false);
static LIMITS: OnceLock<[Option<Limit<&'static str>>; MOST]> = OnceLock::new();
static CREDITS: [AtomicU64; MOST] = [const { AtomicU64::new(0) }; MOST];

impl Demand {
    fn bears_on(self, counter: Counter<&str>, has_heap: bool) -> bool {
        match (self, counter) {
            (Self::Heap { .. }, Counter::Host | Counter::Kind("heap"))
            | (Self::Mapping, Counter::Kind("mapping")) => has_heap,
            (Self::Buffer | Self::Workspace, Counter::Host) => !has_heap,
            (Self::Device(own), Counter::Device(index)) => own == index,
            (Self::Buffer, Counter::Kind("buffer"))
            | (Self::Workspace, Counter::Kind("workspace"))
            | (Self::Pinned, Counter::Host | Counter::Kind("device"))
            | (Self::Device(_), Counter::Devices | Counter::Kind("device")) => true,
            _ => false,
        }
    }
}

/// Tells a new channel of the limits. A list with a mistake in it sets none.
pub(crate) fn introduce(recorder: &mut Recorder) -> Option<()> {
    let settings = settings::get()?;
    let given = settings.limits.as_deref().unwrap_or_default();
    let is_valid = |text: &&str| {
        limits::parse(text).all(|limit| limit.is_ok()) && limits::parse(text).count() <= MOST
    };
    let text = str::from_utf8(given).ok().filter(is_valid);
    if text.is_none() {
        recorder.write(Record::Gap { gap: Gap::BadLimit, subject: given })?;
    }
    let text = text.unwrap_or_default();
    let mut all = limits::parse(text).flatten();
    LIMITS.get_or_init(|| core::array::from_fn(|_| all.next()));
    ARE_ENFORCED.store(settings.enforces_limits && !text.is_empty(), Relaxed);
    // The release of a block that was never seen is no finding.
    if recorder.process().identity.is_attached {
        return Some(());
    }
    recorder.write(Record::Sign(Sign::Watching { limits: text.as_bytes() }))
}

#[inline(always)]
pub(crate) fn are_enforced() -> bool {
    ARE_ENFORCED.load(Relaxed)
}

/// Whether the call may go on. If not, the collector has been told.
#[inline(never)]
pub(crate) fn admit(demand: Demand, bytes: usize, caller: Caller) -> bool {
    let Some(process) = process::running().filter(|_| are_enforced() && bytes != 0) else {
        return true;
    };
    let (switches, bytes) = (process.outbox.channel.switches(), bytes as u64);
    let old = if let Demand::Heap { old } = demand { old } else { 0 };
    let limits = (0..).zip(LIMITS.get().into_iter().flatten().flatten()).zip(&CREDITS);
    let mut due = limits.filter(|((_, limit), _)| {
        !switches.is_paused() && demand.bears_on(limit.counter, switches.has_heap())
    });
    let crossed = due.find(|&((index, limit), credit)| {
        if credit.fetch_update(Relaxed, Relaxed, |credit| credit.checked_sub(bytes)).is_ok() {
            return false;
        }
        let room = api::level(index, old).map(|level| limit.bytes.0.saturating_sub(level));
        // Without an answer, the next question waits for as many bytes as the limit has.
        let rest = room.map_or(Some(limit.bytes.0), |room| room.checked_sub(bytes));
        rest.inspect(|&rest| credit.store(rest, Relaxed)).is_none()
    });
    let Some(((limit, _), _)) = crossed else { return true };
    record(|recorder| {
        let (bytes, stack) = (Bytes(bytes), recorder.stack(caller)?);
        recorder.write(Record::Sign(Sign::Refused { limit, bytes, stack }))
    });
    false
}

/// For a library's call that takes its memory from the heap, and handles a failure there itself.
pub(crate) fn doom_unless_admitted(demand: Demand, bytes: usize, caller: Caller) {
    if are_enforced() {
        guard::local().is_doomed.set(!admit(demand, bytes, caller));
    }
}

/// That call has returned.
pub(crate) fn lift_doom() {
    guard::local().is_doomed.set(false);
}
