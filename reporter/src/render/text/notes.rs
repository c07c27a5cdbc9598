//! How a report ends: unused suppressions, what was not seen, and the gate's verdict.

use std::io;

use indexmap::IndexSet;

use super::{LISTED, Page, STRONG, SUCCESS, WARNING, ending};
use crate::analyse::{Outcome, Report, Verdict};
use crate::render::filter::Notice;
use crate::render::tensors::library_notes;
use crate::render::units::{count, number};
use crate::text::printable;

impl Page<'_, '_> {
    /// The start of a filtered report.
    pub(super) fn filter(&mut self, notice: Option<Notice>) -> io::Result<()> {
        let Some(notice) = notice else { return Ok(()) };
        let title = self.paint(STRONG, "dripline: filtered by");
        self.paragraph(format_args!("{title} {}", printable(&notice.flags())))?;
        self.list(&notice.notes, "note", |_, note| printable(note).into())
    }

    pub(super) fn runtimes_note(&mut self, reports: &[&Report]) -> io::Result<()> {
        let lines = IndexSet::<_>::from_iter(reports.iter().flat_map(|it| it.unwalked_runtimes()));
        lines.iter().take(self.limit(LISTED)).try_for_each(|line| {
            self.paragraph(format_args!("dripline: native stacks only: {}", printable(line)))
        })
    }

    pub(super) fn notes(&mut self, report: &Report) -> io::Result<()> {
        self.runtimes_note(&[report])?;
        self.note("Tensor libraries:", &library_notes(report), "note")?;
        if let Some(check) = &report.stack_check {
            let (compared, different) = (count(check.compared, "stack"), number(check.different));
            self.paragraph(format_args!(
                "Stack check: {compared} compared with libgcc's, {different} different."
            ))?;
            check
                .examples
                .iter()
                .try_for_each(|example| writeln!(self.out, "  {}", printable(example)))?;
        }
        let unused = report.unused_rules().map(|rule| format!("{}: {}", rule.source, rule.name));
        self.note("Suppressions that matched nothing:", &Vec::from_iter(unused), "suppression")?;
        self.note("Suppressions that were passed over:", &report.rule_problems, "line")?;
        self.undecided(report)?;
        let Some(verdict) = &report.verdict else {
            return self.incomplete(&report.incomplete_reasons);
        };
        self.note(
            "In the baseline, and gone (--prune-baseline removes them):",
            &verdict.gone,
            "site",
        )?;
        self.note("Not seen, and waived:", &verdict.gap_lines(true), "reason")?;
        self.incomplete(&verdict.gap_lines(false))?;
        let (word, reason) = self.verdict(verdict, report);
        let word =
            self.paint(if verdict.outcome == Outcome::Passed { SUCCESS } else { WARNING }, word);
        self.paragraph(format_args!("dripline: {word}: {reason}"))
    }

    pub(super) fn incomplete(&mut self, reasons: &[impl AsRef<str>]) -> io::Result<()> {
        self.note(&self.paint(WARNING, "dripline: this report is incomplete:"), reasons, "reason")
    }

    fn note(&mut self, title: &str, lines: &[impl AsRef<str>], noun: &str) -> io::Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        self.paragraph(title)?;
        self.list(lines, noun, |_, line| printable(line.as_ref()).into())
    }

    /// Its word, and the reason for that.
    pub(super) fn verdict(&self, verdict: &Verdict, report: &Report) -> (&'static str, String) {
        let kinds = Vec::from_iter(verdict.fail_on.iter().map(|kind| kind.name()));
        let kinds = match kinds.split_last() {
            Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
            _ => kinds.concat(),
        };
        let (counted, known) = (verdict.counted, verdict.known);
        let new = if known.sites > 0 { " beyond the baseline" } else { "" };
        let leaks = match counted.sites {
            0 => format!("no {kinds} leak{new}"),
            _ => format!("{} ({kinds}){new}", self.sum(counted, "leaked", "site")),
        };
        let leaks = (!verdict.fail_on.is_empty()).then_some(leaks);
        let growing = verdict.growth.map_or(0, |growth| growth.findings);
        let growth = verdict.growth.map(|_| match growing {
            0 => "no growth".into(),
            _ => format!("growth at {}", count(growing, "site")),
        });
        let misused = verdict.findings.unwrap_or(0);
        let findings = verdict.findings.map(|_| match misused {
            0 => "no finding".into(),
            _ => count(misused, "finding"),
        });
        // What was not found goes without saying, beside what was.
        let all = [(leaks, counted.sites), (growth, growing), (findings, misused)];
        let is_clean = all.iter().all(|&(_, amount)| amount == 0);
        let said =
            all.into_iter().filter_map(|(words, amount)| words.filter(|_| is_clean || amount > 0));
        let found = Vec::from_iter(said).join(" and ");
        let judged = verdict.growth.filter(|_| verdict.fail_on.is_empty());
        let usual = if verdict.fail_on.is_empty() {
            report.lasting().count() as u64
        } else {
            report.scanned()
        };
        let judged = judged.map_or(usual, |growth| growth.processes);
        let scope = match (judged, report.captures.len() as u64) {
            (processes, 1) => count(processes, "process"),
            (processes, captures) => {
                format!("{} of {}", count(processes, "process"), count(captures, "capture"))
            }
        };
        let needed = if verdict.growth.is_some() { "judged" } else { "scanned" };
        match verdict.outcome {
            Outcome::Passed if counted.sites > 0 => {
                ("PASSED", format!("{found}, within the thresholds"))
            }
            Outcome::Passed => ("PASSED", format!("{found} in {scope}")),
            Outcome::Leaks => ("FAILED", found),
            Outcome::Incomplete => (
                "NO VERDICT",
                format!(
                    "not all was tracked and {needed}; --allow-incomplete NAME waives a program"
                ),
            ),
            Outcome::CommandFailed(how) if !is_clean => {
                ("FAILED", format!("the command {}, and {found}", ending(how)))
            }
            Outcome::CommandFailed(how) => ("FAILED", format!("the command {}", ending(how))),
        }
    }
}
