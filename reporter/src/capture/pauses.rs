//! When a process's new resources were not tracked.

use serde::{Deserialize, Serialize};

use super::Micros;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pauses {
    pub(crate) count: u64,
    /// How long they lasted in all.
    pub(crate) length: Micros,
    /// The start and the end of the [`Self::MOST`] longest, oldest first.
    pub(crate) stretches: Vec<(Micros, Micros)>,
    /// Whether it began paused, and was never resumed.
    pub(crate) is_throughout: bool,
    /// Whether the last had not ended.
    #[serde(default)]
    pub(crate) is_open: bool,
}

impl Pauses {
    pub(crate) const MOST: usize = 64;

    pub(crate) fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.length.seconds_since(Micros(0))
    }
}
