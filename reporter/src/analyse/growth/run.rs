//! One kind of resource of one process, as it is judged.

use hashbrown::HashMap;

use super::curve::Curve;
use super::levels::{Levels, Swing};
use super::shape::EXIT;
use super::survivors;
use super::trend::{self, Setting, Trend};
use super::{LEAST_BYTES, LEAST_SECONDS, LEAST_WARM_SECONDS};
use crate::analyse::Past;
use crate::capture::{Ending, Flow, Process, Sampling};
use crate::ledger::{HEAP, MAPPING};

/// A declared resource may be a handle of a few bytes, so this many of them are enough.
const LEAST_DECLARED: f64 = 32.0;
/// A process is idle if it allocates at less than this share of its earlier pace.
const IDLE: f64 = 0.03;
/// The share of a run that must lie before its idle end, for one that was serving and for another.
const SERVED: f64 = 0.5;
const WORKED: f64 = 0.7;
/// A site that has freed fewer resources has no pool to hide a leak in.
const BUSY: i64 = 256;
/// By how many standard errors the floor of a sample must rise.
const ERRORS: f64 = 4.0;

pub(super) struct Run {
    pub(super) levels: Levels,
    pub(super) setting: Setting,
    /// The fewest bytes that a floor must rise by.
    pub(super) least: f64,
    /// Of each busy site, the bytes from each bucket that are alive at the end.
    survivors: HashMap<usize, Vec<f64>>,
    sampling: Option<Sampling>,
}

/// Sites whose floor together keeps rising, as indexes into their past.
pub(super) struct Rising {
    pub(super) sites: Vec<usize>,
    pub(super) trend: Trend,
}

impl Run {
    pub(super) fn of(past: &Past, process: &Process, warm_up: f64) -> Self {
        let starts = &past.edges[..past.edges.len() - 1];
        let times = Vec::from_iter(starts.iter().map(|edge| edge.seconds_since(process.started)));
        let totals = past.resource.totals;
        let usual = totals.allocated_bytes.0 as f64 / totals.allocations.max(1) as f64;
        let least = match past.resource.name.as_str() {
            HEAP | MAPPING => LEAST_BYTES as f64,
            _ => (LEAST_DECLARED * usual).clamp(1.0, LEAST_BYTES as f64),
        };
        let (from, to) = tracked(process);
        let mut setting = setting(process, times, warm_up.max(from));
        if to < process.seconds() {
            setting.idle_from = Some(setting.idle_from.map_or(to, |idle| idle.min(to)));
        }
        let (survivors, sampling) =
            (survivors_of(past, least), process.sampling_of(&past.resource.name));
        Self { levels: Levels::of(past), setting, least, survivors, sampling }
    }

    pub(super) fn judge(&self, sites: impl IntoIterator<Item = usize>) -> Option<Trend> {
        let sites = Vec::from_iter(sites);
        let floors = self.levels.floors(sites.iter().copied());
        self.judge_floors(&floors).or_else(|| {
            let busy = Vec::from_iter(sites.iter().filter_map(|site| self.survivors.get(site)));
            busy.first()?;
            let mut level = 0.0;
            let old = Vec::from_iter((0..floors.len()).map(|bucket| {
                let next = level + busy.iter().map(|born| born[bucket]).sum::<f64>();
                std::mem::replace(&mut level, next)
            }));
            survivors::judge(&floors, &old, &self.setting, self.least)
                .filter(|trend| self.is_beyond_chance(trend, &floors))
        })
    }

    pub(super) fn judge_floors(&self, floors: &[f64]) -> Option<Trend> {
        trend::judge(floors, &self.setting, self.least)
            .filter(|trend| self.is_beyond_chance(trend, floors))
    }

    /// Whether a rise is more than two samples of one level could differ by.
    fn is_beyond_chance(&self, trend: &Trend, floors: &[f64]) -> bool {
        let both = 2.0 * floors[self.bucket_at(trend.from)] + trend.bytes;
        self.sampling.is_none_or(|it| trend.bytes >= ERRORS * it.largest_error(both))
    }

    pub(super) fn curve<'a>(&'a self, floors: &'a [f64]) -> Curve<'a> {
        Curve::new(&self.setting.times, floors)
    }

    pub(super) fn bucket_at(&self, time: f64) -> usize {
        self.setting.times.partition_point(|&begin| begin < time).min(self.setting.times.len() - 1)
    }

    /// What a site did while `trend` was seen.
    pub(super) fn swing(&self, site: usize, trend: &Trend) -> Swing {
        self.levels.swing(site, self.bucket_at(trend.from), self.bucket_at(trend.to))
    }

    /// What it did once start-up was over.
    pub(super) fn late_swing(&self, site: usize) -> Swing {
        let times = &self.setting.times;
        let from = self.setting.warm_up.max(0.05 * times[times.len() - 1]);
        self.levels.swing(site, self.bucket_at(from), times.len())
    }
}

fn survivors_of(past: &Past, least: f64) -> HashMap<usize, Vec<f64>> {
    let is_busy = |total: Flow| total.frees >= BUSY && total.net_bytes() as f64 >= least;
    let is_busy = Vec::from_iter(past.sites.iter().map(|site| is_busy(site.total)));
    let (mut survivors, buckets) = (HashMap::new(), past.edges.len() - 1);
    if is_busy.contains(&true) {
        for (site, block) in past.live().filter(|(site, _)| is_busy[*site]) {
            let bucket = past.edges[1..buckets].partition_point(|&end| end <= block.born);
            survivors.entry(site).or_insert_with(|| vec![0.0; buckets])[bucket] +=
                past.resource.weight_of(block).1.0 as f64;
        }
    }
    survivors
}

/// The seconds of its life between a pause that covers its start-up and one that lasts to its end.
pub(super) fn tracked(process: &Process) -> (f64, f64) {
    let (stretches, life) = (process.pauses.stretches.iter(), process.seconds());
    let stretches =
        stretches.map(|&(from, to)| [from, to].map(|at| at.seconds_since(process.started)));
    let first = stretches.clone().find(|&[from, to]| from <= 0.1 * life && to - from >= from);
    let stretches = stretches.filter(|&stretch| Some(stretch) != first);
    let last =
        { stretches }.rfind(|&[from, to]| to >= (1.0 - EXIT) * life && to - from >= EXIT * life);
    (first.map_or(0.0, |[_, to]| to.min(life)), last.map_or(life, |[from, _]| from))
}

pub(super) fn setting(process: &Process, times: Vec<f64>, warm_up: f64) -> Setting {
    let idle_from = idle_from(process)
        .filter(|&idle| idle >= (0.75 * LEAST_SECONDS).max(warm_up + LEAST_WARM_SECONDS));
    Setting { times, warm_up, has_exited: process.ending != Ending::Running, idle_from }
}

/// When the process all but stopped allocating. A leak stops then too, and that proves nothing. But
/// so does a warm-up, and only the frees beside it tell that the process was serving.
fn idle_from(process: &Process) -> Option<f64> {
    let mut counts = Vec::new();
    for past in process.resources.iter().filter_map(|resource| resource.past.as_ref()) {
        counts.extend(past.buckets.iter().map(|bucket| {
            let add = |(made, freed): (f64, f64), (_, flow): (u32, Flow)| {
                (made + flow.allocations as f64, freed + flow.frees as f64)
            };
            (bucket.end.seconds_since(process.started), bucket.flows.iter().fold((0.0, 0.0), add))
        }));
    }
    let between = |from: f64, to: f64| {
        let within = counts.iter().filter(|(end, _)| from < *end && *end <= to);
        let (made, freed) = within.fold((0.0, 0.0), |sum, (_, it)| (sum.0 + it.0, sum.1 + it.1));
        (made / (to - from), freed / (to - from))
    };
    let (run, end) = (process.seconds(), process.seconds() * (1.0 - 2.0 * EXIT));
    let mut moments = (20..90).map(|hundredths| f64::from(hundredths) * run / 100.0);
    let idle = moments.find(|&at| between(at, end).0 < IDLE * between(0.75 * at, at).0)?;
    let (made, freed) = between(idle / 2.0, idle);
    (idle >= run * if freed >= made / 4.0 { SERVED } else { WORKED }).then_some(idle)
}
