//! One address space's findings, within bounds.

use hashbrown::HashMap;
use wire::{Address, Ticks};

use crate::capture::{Incident, Misuse, Stack};

/// The most that differ in their kind or their stacks. Later ones are only counted.
const MOST_LISTED: usize = 100;
/// How many entries of books are read, in all, to explain releases. The host may be waiting meanwhile.
const MOST_SEARCHED: usize = 20_000_000;
/// What a search reads beside the live resources: the history of frees.
const SEARCH_ENTRIES: usize = 20_000;

#[derive(Default)]
pub(super) struct Incidents {
    /// Whether the process tells enough that an unknown address is a finding.
    pub(super) is_watching: bool,
    /// See [`wire::sign::Sign::Foreign`]. Each has the time of the last birth before it.
    pub(super) foreign: HashMap<Address, Ticks>,
    /// How many of those the host has released.
    pub(super) foreign_releases: usize,
    listed: Vec<Incident<Ticks>>,
    pub(super) unlisted: u64,
    searched: usize,
}

/// Where one was counted: its place in the list, if it has one.
#[derive(Clone, Copy)]
pub(super) struct Receipt(Option<usize>);

impl Incidents {
    pub(super) fn add(&mut self, new: Incident<Ticks>) -> Receipt {
        let is_same = |old: &Incident<Ticks>| {
            let is_same_limit = match (&old.what, &new.what) {
                (Misuse::Limit { counter: one, .. }, Misuse::Limit { counter: other, .. }) => {
                    one == other
                }
                _ => true,
            };
            (old.what.name(), &old.resource, old.stacks())
                == (new.what.name(), &new.resource, new.stacks())
                && is_same_limit
        };
        if let Some(index) = self.listed.iter().position(is_same) {
            let count = self.listed[index].count + 1;
            if count == 1 {
                self.listed[index] = new;
            }
            self.listed[index].count = count;
            return Receipt(Some(index));
        }
        // There is one crash at most, and it says the most.
        if self.listed.len() >= MOST_LISTED && !matches!(new.what, Misuse::Crash { .. }) {
            return self.count();
        }
        self.listed.push(new);
        Receipt(Some(self.listed.len() - 1))
    }

    /// Counts one of which nothing more is known.
    pub(super) fn count(&mut self) -> Receipt {
        self.unlisted += 1;
        Receipt(None)
    }

    /// The call has succeeded, so it was no misuse.
    pub(super) fn retract(&mut self, Receipt(index): Receipt) {
        let count = index.map_or(&mut self.unlisted, |index| &mut self.listed[index].count);
        *count = count.saturating_sub(1);
    }

    /// Whether a book with so many live resources may be read in full.
    pub(super) fn may_search(&mut self, entries: impl FnOnce() -> usize) -> bool {
        let may = self.searched < MOST_SEARCHED;
        if may {
            self.searched += entries() + SEARCH_ENTRIES;
        }
        may
    }

    pub(super) fn has_crashed(&self) -> bool {
        self.listed.iter().any(|it| matches!(it.what, Misuse::Crash { .. }))
    }

    /// Gives the finding of a release the stack that it lacks.
    pub(super) fn complete(&mut self, Receipt(index): Receipt, address: Address, stack: Stack) {
        if let Some(incident) = index.map(|index| &mut self.listed[index])
            && (incident.address == Some(address) || incident.count > 1)
        {
            incident.stack.get_or_insert(stack);
        }
    }

    /// Oldest first.
    pub(super) fn all(&self) -> impl Iterator<Item = &Incident<Ticks>> {
        self.listed.iter().filter(|incident| incident.count > 0)
    }
}
