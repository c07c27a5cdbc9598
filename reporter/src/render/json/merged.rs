//! The sites of several captures, added up by id.

use schemars::JsonSchema;
use serde::Serialize;
use wire::Bytes;

use super::frame::{Frame, frame};
use crate::analyse;
use crate::capture::Kind;

/// One site that no rule suppresses, in all the processes that have it.
#[derive(Serialize, JsonSchema)]
pub(super) struct MergedSite<'a> {
    id: String,
    resource: &'a str,
    op: Option<&'a str>,
    /// The worst of its kinds, or `unscanned` if any of it is.
    kind: Kind,
    blocks: u64,
    bytes: Bytes,
    /// The standard error of `bytes`, if any of them are estimates.
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes_error: Option<Bytes>,
    /// The sum over the processes in which it grows.
    bytes_per_second: f64,
    /// Largest first.
    processes: Vec<MergedShare<'a>>,
    frames: Vec<Frame<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct MergedShare<'a> {
    host: Option<&'a str>,
    pid: u32,
    blocks: u64,
    bytes: Bytes,
    bytes_per_second: f64,
}

pub(super) fn site<'a>(merged: &analyse::Merged<'_, 'a>) -> MergedSite<'a> {
    let &analyse::Share { process, site, .. } = merged.first();
    let share = |&analyse::Share { process, site, bytes_per_second }: &analyse::Share<'_, 'a>| {
        MergedShare {
            host: process.process.host.as_deref(),
            pid: process.process.pid,
            blocks: site.blocks,
            bytes: site.bytes,
            bytes_per_second,
        }
    };
    MergedSite {
        id: site.id.to_string(),
        resource: site.resource,
        op: site.op,
        kind: merged.shares.iter().map(|it| it.site.reach).fold(site.reach, Kind::joined),
        blocks: merged.alive.blocks,
        bytes: merged.alive.bytes,
        bytes_error: merged.error(),
        bytes_per_second: merged.bytes_per_second,
        processes: merged.shares.iter().map(share).collect(),
        frames: process.frames(site).map(frame).collect(),
    }
}
