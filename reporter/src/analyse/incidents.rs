//! A report's findings, and its counters.

use wire::Bytes;

use super::{ProcessReport, Report};
use crate::capture::{Gauge, Incident, Process};

impl<'a> ProcessReport<'a> {
    /// Those of the kinds of resource that the filter takes, oldest first.
    pub(crate) fn incidents(&self) -> impl Iterator<Item = &'a Incident> {
        let is_taken = |name: &String| self.sieve.filter.takes_resource(name);
        self.process.incidents.iter().filter(move |it| it.resource.as_ref().is_none_or(is_taken))
    }
}

impl Report<'_> {
    /// How many times something was found, in all its processes.
    pub(crate) fn incident_count(&self) -> u64 {
        let of = |each: &ProcessReport| {
            each.incidents()
                .map(|it| it.count)
                .fold(each.process.unlisted_incidents, u64::saturating_add)
        };
        self.processes.iter().map(of).fold(0, u64::saturating_add)
    }
}

impl Process {
    /// An older capture has only the heap to go by.
    pub(crate) fn counters(&self) -> Vec<Gauge> {
        if !self.gauges.is_empty() {
            return self.gauges.clone();
        }
        let peak_bytes = self.resources.first().map_or(Bytes(0), |heap| heap.totals.peak_bytes);
        vec![Gauge {
            name: "host".into(),
            live_bytes: self.heap_bytes(),
            peak_bytes,
            limit_bytes: None,
        }]
    }
}
