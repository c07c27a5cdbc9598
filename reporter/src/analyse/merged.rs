//! Adds up the sites of several processes by their ids, which are the same on every host.

use std::cmp::Reverse;

use hashbrown::HashMap;
use indexmap::IndexMap;
use wire::Bytes;

use super::{Extent, ProcessReport, Report, Site, SiteId};
use crate::capture::Kind;

/// One site, in all the processes that have it.
pub(crate) struct Merged<'r, 'a> {
    /// The worst of its kinds, or none if any of it was not scanned.
    pub(crate) kind: Kind,
    pub(crate) alive: Extent,
    pub(crate) bytes_per_second: f64,
    /// Largest first. There is at least one.
    pub(crate) shares: Vec<Share<'r, 'a>>,
}

pub(crate) struct Share<'r, 'a> {
    pub(crate) process: &'r ProcessReport<'a>,
    pub(crate) site: &'r Site<'a>,
    /// 0 unless it grows there.
    pub(crate) bytes_per_second: f64,
}

impl<'r, 'a> Merged<'r, 'a> {
    /// Those that no rule suppresses: what grows first, then what is lost, then the largest.
    pub(crate) fn of(processes: impl IntoIterator<Item = &'r ProcessReport<'a>>) -> Vec<Self> {
        let mut all = IndexMap::<_, Self>::new();
        for process in processes {
            let rates = process.site_rates();
            for site in process.sites.iter().filter(|site| site.suppressed_by.is_none()) {
                let (alive, bytes_per_second, shares) = Default::default();
                let new = Self { kind: site.kind, alive, bytes_per_second, shares };
                let merged = all.entry((site.resource, site.id)).or_insert(new);
                let bytes_per_second = rates.get(&site.id).copied().unwrap_or(0.0);
                merged.kind = merged.kind.joined(site.kind);
                merged.alive.add(site.blocks, site.bytes);
                merged.bytes_per_second += bytes_per_second;
                merged.shares.push(Share { process, site, bytes_per_second });
            }
        }
        let mut all = Vec::from_iter(all.into_values());
        all.iter_mut().for_each(|it| it.shares.sort_by_key(|share| Reverse(share.site.bytes)));
        all.sort_by(|one, other| {
            let rest =
                |it: &Self| (!it.kind.is_lost(), Reverse(it.alive.bytes), it.first().site.id);
            other
                .bytes_per_second
                .total_cmp(&one.bytes_per_second)
                .then(rest(one).cmp(&rest(other)))
        });
        all
    }

    /// The standard error of its bytes, if any of them are estimates.
    pub(crate) fn error(&self) -> Option<Bytes> {
        let errors = self.shares.iter().filter_map(|share| share.site.error);
        errors.map(|error| error.0 as f64).reduce(f64::hypot).map(|error| Bytes(error as u64))
    }

    pub(crate) fn first(&self) -> &Share<'r, 'a> {
        &self.shares[0]
    }

    /// The names of its hosts, where those are known. The one with the most comes first.
    pub(crate) fn hosts(&self) -> Vec<&'a str> {
        let hosts = self.shares.iter().filter_map(|share| share.process.process.host.as_deref());
        indexmap::IndexSet::<_>::from_iter(hosts).into_iter().collect()
    }
}

impl Kind {
    /// The kind of a sum, which must not lend a verdict to blocks that have none.
    pub(crate) fn joined(self, other: Self) -> Self {
        if [self, other].contains(&Self::Unscanned) { Self::Unscanned } else { self.min(other) }
    }
}

impl<'a> Report<'a> {
    /// Empty for a single capture, and for a gate, which judges each by itself.
    pub(crate) fn merged(&self) -> Vec<Merged<'_, 'a>> {
        let is_fleet = self.captures.len() > 1 && self.verdict.is_none();
        Merged::of(self.lasting().filter(|_| is_fleet))
    }
}

impl ProcessReport<'_> {
    /// For each site that grows, its part of its finding's bytes per second.
    pub(crate) fn site_rates(&self) -> HashMap<SiteId, f64> {
        let parts = self.growth.open().flat_map(|finding| {
            let per_byte = finding.bytes_per_second / finding.bytes.0.max(1) as f64;
            finding.rises().map(move |(id, part)| (id, per_byte * part.bytes.0 as f64))
        });
        parts.collect()
    }
}
