//! The gate: decides which sites fail, and whether enough was seen to pass.
#![forbid(unsafe_code)]

mod gaps;
mod growth;
mod java;
mod waivers;

use wire::Bytes;

use crate::analyse::{Outcome, ProcessReport, Report, Site, Standing, Sum, Verdict};
use crate::baseline::{Baseline, Tolerance};
use crate::capture::{Ending, Kind};
pub(crate) use waivers::Waivers;

/// What the user will accept.
pub(crate) struct Policy<'a> {
    pub(crate) fail_on: Vec<Kind>,
    pub(crate) fails_on_growth: bool,
    pub(crate) fails_on_findings: bool,
    pub(crate) max_bytes: Option<Bytes>,
    pub(crate) max_blocks: Option<u64>,
    pub(crate) waivers: Waivers,
    pub(crate) accepted: Option<Accepted<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Accepted<'a> {
    Known(&'a Baseline, Tolerance),
    /// Every leak, for a baseline that is to replace this one.
    All(&'a Baseline),
}

/// What is left to do about a verdict.
pub(crate) struct Judgement {
    pub(crate) outcome: Outcome,
    /// Whether every command succeeded, and was seen in full.
    pub(crate) is_whole: bool,
    /// The baseline's entries that nothing matched.
    pub(crate) gone: Vec<usize>,
    /// The baseline that accepts all.
    pub(crate) renewed: Option<Baseline>,
}

impl Policy<'_> {
    /// Without a threshold, nothing is tolerated.
    fn tolerates(&self, sum: Sum) -> bool {
        (self.max_bytes.is_some() || self.max_blocks.is_some())
            && self.max_bytes.is_none_or(|most| sum.bytes <= most)
            && self.max_blocks.is_none_or(|most| sum.blocks <= most)
    }
}

/// Gives each site its standing, and the report its verdict. `ending` is that of a live command.
pub(crate) fn judge(report: &mut Report, policy: &Policy, ending: Option<Ending>) -> Judgement {
    let fail_on = java::kinds(report, policy);
    for site in sites_mut(report).filter(|it| it.suppressed_by.is_none() && it.is_of(&fail_on)) {
        site.standing = Standing::New;
    }
    let (mut gone, mut renewed) = (Vec::new(), None);
    match policy.accepted {
        Some(Accepted::Known(baseline, tolerance)) => {
            gone = baseline.apply(report, tolerance, &fail_on);
        }
        Some(Accepted::All(old)) => {
            renewed = Some(old.renewed(report));
            excuse(report, Standing::Known);
        }
        None => {}
    }
    let counted = sum(report, Standing::fails);
    let known = sum(report, |standing| standing == Standing::Known);
    let is_tolerated = policy.tolerates(counted);
    if is_tolerated {
        excuse(report, Standing::Tolerated);
    }

    let (captures, waivers) = (report.captures, &policy.waivers);
    let gaps = captures.iter().flat_map(|capture| gaps::of(capture, waivers, &policy.fail_on));
    let mut gaps = Vec::from_iter(gaps);
    gaps.extend(java::gaps(report, policy, &fail_on));
    gaps.extend(gaps::of_tensors(report, waivers));
    let growth = policy.fails_on_growth.then(|| growth::judge(report));
    gaps.extend(growth.iter().flat_map(|_| growth::gaps(report, waivers)));
    let findings = policy.fails_on_findings.then(|| report.incident_count());
    gaps.extend(findings.iter().flat_map(|_| gaps::of_findings(report, waivers)));
    let failures = captures.iter().filter_map(|capture| gaps::failure(capture, waivers));
    let failures = Vec::from_iter(failures);
    let failed = ending.filter(|&ending| ending != Ending::Exited { status: 0 });
    let blind_spots = gaps::blind_spots(report);
    let is_whole = failed.is_none()
        && gaps.iter().chain(&failures).chain(&blind_spots).all(|gap| gap.is_waived);
    // A baseline of failed runs would lack the leaks that they never came to.
    gaps.extend(failures.into_iter().filter(|_| renewed.is_some() && ending.is_none()));
    gaps.extend(blind_spots.into_iter().filter(|_| renewed.is_some()));
    let outcome = match failed {
        Some(ending) => Outcome::CommandFailed(ending),
        None if counted.sites > 0 && !is_tolerated => Outcome::Leaks,
        None if growth.is_some_and(|growth| growth.findings > 0) => Outcome::Leaks,
        None if findings.is_some_and(|count| count > 0) => Outcome::Leaks,
        None if gaps.iter().any(|gap| !gap.is_waived) => Outcome::Incomplete,
        None => Outcome::Passed,
    };

    // What such a run does not show need not be gone.
    gone.retain(|_| is_whole);
    let lines = match policy.accepted {
        Some(Accepted::Known(baseline, _)) => {
            gone.iter().map(|&at| baseline.describe(at)).collect()
        }
        _ => Vec::new(),
    };
    report.verdict =
        Some(Verdict { outcome, fail_on, growth, findings, counted, known, gaps, gone: lines });
    Judgement { outcome, is_whole, gone, renewed }
}

/// Gives all sites that fail another standing.
fn excuse(report: &mut Report, standing: Standing) {
    sites_mut(report)
        .filter(|site| site.standing.fails())
        .for_each(|site| site.standing = standing);
}

fn sum(report: &Report, is_in: fn(Standing) -> bool) -> Sum {
    let sites = report.processes.iter().flat_map(ProcessReport::judged);
    Sum::of(sites.filter(|site| is_in(site.standing)))
}

fn sites_mut<'r, 'a>(report: &'r mut Report<'a>) -> impl Iterator<Item = &'r mut Site<'a>> {
    report.processes.iter_mut().flat_map(ProcessReport::judged_mut)
}
