//! Decides whether one floor keeps rising (see `docs/growth.md`). It knows nothing of stacks.

use super::curve::{Curve, fit};
use super::noise;

/// The shares of a run at which a rise is looked for, to its end. The first tenth is start-up.
const STARTS: [f64; 7] = [0.1, 0.2, 0.3, 0.42, 0.54, 0.65, 0.75];
/// The share of a run that a rise must last.
const LEAST_SHARE: f64 = 0.2;
/// The last share of a run, which is never judged, and that in which a fall is taken for tear-down.
pub(super) const EXIT: f64 = 0.03;
const TEAR_DOWN: f64 = 0.2;
/// So many steps prove nothing, and what is left of a rise without them must be this share of it.
const STEPS: usize = 3;
const BEYOND_STEPS: f64 = 0.12;
/// How many times as long and as high as an earlier cycle a climb may be, and still be the next one.
const TOOTH: f64 = 2.5;
/// How many steps show that a buffer multiplies its size.
const DOUBLINGS: usize = 4;

/// What the sites of one resource of one process are judged by.
pub(super) struct Setting {
    /// When each bucket began, in seconds since the process did. They ascend.
    pub(super) times: Vec<f64>,
    pub(super) warm_up: f64,
    /// Whether the process had the chance to tear down.
    pub(super) has_exited: bool,
    /// When it fell idle for good.
    pub(super) idle_from: Option<f64>,
}

/// A floor that keeps rising.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trend {
    pub(super) bytes_per_second: f64,
    /// When it was seen to rise, and by how much.
    pub(super) from: f64,
    pub(super) to: f64,
    pub(super) bytes: f64,
    /// How far it stands out of its noise: 1 or more.
    pub(super) clearance: f64,
    pub(super) has_few_steps: bool,
    /// Of a buffer that multiplies its size: when it last did.
    pub(super) doubled_at: Option<f64>,
    pub(super) has_slowed: bool,
    pub(super) is_torn_down: bool,
    pub(super) ends_with_load: bool,
}

/// `floors` has one for each of the setting's times, and must rise by `least` bytes.
pub(super) fn judge(floors: &[f64], setting: &Setting, least: f64) -> Option<Trend> {
    let whole = Curve::new(&setting.times, floors);
    let (end, is_torn_down) = before_exit(&whole, setting.has_exited);
    let until = |end: usize| {
        let curve = whole.part(0..=end);
        let first = curve.index_at(setting.warm_up);
        let warm = curve.part(first..=end);
        let trend = beside_a_jump(&warm, least)
            .or_else(|| rising(&warm, least))
            .or_else(|| doubling(&curve, first, least))?;
        Some(Trend { is_torn_down, ..trend })
    };
    until(end).or_else(|| {
        let idle = whole.index_at(setting.idle_from?).min(end);
        Some(Trend { ends_with_load: true, ..until(idle)? })
    })
}

/// The last bucket before the process began to end, and whether it then gave much back.
fn before_exit(curve: &Curve, has_exited: bool) -> (usize, bool) {
    if !has_exited {
        return (curve.last(), false);
    }
    let last = curve.index_at(curve.time_at(1.0 - EXIT));
    let tail = curve.index_at(curve.time_at(1.0 - TEAR_DOWN))..=last;
    let high = curve.floors[tail.clone()].iter().copied().fold(0.0, f64::max);
    let fall = high - curve.floors[curve.last()];
    let before = curve.part(curve.index_at(curve.time_at(0.4))..=*tail.start());
    if fall <= (1.2 * before.deepest_fall()).max((high - before.kept[0]) / 8.0) {
        return (last, false);
    }
    let noise = before.deepest_fall().max((high - before.kept[0]) / 50.0);
    (tail.rev().find(|&index| curve.floors[index] >= high - noise).unwrap_or(last), true)
}

fn rising(uncut: &Curve, least: f64) -> Option<Trend> {
    if uncut.gain() < least {
        return None;
    }
    let (run, curve) = (uncut.seconds(), uncut.part(0..=before_last_tooth(uncut)));
    let has_slowed = has_slowed(&curve);
    if curve.seconds() < run / 2.0 || (has_slowed && !has_stopped_slowing(&curve)) {
        return None;
    }
    // The longest span that has one pace gives the rate, since the site may have warmed up before.
    let mut found = None;
    for start in STARTS {
        let span = curve.part(curve.index_at(curve.time_at(start))..=curve.last());
        let onset = span.index_of_share(0.01).saturating_sub(1);
        let lasted = span.end() - span.times[span.index_of_share(0.1)];
        let span = span.part(onset..=span.last());
        if span.gain() < least || lasted < 0.85 * LEAST_SHARE * run || span.last() <= 2 * STEPS {
            continue;
        }
        // Chance makes a short rise more easily than a long one.
        let clearance = noise::clearance(&span) * (span.seconds() / run).powf(0.5);
        let (beyond_steps, to_end) =
            (beyond_steps(&span), uncut.index_at(span.start())..=uncut.last());
        if clearance < 1.0
            || beyond_steps < BEYOND_STEPS
            || has_stopped(&span)
            || has_stopped(&uncut.part(to_end))
        {
            continue;
        }
        let has_few_steps = beyond_steps < 3.0 * BEYOND_STEPS;
        found = Some(Trend { clearance, has_few_steps, has_slowed, ..Trend::of(&span) });
        let (early, late) = (span.rise(0.0, 0.5), span.rise(0.5, 1.0));
        if (early.bytes - late.bytes).abs() <= 0.1 * span.gain() + 2.0 * late.error {
            break;
        }
    }
    found
}

impl Trend {
    fn of(span: &Curve) -> Self {
        Self {
            bytes_per_second: fit(span.times, &span.kept).0,
            from: span.start(),
            to: span.end(),
            bytes: span.gain(),
            clearance: f64::INFINITY,
            has_few_steps: false,
            doubled_at: None,
            has_slowed: false,
            is_torn_down: false,
            ends_with_load: false,
        }
    }
}

/// A site that has climbed and fallen before may be about to fall again. If so, this is the trough
/// at which its last climb began, and otherwise its last bucket.
fn before_last_tooth(curve: &Curve) -> usize {
    let (mut end, mut highest) = (curve.last(), 0.0);
    let touches = (0..=curve.last()).filter(|&index| curve.floors[index] == curve.kept[index]);
    let touches = Vec::from_iter(touches);
    for (before, trough) in touches.windows(2).rev().map(|pair| (pair[0], pair[1])) {
        let top = curve.floors[before..trough].iter().copied().fold(0.0, f64::max);
        let height = top - curve.floors[trough];
        let length = curve.times[trough] - curve.times[before];
        let is_like_it = curve.end() - curve.times[trough] <= TOOTH * length
            && curve.kept[curve.last()] - curve.kept[trough] <= TOOTH * height;
        if is_like_it && height > 1.5 * highest {
            end = trough;
        }
        highest = height.max(highest);
    }
    end
}

/// Whether it rose clearly less in its second half than in its first, start-up aside.
fn has_slowed(curve: &Curve) -> bool {
    let (early, late) = (curve.rise(0.1, 0.55), curve.rise(0.55, 1.0));
    late.bytes + 1.5 * late.error < 0.7 * early.bytes
}

/// A warm-up that fades goes on slowing. A leak that outlasts one does not.
fn has_stopped_slowing(curve: &Curve) -> bool {
    let [second, third, fourth] = [0.25, 0.5, 0.75].map(|from| curve.rise(from, from + 0.25));
    let margin = if second.bytes > 1.5 * third.bytes { fourth.error } else { 0.0 };
    let (fifth, sixth) = (curve.rise(0.66, 0.83), curve.rise(0.83, 1.0));
    // The faster it faded, the less would be left of it by now.
    let ratio = (third.bytes / second.bytes.max(1.0)).powf(0.3).min(0.75);
    fourth.bytes - margin >= ratio * third.bytes
        || sixth.bytes - 2.0 * sixth.error >= 0.85 * fifth.bytes
}

/// Whether its last rise is longer ago than its pauses explain.
fn has_stopped(span: &Curve) -> bool {
    const SLICES: usize = 16;
    let slice = |index: usize| span.times[span.index_of_share(index as f64 / SLICES as f64)];
    let longest = (1..SLICES - 1).map(|index| slice(index + 1) - slice(index)).fold(0.0, f64::max);
    let (body, tail) = (span.rise(0.0, 0.875), span.rise(0.875, 1.0).bytes);
    let (due, error) = (body.bytes / 7.0, body.error / f64::sqrt(7.0));
    let pause = (span.end() - slice(SLICES - 1)) / longest.max(span.seconds() / SLICES as f64);
    pause > 2.0 || (pause > 1.3 && tail < (due / 5.0).min(due - 3.0 * error))
}

/// The share of its gain that is left without its largest steps, each of which may take a while.
fn beyond_steps(span: &Curve) -> f64 {
    let mut steps = Vec::from_iter(span.steps());
    let width = (steps.len() / 10).max(2);
    for _ in 0..STEPS {
        let sums = steps.windows(width).map(|window| window.iter().sum::<f64>()).enumerate();
        if let Some((start, _)) = sums.max_by(|one, other| one.1.total_cmp(&other.1)) {
            steps[start..start + width].fill(0.0);
        }
    }
    steps.iter().sum::<f64>() / span.gain()
}

/// One jump that dwarfs a leak must not hide it.
fn beside_a_jump(curve: &Curve, least: f64) -> Option<Trend> {
    let first = curve.index_at(curve.time_at(STARTS[0]));
    let steps = || curve.steps().enumerate().skip(first);
    let (before, jump) = steps().max_by(|one, other| one.1.total_cmp(&other.1))?;
    let others = steps().filter(|step| step.0 != before).map(|step| step.1);
    if jump <= 4.0 * others.fold(curve.part(first..=curve.last()).deepest_fall(), f64::max) {
        return None;
    }
    let mut floors = curve.floors.to_vec();
    floors[before + 1..].iter_mut().for_each(|floor| *floor -= jump);
    rising(&Curve::new(curve.times, &floors), least).filter(|trend| !trend.has_few_steps)
}

/// A buffer that multiplies its size rises ever more seldom, so its steps are known by their ratio.
/// The last must come after the bucket `first`, and the next must not be overdue.
fn doubling(curve: &Curve, first: usize, least: f64) -> Option<Trend> {
    let mut steps = Vec::from_iter((1..).zip(curve.steps()));
    steps.sort_by(|one, other| other.1.total_cmp(&one.1));
    let &[(last, largest), (before, second), .., (earliest, smallest)] = steps.get(..DOUBLINGS)?
    else {
        return None;
    };
    let (steps, ratio) = (&steps[..DOUBLINGS], largest / second.max(1.0));
    let is_regular = steps
        .windows(2)
        .all(|pair| pair[0].0 > pair[1].0 && (pair[0].1 / (ratio * pair[1].1) - 1.0).abs() < 0.15);
    let span = curve.part(earliest - 1..=curve.last());
    let pause = curve.times[last] - curve.times[before - 1];
    let at_rest =
        span.floors.iter().zip(&span.kept).filter(|(floor, kept)| *floor - *kept < smallest);
    let is_it = is_regular
        && 4 * at_rest.count() > 3 * span.floors.len()
        && smallest > 0.0
        && (1.2..4.5).contains(&ratio)
        && steps.iter().map(|step| step.1).sum::<f64>() >= 0.9 * span.gain()
        && largest >= least
        && last > first
        && curve.times[last] - curve.times[earliest] >= LEAST_SHARE * curve.seconds()
        && curve.end() - curve.times[last] <= 1.1 * ratio * pause;
    is_it.then(|| Trend {
        bytes_per_second: span.gain() / span.seconds(),
        doubled_at: Some(curve.times[last]),
        ..Trend::of(&span)
    })
}
