//! Decides whether one floor keeps rising (see `docs/growth.md`). It knows nothing of stacks.

use super::bursts::{bursts, goes_on_in_bursts, thins_out};
use super::curve::{Curve, fit};
use super::noise;
use super::shape::{
    STEPS, before_exit, before_last_tooth, beyond_steps, has_slowed, has_stopped,
    has_stopped_slowing,
};

/// The shares of a run at which a rise is looked for, to its end. The first tenth is start-up.
const STARTS: [f64; 7] = [0.1, 0.2, 0.3, 0.42, 0.54, 0.65, 0.75];
/// The share of a run that a rise must last.
const LEAST_SHARE: f64 = 0.17;
/// What must be left of a rise without its largest steps, as a share.
const BEYOND_STEPS: f64 = 0.12;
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
            .or_else(|| doubling(&curve, first, least))
            .or_else(|| in_bursts(&warm, least))
            .or_else(|| as_before(&curve, first, least))?;
        // A damaged capture can have buckets of no length.
        trend.bytes_per_second.is_normal().then_some(Trend { is_torn_down, ..trend })
    };
    until(end).or_else(|| {
        let idle = whole.index_at(setting.idle_from?).min(end);
        Some(Trend { ends_with_load: true, ..until(idle)? })
    })
}

fn rising(uncut: &Curve, least: f64) -> Option<Trend> {
    if uncut.gain() < least || thins_out(uncut) {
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
        if span.gain() < least || lasted < LEAST_SHARE * run || span.last() <= 2 * STEPS {
            continue;
        }
        // Chance makes a short rise more easily than a long one.
        let clearance = noise::clearance(&span) * (span.seconds() / run).powf(0.5);
        let (early, late) = (span.rise(0.0, 0.5), span.rise(0.5, 1.0));
        let beyond_steps = beyond_steps(&span);
        let is_repeated = beyond_steps >= BEYOND_STEPS || noise::of_troughs(&span) >= 1.0;
        let to_end = uncut.part(uncut.index_at(span.start())..=uncut.last());
        let goes_on =
            late.bytes >= early.bytes / 4.0 && !has_stopped(&span) && !has_stopped(&to_end);
        if !(clearance >= 1.0 && is_repeated && goes_on) {
            continue;
        }
        let has_few_steps = beyond_steps < 3.0 * BEYOND_STEPS;
        found = Some(Trend { clearance, has_few_steps, has_slowed, ..Trend::of(&span) });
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

fn in_bursts(curve: &Curve, least: f64) -> Option<Trend> {
    let span = curve.part(curve.index_at(curve.time_at(STARTS[0]))..=curve.last());
    (span.gain() >= least && goes_on_in_bursts(&span) && !thins_out(curve)).then(|| Trend {
        bytes_per_second: span.gain() / span.seconds(),
        has_few_steps: beyond_steps(&span) < 3.0 * BEYOND_STEPS,
        has_slowed: has_slowed(curve),
        ..Trend::of(&span)
    })
}

/// Too few bursts follow the warm-up, which ends at the bucket `first`, to prove anything alone. But
/// two will do if they carry on what began in it.
fn as_before(curve: &Curve, first: usize, least: f64) -> Option<Trend> {
    let warm = curve.part(first..=curve.last());
    if first == 0 || warm.gain() < least {
        return None;
    }
    let (before, after) = (bursts(&curve.part(0..=first)), bursts(&warm));
    let is_large = |bytes: f64| bytes >= warm.gain() / 8.0;
    let large = after.iter().filter(|burst| is_large(burst.bytes)).count();
    if before.len() < 2 || large < 2 || warm.deepest_fall() > warm.gain() / 8.0 {
        return None;
    }
    let whole = rising(curve, least).or_else(|| in_bursts(curve, least))?;
    let bytes_per_second = warm.gain() / warm.seconds();
    (whole.from < warm.start() && bytes_per_second >= whole.bytes_per_second / 2.0).then(|| Trend {
        bytes_per_second,
        clearance: whole.clearance,
        has_few_steps: true,
        ..Trend::of(&warm)
    })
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
    let &[(last, largest), (before, second), ..] = &steps[..] else { return None };
    let ratio = largest / second.max(1.0);
    let regular = steps.windows(2).take_while(|pair| {
        pair[0].0 > pair[1].0 && (pair[0].1 / (ratio * pair[1].1) - 1.0).abs() < 0.15
    });
    let steps = &steps[..=regular.count()];
    let (earliest, small) = (steps[steps.len() - 1].0, steps.get(DOUBLINGS - 1)?.1);
    let span = curve.part(earliest - 1..=curve.last());
    let pause = curve.times[last] - curve.times[before - 1];
    let at_rest = span.floors.iter().zip(&span.kept).filter(|(floor, kept)| *floor - *kept < small);
    let is_it = 4 * at_rest.count() > 3 * span.floors.len()
        && (1.2..4.5).contains(&ratio)
        && steps.iter().map(|step| step.1).sum::<f64>() >= 0.9 * span.gain()
        && largest >= least
        && last > first
        && curve.times[last] - curve.times[earliest] >= LEAST_SHARE * curve.seconds()
        && curve.end() - curve.times[last] <= 1.1 * ratio * pause;
    let span = curve.part(first.max(earliest - 1)..=curve.last());
    is_it.then(|| Trend {
        bytes_per_second: span.gain() / span.seconds(),
        doubled_at: Some(curve.times[last]),
        ..Trend::of(&span)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The rate in a run of 128 s whose live bytes are a function of its seconds.
    fn rate(warm_up: f64, live: impl Fn(f64) -> f64) -> Option<f64> {
        let times = Vec::from_iter((0..128).map(f64::from));
        let floors = Vec::from_iter(times.iter().map(|&time| live(time)));
        let setting = Setting { times, warm_up, has_exited: true, idle_from: None };
        judge(&floors, &setting, 8192.0).map(|trend| trend.bytes_per_second.round())
    }

    #[test]
    fn nothing_in_a_stated_warm_up_counts() {
        let doubles_until_70 =
            |time: f64| 1e4 * (time.min(70.0) / 70.0).log2().floor().exp2() * 64.0;
        assert!(rate(0.0, doubles_until_70).is_some());
        assert_eq!(rate(75.0, doubles_until_70), None);
        assert_eq!(
            [0.0, 64.0].map(|warm_up| rate(warm_up, |time| 100.0 * time)),
            [Some(100.0), None]
        );
    }

    #[test]
    fn a_buffer_that_doubles_by_the_clock_grows() {
        for period in [5.0, 10.0, 20.0] {
            assert!(
                rate(0.0, |time| 4096.0 * (time / period).floor().exp2()).is_some(),
                "{period}"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn any_buckets_give_a_positive_rate_or_none(
            steps in prop::collection::vec((0..3u8, -2..9i8, 0..62i32), 1..140),
            (warm_up, idle_from) in (0.0..200.0, prop::option::of(0.0..200.0)),
            (has_exited, scale) in (any::<bool>(), 0..62),
        ) {
            let (mut time, mut floor) = (0.0, 0.0);
            let (times, floors): (Vec<_>, Vec<_>) = steps.iter().map(|&(pause, change, power)| {
                time += f64::from(pause);
                floor = f64::max(floor + f64::from(change) * 2f64.powi(power.min(scale)), 0.0);
                (time, floor)
            }).unzip();
            let trend = judge(&floors, &Setting { times, warm_up, has_exited, idle_from }, 1.0);
            prop_assert!(trend.is_none_or(|it| it.bytes_per_second > 0.0 && it.from >= warm_up));
        }
    }
}
