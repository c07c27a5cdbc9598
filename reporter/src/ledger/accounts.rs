//! A book's sums for each stack: all that is known of its resources once they are gone.

use hashbrown::HashMap;
use wire::{Bytes, Ticks};

use super::Live;
use super::buckets::Buckets;
use super::cohorts::{Cohorts, Fallen};
use super::levels::Levels;
use crate::capture::{Account, Amount, Flow, Flows, Freer, Micros, Packer, Past, Stack, Unlisted};

const FIRST_BUCKET_MILLIS: u64 = 1;
const PAGE: usize = 256;

/// What every event of an account needs, in one cache line.
#[derive(Clone)]
#[repr(align(64))]
struct Entry {
    /// That of the open bucket.
    flow: Flow,
    brief: u64,
    level: u32,
    /// A resource of this thread whose size lies within these adds nothing to the [`Details`].
    thread: u32,
    smallest: u32,
    largest: u32,
}

#[derive(Clone)]
struct Details {
    stack: Stack,
    threads: u64,
    smallest: Bytes,
    largest: Bytes,
    fallen: Fallen,
}

impl Entry {
    #[inline(always)]
    fn has_met(&self, live: Live) -> bool {
        let sizes = u64::from(self.smallest)..=u64::from(self.largest);
        self.thread == live.thread && sizes.contains(&live.bytes.0)
    }

    #[inline(always)]
    fn meet(&mut self, details: &mut Details, live: Live) {
        details.threads |= live.thread_bit();
        details.smallest = details.smallest.min(live.bytes);
        details.largest = details.largest.max(live.bytes);
        (self.thread, self.largest) = (live.thread, details.largest.0.min(u32::MAX.into()) as u32);
        self.smallest = details.smallest.0.try_into().unwrap_or_else(|_| {
            self.largest = 0;
            u32::MAX
        });
    }
}

#[derive(Clone)]
pub(super) struct Accounts {
    /// For each of the run's stacks, one more than its index in `entries`, or 0.
    pages: Vec<Option<Box<[u32; PAGE]>>>,
    entries: Vec<Entry>,
    /// These two are for each entry. The second is the sum of its closed buckets.
    details: Vec<Details>,
    closed: Vec<Flow>,
    /// A bit for each entry that has changed in the open bucket.
    changed: Vec<u64>,
    buckets: Buckets,
    pub(super) cohorts: Cohorts,
    pub(super) levels: Levels,
    freers: HashMap<(u32, Stack), Amount>,
    brief_ticks: u64,
}

/// Tells the interval of a birth, so that its time in a capture lies on the right side of each mark.
pub(crate) struct Marks(Vec<Ticks>);

impl Marks {
    pub(crate) fn place(&self, born: Ticks, time: Micros, past: &Past) -> Micros {
        let interval = self.0.partition_point(|&mark| mark < born);
        let first = interval.checked_sub(1).map_or(Micros(0), |before| past.marks[before]);
        let last = past.marks.get(interval).map_or(u64::MAX, |next| next.0 - 1);
        time.clamp(first, Micros(last))
    }
}

impl Accounts {
    pub(super) fn new(since: Ticks, ticks_per_milli: u64) -> Self {
        let ticks = |millis: u64| ticks_per_milli.max(1).saturating_mul(millis);
        let (pages, entries, details, closed, changed, cohorts, levels, freers) =
            Default::default();
        let buckets = Buckets::new(since, ticks(FIRST_BUCKET_MILLIS));
        let brief_ticks = ticks(Account::BRIEF_MILLIS);
        Self {
            pages,
            entries,
            details,
            closed,
            changed,
            buckets,
            cohorts,
            levels,
            freers,
            brief_ticks,
        }
    }

    #[inline(always)]
    fn index(&mut self, stack: Stack) -> u32 {
        if let Some(Some(page)) = self.pages.get(stack.0 as usize / PAGE)
            && let Some(known) = page[stack.0 as usize % PAGE].checked_sub(1)
        {
            return known;
        }
        self.open(stack)
    }

    #[cold]
    fn open(&mut self, stack: Stack) -> u32 {
        let (flow, brief, thread, threads, fallen) = Default::default();
        let level = self.levels.index(stack);
        self.entries.push(Entry { flow, brief, level, thread, smallest: u32::MAX, largest: 0 });
        let (smallest, largest) = (Bytes(u64::MAX), Bytes(0));
        self.details.push(Details { stack, threads, smallest, largest, fallen });
        let (page, count) = (stack.0 as usize / PAGE, self.entries.len() as u32);
        self.changed.resize(self.entries.len().div_ceil(64), 0);
        self.pages.resize(self.pages.len().max(page + 1), None);
        self.pages[page].get_or_insert_with(|| [0; PAGE].into())[stack.0 as usize % PAGE] = count;
        count - 1
    }

    /// The entry of `stack`, whose live bytes are about to change by so much at `now`.
    #[inline(always)]
    fn change(&mut self, stack: Stack, bytes: i64, now: Ticks) -> (u32, &mut Entry) {
        if self.buckets.is_due(now) {
            self.advance(now);
        }
        let index = self.index(stack);
        let entry = &mut self.entries[index as usize];
        self.levels.add(entry.level, bytes);
        let (bits, bit) = (&mut self.changed[index as usize / 64], 1 << (index % 64));
        // A store would have the next event wait for this one's index.
        if *bits & bit == 0 {
            *bits |= bit;
        }
        (index, entry)
    }

    #[cold]
    fn advance(&mut self, now: Ticks) {
        let flows = self.take_flows();
        self.buckets.advance(flows, now);
    }

    fn take_flows(&mut self) -> Flows {
        self.closed.resize(self.entries.len(), Flow::default());
        let mut packer = Packer::default();
        for (first, bits) in (0..).step_by(64).zip(&mut self.changed) {
            while *bits != 0 {
                let index = first + bits.trailing_zeros() as usize;
                *bits &= *bits - 1;
                let flow = std::mem::take(&mut self.entries[index].flow);
                self.closed[index] = self.closed[index].beside(flow);
                packer.push(index as u32, flow.settled());
            }
        }
        packer.finish()
    }

    #[inline(always)]
    pub(super) fn birth(&mut self, live: Live, amount: Amount) {
        let (index, entry) = self.change(live.stack, amount.bytes, live.born);
        entry.flow.allocations = entry.flow.allocations.wrapping_add(amount.blocks);
        entry.flow.allocated = entry.flow.allocated.wrapping_add(amount.bytes);
        if !entry.has_met(live) {
            self.meet_at(index, live);
        }
    }

    #[inline(always)]
    fn meet_at(&mut self, index: u32, live: Live) {
        self.entries[index as usize].meet(&mut self.details[index as usize], live);
    }

    /// Counts a death by the marks that it has outlived.
    #[inline(always)]
    fn count_marks(&mut self, index: u32, born: Ticks, peak: Ticks, amount: Amount) {
        let fallen = &mut self.details[index as usize].fallen;
        self.cohorts.count((index, fallen), born, peak, amount);
    }

    /// `peak` is what was the peak when it left the book.
    #[inline(always)]
    pub(super) fn death(&mut self, live: Live, amount: Amount, peak: Ticks, now: Ticks) {
        let is_brief = now.0.saturating_sub(live.born.0) < self.brief_ticks;
        let (index, entry) = self.change(live.stack, -amount.bytes, now);
        let flow = &mut entry.flow;
        flow.frees = flow.frees.wrapping_add(amount.blocks);
        flow.freed = flow.freed.wrapping_add(amount.bytes);
        flow.dip = flow.dip.max(flow.freed.wrapping_sub(flow.allocated));
        entry.brief += if is_brief { amount.blocks as u64 } else { 0 };
        self.count_marks(index, live.born, peak, amount);
    }

    /// Counts any other change to `live`, such as the loss of a part. Unless it `dips`, its bytes
    /// are about to come back.
    pub(super) fn amend(&mut self, live: Live, change: Flow, dips: bool, now: Ticks) {
        let is_brief = now.0.saturating_sub(live.born.0) < self.brief_ticks;
        let (index, entry) = self.change(live.stack, change.net_bytes(), now);
        entry.flow = entry.flow.beside(change);
        if dips {
            entry.flow = entry.flow.settled();
        }
        entry.brief = entry.brief.saturating_add_signed(if is_brief { change.frees } else { 0 });
        let lost = Amount::default() - change.net();
        self.count_marks(index, live.born, self.cohorts.peak, lost);
    }

    /// Notes the size that a resource has come to.
    pub(super) fn meet(&mut self, live: Live) {
        let index = self.index(live.stack);
        self.meet_at(index, live);
    }

    /// Counts `live` as if `stack` had made it, back when it was born.
    pub(super) fn transfer(&mut self, live: Live, amount: Amount, stack: Stack) {
        for (stack, sign) in [(live.stack, -1), (stack, 1)] {
            let (allocations, allocated) = (sign * amount.blocks, sign * amount.bytes);
            let (index, change) =
                (self.index(stack), Flow { allocations, allocated, ..Flow::default() });
            self.meet_at(index, live);
            self.levels.add(self.entries[index as usize].level, allocated);
            let flow = if self.buckets.amend(live.born, index, change) {
                self.closed.resize(self.entries.len(), Flow::default());
                &mut self.closed[index as usize]
            } else {
                &mut self.change(stack, 0, live.born).1.flow
            };
            *flow = flow.beside(change);
        }
    }

    #[cold]
    pub(super) fn count_unlisted(&mut self, change: Unlisted, now: Ticks) {
        if self.buckets.is_due(now) {
            self.advance(now);
        }
        self.buckets.unlisted.add(change);
    }

    pub(super) fn freed_by(&mut self, maker: Stack, freer: Stack, amount: Amount) {
        let index = self.index(maker);
        *self.freers.entry((index, freer)).or_default() += amount;
    }

    pub(super) fn sums(&self) -> impl Iterator<Item = (Stack, Flow)> {
        let closed = self.closed.iter().copied().chain(std::iter::repeat(Flow::default()));
        let flows =
            self.entries.iter().zip(closed).map(|(entry, closed)| closed.beside(entry.flow));
        self.details.iter().map(|details| details.stack).zip(flows)
    }

    pub(super) fn stack(&self, account: u32) -> Stack {
        self.details[account as usize].stack
    }

    /// Closes them at `end`. `snapshots` are those of the process.
    pub(super) fn finish(
        mut self,
        end: Ticks,
        snapshots: impl Iterator<Item = Ticks>,
        time: impl Fn(Ticks) -> Micros,
    ) -> (Past, Marks) {
        if self.buckets.is_due(end) {
            self.advance(end);
        }
        let flows = self.take_flows();
        let buckets = self.buckets.finish(flows, end, &time);

        let (ticks, peak, gone) =
            self.cohorts.finish(self.details.iter().map(|details| details.fallen));
        let mut marks = Vec::from_iter(snapshots.map(&time));
        marks.insert(peak as usize, time(ticks[peak as usize]));
        marks.iter_mut().fold(Micros(0), |before, mark| {
            *mark = Micros(before.0.saturating_add(1)).max(*mark);
            *mark
        });

        let freers = self.freers.into_iter();
        let mut freers = Vec::from_iter(freers.map(|((account, stack), amount)| Freer {
            account,
            stack,
            amount,
        }));
        freers.sort_unstable_by_key(|freer| (freer.account, freer.stack.0));
        let accounts = self.entries.into_iter().zip(self.details).map(|(entry, details)| {
            let Details { stack, threads, smallest, largest, .. } = details;
            let (brief, op_peak) = (entry.brief, Some(self.levels.peak(entry.level)));
            Account { stack, op: None, threads, smallest, largest, brief, op_peak }
        });
        (Past { accounts: accounts.collect(), buckets, marks, peak, gone, freers }, Marks(ticks))
    }
}
