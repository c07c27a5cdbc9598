//! The `memory` view: resident memory over time and by part, beside the tracked bytes.

mod advice;
mod line;
mod verdict;

use wire::Bytes;

use super::ProcessReport;
use crate::capture::{self, Allocator, Ending, Part, Series, Slot, Total};
pub(crate) use line::Line;
pub(crate) use verdict::{Finding, Forecast, Trends};

pub(crate) struct Memory<'a> {
    /// A clause that says what is missing, and why.
    pub(crate) missing: Option<&'a str>,
    pub(crate) sampled: Option<Sampled<'a>>,
}

pub(crate) struct Sampled<'a> {
    /// The most that was resident, also between samples.
    pub(crate) peak: Bytes,
    pub(crate) allocator: Allocator,
    pub(crate) has_unknown_blocks: bool,
    pub(crate) java_heap_limit: Option<Bytes>,
    /// These three have their points at the same times.
    pub(crate) resident: Line,
    pub(crate) swap: Line,
    pub(crate) threads: Line,
    pub(crate) split: Option<Split>,
    pub(crate) cgroup: Option<Cgroup<'a>>,
}

/// At each of their points, the parts add up to the whole.
pub(crate) struct Split {
    pub(crate) whole: Line,
    pub(crate) parts: Vec<(Part, Line)>,
}

/// As it was last seen.
pub(crate) struct Cgroup<'a> {
    pub(crate) path: &'a str,
    pub(crate) limit: Option<Bytes>,
    /// What the kernel cannot reclaim, and what it can.
    pub(crate) used: Bytes,
    pub(crate) cache: Bytes,
}

/// Only a process that lives for fewer seconds can go without a sample by chance.
const BRIEF: f64 = 10.0;
const KIB: u64 = 1024;

fn seconds(millis: u64) -> f64 {
    millis as f64 / 1e3
}

/// One value of each slot's highest sample, in units of `unit`.
fn line(series: &Series, value: usize, unit: u64) -> Line {
    let of = |slot: &Slot| slot.high.get(value).map_or(0, |high| high.saturating_mul(unit));
    let highest = series.slots().iter().max_by_key(|slot| slot.high.first());
    Line {
        points: series.slots().iter().map(|slot| (seconds(slot.at), of(slot))).collect(),
        peak: highest.map_or(0, of),
    }
}

impl<'a> ProcessReport<'a> {
    pub(crate) fn memory(&self) -> Memory<'a> {
        let kept = self.process.memory.as_deref();
        let missing = match kept {
            None => Some("its capture is from a release of dripline that took no samples"),
            Some(kept) if kept.problem.is_none() && kept.totals.is_empty() => {
                Some(match self.process.ending {
                    _ if self.process.seconds() > BRIEF => {
                        "no collector found it in /proc while it ran"
                    }
                    Ending::Running => "it has had no sample yet",
                    _ => "it ended before its first sample",
                })
            }
            Some(kept) => kept.problem.as_deref(),
        };
        let sampled = kept.filter(|kept| !kept.totals.is_empty()).map(|kept| self.sampled(kept));
        Memory { missing, sampled }
    }

    fn sampled(&self, kept: &'a capture::Memory) -> Sampled<'a> {
        let total = |value, unit| line(&kept.totals, value as usize, unit);
        let split = (!kept.splits.is_empty()).then(|| Split {
            whole: line(&kept.splits, Total::Resident as usize, KIB),
            parts: Part::ALL.map(|part| (part, line(&kept.splits, part.value(), KIB))).into(),
        });
        let cgroup = kept.cgroup.as_ref().map(|cgroup| {
            let [used, cache] = [0, 1].map(|value| Bytes(line(&cgroup.usage, value, KIB).last()));
            Cgroup { path: &cgroup.path, limit: cgroup.limit, used, cache }
        });
        Sampled {
            peak: kept.peak,
            allocator: kept.allocator,
            has_unknown_blocks: kept.has_unknown_blocks,
            java_heap_limit: kept.java_heap_limit,
            resident: total(Total::Resident, KIB),
            swap: total(Total::Swap, KIB),
            threads: total(Total::Threads, 1),
            split,
            cgroup,
        }
    }

    /// The live bytes of each kind of resource, of the sites that the filter takes.
    pub(crate) fn tracked(&self) -> Vec<(&'a str, Line)> {
        Vec::from_iter(self.resources().map(|resource| {
            let (mut points, mut level) = (Vec::new(), 0i64);
            if let Some(past) = self.past(resource) {
                for (bucket, end) in past.edges[1..].iter().enumerate() {
                    level = level.wrapping_add(past.flow_in(bucket..bucket + 1).net_bytes());
                    points.push((end.seconds_since(self.process.started), level.max(0) as u64));
                }
            }
            if points.is_empty() {
                points.push((self.process.seconds(), self.alive(resource).bytes.0));
            }
            let mut line = Line { points, peak: resource.totals.peak_bytes.0 };
            if self.is_sifted() {
                line.peak = line.most();
            }
            (&*resource.name, line)
        }))
    }
}
