//! What each op has made and left, and the groups of stack, shape and dtype that are left.

use std::cmp::Reverse;

use indexmap::IndexMap;
use wire::{Bytes, Language};

use super::sites::Oldest;
use super::{Extent, Order, Past, ProcessReport, Query, Sample, Site};
use crate::capture::{Detail, Resource};

pub(crate) struct Op<'r, 'a> {
    /// `None` stands for what was made outside any.
    pub(crate) name: Option<&'a str>,
    pub(crate) made: Extent,
    pub(crate) freed: Extent,
    pub(crate) alive: Extent,
    /// The most that was alive at once. Not known for a part of an op, nor in older captures.
    pub(crate) peak: Option<Bytes>,
    /// Each with what it has made, and what of that is alive.
    pub(crate) owners: Vec<(Language, Extent, Extent)>,
    /// In the query's order.
    pub(crate) groups: Vec<OpGroup<'r, 'a>>,
}

/// The live resources of one site that have the same attributes.
pub(crate) struct OpGroup<'r, 'a> {
    pub(crate) site: &'r Site<'a>,
    pub(crate) detail: Option<&'a Detail>,
    pub(crate) alive: Extent,
    pub(crate) samples: Vec<Sample>,
}

impl<'a> Op<'_, 'a> {
    fn new(name: Option<&'a str>) -> Self {
        let (made, freed, alive, peak, owners, groups) = Default::default();
        Self { name, made, freed, alive, peak, owners, groups }
    }

    /// The part of its resources that is alive.
    pub(crate) fn surviving(&self) -> f64 {
        super::share(self.alive.blocks, self.made.blocks)
    }

    fn count(&mut self, owner: Language, made: Extent, alive: Extent) {
        if self.owners.iter().all(|(known, ..)| *known != owner) {
            self.owners.push((owner, Extent::default(), Extent::default()));
        }
        for (_, own_made, own_alive) in self.owners.iter_mut().filter(|it| it.0 == owner) {
            own_made.add(made.blocks, made.bytes);
            own_alive.add(alive.blocks, alive.bytes);
        }
        self.made.add(made.blocks, made.bytes);
        self.alive.add(alive.blocks, alive.bytes);
    }
}

impl<'a> ProcessReport<'a> {
    pub(crate) fn ops(&self, resource: &'a Resource, query: &Query) -> Option<Vec<Op<'_, 'a>>> {
        Some(self.ops_in(&self.past(resource)?, query))
    }

    /// Those that have left the most come first.
    pub(crate) fn ops_in(&self, past: &Past<'a>, query: &Query) -> Vec<Op<'_, 'a>> {
        let (resource, mut ops) = (past.resource, IndexMap::new());
        for site in &past.sites {
            let op = ops.entry(site.op).or_insert_with(|| Op::new(site.op));
            op.count(self.owner(site.stack), site.made(), Extent::default());
            let freed = site.freed();
            op.freed.add(freed.blocks, freed.bytes);
        }
        let filter = &self.sieve.filter;
        let is_whole = !filter.chooses_blocks()
            && [&filter.modules, &filter.functions, &filter.owners].iter().all(|it| it.is_empty());
        for account in resource.past.iter().filter(|_| is_whole).flat_map(|past| &past.accounts) {
            ops.entry(self.process.op(account.op)).and_modify(|op| op.peak = account.op_peak);
        }

        let mut groups = IndexMap::<_, (Extent, Oldest)>::new();
        for (site, block) in self.live(resource) {
            let detail = resource.origins[block.origin as usize].detail.as_deref();
            let (alive, oldest) = groups.entry((site, detail)).or_default();
            alive.count(resource, block);
            Sample::offer(oldest, query.samples, block);
        }
        for ((site, detail), (alive, oldest)) in groups {
            let (site, samples) =
                (&self.sites[site], Sample::list(oldest, resource, self.process.ended));
            let op = ops.entry(site.op).or_insert_with(|| Op::new(site.op));
            op.count(site.owner, Extent::default(), alive);
            op.groups.push(OpGroup { site, detail, alive, samples });
        }

        let weight = |Extent { blocks, bytes }| match query.order {
            Some(Order::Count | Order::Churn) => Reverse((blocks, bytes.0)),
            Some(Order::Bytes) | None => Reverse((bytes.0, blocks)),
        };
        let mut ops = Vec::from_iter(ops.into_values());
        for op in &mut ops {
            op.owners
                .sort_by_key(|&(owner, made, alive)| (weight(alive), weight(made), owner.name()));
            op.groups.sort_by_key(|group| (weight(group.alive), group.site.id, group.detail));
        }
        ops.sort_by_key(|op| match query.order {
            Some(Order::Churn) => (weight(op.freed), weight(op.made), op.name),
            _ => (weight(op.alive), weight(op.made), op.name),
        });
        ops
    }
}
