//! The top of a page: the verdict, what to fix first, and what a reader must know of the report.

use std::cmp::Reverse;

use hashbrown::HashSet;
use wire::Bytes;

use super::model::{Note, Step, Tone, Verdict};
use super::shown;
use crate::analyse::{
    Advice, Evidence, Extent, Gap, Hoard, Outcome, ProcessReport, Report, Site, Standing, Sum,
};
use crate::capture::Kind;
use crate::render::describe::{Describer, amount, upkeep};

use crate::render::suite::{Misused, Suite, unseen};
use crate::render::units::count;
use crate::render::{advice, growth, incidents, text};

const MOST_STEPS: usize = 5;
/// A lesser part of the growth is not among the first things to fix.
const LEAST_SHARE: f64 = 0.05;
const MOST_LINES: usize = 20;

fn sum(report: &Report, is_it: impl Fn(&Site) -> bool) -> Sum {
    Sum::of(report.processes.iter().flat_map(|each| &each.sites).filter(|site| is_it(site)))
}

fn at_sites(sum: Sum, what: &str) -> Option<String> {
    let (amount, sites) = (amount(sum.bytes, sum.blocks), count(sum.sites, "site"));
    (sum.sites > 0).then(|| format!("{amount} {what} at {sites}"))
}

/// The gate's, or else what the report shows by itself.
pub(super) fn verdict(report: &Report, has_steps: bool) -> Verdict {
    let (tone, title, reason) = match &report.verdict {
        Some(verdict) => {
            let (word, reason) = text::verdict(verdict, report);
            let tone = match verdict.outcome {
                Outcome::Passed => Tone::Good,
                Outcome::Incomplete => Tone::Unsure,
                Outcome::Leaks | Outcome::CommandFailed(_) => Tone::Bad,
            };
            (tone, word[..1].to_owned() + &word[1..].to_lowercase(), reason)
        }
        None => trouble(report).unwrap_or_else(|| {
            let (tone, title, reason) = calm(report, has_steps);
            (tone, title.into(), reason)
        }),
    };
    let scope = if report.query.filter.is_empty() { "" } else { " (filtered)" };
    Verdict { tone, title: title + scope, reason }
}

fn trouble(report: &Report) -> Option<(Tone, String, String)> {
    let growing = report.processes.iter().flat_map(|each| each.growth.open()).count() as u64;
    let findings = report.incident_count();
    let lost = at_sites(sum(report, |it| it.is_leak() && it.kind != Kind::Unreleased), "lost");
    let kept =
        at_sites(sum(report, |it| it.is_leak() && it.kind == Kind::Unreleased), "not released");
    let all = [
        ("Leaks found", lost),
        ("Leaks found", kept),
        (
            "Memory keeps growing",
            (growing > 0).then(|| format!("growth at {}", count(growing, "site"))),
        ),
        ("Faults found", (findings > 0).then(|| count(findings, "finding"))),
    ];
    let (titles, reasons): (Vec<_>, Vec<_>) =
        all.into_iter().filter_map(|(title, reason)| Some((title, reason?))).unzip();
    Some((Tone::Bad, titles.first()?.to_string(), reasons.join("; ")))
}

/// Of a report that has no leak, growth or finding. It is good only if it could have had them.
fn calm(report: &Report, has_steps: bool) -> (Tone, &'static str, String) {
    let resources = || report.processes.iter().flat_map(ProcessReport::resources);
    let is_filtered = !report.query.filter.is_empty();
    if resources().all(|resource| resource.totals.allocations == 0) {
        return match (is_filtered, report.processes.is_empty()) {
            (true, _) => (Tone::Plain, "Nothing to show", "nothing matches the filter".into()),
            (_, true) => (Tone::Unsure, "This capture is empty", "no process was tracked".into()),
            _ => (Tone::Plain, "This capture is empty", "no allocation was recorded".into()),
        };
    }
    let is_unjudged = |each: &ProcessReport| !each.is_scanned() || each.process.is_tensors_only;
    let unjudged = report.lasting().filter(|each| is_unjudged(each)).count() as u64;
    let doubts = [
        (!report.incomplete_reasons.is_empty()).then(|| "not all was tracked".to_owned()),
        (unjudged > 0)
            .then(|| format!("no scan for lost blocks in {}", count(unjudged, "process"))),
        at_sites(report.undecided(), "held by Java code")
            .map(|it| it + "; --collect-garbage judges them"),
    ];
    let doubts = Vec::from_iter(doubts.into_iter().flatten());
    if !doubts.is_empty() {
        return (Tone::Unsure, "No verdict", doubts.join("; "));
    }
    let scanned = format!("no block is lost in {}", count(report.scanned(), "process"));
    let is_possible = |it: &Site| it.kind == Kind::Possible && it.suppressed_by.is_none();
    match (at_sites(sum(report, is_possible), "possibly lost"), has_steps) {
        (_, true) => (Tone::Unsure, "Nothing is lost, but memory is kept", scanned),
        (Some(possible), _) => (Tone::Good, "No sure leak", possible),
        (None, _) => (Tone::Good, "No leaks", scanned),
    }
}

/// What may become a step. Only the first few are put in words.
enum Cause<'r, 'a> {
    /// With its index among its process's.
    Misuse(usize, Misused<'r, 'a>),
    Advice(Advice<'r, 'a>),
    /// What fails a gate, and has no advice.
    Failure(&'r Site<'a>),
}

/// Those that fail a gate come first, and among those and the rest, misuse before what is largest.
pub(super) fn steps<'r, 'a>(
    suite: &Suite<'r, 'a>,
    listed: &[&'r ProcessReport<'a>],
    describer: &Describer<'r, 'a>,
) -> Vec<Step> {
    let verdict = suite.report.verdict.as_ref();
    let mut causes = Vec::new();
    for (index, &process) in listed.iter().enumerate() {
        let fails = verdict.is_none_or(|verdict| verdict.findings.is_some());
        let open = process.all_incidents().enumerate().filter(|(_, (_, rule))| rule.is_none());
        causes.extend(open.take(MOST_STEPS).map(|(at, (incident, _))| {
            (fails, 0, Bytes(u64::MAX), index, Cause::Misuse(at, Misused { process, incident }))
        }));
        let mut advised = HashSet::new();
        for advice in process.advice() {
            let standing = match advice.evidence {
                Evidence::Lost(site) | Evidence::Unreleased(site) | Evidence::NeverClosed(site) => {
                    site.standing
                }
                Evidence::Growth(finding) => finding.standing,
                _ => Standing::Fine,
            };
            let is_trouble = matches!(
                advice.evidence,
                Evidence::Lost(_) | Evidence::Unreleased(_) | Evidence::Growth(_)
            );
            let is_minor =
                matches!(advice.evidence, Evidence::Growth(it) if it.share < LEAST_SHARE);
            if standing.fails() || (standing == Standing::Fine && !is_minor) {
                let fails = verdict.map_or(is_trouble, |_| standing.fails());
                advised.extend(advice.subject.as_ref().filter(|_| fails).map(|subject| subject.id));
                causes.push((
                    fails,
                    advice.evidence.rank(),
                    advice.bytes,
                    index,
                    Cause::Advice(advice),
                ));
            }
        }
        let leaks = suite.tests.iter().flat_map(|test| test.failures());
        let leaks =
            leaks.filter(|it| std::ptr::eq(it.process, process) && !advised.contains(&it.site.id));
        causes
            .extend(leaks.map(|leak| (true, 0, leak.site.bytes, index, Cause::Failure(leak.site))));
    }
    // Without a gate, the advice has the order.
    causes.sort_by_key(|&(fails, rank, bytes, ..)| {
        (!fails && verdict.is_some(), rank, Reverse(bytes))
    });
    let mut seen = HashSet::new();
    let steps = causes.into_iter().map(|(fails, _, _, index, cause)| {
        let step = step(listed[index], cause, describer);
        Step { tone: if fails { Tone::Bad } else { Tone::Unsure }, process: index, ..step }
    });
    let is_new = |step: &Step| seen.insert(step.site.clone().unwrap_or_else(|| step.title.clone()));
    steps.filter(is_new).take(MOST_STEPS).collect()
}

fn step<'r, 'a>(
    process: &ProcessReport<'a>,
    cause: Cause<'r, 'a>,
    describer: &Describer<'r, 'a>,
) -> Step {
    let (title, origin, remedy, site, finding) = match cause {
        Cause::Misuse(index, misused) => {
            let origin = describer.origin_of(&describer.finding_frames(&misused), None);
            (incidents::headline(misused.incident), origin, String::new(), None, Some(index))
        }
        Cause::Failure(site) => {
            let origin = describer.origin_of(&Vec::from_iter(process.frames(site)), site.op);
            let remedy =
                "It fails the gate. Release it, or suppress the site if it is meant to stay.";
            (describer.loss(site), origin, remedy.into(), Some(site.id), None)
        }
        Cause::Advice(advice) => {
            let (words, subject) = (advice::words(process, &advice), advice.subject.as_ref());
            let origin =
                subject.map(|it| describer.origin_of(&it.frames, it.op)).unwrap_or_default();
            let (title, origin, site) = match advice.evidence {
                Evidence::Lost(site) | Evidence::Unreleased(site) => {
                    (describer.loss(site), origin, Some(site.id))
                }
                Evidence::Growth(it) => (
                    format!("memory {}", growth::headline(it)),
                    describer.origin_of(it.callers(), it.op),
                    it.sites.first().copied(),
                ),
                _ => (words.evidence, origin, subject.map(|subject| subject.id)),
            };
            (title, origin, words.step, site, None)
        }
    };
    let [title, origin, remedy] = [title, origin, remedy].map(|text| shown(&text, 1000));
    Step {
        tone: Tone::Plain,
        title,
        origin,
        remedy,
        process: 0,
        site: site.map(|id| id.to_string()),
        finding,
    }
}

pub(super) fn notes<'a>(
    report: &Report<'a>,
    unlisted: &[&ProcessReport],
    describer: &Describer<'_, 'a>,
) -> Vec<Note> {
    let gaps = |is_waived| {
        let gaps = report.verdict.iter().flat_map(|verdict| &verdict.gaps);
        Vec::from_iter(gaps.filter(|gap| gap.is_waived == is_waived).map(Gap::to_string))
    };
    let unseen = match report.verdict {
        Some(_) => gaps(false),
        None => report.captures.iter().flat_map(unseen).collect(),
    };
    let folded = report.lasting().filter(|each| each.process.is_folded).count() as u64;
    let folded = (folded > 0).then(|| {
        format!("in {}, the lesser stacks stand together as [truncated]", count(folded, "process"))
    });
    let others = (!unlisted.is_empty()).then(|| {
        let held: Extent = unlisted.iter().map(|each| each.held()).sum();
        let lost = Sum::of(unlisted.iter().flat_map(|each| &each.sites).filter(|it| it.is_leak()));
        format!(
            "{}, with {} still allocated and {} lost; --process shows one",
            count(unlisted.len() as u64, "other process"),
            amount(held.bytes, held.blocks),
            amount(lost.bytes, lost.blocks)
        )
    });
    let summed = ("Summed up", others.into_iter().chain(folded).collect());
    let hoards = report.lasting().flat_map(|each| each.hoards.iter().map(move |it| (each, it)));
    let hoards = hoards.take(MOST_STEPS).map(|(each, Hoard { resource, site, held })| {
        let origin = describer.origin_of(&Vec::from_iter(each.frames_of(site.stack)), site.op);
        format!("{} ({resource}), from {origin}; site {}", amount(held.bytes, held.blocks), site.id)
    });
    let hoards = ("The most that was held until Python shut down", hoards.collect());
    let all = [("Not seen", unseen), ("Not seen, and waived", gaps(true)), hoards, summed];
    let all = all.into_iter().chain(upkeep(report)).filter(|(_, lines)| !lines.is_empty());
    Vec::from_iter(all.map(|(heading, all)| {
        let mut lines = Vec::from_iter(all.iter().take(MOST_LINES).map(|line| shown(line, 600)));
        let rest = all.len().saturating_sub(MOST_LINES) as u64;
        lines.extend((rest > 0).then(|| format!("… and {}", count(rest, "more line"))));
        Note { heading, lines }
    }))
}
