//! The `windows` view: a line for each stretch of the run.

use std::io;

use wire::Bytes;

use super::views::nothing;
use super::{FAINT, Page};
use crate::analyse::{Cutting, Extent, ProcessReport, Query, View, Window, Windows};
use crate::render::sparkline::sparkline_between;
use crate::render::table::Column::{Left, Right};
use crate::render::table::Table;
use crate::render::units::{count, duration, number, percent, signed_size, size};

const LEGEND: [&str; 2] = [
    "still alive: born in the window, and not freed by the end. leak rate: that, for each second",
    "of the window. survives: its share of the bytes that the window allocated.",
];

impl<'r> Page<'_, 'r> {
    pub(super) fn windows(&mut self, process: &ProcessReport<'r>, query: &Query) -> io::Result<()> {
        let (analyse, mut has_table) = (|it| process.windows(it, query.windows), false);
        self.each_resource(process, View::Windows, analyse, |page, resource, windows| {
            let all = &windows.windows;
            if all.iter().all(|window| window.made.blocks == 0) {
                return page.heading(
                    resource,
                    View::Windows,
                    nothing(process, "no allocations seen"),
                );
            }
            let rates = Vec::from_iter(all.iter().map(|window| window.leak_rate() as u64));
            let curve = sparkline_between(&rates, 0, rates.iter().copied().max().unwrap_or(0));
            let (windows_count, span) =
                (count(all.len() as u64, "window"), duration(process.process.seconds()));
            let curve = if all.len() > 1 { format!("; leak rate {curve}") } else { String::new() };
            page.heading(
                resource,
                View::Windows,
                format_args!("{span} in {windows_count}{curve}"),
            )?;
            has_table = true;
            page.window_table(process, all)?;
            page.coarseness(&windows, query.windows)
        })?;
        for line in LEGEND.iter().filter(|_| has_table) {
            let line = self.paint(FAINT, line);
            writeln!(self.out, "  {line}")?;
        }
        Ok(())
    }

    fn window_table(&mut self, process: &ProcessReport<'r>, all: &[Window]) -> io::Result<()> {
        let titles = [
            "from",
            "to",
            "allocations",
            "frees",
            "net",
            "still alive",
            "blocks",
            "leak rate",
            "survives",
        ];
        let mut table = Table::new(titles.map(Right).into_iter().chain([Left("most from")]));
        let moment = clock(all);
        for window in all {
            let edges = [moment(window.from_seconds), moment(window.to_seconds)];
            if [window.made, window.freed, window.alive] == [Extent::default(); 3] {
                table.row(edges.into_iter().chain(["0".into(), "0".into()]));
                continue;
            }
            let Extent { blocks, bytes } = window.alive;
            let leader = window.leader().map(|(_, stack, _)| self.origin(process.frames_of(stack)));
            table.row(edges.into_iter().chain([
                number(window.made.blocks),
                number(window.freed.blocks),
                signed_size(window.net_bytes),
                size(bytes),
                number(blocks),
                format!("{}/s", size(Bytes(window.leak_rate().round() as u64))),
                window.surviving_share().map(percent).unwrap_or_default(),
                leader.unwrap_or_default(),
            ]));
        }
        let stacks = all.iter().map(|window| window.leader().map(|(_, stack, _)| stack));
        self.table_with_stacks(&table, stacks.map(|it| it.map(|it| process.frames_of(it))))
    }

    fn coarseness(&mut self, windows: &Windows, asked: Cutting) -> io::Result<()> {
        if !windows.is_coarse {
            return Ok(());
        }
        let how = match asked {
            Cutting::Count(count) if count > windows.windows.len() as u64 => {
                format!("there are fewer windows than {}", number(count))
            }
            Cutting::Count(_) => "the windows are only roughly even".into(),
            Cutting::Every(_) => "the windows have only roughly the length asked for".into(),
        };
        let step = duration(windows.step_seconds);
        writeln!(self.out, "  The capture knows this run in steps of up to {step}, so {how}.")
    }
}

/// Writes all edges in one unit, and with the digits that tell the usual window's apart.
fn clock(all: &[Window]) -> impl Fn(f64) -> String + use<> {
    let end = all.last().map_or(0.0, |last| last.to_seconds);
    let (unit, name) = match end {
        ..1.0 => (1e-3, "ms"),
        ..1_000.0 => (1.0, "s"),
        ..60_000.0 => (60.0, "min"),
        _ => (3_600.0, "h"),
    };
    let usual = end / all.len() as f64 / unit;
    let digits = (1.0 - usual.log10()).ceil().clamp(0.0, 3.0) as usize;
    move |seconds| format!("{:.digits$} {name}", seconds / unit)
}
