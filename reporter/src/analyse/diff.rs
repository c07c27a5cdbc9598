//! What came and went between two moments of a run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::{Result, ensure};
use hashbrown::HashMap;
use indexmap::IndexMap;

use super::sites::Sample;
use super::{Change, Moment, NO_OP, Past, ProcessReport, Report, SiteId};
use crate::capture::{Kind, Stack};

pub(crate) struct Diff<'r, 'a> {
    pub(crate) report: &'r Report<'a>,
    /// As the user named them.
    pub(crate) names: [String; 2],
    /// The processes that have both moments, those that changed most first.
    pub(crate) processes: Vec<ProcessDiff<'r, 'a>>,
}

pub(crate) struct ProcessDiff<'r, 'a> {
    pub(crate) report: &'r ProcessReport<'a>,
    pub(crate) resources: Vec<ResourceDiff<'a>>,
}

pub(crate) struct ResourceDiff<'a> {
    pub(crate) name: &'a str,
    /// When the two moments were, since the process began.
    pub(crate) seconds: [f64; 2],
    /// Whether the first is the later.
    pub(crate) is_backwards: bool,
    pub(crate) total: Change,
    /// Both have only those that changed, the largest change first.
    pub(crate) ops: Vec<(&'a str, Change)>,
    pub(crate) sites: Vec<SiteDiff<'a>>,
}

pub(crate) struct SiteDiff<'a> {
    pub(crate) id: SiteId,
    pub(crate) op: Option<&'a str>,
    pub(crate) stack: Stack,
    pub(crate) change: Change,
    /// The worst verdict on those of the added that lived to the end.
    pub(crate) kind: Kind,
    pub(crate) is_suppressed: bool,
    /// The oldest of those.
    pub(crate) samples: Vec<Sample>,
}

impl Change {
    /// The larger net change first, then the larger turnover.
    fn rank(self) -> impl Ord {
        Reverse((self.net().bytes.unsigned_abs(), self.added, self.removed))
    }
}

impl<'r, 'a> Diff<'r, 'a> {
    pub(crate) fn between(report: &'r Report<'a>, names: [String; 2]) -> Result<Self> {
        let mut resources = report.lasting().flat_map(|each| &each.process.resources);
        ensure!(
            resources.all(|resource| resource.past.is_some()),
            "the capture is from a dripline that kept only the end of a run; run it again"
        );
        let miss =
            report.misses.first().map_or("no process was tracked".into(), ToString::to_string);
        ensure!(report.lasting().next().is_some(), "{miss}");
        names.iter().try_for_each(|name| report.require_moment(name))?;

        let mut processes = Vec::from_iter(report.lasting().filter_map(|each| {
            let moments = [each.moment(&names[0])?, each.moment(&names[1])?];
            let pasts = each.resources().filter_map(|resource| each.past(resource));
            let of_past = |past| ResourceDiff::of(each, &past, moments, report.query.samples);
            Some(ProcessDiff { report: each, resources: pasts.map(of_past).collect() })
        }));
        ensure!(
            !processes.is_empty(),
            "`{:.60}` and `{:.60}` are snapshots of different processes; `dripline snapshots` lists each one's",
            names[0],
            names[1]
        );
        let first = |each: &ProcessDiff| each.resources.first().map(|first| first.total);
        processes.sort_by_key(|each| first(each).unwrap_or_default().rank());
        Ok(Self { report, names, processes })
    }
}

impl<'a> ResourceDiff<'a> {
    fn of(
        report: &ProcessReport<'a>,
        past: &Past<'a>,
        moments: [Moment; 2],
        samples: usize,
    ) -> Self {
        let [from, to] = moments.map(|moment| past.time(moment));
        let mut survivors = HashMap::new();
        for (site, block) in past.live().filter(|(_, block)| (from..to).contains(&block.born)) {
            let (kind, oldest) =
                survivors.entry(site).or_insert((Kind::Unscanned, BinaryHeap::new()));
            *kind = past.resource.origins[block.origin as usize].kind.min(*kind);
            Sample::offer(oldest, samples, block);
        }
        let suppressed = report.sites.iter().map(|site| (site.id, site.suppressed_by.is_some()));
        let suppressed = HashMap::<_, _>::from_iter(suppressed);

        let (mut total, mut ops, mut sites) = (Change::default(), IndexMap::new(), Vec::new());
        let changes = past.sites.iter().zip(past.change(moments[0], moments[1])).enumerate();
        for (index, (site, change)) in changes.filter(|(_, (_, change))| !change.is_empty()) {
            total += change;
            *ops.entry(site.op.unwrap_or(NO_OP)).or_default() += change;
            let (kind, oldest) = survivors.remove(&index).unwrap_or_default();
            sites.push(SiteDiff {
                id: site.id,
                op: site.op,
                stack: site.stack,
                change,
                kind,
                is_suppressed: suppressed.get(&site.id) == Some(&true),
                samples: Sample::list(oldest, past.resource, report.process.ended),
            });
        }
        sites.sort_unstable_by_key(|site| (site.change.rank(), site.id));
        let mut ops: Vec<(_, Change)> = Vec::from_iter(ops);
        ops.sort_unstable_by_key(|&(op, change)| (change.rank(), op));
        let seconds = [from, to].map(|time| report.seconds_at(time));
        Self { name: &past.resource.name, seconds, is_backwards: from > to, total, ops, sites }
    }
}
