//! The JSON report (see `docs/formats.md`). Fields may be added; none may go or change its meaning.

use std::fmt::Display;
use std::io::{self, Write};

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use wire::Bytes;

use crate::analyse::{self, Label, ProcessReport, Report};
use crate::capture::{Ending, StackCheck, Totals};

const SCHEMA: u32 = 1;

/// A list that is made as it is written: all frames of all sites may not fit in memory.
struct Lazy<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Lazy<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

fn as_text<S: Serializer>(value: &impl Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

#[derive(Serialize)]
struct Document<'a, P> {
    schema: u32,
    complete: bool,
    incomplete_reasons: &'a [&'a str],
    #[serde(skip_serializing_if = "Option::is_none")]
    stack_check: Option<&'a StackCheck>,
    processes: P,
}

#[derive(Serialize)]
struct Process<'a, S> {
    pid: u32,
    parent_pid: u32,
    command: &'a [String],
    end: Ending,
    seconds: f64,
    totals: IndexMap<&'a str, Totals>,
    sites: S,
    growth: [(); 0],
    findings: [(); 0],
}

#[derive(Serialize)]
struct Site<'a, F> {
    id: String,
    resource: &'a str,
    kind: &'static str,
    blocks: u64,
    bytes: Bytes,
    suppressed: bool,
    op: Option<&'a str>,
    owner: &'static str,
    frames: F,
    samples: Vec<Sample>,
}

#[derive(Serialize)]
struct Frame<'a> {
    #[serde(serialize_with = "as_text")]
    function: Label<'a>,
    file: Option<&'a str>,
    line: Option<u32>,
    module: Option<&'a str>,
    offset: Option<String>,
    inlined: bool,
    language: &'static str,
}

#[derive(Serialize)]
struct Sample {
    address: String,
    bytes: Bytes,
    age_seconds: f64,
    thread: u32,
}

pub(super) fn render(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let document = Document {
        schema: SCHEMA,
        complete: report.incomplete_reasons.is_empty(),
        incomplete_reasons: &report.incomplete_reasons,
        stack_check: report.stack_check.as_ref(),
        processes: Lazy(|| report.processes.iter().map(process)),
    };
    let mut out = io::BufWriter::new(out);
    serde_json::to_writer_pretty(&mut out, &document)?;
    writeln!(out)?;
    out.flush()
}

fn process<'a>(report: &'a ProcessReport) -> impl Serialize + 'a {
    let process = report.process;
    Process {
        pid: process.pid,
        parent_pid: process.parent_pid,
        command: &process.command,
        end: process.ending,
        seconds: process.seconds(),
        totals: process
            .resources
            .iter()
            .map(|resource| (resource.name.as_str(), resource.totals))
            .collect(),
        sites: Lazy(move || report.sites.iter().map(move |each| site(report, each))),
        growth: [],
        findings: [],
    }
}

fn site<'a>(report: &'a ProcessReport, site: &'a analyse::Site) -> impl Serialize + 'a {
    let samples = site.samples.iter().map(|sample| Sample {
        address: format!("{:#x}", sample.address.0),
        bytes: sample.bytes,
        age_seconds: sample.age_seconds,
        thread: sample.thread,
    });
    Site {
        id: site.id.to_string(),
        resource: site.resource,
        kind: "unscanned",
        blocks: site.blocks,
        bytes: site.bytes,
        suppressed: false,
        op: None,
        owner: "native",
        frames: Lazy(move || report.frames(site).map(frame)),
        samples: samples.collect(),
    }
}

fn frame(frame: analyse::Frame) -> Frame {
    Frame {
        function: frame.label,
        file: frame.file,
        line: frame.line,
        module: frame.code.map(|(module, _)| module.path.as_str()),
        offset: frame.code.map(|(_, offset)| format!("{offset:#x}")),
        inlined: frame.is_inlined,
        language: "native",
    }
}
