//! Tells the look-alikes of growth: tear-down, a cycle's last climb, a rise that fades or has
//! stopped, and a few steps.

use super::curve::Curve;

/// The last share of a run, which is never judged, and that in which a fall is taken for tear-down.
pub(super) const EXIT: f64 = 0.03;
const TEAR_DOWN: f64 = 0.2;
/// How many times as long and as high as an earlier cycle a climb may be, and still be the next one.
const TOOTH: f64 = 2.5;
/// So many steps prove nothing.
pub(super) const STEPS: usize = 3;

/// The last bucket before the process began to end, and whether it then gave much back.
pub(super) fn before_exit(curve: &Curve, has_exited: bool) -> (usize, bool) {
    if !has_exited {
        return (curve.last(), false);
    }
    let last = curve.index_at(curve.time_at(1.0 - EXIT));
    let tail = curve.index_at(curve.time_at(1.0 - TEAR_DOWN))..=last;
    let high = curve.floors[tail.clone()].iter().copied().fold(0.0, f64::max);
    let fall = high - curve.floors[curve.last()];
    let before = curve.part(curve.index_at(curve.time_at(0.4))..=*tail.start());
    // What climbs again afterwards was the end of a cycle.
    let top = tail.clone().find(|&index| curve.floors[index] == high).unwrap_or(last);
    let has_resumed = curve.part(top..=last).gain() > fall / 8.0;
    if has_resumed || fall <= (1.2 * before.deepest_fall()).max((high - before.kept[0]) / 8.0) {
        return (last, false);
    }
    let noise = before.deepest_fall().max((high - before.kept[0]) / 50.0);
    (tail.rev().find(|&index| curve.floors[index] >= high - noise).unwrap_or(last), true)
}

/// A site that has climbed and fallen before may be about to fall again. If so, this is the trough
/// at which its last climb began, and otherwise its last bucket.
pub(super) fn before_last_tooth(curve: &Curve) -> usize {
    let (mut end, mut highest, mut longest) = (curve.last(), 0.0, 0.0);
    let touches = (0..=curve.last()).filter(|&index| curve.floors[index] == curve.kept[index]);
    let touches = Vec::from_iter(touches);
    for (before, trough) in touches.windows(2).rev().map(|pair| (pair[0], pair[1])) {
        let top = curve.floors[before..trough].iter().copied().fold(0.0, f64::max);
        let height = top - curve.floors[trough];
        let length = curve.times[trough] - curve.times[before];
        let is_like_it = curve.end() - curve.times[trough] <= TOOTH * length
            && curve.kept[curve.last()] - curve.kept[trough] <= TOOTH * height;
        if is_like_it && (height > 1.5 * highest || length > TOOTH * longest) {
            end = trough;
        }
        (highest, longest) = (height.max(highest), length.max(longest));
    }
    end
}

/// Whether it rose clearly less in its second half than in its first, start-up aside.
pub(super) fn has_slowed(curve: &Curve) -> bool {
    let (early, late) = (curve.rise(0.1, 0.55), curve.rise(0.55, 1.0));
    late.bytes + 1.5 * late.error < 0.7 * early.bytes
}

/// A warm-up that fades goes on slowing. A leak that outlasts one does not.
pub(super) fn has_stopped_slowing(curve: &Curve) -> bool {
    let [second, third, fourth] = [0.25, 0.5, 0.75].map(|from| curve.rise(from, from + 0.25));
    let margin = if second.bytes > 1.5 * third.bytes { fourth.error } else { 0.0 };
    // The faster it faded, the less would be left of it by now.
    let ratio = (third.bytes / second.bytes.max(1.0)).powf(0.3).min(0.75);
    let is_even = |share: f64| {
        let (before, last) =
            (curve.rise(1.0 - 2.0 * share, 1.0 - share), curve.rise(1.0 - share, 1.0));
        last.bytes - 2.5 * last.error >= (1.0 - 0.8 * share) * before.bytes
    };
    fourth.bytes - margin >= ratio * third.bytes
        || is_even(1.0 / 6.0)
        || is_even(1.0 / 9.0)
        || ends_straight(curve)
}

/// Whether its last third keeps to a line. What fades bends away from one.
fn ends_straight(curve: &Curve) -> bool {
    let tail = curve.part(curve.index_at(curve.time_at(2.0 / 3.0))..=curve.last());
    let line = |time: f64| tail.kept[0] + tail.gain() * (time - tail.start()) / tail.seconds();
    // The faster it went just before, the more a fading one would bend.
    let leeway =
        0.025 * (1.5 * curve.rise(4.0 / 9.0, 2.0 / 3.0).bytes / tail.gain()).clamp(1.0, 2.0);
    let mut points = tail.times.iter().zip(&tail.kept);
    tail.last() >= 16
        && points.all(|(&time, kept)| (kept - line(time)).abs() < leeway * tail.gain())
}

/// Whether its last rise is longer ago than its pauses explain.
pub(super) fn has_stopped(span: &Curve) -> bool {
    const SLICES: usize = 16;
    let slice = |index: usize| span.times[span.index_of_share(index as f64 / SLICES as f64)];
    let longest = (1..SLICES - 1).map(|index| slice(index + 1) - slice(index)).fold(0.0, f64::max);
    let (body, tail) = (span.rise(0.0, 0.875), span.rise(0.875, 1.0).bytes);
    let (due, error) = (body.bytes / 7.0, body.error / f64::sqrt(7.0));
    let pause = (span.end() - slice(SLICES - 1)) / longest.max(span.seconds() / SLICES as f64);
    pause > 2.0 || (pause > 1.3 && tail < (due / 5.0).min(due - 3.0 * error))
}

/// The share of its gain that is left without its largest steps, each of which may take a while.
pub(super) fn beyond_steps(span: &Curve) -> f64 {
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
