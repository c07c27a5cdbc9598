//! The clock that stamps events. It never allocates or locks.

use core::sync::atomic::Ordering::SeqCst;

use rustix::time::{ClockId, clock_gettime};

use crate::word::Word;
use crate::{Ticks, arch};

/// A clock that all threads and the collector agree on.
pub trait Clock {
    /// The time now: later than any reading that another thread took before it handed something
    /// to this one.
    fn now(&self) -> Ticks;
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
    /// The best kind for a kernel whose current clock source is `name`. The kernel keeps the
    /// counter as its source only while it finds it in step.
    pub fn for_clocksource(name: &str) -> Self {
        if name == arch::COUNTER_CLOCKSOURCE { Self::Counter } else { Self::Monotonic }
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
}

#[inline(never)]
fn monotonic(last: &Word) -> Ticks {
    let time = clock_gettime(ClockId::Monotonic);
    let nanos = (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64);
    let after = |previous: u64| nanos.max(previous.wrapping_add(1));
    let (Ok(previous) | Err(previous)) = last.fetch_update(SeqCst, SeqCst, |t| Some(after(t)));
    Ticks(after(previous))
}
