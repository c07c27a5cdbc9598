//! The `advice` view.

use schemars::JsonSchema;
use serde::Serialize;
use wire::Bytes;

use super::frame::{Frame, frame};
use crate::analyse::ProcessReport;
use crate::render::advice::{Words, words};

#[derive(Serialize, JsonSchema)]
pub(super) struct Advice<'a> {
    kind: &'static str,
    step: String,
    evidence: String,
    bytes: Bytes,
    site: Option<String>,
    resource: Option<&'a str>,
    op: Option<&'a str>,
    frames: Vec<Frame<'a>>,
}

pub(super) fn advice<'a>(process: &ProcessReport<'a>) -> Vec<Advice<'a>> {
    let all = process.advice().into_iter().map(|advice| {
        let (Words { step, evidence }, subject) =
            (words(process, &advice), advice.subject.as_ref());
        Advice {
            kind: advice.evidence.name(),
            step,
            evidence,
            bytes: advice.bytes,
            site: subject.map(|subject| subject.id.to_string()),
            resource: subject.map(|subject| subject.resource),
            op: subject.and_then(|subject| subject.op),
            frames: subject
                .iter()
                .flat_map(|subject| &subject.frames)
                .copied()
                .map(frame)
                .collect(),
        }
    });
    all.collect()
}
