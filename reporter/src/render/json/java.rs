//! A site whose resources only a cleaner or a finalizer freed.

use schemars::JsonSchema;
use serde::Serialize;
use wire::{Bytes, Language};

use super::acceptance::Acceptance;
use super::frame::{Frame, frame};
use crate::analyse::{self, Custody, Listed, ProcessReport};
use crate::suppress::ready_rule;

#[derive(Serialize, JsonSchema)]
pub(super) struct NeverClosed<'a> {
    id: String,
    resource: &'a str,
    blocks: u64,
    bytes: Bytes,
    peak_blocks: u64,
    peak_bytes: Bytes,
    closable: bool,
    #[serde(flatten)]
    acceptance: Acceptance<'a>,
    op: Option<&'a str>,
    owner: Language,
    frames: Vec<Frame<'a>>,
}

pub(super) fn never_closed<'a>(
    report: &'a ProcessReport,
    site: &'a analyse::Site,
    rules: &'a [Listed],
) -> NeverClosed<'a> {
    let (frames, peak) = (Vec::from_iter(report.frames(site)), site.peak.unwrap_or_default());
    let suppression = || ready_rule(&format!("site {}", site.id), &frames, site.kind);
    NeverClosed {
        id: site.id.to_string(),
        resource: site.resource,
        blocks: site.blocks,
        bytes: site.bytes,
        peak_blocks: peak.blocks,
        peak_bytes: peak.bytes,
        closable: site.custody != Some(Custody::Cleaner),
        acceptance: Acceptance::new(site.suppressed_by, site.standing, rules, || {
            site.is_programs().then(suppression)
        }),
        op: site.op,
        owner: site.owner,
        frames: frames.iter().copied().map(frame).collect(),
    }
}
