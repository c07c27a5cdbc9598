//! The `ages` view.

use schemars::JsonSchema;
use serde::Serialize;

use super::lazy::{ByResource, Lazy};
use super::site::{Sample, sample};
use super::views::{Site, site};
use crate::analyse::{Extent, ProcessReport, Query, Spread};
use crate::capture::Micros;

#[derive(Serialize, JsonSchema)]
pub(super) struct Ages<'a> {
    bounds_seconds: Vec<f64>,
    #[serde(flatten)]
    all: Figures,
    ops: Vec<Named<'a>>,
    owners: Vec<Named<'a>>,
    sites: Lazy<'a, Site<'a, Figures>>,
    oldest: Lazy<'a, Site<'a, Sample>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Aged")]
struct Figures {
    #[serde(flatten)]
    total: Extent,
    /// Under the first bound, then from each bound to the next.
    by_age: Vec<Extent>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AgedGroup")]
struct Named<'a> {
    name: &'a str,
    #[serde(flatten)]
    figures: Figures,
}

pub(super) fn ages<'a>(process: &'a ProcessReport, query: &'a Query) -> ByResource<'a, Ages<'a>> {
    ByResource::of(process, move |resource| {
        let ages = process.ages(resource, query);
        let (sites, oldest) = (ages.sites.into_iter(), ages.oldest.into_iter());
        Ages {
            bounds_seconds: query.ages.iter().map(|it| it.seconds_since(Micros(0))).collect(),
            all: figures(ages.all),
            ops: named(ages.ops),
            owners: named(ages.owners),
            sites: Lazy::of(sites.map(|(it, spread)| site(process, it.name(), figures(spread)))),
            oldest: Lazy::of(oldest.map(|(it, old)| site(process, it.name(), sample(&old)))),
        }
    })
}

fn figures(spread: Spread) -> Figures {
    Figures { total: spread.total(), by_age: spread.0 }
}

fn named(rows: Vec<(&str, Spread)>) -> Vec<Named<'_>> {
    rows.into_iter().map(|(name, spread)| Named { name, figures: figures(spread) }).collect()
}
