//! Gives each block its kind, by Memcheck's rules.

use std::collections::VecDeque;
use std::ops::Range;

use super::Blocks;
use super::graph::{Edge, Graph, Node};
use crate::huge;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mark {
    /// In the end: definitely lost.
    Unreached,
    Indirect,
    Possible,
    Reachable,
    /// The program asked for that, of it or of a block that leads to it.
    Ignored,
}

/// How a block was reached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Via {
    Block(u32),
    /// By this edge of the roots'.
    Root(u32),
    /// It needs no pointer: it is ignored, or the runtime's.
    Itself,
}

const FROM_ROOT: u32 = 1 << 31;
/// The order in which blocks are reached is kept for so many.
const NEAREST: usize = 1 << 18;

#[derive(Default)]
pub(super) struct Marks {
    marks: Vec<Mark>,
    /// Once a block is marked, a [`Via`] takes the place of its first edge. For an indirect block
    /// that is the definite one which holds it.
    nodes: Vec<Node>,
}

/// A block whose edges have yet to be followed, and the first of them.
type Pending = (u32, Edge);

impl Marks {
    pub(super) fn of(&self, index: u32) -> Mark {
        self.marks[index as usize]
    }

    pub(super) fn via(&self, index: u32) -> Via {
        match self.nodes[index as usize].lead.0 {
            u32::MAX => Via::Itself,
            via if via & FROM_ROOT != 0 => Via::Root(via & !FROM_ROOT),
            via => Via::Block(via),
        }
    }

    pub(super) fn holder(&self, index: u32) -> Option<u32> {
        (self.of(index) == Mark::Indirect).then(|| self.nodes[index as usize].lead.0)
    }

    fn set(&mut self, index: u32, mark: Mark, via: Via) -> Pending {
        self.marks[index as usize] = mark;
        let via = match via {
            Via::Block(block) => block,
            Via::Root(edge) => edge | FROM_ROOT,
            Via::Itself => u32::MAX,
        };
        (index, std::mem::replace(&mut self.nodes[index as usize].lead, Edge(via)))
    }

    fn rest(&self, index: u32) -> Range<usize> {
        self.nodes[index as usize].rest as usize..self.nodes[index as usize + 1].rest as usize
    }
}

fn edges_of<'a>(
    (index, lead): Pending,
    marks: &Marks,
    edges: &'a [Edge],
) -> impl Iterator<Item = Edge> + use<'a> {
    [lead]
        .into_iter()
        .chain(edges[marks.rest(index)].iter().copied())
        .filter(|&edge| edge != Edge::NONE)
}

struct Marker<'a> {
    edges: &'a [Edge],
    blocks: &'a Blocks,
    marks: Marks,
    pending: VecDeque<Pending>,
    /// The interior pointers that have been met, to blocks that nothing had reached by then.
    interior: Vec<(Edge, Via)>,
    nearest: Vec<u32>,
}

/// The marks, and the first blocks to be reached, in that order.
pub(super) fn mark(Graph { nodes, edges, of_roots }: Graph, blocks: &Blocks) -> (Marks, Vec<u32>) {
    let mut marks = Marks { marks: huge::filled(Mark::Unreached, blocks.len()), nodes };
    let ignored = blocks.indexes().filter(|&index| blocks.traits(index).is_ignored);
    let ignored = Vec::from_iter(ignored.map(|index| marks.set(index, Mark::Ignored, Via::Itself)));
    let (pending, interior, nearest) = Default::default();
    let mut marker = Marker { edges: &edges, blocks, marks, pending, interior, nearest };

    for (number, edge) in (0..).zip(of_roots).filter(|&(_, edge)| edge != Edge::NONE) {
        marker.follow(edge, Mark::Reachable, Via::Root(number));
    }
    marker.spread(Mark::Reachable);
    marker.pending.extend(ignored);
    marker.spread(Mark::Ignored);
    for (edge, via) in std::mem::take(&mut marker.interior) {
        marker.follow(edge, Mark::Possible, via);
    }
    marker.spread(Mark::Possible);
    marker.excuse_runtime();
    marker.gather_lost();
    (marker.marks, marker.nearest)
}

impl Marker<'_> {
    /// Only a block that is possibly lost is reached by an interior pointer.
    #[inline(always)]
    fn follow(&mut self, edge: Edge, mark: Mark, via: Via) {
        if self.marks.of(edge.target()) != Mark::Unreached {
            return;
        }
        if edge.is_interior() && mark != Mark::Possible {
            self.interior.push((edge, via));
        } else {
            self.pending.push_back(self.marks.set(edge.target(), mark, via));
        }
    }

    /// Breadth first.
    fn spread(&mut self, mark: Mark) {
        while let Some(next @ (index, _)) = self.pending.pop_front() {
            self.nearest.extend((self.nearest.len() < NEAREST).then_some(index));
            for edge in edges_of(next, &self.marks, self.edges) {
                self.follow(edge, mark, Via::Block(index));
            }
        }
    }

    /// Such a block is no leak. But it holds nothing: it may be the storage of a thread that has ended.
    fn excuse_runtime(&mut self) {
        for index in self.blocks.indexes().filter(|&index| self.blocks.traits(index).is_runtimes) {
            if matches!(self.marks.of(index), Mark::Unreached | Mark::Possible) {
                self.marks.set(index, Mark::Reachable, Via::Itself);
            }
        }
    }

    /// Each lost block in turn takes all that it leads to and that nothing has taken, earlier takers
    /// included. So of a cycle, the lowest is definitely lost. A parent's blocks take no part.
    fn gather_lost(&mut self) {
        let Self { edges, blocks, marks, pending, .. } = self;
        let mut is_free =
            Vec::from_iter(blocks.indexes().map(|index| {
                marks.of(index) == Mark::Unreached && !blocks.traits(index).is_inherited
            }));
        for leader in blocks.indexes() {
            let lead = marks.nodes[leader as usize].lead;
            pending.extend(is_free[leader as usize].then_some((leader, lead)));
            while let Some(next) = pending.pop_front() {
                for target in edges_of(next, marks, edges).map(Edge::target) {
                    if target != leader && std::mem::take(&mut is_free[target as usize]) {
                        pending.push_back(marks.set(target, Mark::Indirect, Via::Block(leader)));
                    }
                }
            }
        }
        // A taker is only taken by a later one, so going down settles those, and then all others.
        for index in blocks.indexes().rev().chain(blocks.indexes()) {
            if let Some(outer) = marks.holder(index).and_then(|holder| marks.holder(holder)) {
                marks.set(index, Mark::Indirect, Via::Block(outer));
            }
        }
    }
}
