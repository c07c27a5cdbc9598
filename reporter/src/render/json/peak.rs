//! The `peak` view.

use serde::{Serialize, Serializer};
use wire::Bytes;

use super::Lazy;
use super::views::{ByResource, Of, site};
use crate::analyse::{self, Extent, ProcessReport};

#[derive(Serialize)]
struct Peak<S> {
    at_seconds: f64,
    #[serde(flatten)]
    alive: Extent,
    sites: S,
}

#[derive(Serialize)]
struct Figures {
    #[serde(flatten)]
    alive: Extent,
    live_blocks: u64,
    live_bytes: Bytes,
}

pub(super) fn peak(process: &ProcessReport) -> impl Serialize {
    ByResource(process, |resource| process.peak(resource).map(|peak| Of(process, peak)))
}

impl Serialize for Of<'_, '_, analyse::Peak<'_>> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(process, peak) = self;
        let sites = Lazy(|| {
            peak.sites.iter().map(|each| {
                let Extent { blocks: live_blocks, bytes: live_bytes } = each.kept;
                site(
                    process,
                    each.site.name(),
                    Figures { alive: each.alive, live_blocks, live_bytes },
                )
            })
        });
        Peak { at_seconds: peak.at_seconds, alive: peak.alive, sites }.serialize(serializer)
    }
}
