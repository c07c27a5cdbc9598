//! Follows the collections of garbage that the user has asked a process for.

use wire::garbage::{Garbage, Occasion, Trouble};

use super::gaps::Gap;

#[derive(Default)]
pub(super) struct Collections {
    is_owed: bool,
    at_end: Option<Result<(), Trouble>>,
    /// The first trouble before a snapshot.
    at_snapshot: Option<Trouble>,
}

impl Collections {
    /// Returns whether a periodic snapshot is due.
    pub(super) fn take(&mut self, news: Garbage) -> bool {
        match news {
            Garbage::Owed | Garbage::Void => self.is_owed = news == Garbage::Owed,
            Garbage::Tried(Occasion::End, outcome) => self.at_end = Some(outcome),
            Garbage::Tried(_, outcome) => self.at_snapshot = self.at_snapshot.or(outcome.err()),
        }
        matches!(news, Garbage::Tried(Occasion::Period, _))
    }

    /// Whether the process says when its periodic snapshots are. It stops once a collection has failed.
    pub(super) fn sets_the_pace(&self) -> bool {
        self.is_owed && self.at_end.is_none() && self.at_snapshot.is_none()
    }

    pub(super) fn has_had_last(&self) -> bool {
        self.at_end == Some(Ok(()))
    }

    pub(super) fn gap(&self, has_ended: bool) -> Option<Gap> {
        match self.at_end {
            Some(Err(trouble)) => Some(Gap::Uncollected(Occasion::End, Some(trouble))),
            None if self.is_owed && has_ended => Some(Gap::Uncollected(Occasion::End, None)),
            _ => Some(Gap::Uncollected(Occasion::Snapshot, Some(self.at_snapshot?))),
        }
    }
}
