//! What a report says of one set of sites that grows.

use wire::{Bytes, Language};

use super::run::{Rising, Run};
use super::trend::Trend;
use crate::analyse::{Extent, Frame, Past, ProcessReport, SiteId, Standing, callers};
use crate::capture::Flow;

/// How many values a finding's curve has at most.
const POINTS: usize = 24;
/// A rise that was seen for fewer seconds may well be a warm-up.
const BRIEF: f64 = 10.0;

pub(crate) struct Finding<'a> {
    /// That of its site, or for several one of the frames that they share.
    pub(crate) id: SiteId,
    pub(crate) resource: &'a str,
    /// Unless its sites have several.
    pub(crate) op: Option<&'a str>,
    /// That of the site that rose the most.
    pub(crate) owner: Language,
    /// Those that all of its stacks have, innermost first.
    pub(crate) frames: Vec<Frame<'a>>,
    /// Those that rose the most come first.
    pub(crate) sites: Vec<SiteId>,
    /// How much each of them rose.
    pub(super) swings: Vec<f64>,
    pub(crate) bytes_per_second: f64,
    /// The mean size of what it keeps, and at least 1.
    pub(super) usual_size: f64,
    /// Its part of the growth of its resource in its process, from 0 to 1.
    pub(crate) share: f64,
    /// How much its floor rose, and between which seconds of the process's life.
    pub(crate) bytes: Bytes,
    pub(crate) from: f64,
    pub(crate) to: f64,
    /// Its floor in equal stretches of that life.
    pub(crate) floors: Vec<u64>,
    pub(crate) doubts: Vec<Doubt>,
    /// An index into the report's `rules`.
    pub(crate) suppressed_by: Option<usize>,
    pub(crate) standing: Standing,
}

/// What speaks against calling a rise a leak.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Doubt {
    Brief,
    Noisy,
    FewSteps,
    Slowed,
    EndedWithLoad,
    FreedAtExit,
}

impl Doubt {
    pub(crate) fn clause(self) -> &'static str {
        match self {
            Self::Brief => "a warm-up can last this long",
            Self::Noisy => "it is not far above the site's noise",
            Self::FewSteps => "it rose in few steps",
            Self::Slowed => "it has slowed",
            Self::EndedWithLoad => "it stopped when the process fell idle",
            Self::FreedAtExit => "it was freed at the end, as a batch job's data is",
        }
    }

    fn all_of(trend: &Trend) -> Vec<Self> {
        let doubts = [
            (Self::Brief, trend.to - trend.from < BRIEF),
            (Self::Noisy, trend.clearance < 2.0),
            (Self::FewSteps, trend.has_few_steps),
            (Self::Slowed, trend.has_slowed),
            (Self::EndedWithLoad, trend.ends_with_load),
            (Self::FreedAtExit, trend.is_torn_down),
        ];
        doubts.into_iter().filter_map(|(doubt, holds)| holds.then_some(doubt)).collect()
    }
}

impl<'a> Finding<'a> {
    /// Its `share` is left for the caller.
    pub(super) fn of(
        rising: Rising,
        run: &Run,
        past: &Past<'a>,
        report: &ProcessReport<'a>,
    ) -> Self {
        let Rising { sites, trend } = rising;
        let mut risen = Vec::from_iter(sites.iter().map(|&it| (it, run.swing(it, &trend).net())));
        risen.sort_by_key(|&(site, swing)| (-swing as i64, past.sites[site].id));
        let (sites, swings): (Vec<_>, Vec<_>) =
            risen.into_iter().map(|(site, swing)| (site, swing.max(0.0))).unzip();
        let (first, others) = (&past.sites[sites[0]], sites[1..].iter().map(|&it| &past.sites[it]));
        let (mut frames, mut op) = (Vec::from_iter(report.frames_of(first.stack)), first.op);
        for other in others {
            let pairs = frames.iter_mut().zip(report.frames_of(other.stack));
            let mut has_parted = false;
            let shared = pairs.map_while(|(frame, other)| {
                let is_shared = !has_parted && frame.label == other.label;
                has_parted = frame.line != other.line;
                // A function whose calls differ is still shared, and keeps the largest one's line.
                is_shared.then_some(())
            });
            let shared = shared.count();
            frames.truncate(shared.max(1));
            op = op.filter(|_| op == other.op);
        }
        let resource = past.resource.name.as_str();
        let floors = run.levels.floors(sites.iter().copied());
        Self {
            id: if sites.len() == 1 { first.id } else { SiteId::of_shared(&frames, resource, op) },
            resource,
            op,
            owner: report.owner(first.stack),
            frames,
            sites: sites.iter().map(|&site| past.sites[site].id).collect(),
            swings,
            bytes_per_second: trend.bytes_per_second,
            usual_size: usual_size(&sites, past),
            share: 0.0,
            bytes: Bytes(trend.bytes as u64),
            from: trend.from,
            to: trend.to,
            floors: thinned(&floors, run, report.process.seconds()),
            doubts: Doubt::all_of(&trend),
            suppressed_by: None,
            standing: Standing::Fine,
        }
    }

    pub(crate) fn callers(&self) -> &[Frame<'a>] {
        callers(&self.frames)
    }

    /// Its `bytes`, shared out among its sites by how much each rose. The counts go by its usual size.
    pub(crate) fn rises(&self) -> impl Iterator<Item = (SiteId, Extent)> {
        let (all, mut swing, mut given) = (self.swings.iter().sum::<f64>().max(1.0), 0.0, 0);
        // The smallest come first, and the largest takes what is left.
        self.sites.iter().zip(&self.swings).enumerate().rev().map(move |(index, (&id, own))| {
            swing += own;
            let so_far =
                if index == 0 { u64::MAX } else { (self.bytes.0 as f64 * swing / all) as u64 };
            let bytes = so_far.min(self.bytes.0) - given;
            given += bytes;
            (
                id,
                Extent {
                    blocks: (bytes as f64 / self.usual_size).ceil() as u64,
                    bytes: Bytes(bytes),
                },
            )
        })
    }

    pub(crate) fn confidence(&self) -> &'static str {
        ["high", "medium", "low"][self.doubts.len().min(2)]
    }
}

/// Of what is alive at the end, or else of all that they made.
fn usual_size(sites: &[usize], past: &Past) -> f64 {
    let all = sites.iter().map(|&site| past.sites[site].total).fold(Flow::default(), Flow::beside);
    let size = match all.allocations.saturating_sub(all.frees) {
        ..=0 => all.allocated as f64 / all.allocations.max(1) as f64,
        alive => all.net_bytes() as f64 / alive as f64,
    };
    size.max(1.0)
}

fn thinned(floors: &[f64], run: &Run, seconds: f64) -> Vec<u64> {
    let bucket = |point: usize| run.bucket_at(seconds * point as f64 / POINTS as f64);
    let lowest = |point: usize| {
        let stretch = &floors[bucket(point)..bucket(point + 1).max(bucket(point) + 1)];
        stretch.iter().copied().fold(f64::MAX, f64::min) as u64
    };
    (0..POINTS).map(lowest).collect()
}
