//! Rises that other sites explain.

use super::run::{Rising, Run};
use super::trend::Trend;
use crate::analyse::{Frame, Label, Past, ProcessReport};
use crate::capture::{Flow, Process, Total};

/// How many of the sites that fell or rose the most are looked at, in all and one by one.
const CANDIDATES: usize = 2048;
const ALONE: usize = 16;
/// The most bytes that a table of pointers adds for each entry when it doubles.
const SLOT: f64 = 128.0;
/// How far a fall may be from the rise that it mirrors, as a share of that rise, or of all that are
/// judged together. A wide margin on their sum would have room for whole leaks.
const MARGIN: f64 = 1.0 / 4.0;
const JOINT_MARGIN: f64 = 1.0 / 16.0;

pub(super) fn drop_excused(
    found: &mut Vec<Rising>,
    run: &Run,
    past: &Past,
    report: &ProcessReport,
) {
    if found.is_empty() {
        return;
    }
    let sites = past.sites.len();
    let mut is_found = vec![false; sites];
    found.iter().flat_map(|rising| &rising.sites).for_each(|&site| is_found[site] = true);
    let others = || (0..sites).filter(|&site| !is_found[site]);
    let fallen = most(others(), CANDIDATES, |site| run.late_swing(site).down);
    let risen = most(others(), ALONE, |site| run.late_swing(site).up);
    drop_handed_over(found, &fallen, run, past);
    found.retain(|it| !may_replace_unseen(&it.trend, past, report.process));
    found.retain(|Rising { sites, trend }| !is_index(sites[0], trend, &risen, run, past, report));
}

/// A sample does not show the release of a block from before an attach or a resume, whose successor
/// would then look like growth. So what the process holds must have risen too.
fn may_replace_unseen(trend: &Trend, past: &Past, process: &Process) -> bool {
    let has_older = process.is_attached || !process.pauses.is_empty();
    let memory = process.memory.as_deref();
    let memory = memory.filter(|_| has_older && process.sampling_of(&past.resource.name).is_some());
    let slots = memory.map_or(&[][..], |memory| memory.totals.slots());
    let held_at = |seconds: f64| {
        let later = slots.partition_point(|slot| slot.start as f64 <= seconds * 1e3);
        Some(*slots.get(later.saturating_sub(1))?.high.get(Total::Held as usize)? as f64 * 1024.0)
    };
    held_at(trend.from)
        .zip(held_at(trend.to))
        .is_some_and(|(from, to)| to - from < trend.bytes / 4.0)
}

/// Whose fall a rise mirrors.
#[derive(Clone, Copy, PartialEq)]
enum Donor {
    Site(usize),
    /// Several sites, what is unlisted, or both.
    Many,
}

/// A fall excuses one rise. Rises that each could be that one are judged with the rest, as a whole.
fn drop_handed_over(found: &mut Vec<Rising>, fallen: &[usize], run: &Run, past: &Past) {
    let floors = |sets: &[Rising]| run.levels.floors(sets.iter().flat_map(|it| it.sites.clone()));
    let nothing = floors(&[]);
    let donors = Vec::from_iter(found.chunks(1).map(|set| {
        let unlisted = unlisted_levels(past, usual_size(set, past));
        donor_of(&floors(set), &set[0].trend, fallen, [&unlisted, &nothing], run)
    }));
    let is_undisputed = |&donor: &Donor| {
        let rivals = donors.iter().flatten().filter(|&&it| it == donor || donor == Donor::Many);
        rivals.count() == 1
    };
    let donors = Vec::from_iter(donors.iter().map(|donor| donor.filter(is_undisputed)));
    let mut each = donors.iter();
    let takers = Vec::from_iter(found.extract_if(.., |_| each.next().is_some_and(Option::is_some)));

    let usual = if donors.contains(&Some(Donor::Many)) { 0.0 } else { usual_size(found, past) };
    let (rest, unlisted, spent) = (floors(found), unlisted_levels(past, usual), floors(&takers));
    found.retain(|it| donor_of(&rest, &it.trend, fallen, [&unlisted, &spent], run).is_none());
}

/// The mean size of the resources that these have gained.
fn usual_size(sets: &[Rising], past: &Past) -> f64 {
    let count = |Rising { sites, trend }: &Rising| {
        let made =
            sites.iter().map(|&site| past.sites[site].total).fold(Flow::default(), Flow::beside);
        trend.bytes * made.allocations as f64 / made.allocated.max(1) as f64
    };
    sets.iter().map(|set| set.trend.bytes).sum::<f64>()
        / sets.iter().map(count).sum::<f64>().max(1.0)
}

/// How what was inherited or made in a pause had changed by each bucket, if a resource of unknown
/// size has the `usual` one.
fn unlisted_levels(past: &Past, usual: f64) -> Vec<f64> {
    let mut level = 0.0;
    Vec::from_iter(past.unlisted().map(|change| {
        let next = level + change.net_bytes as f64 - usual * change.unknown_frees as f64;
        std::mem::replace(&mut level, next)
    }))
}

/// The `count` sites with the most of something, the greatest first.
fn most(sites: impl Iterator<Item = usize>, count: usize, of: impl Fn(usize) -> f64) -> Vec<usize> {
    let mut all = Vec::from_iter(sites.map(|site| (of(site), site)).filter(|it| it.0 > 0.0));
    all.sort_by(|one, other| other.0.total_cmp(&one.0));
    all.into_iter().take(count).map(|(_, site)| site).collect()
}

/// Who lost, all along, what `floors` has gained, beyond what others have `spent` of that loss.
/// That is a pool whose entries are replaced.
fn donor_of(
    floors: &[f64],
    trend: &Trend,
    fallen: &[usize],
    [unlisted, spent]: [&[f64]; 2],
    run: &Run,
) -> Option<Donor> {
    let donors = most(fallen.iter().copied(), CANDIDATES, |site| {
        let swing = run.swing(site, trend);
        swing.down - 3.0 * swing.up
    });
    let (from, to) = (run.bucket_at(trend.from), run.bucket_at(trend.to));
    let sum =
        |one: &[f64], other: &[f64]| Vec::from_iter(one.iter().zip(other).map(|(a, b)| a + b));
    let gain = floors[to] - floors[from];
    let margin = (MARGIN * gain.min(trend.bytes)).max(JOINT_MARGIN * gain);
    let mirrors = |lost: &[f64]| {
        let lost = sum(lost, spent);
        let drift = |at: usize| (floors[at] + lost[at] - floors[from] - lost[from]).abs();
        lost[to] < lost[from] && (from..=to).all(|at| drift(at) <= margin)
    };
    let together = run.levels.floors(donors.iter().copied());
    let alone = donors.iter().take(ALONE).find(|&&donor| mirrors(&run.levels.floors([donor])));
    alone.map(|&site| Donor::Site(site)).or_else(|| {
        let sums = [&together, unlisted, &sum(&together, unlisted)];
        sums.into_iter().any(mirrors).then_some(Donor::Many)
    })
}

/// A buffer that has doubled cannot show that it is done. It is, if it doubled while something
/// filled that has since stopped, and whose index it can be: it has a few words for each entry, or
/// the two have a caller in common and the entries have stayed.
fn is_index(
    buffer: usize,
    trend: &Trend,
    risen: &[usize],
    run: &Run,
    past: &Past,
    report: &ProcessReport,
) -> bool {
    let Some(doubled) = trend.doubled_at else { return false };
    risen.iter().any(|&site| {
        let floors = run.levels.floors([site]);
        let whole = run.curve(&floors);
        let curve = whole.part(run.bucket_at(doubled / 2.0)..=run.bucket_at(doubled));
        let least = (trend.bytes / 16.0).max(curve.deepest_fall());
        let has_filled =
            [0.0, 0.25, 0.5, 0.75].iter().all(|&from| curve.rise(from, from + 0.25).bytes >= least);
        let (level, made) = (floors[run.bucket_at(doubled)], past.sites[site].total);
        let entries = level * made.allocations as f64 / made.allocated.max(1) as f64;
        let since = &floors[run.bucket_at(doubled)..=run.bucket_at(trend.to.max(doubled))];
        let has_stayed = since.iter().all(|&floor| floor >= level / 2.0);
        let frames = |site: usize| Vec::from_iter(report.frames_of(past.sites[site].stack));
        has_filled
            && (trend.bytes <= SLOT * entries
                || (has_stayed && share_a_caller(&frames(buffer), &frames(site))))
    })
}

/// Beyond those that all stacks begin with.
fn share_a_caller(one: &[Frame], other: &[Frame]) -> bool {
    let pairs = one.iter().rev().zip(other.iter().rev());
    pairs
        .take_while(|(one, other)| one.label == other.label)
        .any(|(frame, _)| frame.is_own() && frame.label != Label::Function("main"))
}
