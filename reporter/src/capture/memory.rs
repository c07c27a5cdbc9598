//! What the collector saw of a process's resident memory (see `docs/memory.md`).
//!
//! The series count in KiB. A later release may add values after the present ones.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wire::Bytes;

use super::Series;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    /// With the values of [`Total`].
    #[serde(skip_serializing_if = "Series::is_empty")]
    pub(crate) totals: Series,
    /// With [`Total::Resident`] and [`Total::Held`], then each [`Part`].
    #[serde(skip_serializing_if = "Series::is_empty")]
    pub(crate) splits: Series,
    /// The kernel's own mark of the most that was resident.
    pub(crate) peak: Bytes,
    pub(crate) allocator: Allocator,
    /// Whether it may have blocks that the ledger lacks, which count as the allocator's.
    pub(crate) has_unknown_blocks: bool,
    /// How far a JVM's heap may grow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) java_heap_limit: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cgroup: Option<Cgroup>,
    /// A clause that says what is missing, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) problem: Option<String>,
}

impl Memory {
    pub(crate) fn has_jvm(&self) -> bool {
        self.splits.slots().iter().any(|slot| slot.high.get(Part::Jvm.value()) > Some(&0))
    }
}

/// The values of a sample of the totals, in order.
#[derive(Clone, Copy)]
pub(crate) enum Total {
    Resident,
    /// What the kernel cannot drop, swap included. In a split, dripline's own is left out.
    Held,
    Swap,
    /// A plain count.
    Threads,
}

/// Each resident byte belongs to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Part {
    LiveBlocks,
    Allocator,
    Mappings,
    Stacks,
    JavaHeap,
    /// What else a JVM has mapped: compiled code, classes and the collector's tables.
    Jvm,
    Files,
    Other,
    Dripline,
}

impl Part {
    pub(crate) const ALL: [Self; 9] = [
        Self::LiveBlocks,
        Self::Allocator,
        Self::Mappings,
        Self::Stacks,
        Self::JavaHeap,
        Self::Jvm,
        Self::Files,
        Self::Other,
        Self::Dripline,
    ];

    /// Which value of a split it is.
    pub(crate) fn value(self) -> usize {
        Total::Held as usize + 1 + self as usize
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Allocator {
    Jemalloc,
    Tcmalloc,
    Mimalloc,
    #[default]
    #[serde(other)]
    Glibc,
}

/// Of the process's cgroup and those above it, the one with the least room left.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cgroup {
    pub(crate) path: String,
    pub(crate) limit: Option<Bytes>,
    /// With two values: what the kernel cannot reclaim, and what it can. Without a limit, only the
    /// newest sample is kept.
    pub(crate) usage: Series,
}
