//! The few things that a page says to fix first.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};
use wire::Bytes;

use super::model::{Step, Tone};
use super::shown;
use crate::analyse::{Advice, Evidence, ProcessReport, Site, Standing};
use crate::render::describe::Describer;
use crate::render::suite::{Misused, Suite};
use crate::render::{advice, growth, incidents};

const MOST_STEPS: usize = 5;
/// A lesser part of the growth is not among them, unless it fails a gate.
const LEAST_SHARE: f64 = 0.05;

/// What may become a step. Only the first few are put in words.
enum Cause<'r, 'a> {
    /// With its index among its process's.
    Misuse(usize, Misused<'r, 'a>),
    Advice(Advice<'r, 'a>),
    /// What fails a gate, and has no advice.
    Failure(&'r Site<'a>),
}

/// What the verdict rests on comes first. Among that, and among the rest, misuse leads and then the
/// advice has the order.
pub(super) fn steps<'r, 'a>(
    suite: &Suite<'r, 'a>,
    listed: &[&'r ProcessReport<'a>],
    describer: &Describer<'r, 'a>,
) -> Vec<Step> {
    let verdict = suite.report.verdict.as_ref();
    let mut failures = HashMap::<_, Vec<_>>::new();
    for leak in suite.tests.iter().flat_map(|test| test.failures()) {
        failures.entry(std::ptr::from_ref(leak.process)).or_default().push(leak.site);
    }
    let mut causes = Vec::new();
    for (index, &process) in listed.iter().enumerate() {
        let fails = suite.report.fails_on_findings();
        let open = process.all_incidents().enumerate().filter(|(_, (_, rule))| rule.is_none());
        causes.extend(open.take(MOST_STEPS).map(|(at, (incident, _))| {
            (fails, 0, Bytes(u64::MAX), index, Cause::Misuse(at, Misused { process, incident }))
        }));
        let mut advised = HashSet::new();
        for advice in process.advice() {
            let (standing, is_trouble, is_minor) = match advice.evidence {
                Evidence::Lost(site) | Evidence::Unreleased(site) => (site.standing, true, false),
                Evidence::NeverClosed(site) => (site.standing, false, false),
                Evidence::Growth(it) => (it.standing, true, it.share < LEAST_SHARE),
                _ => (Standing::Fine, false, false),
            };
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
        let sites = failures.remove(&std::ptr::from_ref(process)).into_iter().flatten();
        let sites = sites.filter(|site| !advised.contains(&site.id));
        causes.extend(sites.map(|site| (true, 0, site.bytes, index, Cause::Failure(site))));
    }
    causes.sort_by_key(|&(fails, rank, bytes, ..)| (!fails, rank, Reverse(bytes)));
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
                || subject.map(|it| describer.origin_of(&it.frames, it.op)).unwrap_or_default();
            match advice.evidence {
                Evidence::Lost(site) | Evidence::Unreleased(site) => {
                    (describer.loss(site), origin(), words.step, Some(site.id), None)
                }
                Evidence::Growth(it) => {
                    let doubts = growth::doubts(it).map(|it| format!(" That it leaks is {it}."));
                    let (title, remedy) = (
                        format!("memory {}", growth::headline(it)),
                        words.step + &doubts.unwrap_or_default(),
                    );
                    let origin = describer.origin_of(it.callers(), it.op);
                    (title, origin, remedy, it.sites.first().copied(), None)
                }
                _ => (words.evidence, origin(), words.step, subject.map(|it| it.id), None),
            }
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
