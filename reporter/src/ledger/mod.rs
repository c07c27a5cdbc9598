//! The ledger of one address space: for each kind, its live resources and the sums of all others.
//!
//! Its memory grows with what is alive and with the number of stacks, not with the length of the
//! run. A forked child's ledger shares its parent's tables. What it inherits stays in them, but
//! never counts as the child's.
#![forbid(unsafe_code)]

mod accounts;
mod aside;
mod attributes;
mod book;
mod buckets;
mod buffers;
mod cleaned;
mod cohorts;
mod devices;
mod freed;
mod hints;
mod journal;
mod levels;
mod mappings;
mod scale;
mod shards;
mod sizes;
mod snapshots;
mod table;
mod tensors;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexSet;
use wire::{Address, Bytes, Family, Ticks};

use crate::capture::{Process, Snapshot, Stack};
pub(crate) use aside::aside;
pub(crate) use attributes::Attributes;
pub(crate) use book::Book;
pub(crate) use buffers::{Buffers, Newborn};
pub(crate) use devices::Devices;
pub(crate) use freed::Dead;
use hints::Hints;
pub(crate) use journal::Event;
pub(crate) use levels::OpNumbers;
pub(crate) use mappings::Cut;
use mappings::Mappings;
use table::Table;
pub(crate) use tensors::{Tensors, name_of};

pub(crate) const HEAP: &str = "heap";
pub(crate) const MAPPING: &str = "mapping";
pub(crate) const TENSOR: &str = "tensor";
pub(crate) const BUFFER: &str = "buffer";
pub(crate) const WORKSPACE: &str = "workspace";
pub(crate) const DEVICE: &str = "device";
/// The most kinds of resource in one process.
pub(crate) const MAX_KINDS: usize = 256;

/// One live resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Live {
    pub(crate) address: Address,
    pub(crate) bytes: Bytes,
    pub(crate) born: Ticks,
    /// With its op, if it has one.
    pub(crate) stack: Stack,
    /// What [`Ledger::thread`] gave, its family, and perhaps [`Self::IGNORED`].
    pub(crate) thread: u32,
}

impl Live {
    /// The program has said that it is no leak. No thread's id has this bit.
    pub(crate) const IGNORED: u32 = 1 << 31;

    /// In a sample, it counts for one block more than its whole share. See [`scale`].
    const ROUNDS_UP: u32 = 1 << 30;

    /// Above these stands the number of the thread's bit in an account's mask.
    const TID_BITS: u32 = 24;

    /// The kernel has no thread id with more bits (`PID_MAX_LIMIT`). The next two are the family.
    const FAMILY_SHIFT: u32 = 22;
    /// The family of a buffer that takes none of the host's memory.
    pub(crate) const ON_DEVICE: u32 = 1;

    /// The id in a value of the `thread` field.
    pub(crate) fn tid(thread: u32) -> u32 {
        thread & ((1 << Self::FAMILY_SHIFT) - 1)
    }

    /// The family of a heap block's functions. All of C's are one.
    #[inline(always)]
    pub(crate) fn family_of(family: Family) -> u32 {
        match family {
            Family::Malloc | Family::Realloc => 0,
            Family::New => 1,
            Family::NewArray => 2,
        }
    }

    #[inline(always)]
    pub(crate) fn with_family(self, family: u32) -> Self {
        Self { thread: self.thread | family << Self::FAMILY_SHIFT, ..self }
    }

    #[inline(always)]
    pub(crate) fn family(self) -> u32 {
        self.thread >> Self::FAMILY_SHIFT & 3
    }

    #[inline]
    fn thread_bit(self) -> u64 {
        1u64.wrapping_shl(self.thread >> Self::TID_BITS)
    }

    /// See [`Book::birth_unlisted`].
    pub(crate) fn is_unlisted(self) -> bool {
        self.born == Ticks(0)
    }

    pub(crate) fn is_ignored(self) -> bool {
        self.thread & Self::IGNORED != 0
    }

    pub(crate) fn span(self) -> Range<u64> {
        self.address.0..self.address.0.saturating_add(self.bytes.0)
    }
}

/// What all books of a run are given.
#[derive(Clone, Default)]
pub(crate) struct Outfit {
    pub(crate) ops: OpNumbers,
    pub(crate) traces: Option<TracesKind>,
}

/// Whether the events of a kind are traced.
pub(crate) type TracesKind = Rc<dyn Fn(&str) -> bool>;

impl Outfit {
    fn fit(&self, book: &mut Book) {
        book.accounts.levels.numbers = self.ops.clone();
        book.journal = self.traces.as_ref().filter(|takes| takes(&book.name)).map(|_| Vec::new());
    }
}

#[derive(Clone)]
pub(crate) struct Ledger {
    pub(crate) heap: Book,
    pub(crate) mappings: Mappings,
    others: Vec<Book>,
    pub(crate) tensors: Tensors,
    pub(crate) buffers: Buffers,
    pub(crate) devices: Devices,
    outfit: Outfit,
    is_child: bool,
    hints: Hints,
    /// Whether the address space has heap blocks that are not in it, which a scan would not read.
    pub(crate) is_partial: bool,
    /// As in [`Process`].
    pub(crate) threads: IndexSet<u32>,
    snapshots: Vec<Snapshot<Ticks>>,
    snapshots_taken: u64,
    since: Ticks,
    ticks_per_milli: u64,
}

impl Ledger {
    pub(crate) fn new(since: Ticks, ticks_per_milli: u64) -> Self {
        let book = |name: &str| Book::new(name.into(), since, ticks_per_milli, Table::new());
        Self {
            heap: book(HEAP),
            mappings: Mappings::new(book(MAPPING)),
            others: Vec::new(),
            buffers: Buffers::default(),
            devices: Devices::default(),
            tensors: Tensors::default(),
            outfit: Outfit::default(),
            is_child: false,
            hints: Hints::default(),
            is_partial: false,
            threads: IndexSet::new(),
            snapshots: Vec::new(),
            snapshots_taken: 0,
            since,
            ticks_per_milli,
        }
    }

    /// For a ledger that is still empty.
    pub(crate) fn with(mut self, outfit: Outfit) -> Self {
        self.books_mut().for_each(|book| outfit.fit(book));
        Self { outfit, ..self }
    }

    /// That of a child born at `since`: the same live resources, and no past.
    pub(crate) fn child(&self, since: Ticks) -> Self {
        let since = self.books().fold(since, |since, book| since.max(Ticks(book.newest().0 + 1)));
        let inherit = |book: &Book| {
            Book::new(book.name.clone(), since, self.ticks_per_milli, book.table.inherited())
        };
        Self {
            heap: inherit(&self.heap).with_scale_of(&self.heap),
            mappings: self.mappings.with_book(inherit(&self.mappings.book)),
            others: self.others.iter().map(inherit).collect(),
            buffers: Buffers::default(),
            devices: Devices::default(),
            tensors: Tensors::default(),
            outfit: Outfit::default(),
            is_child: true,
            hints: self.hints.clone(),
            threads: IndexSet::new(),
            snapshots: Vec::new(),
            snapshots_taken: 0,
            since,
            ..*self
        }
        .with(self.outfit.clone())
    }

    /// What stands for thread `tid` in a [`Live`].
    pub(crate) fn thread(&mut self, tid: u32) -> u32 {
        let tid = Live::tid(tid);
        if self.threads.len() < Process::MOST_THREADS {
            self.threads.insert(tid);
        }
        Process::lane(self.threads.get_index_of(&tid), tid) << Live::TID_BITS | tid
    }

    /// The book of a declared kind, if it has one.
    pub(crate) fn book(&mut self, name: &str) -> Option<&mut Book> {
        self.others.iter_mut().find(|book| book.name == name)
    }

    /// The book of any kind, to read.
    pub(crate) fn named(&self, name: &str) -> Option<&Book> {
        self.books().find(|book| book.name == name)
    }

    pub(crate) fn named_mut(&mut self, name: &str) -> Option<&mut Book> {
        self.books_mut().find(|book| book.name == name)
    }

    /// That of a declared kind, opened if need be; `None` past [`MAX_KINDS`].
    pub(crate) fn open_book(&mut self, name: &str) -> Option<&mut Book> {
        if self.book(name).is_none() && self.others.len() < MAX_KINDS {
            let mut book = Book::new(name.into(), self.since, self.ticks_per_milli, Table::new());
            self.snapshots.iter().for_each(|_| book.snapshot());
            self.outfit.fit(&mut book);
            self.others.push(book);
        }
        self.book(name)
    }

    /// The heap's book first.
    pub(crate) fn books(&self) -> impl Iterator<Item = &Book> {
        [&self.heap, &self.mappings.book].into_iter().chain(&self.others)
    }

    pub(crate) fn books_mut(&mut self) -> impl Iterator<Item = &mut Book> {
        [&mut self.heap, &mut self.mappings.book].into_iter().chain(&mut self.others)
    }

    /// The heap's book, then those of the other kinds that this address space used.
    pub(crate) fn into_books(self) -> impl Iterator<Item = Book> {
        let others = std::iter::once(self.mappings.book).chain(self.others);
        std::iter::once(self.heap).chain(others.filter(|book| book.totals.allocations > 0))
    }
}
