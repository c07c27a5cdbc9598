//! What was alive when the live bytes were at their highest.

use std::cmp::Reverse;

use super::{Extent, Moment, PastSite, ProcessReport};
use crate::capture::Resource;

pub(crate) struct Peak<'a> {
    /// Since the process began. A filter does not move it.
    pub(crate) at_seconds: f64,
    /// The sum of its sites, and their part of the peak's bytes, which is all without a filter.
    pub(crate) alive: Extent,
    pub(crate) share: f64,
    /// Largest first.
    pub(crate) sites: Vec<PeakSite<'a>>,
}

pub(crate) struct PeakSite<'a> {
    pub(crate) site: PastSite<'a>,
    pub(crate) alive: Extent,
    /// Its part of the peak's bytes.
    pub(crate) share: f64,
    /// What of that is still alive at the end.
    pub(crate) kept: Extent,
}

impl<'a> ProcessReport<'a> {
    pub(crate) fn peak(&self, resource: &'a Resource) -> Option<Peak<'a>> {
        let past = self.past(resource)?;
        let at_seconds = past.peak_time().seconds_since(self.process.started);
        let share = |part: Extent| super::share(part.bytes.0, resource.totals.peak_bytes.0);
        let rise = past.change(Moment::Start, Moment::Peak);
        let fall = past.change(Moment::Peak, Moment::End);
        let sites = past.sites.into_iter().zip(rise).zip(fall);
        let sites = sites.filter(|((_, rise), _)| !rise.added.is_empty());
        let mut sites = Vec::from_iter(sites.map(|((site, rise), fall)| {
            let [alive, kept] =
                [rise.added, rise.added - fall.removed].map(|it| Extent::of(it.blocks, it.bytes));
            PeakSite { site, alive, share: share(alive), kept }
        }));
        sites.sort_unstable_by_key(|it| (Reverse((it.alive.bytes, it.alive.blocks)), it.site.id));
        let alive = sites.iter().map(|site| site.alive).sum();
        Some(Peak { at_seconds, alive, share: share(alive), sites })
    }
}
