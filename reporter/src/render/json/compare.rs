//! The JSON of `compare` (see `docs/snapshots.md`).

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use wire::Language;

use super::changes::{Document, document};
use super::frame::{Frame, frame};
use super::lazy::Lazy;
use crate::analyse::{self, Comparison, Extent, GrowthPair, SitePair, Trend};

#[derive(Serialize, JsonSchema)]
pub(super) struct ComparisonBody<'a> {
    before: &'a str,
    after: &'a str,
    /// By kind of resource.
    totals: IndexMap<&'a str, ComparedTotals>,
    growth: Option<Vec<ComparedGrowth<'a>>>,
    sites: Lazy<'a, ComparedSite<'a>>,
}

/// Each is `null` unless both runs know it.
#[derive(Serialize, JsonSchema)]
struct Figures {
    lost: Option<Extent>,
    live: Option<Extent>,
    peak: Option<Extent>,
    allocated: Option<Extent>,
}

#[derive(Serialize, JsonSchema)]
struct ComparedTotals {
    before: Figures,
    after: Figures,
    same_sites: u64,
}

#[derive(Serialize, JsonSchema)]
struct ComparedGrowth<'a> {
    id: String,
    resource: &'a str,
    op: Option<&'a str>,
    owner: Language,
    before: Rate,
    after: Rate,
    frames: Vec<Frame<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Rate {
    bytes_per_second: f64,
}

#[derive(Serialize, JsonSchema)]
struct ComparedSite<'a> {
    id: String,
    former_id: Option<String>,
    resource: &'a str,
    op: Option<&'a str>,
    owner: Language,
    change: Trend,
    before: Figures,
    after: Figures,
    frames: Vec<Frame<'a>>,
}

pub(super) fn comparison<'a>(comparison: &'a Comparison) -> Document<'a, ComparisonBody<'a>> {
    let figures = move |figures: analyse::Figures| {
        let values = figures.all();
        let [lost, live, peak, allocated] =
            std::array::from_fn(|at| comparison.known[at].then(|| values[at].into()));
        Figures { lost, live, peak, allocated }
    };
    let site = move |resource: &'a str, site: &'a SitePair| ComparedSite {
        id: site.id.to_string(),
        former_id: site.former_id.map(|id| id.to_string()),
        resource,
        op: site.op,
        owner: site.owner(),
        change: site.trend(),
        before: figures(site.figures[0]),
        after: figures(site.figures[1]),
        frames: site.frames().map(frame).collect(),
    };
    let resources = &comparison.resources;
    let totals = resources.iter().map(|resource| {
        let [before, after] = resource.totals.map(figures);
        (resource.name, ComparedTotals { before, after, same_sites: resource.same })
    });
    let sites =
        resources.iter().flat_map(move |it| it.sites.iter().map(move |each| site(it.name, each)));
    let grown = |GrowthPair { finding, bytes_per_second }: &'a GrowthPair| {
        let [before, after] = bytes_per_second.map(|bytes_per_second| Rate { bytes_per_second });
        let analyse::Finding { id, resource, op, owner, ref frames, .. } = **finding;
        let frames = frames.iter().copied().map(frame).collect();
        ComparedGrowth { id: id.to_string(), resource, op, owner, before, after, frames }
    };
    let growth = comparison.growth.as_ref().map(|pairs| pairs.iter().map(grown).collect());
    let ([before, after], sites) = (&comparison.names, Lazy::of(sites));
    document(
        &comparison.reports,
        ComparisonBody { before, after, totals: totals.collect(), growth, sites },
    )
}
