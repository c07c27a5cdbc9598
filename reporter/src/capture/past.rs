//! What is kept of the resources that are gone: sums for each stack and op, over time and between
//! marks. Its size follows the number of stacks, not the length of the run.

use serde::{Deserialize, Serialize, Serializer};
use wire::Bytes;

use super::{Amount, Flows, Micros, Stack};

/// The past of a process's resources of one kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Past {
    pub(crate) accounts: Vec<Account>,
    /// One after the other, from the process's start to its end.
    pub(crate) buckets: Vec<Bucket>,
    /// The times of the process's snapshots and of the peak, each later than the one before. They
    /// cut the run into intervals, numbered from 0. A live block's time lies in its true interval.
    pub(crate) marks: Vec<Micros>,
    /// Which of the marks is the peak.
    pub(crate) peak: u32,
    pub(crate) gone: Vec<Gone>,
    pub(crate) freers: Vec<Freer>,
}

impl Past {
    /// The most that a capture may have. A ledger keeps fewer.
    pub(super) const MOST_BUCKETS: usize = 1024;
}

/// One stack and op that has made resources.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub(crate) struct Account {
    pub(crate) stack: Stack,
    /// An index into its process's `ops`.
    pub(crate) op: Option<u32>,
    /// A bit for each thread that has used it. See [`Process::thread_bit`](super::Process).
    pub(crate) threads: u64,
    pub(crate) smallest: Bytes,
    pub(crate) largest: Bytes,
    /// How many of its resources lived for less than [`Self::BRIEF_MILLIS`].
    pub(crate) brief: u64,
    /// The most bytes that were alive at once of all stacks with its op. `None` in older captures.
    #[serde(default)]
    pub(crate) op_peak: Option<Bytes>,
}

impl Account {
    pub(crate) const BRIEF_MILLIS: u64 = 10;

    /// Counts what `other` has made as its own.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.threads |= other.threads;
        self.smallest = self.smallest.min(other.smallest);
        self.largest = self.largest.max(other.largest);
        self.brief = self.brief.saturating_add(other.brief);
    }
}

/// As a list, since there can be millions. A field may still be added at the end.
impl Serialize for Account {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { stack, op, threads, smallest, largest, brief, op_peak } = *self;
        (stack, op, threads, smallest, largest, brief, op_peak).serialize(serializer)
    }
}

/// A stretch of time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bucket {
    pub(crate) end: Micros,
    pub(crate) flows: Flows,
    #[serde(default, skip_serializing_if = "Unlisted::is_empty")]
    pub(crate) unlisted: Unlisted,
}

/// What became of the resources that are in no account: inherited ones, and those of a pause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unlisted {
    pub(crate) net_bytes: i64,
    /// How many were freed whose size was never known.
    pub(crate) unknown_frees: u64,
}

impl Unlisted {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn add(&mut self, more: Self) {
        self.net_bytes = self.net_bytes.wrapping_add(more.net_bytes);
        self.unknown_frees = self.unknown_frees.saturating_add(more.unknown_frees);
    }
}

/// An account's resources that were born in one interval and died in a later one.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub(crate) struct Gone {
    pub(crate) account: u32,
    pub(crate) born: u32,
    pub(crate) died: u32,
    pub(crate) amount: Amount,
}

impl Serialize for Gone {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.account, self.born, self.died, self.amount).serialize(serializer)
    }
}

/// An account's resources that one stack has freed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Freer {
    pub(crate) account: u32,
    pub(crate) stack: Stack,
    pub(crate) amount: Amount,
}

/// A moment that was marked in a process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Snapshot<Time = Micros> {
    /// Counted from 1 in each process. Clearing and thinning leave gaps.
    pub(crate) number: u64,
    pub(crate) name: Option<String>,
    pub(crate) at: Time,
    pub(crate) is_periodic: bool,
}

impl<Time> Snapshot<Time> {
    /// The index of the latest that has this name, or else this number. `@` comes before a number
    /// that is meant as one whatever the names are.
    pub(crate) fn find(all: &[Self], name: &str) -> Option<usize> {
        let number = name.strip_prefix('@').unwrap_or(name).parse().ok();
        let named = all.iter().rposition(|snapshot| snapshot.name.as_deref() == Some(name));
        named.or_else(|| all.iter().position(|snapshot| Some(snapshot.number) == number))
    }
}
