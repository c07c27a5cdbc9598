//! The past of one kind of resource in one process, by site. The views of what is gone read this.

use std::cmp::Reverse;
use std::ops::Range;

use hashbrown::{HashMap, HashSet};
use wire::Bytes;

use super::site_id::SiteId;
use super::{Extent, ProcessReport};
use crate::capture::{self, Amount, Block, Flow, Micros, Resource, Stack, Unlisted};

/// All that one stack made under one op, alive or not.
pub(crate) struct PastSite<'a> {
    /// That of the worst [`Site`](super::Site) of the same stack and op, if there is one.
    pub(crate) id: SiteId,
    pub(crate) op: Option<&'a str>,
    pub(crate) stack: Stack,
    /// Over the whole run. Its `net` is what is still alive, and its `dip` means nothing.
    pub(crate) total: Flow,
    /// These four are as in an [`Account`](capture::Account).
    pub(crate) threads: u64,
    pub(crate) smallest: Bytes,
    pub(crate) largest: Bytes,
    pub(crate) brief: u64,
}

impl<'a> PastSite<'a> {
    /// What every view says of a site.
    pub(crate) fn name(&self) -> (SiteId, Option<&'a str>, Stack) {
        (self.id, self.op, self.stack)
    }

    /// The part of its allocations that was short-lived.
    pub(crate) fn brief_share(&self) -> f64 {
        super::share(self.brief, self.made().blocks)
    }

    pub(crate) fn made(&self) -> Extent {
        Extent::of(self.total.allocations, self.total.allocated)
    }

    pub(crate) fn freed(&self) -> Extent {
        Extent::of(self.total.frees, self.total.freed)
    }
}

/// A moment at which it is known exactly what was alive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Moment {
    Start,
    /// Each kind of resource has its own.
    Peak,
    /// An index into the process's snapshots.
    Snapshot(usize),
    End,
}

/// What one site has at one moment and had not at another, and the reverse.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Change {
    pub(crate) added: Amount,
    pub(crate) removed: Amount,
}

impl Change {
    pub(crate) fn net(self) -> Amount {
        self.added - self.removed
    }

    pub(crate) fn is_empty(self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }
}

impl std::ops::AddAssign for Change {
    fn add_assign(&mut self, other: Self) {
        self.added += other.added;
        self.removed += other.removed;
    }
}

/// Its methods name a site by its index in `sites`.
pub(crate) struct Past<'a> {
    pub(crate) resource: &'a Resource,
    /// In no order.
    pub(crate) sites: Vec<PastSite<'a>>,
    /// The start of the first bucket, then the end of each.
    pub(crate) edges: Vec<Micros>,
    kept: &'a capture::Past,
    /// The site of each account, and of each origin, unless it has been left out.
    of_account: Vec<Option<u32>>,
    of_origin: Vec<Option<u32>>,
}

impl<'a> ProcessReport<'a> {
    /// Its sites that the filter takes. `None` if the capture lacks it. It takes time
    /// in proportion to the past's size.
    pub(crate) fn past(&self, resource: &'a Resource) -> Option<Past<'a>> {
        let mut past = self.whole_past(resource)?;
        self.sift(&mut past);
        Some(past)
    }

    /// The same, whatever the filter takes.
    pub(super) fn whole_past(&self, resource: &'a Resource) -> Option<Past<'a>> {
        let kept = resource.past.as_ref()?;
        let key = |stack, op| (self.keys.sameness(stack), self.process.op(op));
        let (mut sites, mut indexes) = (Vec::<PastSite>::new(), HashMap::new());
        let of_account = Vec::from_iter(kept.accounts.iter().map(|account| {
            let capture::Account { stack, threads, smallest, largest, brief, .. } = *account;
            let op = self.process.op(account.op);
            let id = self.keys.id(stack, &resource.name, op);
            let index = *indexes.entry(key(stack, account.op)).or_insert(sites.len() as u32);
            if let Some(site) = sites.get_mut(index as usize) {
                (site.id, site.threads) = (site.id.min(id), site.threads | threads);
                (site.smallest, site.largest) =
                    (site.smallest.min(smallest), site.largest.max(largest));
                site.brief = site.brief.saturating_add(brief);
            } else {
                let total = Flow::default();
                sites.push(PastSite { id, op, stack, total, threads, smallest, largest, brief });
            }
            Some(index)
        }));
        // Apart from the sites, since there can be millions of flows, and these fit a cache better.
        let mut totals = vec![Flow::default(); kept.accounts.len()];
        for bucket in &kept.buckets {
            for (account, flow) in bucket.flows.iter() {
                totals[account as usize] = totals[account as usize].beside(flow);
            }
        }
        for (site, total) in of_account.iter().zip(totals) {
            let site = &mut sites[site.unwrap_or(0) as usize];
            site.total = site.total.beside(total);
        }
        let origins = resource.origins.iter();
        let of_origin = origins.map(|origin| indexes.get(&key(origin.stack, origin.op)).copied());
        let of_origin = of_origin.collect();
        self.make_ids_unique(resource, &mut sites, &indexes);

        let ends = kept.buckets.iter().map(|bucket| bucket.end.max(self.process.started));
        let edges = [self.process.started].into_iter().chain(ends).collect();
        let mut past = Past { resource, sites, edges, kept, of_account, of_origin };
        // All of a site's resources may have been given another op.
        past.retain(|_, site| site.total.allocations > 0);
        Some(past)
    }

    /// Calls through a pointer have no number, so two sites can come to one id.
    fn make_ids_unique(
        &self,
        resource: &Resource,
        sites: &mut [PastSite],
        indexes: &HashMap<(u64, Option<&str>), u32>,
    ) {
        let live = self.sites.iter().chain(&self.left_out);
        let mut live = Vec::from_iter(live.filter(|site| site.resource == resource.name));
        live.sort_by_key(|site| (site.kind, site.suppressed_by));
        let mut taken = HashSet::<_>::from_iter(live.iter().map(|site| site.id));
        let mut has_id = vec![false; sites.len()];
        for site in live.into_iter().rev() {
            if let Some(&index) = indexes.get(&(self.keys.sameness(site.stack), site.op)) {
                (sites[index as usize].id, has_id[index as usize]) = (site.id, true);
            }
        }
        let mut rest = Vec::from_iter(sites.iter_mut().zip(has_id).filter(|(_, has_id)| !has_id));
        rest.sort_by_cached_key(|(site, _)| {
            (
                Reverse(site.total.net()),
                Reverse(site.total.allocated),
                self.keys.sameness(site.stack),
            )
        });
        for (site, _) in rest {
            while !taken.insert(site.id) {
                site.id = site.id.next();
            }
        }
    }
}

impl Past<'_> {
    /// Leaves out of everything the sites that `keep` does not, given each with its index.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(usize, &PastSite) -> bool) {
        let (mut indexes, mut count) = (Vec::with_capacity(self.sites.len()), 0);
        self.sites.retain(|site| {
            let is_kept = keep(indexes.len(), site);
            indexes.push(is_kept.then_some(count));
            count += u32::from(is_kept);
            is_kept
        });
        for site in self.of_account.iter_mut().chain(&mut self.of_origin) {
            *site = site.and_then(|site| indexes[site as usize]);
        }
    }

    fn site_of(&self, account: u32) -> Option<usize> {
        self.of_account[account as usize].map(|site| site as usize)
    }

    /// What happened from `edges[bucket]` to the next edge. A site can come more than once.
    pub(crate) fn flows(&self, bucket: usize) -> impl Iterator<Item = (usize, Flow)> {
        let flows = self.kept.buckets[bucket].flows.iter();
        flows.filter_map(|(account, flow)| Some((self.site_of(account)?, flow)))
    }

    /// What all sites did together.
    pub(crate) fn flow_in(&self, buckets: Range<usize>) -> Flow {
        let flows = buckets.flat_map(|bucket| self.flows(bucket));
        flows.fold(Flow::default(), |sum, (_, flow)| sum.beside(flow))
    }

    /// In each bucket.
    pub(crate) fn unlisted(&self) -> impl Iterator<Item = Unlisted> {
        self.kept.buckets.iter().map(|bucket| bucket.unlisted)
    }

    /// The live resources, each with its site.
    pub(crate) fn live(&self) -> impl Iterator<Item = (usize, Block)> {
        let blocks = self.resource.live.iter();
        blocks.filter_map(|block| Some((self.of_origin[block.origin as usize]? as usize, block)))
    }

    /// How many of the capture's intervals lie before `moment`.
    fn cut(&self, moment: Moment) -> usize {
        let peak = self.kept.peak as usize;
        match moment {
            Moment::Start => 0,
            Moment::Peak => peak + 1,
            Moment::Snapshot(index) => index + 1 + usize::from(index >= peak),
            Moment::End => self.kept.marks.len() + 1,
        }
    }

    /// A live resource was born before `moment` if its time is less than this.
    pub(crate) fn time(&self, moment: Moment) -> Micros {
        let mark = self.cut(moment).checked_sub(1).map(|mark| self.kept.marks.get(mark));
        mark.map_or(Micros(0), |mark| mark.copied().unwrap_or(Micros(u64::MAX)))
    }

    /// When the live bytes first came to their highest.
    pub(crate) fn peak_time(&self) -> Micros {
        self.time(Moment::Peak).max(self.edges[0])
    }

    /// Each site's change from one moment to another, which may be the earlier. From the start,
    /// `added` is all that was alive.
    pub(crate) fn change(&self, from: Moment, to: Moment) -> Vec<Change> {
        let mut changes = vec![Change::default(); self.sites.len()];
        let mut count = |site: usize, is_alive: [bool; 2], amount| match is_alive {
            [false, true] => changes[site].added += amount,
            [true, false] => changes[site].removed += amount,
            _ => {}
        };
        let (times, cuts) = ([from, to].map(|at| self.time(at)), [from, to].map(|at| self.cut(at)));
        for (site, block) in self.live() {
            count(site, times.map(|time| block.born < time), self.resource.amount_of(block));
        }
        for gone in &self.kept.gone {
            let is_alive = cuts.map(|cut| (gone.born as usize) < cut && cut <= gone.died as usize);
            self.site_of(gone.account)
                .into_iter()
                .for_each(|site| count(site, is_alive, gone.amount));
        }
        changes
    }

    /// What all sites together had at each snapshot.
    pub(crate) fn alive_at_snapshots(&self) -> Vec<Amount> {
        let marks = &self.kept.marks;
        // What each interval adds to those before it.
        let mut steps = vec![Amount::default(); marks.len() + 1];
        for (_, block) in self.live() {
            steps[marks.partition_point(|&mark| mark <= block.born)] +=
                self.resource.amount_of(block);
        }
        for gone in self.kept.gone.iter().filter(|gone| self.site_of(gone.account).is_some()) {
            steps[gone.born as usize] += gone.amount;
            steps[gone.died as usize] += Amount::default() - gone.amount;
        }
        let sums = steps.into_iter().scan(Amount::default(), |sum, step| {
            *sum += step;
            Some(*sum)
        });
        let mut alive = Vec::from_iter(sums.take(marks.len()));
        alive.remove(self.kept.peak as usize);
        alive
    }

    /// How much of a site each stack has freed, where that was recorded. A pair can come twice.
    pub(crate) fn freers(&self) -> impl Iterator<Item = (usize, Stack, Amount)> {
        let freers = self.kept.freers.iter();
        freers.filter_map(|freer| Some((self.site_of(freer.account)?, freer.stack, freer.amount)))
    }
}

#[cfg(test)]
mod tests;
