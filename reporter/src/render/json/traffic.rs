//! The `allocations` and `frees` views.

use serde::{Serialize, Serializer};
use wire::Bytes;

use super::Lazy;
use super::views::{ByResource, Of, frames, site};
use crate::analyse::{self, Extent, ProcessReport, Query, Side, TrafficSite};

#[derive(Serialize)]
struct Traffic<S> {
    #[serde(flatten)]
    sum: Extent,
    sites: S,
}

#[derive(Serialize)]
struct Figures<F> {
    #[serde(flatten)]
    moved: Extent,
    live_blocks: u64,
    live_bytes: Bytes,
    smallest_bytes: Bytes,
    largest_bytes: Bytes,
    short_lived: u64,
    churn: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    freed_by: Option<Vec<Freer<F>>>,
}

#[derive(Serialize)]
struct Freer<F> {
    #[serde(flatten)]
    part: Extent,
    frames: F,
}

pub(super) fn traffic(process: &ProcessReport, query: &Query, side: Side) -> impl Serialize {
    ByResource(process, move |resource| {
        process
            .traffic(resource, side, query.traffic_order())
            .map(|traffic| Of(process, (traffic, side)))
    })
}

impl Serialize for Of<'_, '_, (analyse::Traffic<'_>, Side)> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(process, (traffic, side)) = self;
        let has_freers = traffic.has_freers && *side == Side::Frees;
        let sites = Lazy(|| {
            let sites = traffic.sites.iter();
            sites.map(|it| site(process, it.site.name(), figures(process, it, has_freers)))
        });
        Traffic { sum: traffic.sum, sites }.serialize(serializer)
    }
}

fn figures(process: &ProcessReport, each: &TrafficSite, has_freers: bool) -> impl Serialize {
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
