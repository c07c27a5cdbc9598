//! The capture: all that is known of one run, with no need for its binaries. Every view reads this.
//!
//! These types are the file's format (see `docs/formats.md`). A field may be added with
//! `#[serde(default)]`; any other change needs a new version and a migration.
#![forbid(unsafe_code)]

mod blocks;
mod file;
mod flows;
mod freed;
mod incidents;
mod memory;
mod merge;
mod packed;
mod past;
mod pauses;
mod reach;
mod sample;
mod series;
mod tensors;
mod time;
mod validate;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wire::{Bytes, Language};

pub(crate) use blocks::{Block, Blocks};
pub(crate) use flows::{Amount, Flow, Flows, Packer};
pub(crate) use freed::{Fate, Freed};
pub(crate) use incidents::{Gauge, Incident, Life, Misuse, covers};
pub(crate) use memory::{Allocator, Cgroup, Memory, Part, Total};
pub(crate) use past::{Account, Bucket, Freer, Gone, Past, Snapshot, Unlisted};
pub(crate) use pauses::Pauses;
pub(crate) use reach::{Chain, Kind, Root, Scan, Tie};
pub(crate) use sample::Sampling;
pub(crate) use series::{Series, Slot};
pub(crate) use tensors::{Detail, Holding, Hooks, Library};
pub(crate) use time::{
    Experiment, Measure, Point, Profiling, Progress, Reading, Spent, Tallied, Target, Time, Trials,
};

/// One run of a command and its children.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Capture {
    pub(crate) processes: Vec<Process>,
    pub(crate) stacks: Stacks,
    /// What was not tracked, each with its cause.
    pub(crate) incomplete_reasons: Vec<String>,
    pub(crate) stack_check: Option<StackCheck>,
    /// Whether the run had not ended.
    #[serde(default)]
    pub(crate) is_checkpoint: bool,
    /// For each reason that is about processes of one program, the paths that they were run by.
    #[serde(default)]
    pub(crate) incomplete_programs: BTreeMap<String, Vec<String>>,
    /// The name of the test that the run was.
    #[serde(default)]
    pub(crate) test: Option<String>,
    /// Whether that is only its command or its file's name, which may be another in each run.
    #[serde(default)]
    pub(crate) is_name_made_up: bool,
    /// When it was made, in nanoseconds since 1970. Older captures, and spools, do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) taken_at: Option<u64>,
    /// Set if it holds samples of time, and nothing of memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) profiling: Option<Box<Profiling>>,
}

impl Capture {
    /// Keeps a capture of nothing from passing for a clean one.
    pub(crate) fn note_if_empty(&mut self) {
        self.note_if_empty_of(None);
    }

    /// The same, where it is known which programs ran.
    pub(crate) fn note_if_empty_of(&mut self, programs: impl IntoIterator<Item = String>) {
        if self.processes.is_empty() && self.incomplete_reasons.is_empty() {
            let reason = "no process was tracked; check that one started, that it may write to the folder, and that --only and --skip leave it in";
            self.incomplete_reasons.push(reason.into());
            self.incomplete_programs.insert(reason.into(), programs.into_iter().collect());
        }
    }
}

/// Time since the run began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Micros(pub(crate) u64);

impl Micros {
    pub(crate) fn seconds_since(self, earlier: Self) -> f64 {
        self.0.saturating_sub(earlier.0) as f64 / 1e6
    }
}

/// One address space: a process from its start or `exec` to its end or next `exec`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Process {
    pub(crate) pid: u32,
    pub(crate) parent_pid: u32,
    pub(crate) command: Vec<String>,
    pub(crate) started: Micros,
    pub(crate) ended: Micros,
    pub(crate) ending: Ending,
    pub(crate) resources: Vec<Resource>,
    /// Whether it has another pid than the command. Captures without this field give an exit status
    /// or a signal for the command alone.
    #[serde(default)]
    pub(crate) is_child: bool,
    #[serde(default)]
    pub(crate) scan: Scan,
    /// What its `__lsan_default_suppressions` returned.
    #[serde(default)]
    pub(crate) suppressions: String,
    /// `None` in older captures.
    #[serde(default)]
    pub(crate) memory: Option<Box<Memory>>,
    /// The names of the ops that its resources have.
    #[serde(default)]
    pub(crate) ops: Vec<String>,
    /// The ids of its first [`Self::MOST_THREADS`] threads.
    #[serde(default)]
    pub(crate) threads: Vec<u32>,
    /// Oldest first.
    #[serde(default)]
    pub(crate) snapshots: Vec<Snapshot>,
    #[serde(default, skip_serializing_if = "Pauses::is_empty")]
    pub(crate) pauses: Pauses,
    /// Whether the stack of each release was recorded, so that a past's `freers` are known.
    #[serde(default)]
    pub(crate) has_free_stacks: bool,
    /// Whether its lesser accounts have been added up, under a stack of one truncated frame.
    #[serde(default)]
    pub(crate) is_folded: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) runtimes: Vec<Runtime>,
    /// Whether its JVM collected garbage, and ran its cleaners, just before its end.
    #[serde(default)]
    pub(crate) is_garbage_collected: bool,
    /// Whether its heap and its mappings were left out.
    #[serde(default)]
    pub(crate) is_tensors_only: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) libraries: Vec<Library>,
    /// Whether misuse was looked for, which it was not in older captures.
    #[serde(default)]
    pub(crate) is_watched: bool,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) incidents: Vec<Incident>,
    /// How many more there were.
    #[serde(default)]
    pub(crate) unlisted_incidents: u64,
    /// The host's first. Older captures have none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) gauges: Vec<Gauge>,
    /// `None` if every heap block was tracked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sampling: Option<Sampling>,
    /// Whether tracking began while it ran, so that its older blocks are unknown.
    #[serde(default)]
    pub(crate) is_attached: bool,
    /// The name of the collector's machine. Older captures, and spools, do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) host: Option<String>,
    /// The same in each capture that one collector has made of it, and in no other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) time: Option<Box<Time>>,
}

/// A JVM or a Python interpreter in a process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Runtime {
    pub(crate) language: Language,
    /// With its version, such as `CPython 3.12.1`.
    pub(crate) name: String,
    /// If not, stacks lack its frames.
    pub(crate) is_walked: bool,
    /// Whether that is because the user wanted none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_left_out: bool,
}

impl Process {
    /// The fewest bytes that a site must hold at Python's shutdown for a report to name it.
    pub(crate) const LEAST_HOARD: u64 = 64 << 10;

    /// The index of the snapshot from when its interpreter last began to finalize.
    pub(crate) fn python_shutdown(&self) -> Option<usize> {
        Snapshot::find(&self.snapshots, wire::PYTHON_SHUTDOWN)
    }

    pub(crate) const MOST_THREADS: usize = 256;

    /// The number of a thread's bit in an account's mask, given its place in `threads`. The first
    /// 64 threads have a bit each, and later ones share those.
    pub(crate) fn lane(place: Option<usize>, tid: u32) -> u32 {
        place.map_or(tid, |place| place as u32) % u64::BITS
    }

    /// That bit, or 0 if it has had no such thread.
    pub(crate) fn thread_bit(&self, tid: u32) -> u64 {
        let place = self.threads.iter().position(|&known| known == tid);
        u64::from(place.is_some() || self.threads.len() >= Self::MOST_THREADS)
            << Self::lane(place, tid)
    }

    /// The name of an origin's or an account's op.
    pub(crate) fn op(&self, op: Option<u32>) -> Option<&str> {
        op.map(|op| self.ops[op as usize].as_str())
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.ended.seconds_since(self.started)
    }

    /// The last part of its first argument.
    pub(crate) fn program(&self) -> &str {
        self.command.first().map_or("", |program| crate::text::file_name(program))
    }

    /// Whether it is the command as that ended.
    pub(crate) fn is_command(&self) -> bool {
        !self.is_child && matches!(self.ending, Ending::Exited { .. } | Ending::Killed { .. })
    }

    pub(crate) fn heap_bytes(&self) -> Bytes {
        self.resources.first().map_or(Bytes(0), |heap| heap.totals.live_bytes)
    }

    /// Whether a gate has all that there is to know of its end.
    pub(crate) fn is_judged(&self) -> bool {
        self.scan == Scan::Done
            || (self.is_tensors_only && matches!(self.ending, Ending::Exited { .. }))
    }

    /// Whether it was paused at its end.
    pub(crate) fn is_paused(&self) -> bool {
        self.pauses.is_open
    }

    /// Its sample, if the figures of this kind of resource are estimates.
    pub(crate) fn sampling_of(&self, resource: &str) -> Option<Sampling> {
        self.sampling.filter(|_| self.resources.first().is_some_and(|heap| heap.name == resource))
    }

    pub(crate) fn has_live(&self) -> bool {
        self.resources.iter().any(|resource| resource.totals.live_blocks > 0)
    }

    /// Counts all that it holds as freed, as an `exec` does. That leaves nothing to scan.
    pub(crate) fn release_all(&mut self) {
        (self.scan, self.snapshots) = (Scan::Done, Vec::new());
        self.gauges.iter_mut().for_each(|gauge| gauge.live_bytes = Bytes(0));
        for Resource { totals, origins, live, past, freed, .. } in &mut self.resources {
            (totals.frees, totals.freed_bytes) = (totals.allocations, totals.allocated_bytes);
            (totals.live_blocks, totals.live_bytes, *origins, *live) = Default::default();
            (*past, *freed) = Default::default();
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", tag = "how")]
pub(crate) enum Ending {
    Exited {
        status: i32,
    },
    Killed {
        signal: i32,
    },
    /// It ended, and nobody told how.
    #[default]
    Ended,
    /// `exec` replaced it, and so released all that it held.
    Replaced,
    /// It outlived the run.
    Running,
}

impl Ending {
    /// That of a status from `wait`.
    pub(crate) fn of_wait_status(status: i32) -> Self {
        match status {
            _ if libc::WIFEXITED(status) => Self::Exited { status: libc::WEXITSTATUS(status) },
            _ if libc::WIFSIGNALED(status) => Self::Killed { signal: libc::WTERMSIG(status) },
            _ => Self::Ended,
        }
    }
}

/// A process's resources of one kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Resource {
    pub(crate) name: String,
    pub(crate) totals: Totals,
    pub(crate) origins: Vec<Origin>,
    pub(crate) live: Blocks,
    /// `None` in a process that `exec` replaced, and in captures from before there was this field.
    #[serde(default)]
    pub(crate) past: Option<Past>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) cleaned: Vec<Cleaned>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) hooks: Option<Hooks>,
    #[serde(default, skip_serializing_if = "Freed::is_empty")]
    pub(crate) freed: Freed,
}

/// What one stack made under one op, and a cleaner or a finalizer freed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cleaned {
    pub(crate) stack: Stack,
    pub(crate) op: Option<u32>,
    pub(crate) blocks: u64,
    pub(crate) bytes: Bytes,
    /// The most of those that were alive at once.
    pub(crate) peak_blocks: u64,
    pub(crate) peak_bytes: Bytes,
}

/// What some live resources have in common.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub(crate) stack: Stack,
    /// An index into its process's `ops`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) op: Option<u32>,
    #[serde(default)]
    pub(crate) kind: Kind,
    /// Of indirect blocks: the index of the origin of the definite ones that hold them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) holder: Option<u32>,
    /// Of reachable and possible blocks: how one of them is held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) chain: Option<Chain>,
    #[serde(default, skip_serializing_if = "Tie::is_direct")]
    pub(crate) tie: Tie,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) detail: Option<Box<Detail>>,
    /// In a sample: what each of its blocks stands for, itself included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stands_for: Option<Amount>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Totals {
    pub(crate) allocations: u64,
    pub(crate) frees: u64,
    pub(crate) allocated_bytes: Bytes,
    pub(crate) freed_bytes: Bytes,
    pub(crate) live_blocks: u64,
    pub(crate) live_bytes: Bytes,
    pub(crate) peak_blocks: u64,
    pub(crate) peak_bytes: Bytes,
}

/// What the checking mode found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct StackCheck {
    pub(crate) compared: u64,
    pub(crate) different: u64,
    /// The first few differences, in words.
    pub(crate) examples: Vec<String>,
}

/// The stacks of all processes, as a prefix tree.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stacks {
    /// Stack `n + 1`, as its parent, which comes before it, and the index of its innermost place.
    pub(crate) nodes: Vec<(Stack, u32)>,
    pub(crate) places: Vec<Place>,
    pub(crate) modules: Vec<Module>,
    pub(crate) names: Vec<String>,
}

/// A node of the tree. 0 is the empty stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stack(pub(crate) u32);

impl Stack {
    pub(crate) const EMPTY: Self = Self(0);
}

/// Where one machine frame, or one frame of managed code, stands.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Place {
    /// The walk failed here.
    Truncated,
    /// Code in no module, such as a JIT's.
    Unknown,
    Code {
        module: u32,
        /// The address in the module's file, inside the instruction that was running.
        offset: u64,
        /// Innermost first, inlined ones included. Empty when nothing is known.
        functions: Vec<Function>,
        /// Which of its function's calls to the same callee this is, counted from 0.
        call: u32,
        /// The imported symbol that the call goes to, as an index into [`Stacks::names`].
        #[serde(default, skip_serializing_if = "Option::is_none")]
        callee: Option<u32>,
    },
    Source {
        language: Language,
        function: Function,
    },
    /// No frame: the library has made the resource for itself, whatever code has called it.
    Inside,
}

impl Place {
    /// Innermost first.
    pub(crate) fn functions(&self) -> &[Function] {
        match self {
            Self::Code { functions, .. } => functions,
            Self::Source { function, .. } => std::slice::from_ref(function),
            Self::Truncated | Self::Unknown | Self::Inside => &[],
        }
    }

    pub(crate) fn language(&self) -> Language {
        if let Self::Source { language, .. } = *self { language } else { Language::Native }
    }
}

/// A source frame. The numbers of `name`, `file` and `symbol` index [`Stacks::names`].
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Function {
    pub(crate) name: Option<u32>,
    pub(crate) file: Option<u32>,
    pub(crate) line: Option<u32>,
    /// The name as the linker has it, where that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) symbol: Option<u32>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Module {
    pub(crate) path: String,
    /// In hexadecimal.
    pub(crate) build_id: Option<String>,
    /// Why its file or debug information could not be used, if that is the case.
    pub(crate) problem: Option<String>,
}

impl Stacks {
    /// The places of `stack`, innermost first.
    pub(crate) fn places(&self, stack: Stack) -> impl Iterator<Item = &Place> {
        let node = |stack: Stack| self.nodes.get((stack.0 as usize).checked_sub(1)?);
        std::iter::successors(node(stack), move |&&(parent, _)| node(parent))
            .map(|&(_, place)| &self.places[place as usize])
    }

    pub(crate) fn name(&self, index: Option<u32>) -> Option<&str> {
        index.map(|index| self.names[index as usize].as_str())
    }
}
