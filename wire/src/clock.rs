//! The clock that stamps events. It never allocates or locks.

use core::sync::atomic::Ordering::SeqCst;

use rustix::time::{ClockId, clock_gettime};

use crate::word::Word;
use crate::{Ticks, arch, file};

/// A clock that all threads and the collector agree on.
pub trait Clock {
    /// The time now: later than any reading that another thread took before it handed something
    /// to this one.
    fn now(&self) -> Ticks;

    /// The same, unless that takes a call.
    #[inline(always)]
    fn now_at_once(&self) -> Option<Ticks> {
        Some(self.now())
    }
}

/// Where a session's ticks come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClockKind {
    /// The processor's cycle counter. Right only where it is in step across cores.
    Counter,
    /// `CLOCK_MONOTONIC`, made strictly increasing through a shared word. Right everywhere.
    Monotonic,
}

impl ClockKind {
    /// The cheapest kind that is right on this machine. The kernel keeps the counter as its own
    /// source only while it finds it in step.
    pub fn best() -> Self {
        let path = c"/sys/devices/system/clocksource/clocksource0/current_clocksource";
        let mut name = [0; 32];
        let is_counter = file::read_start(path, &mut name)
            .is_some_and(|name| name.trim_ascii() == arch::COUNTER_CLOCKSOURCE.as_bytes());
        if is_counter { Self::Counter } else { Self::Monotonic }
    }
}

/// The clock of one session.
#[derive(Clone, Copy)]
pub struct SessionClock<'a> {
    pub(crate) kind: ClockKind,
    pub(crate) last: &'a Word,
}

impl Clock for SessionClock<'_> {
    #[inline]
    fn now(&self) -> Ticks {
        match self.kind {
            ClockKind::Counter => Ticks(arch::ordered_counter()),
            ClockKind::Monotonic => monotonic(self.last),
        }
    }

    #[inline(always)]
    fn now_at_once(&self) -> Option<Ticks> {
        (self.kind == ClockKind::Counter).then(|| Ticks(arch::ordered_counter()))
    }
}

/// `CLOCK_MONOTONIC`, in nanoseconds.
pub fn nanos() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

#[inline(never)]
fn monotonic(last: &Word) -> Ticks {
    let nanos = nanos();
    let after = |previous: u64| nanos.max(previous.wrapping_add(1));
    let (Ok(previous) | Err(previous)) = last.fetch_update(SeqCst, SeqCst, |t| Some(after(t)));
    Ticks(after(previous))
}
