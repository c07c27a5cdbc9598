//! The run in stretches of time. Once there are [`MOST`], each new one has the oldest two of its own
//! width merged, so their number stays the same and none is more than twice as wide as another.

use std::collections::BTreeMap;

use wire::Ticks;

use crate::capture::{Bucket, Flow, Flows, Micros, Unlisted};

const MOST: usize = 127;

#[derive(Clone)]
struct Closed {
    end: Ticks,
    flows: Flows,
    unlisted: Unlisted,
}

#[derive(Clone)]
pub(super) struct Buckets {
    closed: Vec<Closed>,
    /// What is yet to be added to those, by their index and the account.
    amendments: BTreeMap<(usize, u32), Flow>,
    /// These two are the open one's.
    end: Ticks,
    pub(super) unlisted: Unlisted,
    width: u64,
    /// How many are twice as wide as that.
    merged: usize,
}

impl Buckets {
    pub(super) fn new(start: Ticks, width: u64) -> Self {
        let (closed, amendments, unlisted, merged) = Default::default();
        let end = Ticks(start.0.saturating_add(width));
        Self { closed, amendments, end, unlisted, width, merged }
    }

    #[inline]
    pub(super) fn is_due(&self, now: Ticks) -> bool {
        now > self.end
    }

    /// Adds to the closed one that holds `time`. Returns whether there is one.
    pub(super) fn amend(&mut self, time: Ticks, account: u32, change: Flow) -> bool {
        let index = self.closed.partition_point(|closed| closed.end < time);
        if index < self.closed.len() {
            let flow = self.amendments.entry((index, account)).or_default();
            *flow = flow.beside(change);
        }
        index < self.closed.len()
    }

    fn close(&mut self, end: Ticks, flows: Flows) {
        let amendments = Vec::from_iter(std::mem::take(&mut self.amendments));
        for some in amendments.chunk_by(|one, other| one.0.0 == other.0.0) {
            let flows = &mut self.closed[some[0].0.0].flows;
            let changes = some.iter().map(|&((_, account), change)| (account, change));
            *flows = flows.with(&changes.collect(), |flow, change| flow.beside(change).settled());
        }
        self.closed.push(Closed { end, flows, unlisted: std::mem::take(&mut self.unlisted) });
    }

    /// Closes the open one with `flows`, and then empty ones until the open one holds `now`.
    pub(super) fn advance(&mut self, mut flows: Flows, now: Ticks) {
        while self.is_due(now) {
            self.close(self.end, std::mem::take(&mut flows));
            if self.closed.len() > MOST {
                let later = self.closed.remove(self.merged + 1);
                let Closed { end, flows, unlisted } = &mut self.closed[self.merged];
                (*end, *flows) = (later.end, flows.with(&later.flows, Flow::then));
                unlisted.add(later.unlisted);
                self.merged = (self.merged + 1) % MOST;
                self.width = self.width.saturating_mul(if self.merged == 0 { 2 } else { 1 });
            }
            self.end.0 = self.end.0.saturating_add(self.width);
        }
    }

    /// All of them, the open one with `flows` and ending at `now`.
    pub(super) fn finish(
        mut self,
        flows: Flows,
        now: Ticks,
        time: impl Fn(Ticks) -> Micros,
    ) -> Vec<Bucket> {
        self.close(self.closed.last().map_or(now, |last| last.end.max(now)), flows);
        let timed = |Closed { end, flows, unlisted }| Bucket { end: time(end), flows, unlisted };
        self.closed.into_iter().map(timed).collect()
    }
}
