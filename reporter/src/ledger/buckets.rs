//! The run in stretches of time. Once there are [`MOST`], each new one has the oldest two of its own
//! width merged, so their number stays the same and none is more than twice as wide as another.

use wire::Ticks;

use crate::capture::Flows;

const MOST: usize = 127;

#[derive(Clone)]
pub(super) struct Buckets {
    /// Each with its end.
    closed: Vec<(Ticks, Flows)>,
    /// The end of the open one.
    end: Ticks,
    width: u64,
    /// How many are twice as wide as that.
    merged: usize,
}

impl Buckets {
    pub(super) fn new(start: Ticks, width: u64) -> Self {
        Self { closed: Vec::new(), end: Ticks(start.0.saturating_add(width)), width, merged: 0 }
    }

    #[inline]
    pub(super) fn is_due(&self, now: Ticks) -> bool {
        now > self.end
    }

    /// Closes the open one with `flows`, and then empty ones until the open one holds `now`.
    pub(super) fn advance(&mut self, mut flows: Flows, now: Ticks) {
        while self.is_due(now) {
            self.closed.push((self.end, std::mem::take(&mut flows)));
            if self.closed.len() > MOST {
                let (end, later) = self.closed.remove(self.merged + 1);
                let earlier = &mut self.closed[self.merged];
                *earlier = (end, earlier.1.then(&later));
                self.merged = (self.merged + 1) % MOST;
                self.width = self.width.saturating_mul(if self.merged == 0 { 2 } else { 1 });
            }
            self.end.0 = self.end.0.saturating_add(self.width);
        }
    }

    /// All of them, the open one with `flows` and ending at `now`.
    pub(super) fn finish(mut self, flows: Flows, now: Ticks) -> Vec<(Ticks, Flows)> {
        let start = self.closed.last().map(|&(end, _)| end);
        self.closed.push((now.max(start.unwrap_or(now)), flows));
        self.closed
    }
}
