//! Findings, and the document of `lookup`.

use schemars::JsonSchema;
use serde::Serialize;
use wire::{Address, Bytes};

use super::frame::{self, Frame};
use super::site::Attributes;
use super::{Rule, SCHEMA, rule};
use crate::analyse::{Listed, Lookup, ProcessReport};
use crate::capture::{Incident, Life, Micros, Misuse, Stack};
use crate::render::incidents::headline;
use crate::render::units::hex;

/// Misuse of a resource, a limit that was crossed, or a crash.
#[derive(Serialize, JsonSchema)]
pub(super) struct Finding<'a> {
    #[serde(flatten)]
    what: &'a Misuse,
    message: String,
    resource: Option<&'a str>,
    address: Option<String>,
    count: u64,
    seconds: f64,
    thread: u32,
    suppressed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    suppressed_by: Option<Rule<'a>>,
    frames: Vec<Frame<'a>>,
    subject: Option<Holder<'a>>,
}

/// A resource, as seen from an address and a moment.
#[derive(Serialize, JsonSchema)]
struct Holder<'a> {
    resource: &'a str,
    address: String,
    bytes: Bytes,
    offset: Option<u64>,
    live: bool,
    age_seconds: f64,
    freed_seconds_ago: Option<f64>,
    thread: u32,
    op: Option<&'a str>,
    #[serde(flatten)]
    attributes: Option<Attributes>,
    frames: Vec<Frame<'a>>,
    freed_frames: Vec<Frame<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Document<'a> {
    #[schemars(extend("const" = SCHEMA))]
    schema: u32,
    address: String,
    resources: Vec<InProcess<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct InProcess<'a> {
    pid: u32,
    command: &'a [String],
    #[serde(flatten)]
    holder: Holder<'a>,
}

fn frames<'a>(report: &ProcessReport<'a>, stack: Option<Stack>) -> Vec<Frame<'a>> {
    stack.map(|stack| frame::frames(report, stack)).unwrap_or_default()
}

fn holder<'a>(
    report: &ProcessReport<'a>,
    life: &'a Life,
    address: Option<Address>,
    now: Micros,
) -> Holder<'a> {
    let offset = address.and_then(|address| address.0.checked_sub(life.address.0));
    Holder {
        resource: &life.resource,
        address: hex(life.address),
        bytes: life.bytes,
        offset: offset.filter(|&offset| offset < life.length().0.max(1)),
        live: life.died.is_none(),
        age_seconds: now.seconds_since(life.born),
        freed_seconds_ago: life.died.map(|died| now.seconds_since(died)),
        thread: life.thread,
        op: report.process.op(life.op),
        attributes: life.detail.as_deref().map(Attributes::of),
        frames: frames(report, Some(life.stack)),
        freed_frames: frames(report, life.freer),
    }
}

pub(super) fn finding<'a>(
    report: &ProcessReport<'a>,
    incident: &'a Incident,
    accepted: Option<&'a Listed>,
) -> Finding<'a> {
    let &Incident { ref what, ref resource, address, at, thread, count, stack, ref subject } =
        incident;
    Finding {
        what,
        message: headline(incident),
        resource: resource.as_deref(),
        address: address.map(hex),
        count,
        seconds: at.seconds_since(report.process.started),
        thread,
        suppressed: accepted.is_some(),
        suppressed_by: accepted.map(rule),
        frames: frames(report, stack),
        subject: subject.as_ref().map(|life| holder(report, life, address, at)),
    }
}

pub(super) fn lookup<'a>(Lookup { address, holders, .. }: &'a Lookup) -> Document<'a> {
    let resources = holders.iter().map(|(report, life)| InProcess {
        pid: report.process.pid,
        command: &report.process.command,
        holder: holder(report, life, Some(*address), report.process.ended),
    });
    Document { schema: SCHEMA, address: hex(*address), resources: resources.collect() }
}
