//! One prefix tree for the stacks of all processes, in terms of modules rather than addresses.

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexSet;
use wire::Language;

use crate::capture::Stack;
use crate::ledger::OpNumbers;

/// An index into the run's modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ModuleId(pub(super) u32);

/// The most names of ops in a run.
const MOST_OPS: usize = 10_000;
/// What later ones are called.
const OTHER_OPS: &str = "(too many ops)";

/// An index into the run's names of ops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Op(u32);

/// A frame of managed code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Source {
    pub(super) language: Language,
    pub(super) function: Box<str>,
    pub(super) file: Option<Box<str>>,
    pub(super) line: Option<u32>,
}

/// Where a frame stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Spot {
    Truncated,
    Unknown,
    Code(ModuleId, u64),
    /// An index into the run's sources.
    Source(u32),
    /// No frame, but the op of the stack around it. So whatever is kept by stack is kept by op too.
    Op(Op),
    /// No frame either. See [`Place::Inside`](crate::capture::Place::Inside).
    Inside,
}

#[derive(Default)]
pub(super) struct Tree {
    /// Stack `n + 1`: its parent and its innermost frame.
    nodes: Vec<(Stack, Spot)>,
    /// The nodes that do not directly follow their parent. Most do: a new stack adds a chain.
    branches: HashMap<(Stack, Spot), Stack>,
    /// For each node, the language of its innermost frame that is not native.
    owners: Vec<Language>,
    ops: IndexSet<String, DefaultHashBuilder>,
    /// Those that hooks tell of by another name.
    aliases: HashMap<String, Op>,
    pub(super) op_numbers: OpNumbers,
    sources: IndexSet<Source>,
}

impl Tree {
    pub(super) fn child(&mut self, parent: Stack, spot: Spot) -> Stack {
        let new = Stack(self.nodes.len() as u32 + 1);
        let child = match self.nodes.get(parent.0 as usize) {
            None => new,
            Some(&next) if next == (parent, spot) => Stack(parent.0 + 1),
            Some(_) => *self.branches.entry((parent, spot)).or_insert(new),
        };
        if child == new {
            let own = self.source_at(spot).map(|source| source.language);
            let outer = if spot == Spot::Inside { Language::Native } else { self.owner(parent) };
            self.owners.push(own.filter(|&own| own != Language::Native).unwrap_or(outer));
            if let Spot::Op(op) = spot {
                self.op_numbers.borrow_mut().insert(child, op.0);
            }
            self.nodes.push((parent, spot));
        }
        child
    }

    /// `parent` with these frames inside it, the outermost first.
    pub(super) fn inside(&mut self, parent: Stack, spots: impl Iterator<Item = Spot>) -> Stack {
        spots.fold(parent, |stack, spot| self.child(stack, spot))
    }

    pub(super) fn source(&mut self, source: Source) -> Spot {
        Spot::Source(self.sources.insert_full(source).0 as u32)
    }

    pub(super) fn source_at(&self, spot: Spot) -> Option<&Source> {
        if let Spot::Source(index) = spot { Some(&self.sources[index as usize]) } else { None }
    }

    pub(super) fn has_sources(&self) -> bool {
        !self.sources.is_empty()
    }

    pub(super) fn op(&mut self, name: &str) -> Op {
        let index = self.ops.get_index_of(name).unwrap_or_else(|| {
            self.ops.insert_full(if self.ops.len() < MOST_OPS { name } else { OTHER_OPS }.into()).0
        });
        Op(index as u32)
    }

    /// The op whose name `translate` gives for `alias`.
    pub(super) fn op_for(&mut self, alias: &str, translate: fn(&str) -> String) -> Op {
        self.aliases.get(alias).copied().unwrap_or_else(|| {
            let op = self.op(&translate(alias));
            if self.aliases.len() < MOST_OPS {
                self.aliases.insert(alias.into(), op);
            }
            op
        })
    }

    pub(super) fn known_op(&self, name: &str) -> Option<Op> {
        self.ops.get_index_of(name).map(|index| Op(index as u32))
    }

    pub(super) fn op_names(&self) -> impl Iterator<Item = &str> {
        self.ops.iter().map(String::as_str)
    }

    pub(super) fn op_name(&self, op: Op) -> &str {
        &self.ops[op.0 as usize]
    }

    /// `stack` with this op in place of its own.
    pub(super) fn with_op(&mut self, stack: Stack, op: Option<Op>) -> Stack {
        let (frames, _) = self.split(stack);
        op.map_or(frames, |op| self.child(frames, Spot::Op(op)))
    }

    /// The frames of `stack`, and its op.
    pub(super) fn split(&self, stack: Stack) -> (Stack, Option<Op>) {
        match self.node(stack) {
            Some((frames, Spot::Op(op))) => (frames, Some(op)),
            _ => (stack, None),
        }
    }

    pub(super) fn owner(&self, stack: Stack) -> Language {
        (stack.0 as usize).checked_sub(1).map_or(Language::Native, |node| self.owners[node])
    }

    /// How many stacks there are, the empty one included.
    pub(super) fn len(&self) -> usize {
        self.nodes.len() + 1
    }

    /// The parent and the innermost frame of any stack but the empty one.
    pub(super) fn node(&self, stack: Stack) -> Option<(Stack, Spot)> {
        self.nodes.get((stack.0 as usize).checked_sub(1)?).copied()
    }

    /// The frames of `stack`, innermost first.
    pub(super) fn spots(&self, stack: Stack) -> impl Iterator<Item = Spot> {
        std::iter::successors(self.node(stack), |&(parent, _)| self.node(parent))
            .map(|(_, spot)| spot)
    }
}
