//! Metrics in Prometheus's text format. The processes of one program are added up, and the series are
//! bounded in number, so that neither a server's workers nor its stacks can flood a database.

use std::cmp::Reverse;
use std::fmt::Display;
use std::io::{self, Write};

use indexmap::IndexMap;

use super::{Style, names};
use crate::analyse::{Extent, Merged, ProcessReport, Report, callers, telling};
use crate::text::printable;

/// The lesser ones stand together under [`OTHER`].
const MOST_PROGRAMS: usize = 20;
const MOST_PARTS: usize = 30;
/// Whatever `--top` says.
const MOST_SITES: usize = 100;
const OTHER: &str = "[other]";
const LABEL_CHARACTERS: usize = 200;

/// Each is a gauge.
const METRICS: [(&str, &str); 9] = [
    ("live_bytes", "Bytes that are alive, by kind of resource, owner and library."),
    ("live_blocks", "The same as a count."),
    ("site_growth_bytes_per_second", "How fast the floor rises of the sites that grow the most."),
    ("site_live_bytes", "Bytes that are alive of those sites, and of the largest."),
    ("resident_bytes", "Resident memory, as last sampled."),
    ("processes", "Processes that are tracked."),
    ("paused_processes", "Those of them whose new resources are not tracked."),
    ("sample_interval_bytes", "The interval of the heap's sample, or 0 if the figures are exact."),
    ("complete", "0 if dripline knows of anything that it missed."),
];

/// The lines of each metric.
#[derive(Default)]
struct Lines(IndexMap<&'static str, Vec<String>>);

impl Lines {
    fn add(&mut self, metric: &'static str, labels: &[(&str, &str)], value: impl Display) {
        let label = |&(name, text): &(&str, &str)| {
            let text = names::clip(&printable(text), LABEL_CHARACTERS);
            format!("{name}=\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
        };
        let labels = Vec::from_iter(labels.iter().map(label)).join(",");
        let labels = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
        self.0.entry(metric).or_default().push(format!("dripline_{metric}{labels} {value}"));
    }
}

pub(super) fn render(report: &Report, style: &Style, out: &mut dyn Write) -> io::Result<()> {
    let mut lines = Lines::default();
    let sites = if style.top == 0 { MOST_SITES } else { style.top.min(MOST_SITES) };
    for (program, processes) in programs(report) {
        add_parts(program, &processes, &mut lines);
        add_sites(program, &processes, sites, &mut lines);
        let (labels, each) = ([("program", program)], || processes.iter().map(|it| it.process));
        let resident =
            processes.iter().filter_map(|it| Some(it.memory().sampled?.resident.points.last()?.1));
        resident
            .reduce(u64::saturating_add)
            .inspect(|bytes| lines.add("resident_bytes", &labels, bytes));
        lines.add("processes", &labels, processes.len());
        lines.add("paused_processes", &labels, each().filter(|it| it.is_paused()).count());
        let interval = each().filter_map(|it| Some(it.sampling?.interval.0)).max();
        lines.add("sample_interval_bytes", &labels, interval.unwrap_or(0));
    }
    lines.add("complete", &[], u8::from(report.incomplete_reasons.is_empty()));
    METRICS.into_iter().try_for_each(|(metric, help)| {
        writeln!(out, "# HELP dripline_{metric} {help}\n# TYPE dripline_{metric} gauge")?;
        lines.0.get(metric).into_iter().flatten().try_for_each(|line| writeln!(out, "{line}"))
    })
}

/// Those that hold the most come first.
fn programs<'r, 'a>(report: &'r Report<'a>) -> IndexMap<&'a str, Vec<&'r ProcessReport<'a>>> {
    let mut programs = IndexMap::<_, Vec<_>>::new();
    report
        .lasting()
        .for_each(|each| programs.entry(each.process.program()).or_default().push(each));
    programs
        .sort_by_cached_key(|_, all| Reverse(all.iter().map(|it| it.held()).sum::<Extent>().bytes));
    for (_, mut processes) in programs.split_off(programs.len().min(MOST_PROGRAMS)) {
        programs.entry(OTHER).or_default().append(&mut processes);
    }
    programs
}

fn add_parts(program: &str, processes: &[&ProcessReport], lines: &mut Lines) {
    let mut parts = IndexMap::<_, Extent>::new();
    for (process, site) in
        processes.iter().flat_map(|each| each.sites.iter().map(move |site| (each, site)))
    {
        let library = names::clip(&process.library(site), LABEL_CHARACTERS / 8 * 3);
        parts.entry((site.resource, site.owner, library)).or_default().add(site.blocks, site.bytes);
    }
    parts.sort_by_key(|_, part| Reverse(part.bytes));
    for ((resource, owner, _), part) in parts.split_off(parts.len().min(MOST_PARTS)) {
        parts.entry((resource, owner, OTHER.into())).or_default().add(part.blocks, part.bytes);
    }
    for ((resource, owner, library), part) in &parts {
        let labels = [
            ("program", program),
            ("resource", resource),
            ("owner", owner.name()),
            ("library", library),
        ];
        lines.add("live_bytes", &labels, part.bytes.0);
        lines.add("live_blocks", &labels, part.blocks);
    }
}

fn add_sites(program: &str, processes: &[&ProcessReport], most: usize, lines: &mut Lines) {
    let mut sites = Merged::of(processes.iter().copied());
    let growing = sites.partition_point(|site| site.bytes_per_second > 0.0).min(most);
    sites[growing..].sort_by_key(|site| Reverse(site.alive.bytes));
    for (index, merged) in sites.iter().take(growing + most).enumerate() {
        let (process, site) = (merged.first().process, merged.first().site);
        let frames = Vec::from_iter(process.frames(site));
        let function =
            telling(callers(&frames)).map(|frame| names::function(&frame.label.to_string()));
        let labels = [
            ("program", program),
            ("resource", site.resource),
            ("site", &site.id.to_string()),
            ("function", &function.unwrap_or_default()),
            ("op", site.op.unwrap_or_default()),
        ];
        lines.add("site_live_bytes", &labels, merged.alive.bytes.0);
        if index < growing {
            lines.add("site_growth_bytes_per_second", &labels, merged.bytes_per_second.round());
        }
    }
}
