//! All that each site has made or freed, and who freed it.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::{Extent, Past, PastSite, ProcessReport};
use crate::capture::{Resource, Stack};

/// A site churns if so many of its resources were short-lived, and those are half of all or more.
const CHURN: u64 = 100;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Allocations,
    Frees,
}

/// What puts a site first.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Order {
    /// The most calls
    Count,
    /// The most bytes
    Bytes,
    /// The most short-lived resources
    Churn,
}

/// One side of a resource's traffic.
pub(crate) struct Traffic<'a> {
    /// The sum of its sites.
    pub(crate) sum: Extent,
    /// That of all sites, whatever the filter.
    pub(crate) whole: Extent,
    /// Whether any free has its stack.
    pub(crate) has_freers: bool,
    pub(crate) sites: Vec<TrafficSite<'a>>,
}

pub(crate) struct TrafficSite<'a> {
    pub(crate) site: PastSite<'a>,
    /// What it made, or else what of that was freed.
    pub(crate) moved: Extent,
    /// Only on the side of the frees, in the order of the sites.
    pub(crate) freers: Vec<(Stack, Extent)>,
}

impl Traffic<'_> {
    /// What `part` is of the whole: by count, and by bytes.
    pub(crate) fn shares(&self, part: Extent) -> [f64; 2] {
        let Extent { blocks, bytes } = self.whole;
        [super::share(part.blocks, blocks), super::share(part.bytes.0, bytes.0)]
    }
}

impl TrafficSite<'_> {
    pub(crate) fn alive(&self) -> Extent {
        let net = self.site.total.net();
        Extent::of(net.blocks, net.bytes)
    }

    pub(crate) fn is_churn(&self) -> bool {
        self.site.brief >= CHURN && self.site.brief_share() >= 0.5
    }

    /// How many of its frees have no stack.
    pub(crate) fn unattributed(&self) -> u64 {
        let known: Extent = self.freers.iter().map(|&(_, part)| part).sum();
        self.moved.blocks.saturating_sub(known.blocks)
    }
}

impl Order {
    fn key(self, Extent { blocks, bytes }: Extent, brief: u64) -> Reverse<[u64; 3]> {
        Reverse(match self {
            Self::Count => [blocks, bytes.0, brief],
            Self::Bytes => [bytes.0, blocks, brief],
            Self::Churn => [brief, blocks, bytes.0],
        })
    }
}

impl<'a> ProcessReport<'a> {
    pub(crate) fn traffic(
        &self,
        resource: &'a Resource,
        side: Side,
        order: Order,
    ) -> Option<Traffic<'a>> {
        let (past, totals) = (self.past(resource)?, resource.totals);
        let (blocks, bytes, mut freers) = match side {
            Side::Allocations => (totals.allocations, totals.allocated_bytes, HashMap::new()),
            Side::Frees => (totals.frees, totals.freed_bytes, self.freers(&past, order)),
        };
        let mut sites = Vec::from_iter(past.sites.into_iter().enumerate().map(|(index, site)| {
            let moved = match side {
                Side::Allocations => site.made(),
                Side::Frees => site.freed(),
            };
            TrafficSite { site, moved, freers: freers.remove(&index).unwrap_or_default() }
        }));
        sites.retain(|site| site.moved != Extent::default());
        sites.sort_unstable_by_key(|it| (order.key(it.moved, it.site.brief), it.site.id));
        Some(Traffic {
            sum: sites.iter().map(|site| site.moved).sum(),
            whole: Extent { blocks, bytes },
            has_freers: self.process.has_free_stacks,
            sites,
        })
    }

    /// By site. Stacks that read the same count as one.
    fn freers(&self, past: &Past, order: Order) -> HashMap<usize, Vec<(Stack, Extent)>> {
        let mut pairs = HashMap::new();
        for (site, stack, amount) in past.freers() {
            let key = (site, self.keys.sameness(stack));
            let (_, sum) = pairs.entry(key).or_insert((stack, Extent::default()));
            sum.add(amount.count(), amount.size());
        }
        let mut pairs = Vec::from_iter(pairs);
        pairs.sort_unstable_by_key(|&(key, (_, sum))| (order.key(sum, 0), key));
        let mut freers = HashMap::<_, Vec<_>>::new();
        pairs.into_iter().for_each(|((site, _), pair)| freers.entry(site).or_default().push(pair));
        freers
    }
}
