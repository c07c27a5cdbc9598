//! Finds the sites whose floor of live bytes keeps rising (see `docs/growth.md`).

mod bursts;
mod calls;
mod curve;
mod excuses;
mod finding;
mod levels;
mod noise;
mod run;
mod sampled;
mod search;
mod shape;
mod survivors;
mod trend;
#[cfg(test)]
mod workloads;

use hashbrown::{HashMap, HashSet};

use super::suppressed::Suppressor;
use super::{Past, PastSite, ProcessReport};
use crate::capture::{Ending, Process, Resource};
pub(crate) use finding::{Doubt, Finding};
use run::{Rising, Run};
pub(super) use sampled::{Rise, Sampled};

/// How long a process must run in all and after its warm-up, and what share of its life the latter
/// must be for enough of its buckets to lie there.
const LEAST_SECONDS: f64 = 2.0;
const LEAST_WARM_SECONDS: f64 = 1.0;
const LEAST_SHARE: f64 = 0.2;
/// The least that a floor must rise.
const LEAST_BYTES: u64 = 8 << 10;

/// What grows in one process.
#[derive(Default)]
pub(crate) struct Trends<'a> {
    /// Each kind of resource in turn, tensors first, and its fastest first.
    pub(crate) findings: Vec<Finding<'a>>,
    pub(crate) unjudged: Option<Unjudged>,
    /// Each finding's kind of resource, rate and usual size, also if the filter leaves it out.
    rates: Vec<(&'a str, f64, f64)>,
}

/// Why there is no verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unjudged {
    /// With the seconds that it ran, those of its warm-up, and those that it would need in all.
    TooShort {
        ran: f64,
        warm_up: f64,
        needed: f64,
    },
    /// With the seconds between its first resume and its last pause.
    Paused(f64),
    NoPast,
    Replaced,
}

impl Unjudged {
    fn of(process: &Process, warm_up: f64) -> Option<Self> {
        let (ran, needed) = (
            process.seconds(),
            LEAST_SECONDS.max(warm_up + LEAST_WARM_SECONDS).max(warm_up / (1.0 - LEAST_SHARE)),
        );
        let has_past =
            |it: &Resource| it.past.as_ref().is_some_and(|past| !past.buckets.is_empty());
        match process.ending {
            Ending::Replaced => Some(Self::Replaced),
            _ if !process.resources.iter().all(has_past) => Some(Self::NoPast),
            _ if ran < needed => Some(Self::TooShort { ran, warm_up, needed }),
            _ => {
                let (from, to) = run::tracked(process);
                let is_enough = to - from >= LEAST_SECONDS
                    && to - from.max(warm_up) >= LEAST_WARM_SECONDS.max(LEAST_SHARE * ran);
                (to - from < ran && !is_enough).then_some(Self::Paused((to - from).max(0.0)))
            }
        }
    }
}

impl<'a> Trends<'a> {
    pub(super) fn of(report: &ProcessReport<'a>, warm_up: f64, rules: &mut Suppressor) -> Self {
        let (process, mut findings, mut rates) = (report.process, Vec::new(), Vec::new());
        let unjudged = Unjudged::of(process, warm_up);
        for resource in process.resources.iter().filter(|_| unjudged.is_none()) {
            let Some(mut past) = report.whole_past(resource) else { continue };
            let mut found = find(report, &past, warm_up, rules);
            rates.extend(found.iter().map(|it| (it.resource, it.bytes_per_second, it.usual_size)));
            // A filter chooses among the findings, and changes no verdict.
            found.retain(|_| report.resources().any(|taken| taken.name == resource.name));
            if report.is_sifted() {
                report.sift(&mut past);
                let taken = HashSet::<_>::from_iter(past.sites.iter().map(|site| site.id));
                found.retain(|finding| finding.sites.iter().any(|id| taken.contains(id)));
            }
            findings.extend(found);
        }
        super::hooked::sort_growth(&mut findings);
        Self { findings, unjudged, rates }
    }

    /// Of all sites of one kind of resource together, in bytes per second.
    pub(super) fn rate_of(&self, resource: &str) -> f64 {
        self.rates.iter().filter(|(of, ..)| *of == resource).map(|(_, rate, _)| rate).sum()
    }

    /// The same in resources per second.
    pub(super) fn count_rate_of(&self, resource: &str) -> f64 {
        self.rates
            .iter()
            .filter(|(of, ..)| *of == resource)
            .map(|(_, rate, size)| rate / size)
            .sum()
    }

    /// Those that no rule suppresses.
    pub(crate) fn open(&self) -> impl Iterator<Item = &Finding<'a>> {
        self.findings.iter().filter(|finding| finding.suppressed_by.is_none())
    }

    pub(crate) fn failing(&self) -> impl Iterator<Item = &Finding<'a>> {
        self.findings.iter().filter(|finding| finding.standing.fails())
    }
}

fn find<'a>(
    report: &ProcessReport<'a>,
    past: &Past<'a>,
    warm_up: f64,
    rules: &mut Suppressor,
) -> Vec<Finding<'a>> {
    let (run, stacks) = (Run::of(past, report.process, warm_up), &report.capture.stacks);
    let mut found = search::search(&run, past, stacks);
    excuses::drop_excused(&mut found, &run, past, report);
    found.retain_mut(|Rising { sites, trend }| {
        let count = sites.len();
        sites.retain(|&site| {
            !rules.is_runtimes(past.sites[site].stack, &past.resource.name, stacks)
        });
        let rest = || run.judge(sites.iter().copied()).filter(|_| !sites.is_empty());
        sites.len() == count || rest().map(|rest| *trend = rest).is_some()
    });
    if found.is_empty() {
        return Vec::new();
    }

    let alive = report.sites.iter().chain(&report.left_out);
    let accepted =
        HashMap::<_, _>::from_iter(alive.filter_map(|it| Some((it.id, it.suppressed_by?))));
    let mut findings = Vec::from_iter(found.into_iter().map(|mut rising| {
        let (mut open, mut rule) = (Vec::new(), None);
        for &index in &rising.sites {
            let PastSite { id, stack, .. } = past.sites[index];
            let own = accepted.get(&id).copied().filter(|&rule| rules.is_users(rule));
            match own.or_else(|| rules.rule_for_growth(report.process, stack, stacks)) {
                Some(matched) => rule = rule.or(Some(matched)),
                None => open.push(index),
            }
        }
        // What the rules leave of it is a finding if it still grows.
        if let Some(trend) = rule.and_then(|_| run.judge(open.iter().copied())) {
            (rising, rule) = (Rising { sites: open, trend }, None);
        }
        Finding { suppressed_by: rule, ..Finding::of(rising, &run, past, report) }
    }));
    // Handles that Java code leaves open come before a cache that fills faster.
    let handles = report.sites.iter().chain(&report.left_out).filter(|site| site.rank() == 0);
    let handles = HashSet::<_>::from_iter(handles.map(|site| site.id));
    let is_other = |finding: &Finding| !finding.sites.iter().any(|id| handles.contains(id));
    findings.sort_by(|a, b| {
        let by_rate = b.bytes_per_second.total_cmp(&a.bytes_per_second);
        is_other(a).cmp(&is_other(b)).then(by_rate).then(a.id.cmp(&b.id))
    });

    // Two lines of one function can each have many stacks.
    let mut taken = HashSet::new();
    for finding in &mut findings {
        while !taken.insert(finding.id) {
            finding.id = finding.id.next();
        }
    }

    // The whole may grow faster than what is found, or be held down by sites that shrink.
    let whole = run.judge(0..past.sites.len()).map_or(0.0, |trend| trend.bytes_per_second);
    let whole = whole.max(findings.iter().map(|finding| finding.bytes_per_second).sum());
    findings.iter_mut().for_each(|finding| finding.share = finding.bytes_per_second / whole);
    findings
}
