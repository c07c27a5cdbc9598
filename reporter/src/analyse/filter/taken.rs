//! What a filter leaves of one process.

use crate::analyse::{Extent, Past, ProcessReport, Site};
use crate::capture::{Block, Resource};
use crate::ledger::{BUFFER, HEAP};

impl<'a> ProcessReport<'a> {
    /// The kinds of resource that the filter takes.
    pub(crate) fn resources(&self) -> impl Iterator<Item = &'a Resource> + use<'_, 'a> {
        let all = self.process.resources.iter();
        all.filter(|resource| self.sieve.filter.takes_resource(&resource.name))
    }

    /// The same as a text report has them: what hooks follow comes before the memory that it is in.
    pub(crate) fn resources_by_interest(&self) -> Vec<&'a Resource> {
        let is_left_out = |it: &&Resource| self.process.is_tensors_only && it.name == HEAP;
        let mut all = Vec::from_iter(self.resources().filter(|it| !is_left_out(it)));
        all.sort_by_key(|it| (it.hooks.is_none(), it.hooks.is_some() && it.name == BUFFER));
        all
    }

    /// Whether the filter may leave out a part of a kind of resource that it takes.
    pub(crate) fn is_sifted(&self) -> bool {
        self.sieve.filter.chooses_sites() || self.sieve.filter.chooses_blocks()
    }

    /// Whether the filter takes one of its live resources, if it takes that one's site.
    pub(crate) fn takes(&self, block: &Block) -> bool {
        self.sieve.filter.takes_block(block, self.process.ended)
    }

    /// The live resources that it takes, each with its index in `sites`.
    pub(crate) fn live(&self, resource: &Resource) -> impl Iterator<Item = (usize, Block)> {
        let mut all = self.process.resources.iter().zip(&self.site_of);
        let site_of = all.find(|(each, _)| std::ptr::eq(*each, resource)).map(|(_, sites)| sites);
        let blocks = resource.live.iter().filter(|block| self.takes(block));
        blocks.filter_map(move |block| Some((site_of?[block.origin as usize]? as usize, block)))
    }

    /// Their sum.
    pub(crate) fn alive(&self, resource: &Resource) -> Extent {
        let sites = self.sites.iter().filter(|site| site.resource == resource.name);
        sites.map(Site::extent).sum()
    }

    /// That of its heap, or else of the first kind of resource that the filter takes.
    pub(crate) fn held(&self) -> Extent {
        self.resources().next().map(|resource| self.alive(resource)).unwrap_or_default()
    }

    /// The past has only sums, so a thread, a size or an age takes each site that has met it.
    pub(in crate::analyse) fn sift(&self, past: &mut Past) {
        let filter = &self.sieve.filter;
        if !filter.takes_resource(&past.resource.name) {
            return past.retain(|_, _| false);
        }
        if !self.is_sifted() {
            return;
        }
        let mut has_age = vec![filter.ages.is_none(); past.sites.len()];
        if filter.ages.is_some() {
            past.live().for_each(|(site, block)| has_age[site] |= self.takes(&block));
        }
        let threads = filter.threads.iter().map(|&thread| self.process.thread_bit(thread));
        let threads = threads.reduce(|all, bit| all | bit);
        past.retain(|index, site| {
            has_age[index]
                && threads.is_none_or(|threads| site.threads & threads != 0)
                && filter.takes_sizes(site.smallest.0, site.largest.0)
                && self.sieve.takes_site(site.stack, site.op, self.owner(site.stack))
        });
    }
}
