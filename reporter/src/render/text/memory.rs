//! The `memory` view as text, and the note on resident memory that grows while no site does.

use std::io;

use wire::Bytes;

use super::{AMOUNT, Page, STRONG, WARNING};
use crate::analyse::memory::{Cgroup, Forecast, Line, Memory};
use crate::analyse::{ProcessReport, View};
use crate::render::growth::rate;
use crate::render::names::{self, clip};
use crate::render::sparkline::sparkline_between;
use crate::render::table::{Column, Table};
use crate::render::units::{duration, number, size};
use crate::text::printable;

const WIDTH: usize = 24;
/// A smaller change does not fill a sparkline's height.
const LEAST_HEIGHT: u64 = 1 << 20;

/// Pages are no exact size of anything, so they are never given in bytes.
fn pages(bytes: u64) -> String {
    match bytes {
        0 => "0".into(),
        1..100_000 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        _ => size(Bytes(bytes)),
    }
}

fn table(memory: &Memory, process: &ProcessReport) -> Table {
    let (trends, seconds) = (&process.resident, process.process.seconds());
    let span = format!("over {}", duration(seconds));
    let grows = trends.whole.is_some();
    let first = if memory.sampled.is_some() { "first" } else { "" };
    let amounts = [first, "peak", "last", if grows { "grows by" } else { "" }].map(Column::Right);
    let mut table = Table::new([Column::Left(""), Column::Left(&span)].into_iter().chain(amounts));
    let mut row =
        |name: &str, line: &Line, height: u64, amounts: [String; 3], grows: Option<f64>| {
            let top = line.most().max(line.least().saturating_add(height));
            let curve = sparkline_between(&line.stretches(WIDTH, seconds), line.least(), top);
            let curve = if line.points.len() > 1 { curve } else { String::new() };
            table.row([name.into(), curve].into_iter().chain(amounts).chain(grows.map(rate)));
        };
    let amounts = |line: &Line| [line.first(), line.peak, line.last()];
    if let Some(sampled) = &memory.sampled {
        let whole = sampled.split.as_ref().map_or(&sampled.resident, |split| &split.whole);
        // On one scale, it shows which part gives the whole its shape.
        let height = (whole.most() - whole.least()).max(LEAST_HEIGHT);
        row("resident", whole, height, amounts(whole).map(pages), trends.whole);
        let parts = sampled.split.iter().flat_map(|split| &split.parts);
        for (part, line) in parts.filter(|(_, line)| line.most() > 0) {
            let name = names::part(*part, sampled.allocator, sampled.has_unknown_blocks);
            row(
                &format!("  {name}"),
                line,
                height,
                amounts(line).map(pages),
                trends.rate_of(*part),
            );
        }
        if sampled.swap.most() > 0 {
            row("in swap", &sampled.swap, height, amounts(&sampled.swap).map(pages), None);
        }
        if sampled.threads.most() > 1 {
            row(
                "threads",
                &sampled.threads,
                sampled.threads.most() / 2,
                amounts(&sampled.threads).map(number),
                None,
            );
        }
    }
    for (name, line) in &process.tracked() {
        let amounts = [String::new(), size(Bytes(line.peak)), size(Bytes(line.last()))];
        row(&format!("tracked: {}", clip(name, 30)), line, line.most() / 8, amounts, None);
    }
    table
}

impl Page<'_, '_> {
    pub(super) fn memory(&mut self, process: &ProcessReport) -> io::Result<()> {
        let (memory, trends) = (process.memory(), &process.resident);
        let missing = memory.missing.map(printable);
        let title = match &memory.sampled {
            None => format!(
                "only the tracked bytes are known, since {}",
                missing.as_deref().unwrap_or("")
            ),
            Some(sampled) => format!(
                "{} resident at the last sample, peak {}; {}",
                self.paint(AMOUNT, pages(sampled.resident.last())),
                pages(sampled.peak.0),
                match trends.whole {
                    Some(whole) => format!("it grows by {}", self.paint(AMOUNT, rate(whole))),
                    None if trends.is_judged =>
                        format!("no lasting growth of {} or more", pages(trends.least.0)),
                    None => "too few samples, or too short a run, to tell whether it grows".into(),
                }
            ),
        };
        self.paragraph(format_args!("{}: {title}", self.paint(STRONG, "memory")))?;
        self.table(&table(&memory, process))?;
        let Some(sampled) = &memory.sampled else { return Ok(()) };
        if let Some(missing) = missing {
            writeln!(self.out, "  Not all parts are told apart, since {missing}.")?;
        }
        if let Some(limit) = sampled.java_heap_limit {
            writeln!(self.out, "The Java heap may grow to {}.", size(limit))?;
        }
        sampled.cgroup.iter().try_for_each(|cgroup| self.cgroup(cgroup, trends.forecast))?;
        self.resident_growth(process, true)
    }

    fn cgroup(&mut self, cgroup: &Cgroup, forecast: Option<Forecast>) -> io::Result<()> {
        let (path, used, cache) =
            (printable(cgroup.path), pages(cgroup.used.0), pages(cgroup.cache.0));
        let limit = cgroup
            .limit
            .map_or("has no limit".into(), |limit| format!("is limited to {}", size(limit)));
        writeln!(self.out, "cgroup {path} {limit}, and uses {used} beside {cache} of cache.")?;
        let Some(Forecast { rate: pace, seconds }) = forecast else { return Ok(()) };
        let line = format!("At {}, it reaches its limit in {}.", rate(pace), duration(seconds));
        let line = self.paint(WARNING, line);
        writeln!(self.out, "{line}")
    }

    /// What a report without the view says of it.
    pub(super) fn memory_note(
        &mut self,
        process: &ProcessReport,
        views: &[View],
    ) -> io::Result<()> {
        if views.contains(&View::Memory) { Ok(()) } else { self.resident_growth(process, false) }
    }

    /// What grows that no site explains, if anything does.
    fn resident_growth(&mut self, process: &ProcessReport, has_view: bool) -> io::Result<()> {
        let trends = &process.resident;
        let findings = Vec::from_iter(trends.shown(has_view));
        let (Some(kept), Some(whole), [_, ..]) =
            (&process.process.memory, trends.whole, &findings[..])
        else {
            return Ok(());
        };
        let sites = match trends.sites {
            Some(sites) => format!("and the sites that grow explain only {}", rate(sites)),
            None => "and no site does".into(),
        };
        let hint = if has_view { "" } else { " (--view memory shows more)" };
        self.paragraph(format_args!(
            "Resident memory grows by {}, {sites}{hint}:",
            self.paint(AMOUNT, rate(whole))
        ))?;
        for finding in findings {
            let name = names::part(finding.part, kept.allocator, kept.has_unknown_blocks);
            writeln!(self.out, "  {name}: {}", rate(finding.rate))?;
            finding.advice.iter().try_for_each(|line| writeln!(self.out, "    {line}"))?;
        }
        Ok(())
    }
}
