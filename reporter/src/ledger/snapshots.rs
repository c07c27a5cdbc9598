//! A ledger's snapshots, and which of them go when there are too many.

use hashbrown::HashSet;
use wire::Ticks;

use super::Ledger;
use crate::capture::Snapshot;

const MOST_PERIODIC: usize = 32;
/// The most that a program takes itself. Past that, [`BATCH`] go at once.
const MOST_SNAPSHOTS: usize = 1000;
const BATCH: usize = 100;

impl Ledger {
    /// Marks this moment, and returns the snapshot's number.
    pub(crate) fn snapshot(&mut self, name: Option<String>, is_periodic: bool, now: Ticks) -> u64 {
        self.snapshots_taken += 1;
        let at = self.snapshots.last().map_or(now, |last| now.max(last.at));
        self.snapshots.push(Snapshot { number: self.snapshots_taken, name, at, is_periodic });
        self.books_mut().for_each(super::Book::snapshot);

        let alike = self.snapshots.iter().enumerate();
        let alike = alike.filter(|(_, snapshot)| snapshot.is_periodic == is_periodic);
        let most = if is_periodic { MOST_PERIODIC } else { MOST_SNAPSHOTS };
        if self.snapshots.len() > most && alike.clone().count() > most {
            let alike = Vec::from_iter(alike);
            let mut kept = vec![true; self.snapshots.len()];
            let spare = if is_periodic { densest(&alike) } else { least_wanted(&alike) };
            spare.into_iter().for_each(|index| kept[index] = false);
            self.retain_snapshots(&kept);
        }
        self.snapshots_taken
    }

    /// Oldest first. See [`Snapshot::find`].
    pub(crate) fn snapshots(&self) -> &[Snapshot<Ticks>] {
        &self.snapshots
    }

    pub(crate) fn clear_snapshots(&mut self) {
        self.retain_snapshots(&vec![false; self.snapshots.len()]);
    }

    fn retain_snapshots(&mut self, kept: &[bool]) {
        self.books_mut().for_each(|book| book.accounts.cohorts.retain(kept));
        let mut kept = kept.iter();
        self.snapshots.retain(|_| kept.next() == Some(&true));
    }
}

type Indexed<'a> = (usize, &'a Snapshot<Ticks>);

/// The one that leaves the smallest gap for its age. The first, the last and those of limits stay.
fn densest(periodic: &[Indexed]) -> Vec<usize> {
    let now = periodic.last().map_or(0, |(_, last)| last.at.0);
    let gap = |[(_, before), (_, this), (_, after)]: &[Indexed; 3]| {
        (after.at.0 - before.at.0) as f64 / ((now - this.at.0) as f64).sqrt().max(1.0)
    };
    let nameless = periodic.array_windows().filter(|[_, (_, this), _]| this.name.is_none());
    let densest = nameless.min_by(|one, other| gap(one).total_cmp(&gap(other)));
    Vec::from_iter(densest.map(|[_, (index, _), _]| *index))
}

/// Those that no name leads to go first, the oldest first. The first and the last [`BATCH`] stay.
fn least_wanted(own: &[Indexed]) -> Vec<usize> {
    let mut names = HashSet::new();
    let all = own.iter().rev().map(|(index, snapshot)| {
        (snapshot.name.as_ref().is_some_and(|name| names.insert(name)), *index)
    });
    let mut middle = Vec::from_iter(all.take(own.len() - BATCH).skip(BATCH));
    middle.sort_unstable();
    middle.into_iter().take(BATCH).map(|(_, index)| index).collect()
}
