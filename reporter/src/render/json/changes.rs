//! The JSON of `snapshots`, `diff` and `compare` (see `docs/snapshots.md`).

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};
use wire::Bytes;

use super::frame::frame;
use super::site::{Sample, sample};
use super::{Lazy, SCHEMA};
use crate::analyse::{
    Change, Comparison, Diff, Figures, GrowthPair, ProcessDiff, ProcessReport, Report, SitePair,
    Trend,
};
use crate::capture::{Amount, Kind};
use crate::render::filter::Notice;

#[derive(Serialize)]
struct Document<'a, B> {
    schema: u32,
    complete: bool,
    incomplete_reasons: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    filter: Option<Notice>,
    #[serde(flatten)]
    body: B,
}

fn document<'a, B>(reports: &[&Report<'a>], body: B) -> Document<'a, B> {
    let reasons = Vec::from_iter(reports.iter().flat_map(|it| &it.incomplete_reasons).copied());
    Document {
        schema: SCHEMA,
        complete: reasons.is_empty(),
        incomplete_reasons: reasons,
        filter: Notice::of(reports),
        body,
    }
}

fn amount(amount: Amount) -> Value {
    json!({"blocks": amount.count(), "bytes": amount.size()})
}

pub(super) fn snapshots<'a>(report: &Report<'a>) -> impl Serialize + use<'a> {
    let process = |each: &ProcessReport| {
        let snapshots = Vec::from_iter(each.snapshots().into_iter().map(|marked| {
            let live = marked.alive.iter().map(|&(name, alive)| (name, amount(alive)));
            json!({
                "number": marked.snapshot.number,
                "name": marked.snapshot.name,
                "periodic": marked.snapshot.is_periodic,
                "seconds": marked.seconds,
                "live": IndexMap::<_, _>::from_iter(live),
            })
        }));
        json!({"pid": each.process.pid, "command": each.process.command, "snapshots": snapshots})
    };
    document(&[report], json!({"processes": Vec::from_iter(report.lasting().map(process))}))
}

#[derive(Serialize)]
struct DiffBody<'a, S> {
    from: &'a str,
    to: &'a str,
    processes: Vec<Value>,
    added: S,
    removed: S,
}

#[derive(Serialize)]
struct DiffSite<'a, F> {
    id: String,
    pid: u32,
    resource: &'a str,
    kind: Kind,
    blocks: u64,
    bytes: Bytes,
    suppressed: bool,
    op: Option<&'a str>,
    owner: &'static str,
    frames: F,
    samples: Vec<Sample>,
}

pub(super) fn diff<'d>(diff: &'d Diff) -> impl Serialize + 'd {
    let sites = |is_added: bool| {
        Lazy(move || diff.processes.iter().flat_map(move |each| diff_sites(each, is_added)))
    };
    let [from, to] = &diff.names;
    let processes = diff.processes.iter().map(process_diff).collect();
    document(
        &[diff.report],
        DiffBody { from, to, processes, added: sites(true), removed: sites(false) },
    )
}

fn process_diff(each: &ProcessDiff) -> Value {
    let totals = each.resources.iter().map(|resource| {
        let ops = Vec::from_iter(resource.ops.iter().map(|&(op, Change { added, removed })| {
            json!({"op": op, "added": amount(added), "removed": amount(removed)})
        }));
        let totals = json!({
            "from_seconds": resource.seconds[0],
            "to_seconds": resource.seconds[1],
            "added": amount(resource.total.added),
            "removed": amount(resource.total.removed),
            "ops": ops,
        });
        (resource.name, totals)
    });
    let (process, totals) = (each.report.process, IndexMap::<_, _>::from_iter(totals));
    json!({"pid": process.pid, "command": process.command, "totals": totals})
}

/// For each kind of resource, the largest first.
fn diff_sites<'d>(
    each: &'d ProcessDiff,
    is_added: bool,
) -> impl Iterator<Item = impl Serialize> + 'd {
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
            owner: each.report.owner(site.stack).name(),
            frames: Lazy(move || each.report.frames_of(site.stack).map(frame)),
            samples: site.samples.iter().filter(|_| is_added).map(sample).collect(),
        })
    })
}

#[derive(Serialize)]
struct ComparisonBody<'a, S> {
    before: &'a str,
    after: &'a str,
    totals: IndexMap<&'a str, Value>,
    growth: Option<Vec<Value>>,
    sites: S,
}

#[derive(Serialize)]
struct ComparedSite<'a, F> {
    id: String,
    former_id: Option<String>,
    resource: &'a str,
    op: Option<&'a str>,
    owner: &'static str,
    change: &'static str,
    before: Value,
    after: Value,
    frames: F,
}

pub(super) fn comparison<'d>(comparison: &'d Comparison) -> impl Serialize + 'd {
    let figures = move |figures: Figures| {
        let values = figures.all().into_iter().zip(comparison.known);
        let values = values.map(|(value, is_known)| is_known.then(|| amount(value)));
        Value::from_iter(["lost", "live", "peak", "allocated"].into_iter().zip(values))
    };
    let site = move |resource: &'d str, site: &'d SitePair| ComparedSite {
        id: site.id.to_string(),
        former_id: site.former_id.map(|id| id.to_string()),
        resource,
        op: site.op,
        owner: site.owner().name(),
        change: match site.trend() {
            Trend::New => "new",
            Trend::More => "more",
            Trend::Less => "less",
            Trend::Gone => "gone",
        },
        before: figures(site.figures[0]),
        after: figures(site.figures[1]),
        frames: Lazy(move || site.frames().map(frame)),
    };
    let resources = &comparison.resources;
    let totals = resources.iter().map(|resource| {
        let [before, after] = resource.totals.map(figures);
        (resource.name, json!({"before": before, "after": after, "same_sites": resource.same}))
    });
    let sites = Lazy(move || {
        resources.iter().flat_map(move |it| it.sites.iter().map(move |each| site(it.name, each)))
    });
    let grown = |GrowthPair { finding, bytes_per_second: [before, after] }: &GrowthPair| {
        json!({
            "id": finding.id.to_string(),
            "resource": finding.resource,
            "op": finding.op,
            "owner": finding.owner.name(),
            "before": {"bytes_per_second": before},
            "after": {"bytes_per_second": after},
            "frames": Vec::from_iter(finding.frames.iter().copied().map(frame)),
        })
    };
    let growth = comparison.growth.as_ref().map(|pairs| pairs.iter().map(grown).collect());
    let [before, after] = &comparison.names;
    document(
        &comparison.reports,
        ComparisonBody { before, after, totals: totals.collect(), growth, sites },
    )
}
