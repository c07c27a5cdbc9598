//! Turns the session's ticks into time, by measuring them against the monotonic clock.

use std::time::Instant;

use wire::{Clock, ClockKind, SessionClock, Ticks};

use crate::capture::Micros;

const CLOCKSOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";

/// The cheapest clock that is right on this machine.
pub(crate) fn best_clock() -> ClockKind {
    ClockKind::for_clocksource(std::fs::read_to_string(CLOCKSOURCE).unwrap_or_default().trim())
}

pub(super) struct Timeline {
    clock: SessionClock<'static>,
    start: (Ticks, Instant),
}

impl Timeline {
    pub(super) fn start(clock: SessionClock<'static>) -> Self {
        Self { clock, start: (clock.now(), Instant::now()) }
    }

    /// The time now, and a converter for the ticks up to now.
    pub(super) fn measure(&self) -> (Micros, impl Fn(Ticks) -> Micros + use<>) {
        let (first, began) = self.start;
        let (ticks, micros) =
            (self.clock.now().0.saturating_sub(first.0), began.elapsed().as_micros() as u64);
        let micros_per_tick = micros as f64 / ticks.max(1) as f64;
        let convert = move |at: Ticks| {
            Micros(((at.0.saturating_sub(first.0) as f64 * micros_per_tick) as u64).min(micros))
        };
        (Micros(micros), convert)
    }
}
