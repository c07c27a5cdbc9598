//! Follows a process's switches, and keeps a bounded account of its pauses.

use wire::{Switches, Ticks};

use super::timeline::Timeline;
use crate::capture::{Micros, Pauses};

#[derive(Clone, Default)]
pub(super) struct Switchboard {
    pub(super) switches: Switches,
    /// The start of the pause that it is in.
    since: Option<Ticks>,
    /// The end of the last.
    resumed: Ticks,
    count: u64,
    ticks: u64,
    longest: Vec<(Ticks, Ticks)>,
}

impl Switchboard {
    pub(super) fn set(&mut self, switches: Switches, now: Ticks) {
        if !switches.is_older_than(self.switches) {
            self.switches = switches;
            if switches.is_paused() {
                _ = self.since.get_or_insert(now)
            } else {
                self.end_pause(now)
            }
        }
    }

    /// Since when every birth has been recorded: 0 if always, and `None` during a pause.
    pub(super) fn running_since(&self) -> Option<Ticks> {
        self.since.is_none().then_some(self.resumed)
    }

    fn end_pause(&mut self, now: Ticks) {
        let Some(since) = self.since.take() else { return };
        let length = |&(from, to): &(Ticks, Ticks)| to.0 - from.0;
        let pause = (since, now.max(since));
        (self.count, self.ticks) = (self.count + 1, self.ticks.saturating_add(length(&pause)));
        self.longest.push(pause);
        self.resumed = pause.1;
        if self.longest.len() > Pauses::MOST {
            let shortest = (0..=Pauses::MOST).min_by_key(|&index| length(&self.longest[index]));
            self.longest.remove(shortest.unwrap_or(0));
        }
    }

    /// Those of a process that ends at `end`.
    pub(super) fn pauses(mut self, end: Ticks, timeline: Timeline) -> Pauses {
        self.end_pause(end);
        let timed = |(from, to)| (timeline.time(from), timeline.time(to));
        Pauses {
            count: self.count,
            length: Micros(self.ticks.saturating_mul(1000) / timeline.ticks_per_milli()),
            stretches: self.longest.into_iter().map(timed).collect(),
            is_throughout: self.switches.is_unstarted(),
            is_open: self.switches.is_paused(),
        }
    }
}
