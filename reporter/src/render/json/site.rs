//! A site of the resources that were alive at the end.

use serde::Serialize;
use wire::Bytes;
use wire::buffer::Ownership;
use wire::device::Sort;

use super::Lazy;
use super::acceptance::Acceptance;
use super::frame::{Frame, frame};
use crate::analyse::{self, Listed, ProcessReport, Root};
use crate::capture::{Detail, Holding, Kind};
use crate::render::units::hex;
use crate::suppress::ready_rule;

#[derive(Serialize)]
struct Site<'a, F> {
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
    owner: &'static str,
    library: String,
    frames: F,
    samples: Vec<Sample>,
}

#[derive(Serialize)]
struct Link {
    id: String,
    blocks: u64,
    bytes: Bytes,
}

#[derive(Serialize)]
struct Chain<'a> {
    root: &'static str,
    thread: Option<u32>,
    frame: Option<Frame<'a>>,
    through: Vec<Hop<'a>>,
    more_blocks: u64,
}

#[derive(Serialize)]
struct Hop<'a> {
    frame: Frame<'a>,
    blocks: u64,
}

#[derive(Serialize)]
pub(super) struct Sample {
    address: String,
    bytes: Bytes,
    age_seconds: f64,
    thread: u32,
    #[serde(flatten)]
    attributes: Option<Attributes>,
}

#[derive(Serialize)]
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

#[derive(Serialize)]
struct Buffer {
    primary: Option<Side>,
    special: Option<Side>,
    device_id: i32,
    expanded: bool,
    repointed: bool,
    moved: bool,
    closed: bool,
}

#[derive(Serialize)]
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

#[derive(Serialize)]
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
) -> impl Serialize + 'a {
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
        acceptance: Acceptance::new(site.suppressed_by, site.standing, rules, || {
            is_suspect.then(suppression)
        }),
        grew: site.standing.growth(),
        holds: site.held.iter().map(link).collect(),
        held_by: site.holders.iter().map(link).collect(),
        chain: report.chain(site).map(chain),
        op: site.op,
        owner: site.owner.name(),
        library: report.library(site).into(),
        frames: Lazy(move || report.frames(site).map(frame)),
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
        Root::Global(variable) => ("global", None, variable),
        Root::Register(thread) => ("register", Some(thread), None),
        Root::Stack(thread) => ("stack", Some(thread), None),
        Root::Tls(thread) => ("tls", Some(thread), None),
        Root::Mapping(maker) => ("mapping", None, maker),
        Root::Region => ("region", None, None),
        Root::Runtime => ("runtime", None, None),
        Root::Ignored => ("ignored", None, None),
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
