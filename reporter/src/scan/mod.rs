//! Decides which heap blocks of a process that stands still can be reached (see `docs/scan.md`).
//!
//! It reads the roots and then every block once, in the order of their addresses, and keeps only
//! the pointers between blocks. So its time is linear, and nothing recurses.

mod blocks;
mod chains;
mod entrances;
mod files;
mod glibc;
mod graph;
pub(crate) mod maps;
mod mark;
mod memory;
pub(crate) mod ranges;
pub(crate) mod resident;
mod roots;
mod ties;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use wire::Address;
use wire::scan::{Facts, Parked};

use crate::capture::{Kind, Stack, Tie};
pub(crate) use blocks::{Blocks, Inventory, Traits};
pub(crate) use chains::Chain;
pub(crate) use files::{Files, Inbox};
use mark::{Mark, Marks};
use memory::Memory;
pub(crate) use roots::{Module, Role, Source};
pub(crate) use ties::Jvm;

/// About what a scan needs for each block.
pub(crate) const BYTES_PER_BLOCK: u64 = 40;

/// All that a scan needs to know of a process.
pub(crate) struct Job {
    pub(crate) files: Arc<Files>,
    pub(crate) pid: u32,
    pub(crate) is_fork: bool,
    pub(crate) facts: Facts,
    pub(crate) threads: Vec<Parked>,
    pub(crate) inventory: Inventory,
    pub(crate) modules: Vec<Module>,
    /// What the program has mapped, each with the stack that did.
    pub(crate) mappings: Vec<(Range<u64>, Stack)>,
    /// The roots that it has registered.
    pub(crate) regions: Vec<Range<u64>>,
    pub(crate) jvm: Option<Jvm>,
}

/// What blocks have in common that get one origin in a capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Class {
    pub(crate) stack: Stack,
    pub(crate) kind: Kind,
    pub(crate) is_ignored: bool,
    /// Of indirect blocks: the stack of the definite one that holds them.
    pub(crate) holder: Option<Stack>,
    pub(crate) tie: Tie,
}

impl Class {
    pub(crate) fn plain(stack: Stack, kind: Kind) -> Self {
        Self { stack, kind, is_ignored: false, holder: None, tie: Tie::Direct }
    }
}

#[derive(Default)]
pub(crate) struct Findings {
    blocks: Blocks,
    marks: Marks,
    /// Empty unless it is a JVM.
    ties: Vec<Tie>,
    /// The way to one block of each class that has one, whatever its tie.
    pub(crate) chains: HashMap<Class, Chain>,
}

impl Job {
    pub(crate) fn run(mut self) -> io::Result<Findings> {
        let blocks = std::mem::take(&mut self.inventory).into_blocks();
        let memory = Memory::new(&self.files)?;
        let mut roots = roots::find(&self, &memory, &blocks)?;
        if let Some(jvm) = &self.jvm {
            roots.ranges.sort_by_key(|&(_, source)| jvm.side(source));
        }
        let (graph, sources) = graph::read(&memory, &blocks, &roots)?;
        let ties = self.jvm.map(|jvm| jvm.ties(&graph, &blocks, &sources)).unwrap_or_default();
        let (marks, nearest) = mark::mark(graph, &blocks);
        let chains = chains::find(&blocks, &marks, &nearest, &sources);
        Ok(Findings { blocks, marks, ties, chains })
    }
}

fn class_of(index: u32, blocks: &Blocks, marks: &Marks) -> Class {
    let (stack, mark) = (blocks.stack(index), marks.of(index));
    let kind = match mark {
        Mark::Unreached => Kind::Definite,
        Mark::Indirect => Kind::Indirect,
        Mark::Possible => Kind::Possible,
        Mark::Reachable | Mark::Ignored => Kind::Reachable,
    };
    let holder = marks.holder(index).map(|holder| blocks.stack(holder));
    Class { stack, kind, is_ignored: mark == Mark::Ignored, holder, tie: Tie::Direct }
}

impl Findings {
    /// That of the block which began at `address`.
    pub(crate) fn class_at(&self, Address(address): Address) -> Option<Class> {
        let index = self.blocks.before(address).filter(|&(_, offset)| offset == 0)?.0;
        let class = class_of(index, &self.blocks, &self.marks);
        let tie = self.ties.get(index as usize).filter(|_| !class.kind.is_lost());
        Some(Class { tie: tie.copied().unwrap_or_default(), ..class })
    }

    pub(crate) fn has_lost(&self) -> bool {
        let is_own = |&index: &u32| !self.blocks.traits(index).is_inherited;
        self.blocks.indexes().filter(is_own).any(|index| self.marks.of(index) == Mark::Unreached)
    }
}
