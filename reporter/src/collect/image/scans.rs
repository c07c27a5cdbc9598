//! Whether an image may be scanned, and what it keeps of its scans.

use std::rc::Rc;

use wire::Clock;
use wire::scan::{Order, Parking, Purpose};

use super::{Image, channel};
use crate::capture::{Capture, Ending, Scan};
use crate::collect::Collected;
use crate::collect::events::Common;
use crate::collect::folder::Folder;
use crate::collect::gaps::Gap;
use crate::collect::scanning::{Scanning, Scene, Step};
use crate::collect::timeline::Timeline;
use crate::collect::verdicts::Verdicts;
use crate::room;

/// Past this, the ledger of a process that is ending makes room for the scan.
const MANY_BLOCKS: u64 = 200_000;

impl Image {
    /// Takes the next step of a scan, if it has asked for one. Returns whether another is due soon.
    pub(super) fn attend(&mut self, folder: &Folder, common: &mut Common) -> bool {
        let is_new = self.state.request.is_some();
        let request = self.state.request.take().map(Scanning::new);
        let Some(mut scanning) = request.or(self.scanning.take()) else { return false };
        let (store, is_last) = (self.store.clone(), scanning.request.purpose == Purpose::Last);
        let Some(desk) = channel(&store, self.lodging).and_then(|channel| channel.desk()) else {
            return false;
        };
        if is_new && is_last && self.state.ledger.heap.totals.live_blocks > MANY_BLOCKS {
            self.state.ledger.heap.squeeze();
            room::give_back();
        }
        let step = match is_new.then(|| self.hindrance(common)).flatten() {
            Some(clause) => Err(clause.into()),
            None if self.ending.is_some() => return false,
            None => scanning.step(Scene {
                desk,
                identity: self.identity,
                state: &self.state,
                folder,
                common,
            }),
        };
        let is_interim = scanning.request.purpose == Purpose::Interim;
        let step = match (step, common.referee.clone()) {
            (Ok(Step::Found(verdicts)), Some(referee)) if is_interim && verdicts.has_lost() => {
                scanning.judge(
                    self.as_it_stands(*verdicts, folder, common),
                    referee,
                    folder.session,
                )
            }
            (step, _) => step,
        };
        let (verdicts, lost) = match step {
            Ok(step @ (Step::Waiting | Step::Busy)) => {
                self.scanning = Some(scanning);
                return matches!(step, Step::Busy);
            }
            Ok(Step::Found(verdicts)) => (Some(Ok(verdicts.into())), 0),
            Ok(Step::Judged(lost)) => (None, lost),
            Err(clause) => (Some(Err(clause)), 0),
        };
        if is_last {
            self.verdicts = verdicts;
            self.stood_still = Some((scanning.request.at, folder.session.clock().now()));
        } else if let Some(outcome) = verdicts.filter(|_| !is_interim) {
            self.end_dump(outcome, folder, common);
        }
        if desk.is_asking(scanning.request.serial) {
            let is_stuck = matches!(scanning.request.parking, Parking::Stuck(_));
            desk.give(if is_stuck { Order::Retry } else { Order::Dismiss(lost) });
        }
        false
    }

    /// Why a scan would give wrong verdicts, if it would.
    pub(super) fn hindrance(&self, common: &Common) -> Option<&'static str> {
        if let Some(reason) = self.reason_for_no_scans(common) {
            return Some(reason);
        }
        if self.gaps(common).iter().any(Gap::spoils_scan) {
            return Some("not all of its blocks were tracked");
        }
        if self.state.switchboard.switches.has_been_blind() {
            return Some(
                "it was paused while no collector offered scans, so not all of its blocks are known; use `dripline run`",
            );
        }
        self.state.ledger.is_partial.then_some(
            "not all the blocks that it inherited are known, as after a raw clone; use fork, or --allow-incomplete",
        )
    }

    /// Why none is ever made of it, if that is so.
    fn reason_for_no_scans(&self, common: &Common) -> Option<&'static str> {
        match self.state.ledger.heap.scale {
            _ if self.identity.is_attached => Some("it was not tracked from its start"),
            Some(scale) if scale.is_drawn_here => Some(
                "the collector came near its budget, and kept only a sample; raise --memory-budget",
            ),
            Some(_) => Some("only a sample of its blocks was tracked; leave out --sample"),
            None if !self.state.switchboard.switches.has_heap() => {
                Some("it was run with --tensors-only")
            }
            None => common.referee.is_none().then_some("it was run with --no-scan"),
        }
    }

    /// A capture of it alone, with these verdicts.
    fn as_it_stands(&self, verdicts: Verdicts, folder: &Folder, common: &Common) -> Collected {
        let mut frozen = self.freeze(folder, common);
        frozen.set_verdicts(verdicts.into());
        let processes = vec![frozen.close(Timeline::of(folder), || {}).process];
        Collected::new(Capture { processes, ..Capture::default() }, common)
    }

    pub(super) fn found(&self) -> Option<Rc<Verdicts>> {
        self.verdicts.clone()?.ok()
    }

    pub(super) fn scan(&self, ending: Ending, folder: &Folder, common: &Common) -> Scan {
        let is_whole =
            self.state.switchboard.switches.has_heap() && self.state.ledger.heap.scale.is_none();
        Scan::Missing(String::from(match &self.verdicts {
            Some(Ok(_)) => return Scan::Done,
            Some(Err(clause)) => clause,
            None if folder.collector.is_none() && is_whole => {
                "a bare preload only records; keep `dripline collect` running beside it"
            }
            None if let Some(reason) = self.reason_for_no_scans(common) => reason,
            None if ending == Ending::Running => "it was still running",
            None if self.state.exit.is_some() => "no collector was there for it when it ended",
            None => "it was killed, or ended without a call to exit",
        }))
    }
}
