//! The sites that keep growing (see `docs/growth.md`).

use schemars::JsonSchema;
use serde::Serialize;
use wire::{Bytes, Language};

use super::acceptance::Acceptance;
use super::frame::{Frame, frame};
use crate::analyse::{self, Doubt, Listed};
use crate::render::growth::suppression;

/// Sites whose floor of live bytes keeps rising.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "GrowingSite")]
pub(super) struct Finding<'a> {
    id: String,
    resource: &'a str,
    op: Option<&'a str>,
    owner: Language,
    bytes_per_second: f64,
    share: f64,
    /// `high`, `medium` or `low`.
    confidence: &'static str,
    doubts: &'a [Doubt],
    bytes: Bytes,
    from_seconds: f64,
    to_seconds: f64,
    floors: &'a [u64],
    #[serde(flatten)]
    acceptance: Acceptance<'a>,
    sites: Vec<String>,
    frames: Vec<Frame<'a>>,
}

pub(super) fn finding<'a>(finding: &'a analyse::Finding, rules: &'a [Listed]) -> Finding<'a> {
    Finding {
        id: finding.id.to_string(),
        resource: finding.resource,
        op: finding.op,
        owner: finding.owner,
        bytes_per_second: finding.bytes_per_second,
        share: finding.share,
        confidence: finding.confidence(),
        doubts: &finding.doubts,
        bytes: finding.bytes,
        from_seconds: finding.from,
        to_seconds: finding.to,
        floors: &finding.floors,
        acceptance: Acceptance::new(finding.suppressed_by, finding.standing, rules, || {
            Some(suppression(finding))
        }),
        sites: finding.sites.iter().map(ToString::to_string).collect(),
        frames: finding.frames.iter().copied().map(frame).collect(),
    }
}
