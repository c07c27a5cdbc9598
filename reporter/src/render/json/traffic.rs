//! The `allocations` and `frees` views.

use schemars::JsonSchema;
use serde::Serialize;
use wire::Bytes;

use super::frame::{Frame, frames};
use super::lazy::{ByResource, Lazy};
use super::views::{Site, site};
use crate::analyse::{Extent, ProcessReport, Query, Side, TrafficSite};

#[derive(Serialize, JsonSchema)]
pub(super) struct Traffic<'a> {
    #[serde(flatten)]
    sum: Extent,
    sites: Lazy<'a, Site<'a, Figures<'a>>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Moved")]
struct Figures<'a> {
    #[serde(flatten)]
    moved: Extent,
    live_blocks: u64,
    live_bytes: Bytes,
    smallest_bytes: Bytes,
    largest_bytes: Bytes,
    short_lived: u64,
    churn: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    freed_by: Option<Vec<Freer<'a>>>,
}

#[derive(Serialize, JsonSchema)]
struct Freer<'a> {
    #[serde(flatten)]
    part: Extent,
    frames: Vec<Frame<'a>>,
}

pub(super) fn traffic<'a>(
    process: &'a ProcessReport,
    query: &'a Query,
    side: Side,
) -> ByResource<'a, Option<Traffic<'a>>> {
    ByResource::of(process, move |resource| {
        let traffic = process.traffic(resource, side, query.traffic_order())?;
        let has_freers = traffic.has_freers && side == Side::Frees;
        let sites = traffic.sites.into_iter();
        let sites =
            sites.map(move |it| site(process, it.site.name(), figures(process, &it, has_freers)));
        Some(Traffic { sum: traffic.sum, sites: Lazy::of(sites) })
    })
}

fn figures<'a>(process: &ProcessReport<'a>, each: &TrafficSite, has_freers: bool) -> Figures<'a> {
    let freer = |&(stack, part): &_| Freer { part, frames: frames(process, stack) };
    Figures {
        moved: each.moved,
        live_blocks: each.alive().blocks,
        live_bytes: each.alive().bytes,
        smallest_bytes: each.site.smallest,
        largest_bytes: each.site.largest,
        short_lived: each.site.brief,
        churn: each.is_churn(),
        freed_by: has_freers.then(|| each.freers.iter().map(freer).collect()),
    }
}
