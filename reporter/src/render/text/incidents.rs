//! Findings, counters, and what `lookup` has found.

use std::io;

use super::{AMOUNT, Page, WARNING};
use crate::analyse::{Lookup, ProcessReport, Report};
use crate::capture::Gauge;
use crate::render::incidents::{Passage, fate, headline, history, passages, position};
use crate::render::units::{count, size};
use crate::text::printable;

impl<'r> Page<'_, 'r> {
    pub(super) fn incidents(&mut self, report: &Report<'r>) -> io::Result<()> {
        let (mut room, mut rest) = (self.limit(self.style.top), report.incident_count());
        for process in &report.processes {
            for (rank, incident) in (1..).zip(process.incidents().take(room)) {
                if rank == 1 {
                    let test =
                        process.capture.test.as_ref().map(|test| format!("{}: ", printable(test)));
                    let (title, who) =
                        (self.paint(WARNING, "findings"), self.title(process.process));
                    self.paragraph(format_args!(
                        "dripline: {title} in {}{who}",
                        test.unwrap_or_default()
                    ))?;
                }
                let line = self.paint(AMOUNT, headline(incident));
                self.paragraph(format_args!("{rank}. {line}"))?;
                self.passages(process, passages(incident, process.process))?;
                (room, rest) = (room - 1, rest.saturating_sub(incident.count));
            }
        }
        if rest > 0 {
            let hint = if room == 0 { " (--top 0 shows those that were kept)" } else { "" };
            self.paragraph(format_args!("… and {}{hint}", count(rest, "more finding")))?;
        }
        let all = report.processes.iter().flat_map(ProcessReport::all_incidents);
        let accepted =
            all.filter_map(|(it, rule)| rule.map(|_| it.count)).fold(0, u64::saturating_add);
        if accepted > 0 {
            self.paragraph(format_args!("{} suppressed", count(accepted, "finding")))?;
        }
        Ok(())
    }

    fn passages(&mut self, process: &ProcessReport<'r>, all: Vec<Passage>) -> io::Result<()> {
        all.into_iter().try_for_each(|(heading, stack)| {
            writeln!(self.out, "   {}", printable(&heading))?;
            stack.map_or(Ok(()), |stack| self.stack(&Vec::from_iter(process.frames_of(stack)), ""))
        })
    }

    /// Unless they would only repeat the heap's line.
    pub(super) fn counters(&mut self, process: &ProcessReport) -> io::Result<()> {
        let (all, heap) = (&process.process.gauges, process.process.resources.first());
        let is_heaps = |gauge: &Gauge| {
            gauge.limit_bytes.is_none()
                && (process.process.is_tensors_only
                    || heap.is_some_and(|it| it.totals.peak_bytes == gauge.peak_bytes))
        };
        if all.len() <= 1 && all.iter().all(is_heaps) {
            return Ok(());
        }
        self.paragraph("counters:")?;
        all.iter().try_for_each(|Gauge { name, live_bytes, peak_bytes, limit_bytes }| {
            let limit =
                limit_bytes.map(|limit| format!(", limit {}", size(limit))).unwrap_or_default();
            let (live, peak) = (self.paint(AMOUNT, size(*live_bytes)), size(*peak_bytes));
            writeln!(self.out, "  {}: {live} alive, peak {peak}{limit}", printable(name))
        })
    }

    pub(super) fn lookup(
        &mut self,
        Lookup { address, holders, .. }: &Lookup<'_, 'r>,
    ) -> io::Result<()> {
        const AGO: &str = "before the end";
        if holders.is_empty() {
            return self.paragraph(format_args!(
                "No tracked resource holds {:#x}, and none in the history of frees has held it.",
                address.0
            ));
        }
        let (shown, rest) = holders.split_at(holders.len().min(self.limit(self.style.top)));
        for (process, life) in shown {
            let (end, who) = (process.process.ended, self.title(process.process));
            let what = self.paint(AMOUNT, position(*address, life));
            let fate = if life.died.is_some() {
                fate(life, end, AGO)
            } else {
                ", alive at the end".into()
            };
            self.paragraph(format_args!(
                "{who}: {:#x} is {what} at {:#x}{fate}",
                address.0, life.address.0
            ))?;
            self.passages(process, history(life, process.process, end, AGO))?;
        }
        match rest.len() as u64 {
            0 => Ok(()),
            rest => self.paragraph(format_args!(
                "… and {} (--top 0 shows all)",
                count(rest, "more resource")
            )),
        }
    }
}
