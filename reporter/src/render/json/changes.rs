//! The JSON of `snapshots` and `diff` (see `docs/snapshots.md`).

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use wire::{Bytes, Language};

use super::SCHEMA;
use super::frame::{Frame, frames};
use super::lazy::Lazy;
use super::site::{Sample, sample};
use crate::analyse::{Change, Diff, Extent, ProcessDiff, ProcessReport, Report};
use crate::capture::Kind;
use crate::render::filter::Notice;

#[derive(Serialize, JsonSchema)]
pub(super) struct Document<'a, B> {
    #[schemars(extend("const" = SCHEMA))]
    schema: u32,
    complete: bool,
    incomplete_reasons: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    filter: Option<Notice>,
    #[serde(flatten)]
    body: B,
}

pub(super) fn document<'a, B>(reports: &[&Report<'a>], body: B) -> Document<'a, B> {
    let reasons = Vec::from_iter(reports.iter().flat_map(|it| &it.incomplete_reasons).copied());
    Document {
        schema: SCHEMA,
        complete: reasons.is_empty(),
        incomplete_reasons: reasons,
        filter: Notice::of(reports),
        body,
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct SnapshotsBody<'a> {
    processes: Vec<MarkedProcess<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct MarkedProcess<'a> {
    pid: u32,
    command: &'a [String],
    snapshots: Vec<Snapshot<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Snapshot<'a> {
    number: u64,
    name: Option<&'a str>,
    periodic: bool,
    seconds: f64,
    /// By kind of resource.
    live: IndexMap<&'a str, Extent>,
}

pub(super) fn snapshots<'a>(report: &Report<'a>) -> Document<'a, SnapshotsBody<'a>> {
    let process = |each: &ProcessReport<'a>| {
        let snapshots = Vec::from_iter(each.snapshots().into_iter().map(|marked| Snapshot {
            number: marked.snapshot.number,
            name: marked.snapshot.name.as_deref(),
            periodic: marked.snapshot.is_periodic,
            seconds: marked.seconds,
            live: marked.alive.into_iter().map(|(name, alive)| (name, alive.into())).collect(),
        }));
        MarkedProcess { pid: each.process.pid, command: &each.process.command, snapshots }
    };
    document(&[report], SnapshotsBody { processes: report.lasting().map(process).collect() })
}

#[derive(Serialize, JsonSchema)]
pub(super) struct DiffBody<'a> {
    from: &'a str,
    to: &'a str,
    processes: Vec<ChangedProcess<'a>>,
    /// What was born after the first moment, and was alive at the second.
    added: Lazy<'a, DiffSite<'a>>,
    /// What was alive at the first, and gone at the second.
    removed: Lazy<'a, DiffSite<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct ChangedProcess<'a> {
    pid: u32,
    command: &'a [String],
    /// By kind of resource.
    totals: IndexMap<&'a str, ChangedTotals<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct ChangedTotals<'a> {
    from_seconds: f64,
    to_seconds: f64,
    added: Extent,
    removed: Extent,
    ops: Vec<ChangedOp<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct ChangedOp<'a> {
    op: &'a str,
    added: Extent,
    removed: Extent,
}

#[derive(Serialize, JsonSchema)]
struct DiffSite<'a> {
    id: String,
    pid: u32,
    resource: &'a str,
    kind: Kind,
    blocks: u64,
    bytes: Bytes,
    suppressed: bool,
    op: Option<&'a str>,
    owner: Language,
    frames: Vec<Frame<'a>>,
    samples: Vec<Sample>,
}

pub(super) fn diff<'a>(diff: &'a Diff) -> Document<'a, DiffBody<'a>> {
    let sites = |is_added: bool| {
        Lazy::of(diff.processes.iter().flat_map(move |each| diff_sites(each, is_added)))
    };
    let [from, to] = &diff.names;
    let processes = diff.processes.iter().map(process_diff).collect();
    document(
        &[diff.report],
        DiffBody { from, to, processes, added: sites(true), removed: sites(false) },
    )
}

fn process_diff<'a>(each: &'a ProcessDiff) -> ChangedProcess<'a> {
    let op = |&(op, Change { added, removed }): &(&'a str, _)| ChangedOp {
        op,
        added: added.into(),
        removed: removed.into(),
    };
    let totals = each.resources.iter().map(|resource| {
        let ([from_seconds, to_seconds], Change { added, removed }) =
            (resource.seconds, resource.total);
        let (added, removed, ops) =
            (added.into(), removed.into(), resource.ops.iter().map(op).collect());
        (resource.name, ChangedTotals { from_seconds, to_seconds, added, removed, ops })
    });
    let process = each.report.process;
    ChangedProcess { pid: process.pid, command: &process.command, totals: totals.collect() }
}

/// For each kind of resource, the largest first.
fn diff_sites<'a>(each: &'a ProcessDiff, is_added: bool) -> impl Iterator<Item = DiffSite<'a>> {
    let part = move |change: Change| if is_added { change.added } else { change.removed };
    each.resources.iter().flat_map(move |resource| {
        let mut sites =
            Vec::from_iter(resource.sites.iter().filter(|it| !part(it.change).is_empty()));
        sites.sort_by_key(|site| std::cmp::Reverse(part(site.change)));
        sites.into_iter().map(move |site| DiffSite {
            id: site.id.to_string(),
            pid: each.report.process.pid,
            resource: resource.name,
            kind: if is_added { site.kind } else { Kind::Unscanned },
            blocks: part(site.change).count(),
            bytes: part(site.change).size(),
            suppressed: site.is_suppressed,
            op: site.op,
            owner: each.report.owner(site.stack),
            frames: frames(each.report, site.stack),
            samples: site.samples.iter().filter(|_| is_added).map(sample).collect(),
        })
    })
}
