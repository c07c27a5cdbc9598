//! A report as CI sees it: tests, each with its leaks and with what was not seen of it.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::{names, text::ending};
use crate::analyse::{
    Finding, Frame, Link, Outcome, ProcessReport, Report, Site, Standing, Verdict,
};
use crate::capture::{Capture, Ending, Incident, Kind, Process, Scan};
use crate::suppress::Source;
use crate::text::command_line;

/// The name of the test that takes what belongs to no other.
const WHOLE_RUN: &str = "dripline";

pub(super) struct Suite<'r, 'a> {
    pub(super) report: &'r Report<'a>,
    pub(super) tests: Vec<Test<'r, 'a>>,
}

/// The captures of one name.
#[derive(Default)]
pub(super) struct Test<'r, 'a> {
    pub(super) name: String,
    pub(super) seconds: f64,
    /// Those that fail first, and then the largest.
    pub(super) leaks: Vec<Leak<'r, 'a>>,
    /// Those that fail first.
    pub(super) growth: Vec<Growing<'r, 'a>>,
    pub(super) findings: Vec<Misused<'r, 'a>>,
    /// Whether those fail it.
    pub(super) fails_on_findings: bool,
    /// Why it cannot pass, even without leaks.
    pub(super) errors: Vec<String>,
    /// What was not seen, with the user's consent.
    pub(super) waived: Vec<&'r str>,
}

/// A site, with the indirect ones that it holds.
#[derive(Clone, Copy)]
pub(super) struct Leak<'r, 'a> {
    pub(super) process: &'r ProcessReport<'a>,
    pub(super) site: &'r Site<'a>,
    pub(super) fails: bool,
}

/// A site that keeps growing. Only a gate makes it fail.
#[derive(Clone, Copy)]
pub(super) struct Growing<'r, 'a> {
    pub(super) process: &'r ProcessReport<'a>,
    pub(super) finding: &'r Finding<'a>,
}

#[derive(Clone, Copy)]
pub(super) struct Misused<'r, 'a> {
    pub(super) process: &'r ProcessReport<'a>,
    pub(super) incident: &'a Incident,
}

impl Growing<'_, '_> {
    pub(super) fn fails(&self) -> bool {
        self.finding.standing.fails()
    }
}

impl<'r, 'a> Suite<'r, 'a> {
    pub(super) fn of(report: &'r Report<'a>) -> Self {
        let mut tests = Tests::default();
        let mut processes = report.processes.iter().peekable();
        for capture in report.captures {
            let test = tests.named(name(capture));
            test.seconds += capture.processes.iter().map(Process::seconds).fold(0.0, f64::max);
            while let Some(process) = processes.next_if(|it| std::ptr::eq(it.capture, capture)) {
                test.leaks.extend(leaks(process, report));
                let findings = process.growth.findings.iter();
                test.growth.extend(findings.map(|finding| Growing { process, finding }));
                test.findings
                    .extend(process.incidents().map(|incident| Misused { process, incident }));
            }
            if report.verdict.is_none() {
                test.errors.extend(unseen(capture));
            }
        }
        if let Some(verdict) = &report.verdict {
            tests.add_gaps(verdict, report.captures);
            tests.add_failed_commands(verdict, report.captures);
        }
        let mut tests = Vec::from_iter(tests.0.into_values());
        for test in &mut tests {
            test.fails_on_findings = report.fails_on_findings();
            test.growth.sort_by_key(|it| (!it.fails(), it.finding.suppressed_by.is_some()));
            test.leaks.sort_by_key(|leak| {
                let bytes = leak.site.bytes.0.saturating_add(leak.site.indirect().bytes.0);
                (!leak.fails, leak.is_suppressed(), leak.site.rank(), Reverse(bytes))
            });
        }
        Self { report, tests }
    }
}

#[derive(Default)]
struct Tests<'r, 'a>(IndexMap<String, Test<'r, 'a>>);

impl<'r, 'a> Tests<'r, 'a> {
    fn named(&mut self, name: String) -> &mut Test<'r, 'a> {
        let name = if name.is_empty() { WHOLE_RUN.into() } else { name };
        self.0.entry(name).or_insert_with_key(|name| Test { name: name.clone(), ..Test::default() })
    }

    fn add_gaps(&mut self, verdict: &'r Verdict, captures: &[Capture]) {
        for gap in &verdict.gaps {
            let test = self.named(gap.test.clone().unwrap_or_else(|| only_name(captures)));
            if gap.is_waived {
                test.waived.push(&gap.reason);
            } else {
                test.errors.push(gap.reason.clone());
            }
        }
    }

    fn add_failed_commands(&mut self, verdict: &Verdict, captures: &[Capture]) {
        let Outcome::CommandFailed(how) = verdict.outcome else { return };
        let has_failed = |process: &Process| {
            process.is_command() && process.ending != Ending::Exited { status: 0 }
        };
        let mut failed = Vec::from_iter(captures.iter().filter_map(|capture| {
            Some((name(capture), capture.processes.iter().find(|each| has_failed(each))?.ending))
        }));
        // A command that could not be tracked is in no capture.
        if failed.is_empty() {
            failed.push((only_name(captures), how));
        }
        for (name, how) in failed {
            self.named(name).errors.insert(0, format!("the command {}", ending(how)));
        }
    }
}

impl<'r, 'a> Test<'r, 'a> {
    pub(super) fn failures(&self) -> &[Leak<'r, 'a>] {
        &self.leaks[..self.leaks.partition_point(|leak| leak.fails)]
    }

    /// What fails of it, and the rest.
    pub(super) fn split_growth(&self) -> (&[Growing<'r, 'a>], &[Growing<'r, 'a>]) {
        self.growth.split_at(self.growth.partition_point(Growing::fails))
    }

    /// The same of its findings.
    pub(super) fn split_findings(&self) -> (&[Misused<'r, 'a>], &[Misused<'r, 'a>]) {
        self.findings.split_at(if self.fails_on_findings { self.findings.len() } else { 0 })
    }

    pub(super) fn has_failed(&self) -> bool {
        !(self.failures().is_empty()
            && self.split_growth().0.is_empty()
            && self.split_findings().0.is_empty())
    }

    /// The leaks that a baseline, a threshold or a suppression lets pass, or that only a cleaner freed.
    pub(super) fn accepted(&self) -> &[Leak<'r, 'a>] {
        &self.leaks[self.failures().len()..]
    }
}

impl<'r, 'a> Leak<'r, 'a> {
    pub(super) fn is_suppressed(&self) -> bool {
        self.site.suppressed_by.is_some() && !self.fails
    }

    /// Those of its own site, or of one that it holds.
    pub(super) fn frames(&self, site: &Site) -> Vec<Frame<'a>> {
        self.process.frames(site).collect()
    }

    /// The indirect sites under it, each with the part that it holds.
    pub(super) fn held(&self) -> impl Iterator<Item = (&'r Site<'a>, &'r Link)> + use<'r, 'a> {
        let sites = &self.process.sites;
        self.site.held.iter().map(|link| (&sites[link.site], link))
    }
}

/// The name of its test, or else its command.
fn name(capture: &Capture) -> String {
    let first = capture.processes.iter().find(|process| !process.is_child);
    let command = || {
        let process = first.or(capture.processes.first())?;
        Some(names::clip(&command_line(&process.command), 200))
    };
    let untracked = || capture.incomplete_programs.values().flatten().next().cloned();
    capture.test.clone().or_else(command).or_else(untracked).unwrap_or_default()
}

fn only_name(captures: &[Capture]) -> String {
    if let [only] = captures { name(only) } else { WHOLE_RUN.into() }
}

/// What keeps a capture from passing where no gate has judged it.
pub(super) fn unseen(capture: &Capture) -> impl Iterator<Item = String> {
    let unscanned = capture.processes.iter().filter_map(|process| match &process.scan {
        Scan::Missing(why) => {
            Some(format!("{} (pid {}) was not scanned: {why}", process.program(), process.pid))
        }
        Scan::Done => None,
    });
    capture.incomplete_reasons.iter().cloned().chain(unscanned)
}

/// The sites that count, or would but for a baseline or a suppression of the user's, and those that
/// were never closed.
fn leaks<'r, 'a>(
    process: &'r ProcessReport<'a>,
    report: &'r Report<'a>,
) -> impl Iterator<Item = Leak<'r, 'a>> {
    let verdict = report.verdict.as_ref();
    let counts =
        move |site: &Site| verdict.map_or(site.kind.is_lost(), |it| site.is_of(&it.fail_on));
    let fails = move |site: &Site| match verdict {
        Some(_) => site.standing.fails(),
        None => site.is_leak(),
    };
    let is_never_closed = |site: &Site| site.kind == Kind::NeverClosed && site.is_programs();
    let is_listed = move |site: &Site| match site.suppressed_by {
        Some(rule) => counts(site) && report.rules[rule].source != Source::BuiltIn,
        None => counts(site) || site.standing != Standing::Fine || is_never_closed(site),
    };
    let linked = |links: &'r [Link]| links.iter().map(|link| &process.sites[link.site]);
    // An old leak is not to blame for what a new one adds to an indirect site that they share.
    let fails_alone = move |held: &'r Site| fails(held) && !linked(&held.holders).any(fails);
    process.judged().filter(|site| site.holders.is_empty()).filter_map(move |site| {
        let fails = fails(site) || linked(&site.held).any(fails_alone);
        let is_shown = is_listed(site) || linked(&site.held).any(is_listed);
        is_shown.then_some(Leak { process, site, fails })
    })
}
