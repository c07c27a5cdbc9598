//! Chooses the processes that a short report shows in full, where its views are not about leaks.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::{Extent, Order, ProcessReport, Report, Side, View};
use crate::capture::{Process, Resource};

pub(crate) struct Busiest<'r, 'a> {
    /// What they are weighed by.
    pub(crate) view: View,
    /// In their order.
    pub(crate) full: Vec<&'r ProcessReport<'a>>,
    /// Heaviest first.
    pub(crate) rest: Vec<Crowd<'a>>,
}

/// The other processes of one program.
pub(crate) struct Crowd<'a> {
    pub(crate) first: &'a Process,
    pub(crate) processes: u64,
    /// The name of the kind of resource that was weighed, and their sum of it.
    pub(crate) resource: &'a str,
    pub(crate) weight: Extent,
}

impl<'a> Report<'a> {
    /// Each capture's command, and the `most` that have the most to show in the first of `views`.
    /// `None` if there is a view that [`Self::by_interest`] chooses for.
    pub(crate) fn busiest(&self, views: &[View], most: usize) -> Option<Busiest<'_, 'a>> {
        use View::{Ages, Allocations, Frees, Owners, Peak, Windows};
        let is_plain = |view| matches!(view, Windows | Ages | Owners | Peak | Allocations | Frees);
        let view = *views.first().filter(|_| views.iter().copied().all(is_plain))?;
        let all = Vec::from_iter(self.lasting());
        if all.len() == 1 {
            return Some(Busiest { view, full: all, rest: Vec::new() });
        }
        let key = |Extent { blocks, bytes }| match (view, self.query.traffic_order()) {
            (Ages | Owners | Peak, _) | (_, Order::Bytes) => Reverse((bytes.0, blocks)),
            _ => Reverse((blocks, bytes.0)),
        };
        let mut weighed = Vec::from_iter(all.into_iter().enumerate().map(|(index, each)| {
            // Bytes are never added across kinds, so the first kind that has any stands for all.
            let mut weights = each.resources().map(|it| (&*it.name, each.weight(it, view)));
            (index, each, weights.find(|(_, weight)| *weight != Extent::default()))
        }));
        weighed.sort_by_key(|(.., weight)| key(weight.unwrap_or_default().1));

        let (mut full, mut crowds) = (Vec::new(), IndexMap::new());
        for (rank, (index, each, weight)) in weighed.into_iter().enumerate() {
            let is_wanted = each.process.is_command() || most == usize::MAX;
            if (rank < most && weight.is_some()) || (is_wanted && !each.is_sifted()) {
                full.push((index, each));
            } else if let Some((resource, weight)) = weight {
                let first = each.process;
                let new = Crowd { first, processes: 0, resource, weight: Extent::default() };
                let crowd = crowds.entry((first.program(), resource)).or_insert(new);
                crowd.processes += 1;
                crowd.weight.add(weight.blocks, weight.bytes);
            }
        }
        full.sort_by_key(|&(index, _)| index);
        let mut rest = Vec::from_iter(crowds.into_values());
        rest.sort_by_key(|crowd| key(crowd.weight));
        Some(Busiest { view, full: full.into_iter().map(|(_, each)| each).collect(), rest })
    }
}

impl<'a> ProcessReport<'a> {
    fn weight(&self, resource: &'a Resource, view: View) -> Extent {
        let (totals, is_whole) = (resource.totals, self.sieve.filter.is_empty());
        let traffic = |side| self.traffic(resource, side, Order::Count).map(|it| it.sum);
        let (blocks, bytes, sifted) = match view {
            View::Ages | View::Owners => return self.alive(resource),
            View::Peak => {
                let sifted = (!is_whole).then(|| self.peak(resource).map(|peak| peak.alive));
                (totals.peak_blocks, totals.peak_bytes, sifted)
            }
            View::Frees => {
                (totals.frees, totals.freed_bytes, (!is_whole).then(|| traffic(Side::Frees)))
            }
            _ => {
                let sifted = (!is_whole).then(|| traffic(Side::Allocations));
                (totals.allocations, totals.allocated_bytes, sifted)
            }
        };
        sifted.flatten().unwrap_or(Extent { blocks, bytes })
    }
}
