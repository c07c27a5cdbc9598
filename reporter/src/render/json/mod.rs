//! The JSON report (see `docs/formats.md`). Fields may be added; none may go or change its meaning.

mod acceptance;
mod advice;
mod ages;
mod changes;
mod frame;
mod growth;
mod incidents;
mod java;
mod memory;
mod ops;
mod owners;
mod peak;
mod shutdown;
mod site;
mod traffic;
mod views;
mod windows;

use std::io::{self, Write};

use indexmap::IndexMap;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use wire::Bytes;

use super::filter::Notice;
use super::{Sheet, Style};
use crate::analyse::{self, Listed, Outcome, ProcessReport, Report, Side, View};
use crate::capture::{Ending, Gauge, Scan, StackCheck, Totals};
use site::site;
use traffic::traffic;

const SCHEMA: u32 = 1;

/// A list that is made as it is written: all frames of all sites may not fit in memory.
struct Lazy<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Lazy<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

#[derive(Serialize)]
struct Document<'a, P> {
    schema: u32,
    complete: bool,
    incomplete_reasons: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    filter: Option<Notice>,
    unused_suppressions: Vec<Rule<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stack_check: Option<&'a StackCheck>,
    processes: P,
}

#[derive(Serialize)]
struct Verdict<'a> {
    outcome: &'static str,
    fail_on: Vec<&'static str>,
    blocks: u64,
    bytes: Bytes,
    #[serde(skip_serializing_if = "Option::is_none")]
    growth: Option<analyse::GrowthVerdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<u64>,
    waived: Vec<String>,
    gone: &'a [String],
}

#[derive(Serialize)]
struct Rule<'a> {
    name: &'a str,
    source: String,
}

#[derive(Serialize)]
struct Process<'a, 'r, S> {
    pid: u32,
    parent_pid: u32,
    command: &'a [String],
    test: Option<&'a str>,
    end: Ending,
    scanned: bool,
    unscanned_reason: Option<&'a str>,
    seconds: f64,
    pauses: u64,
    paused_seconds: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    folded: bool,
    runtimes: Vec<owners::Runtime<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    totals: IndexMap<&'a str, Totals>,
    counters: IndexMap<String, Counter>,
    sites: S,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    omitted: IndexMap<&'a str, analyse::Extent>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    garbage_collected: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    never_closed: Vec<java::NeverClosed<'a>>,
    growth: Vec<growth::Finding<'a>>,
    growth_unjudged_reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resident_growth: Vec<memory::Finding>,
    findings: Vec<incidents::Finding<'a>>,
    unlisted_findings: u64,
    #[serde(flatten)]
    views: Views<'a, 'r>,
}

#[derive(Serialize)]
struct Counter {
    live_bytes: Bytes,
    peak_bytes: Bytes,
    #[serde(skip_serializing_if = "Option::is_none")]
    limit_bytes: Option<Bytes>,
}

/// The keys that the chosen views add to a process.
struct Views<'a, 'r>(&'a Report<'r>, &'a ProcessReport<'r>);

impl Serialize for Views<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self(Report { query, .. }, process), mut keys) =
            (self, serializer.serialize_map(None)?);
        keys.serialize_entry("owners", &owners::owners(self.0, process))?;
        if !query.filter.is_empty() {
            keys.serialize_entry("filtered", &views::ByResource(process, |it| process.alive(it)))?;
        }
        if process.process.python_shutdown().is_some() {
            keys.serialize_entry("held_until_shutdown", &shutdown::hoards(process))?;
        }
        for view in &query.views {
            let key = &view.name();
            match view {
                // Every process has its `sites`, its `growth` and its `owners`.
                View::Leaks | View::Growth | View::Owners => {}
                View::Ops => keys.serialize_entry(key, &ops::ops(process, query))?,
                View::Advice => keys.serialize_entry(key, &advice::advice(process))?,
                View::Windows => keys.serialize_entry(key, &windows::windows(process, query))?,
                View::Ages => keys.serialize_entry(key, &ages::ages(process, query))?,
                View::Peak => keys.serialize_entry(key, &peak::peak(process))?,
                View::Allocations => {
                    keys.serialize_entry(key, &traffic(process, query, Side::Allocations))?
                }
                View::Frees => keys.serialize_entry(key, &traffic(process, query, Side::Frees))?,
                View::Memory => keys.serialize_entry(key, &memory::memory(process))?,
            }
        }
        keys.end()
    }
}

pub(super) fn render(report: &Report, style: &Style, out: &mut dyn Write) -> io::Result<()> {
    let incomplete_reasons = match &report.verdict {
        Some(verdict) => Vec::from_iter(verdict.gaps.iter().map(|gap| gap.reason.clone())),
        None => Vec::from_iter(report.incomplete_reasons.iter().map(ToString::to_string)),
    };
    let document = Document {
        schema: SCHEMA,
        complete: incomplete_reasons.is_empty(),
        incomplete_reasons,
        verdict: report.verdict.as_ref().map(verdict),
        filter: Notice::of(&[report]),
        unused_suppressions: report.unused_rules().map(rule).collect(),
        stack_check: report.stack_check.as_ref(),
        processes: Lazy(|| report.processes.iter().map(|each| process(report, each, style))),
    };
    write(&document, out)
}

pub(super) fn render_sheet(sheet: &Sheet, out: &mut dyn Write) -> io::Result<()> {
    match sheet {
        Sheet::Snapshots(report) => write(&changes::snapshots(report), out),
        Sheet::Diff(diff) => write(&changes::diff(diff), out),
        Sheet::Comparison(comparison) => write(&changes::comparison(comparison), out),
        Sheet::Lookup(lookup) => write(&incidents::lookup(lookup), out),
    }
}

fn write(document: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    serde_json::to_writer_pretty(&mut out, document)?;
    writeln!(out)?;
    out.flush()
}

fn verdict(verdict: &analyse::Verdict) -> Verdict<'_> {
    let waived = verdict.gaps.iter().filter(|gap| gap.is_waived);
    let kinds = verdict.fail_on.iter().map(|kind| kind.name());
    Verdict {
        outcome: match verdict.outcome {
            Outcome::Passed => "passed",
            Outcome::Leaks => "leaks",
            Outcome::Incomplete => "incomplete",
            Outcome::CommandFailed(_) => "command-failed",
        },
        fail_on: kinds
            .chain(verdict.growth.map(|_| "growth"))
            .chain(verdict.findings.map(|_| "findings"))
            .collect(),
        blocks: verdict.counted.blocks,
        bytes: verdict.counted.bytes,
        growth: verdict.growth,
        findings: verdict.findings,
        waived: waived.map(|gap| gap.reason.clone()).collect(),
        gone: &verdict.gone,
    }
}

fn counter(Gauge { name, live_bytes, peak_bytes, limit_bytes }: Gauge) -> (String, Counter) {
    (name, Counter { live_bytes, peak_bytes, limit_bytes })
}

fn rule(rule: &Listed) -> Rule<'_> {
    Rule { name: &rule.name, source: rule.source.to_string() }
}

fn process<'a, 'r>(
    whole: &'a Report<'r>,
    report: &'a ProcessReport<'r>,
    style: &'a Style,
) -> impl Serialize {
    let (process, rules) = (report.process, &whole.rules);
    let is_listed = move |site: &&analyse::Site| {
        !style.no_runtime_sites
            || site.suppressed_by.is_none_or(|rule| rules[rule].runtime.is_none())
    };
    let mut omitted = IndexMap::<_, analyse::Extent>::new();
    for site in report.sites.iter().filter(|site| !is_listed(site)) {
        omitted.entry(site.resource).or_default().add(site.blocks, site.bytes);
    }
    Process {
        pid: process.pid,
        parent_pid: process.parent_pid,
        command: &process.command,
        test: report.capture.test.as_deref(),
        end: process.ending,
        scanned: report.is_scanned(),
        unscanned_reason: if let Scan::Missing(clause) = &process.scan {
            Some(clause)
        } else {
            None
        },
        seconds: process.seconds(),
        pauses: process.pauses.count,
        paused_seconds: process.pauses.seconds(),
        folded: process.is_folded && whole.query.reads_what_is_gone(),
        runtimes: process.runtimes.iter().map(owners::runtime).collect(),
        notes: process.libraries.iter().map(super::tensors::library_note).collect(),
        totals: report
            .resources()
            .map(|resource| (resource.name.as_str(), resource.totals))
            .collect(),
        counters: process.counters().into_iter().map(counter).collect(),
        sites: Lazy(move || {
            report.sites.iter().filter(is_listed).map(move |each| site(report, each, rules))
        }),
        omitted,
        garbage_collected: process.is_garbage_collected,
        never_closed: report
            .never_closed
            .iter()
            .map(|it| java::never_closed(report, it, rules))
            .collect(),
        growth: report.growth.findings.iter().map(|each| growth::finding(each, rules)).collect(),
        growth_unjudged_reason: report.growth.unjudged.map(|why| why.to_string()),
        resident_growth: report
            .resident
            .shown(whole.query.shows(View::Memory))
            .map(memory::finding)
            .collect(),
        findings: report
            .all_incidents()
            .map(|(each, rule)| incidents::finding(report, each, rule.map(|it| &rules[it])))
            .collect(),
        unlisted_findings: process.unlisted_incidents,
        views: Views(whole, report),
    }
}
