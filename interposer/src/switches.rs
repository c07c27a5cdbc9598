//! Pauses and resumes tracking, and hands the switches on to the next channel.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use wire::{Record, Switches};

use crate::recorder::{Recorder, record};
use crate::settings;

/// The switches, in memory that a fork copies. A child cannot look at its parent's control block:
/// that may have changed by the time it runs.
static OWN_COPY: AtomicU64 = AtomicU64::new(0);

/// Sets those of a new channel. Unless it `is_first` in its program, it goes on as the last did.
pub(crate) fn introduce(recorder: &mut Recorder, is_first: bool) -> Option<()> {
    let outbox = &recorder.process().outbox;
    if is_first {
        let (settings, is_scanned) = (settings::get()?, outbox.session.is_scanned());
        let first = Switches::first(settings.starts_paused, is_scanned, settings.wants_free_stacks);
        let first = if settings.tracks_heap { first } else { first.without_heap() };
        OWN_COPY.store(first.0, Relaxed);
    }
    match Switches(OWN_COPY.load(Relaxed)) {
        Switches(0) => Some(()),
        switches => recorder.write(Record::Switched(outbox.channel.switch(|_| Some(switches))?)),
    }
}

pub(crate) fn set_paused(is_paused: bool) {
    record(|recorder| {
        let outbox = &recorder.process().outbox;
        let is_scanned = outbox.session.is_scanned();
        let change = |old: Switches| if is_paused { old.pause(is_scanned) } else { old.resume() };
        let Some(switches) = outbox.channel.switch(change) else { return Some(()) };
        // The later of two changes is the larger word.
        OWN_COPY.fetch_max(switches.0, Relaxed);
        recorder.write_timed(Record::Switched(switches))
    });
}
