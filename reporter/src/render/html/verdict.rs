//! The first line of a page.

use indexmap::IndexMap;

use super::model::{Tone, Verdict};
use super::shown;
use crate::analyse::{Outcome, ProcessReport, Report, Site, Sum};
use crate::capture::Kind;
use crate::render::describe::{amount, amount_among_kinds};
use crate::render::text;
use crate::render::units::count;
use crate::suppress::Source;

fn sum(report: &Report, is_it: impl Fn(&Site) -> bool) -> Sum {
    Sum::of(report.processes.iter().flat_map(|each| &each.sites).filter(|site| is_it(site)))
}

fn at_sites(sum: Sum, what: &str) -> Option<String> {
    let (amount, sites) = (amount(sum.bytes, sum.blocks), count(sum.sites, "site"));
    (sum.sites > 0).then(|| format!("{amount} {what} at {sites}"))
}

/// The gate's, or else what the report shows by itself.
pub(super) fn verdict(report: &Report, has_sites: bool, has_steps: bool) -> Verdict {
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
            let (tone, title, reason) = calm(report, has_sites, has_steps);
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
fn calm(report: &Report, has_sites: bool, has_steps: bool) -> (Tone, &'static str, String) {
    let resources = || report.processes.iter().flat_map(ProcessReport::resources);
    let is_filtered = !report.query.filter.is_empty();
    if is_filtered && !has_sites {
        return (Tone::Plain, "Nothing to show", "nothing matches the filter".into());
    } else if report.processes.is_empty() {
        return (Tone::Unsure, "This capture is empty", "no process was tracked".into());
    } else if resources().all(|resource| resource.totals.allocations == 0) {
        return (Tone::Plain, "This capture is empty", "no allocation was recorded".into());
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
    let clean = match is_filtered {
        true => "nothing that the filter takes is lost".into(),
        false => format!("no block is lost in {}", count(report.scanned(), "process")),
    };
    let is_users = |rule: usize| report.rules[rule].source != Source::BuiltIn;
    let accepted = sum(report, |it| it.kind.is_lost() && it.suppressed_by.is_some_and(is_users));
    let possible = sum(report, |it| it.kind == Kind::Possible && it.suppressed_by.is_none());
    let asides = [at_sites(accepted, "suppressed"), at_sites(possible, "possibly lost")];
    let mut reason = match Vec::from_iter(asides.into_iter().flatten()) {
        asides if asides.is_empty() => clean,
        asides => format!("{clean}, but for {}", asides.join(" and ")),
    };
    let sites = report.processes.iter().flat_map(|each| &each.sites);
    let unjudged = held(sites.filter(|site| site.is_unjudged()));
    reason.extend(unjudged.iter().map(|held| format!("; still allocated, and not judged: {held}")));
    let has_paused = report.lasting().any(|each| !each.process.pauses.is_empty());
    reason.extend(has_paused.then_some("; what was made during a pause is not counted"));
    match (has_steps, unjudged) {
        (true, _) => (Tone::Unsure, "Nothing is lost, but memory is kept", reason),
        _ if possible.sites > 0 => (Tone::Unsure, "No sure leak", reason),
        (_, Some(_)) => (Tone::Unsure, "No leaks on the heap", reason),
        _ => (if is_filtered { Tone::Plain } else { Tone::Good }, "No leaks", reason),
    }
}

/// "4 KiB in 2 blocks (heap), 3 handles of file", if there are any sites.
pub(super) fn held<'s>(sites: impl Iterator<Item = &'s Site<'s>>) -> Option<String> {
    let mut sums = IndexMap::<_, Sum>::new();
    sites.for_each(|site| sums.entry(site.resource).or_default().add(site.blocks, site.bytes));
    let each = sums.iter().map(|(name, sum)| amount_among_kinds(name, sum.bytes, sum.blocks));
    (!sums.is_empty()).then(|| shown(&Vec::from_iter(each).join(", "), 400))
}
