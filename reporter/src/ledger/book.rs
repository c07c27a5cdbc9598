//! The resources of one kind: those that are alive, their totals, and their accounts.

use wire::{Address, Bytes, RingId, Ticks};

use super::accounts::{Accounts, Marks};
use super::cleaned::Cleaned;
use super::journal::Event;
use super::scale::{Scale, Weighed};
use super::table::Table;
use super::{Dead, Live, aside};
use crate::capture::{Amount, Flow, Micros, Past, Stack, Totals, Unlisted};

/// A block that `realloc` has released. Its account is charged only once the call is over, so that
/// a buffer which grows has a floor.
#[derive(Clone, Copy)]
struct Moving {
    live: Live,
    at: Ticks,
    peak: Ticks,
}

#[derive(Clone)]
pub(crate) struct Book {
    pub(crate) name: String,
    pub(crate) totals: Totals,
    /// How often an address was handed out again although its release was never seen.
    pub(crate) unseen_deaths: u64,
    /// What was born before this is inherited or unlisted. It is not 0.
    since: Ticks,
    /// The last birth. Events can share a stamp, but each birth gets a later time than this.
    newest: Ticks,
    pub(super) table: Table,
    pub(super) accounts: Accounts,
    pub(crate) cleaned: Cleaned,
    /// `None` unless its events are traced.
    pub(super) journal: Option<Vec<Event>>,
    /// By ring.
    moving: Vec<Option<Moving>>,
    /// `None` if it has every resource.
    pub(crate) scale: Option<Scale>,
}

impl Book {
    pub(super) fn new(name: String, since: Ticks, ticks_per_milli: u64, table: Table) -> Self {
        let (since, (totals, unseen_deaths, cleaned, journal, moving)) =
            (since.max(Ticks(1)), Default::default());
        let (newest, accounts) = (Ticks(since.0 - 1), Accounts::new(since, ticks_per_milli));
        Self {
            name,
            totals,
            unseen_deaths,
            since,
            newest,
            table,
            accounts,
            cleaned,
            journal,
            moving,
            scale: None,
        }
    }

    pub(super) fn with_scale_of(mut self, parent: &Self) -> Self {
        parent.scale.inspect(|scale| self.sample(scale.interval, scale.is_drawn_here));
        self
    }

    /// Takes the births from now on for a sample, or draws one from them.
    pub(crate) fn sample(&mut self, interval: Bytes, is_drawn_here: bool) {
        let since = Ticks(self.newest.0.wrapping_add(1));
        self.scale.get_or_insert(Scale::new(interval, since, is_drawn_here));
    }

    /// What a resource stands for, if it is of a sample.
    #[inline(always)]
    pub(crate) fn estimate(&self, live: Live) -> Option<Amount> {
        self.scale.as_ref()?.estimate(live)
    }

    /// What it counts for in an account.
    #[inline(always)]
    pub(crate) fn amount(&self, live: Live) -> Amount {
        self.weigh(live).amount()
    }

    #[inline(always)]
    fn weigh(&self, live: Live) -> Weighed {
        Weighed { live, estimate: self.estimate(live) }
    }

    #[inline(always)]
    pub(crate) fn birth(&mut self, live: Live) {
        let live = Live { born: live.born.max(Ticks(self.newest.0.wrapping_add(1))), ..live };
        if self.scale.is_some() {
            aside(move || self.birth_in_sample(live));
        } else {
            self.count_birth(Weighed::exactly(live));
        }
    }

    fn birth_in_sample(&mut self, live: Live) {
        if let Some(live) = self.scale.as_mut().and_then(|scale| scale.admit(live)) {
            self.count_birth(self.weigh(live));
        }
    }

    #[inline(always)]
    fn count_birth(&mut self, weighed: Weighed) {
        let (live, (blocks, bytes)) = (weighed.live, weighed.totals());
        self.newest = live.born;
        self.totals.allocations += blocks;
        self.totals.allocated_bytes += bytes;
        if self.enter(weighed, live.born) {
            self.accounts.cohorts.peak = live.born;
        }
        self.accounts.birth(live, weighed.amount());
        self.log(live, None);
    }

    #[inline(always)]
    pub(super) fn log(&mut self, live: Live, died: Option<Ticks>) {
        if let Some(journal) = &mut self.journal
            && live.born >= self.since
        {
            aside(move || journal.push(Event { live, died, detail: None }));
        }
    }

    /// Has the places of these fetched, since they are about to be born or to die.
    #[inline(always)]
    pub(crate) fn expect(&mut self, addresses: impl Iterator<Item = Address>) {
        self.table.expect(addresses);
    }

    /// Has a live resource count as if it had been made with this size.
    pub(super) fn resize(&mut self, address: Address, bytes: Bytes, now: Ticks) {
        let Some(old) = self.own_at(address).filter(|old| old.bytes != bytes) else { return };
        self.totals.allocated_bytes -= old.bytes;
        self.totals.allocated_bytes += bytes;
        let allocated = Amount::one(bytes).bytes - Amount::one(old.bytes).bytes;
        self.set_size(old, bytes, Flow { allocated, ..Flow::default() }, now);
    }

    /// Counts all bytes of a live resource as freed.
    pub(super) fn empty(&mut self, address: Address, now: Ticks) {
        let Some(old) = self.own_at(address).filter(|old| old.bytes.0 != 0) else { return };
        self.totals.freed_bytes += old.bytes;
        let freed = Amount::one(old.bytes).bytes;
        self.set_size(old, Bytes(0), Flow { freed, ..Flow::default() }, now);
    }

    fn own_at(&self, address: Address) -> Option<Live> {
        self.table.get(address).filter(|&live| self.is_own(live))
    }

    fn set_size(&mut self, old: Live, bytes: Bytes, change: Flow, now: Ticks) {
        self.accounts.amend(old, change, true, now);
        self.accounts.meet(Live { bytes: bytes.max(old.bytes), ..old });
        self.table.insert(Live { bytes, ..old });
        self.totals.live_bytes -= old.bytes;
        self.totals.live_bytes += bytes;
        if self.totals.live_bytes > self.totals.peak_bytes {
            // A peak needs a time of its own, as a birth has.
            self.newest = now.max(Ticks(self.newest.0.wrapping_add(1)));
            self.totals.peak_bytes = self.totals.live_bytes;
            self.accounts.cohorts.peak = self.newest;
        }
    }

    /// Takes in a resource that a scan must know of, and that counts in no sum.
    pub(crate) fn birth_unlisted(&mut self, live: Live) {
        self.enter(self.weigh(Live { born: Ticks(0), ..live }), live.born);
        self.count_unlisted(Amount::one(live.bytes).bytes, live.born);
    }

    /// Returns the resource, unless it is unknown.
    #[inline(always)]
    pub(crate) fn death(&mut self, address: Address, now: Ticks) -> Option<Live> {
        let live = self.take(address, now)?;
        self.bury(live, now);
        Some(live)
    }

    /// Ends all that start in a range, and returns them.
    pub(crate) fn death_of_all(&mut self, start: Address, bytes: Bytes, now: Ticks) -> Vec<Live> {
        let addresses = self.table.addresses_in(start.0..start.0.saturating_add(bytes.0));
        addresses.into_iter().filter_map(|address| self.death(address, now)).collect()
    }

    /// A `realloc` of the ring's thread releases a block, and returns it unless it is unknown.
    pub(crate) fn begin_move(&mut self, ring: RingId, address: Address, at: Ticks) -> Option<Live> {
        self.end_move(ring, at);
        let (live, index) = (self.take(address, at)?, ring.0 as usize);
        self.count_death(self.weigh(live));
        self.log(live, Some(at));
        self.moving.resize(self.moving.len().max(index + 1), None);
        self.moving[index] = Some(Moving { live, at, peak: self.accounts.cohorts.peak });
        Some(live)
    }

    /// The block that the ring's thread is moving.
    pub(crate) fn moving(&self, ring: RingId) -> Option<Live> {
        self.moving.get(ring.0 as usize)?.map(|moving| moving.live)
    }

    /// That call is over, and its new block has been born.
    pub(crate) fn end_move(&mut self, ring: RingId, now: Ticks) {
        let moving = self.moving.get_mut(ring.0 as usize).and_then(Option::take);
        if let Some(Moving { live, peak, .. }) = moving {
            self.charge(self.weigh(live), peak, now);
        }
    }

    /// That call has failed. The block may be unknown, or a signal handler's call came in between.
    pub(crate) fn cancel_move(&mut self, ring: RingId, address: Address) {
        let moving = self.moving.get_mut(ring.0 as usize);
        let Some(Moving { live, at, .. }) =
            moving.and_then(|moving| moving.take_if(|moving| moving.live.address == address))
        else {
            return;
        };
        if self.is_own(live) {
            let (blocks, bytes) = self.weigh(live).totals();
            self.totals.frees -= blocks;
            self.totals.freed_bytes -= bytes;
        }
        self.enter(self.weigh(live), at);
        // Unless the trace has shown its death, it shows nothing.
        let logged = self.journal.as_mut().and_then(|journal| {
            let index = journal.iter().rposition(|it| it.live == live && it.died.is_some())?;
            Some(journal.remove(index))
        });
        if logged.is_none() {
            self.log(live, None);
        }
    }

    /// Has a live resource count as made by the stack that `change` gives for its own. Returns
    /// whether it is known.
    pub(crate) fn relabel(
        &mut self,
        address: Address,
        change: impl FnOnce(Stack) -> Stack,
    ) -> bool {
        let Some(live) = self.own_at(address) else { return false };
        let stack = change(live.stack);
        self.accounts.transfer(live, self.amount(live), stack);
        self.table.insert(Live { stack, ..live });
        true
    }

    /// Notes in the history which stack has just released what was at `address`.
    pub(crate) fn set_freer(&mut self, address: Address, freer: Option<Stack>) {
        self.table.set_freer(address, freer);
    }

    /// The history of frees, in no order.
    pub(crate) fn freed(&self) -> impl Iterator<Item = Dead> {
        self.table.freed()
    }

    /// The last resource that started at `address`. Unless it `searches`, only if that has just gone.
    pub(crate) fn last_at(&self, address: Address, searches: bool) -> Option<Dead> {
        let same = self.freed().filter(|dead| dead.live.address == address);
        let search = || searches.then(|| same.max_by_key(|dead| dead.died))?;
        self.table.just_freed(address).or_else(search)
    }

    /// Counts `live` in the sums of the stack that has released it.
    pub(crate) fn freed_by(&mut self, live: Live, stack: Stack) {
        if self.is_own(live) {
            self.accounts.freed_by(live.stack, stack, self.amount(live));
        }
    }

    /// Returns whether that makes a new peak.
    #[inline(always)]
    fn enter(&mut self, weighed: Weighed, now: Ticks) -> bool {
        let live = weighed.live;
        if !self.table.revive(live) {
            self.insert(live.address, live.bytes, live.born, (live.stack, live.thread), now);
        }
        if !self.is_own(live) {
            return false;
        }
        let ((blocks, bytes), totals) = (weighed.totals(), &mut self.totals);
        totals.live_blocks += blocks;
        totals.live_bytes += bytes;
        totals.peak_blocks = totals.peak_blocks.max(totals.live_blocks);
        let is_peak = totals.live_bytes > totals.peak_bytes;
        totals.peak_bytes = totals.peak_bytes.max(totals.live_bytes);
        is_peak
    }

    /// It takes the fields one by one, which keeps them in registers.
    #[inline(never)]
    fn insert(
        &mut self,
        address: Address,
        bytes: Bytes,
        born: Ticks,
        (stack, thread): (Stack, u32),
        now: Ticks,
    ) {
        if let Some(replaced) = self.table.insert(Live { address, bytes, born, stack, thread }) {
            self.replace(replaced, now);
        }
    }

    #[cold]
    fn replace(&mut self, replaced: Live, now: Ticks) {
        self.unseen_deaths += u64::from(self.is_own(replaced));
        self.bury(replaced, now);
    }

    #[inline(always)]
    fn bury(&mut self, live: Live, now: Ticks) {
        if self.scale.is_some() {
            aside(move || self.bury_weighed(self.weigh(live), now));
        } else {
            self.bury_weighed(Weighed::exactly(live), now);
        }
    }

    #[inline(always)]
    fn bury_weighed(&mut self, weighed: Weighed, now: Ticks) {
        self.count_death(weighed);
        self.log(weighed.live, Some(now));
        self.charge(weighed, self.accounts.cohorts.peak, now);
    }

    /// Counts a death in its account, if it has one.
    #[inline(always)]
    fn charge(&mut self, weighed: Weighed, peak: Ticks, now: Ticks) {
        let live = weighed.live;
        if self.is_own(live) {
            self.accounts.death(live, weighed.amount(), peak, now);
        } else {
            self.count_unlisted(-Amount::one(live.bytes).bytes, now);
        }
    }

    pub(super) fn count_unlisted(&mut self, net_bytes: i64, now: Ticks) {
        self.accounts.count_unlisted(Unlisted { net_bytes, unknown_frees: 0 }, now);
    }

    #[inline(always)]
    fn take(&mut self, address: Address, now: Ticks) -> Option<Live> {
        let live = self.table.remove(address, now);
        if live.is_none() && self.scale.is_none() {
            self.accounts.count_unlisted(Unlisted { net_bytes: 0, unknown_frees: 1 }, now);
        }
        live
    }

    #[inline(always)]
    fn count_death(&mut self, weighed: Weighed) {
        if self.is_own(weighed.live) {
            let (blocks, bytes) = weighed.totals();
            self.totals.frees += blocks;
            self.totals.freed_bytes += bytes;
            self.totals.live_blocks -= blocks;
            self.totals.live_bytes -= bytes;
        }
    }

    pub(super) fn snapshot(&mut self) {
        self.accounts.cohorts.snapshot(self.newest);
    }

    /// What is alive and was born after the ledger's snapshot of this index.
    pub(crate) fn born_since(&self, snapshot: usize) -> impl Iterator<Item = Live> {
        self.born_after(self.mark(snapshot))
    }

    pub(crate) fn born_after(&self, mark: Ticks) -> impl Iterator<Item = Live> {
        self.table.born_since(Ticks(mark.0.saturating_add(1)))
    }

    /// What was born after that snapshot has a later time than this.
    pub(crate) fn mark(&self, snapshot: usize) -> Ticks {
        self.accounts.cohorts.mark(snapshot)
    }

    /// The same for all that is neither inherited nor unlisted.
    pub(crate) fn start(&self) -> Ticks {
        Ticks(self.since.0 - 1)
    }

    /// The live resource that starts at `address`.
    pub(crate) fn at(&self, address: Address) -> Option<Live> {
        self.table.get(address)
    }

    /// What was alive at that snapshot and has died, with the stack that made it.
    pub(crate) fn died_since(&self, snapshot: usize) -> impl Iterator<Item = (Stack, Amount)> {
        let died = self.accounts.cohorts.died_since(snapshot);
        died.map(|(account, amount)| (self.accounts.stack(account), amount))
    }

    /// All that each stack has done so far.
    pub(crate) fn sums(&self) -> impl Iterator<Item = (Stack, Flow)> {
        self.accounts.sums()
    }

    /// The live resource that starts at `address`, or else one that holds it.
    pub(crate) fn holder_of(&self, address: Address) -> Option<Live> {
        let holds = |live: &Live| live.span().contains(&address.0);
        let near = || self.table.near(address).find(holds);
        self.table.get(address).or_else(near).or_else(|| self.all().find(holds))
    }

    /// No live resource was born later.
    pub(crate) fn newest(&self) -> Ticks {
        self.newest
    }

    /// How many are alive, inherited ones included.
    pub(crate) fn len(&self) -> usize {
        self.table.len()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Live> {
        self.table.iter()
    }

    /// Makes it smaller, and its next changes slower.
    pub(crate) fn squeeze(&mut self) {
        self.table.squeeze();
    }

    #[inline(always)]
    pub(crate) fn is_own(&self, live: Live) -> bool {
        live.born >= self.since
    }

    /// Its past up to `end`, and the live resources that this address space made itself.
    pub(crate) fn close<I: Iterator<Item = Ticks>, T: Fn(Ticks) -> Micros>(
        mut self,
        end: Ticks,
        snapshots: I,
        time: T,
    ) -> (Past, Marks, impl Iterator<Item = Live> + use<I, T>) {
        for ring in 0..self.moving.len() as u32 {
            self.end_move(RingId(ring), end);
        }
        let (past, marks) = self.accounts.finish(end, snapshots, time);
        (past, marks, self.table.into_born_since(self.since))
    }
}
