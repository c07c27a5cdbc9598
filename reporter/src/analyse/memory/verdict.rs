//! Whether resident memory keeps growing, in which parts, and which of those no site explains.

use wire::Bytes;

use super::advice::advice;
use super::{KIB, line, seconds};
use crate::analyse::ProcessReport;
use crate::analyse::growth::{Rise, Sampled, Unjudged};
use crate::capture::{Memory, Part, Series, Slot, Total};
use crate::ledger::{HEAP, MAPPING};

/// The least that a floor must rise, in bytes and as a share of the whole.
const LEAST_BYTES: f64 = (4 << 20) as f64;
const LEAST_SHARE: f64 = 0.02;
/// The share of the whole's rate that a part must have to be named.
const NOTABLE: f64 = 0.125;
/// What the allocator may keep for a leak: a header and padding for each block, and for each byte
/// the rounding of its size, or the smaller buffers that it outgrew.
const BLOCK_OVERHEAD: f64 = 32.0;
const BYTE_OVERHEAD: f64 = 2.0;
/// How long what was reserved earlier, and a JVM's own memory, may fill up as a warm-up.
const FILLING_SECONDS: f64 = 60.0;
const JVM_SECONDS: f64 = 600.0;
/// What a JVM's compilers may leave with the allocator as they warm up.
const COMPILER_BYTES: f64 = (48 << 20) as f64;

/// Rates are bytes per second, of what keeps growing.
#[derive(Default)]
pub(crate) struct Trends {
    pub(crate) is_judged: bool,
    /// The least rise of the whole that counts.
    pub(crate) least: Bytes,
    pub(crate) whole: Option<f64>,
    pub(crate) parts: Vec<(Part, f64)>,
    pub(crate) forecast: Option<Forecast>,
    /// That of its heap's and mappings' sites together.
    pub(crate) sites: Option<f64>,
    /// The fastest first.
    pub(crate) findings: Vec<Finding>,
}

/// At this rate, its cgroup's limit is reached so long after the last sample.
#[derive(Clone, Copy)]
pub(crate) struct Forecast {
    pub(crate) rate: f64,
    pub(crate) seconds: f64,
}

/// A part that grows, and that no site explains.
pub(crate) struct Finding {
    pub(crate) part: Part,
    pub(crate) rate: f64,
    pub(crate) advice: Vec<&'static str>,
    /// Whether it is too unlike a warm-up to wait until the view is asked for.
    pub(crate) is_pressing: bool,
}

impl Trends {
    /// The report must have its growth.
    pub(in crate::analyse) fn of(report: &ProcessReport, warm_up: f64) -> Self {
        let kept = report.process.memory.as_deref();
        let is_over_soon =
            matches!(report.growth.unjudged, Some(Unjudged::TooShort { .. } | Unjudged::Replaced));
        let Some(kept) = kept.filter(|_| !is_over_soon) else {
            return Self::default();
        };
        let judge = Sampled::new(report.process, warm_up);
        let held = [floors(&kept.splits, Total::Held as usize), held_in_totals(kept)];
        let Some(held) = held.into_iter().find(|floors| judge.has_enough(floors)) else {
            return Self::default();
        };
        let least = LEAST_BYTES.max(LEAST_SHARE * held.last().map_or(0.0, |floor| floor.1));
        let whole = judge.rise(&held, least);
        let cgroup = kept.cgroup.as_ref().and_then(|it| judge.rise(&floors(&it.usage, 0), least));
        let cgroup = cgroup.into_iter().chain(whole).map(|rise| rise.rate).reduce(f64::max);
        let parts = Vec::from_iter(Part::ALL.into_iter().filter_map(|part| {
            Some((part, judge.part_of(whole?, &floors(&kept.splits, part.value()), least)?))
        }));
        let whole = whole.map(|rise| rise.rate);
        let rates = Vec::from_iter(parts.iter().map(|(part, rise)| (*part, rise.rate)));
        let (room, heap_room) = room(kept);
        let forecast =
            cgroup.zip(room).and_then(|(rate, room)| forecast(rate, &rates, room, heap_room));
        let least = Bytes(least as u64);
        let mut trends =
            Self { is_judged: true, least, whole, parts: rates, forecast, ..Self::default() };
        let Some(whole) = whole else { return trends };

        let [heap, mapping] = [HEAP, MAPPING].map(|resource| report.growth.rate_of(resource));
        trends.sites = Some(heap + mapping).filter(|&rate| rate > 0.0);
        let blocks = heap.max(trends.rate_of(Part::LiveBlocks).unwrap_or(0.0));
        // Blocks that no site shows may be of one byte each.
        let count = if heap >= blocks / 2.0 { report.growth.count_rate_of(HEAP) } else { blocks };
        for (part, rise) in parts {
            let is_explained = match part {
                Part::LiveBlocks => heap >= rise.rate / 2.0,
                Part::Allocator => count * BLOCK_OVERHEAD + blocks * BYTE_OVERHEAD >= rise.rate,
                Part::Mappings => mapping >= rise.rate / 2.0,
                Part::Files | Part::Dripline => true,
                Part::Stacks | Part::JavaHeap | Part::Jvm | Part::Other => false,
            };
            if !is_explained && rise.rate >= NOTABLE * whole {
                let (advice, is_pressing) =
                    (advice(part, kept, heap > 0.0), is_pressing(part, rise, kept));
                trends.findings.push(Finding { part, rate: rise.rate, advice, is_pressing });
            }
        }
        trends.findings.sort_by(|one, other| other.rate.total_cmp(&one.rate));
        trends
    }

    pub(crate) fn rate_of(&self, part: Part) -> Option<f64> {
        self.parts.iter().find(|(other, _)| *other == part).map(|&(_, rate)| rate)
    }

    /// The findings of a report with the view, or of one without.
    pub(crate) fn shown(&self, has_view: bool) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| has_view || finding.is_pressing)
    }
}

/// When each slot began, and the least bytes of one value in it.
fn floors(series: &Series, value: usize) -> Vec<(f64, f64)> {
    let bytes = |slot: &Slot| slot.low.get(value).map_or(0.0, |&low| low as f64 * KIB as f64);
    series.slots().iter().map(|slot| (seconds(slot.start), bytes(slot))).collect()
}

/// The totals are cheaper and so denser, but only a split tells what is dripline's own.
fn held_in_totals(kept: &Memory) -> Vec<(f64, f64)> {
    let own = floors(&kept.splits, Part::Dripline.value());
    let own_at = |time: f64| own.iter().rfind(|it| it.0 <= time).map_or(0.0, |it| it.1);
    let held = floors(&kept.totals, Total::Held as usize).into_iter();
    held.map(|(time, bytes)| (time, (bytes - own_at(time)).max(0.0))).collect()
}

/// The bytes that are left below its cgroup's limit, and those that its Java heap may still take.
fn room(kept: &Memory) -> (Option<f64>, Option<f64>) {
    let below = |limit: Option<Bytes>, used: u64| Some(limit?.0.saturating_sub(used) as f64);
    let cgroup =
        kept.cgroup.as_ref().and_then(|it| below(it.limit, line(&it.usage, 0, KIB).last()));
    (cgroup, below(kept.java_heap_limit, line(&kept.splits, Part::JavaHeap.value(), KIB).last()))
}

/// `rate` is that of the cgroup or of the whole, and `parts` have theirs.
fn forecast(
    rate: f64,
    parts: &[(Part, f64)],
    room: f64,
    heap_room: Option<f64>,
) -> Option<Forecast> {
    let plain = Forecast { rate, seconds: room / rate };
    let heap = parts.iter().find(|(part, _)| *part == Part::JavaHeap);
    let Some(((_, heap), heap_room)) = heap.zip(heap_room).filter(|(_, it)| *it < room) else {
        return Some(plain);
    };
    // A Java heap that fits stops by itself, and only the rest goes on to the limit.
    let others = parts.iter().filter(|(part, _)| ![Part::JavaHeap, Part::Files].contains(part));
    let unnamed = Some(rate - heap).filter(|&rest| rest >= 2.0 * NOTABLE * rate).unwrap_or(0.0);
    let rest = others.map(|(_, rate)| rate).sum::<f64>().max(unnamed);
    let seconds = (room - heap_room) / rest;
    (rest > 0.0).then_some(if seconds > plain.seconds {
        Forecast { rate: rest, seconds }
    } else {
        plain
    })
}

fn is_pressing(part: Part, rise: Rise, kept: &Memory) -> bool {
    let cannot_fit = matches!(room(kept), (Some(room), Some(heap_room)) if heap_room > room);
    let is_compiling = kept.has_jvm() && rise.rate * rise.seconds < COMPILER_BYTES;
    match part {
        Part::Allocator | Part::Stacks if !rise.ends_with_load && !is_compiling => true,
        Part::Allocator | Part::Stacks | Part::Mappings | Part::Other => {
            rise.seconds >= FILLING_SECONDS
        }
        Part::JavaHeap => rise.seconds >= JVM_SECONDS || cannot_fit,
        Part::Jvm => rise.seconds >= JVM_SECONDS,
        Part::LiveBlocks | Part::Files | Part::Dripline => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_java_heap_brings_the_limit_nearer_only_until_it_is_full() {
        let seconds = |parts: &[(Part, f64)], heap_room| {
            let rate = parts.iter().map(|(_, rate)| rate).sum();
            forecast(rate, parts, 1000.0, heap_room).map(|forecast| forecast.seconds)
        };
        let (heap, leak) = ((Part::JavaHeap, 10.0), (Part::LiveBlocks, 1.0));
        assert_eq!(seconds(&[leak], None), Some(1000.0));
        assert_eq!(seconds(&[heap], Some(2000.0)), Some(100.0));
        assert_eq!(seconds(&[heap], Some(600.0)), None);
        assert_eq!(seconds(&[heap, leak], Some(600.0)), Some(400.0));
        assert_eq!(seconds(&[heap, (Part::Stacks, 10.0)], Some(600.0)), Some(50.0));
    }
}
