//! Baselines: the leaks that a project has accepted, so that only others fail.
//!
//! An entry is one call that leaks, known by the function of the program's own that makes it. It has
//! no line or address, and its callers only say how much may be lost on each way to it.
#![forbid(unsafe_code)]

mod amount;
mod file;
mod leaks;
mod matching;
mod names;
mod reshaped;
mod tolerance;
mod unwalked;

use std::collections::{BTreeMap, BTreeSet};

use crate::analyse::{Report, Standing};
use crate::capture::Kind;
use amount::{Amount, Count};
pub(crate) use file::Document;
use leaks::Leaks;
use names::Name;
pub(crate) use names::only_hands_out;
pub(crate) use tolerance::Tolerance;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Baseline {
    /// The calls of one function are in the order of the source.
    entries: Vec<Entry>,
    /// The named tests that ran, clean ones too: only a new test may reach a known leak at will.
    tests: BTreeSet<Name>,
    wrappers: Wrappers,
}

/// What the user says of functions: whether each only hands memory out.
#[derive(Clone, Debug, Default, PartialEq)]
struct Wrappers(BTreeMap<Name, bool>);

impl Wrappers {
    /// Where two lines disagree, it is one.
    fn declare(&mut self, name: Name, is_one: bool) {
        *self.0.entry(name).or_default() |= is_one;
    }

    fn says(&self, function: &str) -> Option<bool> {
        let lines = self.0.iter().filter(|(name, _)| names::same(name, function));
        lines.map(|(_, &is_one)| is_one).max()
    }
}

/// One call that leaks.
#[derive(Debug, PartialEq)]
struct Entry {
    kind: Kind,
    function: Name,
    /// The last part of its path. Known only with debug information.
    file: Option<Name>,
    /// The most that one process lost, by the function's nearest callers.
    ways: BTreeMap<Vec<Name>, Amount>,
}

impl Entry {
    fn is_in_same_function(&self, other: &Self) -> bool {
        names::same(&self.function, &other.function)
            && (self.file == other.file || self.file.is_none() || other.file.is_none())
    }

    fn has_size(&self, size: u64) -> bool {
        self.ways.values().any(|amount| amount.size() == size)
    }

    fn add_way(&mut self, callers: Vec<Name>, amount: Amount) {
        let most = self.ways.entry(callers).or_default();
        *most = most.max(amount);
    }
}

impl Baseline {
    /// One that accepts the sites that fail in `report`, and has the wrappers of this one.
    pub(crate) fn renewed(&self, report: &Report) -> Self {
        let entries = Leaks::of(report, &self.wrappers).calls;
        let captures = report.captures.iter().filter(|_| !entries.is_empty());
        let tests = captures.filter_map(leaks::test_name).collect();
        Self { entries, tests, wrappers: self.wrappers.clone() }
    }

    /// How many leaking calls it has.
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Gives the sites that fail in `report` their standing. Returns the entries of `kinds` that
    /// none of them matched.
    pub(crate) fn apply(
        &self,
        report: &mut Report,
        tolerance: Tolerance,
        kinds: &[Kind],
    ) -> Vec<usize> {
        let leaks = Leaks::of(report, &self.wrappers);
        let (standings, is_matched) = matching::compare(self, &leaks, tolerance);
        for (lost, standing) in leaks.lost.iter().zip(standings) {
            report.processes[lost.process].judged_at(lost.site).standing = standing;
        }
        follow_holders(report);
        let is_gone =
            |&index: &usize| !is_matched[index] && kinds.contains(&self.entries[index].kind);
        (0..self.entries.len()).filter(is_gone).collect()
    }

    /// An entry, as a line for people.
    pub(crate) fn describe(&self, index: usize) -> String {
        let Entry { kind, function, file, ways } = &self.entries[index];
        let most =
            ways.values().map(|amount| amount.own).max_by_key(|own| own.bytes).unwrap_or_default();
        let file = file.as_ref().map(|file| format!(" ({file})")).unwrap_or_default();
        format!("{most} {} in {function}{file}", kind.phrase())
    }
}

/// What a leak holds is part of it, so an indirect site has the standing of its worst holder.
fn follow_holders(report: &mut Report) {
    for sites in report.processes.iter_mut().map(|process| &mut process.sites) {
        for index in 0..sites.len() {
            let holders = sites[index].holders.iter().map(|link| sites[link.site].standing);
            let worst = holders
                .filter(|&standing| standing != Standing::Fine)
                .max_by_key(|&standing| (standing.fails(), standing == Standing::New));
            if let Some(worst) = worst.filter(|_| sites[index].standing.fails()) {
                sites[index].standing = worst.growth().map_or(worst, |_| Standing::Grown(None));
            }
        }
    }
}
