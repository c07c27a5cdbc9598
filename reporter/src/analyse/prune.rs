//! Chooses what a page of bounded size keeps, and where the rest is summed up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hashbrown::HashSet;

use super::{Census, Extent, ProcessReport, Report, share};
use crate::capture::{Ending, Stack, Stacks};

/// How much a share of each of an entry's measures counts: leaks and growth come first.
const IMPORTANCE: [f64; 6] = [16.0, 16.0, 1.0, 1.0, 1.0, 1.0];

impl<'a> Report<'a> {
    /// Its processes, the one that a reader wants first at the front. Of one that `exec` replaced,
    /// only findings are left.
    pub(crate) fn worst_first(&self) -> Vec<&ProcessReport<'a>> {
        let mut all = Vec::from_iter(self.processes.iter().filter(|each| {
            each.process.ending != Ending::Replaced || each.all_incidents().next().is_some()
        }));
        all.sort_by_cached_key(|each| {
            let trouble = (each.incidents().next().is_some(), each.growth.open().next().is_some());
            let peak = each.resources().map(|it| it.totals.peak_bytes).max();
            Reverse((each.failing().bytes, trouble, each.lost().bytes, peak))
        });
        all
    }
}

impl Census<'_, '_> {
    /// For each entry, the largest share that it has of any measure, by bytes or by count.
    pub(crate) fn scores(&self) -> Vec<f64> {
        let mut totals = [Extent::default(); 6];
        for entry in &self.entries {
            totals
                .iter_mut()
                .zip(entry.measures())
                .for_each(|(sum, it)| sum.add(it.blocks, it.bytes));
        }
        Vec::from_iter(self.entries.iter().map(|entry| {
            let shares = entry.measures().into_iter().zip(totals).map(|(part, whole)| {
                share(part.bytes.0, whole.bytes.0).max(share(part.blocks, whole.blocks))
            });
            shares.zip(IMPORTANCE).map(|(share, factor)| share * factor).fold(0.0, f64::max)
        }))
    }
}

/// For each stack, the outer part under which it is summed up: the longest where such stacks come to
/// a score of `least`. So a flame graph stays true in its wide frames, whatever is pruned.
pub(crate) fn trunks(pruned: &[(Stack, f64)], least: f64, stacks: &Stacks) -> Vec<Stack> {
    let parent = |stack: u32| stack.checked_sub(1).map(|node| stacks.nodes[node as usize].0.0);
    let (mut carried, mut ends) = (BTreeMap::<u32, f64>::new(), HashSet::new());
    pruned.iter().for_each(|&(stack, score)| *carried.entry(stack.0).or_default() += score);
    // A stack has a higher number than its callers.
    while let Some((stack, score)) = carried.pop_last() {
        match parent(stack).filter(|_| score < least) {
            Some(parent) => *carried.entry(parent).or_default() += score,
            None => _ = ends.insert(stack),
        }
    }
    Vec::from_iter(pruned.iter().map(|&(stack, _)| {
        let mut outwards = std::iter::successors(Some(stack.0), |&stack| parent(stack));
        outwards.find(|stack| ends.contains(stack)).map_or(Stack::EMPTY, Stack)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_stacks_are_summed_where_they_come_to_enough() {
        // 1 calls 2 and 5, 2 calls 3 and 4, and 6 stands alone.
        let nodes = [0, 1, 2, 2, 1, 0].map(|parent| (Stack(parent), 0)).into();
        let stacks = Stacks { nodes, ..Stacks::default() };
        let pruned = [(3, 1.0), (4, 1.0), (5, 1.0), (6, 2.5)].map(|(it, score)| (Stack(it), score));
        assert_eq!(trunks(&pruned, 2.0, &stacks), [2, 2, 0, 6].map(Stack));
        assert_eq!(trunks(&pruned, 3.0, &stacks), [1, 1, 1, 0].map(Stack));
    }
}
