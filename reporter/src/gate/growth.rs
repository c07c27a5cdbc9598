//! The gate on growth: which findings fail, and whether a run was long enough to pass.

use super::Waivers;
use crate::analyse::{Gap, GrowthVerdict, ProcessReport, Report, Standing, Unjudged};

/// Has all growth fail that no rule suppresses. Baselines and thresholds are for leaks alone.
pub(super) fn judge(report: &mut Report) -> GrowthVerdict {
    let mut verdict = GrowthVerdict::default();
    for trends in report.processes.iter_mut().map(|process| &mut process.growth) {
        verdict.processes += u64::from(trends.unjudged.is_none());
        for finding in trends.findings.iter_mut().filter(|it| it.suppressed_by.is_none()) {
            finding.standing = Standing::New;
            verdict.findings += 1;
        }
    }
    verdict
}

/// One for each capture whose main process could not be judged.
pub(super) fn gaps(report: &Report, waivers: &Waivers) -> Vec<Gap> {
    let captures = report.processes.chunk_by(|one, other| std::ptr::eq(one.capture, other.capture));
    let gap = |processes: &[ProcessReport]| {
        let ProcessReport { capture, process, growth, .. } = main_unjudged(processes)?;
        let (name, why) = (process.program(), growth.unjudged?);
        let reason = format!("{name} (pid {}) cannot be judged for growth: {why}", process.pid);
        Some(Gap { test: capture.test.clone(), reason, is_waived: waivers.allows_process(process) })
    };
    captures.filter_map(gap).collect()
}

/// A process that holds less does no work that could leak: a shell, or `sleep`.
const TRIFLE: u64 = 256 << 10;

/// Short helpers beside a process that was judged do not count. But a wrapper must not stand in for
/// its program: one that outlives it by a little and holds far less, or that holds next to nothing.
fn main_unjudged<'r, 'a>(processes: &'r [ProcessReport<'a>]) -> Option<&'r ProcessReport<'a>> {
    let peak = |it: &ProcessReport| {
        it.process.resources.iter().map(|resource| resource.totals.peak_bytes.0).max().unwrap_or(0)
    };
    let all = || processes.iter().filter(|it| it.growth.unjudged != Some(Unjudged::Replaced));
    let longest = all().map(|it| it.process.seconds()).fold(0.0, f64::max);
    let judged = all().filter(|it| it.growth.unjudged.is_none()).map(peak).max();
    let is_lasting = |it: &&ProcessReport| it.process.seconds() >= longest / 2.0;
    let may_be_main =
        |it: &&ProcessReport| is_lasting(it) || (judged < Some(TRIFLE) && peak(it) >= TRIFLE);
    let unjudged = all().filter(|it| it.growth.unjudged.is_some());
    let main = unjudged.filter(may_be_main).max_by_key(|it| peak(it));
    match judged {
        Some(judged) => main.filter(|it| peak(it) / 4 > judged),
        None => main.or(processes.last()),
    }
}
