//! In a JVM, tells the blocks that native libraries keep from those that Java code does.
//!
//! A dead Java object keeps its bytes, so the Java heap is full of old addresses, and so are the
//! JVM's own blocks. They therefore explain only what no variable of a library leads to.

use hashbrown::HashSet;

use super::graph::{Edge, Graph};
use super::{Blocks, Source};
use crate::capture::{Stack, Tie};

/// What is the JVM's among the roots.
pub(crate) struct Jvm {
    /// The first page of its module.
    pub(crate) module: u64,
    /// The stacks of its mappings, among which is the Java heap.
    pub(crate) mappings: HashSet<Stack>,
}

/// In the order in which they explain a block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Side {
    Library,
    Java,
    /// Such as the argument of a library's thread.
    Thread,
    Jvm,
}

impl Jvm {
    pub(super) fn side(&self, source: Source) -> Side {
        match source {
            Source::Global(start) if start == self.module => Side::Jvm,
            Source::Mapping(stack) if self.mappings.contains(&stack) => Side::Java,
            Source::Stack(_) | Source::Register(_) | Source::Mapping(Stack::EMPTY) => Side::Thread,
            _ => Side::Library,
        }
    }

    /// That of each block.
    pub(super) fn ties(
        &self,
        graph: &Graph,
        blocks: &Blocks,
        sources: &[(Source, u64)],
    ) -> Vec<Tie> {
        let of_side = |side| {
            let roots = graph.of_roots.iter().zip(sources);
            roots.filter(move |(_, (source, _))| self.side(*source) == side).map(|(&edge, _)| edge)
        };
        let mut tier = Tier { graph, blocks, ties: vec![None; blocks.len()] };
        tier.spread(of_side(Side::Library), Tie::Library);
        tier.spread(of_side(Side::Java).filter(|edge| !edge.is_interior()), Tie::Direct);
        tier.spread(of_side(Side::Java), Tie::Direct);
        tier.spread(of_side(Side::Thread), Tie::Library);
        let own = blocks.indexes().filter(|&index| blocks.traits(index).is_jvms);
        let of_own = own.flat_map(|index| edges(graph, index));
        tier.spread(of_side(Side::Jvm).chain(of_own), Tie::Direct);
        tier.ties.into_iter().map(Option::unwrap_or_default).collect()
    }
}

fn edges(graph: &Graph, index: u32) -> impl Iterator<Item = Edge> {
    let (node, next) = (graph.nodes[index as usize], graph.nodes[index as usize + 1]);
    let rest = &graph.edges[node.rest as usize..next.rest as usize];
    [node.lead].into_iter().chain(rest.iter().copied())
}

struct Tier<'a> {
    graph: &'a Graph,
    blocks: &'a Blocks,
    ties: Vec<Option<Tie>>,
}

impl Tier<'_> {
    /// Ties what `first` leads to and has no tie yet, breadth first, and not through the JVM's blocks.
    fn spread(&mut self, first: impl Iterator<Item = Edge>, tie: Tie) {
        let mut pending = std::collections::VecDeque::new();
        pending.extend(first.filter_map(|edge| self.claim(edge, tie)));
        while let Some((index, tie)) = pending.pop_front() {
            let tie = if tie == Tie::Direct { Tie::Under(self.blocks.stack(index)) } else { tie };
            pending.extend(edges(self.graph, index).filter_map(|edge| self.claim(edge, tie)));
        }
    }

    /// Returns the block, if its own edges are to be followed.
    fn claim(&mut self, edge: Edge, tie: Tie) -> Option<(u32, Tie)> {
        let index = (edge != Edge::NONE).then(|| edge.target())?;
        *Some(&mut self.ties[index as usize]).filter(|known| known.is_none())? = Some(tie);
        (!self.blocks.traits(index).is_jvms).then_some((index, tie))
    }
}
