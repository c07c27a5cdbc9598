//! Two runs by site, such as before and after a fix. The processes of a run are added up.

use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use hashbrown::HashMap;
use indexmap::IndexMap;
use wire::Language;

use super::{Finding, Frame, Label, Moment, ProcessReport, Report, SiteId, steady_name};
use crate::capture::{Amount, Stack};

/// What one run shows of a site, or of a kind of resource.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Figures {
    /// Definitely or indirectly, and not suppressed.
    pub(crate) lost: Amount,
    /// At the end.
    pub(crate) live: Amount,
    /// At its process's peak.
    pub(crate) peak: Amount,
    pub(crate) allocated: Amount,
}

impl Figures {
    /// In the order in which they matter.
    pub(crate) fn all(self) -> [Amount; 4] {
        [self.lost, self.live, self.peak, self.allocated]
    }

    fn add(&mut self, other: Self) {
        self.lost += other.lost;
        self.live += other.live;
        self.peak += other.peak;
        self.allocated += other.allocated;
    }
}

pub(crate) struct Comparison<'r, 'a> {
    pub(crate) reports: [&'r Report<'a>; 2],
    /// The files, as the user named them.
    pub(crate) names: [String; 2],
    /// Whether both runs know each of [`Figures::all`]. One that is not known is 0.
    pub(crate) known: [bool; 4],
    pub(crate) resources: Vec<ResourcePair<'r, 'a>>,
    /// What grows in either run, unless one of them has no verdict on that.
    pub(crate) growth: Option<Vec<GrowthPair<'r, 'a>>>,
}

pub(crate) struct GrowthPair<'r, 'a> {
    /// As in the second run, if that has it.
    pub(crate) finding: &'r Finding<'a>,
    /// 0 where it does not grow.
    pub(crate) bytes_per_second: [f64; 2],
}

pub(crate) struct ResourcePair<'r, 'a> {
    pub(crate) name: &'a str,
    pub(crate) totals: [Figures; 2],
    /// Those that differ, the one that matters most first.
    pub(crate) sites: Vec<SitePair<'r, 'a>>,
    pub(crate) same: u64,
}

/// It is named as in the second run, if that has it.
pub(crate) struct SitePair<'r, 'a> {
    pub(crate) id: SiteId,
    /// Its id in the first run, if that is another.
    pub(crate) former_id: Option<SiteId>,
    pub(crate) op: Option<&'a str>,
    pub(crate) figures: [Figures; 2],
    process: &'r ProcessReport<'a>,
    stack: Stack,
}

/// How a site has fared, by the first of its figures that differs.
#[derive(Clone, Copy, PartialEq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Trend {
    New,
    More,
    Less,
    Gone,
}

impl<'a> SitePair<'_, 'a> {
    pub(crate) fn frames(&self) -> impl Iterator<Item = Frame<'a>> + use<'a> {
        self.process.frames_of(self.stack)
    }

    pub(crate) fn owner(&self) -> Language {
        self.process.owner(self.stack)
    }

    /// The index of that figure in [`Figures::all`], and its two values.
    pub(crate) fn leading(&self) -> (usize, [Amount; 2]) {
        let [before, after] = self.figures.map(Figures::all);
        let index = (0..before.len()).find(|&index| before[index] != after[index]).unwrap_or(0);
        (index, [before[index], after[index]])
    }

    pub(crate) fn trend(&self) -> Trend {
        match self.leading().1 {
            [before, _] if before.is_empty() => Trend::New,
            [_, after] if after.is_empty() => Trend::Gone,
            [before, after] if before < after => Trend::More,
            _ => Trend::Less,
        }
    }

    /// What is lost comes first, then what is held at the end or at the peak, then mere churn.
    fn rank(&self) -> impl Ord + use<> {
        let [before, after] = self.figures.map(Figures::all);
        let [lost, live, peak, allocated] =
            std::array::from_fn(|index| (after[index] - before[index]).bytes.unsigned_abs());
        (Reverse((lost, live.max(peak), allocated)), self.id)
    }

    /// The same in two builds where only the numbers of calls, or nameless offsets, differ.
    fn likeness(&self) -> u64 {
        let names = self.frames().map(|frame| match frame.label {
            Label::Offset(module, _) => steady_name(module),
            _ => frame.steady_label(),
        });
        BuildHasherDefault::<DefaultHasher>::default().hash_one((Vec::from_iter(names), self.op))
    }
}

type Pairs<'r, 'a> = IndexMap<&'a str, IndexMap<SiteId, SitePair<'r, 'a>>>;

impl<'r, 'a> Comparison<'r, 'a> {
    pub(crate) fn of(reports: [&'r Report<'a>; 2], names: [String; 2]) -> Self {
        let all = || reports.iter().flat_map(|report| report.lasting());
        let has_past = all().flat_map(|each| &each.process.resources).all(|it| it.past.is_some());
        let known = [all().all(ProcessReport::is_scanned), true, has_past, has_past];
        let mut pairs = Pairs::new();
        for (side, report) in reports.into_iter().enumerate() {
            report.lasting().for_each(|process| add(process, side, known, &mut pairs));
        }
        let resources = pairs.into_iter().map(|(name, sites)| {
            let (mut sites, mut totals) =
                (unite_alike(sites.into_values()), [Figures::default(); 2]);
            for site in &sites {
                totals.iter_mut().zip(site.figures).for_each(|(total, figures)| total.add(figures));
            }
            let count = sites.len();
            sites.retain(|site| site.figures[0] != site.figures[1]);
            sites.sort_by_cached_key(SitePair::rank);
            ResourcePair { name, totals, same: (count - sites.len()) as u64, sites }
        });
        Self { reports, names, known, resources: resources.collect(), growth: growth(reports) }
    }
}

fn growth<'r, 'a>(reports: [&'r Report<'a>; 2]) -> Option<Vec<GrowthPair<'r, 'a>>> {
    let mut pairs = IndexMap::new();
    for (side, report) in reports.into_iter().enumerate() {
        report.lasting().find(|each| each.growth.unjudged.is_none())?;
        for finding in report.lasting().flat_map(|each| each.growth.open()) {
            let new = GrowthPair { finding, bytes_per_second: [0.0; 2] };
            let pair = pairs.entry(finding.id).or_insert(new);
            pair.finding = finding;
            pair.bytes_per_second[side] += finding.bytes_per_second;
        }
    }
    let mut pairs = Vec::from_iter(pairs.into_values());
    let fastest = |pair: &GrowthPair| pair.bytes_per_second[0].max(pair.bytes_per_second[1]);
    pairs.sort_by(|one, other| fastest(other).total_cmp(&fastest(one)));
    Some(pairs)
}

fn add<'r, 'a>(
    process: &'r ProcessReport<'a>,
    side: usize,
    [has_lost, _, has_past, _]: [bool; 4],
    pairs: &mut Pairs<'r, 'a>,
) {
    for resource in process.resources() {
        let sites = pairs.entry(&resource.name).or_default();
        let mut count = |stack, op, figures| {
            // Not the site's own id, which depends on its kind and on its siblings.
            let (id, former_id) = (process.keys.id(stack, &resource.name, op), None);
            let new = SitePair { id, former_id, op, figures: Default::default(), process, stack };
            let pair = sites.entry(id).or_insert(new);
            (pair.process, pair.stack) = (process, stack);
            pair.figures[side].add(figures);
        };
        for site in process.sites.iter().filter(|site| site.resource == resource.name) {
            let live = Amount { blocks: site.blocks as i64, ..Amount::one(site.bytes) };
            let lost = if has_lost && site.is_leak() { live } else { Amount::default() };
            count(site.stack, site.op, Figures { lost, live, ..Figures::default() });
        }
        let Some(past) = has_past.then(|| process.past(resource)).flatten() else { continue };
        for (site, at_peak) in past.sites.iter().zip(past.change(Moment::Start, Moment::Peak)) {
            let allocated = Amount { blocks: site.total.allocations, bytes: site.total.allocated };
            let figures = Figures { peak: at_peak.added, allocated, ..Figures::default() };
            count(site.stack, site.op, figures);
        }
    }
}

/// A fix that adds or removes a call renumbers its siblings. So a site that only the first run has
/// is taken for one that only the second has, if they alone have their functions.
fn unite_alike<'r, 'a>(sites: impl Iterator<Item = SitePair<'r, 'a>>) -> Vec<SitePair<'r, 'a>> {
    let (mut united, mut alike) = (Vec::new(), HashMap::<_, [Vec<SitePair>; 2]>::new());
    for site in sites {
        match site.figures.map(|figures| figures == Figures::default()) {
            [false, true] => alike.entry(site.likeness()).or_default()[0].push(site),
            [true, false] => alike.entry(site.likeness()).or_default()[1].push(site),
            _ => united.push(site),
        }
    }
    for [mut before, mut after] in alike.into_values() {
        if let ([old], [new]) = (&before[..], &mut after[..]) {
            (new.figures[0], new.former_id) = (old.figures[0], Some(old.id));
            before.clear();
        }
        united.extend(before.into_iter().chain(after));
    }
    united
}
