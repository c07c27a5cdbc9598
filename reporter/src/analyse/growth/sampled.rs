//! The same verdict for a floor that is known from samples, and is no site's.

use super::run::setting;
use super::trend;
use crate::capture::Process;

/// A floor that keeps rising.
#[derive(Clone, Copy)]
pub(in crate::analyse) struct Rise {
    /// Bytes per second, and for how long it was seen.
    pub(in crate::analyse) rate: f64,
    pub(in crate::analyse) seconds: f64,
    pub(in crate::analyse) ends_with_load: bool,
}

pub(in crate::analyse) struct Sampled(trend::Setting);

impl Sampled {
    pub(in crate::analyse) fn new(process: &Process, warm_up: f64) -> Self {
        Self(setting(process, Vec::new(), warm_up))
    }

    /// `floors` are seconds since the process began, in order, each with the least bytes until the
    /// next. They must rise by `least`.
    pub(in crate::analyse) fn rise(
        &self,
        floors: impl Iterator<Item = (f64, f64)>,
        least: f64,
    ) -> Option<Rise> {
        let mut floors = Vec::from_iter(floors);
        floors.dedup_by_key(|(time, _)| *time);
        let (times, floors): (Vec<_>, Vec<_>) = floors.into_iter().unzip();
        floors.first()?;
        let trend = trend::judge(&floors, &trend::Setting { times, ..self.0 }, least)?;
        let (rate, seconds) = (trend.bytes_per_second, trend.to - trend.from);
        (rate > 0.0).then_some(Rise { rate, seconds, ends_with_load: trend.ends_with_load })
    }
}
