//! A page's processes and their kinds of resource, with all but the sites.

use hashbrown::HashMap;
use wire::Bytes;

use super::code::Code;
use super::model::{self, Amount, Op, Shape};
use super::shown;
use crate::analyse::{
    Census, Extent, NO_OP, Order, ProcessReport, Query, Report, Side, Site, SiteId, Spread,
};
use crate::capture::{Flow, Hooks, Incident, Kind, Micros, Resource, Scan, Stack};
use crate::ledger::HEAP;
use crate::render::suite::Misused;
use crate::render::units::{count, duration, piece};
use crate::render::{incidents, text};
use crate::text::command_line;

/// The rows of ops, of shapes, of findings and the snapshots that all processes may have together,
/// and those that each may have in any case.
const MOST_ROWS: usize = 1000;
const LEAST_ROWS: usize = 5;
const OTHER: &str = "[other]";

/// What the sites of one kind of resource of one process are made from.
pub(super) struct Part<'r, 'a> {
    /// The indexes of its process, and of itself there.
    pub(super) at: (usize, usize),
    pub(super) process: &'r ProcessReport<'a>,
    pub(super) resource: &'a Resource,
    pub(super) census: Census<'r, 'a>,
    pub(super) histories: Vec<Vec<(usize, Flow)>>,
    /// For each of the past's sites that has several entries, their ids and kinds.
    pub(super) siblings: HashMap<usize, Vec<(SiteId, Kind)>>,
    pub(super) ages: HashMap<SiteId, Spread>,
    pub(super) freers: HashMap<SiteId, Vec<(Stack, Extent)>>,
}

impl Part<'_, '_> {
    /// Handles have no size, so their charts count them.
    fn is_sizeless(&self) -> bool {
        piece(&self.resource.name, self.resource.totals.allocated_bytes).is_none()
    }

    /// A bucket, by how much the level rose in it, and how much was made.
    pub(super) fn step(&self, &(bucket, flow): &(usize, Flow)) -> (usize, i64, i64) {
        match self.is_sizeless() {
            true => (bucket, flow.net().blocks, flow.allocations),
            false => (bucket, flow.net_bytes(), flow.allocated),
        }
    }
}

pub(super) fn list<'r, 'a>(
    report: &Report<'a>,
    listed: &[&'r ProcessReport<'a>],
    code: &mut Code<'_, '_, 'a>,
) -> (Vec<model::Process>, Vec<Part<'r, 'a>>) {
    let (mut processes, mut parts) = (Vec::new(), Vec::new());
    let rows = (MOST_ROWS / listed.len().max(1)).max(LEAST_ROWS);
    for &process in listed {
        let mut resources = Vec::new();
        let kinds = process.resources_by_interest();
        for &resource in &kinds {
            let part = part((processes.len(), resources.len()), process, resource, &report.query);
            resources.push(of_resource(&part, &report.query, (rows / kinds.len()).max(LEAST_ROWS)));
            parts.push(part);
        }
        processes.push(of_process(process, resources, rows, code));
    }
    (processes, parts)
}

fn part<'r, 'a>(
    at: (usize, usize),
    process: &'r ProcessReport<'a>,
    resource: &'a Resource,
    query: &Query,
) -> Part<'r, 'a> {
    let (census, ages) = (process.census(resource), process.ages(resource, query).sites);
    let ages = ages.into_iter().map(|(site, spread)| (site.id, spread)).collect();
    let frees = process
        .process
        .has_free_stacks
        .then(|| process.traffic(resource, Side::Frees, Order::Bytes));
    let freers =
        frees.flatten().into_iter().flat_map(|it| it.sites).map(|it| (it.site.id, it.freers));
    Part {
        at,
        process,
        resource,
        histories: census.histories(),
        siblings: census.siblings(),
        census,
        ages,
        freers: freers.collect(),
    }
}

fn of_process<'a>(
    report: &ProcessReport<'a>,
    resources: Vec<model::Resource>,
    rows: usize,
    code: &mut Code<'_, '_, 'a>,
) -> model::Process {
    let (process, memory) = (report.process, report.memory());
    let unsampled = memory.missing.filter(|_| memory.sampled.is_none());
    let mut remarks = Vec::from_iter(text::coverage(process));
    remarks.extend(
        unsampled.map(|why| format!("no resident memory is known, since {}", shown(why, 300))),
    );
    let unlisted = process.unlisted_incidents + report.all_incidents().skip(rows).count() as u64;
    remarks
        .extend((unlisted > 0).then(|| format!("not listed: {}", count(unlisted, "more finding"))));

    // Those with names come first.
    let mut snapshots = Vec::from_iter(&process.snapshots);
    snapshots.sort_by_key(|snapshot| snapshot.name.is_none());
    snapshots.truncate(rows);
    snapshots.sort_by_key(|snapshot| snapshot.at);
    let snapshots = Vec::from_iter(snapshots.into_iter().map(|snapshot| {
        let name = snapshot.name.as_ref().map_or(snapshot.number.to_string(), |it| shown(it, 40));
        (report.seconds_at(snapshot.at), name)
    }));
    // The last sample is taken while the process is held for its scan.
    let mut resident = memory.sampled.map(|sampled| sampled.resident.points).unwrap_or_default();
    resident.iter_mut().for_each(|(seconds, _)| *seconds = seconds.min(process.seconds()));
    resident.dedup_by_key(|(seconds, _)| *seconds);
    let test = report.capture.test.as_ref().map(|test| format!("{}: ", shown(test, 60)));
    model::Process {
        pid: process.pid,
        program: test.unwrap_or_default() + &shown(process.program(), 60),
        command: shown(&command_line(&process.command), 1000),
        ending: format!("{} after {}", text::ending(process.ending), duration(process.seconds())),
        resident,
        remarks,
        snapshots,
        findings: report.all_incidents().take(rows).map(|it| finding(report, it, code)).collect(),
        resources,
    }
}

fn finding<'a>(
    process: &ProcessReport<'a>,
    (incident, rule): (&'a Incident, Option<usize>),
    code: &mut Code<'_, '_, 'a>,
) -> model::Finding {
    let describer = code.describer;
    let passages =
        incidents::passages(incident, process.process).into_iter().map(|(heading, stack)| {
            (
                shown(&heading, 300),
                stack.map(|it| code.stack(&Vec::from_iter(process.frames_of(it)))),
            )
        });
    model::Finding {
        kind: incident.what.name(),
        message: shown(&incidents::headline(incident), 500),
        origin: describer
            .origin_of(&describer.finding_frames(&Misused { process, incident }), None),
        count: incident.count,
        seconds: incident.at.seconds_since(process.process.started),
        suppressed: rule.map(|rule| describer.suppressed(rule)),
        passages: passages.collect(),
    }
}

fn of_resource(part: &Part, query: &Query, rows: usize) -> model::Resource {
    let Part { process, resource, census, .. } = part;
    let seconds = |time: &Micros| time.seconds_since(process.process.started);
    let edges = Vec::from_iter(census.past.iter().flat_map(|past| &past.edges).map(seconds));
    let flows = census
        .past
        .iter()
        .flat_map(|past| (1..past.edges.len()).map(|end| (end - 1, past.flow_in(end - 1..end))));
    model::Resource {
        name: shown(&resource.name, 60),
        noun: piece(&resource.name, resource.totals.allocated_bytes).unwrap_or("handle").into(),
        sizeless: part.is_sizeless(),
        unknown: unknown(part, query),
        edges,
        history: flows.map(|flow| part.step(&flow)).collect(),
        peak_seconds: census.past.as_ref().map(|past| seconds(&past.peak_time())),
        ops: ops(part, query, rows),
        shapes: shapes(census, rows),
        sites: Vec::new(),
    }
}

/// For each measure, why a sum of 0 would not mean that there is none.
fn unknown(Part { process, resource, census, .. }: &Part, query: &Query) -> [Option<String>; 6] {
    let leaked = match (&*resource.name, &process.process.scan) {
        (HEAP, Scan::Missing(why)) => {
            Some(format!("it was not scanned, since {}", shown(why, 300)))
        }
        (HEAP, _) if process.sites.iter().any(Site::is_undecided) => {
            Some("what Java code holds takes --collect-garbage".into())
        }
        (HEAP, _) => None,
        (name, _) if !process.sites.iter().any(|it| it.resource == name && it.is_unjudged()) => {
            None
        }
        _ if resource.hooks == Some(Hooks::Library) && !query.judges_tensors => {
            Some("only `check --fail-on unreleased` judges these".into())
        }
        _ => Some("nothing judges these".into()),
    };
    let past =
        census.past.is_none().then(|| "the capture keeps only the end of the run".to_owned());
    [
        leaked,
        process.growth.unjudged.map(|why| why.to_string()),
        None,
        past.clone(),
        past.clone(),
        past,
    ]
}

/// Keeps `most` rows, and adds the rest to `other`.
fn capped<T>(mut rows: Vec<T>, most: usize, other: T, add: impl Fn(T, T) -> T) -> Vec<T> {
    if rows.len() > most {
        let other = rows.drain(most..).fold(other, add);
        rows.push(other);
    }
    rows
}

fn ops(Part { process, census, .. }: &Part, query: &Query, most: usize) -> Vec<Op> {
    let has_ops = census.entries.iter().any(|entry| entry.op.is_some());
    let ops = census.past.iter().filter(|_| has_ops).flat_map(|past| process.ops_in(past, query));
    let rows = ops.map(|op| Op {
        name: shown(op.name.unwrap_or(NO_OP), 200),
        alive: op.alive.into(),
        made: op.made.into(),
        freed: op.freed.into(),
        peak: op.peak.map(|Bytes(peak)| peak),
        site: op.groups.first().map(|group| group.site.id.to_string()),
    });
    capped(rows.collect(), most, Op { name: OTHER.into(), ..Op::default() }, |mut sum, row| {
        sum.alive += row.alive;
        sum.made += row.made;
        sum.freed += row.freed;
        sum
    })
}

fn shapes(census: &Census, most: usize) -> Vec<Shape> {
    let word = |word: &Option<String>| shown(word.as_deref().unwrap_or("?"), 40);
    let rows = census.shapes().into_iter().map(|each| Shape {
        shape: word(&each.detail.shape.as_ref().map(|shape| format!("{shape:?}"))),
        dtype: word(&each.detail.dtype),
        device: word(&each.detail.device),
        alive: Amount::from(each.alive),
        site: Some(each.leader.0.id.to_string()),
    });
    capped(
        rows.collect(),
        most,
        Shape { shape: OTHER.into(), ..Shape::default() },
        |mut sum, row| {
            sum.alive += row.alive;
            sum
        },
    )
}
