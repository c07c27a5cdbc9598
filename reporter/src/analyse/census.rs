//! Every site of one kind of resource, alive or gone, with the figures of all views side by side.

use std::cmp::Reverse;

use hashbrown::HashMap;
use indexmap::IndexMap;

use super::{Extent, Finding, Moment, Past, ProcessReport, Site, SiteId, Standing};
use crate::capture::{Detail, Flow, Kind, Resource, Stack};

pub(crate) struct Census<'r, 'a> {
    /// `None` if the capture lacks it. Then only what is alive has sites.
    pub(crate) past: Option<Past<'a>>,
    /// In no order.
    pub(crate) entries: Vec<Entry<'r, 'a>>,
    /// What has been freed and is of no entry, for want of a past.
    pub(crate) unplaced: Extent,
}

/// A stack whose live resources are of several kinds has an entry for each. The worst of them has
/// the figures of the past, so that each figure adds up to its total.
pub(crate) struct Entry<'r, 'a> {
    pub(crate) id: SiteId,
    pub(crate) op: Option<&'a str>,
    pub(crate) stack: Stack,
    pub(crate) alive: Option<&'r Site<'a>>,
    /// What of it only a cleaner freed.
    pub(crate) cleaned: Option<&'r Site<'a>>,
    /// The finding that it is a part of, and its part of that one's rise.
    pub(crate) growth: Option<(&'r Finding<'a>, Extent)>,
    /// The index of its stack and op among the past's sites.
    pub(crate) history: Option<usize>,
    pub(crate) peak: Extent,
    pub(crate) allocated: Extent,
    pub(crate) freed: Extent,
}

impl<'r, 'a> Entry<'r, 'a> {
    fn new((id, op, stack): (SiteId, Option<&'a str>, Stack), history: Option<usize>) -> Self {
        let (alive, cleaned, growth, peak, allocated, freed) = Default::default();
        Self { id, op, stack, alive, cleaned, growth, history, peak, allocated, freed }
    }

    pub(crate) fn live(&self) -> Extent {
        self.alive.map(Site::extent).unwrap_or_default()
    }

    /// What a gate would judge of it.
    pub(crate) fn judged(&self) -> impl Iterator<Item = &'r Site<'a>> + use<'r, 'a> {
        self.alive.into_iter().chain(self.cleaned)
    }

    /// What fails a gate, and what is lost or not released unless a gate accepts it.
    fn leaked(&self) -> Extent {
        self.judged()
            .filter(|it| it.standing.fails() || (it.is_leak() && it.standing == Standing::Fine))
            .map(Site::extent)
            .sum()
    }

    /// What has leaked, has grown, is alive, was at the peak, was allocated and was freed.
    pub(crate) fn measures(&self) -> [Extent; 6] {
        [self.leaked(), self.grown(), self.live(), self.peak, self.allocated, self.freed]
    }

    /// Unless a rule accepts it.
    pub(crate) fn grown(&self) -> Extent {
        let open = self.growth.filter(|(finding, _)| finding.suppressed_by.is_none());
        open.map(|(_, rise)| rise).unwrap_or_default()
    }
}

impl<'a> ProcessReport<'a> {
    pub(crate) fn census(&self, resource: &'a Resource) -> Census<'_, 'a> {
        let past = self.past(resource);
        let mut entries = past.as_ref().map(of_past).unwrap_or_default();
        let key = |stack, op| (self.keys.sameness(stack), op);
        let indexes = entries.iter().enumerate().map(|(index, it)| (key(it.stack, it.op), index));
        let indexes = HashMap::<_, _>::from_iter(indexes);

        for site in self.sites.iter().filter(|site| site.resource == resource.name) {
            let history = indexes.get(&key(site.stack, site.op)).copied();
            match history.filter(|&index| entries[index].id == site.id) {
                Some(index) => entries[index].alive = Some(site),
                None => {
                    let allocated = if past.is_none() { site.extent() } else { Extent::default() };
                    let entry = Entry::new(site.name(), history);
                    entries.push(Entry { alive: Some(site), allocated, ..entry });
                }
            }
        }
        for site in self.never_closed.iter().filter(|site| site.resource == resource.name) {
            match indexes.get(&key(site.stack, site.op)) {
                Some(&index) => entries[index].cleaned = Some(site),
                None => {
                    entries.push(Entry { cleaned: Some(site), ..Entry::new(site.name(), None) })
                }
            }
        }
        let findings = self.growth.findings.iter().filter(|it| it.resource == resource.name);
        let rises = findings.flat_map(|it| it.rises().map(move |(id, rise)| (id, (it, rise))));
        let mut rises = HashMap::<_, _>::from_iter(rises);
        entries.iter_mut().for_each(|entry| entry.growth = rises.remove(&entry.id));

        let freed = Extent { blocks: resource.totals.frees, bytes: resource.totals.freed_bytes };
        let unplaced = if past.is_none() && !self.is_sifted() { freed } else { Extent::default() };
        Census { past, entries, unplaced }
    }
}

impl Census<'_, '_> {
    /// For each of the past's sites, what it did in each bucket in which it did anything.
    pub(crate) fn histories(&self) -> Vec<Vec<(usize, Flow)>> {
        let Some(past) = &self.past else { return Vec::new() };
        let mut histories = vec![Vec::<(usize, Flow)>::new(); past.sites.len()];
        for bucket in 0..past.edges.len() - 1 {
            for (site, flow) in past.flows(bucket) {
                match histories[site].last_mut() {
                    Some((last, sum)) if *last == bucket => *sum = sum.beside(flow),
                    _ => histories[site].push((bucket, flow)),
                }
            }
        }
        histories
    }

    /// By their `history`, the live sites that share it with another entry.
    pub(crate) fn siblings(&self) -> HashMap<usize, Vec<(SiteId, Kind)>> {
        let mut siblings = HashMap::<_, Vec<_>>::new();
        let named = |entry: &Entry| entry.alive.map(|site| (site.id, site.kind));
        for (index, entry) in self.entries.iter().enumerate() {
            if let Some(first) = entry.history.filter(|&first| first != index) {
                let all = siblings
                    .entry(first)
                    .or_insert_with(|| Vec::from_iter(named(&self.entries[first])));
                all.extend(named(entry));
            }
        }
        siblings
    }

    /// The live resources by their attributes, each with the site that has most of them. Largest first.
    pub(crate) fn shapes(&self) -> Vec<Shape<'_>> {
        let mut shapes = IndexMap::<_, Shape>::new();
        for site in self.entries.iter().filter_map(|entry| entry.alive) {
            for &(detail, part) in
                site.details.iter().filter(|it| it.0.shape.is_some() || it.0.dtype.is_some())
            {
                let new = Shape { detail, alive: Extent::default(), leader: (site, part) };
                let shape =
                    shapes.entry((&detail.dtype, &detail.shape, &detail.device)).or_insert(new);
                shape.alive.add(part.blocks, part.bytes);
                shape.leader = std::cmp::max_by_key(shape.leader, (site, part), |it| {
                    (it.1.bytes, it.1.blocks)
                });
            }
        }
        let mut shapes = Vec::from_iter(shapes.into_values());
        shapes.sort_by_key(|it| (Reverse((it.alive.bytes, it.alive.blocks)), it.detail));
        shapes
    }
}

/// The live tensors of one dtype, shape and device.
pub(crate) struct Shape<'c> {
    /// That of one of them.
    pub(crate) detail: &'c Detail,
    pub(crate) alive: Extent,
    pub(crate) leader: (&'c Site<'c>, Extent),
}

fn of_past<'r, 'a>(past: &Past<'a>) -> Vec<Entry<'r, 'a>> {
    let sites = past.sites.iter().zip(past.change(Moment::Start, Moment::Peak)).enumerate();
    Vec::from_iter(sites.map(|(index, (site, rise))| Entry {
        peak: rise.added.into(),
        allocated: site.made(),
        freed: site.freed(),
        ..Entry::new(site.name(), Some(index))
    }))
}
