//! The `memory` view in JSON (see `docs/memory.md`).

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use wire::Bytes;

use crate::analyse::ProcessReport;
use crate::analyse::memory::{self, Line, Sampled, Trends};
use crate::capture::{Allocator, Part};

#[derive(Serialize, JsonSchema)]
pub(super) struct Memory<'a> {
    sampled: bool,
    missing_reason: Option<&'a str>,
    #[serde(flatten)]
    samples: Option<Samples<'a>>,
    tracked: IndexMap<&'a str, Vec<Point>>,
}

#[derive(Serialize, JsonSchema)]
struct Samples<'a> {
    peak_bytes: Bytes,
    allocator: Allocator,
    has_unknown_blocks: bool,
    java_heap_limit_bytes: Option<Bytes>,
    judged: bool,
    bytes_per_second: Option<f64>,
    growing_parts: IndexMap<Part, f64>,
    cgroup: Option<Cgroup<'a>>,
    samples: Vec<Sample>,
    splits: Vec<Split>,
}

#[derive(Serialize, JsonSchema)]
struct Cgroup<'a> {
    path: &'a str,
    limit_bytes: Option<Bytes>,
    used_bytes: Bytes,
    cache_bytes: Bytes,
    bytes_per_second: Option<f64>,
    seconds_to_limit: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "MemorySample")]
struct Sample {
    seconds: f64,
    resident_bytes: u64,
    swap_bytes: u64,
    threads: u64,
}

#[derive(Serialize, JsonSchema)]
struct Split {
    seconds: f64,
    resident_bytes: u64,
    parts: IndexMap<Part, u64>,
}

#[derive(Serialize, JsonSchema)]
struct Point {
    seconds: f64,
    bytes: u64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "GrowingPart")]
pub(super) struct Finding {
    part: Part,
    bytes_per_second: f64,
    advice: String,
}

pub(super) fn finding(finding: &memory::Finding) -> Finding {
    Finding { part: finding.part, bytes_per_second: finding.rate, advice: finding.advice.join(" ") }
}

pub(super) fn memory<'a>(process: &ProcessReport<'a>) -> Memory<'a> {
    let memory = process.memory();
    let points =
        |line: Line| line.points.iter().map(|&(seconds, bytes)| Point { seconds, bytes }).collect();
    Memory {
        sampled: memory.sampled.is_some(),
        missing_reason: memory.missing,
        samples: memory.sampled.map(|sampled| samples(sampled, &process.resident)),
        tracked: process.tracked().into_iter().map(|(name, line)| (name, points(line))).collect(),
    }
}

fn samples<'a>(sampled: Sampled<'a>, trends: &Trends) -> Samples<'a> {
    let samples =
        sampled.resident.points.iter().enumerate().map(|(index, &(seconds, resident_bytes))| {
            let [swap_bytes, threads] =
                [&sampled.swap, &sampled.threads].map(|line| line.points[index].1);
            Sample { seconds, resident_bytes, swap_bytes, threads }
        });
    let splits = sampled.split.iter().flat_map(|split| {
        split.whole.points.iter().enumerate().map(|(index, &(seconds, resident_bytes))| {
            let parts = split.parts.iter().map(|(part, line)| (*part, line.points[index].1));
            Split { seconds, resident_bytes, parts: parts.collect() }
        })
    });
    Samples {
        peak_bytes: sampled.peak,
        allocator: sampled.allocator,
        has_unknown_blocks: sampled.has_unknown_blocks,
        java_heap_limit_bytes: sampled.java_heap_limit,
        judged: trends.is_judged,
        bytes_per_second: trends.whole,
        growing_parts: trends.parts.iter().copied().collect(),
        cgroup: sampled.cgroup.map(|cgroup| Cgroup {
            path: cgroup.path,
            limit_bytes: cgroup.limit,
            used_bytes: cgroup.used,
            cache_bytes: cgroup.cache,
            bytes_per_second: trends.forecast.map(|forecast| forecast.rate),
            seconds_to_limit: trends.forecast.map(|forecast| forecast.seconds),
        }),
        samples: samples.collect(),
        splits: splits.collect(),
    }
}
