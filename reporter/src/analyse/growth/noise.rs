//! Whether a rise is more than the floor's own ups and downs could make by chance.
//!
//! Each test suits one kind of noise, and gives a score that is 1 where it is just convinced. The
//! bounds are such that a random walk, which is the hardest look-alike, seldom reaches any.

use super::curve::{Curve, fit, mean};

/// How many times its deepest fall a ratchet must gain.
const RATCHET: f64 = 9.0;
/// The windows whose lowest floors are compared, and Student's t for their differences.
const WINDOWS: usize = 12;
const STEADY: f64 = 5.0;
/// How many standard deviations of a jitter the rise must have, and how much one bucket's
/// jitter may say about the next one's before the rise must have more.
const ABOVE_JITTER: f64 = 7.5;
const CORRELATION: f64 = 0.35;
/// The fewest troughs that can show a trend, and Student's t for the differences of many.
const TROUGHS: usize = 4;
const RISING_TROUGHS: f64 = 5.0;

pub(super) fn clearance(curve: &Curve) -> f64 {
    let ratchet = curve.gain() / curve.deepest_fall().max(1.0) / RATCHET;
    [ratchet, of_windows(curve), over_jitter(curve), of_troughs(curve)]
        .into_iter()
        .fold(0.0, f64::max)
}

/// For a floor that wanders: the lowest of each window must climb at an even pace.
fn of_windows(curve: &Curve) -> f64 {
    let bounds = (0..=WINDOWS).map(|index| curve.time_at(index as f64 / WINDOWS as f64));
    let bounds = Vec::from_iter(bounds.map(|time| curve.index_at(time)));
    if bounds.windows(2).any(|pair| pair[0] == pair[1]) {
        return 0.0;
    }
    let lowest =
        |pair: &[usize]| curve.floors[pair[0]..pair[1]].iter().copied().fold(f64::MAX, f64::min);
    let lows = Vec::from_iter(bounds.windows(2).map(lowest));
    student(&Vec::from_iter(lows.windows(2).map(|pair| pair[1] - pair[0]))) / STEADY
}

/// For a floor that jitters about a line, and soon forgets each jitter.
fn over_jitter(curve: &Curve) -> f64 {
    let (slope, errors) = fit(curve.times, curve.floors);
    let squares = errors.iter().map(|error| error * error).sum::<f64>().max(1.0);
    let correlation = errors.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>() / squares;
    // A walk remembers all, but a short stretch of one may not show it.
    let most = if errors.len() < 80 { CORRELATION } else { 2.0 * CORRELATION };
    if errors.len() < 2 * WINDOWS || correlation > most {
        return 0.0;
    }
    let deviation = (squares / errors.len() as f64).sqrt() * (correlation / CORRELATION).max(1.0);
    slope * curve.seconds() / deviation / ABOVE_JITTER
}

/// For a sawtooth: each trough must lie above the one before.
pub(super) fn of_troughs(curve: &Curve) -> f64 {
    let troughs = troughs(curve.floors, curve.deepest_fall() / 3.0);
    let [first, .., last] = troughs[..] else { return 0.0 };
    if troughs.len() < TROUGHS || curve.times[last] - curve.times[first] < curve.seconds() / 2.0 {
        return 0.0;
    }
    let rates = Vec::from_iter(troughs.windows(2).map(|pair| {
        (curve.floors[pair[1]] - curve.floors[pair[0]])
            / (curve.times[pair[1]] - curve.times[pair[0]])
    }));
    // Few values agree by chance more often.
    student(&rates) / (RISING_TROUGHS * (1.0 + 16.0 / (rates.len() as f64).powi(2)))
}

/// The lowest bucket before the first rise of more than `depth`, and after each such fall.
fn troughs(floors: &[f64], depth: f64) -> Vec<usize> {
    let (mut troughs, mut high, mut low) = (Vec::new(), floors[0], Some(0));
    for (index, &floor) in floors.iter().enumerate() {
        match low {
            None if floor < high - depth => low = Some(index),
            None => high = high.max(floor),
            Some(lowest) if floor < floors[lowest] => low = Some(index),
            Some(lowest) if floor > floors[lowest] + depth => {
                troughs.push(lowest);
                (low, high) = (None, floor);
            }
            Some(_) => {}
        }
    }
    troughs.extend(low);
    troughs
}

/// How many standard errors the mean of two or more values is above zero.
fn student(values: &[f64]) -> f64 {
    let (mean, count) = (mean(values), values.len() as f64);
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
    mean / (variance / count).sqrt().max(1e-9)
}
