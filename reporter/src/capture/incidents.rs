//! Findings: misuse of a resource, a limit that was crossed, and a crash.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wire::{Address, Bytes};

use super::{Detail, Micros, Stack};
use crate::ledger::{BUFFER, HEAP, MAPPING, TENSOR};

/// One finding, and those that have the same stacks. `T` is the type of its times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Incident<T = Micros> {
    pub(crate) what: Misuse,
    pub(crate) resource: Option<String>,
    /// What the call was given, or what the access was to.
    pub(crate) address: Option<Address>,
    pub(crate) at: T,
    pub(crate) thread: u32,
    pub(crate) count: u64,
    pub(crate) stack: Option<Stack>,
    /// The resource that it is about, as it was then.
    pub(crate) subject: Option<Life<T>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", tag = "kind")]
pub(crate) enum Misuse {
    DoubleFree,
    DoubleClose,
    /// The address was never handed out, or was freed before the history of frees begins.
    InvalidFree,
    InteriorFree,
    /// Each in words, such as `new[]` and `free`.
    MismatchedFree {
        made_by: String,
        freed_by: String,
    },
    UseAfterClose,
    UseAfterDestroy,
    UnknownDtype {
        dtype: u32,
    },
    AbsurdSize {
        bytes: Bytes,
    },
    /// `level` is what the counter has come to, or would have if the call had not been `refused`.
    Limit {
        counter: String,
        limit: Bytes,
        level: Bytes,
        snapshot: String,
        refused: bool,
    },
    Crash {
        signal: u8,
    },
}

impl Misuse {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::DoubleFree => "double-free",
            Self::DoubleClose => "double-close",
            Self::InvalidFree => "invalid-free",
            Self::InteriorFree => "interior-free",
            Self::MismatchedFree { .. } => "mismatched-free",
            Self::UseAfterClose => "use-after-close",
            Self::UseAfterDestroy => "use-after-destroy",
            Self::UnknownDtype { .. } => "unknown-dtype",
            Self::AbsurdSize { .. } => "absurd-size",
            Self::Limit { .. } => "limit",
            Self::Crash { .. } => "crash",
        }
    }

    pub(crate) fn is_of_release(&self) -> bool {
        use Misuse::*;
        matches!(self, DoubleFree | InvalidFree | InteriorFree | MismatchedFree { .. })
    }
}

/// All that is known of one resource, alive or not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Life<T = Micros> {
    pub(crate) resource: String,
    pub(crate) address: Address,
    pub(crate) bytes: Bytes,
    pub(crate) born: T,
    pub(crate) thread: u32,
    pub(crate) stack: Stack,
    /// An index into its process's `ops`.
    pub(crate) op: Option<u32>,
    pub(crate) died: Option<T>,
    /// The stack that has ended it, if that was recorded.
    pub(crate) freer: Option<Stack>,
    pub(crate) detail: Option<Box<Detail>>,
}

/// Whether a resource starts at `address` or holds it. A tensor's address is that of its object,
/// and its bytes lie elsewhere.
pub(crate) fn covers(
    (resource, detail): (&str, Option<&Detail>),
    (start, bytes): (Address, Bytes),
    address: Address,
) -> bool {
    let length = match detail.and_then(|detail| detail.buffer) {
        Some(buffer) => buffer.length.0,
        None if resource == TENSOR => 0,
        None => bytes.0,
    };
    address.0.checked_sub(start.0).is_some_and(|offset| offset < length.max(1))
}

impl<T: Copy + Ord> Life<T> {
    /// The size of its memory, whoever owns that.
    pub(crate) fn length(&self) -> Bytes {
        self.detail.as_ref().and_then(|it| it.buffer).map_or(self.bytes, |buffer| buffer.length)
    }

    /// Of those that cover one address, keeps the ones that nothing has followed there, and puts the
    /// innermost first.
    pub(crate) fn narrow(all: &mut Vec<Self>) {
        // A buffer may be given memory that is gone, and is no successor then.
        let successors = all.iter().filter(|life| life.bytes.0 != 0 || life.resource != BUFFER);
        let newest = successors.map(|life| life.born).max();
        all.sort_by_key(|life| std::cmp::Reverse((life.died.is_none(), life.died)));
        let mut seen = hashbrown::HashSet::new();
        all.retain(|life| {
            let is_first = seen.insert((life.resource.clone(), life.bytes.0 == 0));
            life.died.is_none_or(|died| is_first && Some(died) >= newest)
        });
        all.sort_by_key(|life| {
            ([HEAP, MAPPING].iter().position(|it| *it == life.resource), life.length())
        });
    }

    pub(crate) fn timed<U>(self, time: impl Fn(T) -> U) -> Life<U> {
        let Self { resource, address, bytes, born, thread, stack, op, died, freer, detail } = self;
        let (born, died) = (time(born), died.map(&time));
        Life { resource, address, bytes, born, thread, stack, op, died, freer, detail }
    }
}

impl<T: Copy + Ord> Incident<T> {
    pub(crate) fn timed<U>(self, time: impl Fn(T) -> U) -> Incident<U> {
        let Self { what, resource, address, at, thread, count, stack, subject } = self;
        let (at, subject) = (time(at), subject.map(|life| life.timed(&time)));
        Incident { what, resource, address, at, thread, count, stack, subject }
    }

    /// Its own, and those that made and ended its subject.
    pub(crate) fn stacks(&self) -> [Option<Stack>; 3] {
        let subject = self.subject.as_ref();
        [self.stack, subject.map(|life| life.stack), subject.and_then(|life| life.freer)]
    }

    pub(super) fn stacks_mut(&mut self) -> impl Iterator<Item = &mut Stack> {
        let of_subject = self.subject.iter_mut();
        let of_subject =
            of_subject.flat_map(|it| std::iter::once(&mut it.stack).chain(&mut it.freer));
        self.stack.iter_mut().chain(of_subject)
    }
}

/// What one of the counters that limits are on has come to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gauge {
    pub(crate) name: String,
    pub(crate) live_bytes: Bytes,
    pub(crate) peak_bytes: Bytes,
    pub(crate) limit_bytes: Option<Bytes>,
}
