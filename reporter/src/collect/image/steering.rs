//! What can be done to an image from outside: snapshots, pauses, and keeping its ledger small.

use wire::{Bytes, Clock, Switches};

use super::Image;
use crate::collect::folder::Folder;
use crate::collect::timeline::Timeline;
use crate::control::Status;

impl Image {
    pub(in crate::collect) fn status(&self, folder: &Folder) -> Status {
        let (heap, now) = (&self.state.ledger.heap, folder.session.clock().now());
        Status {
            is_paused: self.channel().switches().is_paused(),
            is_attached: self.identity.is_attached,
            is_sampled: heap.scale.is_some(),
            seconds: Timeline::of(folder).seconds_between(self.identity.born, now),
            heap_bytes: heap.totals.live_bytes,
            heap_blocks: heap.totals.live_blocks,
        }
    }

    /// Returns its number.
    pub(in crate::collect) fn snapshot(&mut self, name: Option<String>, folder: &Folder) -> u64 {
        self.state.ledger.snapshot(name, false, folder.session.clock().now())
    }

    /// Returns whether it was otherwise before.
    pub(in crate::collect) fn set_paused(&mut self, is_paused: bool, folder: &Folder) -> bool {
        let can_be_scanned = folder.session.is_scanned() && !self.state.ledger.is_partial;
        self.switch(|old| if is_paused { old.pause(can_be_scanned) } else { old.resume() }, folder)
    }

    fn switch(&mut self, change: impl Fn(Switches) -> Option<Switches>, folder: &Folder) -> bool {
        let Some(switches) = self.channel().switch(change) else { return false };
        self.state.ledger.is_partial |= switches.has_been_blind();
        self.state.switchboard.set(switches, folder.session.clock().now());
        true
    }

    pub(in crate::collect) fn thin_out(&mut self, interval: Bytes) {
        self.state.thin_out(interval);
    }

    /// Pauses it, since the collector has come near this `budget`.
    pub(in crate::collect) fn pause_for(&mut self, budget: Bytes, folder: &Folder) {
        if self.switch(|old| old.pause(false), folder) {
            self.state.over_budget = Some(budget);
        }
    }
}
