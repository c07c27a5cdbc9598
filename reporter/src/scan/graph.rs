//! Reads the roots and the blocks, and keeps the pointers that lead to blocks.

use std::io;

use hashbrown::HashSet;

use super::Blocks;
use super::entrances::Entrances;
use super::memory::{Memory, PIECE, aligned};
use super::roots::{Roots, Source};
use crate::huge;
use crate::room;

/// Blocks with less than this between them are read at once.
const GAP: u64 = 8 << 10;
/// The words that may be pointers take up to twice the room of these: 16 MiB.
const PIECES_AT_ONCE: usize = 64;

/// A pointer to a block.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Edge(pub(super) u32);

impl Edge {
    /// None, or what turned out to be no pointer.
    pub(super) const NONE: Self = Self(u32::MAX);

    pub(super) fn new(target: u32, is_interior: bool) -> Self {
        Self(target << 1 | u32::from(is_interior))
    }

    pub(super) fn target(self) -> u32 {
        self.0 >> 1
    }

    /// Whether it points into the middle of the block, for no reason that is known.
    pub(super) fn is_interior(self) -> bool {
        self.0 & 1 == 1
    }
}

/// A block's edges. The first stands here, so a step along a list misses the cache only once.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub(super) lead: Edge,
    /// Where the others begin. They end where the next node's do.
    pub(super) rest: u32,
}

pub(super) struct Graph {
    /// One for each block, and one more.
    pub(super) nodes: Vec<Node>,
    pub(super) edges: Vec<Edge>,
    pub(super) of_roots: Vec<Edge>,
}

/// For each edge of the roots, where it is kept, and at which address.
pub(super) type Sources = Vec<(Source, u64)>;

pub(super) fn read(
    memory: &Memory,
    blocks: &Blocks,
    roots: &Roots,
) -> io::Result<(Graph, Sources)> {
    let nodes = huge::with_capacity(blocks.len() + 1);
    let graph = Graph { nodes, edges: Vec::new(), of_roots: Vec::new() };
    let entrances = Entrances::new(memory);
    let mut reader = Reader { memory, blocks, graph, entrances, doubtful: Default::default() };
    let sources = reader.roots(roots)?;
    reader.blocks()?;
    Ok((reader.finish(), sources))
}

/// The lists that an edge can stand in.
#[derive(Clone, Copy)]
enum List {
    Leads,
    Edges,
    OfRoots,
}

struct Reader<'a> {
    memory: &'a Memory<'a>,
    blocks: &'a Blocks,
    graph: Graph,
    entrances: Entrances<'a>,
    /// For each list, the interior edges that may lead to an entrance, with their offsets.
    doubtful: [Vec<(u32, u32)>; 3],
}

impl Reader<'_> {
    /// The block that `word` may point to, and the offset there.
    #[inline(always)]
    fn target(&self, word: u64) -> Option<(u32, u64)> {
        // An empty array that has its count before it is known by the end of its block.
        self.blocks.before(word).filter(|&(index, offset)| {
            offset == 0
                || word < self.blocks.span(index).end
                || (offset == 8 && word == self.blocks.span(index).end)
        })
    }

    /// The edge for place `at` of `list`.
    #[inline(always)]
    fn edge(&mut self, (target, offset): (u32, u64), list: List, at: usize) -> Edge {
        // The loader points at the second slot of a thread's table, and aligns its storage by hand.
        let is_interior = offset != 0 && !self.blocks.traits(target).is_runtimes;
        if let Some(offset) =
            u32::try_from(offset).ok().filter(|offset| is_interior && offset % 8 == 0)
        {
            self.doubtful[list as usize].push((at as u32, offset));
        }
        Edge::new(target, is_interior)
    }

    /// Makes sure that so many more edges fit, since a limit on memory must not end the collector.
    fn reserve(&mut self, more: usize) -> io::Result<()> {
        let fits = u32::try_from(self.graph.edges.len() + more).is_ok()
            && self.graph.edges.try_reserve(more).is_ok()
            && self.doubtful.iter_mut().all(|list| list.try_reserve(more).is_ok());
        if fits { Ok(()) } else { Err(io::Error::other("dripline has no room for its pointers")) }
    }

    fn next_node(&mut self) {
        self.graph.nodes.push(Node { lead: Edge::NONE, rest: self.graph.edges.len() as u32 });
    }

    fn roots(&mut self, roots: &Roots) -> io::Result<Sources> {
        let mut sources = Vec::new();
        let (mut is_held, mut seen) = (vec![false; self.blocks.len()], HashSet::new());
        let mut add = |reader: &mut Self, word: u64, is_whole: bool, source: (Source, u64)| {
            let Some((target, offset)) = reader.target(word) else { return };
            let (offset, is_held) =
                (if is_whole { 0 } else { offset }, &mut is_held[target as usize]);
            if !*is_held && (offset == 0 || seen.insert(word)) {
                *is_held = offset == 0;
                let edge = reader.edge((target, offset), List::OfRoots, sources.len());
                reader.graph.of_roots.push(edge);
                sources.push(source);
            }
        };
        let (blocks, mut pieces, mut owners) = (self.blocks, Vec::new(), Vec::new());
        for (range, source) in &roots.ranges {
            pieces.extend(self.memory.written(range, false)?);
            owners.resize(pieces.len(), *source);
        }
        let at_once = if room::address_space().is_some() { 1 } else { PIECES_AT_ONCE };
        for (pieces, owners) in pieces.chunks(at_once).zip(owners.chunks(at_once)) {
            let sifted = self.memory.sift(
                pieces,
                #[inline(always)]
                |word| blocks.may_reach(word),
            );
            for (found, &source) in sifted.into_iter().zip(owners) {
                let found = found?;
                self.reserve(found.len())?;
                found
                    .into_iter()
                    .for_each(|(address, word)| add(self, word, false, (source, address)));
            }
        }
        roots
            .values
            .iter()
            .for_each(|&(value, is_whole, source)| add(self, value, is_whole, (source, 0)));
        Ok(sources)
    }

    fn blocks(&mut self) -> io::Result<()> {
        let (blocks, mut words) = (self.blocks, Vec::new());
        let mut next = blocks.indexes();
        while !next.is_empty() {
            let (first, mut run) = (next.start, aligned(blocks.span(next.start)));
            next.start += 1;
            if run.end.saturating_sub(run.start) > PIECE / 2 {
                self.next_node();
                self.memory.each_written(run, true, |start, words| {
                    self.reserve(words.len())?;
                    self.block(first, start, words)
                })?;
                continue;
            }
            for span in next.clone().map(|index| aligned(blocks.span(index))) {
                if span.start > run.end + GAP || span.end > run.start + PIECE {
                    break;
                }
                (run.end, next.start) = (run.end.max(span.end), next.start + 1);
            }
            words.resize((run.end.saturating_sub(run.start) / 8) as usize, 0);
            self.memory.fill(run.start, &mut words)?;
            self.reserve(words.len())?;
            for index in first..next.start {
                let span = aligned(blocks.span(index));
                let [from, to] =
                    [span.start, span.end].map(|at| (at.saturating_sub(run.start) / 8) as usize);
                self.next_node();
                self.block(index, span.start, words.get(from..to).unwrap_or_default())?;
            }
        }
        self.next_node();
        Ok(())
    }

    /// Takes the words of block `index` from `start` on.
    #[inline(always)]
    fn block(&mut self, index: u32, start: u64, words: &[u64]) -> io::Result<()> {
        let span = self.blocks.span(index);
        if start == span.start {
            self.entrances.look_at(&span, words)?;
        }
        let mut last = 0;
        for &word in words {
            let is_new = word != std::mem::replace(&mut last, word);
            let Some(target) = is_new.then(|| self.target(word)).flatten() else { continue };
            if self.graph.nodes[index as usize].lead == Edge::NONE {
                self.graph.nodes[index as usize].lead =
                    self.edge(target, List::Leads, index as usize);
            } else {
                let edge = self.edge(target, List::Edges, self.graph.edges.len());
                self.graph.edges.push(edge);
            }
        }
        Ok(())
    }

    fn finish(self) -> Graph {
        let Self { blocks, mut graph, entrances, doubtful, .. } = self;
        let entrances = entrances.into_sorted();
        for (list, doubtful) in [List::Leads, List::Edges, List::OfRoots].into_iter().zip(doubtful)
        {
            for (at, offset) in doubtful {
                let edge = match list {
                    List::Leads => &mut graph.nodes[at as usize].lead,
                    List::Edges => &mut graph.edges[at as usize],
                    List::OfRoots => &mut graph.of_roots[at as usize],
                };
                let span = blocks.span(edge.target());
                let address = span.start + u64::from(offset);
                if entrances.binary_search(&address).is_ok() {
                    *edge = Edge::new(edge.target(), false);
                } else if address == span.end {
                    *edge = Edge::NONE;
                }
            }
        }
        graph
    }
}
