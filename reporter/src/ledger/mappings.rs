//! The book of mappings, which can end in part (hazard 16).
//!
//! A cut that leaves one end frees bytes but no block. One that leaves both ends makes a second block.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use wire::{Address, Bytes, Ticks};

use super::table::UNRECORDED;
use super::{Book, Dead, Live};
use crate::capture::{Amount, Flow, Stack};

const PAGE: u64 = 4096;

#[derive(Clone)]
pub(crate) struct Mappings {
    pub(super) book: Book,
    starts: Rc<BTreeSet<Address>>,
}

/// What [`Mappings::unmap`] did, in case it must be undone.
#[derive(Clone, Default)]
pub(crate) struct Cut {
    range: Range<u64>,
    wholes: Vec<Live>,
}

/// What lies of `whole` outside `range`.
fn rests(whole: Live, range: &Range<u64>) -> Vec<Live> {
    let all = whole.span();
    let parts =
        [all.start..range.start, range.end..all.end].into_iter().filter(|part| !part.is_empty());
    parts
        .map(|part| Live {
            address: Address(part.start),
            bytes: Bytes(part.end - part.start),
            ..whole
        })
        .collect()
}

/// What lies of it inside.
fn part(whole: Live, range: &Range<u64>) -> Live {
    let (start, end) = (range.start.max(whole.address.0), range.end.min(whole.span().end));
    Live { address: Address(start), bytes: Bytes(end - start), ..whole }
}

/// That only `rests` are left of `whole`, or with a `sign` of -1 the opposite.
fn flow_of(whole: Live, rests: &[Live], sign: i64) -> Flow {
    let gone = whole.bytes.0 - rests.iter().map(|rest| rest.bytes.0).sum::<u64>();
    Flow {
        allocations: sign * i64::from(rests.len() == 2),
        frees: sign * i64::from(rests.is_empty()),
        freed: sign * Amount::one(Bytes(gone)).bytes,
        ..Flow::default()
    }
}

impl Mappings {
    pub(super) fn new(book: Book) -> Self {
        Self { book, starts: Rc::default() }
    }

    pub(super) fn with_book(&self, book: Book) -> Self {
        Self { book, starts: self.starts.clone() }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Live> {
        self.starts.iter().filter_map(|&start| self.book.table.get(start))
    }

    /// Whatever had the new mapping's pages has ended.
    pub(crate) fn map(&mut self, live: Live) {
        self.map_with(live, Book::birth);
    }

    /// See [`Book::birth_unlisted`].
    pub(crate) fn map_unlisted(&mut self, live: Live) {
        self.map_with(live, Book::birth_unlisted);
    }

    fn map_with(&mut self, live: Live, birth: fn(&mut Book, Live)) {
        let Range { start, end } = live.span();
        self.cut(start..end.checked_next_multiple_of(PAGE).unwrap_or(end), true, live.born);
        if start < end {
            Rc::make_mut(&mut self.starts).insert(live.address);
            birth(&mut self.book, live);
        }
    }

    /// If it `moves`, a new mapping is about to take its place.
    pub(crate) fn unmap(&mut self, address: Address, bytes: Bytes, moves: bool, now: Ticks) -> Cut {
        self.cut(address.0..address.0.saturating_add(bytes.0), moves, now)
    }

    /// Puts what `cut` has taken in the history of frees.
    pub(crate) fn remember(&mut self, cut: &Cut, died: Ticks, freer: Option<Stack>) {
        for &whole in &cut.wholes {
            self.book.table.remember(Dead { live: part(whole, &cut.range), died, freer });
        }
    }

    /// Counts `cut` in the sums of the stack that has made it.
    pub(crate) fn freed_by(&mut self, cut: &Cut, stack: Stack) {
        for &whole in &cut.wholes {
            let Flow { frees, freed, .. } = flow_of(whole, &rests(whole, &cut.range), 1);
            if self.book.is_own(whole) {
                let amount = Amount { blocks: frees, bytes: freed };
                self.book.accounts.freed_by(whole.stack, stack, amount);
            }
        }
    }

    /// A mapping that `cut` took from, if this address space made and listed one.
    pub(crate) fn own_part_of(&self, cut: &Cut) -> Option<Live> {
        cut.wholes.iter().copied().find(|&whole| self.book.is_own(whole))
    }

    /// Undoes `cut`, if it began at `address`, wherever nothing has changed since.
    pub(crate) fn keep(&mut self, address: Address, cut: Cut, now: Ticks) {
        for whole in cut.wholes.into_iter().filter(|_| cut.range.start == address.0) {
            let rests = rests(whole, &cut.range);
            if self.overlapping(&whole.span()).into_iter().rev().eq(rests.iter().copied()) {
                self.exchange(&rests, &[whole]);
                self.book.count_cut(whole, flow_of(whole, &rests, -1), false, now);
            }
        }
    }

    fn cut(&mut self, range: Range<u64>, moves: bool, now: Ticks) -> Cut {
        let wholes = self.overlapping(&range);
        for &whole in &wholes {
            let rests = rests(whole, &range);
            self.exchange(&[whole], &rests);
            self.book.log(part(whole, &range), Some(now));
            self.book.count_cut(whole, flow_of(whole, &rests, 1), !moves, now);
        }
        Cut { range, wholes }
    }

    /// Highest first.
    fn overlapping(&self, range: &Range<u64>) -> Vec<Live> {
        let below = self
            .starts
            .range(..Address(range.end))
            .rev()
            .filter_map(|&start| self.book.table.get(start));
        below.take_while(|live| !range.is_empty() && live.span().end > range.start).collect()
    }

    fn exchange(&mut self, old: &[Live], new: &[Live]) {
        let starts = Rc::make_mut(&mut self.starts);
        for live in old {
            starts.remove(&live.address);
            self.book.table.remove(live.address, UNRECORDED);
        }
        for &live in new {
            starts.insert(live.address);
            self.book.table.insert(live);
        }
    }
}

impl Book {
    fn count_cut(&mut self, whole: Live, change: Flow, dips: bool, now: Ticks) {
        if !self.is_own(whole) {
            return self.count_unlisted(-change.freed, now);
        }
        let add = |total: &mut u64, amount: i64| *total = total.saturating_add_signed(amount);
        let totals = &mut self.totals;
        add(&mut totals.freed_bytes.0, change.freed);
        add(&mut totals.live_bytes.0, -change.freed);
        add(&mut totals.allocations, change.allocations);
        add(&mut totals.frees, change.frees);
        totals.live_blocks = totals.allocations - totals.frees;
        totals.peak_blocks = totals.peak_blocks.max(totals.live_blocks);
        self.accounts.amend(whole, change, dips, now);
    }
}
