//! A report's findings, and its counters.

use wire::Bytes;

use super::{ProcessReport, Report};
use crate::capture::{Gauge, Incident, Process};

impl<'a> ProcessReport<'a> {
    /// Those of the kinds of resource that the filter takes, oldest first, each with the rule that
    /// accepts it.
    pub(crate) fn all_incidents(&self) -> impl Iterator<Item = (&'a Incident, Option<usize>)> {
        let is_taken = |name: &String| self.sieve.filter.takes_resource(name);
        let all = self.process.incidents.iter().zip(self.incident_rules.iter().copied());
        all.filter(move |(it, _)| it.resource.as_ref().is_none_or(is_taken))
    }

    /// Those that none accepts.
    pub(crate) fn incidents(&self) -> impl Iterator<Item = &'a Incident> {
        self.all_incidents().filter_map(|(incident, rule)| rule.is_none().then_some(incident))
    }
}

impl Report<'_> {
    /// Without a gate they count against it, as leaks do.
    pub(crate) fn fails_on_findings(&self) -> bool {
        self.verdict.as_ref().is_none_or(|verdict| verdict.findings.is_some())
    }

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
