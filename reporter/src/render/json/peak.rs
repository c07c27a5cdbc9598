//! The `peak` view.

use schemars::JsonSchema;
use serde::Serialize;
use wire::Bytes;

use super::lazy::{ByResource, Lazy};
use super::views::{Site, site};
use crate::analyse::{Extent, PeakSite, ProcessReport};

#[derive(Serialize, JsonSchema)]
pub(super) struct Peak<'a> {
    at_seconds: f64,
    #[serde(flatten)]
    alive: Extent,
    sites: Lazy<'a, Site<'a, Figures>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AtPeak")]
struct Figures {
    #[serde(flatten)]
    alive: Extent,
    live_blocks: u64,
    live_bytes: Bytes,
}

pub(super) fn peak<'a>(process: &'a ProcessReport) -> ByResource<'a, Option<Peak<'a>>> {
    let of_site = |PeakSite { site: each, alive, kept, .. }: PeakSite<'a>| {
        site(
            process,
            each.name(),
            Figures { alive, live_blocks: kept.blocks, live_bytes: kept.bytes },
        )
    };
    ByResource::of(process, move |resource| {
        let peak = process.peak(resource)?;
        let sites = Lazy::of(peak.sites.into_iter().map(of_site));
        Some(Peak { at_seconds: peak.at_seconds, alive: peak.alive, sites })
    })
}
