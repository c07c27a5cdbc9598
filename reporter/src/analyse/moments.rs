//! The moments of a process that have names: its snapshots, and its start, peak and end.

use anyhow::{Result, bail};
use indexmap::IndexSet;

use super::{Moment, ProcessReport, Report};
use crate::capture::{Amount, Ending, Micros, Snapshot};
use crate::input;

const BUILT_IN: [(&str, Moment); 3] =
    [("start", Moment::Start), ("peak", Moment::Peak), ("end", Moment::End)];
/// How many names an error lists.
const LISTED: usize = 40;

/// A snapshot, with what was alive then of each kind of resource.
pub(crate) struct Marked<'a> {
    pub(crate) snapshot: &'a Snapshot,
    /// Since the process began.
    pub(crate) seconds: f64,
    pub(crate) alive: Vec<(&'a str, Amount)>,
}

impl<'a> ProcessReport<'a> {
    /// A snapshot that the program has called `start`, `peak` or `end` comes first. After an `@`,
    /// those three always have their usual meaning.
    pub(crate) fn moment(&self, name: &str) -> Option<Moment> {
        let word = name.strip_prefix('@').unwrap_or(name);
        let built_in = BUILT_IN.iter().find(|(known, _)| *known == word).map(|&(_, moment)| moment);
        Snapshot::find(&self.process.snapshots, name).map(Moment::Snapshot).or(built_in)
    }

    pub(crate) fn snapshots(&self) -> Vec<Marked<'a>> {
        let mut all = Vec::from_iter(self.process.snapshots.iter().map(|snapshot| Marked {
            snapshot,
            seconds: self.seconds_at(snapshot.at),
            alive: Vec::new(),
        }));
        let resources = self.resources().filter(|_| !self.process.snapshots.is_empty());
        for past in resources.filter_map(|resource| self.past(resource)) {
            for (marked, alive) in all.iter_mut().zip(past.alive_at_snapshots()) {
                marked.alive.push((&past.resource.name, alive));
            }
        }
        all
    }

    pub(crate) fn seconds_at(&self, time: Micros) -> f64 {
        time.min(self.process.ended).seconds_since(self.process.started)
    }
}

impl<'a> Report<'a> {
    /// All but those that `exec` replaced, which have no past.
    pub(crate) fn lasting(&self) -> impl Iterator<Item = &ProcessReport<'a>> {
        self.processes.iter().filter(|each| each.process.ending != Ending::Replaced)
    }

    /// Fails, with the names that there are, unless some process has this one.
    pub(super) fn require_moment(&self, name: &str) -> Result<()> {
        if self.lasting().any(|each| each.moment(name).is_some()) {
            return Ok(());
        }
        let snapshots = self.lasting().flat_map(|each| &each.process.snapshots);
        let label = |each: &Snapshot| each.name.clone().unwrap_or_else(|| each.number.to_string());
        let mut known = IndexSet::from(BUILT_IN.map(|(name, _)| name.to_owned()));
        known.extend(snapshots.map(label));

        let is_close = |near: &&str| strsim::jaro(near, &name.to_lowercase()) > 0.75;
        let is_number = name.trim_start_matches('@').parse::<u64>().is_ok();
        let nearest = input::nearest(name, known.iter().map(String::as_str)).filter(is_close);
        let nearest =
            nearest.filter(|_| !is_number).map(|near| format!(" (did you mean `{near}`?)"));
        let listed = Vec::from_iter(known.iter().take(LISTED).map(|name| format!("{name:.60}")));
        let advice = match known.len() {
            count if count == BUILT_IN.len() => {
                "; dripline_snapshot() and --snapshot-every take more".into()
            }
            ..=LISTED => String::new(),
            count => format!(" and {} more, which `dripline snapshots` lists", count - LISTED),
        };
        bail!(
            "there is no snapshot `{name:.60}`{}; there are {}{advice}",
            nearest.unwrap_or_default(),
            listed.join(", ")
        )
    }
}
