//! The live resources by how long they have lived.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use indexmap::IndexMap;

use super::sites::Sample;
use super::{Extent, NO_OP, ProcessReport, Query, Site};
use crate::capture::Resource;

pub(crate) struct Ages<'r, 'a> {
    pub(crate) all: Spread,
    /// In these three, the largest comes first.
    pub(crate) sites: Vec<(&'r Site<'a>, Spread)>,
    pub(crate) ops: Vec<(&'a str, Spread)>,
    pub(crate) owners: Vec<(&'a str, Spread)>,
    /// Oldest first.
    pub(crate) oldest: Vec<(&'r Site<'a>, Sample)>,
}

/// Some resources: those under the query's first bound, then those from each bound to the next.
#[derive(Clone)]
pub(crate) struct Spread(pub(crate) Vec<Extent>);

impl Spread {
    pub(crate) fn total(&self) -> Extent {
        self.0.iter().copied().sum()
    }

    /// The part of its bytes that one age has.
    pub(crate) fn share(&self, age: usize) -> f64 {
        super::share(self.0[age].bytes.0, self.total().bytes.0)
    }

    fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(sum, part)| sum.add(part.blocks, part.bytes));
    }
}

impl<'a> ProcessReport<'a> {
    pub(crate) fn ages(&self, resource: &'a Resource, query: &Query) -> Ages<'_, 'a> {
        let (end, empty) = (self.process.ended, vec![Extent::default(); query.ages.len() + 1]);
        let (mut spreads, mut oldest) = (vec![None; self.sites.len()], BinaryHeap::new());
        for (site, block) in self.live(resource) {
            let age = end.0.saturating_sub(block.born.0);
            let spread = spreads[site].get_or_insert_with(|| Spread(empty.clone()));
            spread.0[query.ages.partition_point(|bound| bound.0 <= age)].count(resource, block);
            let entry = (block.born, block.address, block.bytes, block.thread, site, block.origin);
            if oldest.len() < query.oldest {
                oldest.push(entry);
            } else if let Some(mut youngest) = oldest.peek_mut().filter(|last| entry < **last) {
                *youngest = entry;
            }
        }
        let sites = self.sites.iter().zip(spreads);
        let sites = Vec::from_iter(sites.filter_map(|(site, spread)| Some((site, spread?))));
        let by = |name: fn(&Site<'a>) -> &'a str| {
            let mut sums = IndexMap::new();
            for (site, spread) in &sites {
                sums.entry(name(site)).or_insert_with(|| Spread(empty.clone())).add(spread);
            }
            let mut sums = Vec::from_iter(sums);
            sums.sort_by_cached_key(|(name, spread)| (Reverse(spread.total().bytes), *name));
            sums
        };
        let (ops, owners) = (by(|site| site.op.unwrap_or(NO_OP)), by(|site| site.owner.name()));
        let mut all = Spread(empty.clone());
        owners.iter().for_each(|(_, spread)| all.add(spread));
        let sample = |(born, address, bytes, thread, site, origin): (_, _, _, _, usize, u32)| {
            let age_seconds = end.seconds_since(born);
            let detail = resource.origins[origin as usize].detail.clone();
            (&self.sites[site], Sample { address, bytes, age_seconds, thread, detail })
        };
        let oldest = oldest.into_sorted_vec().into_iter().map(sample).collect();
        Ages { all, sites, ops, owners, oldest }
    }
}
