//! How a program asks its collector a question. Nothing here allocates.
//!
//! One thread at a time opens the [`Booth`], writes a [`Record::Question`](crate::Record::Question),
//! and waits. The record follows all that the thread did or saw done, so the answer knows of that.
//! A spool keeps the record, and its reader passes over it.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::time::Duration;

use crate::word::{self, Word};

/// The most bytes in the name of an op, a snapshot or a kind of resource. The host cuts the rest.
pub const MAX_NAME: usize = 255;
/// How deep a thread's ops nest. Deeper ones are only counted, so that their pops are paired.
pub const MAX_OPS: u32 = 256;

/// What is asked. Each line gives the names that come with it, and what its number is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// A resource, an op and an owner.
    Totals,
    /// The index of a row.
    TotalsRow,
    /// A resource; an address.
    Holder,
    /// A snapshot, a resource and an op.
    Change,
    /// A snapshot.
    Alive,
    /// The index of a snapshot.
    Snapshot,
    /// A format and a view. The answer is a ticket.
    Report,
    /// A ticket. The answer is the next piece of that report, and empty after the last.
    Piece,
    /// A snapshot; the flags of `dripline_left_since`, above which stands the id of the thread that
    /// asks. The answer is a ticket.
    Left,
    /// The number of a limit, from 1, in one byte; a heap block that is about to go, or 0. The answer is what
    /// the limit's counter holds without that block.
    Level,
}

impl Topic {
    pub(crate) fn from_number(number: u64) -> Option<Self> {
        use Topic::*;
        let all = [Totals, TotalsRow, Holder, Change, Alive, Snapshot, Report, Piece, Left, Level];
        all.into_iter().find(|&topic| topic as u64 == number)
    }
}

/// One question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Question<'a> {
    /// What the booth was opened with.
    pub serial: u64,
    /// What it is about.
    pub topic: Topic,
    /// See [`Topic`].
    pub number: u64,
    /// Each is ended by a NUL. An empty one was not given.
    pub names: &'a [u8],
}

/// How a question went. `dripline.h` has the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub i32);

#[expect(missing_docs, reason = "`dripline.h` explains each")]
impl Code {
    pub const OK: Self = Self(0);
    pub const ABSENT: Self = Self(-1);
    pub const NO_COLLECTOR: Self = Self(-2);
    pub const UNKNOWN_SNAPSHOT: Self = Self(-3);
    pub const NOT_FOUND: Self = Self(-4);
    pub const INCOMPLETE: Self = Self(-5);
    pub const INVALID: Self = Self(-6);
    pub const FAILED: Self = Self(-7);
    /// Ask again soon. The program never sees it.
    pub const LATER: Self = Self(1);
}

/// The words of a channel's control block through which an answer comes.
#[derive(Clone, Copy)]
pub struct Booth<'a> {
    /// The serial of the question that is being waited for, or 0.
    asking: &'a Word,
    answered: &'a Word,
    code: &'a Word,
    /// How many bytes of `text` are the value, and how many after its last word are the message.
    lengths: [&'a Word; 2],
    text: &'a [Word; Booth::BYTES / 8],
}

impl<'a> Booth<'a> {
    /// The most that the value and the message of an answer hold together.
    pub const BYTES: usize = 3072;

    pub(crate) fn new(words: &'a [Word]) -> Option<Self> {
        let ([asking, answered, code, value, message], rest) = words.split_first_chunk()?;
        Some(Self { asking, answered, code, lengths: [value, message], text: rest.first_chunk()? })
    }

    /// Host: begins question `serial`, which is new and not 0.
    pub fn open(&self, serial: u64) {
        self.asking.store(serial, SeqCst);
    }

    /// Host: waits no longer.
    pub fn close(&self) {
        self.asking.store(0, SeqCst);
    }

    /// Whether the host still waits for the answer to question `serial`.
    pub fn is_asking(&self, serial: u64) -> bool {
        self.asking.load(SeqCst) == serial
    }

    /// Collector: answers. What does not fit is cut.
    pub fn answer(&self, serial: u64, code: Code, value: &[u8], message: &[u8]) {
        let mut places = self.text.iter();
        for (length, bytes) in self.lengths.iter().zip([value, message]) {
            length.store(bytes.len().min(places.len() * 8) as u64, Relaxed);
            for (word, place) in word::pack(bytes).zip(&mut places) {
                place.store(word, Relaxed);
            }
        }
        self.code.store(code.0 as u64, Relaxed);
        self.answered.store(serial, SeqCst);
        word::wake(self.answered);
    }

    /// Host: the code of the answer to question `serial`, if that comes within `limit`.
    pub fn wait(&self, serial: u64, limit: Duration) -> Option<Code> {
        let seen = self.answered.load(SeqCst);
        if seen != serial {
            word::sleep(self.answered, seen, limit);
        }
        (self.answered.load(SeqCst) == serial).then(|| Code(self.code.load(Relaxed) as i32))
    }

    /// Host: the answer's value, until the next question.
    pub fn value(&self) -> impl Iterator<Item = u8> + use<'a> {
        self.bytes(0, self.lengths[0])
    }

    /// Host: what the answer has to say to the user, until the next question.
    pub fn message(&self) -> impl Iterator<Item = u8> + use<'a> {
        self.bytes(self.lengths[0].load(Relaxed).div_ceil(8), self.lengths[1])
    }

    fn bytes(&self, first_word: u64, length: &Word) -> impl Iterator<Item = u8> + use<'a> {
        let words = self.text.iter().skip(first_word as usize);
        words.flat_map(|word| word.load(Relaxed).to_le_bytes()).take(length.load(Relaxed) as usize)
    }
}
