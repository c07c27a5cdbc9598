//! Finds a leak under the ups and downs of a pool of the same site. The pool's blocks are soon
//! replaced, so the old ones that are alive at the end show the leak without the pool's noise.

use super::curve::{Curve, fit};
use super::shape::before_exit;
use super::trend::{self, Setting, Trend};

/// The share of the run up to which the pool must have left no trace among the survivors.
const CLEAR: f64 = 0.83;
/// How many standard deviations of its noise the floor itself must rise.
const ABOVE_NOISE: f64 = 4.0;

/// `survivors` has, for each of the floors, the bytes that were born before its bucket and never freed.
pub(super) fn judge(
    floors: &[f64],
    survivors: &[f64],
    setting: &Setting,
    least: f64,
) -> Option<Trend> {
    let (whole, old) = (Curve::new(&setting.times, floors), Curve::new(&setting.times, survivors));
    let (first, clear) = (old.index_at(old.time_at(0.1).max(setting.warm_up)), before_pool(&old));
    let end = before_exit(&whole, setting.has_exited).0;
    if old.times[clear] < old.time_at(CLEAR) || first >= clear.min(end) {
        return None;
    }
    let (span, old) = (whole.part(first..=end), old.part(first..=clear));
    let (slope, errors) = fit(span.times, span.floors);
    let deviation = (errors.iter().map(|it| it * it).sum::<f64>() / errors.len() as f64).sqrt();
    let clearance = slope * span.seconds() / deviation.max(1.0) / ABOVE_NOISE;
    // The survivors of a stack that wanders are its own floor, and so prove nothing.
    let has_pool = span.floors.iter().zip(old.floors).all(|(all, old)| all - old > 3.0 * deviation);
    let is_even = (0..8)
        .map(|eighth| f64::from(eighth) / 8.0)
        .all(|from| (0.4..2.0).contains(&(8.0 * old.rise(from, from + 0.125).bytes / old.gain())));
    if !(clearance >= 1.0 && has_pool && is_even) {
        return None;
    }
    let times = setting.times[..=clear].to_vec();
    let setting = Setting { times, has_exited: false, idle_from: None, ..*setting };
    let trend = trend::judge(&survivors[..=clear], &setting, least)?;
    // What the pool merely gives way to is no growth.
    (0.6..1.6).contains(&(slope / trend.bytes_per_second)).then_some(Trend { clearance, ..trend })
}

/// The last bucket from before which next to nothing of the pool survives, going by its half-life.
fn before_pool(old: &Curve) -> usize {
    let before = old.kept_at(old.time_at(CLEAR));
    let pool = old.kept[old.last()] - before / CLEAR;
    let trace = before / 64.0;
    if pool <= trace {
        return old.last();
    }
    let moments = (0..1000).map(|thousandths| 1.0 - f64::from(thousandths) / 1000.0);
    let is_eighth = |&at: &f64| old.kept_at(old.time_at(at)) - before * at / CLEAR <= pool / 8.0;
    let half_life = (1.0 - { moments }.find(is_eighth).unwrap_or(0.0)) / 3.0;
    old.index_at(old.time_at(1.0 - half_life * (pool / trace.max(1.0)).log2().max(3.0)))
}
