//! What the scan found: how each block is held, or why a process has no verdicts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Stack;

/// Memcheck's four kinds of block, and the two that a report finds by other means. Worst first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    /// No pointer leads to it.
    Definite,
    /// Only lost blocks point to it.
    Indirect,
    /// It outlived a collection of garbage, or hooks have seen it outlive its process. No capture
    /// has this kind.
    #[serde(skip_deserializing)]
    Unreleased,
    /// It is gone, but only a cleaner or a finalizer freed it. No capture has this kind.
    #[serde(skip_deserializing)]
    NeverClosed,
    /// Every way from a root takes a pointer into the middle of a block.
    Possible,
    Reachable,
    /// Its process was not scanned, or it is no heap block.
    #[default]
    Unscanned,
}

impl Kind {
    pub(crate) const SCANNED: [Self; 4] =
        [Self::Definite, Self::Indirect, Self::Possible, Self::Reachable];
    /// What a gate can fail on.
    pub(crate) const FAULTS: [Self; 6] = [
        Self::Definite,
        Self::Indirect,
        Self::Possible,
        Self::Reachable,
        Self::Unreleased,
        Self::NeverClosed,
    ];

    /// As in JSON and in `--fail-on`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Definite => "definite",
            Self::Indirect => "indirect",
            Self::Unreleased => "unreleased",
            Self::NeverClosed => "never-closed",
            Self::Possible => "possible",
            Self::Reachable => "reachable",
            Self::Unscanned => "unscanned",
        }
    }

    /// As it follows an amount: "96 bytes in 2 blocks definitely lost".
    pub(crate) fn phrase(self) -> &'static str {
        match self {
            Self::Definite => "definitely lost",
            Self::Indirect => "indirectly lost",
            Self::Unreleased => "not released",
            Self::NeverClosed => "never closed",
            Self::Possible => "possibly lost",
            Self::Reachable => "still reachable",
            Self::Unscanned => "still allocated",
        }
    }

    pub(crate) fn is_lost(self) -> bool {
        matches!(self, Self::Definite | Self::Indirect | Self::Unreleased)
    }
}

/// What holds a block in a JVM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Tie {
    /// Java code, or nothing any more. Also anything in a process that is no JVM.
    #[default]
    Direct,
    /// A native library's variable or thread.
    Library,
    /// A block of this stack, which is held directly.
    Under(Stack),
}

impl Tie {
    pub(super) fn is_direct(&self) -> bool {
        *self == Self::Direct
    }

    pub(super) fn stack_mut(&mut self) -> Option<&mut Stack> {
        if let Self::Under(stack) = self { Some(stack) } else { None }
    }
}

/// Whether a process's heap blocks have kinds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scan {
    Done,
    /// Why not, as a clause about the process.
    Missing(String),
}

impl Default for Scan {
    fn default() -> Self {
        Self::Missing("its capture is from a dripline that did not scan; run it again".into())
    }
}

/// One way from a root to a block.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Chain {
    pub(crate) root: Root,
    /// The stacks that made the blocks between, from the root on, each with how many of its blocks
    /// follow one another. A long way is cut short.
    pub(crate) through: Vec<(Stack, u64)>,
    /// How many blocks lie between in all.
    pub(crate) length: u64,
}

/// Where the first pointer of a chain is kept.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Root {
    /// The variable, as the one frame of a stack.
    Global(Stack),
    /// Each with its thread's id.
    Register(u32),
    Stack(u32),
    Tls(u32),
    /// With the stack that made it, or the empty one.
    Mapping(Stack),
    /// One that the program registered as a root.
    Region,
    /// The loader or the allocator made the block for itself.
    Runtime,
    /// The program asked for the block to be ignored.
    Ignored,
}

impl Chain {
    pub(super) fn stacks(&self) -> impl Iterator<Item = Stack> {
        let root = match self.root {
            Root::Global(stack) | Root::Mapping(stack) => Some(stack),
            _ => None,
        };
        root.into_iter().chain(self.through.iter().map(|&(stack, _)| stack))
    }

    pub(super) fn stacks_mut(&mut self) -> impl Iterator<Item = &mut Stack> {
        let root = match &mut self.root {
            Root::Global(stack) | Root::Mapping(stack) => Some(stack),
            _ => None,
        };
        root.into_iter().chain(self.through.iter_mut().map(|(stack, _)| stack))
    }
}
