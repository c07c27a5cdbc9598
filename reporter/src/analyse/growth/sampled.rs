//! The same verdict for a floor that is known from samples, and is no site's.

use super::curve::Curve;
use super::run::setting;
use super::trend;
use crate::capture::Process;

/// How many floors must follow the start-up. With fewer, a steady rise looks like a few steps.
const LEAST_FLOORS: usize = 16;

/// A floor that keeps rising.
#[derive(Clone, Copy)]
pub(in crate::analyse) struct Rise {
    /// Bytes per second, and for how long it was seen.
    pub(in crate::analyse) rate: f64,
    pub(in crate::analyse) seconds: f64,
    pub(in crate::analyse) ends_with_load: bool,
    /// When it began.
    from: f64,
}

/// Its `floors` are seconds since the process began, in order, each with the least bytes until the next.
pub(in crate::analyse) struct Sampled(trend::Setting);

impl Sampled {
    pub(in crate::analyse) fn new(process: &Process, warm_up: f64) -> Self {
        Self(setting(process, Vec::new(), warm_up))
    }

    /// A process is sampled most often as it starts, which says nothing of the rest.
    pub(in crate::analyse) fn has_enough(&self, floors: &[(f64, f64)]) -> bool {
        let start = self.0.warm_up.max(floors.last().map_or(0.0, |last| last.0 / 10.0));
        floors.iter().filter(|floor| floor.0 >= start).count() >= LEAST_FLOORS
    }

    /// They must rise by `least`.
    pub(in crate::analyse) fn rise(&self, floors: &[(f64, f64)], least: f64) -> Option<Rise> {
        let (times, floors) = self.has_enough(floors).then(|| columns(floors))?;
        let trend = trend::judge(&floors, &trend::Setting { times, ..self.0 }, least)?;
        let (rate, from, ends_with_load) =
            (trend.bytes_per_second, trend.from, trend.ends_with_load);
        (rate > 0.0).then_some(Rise { rate, seconds: trend.to - from, ends_with_load, from })
    }

    /// The same for a part of a `whole` that keeps rising. If there are too few floors for a verdict
    /// of its own, it is enough that they rose in both halves of the whole's rise.
    pub(in crate::analyse) fn part_of(
        &self,
        whole: Rise,
        floors: &[(f64, f64)],
        least: f64,
    ) -> Option<Rise> {
        if self.has_enough(floors) {
            return self.rise(floors, least);
        }
        let (times, floors) = columns(floors);
        let all = (!floors.is_empty()).then(|| Curve::new(&times, &floors))?;
        let span = all.part(all.index_at(whole.from)..=all.index_at(whole.from + whole.seconds));
        let middle = span.index_at(span.time_at(0.5)).min(span.last().checked_sub(1)?);
        let halves = [span.part(0..=middle), span.part(middle..=span.last())];
        (span.gain() >= least && halves.iter().all(|half| half.gain() >= span.gain() / 8.0))
            .then(|| Rise { rate: span.gain() / span.seconds(), ..whole })
    }
}

fn columns(floors: &[(f64, f64)]) -> (Vec<f64>, Vec<f64>) {
    floors.chunk_by(|one, next| one.0 == next.0).map(|same| same[0]).unzip()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sparse_floors_give_no_verdict_but_tell_which_part_rose_with_the_whole() {
        let setting =
            trend::Setting { times: Vec::new(), warm_up: 0.0, has_exited: true, idle_from: None };
        let judge = Sampled(setting);
        let dense =
            Vec::from_iter((0..64).map(|tenths| (f64::from(tenths) / 10.0, f64::from(tenths))));
        let whole = judge.rise(&dense, 4.0).unwrap();
        let sparse = |bytes: fn(f64) -> f64| {
            let crowd = (0..12).map(|hundredths| f64::from(hundredths) / 100.0);
            let times = crowd.chain([0.5, 1.2, 1.9, 2.5, 3.3, 4.1, 4.9, 5.7, 6.3]);
            Vec::from_iter(times.map(|time| (time, bytes(time))))
        };
        assert!(!judge.has_enough(&sparse(|time| time)));
        let rate = |bytes| judge.part_of(whole, &sparse(bytes), 4.0).map(|rise| rise.rate.round());
        assert_eq!(rate(|time| 7.0 * time), Some(7.0));
        assert_eq!(rate(|time| if time < 3.0 { 0.0 } else { 30.0 }), None);
        assert_eq!(rate(|time| 0.1 * time), None);
    }
}
