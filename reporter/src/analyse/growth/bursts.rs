//! Knows a leak that comes in bursts. So few have no even pace, and are judged by their own gaps
//! and sizes.

use super::curve::{Curve, mean};

/// The fewest bursts that show a habit.
const LEAST: usize = 6;
/// How many times its longest gap the last pause may be.
const PAUSE: f64 = 1.25;
/// By how many standard errors the bursts may lean to the start, in number and in bytes.
const LEAN: f64 = 2.0;
/// A step of this share of the whole rise is no burst.
const CRUMB: f64 = 0.0025;

/// Some buckets in a row in which `kept` rose.
pub(super) struct Burst {
    pub(super) from: f64,
    pub(super) to: f64,
    pub(super) bytes: f64,
}

/// Whether its bursts have ended, or crowd at the start and have only stragglers later.
pub(super) fn thins_out(curve: &Curve) -> bool {
    let bursts = bursts(curve);
    let late = &bursts[bursts.partition_point(|it| it.to <= curve.time_at(0.5))..];
    let Some(last) = late.last() else { return false };
    let has_ended = curve.end() - last.to > longest_gap(&bursts).max(curve.seconds() / 5.0)
        && curve.kept[curve.last()] - curve.kept_at(last.to) <= CRUMB * curve.gain();
    let straggles = late.len() < LEAST
        && 2 * bursts.len() >= 5 * late.len()
        && curve.rise(0.5, 1.0).bytes < curve.gain() / 4.0;
    late.iter().map(|it| it.to - it.from).sum::<f64>() < 0.15 * curve.seconds()
        && late.iter().map(|it| it.bytes).sum::<f64>() >= 0.9 * curve.rise(0.5, 1.0).bytes
        && (has_ended || straggles)
}

fn longest_gap(bursts: &[Burst]) -> f64 {
    bursts.windows(2).map(|pair| pair[1].from - pair[0].to).fold(0.0, f64::max)
}

/// In their order, and without the crumbs.
pub(super) fn bursts(span: &Curve) -> Vec<Burst> {
    let (mut bursts, crumb) = (Vec::<Burst>::new(), CRUMB * span.gain());
    for (times, bytes) in span.times.windows(2).zip(span.steps()).filter(|step| step.1 > crumb) {
        match bursts.last_mut().filter(|last| last.to == times[0]) {
            Some(last) => (last.to, last.bytes) = (times[1], last.bytes + bytes),
            None => bursts.push(Burst { from: times[0], to: times[1], bytes }),
        }
    }
    bursts
}

/// Whether it rises in bursts that get neither rarer nor smaller than chance explains.
pub(super) fn goes_on_in_bursts(span: &Curve) -> bool {
    let bursts = bursts(span);
    let [first, .., last] = &bursts[..] else { return false };
    let sum = |of: &dyn Fn(&Burst) -> f64| bursts.iter().map(of).sum::<f64>();
    let (count, squares) = (bursts.len() as f64, sum(&|it| it.bytes * it.bytes));
    // For a moment that is picked at random, this has a mean of 0 and a variance of 1.
    let lateness = |it: &Burst| ((it.to - span.start()) / span.seconds() - 0.5) * f64::sqrt(12.0);
    let sizes = Vec::from_iter(bursts.iter().map(|it| it.bytes));
    let (early, late) = sizes.split_at(sizes.len() / 2);
    bursts.len() >= LEAST
        && sum(&|it| it.to - it.from) <= 0.4 * span.seconds()
        && sum(&|it| it.bytes) >= 0.95 * span.gain()
        && span.gain().powi(2) >= 0.75 * LEAST as f64 * squares
        && span.deepest_fall() <= span.gain() / count / 2.0
        && last.to - first.from >= span.seconds() / 2.0
        && span.end() - last.to <= (PAUSE * longest_gap(&bursts)).min(span.seconds() / 4.0)
        && sum(&lateness) >= -LEAN * count.sqrt()
        && sum(&|it| it.bytes * lateness(it)) >= -LEAN * squares.sqrt()
        && mean(late) >= 0.3 * mean(early)
}
