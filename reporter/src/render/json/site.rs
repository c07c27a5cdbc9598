//! A site of the resources that were alive at the end.

use schemars::JsonSchema;
use serde::Serialize;
use wire::buffer::Ownership;
use wire::device::Sort;
use wire::{Bytes, Language};

use super::acceptance::Acceptance;
use super::frame::{Frame, frame};
use crate::analyse::{self, Listed, ProcessReport};
use crate::capture::{Detail, Holding, Kind};
use crate::render::units::hex;
use crate::suppress::ready_rule;

/// The live resources that one stack made under one op, and that have one verdict.
#[derive(Serialize, JsonSchema)]
pub(super) struct Site<'a> {
    /// The same across rebuilds, load addresses and edits elsewhere in the file.
    id: String,
    resource: &'a str,
    kind: Kind,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unreleased: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    custody: Option<analyse::Custody>,
    #[serde(skip_serializing_if = "Option::is_none")]
    excused: Option<analyse::Excuse>,
    blocks: u64,
    bytes: Bytes,
    /// The standard error of `bytes`, if that and `blocks` are estimates.
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes_error: Option<Bytes>,
    #[serde(flatten)]
    acceptance: Acceptance<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    grew: Option<analyse::Growth>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    holds: Vec<Link>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    held_by: Vec<Link>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chain: Option<Chain<'a>>,
    op: Option<&'a str>,
    owner: Language,
    library: String,
    frames: Vec<Frame<'a>>,
    samples: Vec<Sample>,
}

/// The indirect blocks that one site holds of another.
#[derive(Serialize, JsonSchema)]
struct Link {
    id: String,
    blocks: u64,
    bytes: Bytes,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Root {
    Global,
    Register,
    Stack,
    Tls,
    Mapping,
    Region,
    Runtime,
    Ignored,
}

/// The way to one block of a reachable or possible site.
#[derive(Serialize, JsonSchema)]
struct Chain<'a> {
    root: Root,
    thread: Option<u32>,
    frame: Option<Frame<'a>>,
    through: Vec<Hop<'a>>,
    more_blocks: u64,
}

#[derive(Serialize, JsonSchema)]
struct Hop<'a> {
    frame: Frame<'a>,
    blocks: u64,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Sample {
    address: String,
    bytes: Bytes,
    age_seconds: f64,
    thread: u32,
    #[serde(flatten)]
    attributes: Option<Attributes>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Attributes {
    shape: Option<Vec<u64>>,
    dtype: Option<String>,
    view: Option<bool>,
    device: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    graph: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    small_view: Option<SmallView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    borrows: Option<Ownership>,
    #[serde(flatten)]
    buffer: Option<Buffer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<Sort>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    spill: bool,
}

#[derive(Serialize, JsonSchema)]
struct Buffer {
    primary: Option<Side>,
    special: Option<Side>,
    device_id: i32,
    expanded: bool,
    repointed: bool,
    moved: bool,
    closed: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "BufferSide")]
struct Side {
    bytes: Bytes,
    ownership: Ownership,
}

fn buffer(holding: Holding) -> Buffer {
    let side = |ownership| Side { bytes: holding.length, ownership };
    Buffer {
        primary: holding.primary.map(side),
        special: holding.special.map(side),
        device_id: holding.device,
        expanded: holding.is_expanded,
        repointed: holding.is_repointed,
        moved: holding.is_moved,
        closed: holding.is_closed,
    }
}

#[derive(Serialize, JsonSchema)]
struct SmallView {
    bytes: Bytes,
    keeps_bytes: Bytes,
}

impl Attributes {
    pub(super) fn of(detail: &Detail) -> Self {
        let Detail { shape, dtype, device, is_view: view, has_graph: graph, small_view, .. } =
            detail.clone();
        let small_view = small_view.map(|[bytes, keeps_bytes]| SmallView { bytes, keeps_bytes });
        let Detail { borrows, sort: memory, is_spill: spill, .. } = *detail;
        let buffer = detail.buffer.map(buffer);
        Self { shape, dtype, view, device, graph, small_view, borrows, buffer, memory, spill }
    }
}

pub(super) fn site<'a>(
    report: &'a ProcessReport,
    site: &'a analyse::Site,
    rules: &'a [Listed],
) -> Site<'a> {
    let link = |&analyse::Link { site, blocks, bytes }: &_| Link {
        id: report.sites[site].id.to_string(),
        blocks,
        bytes,
    };
    let is_suspect = site.kind < Kind::Reachable || site.standing.fails();
    let suppression = || {
        ready_rule(&format!("site {}", site.id), &Vec::from_iter(report.frames(site)), site.kind)
    };
    Site {
        id: site.id.to_string(),
        resource: site.resource,
        kind: site.reach,
        unreleased: site.kind == Kind::Unreleased,
        custody: site.custody,
        excused: site.excuse,
        blocks: site.blocks,
        bytes: site.bytes,
        bytes_error: site.error,
        acceptance: Acceptance::new(site.suppressed_by, site.standing, rules, || {
            is_suspect.then(suppression)
        }),
        grew: site.standing.growth(),
        holds: site.held.iter().map(link).collect(),
        held_by: site.holders.iter().map(link).collect(),
        chain: report.chain(site).map(chain),
        op: site.op,
        owner: site.owner,
        library: report.library(site).into(),
        frames: report.frames(site).map(frame).collect(),
        samples: site.samples.iter().map(sample).collect(),
    }
}

pub(super) fn sample(sample: &analyse::Sample) -> Sample {
    let &analyse::Sample { address, bytes, age_seconds, thread, ref detail } = sample;
    let attributes = detail.as_deref().map(Attributes::of);
    Sample { address: hex(address), bytes, age_seconds, thread, attributes }
}

fn chain(chain: analyse::Chain) -> Chain {
    let (root, thread, place) = match chain.root {
        analyse::Root::Global(variable) => (Root::Global, None, variable),
        analyse::Root::Register(thread) => (Root::Register, Some(thread), None),
        analyse::Root::Stack(thread) => (Root::Stack, Some(thread), None),
        analyse::Root::Tls(thread) => (Root::Tls, Some(thread), None),
        analyse::Root::Mapping(maker) => (Root::Mapping, None, maker),
        analyse::Root::Region => (Root::Region, None, None),
        analyse::Root::Runtime => (Root::Runtime, None, None),
        analyse::Root::Ignored => (Root::Ignored, None, None),
    };
    let through =
        chain.through.into_iter().map(|(maker, blocks)| Hop { frame: frame(maker), blocks });
    Chain {
        root,
        thread,
        frame: place.map(frame),
        through: through.collect(),
        more_blocks: chain.more,
    }
}
