//! The words through which a collector asks a running process for a scan.
//!
//! It sets the knock, and then signals a thread, which answers and becomes the one that asks. The
//! signal would kill a program that `exec` has just started. So a process tells of its `exec` and
//! then waits while the knock is set, and the collector reads the rings between setting it and
//! signalling.

use core::sync::atomic::Ordering::SeqCst;

use crate::Ticks;
use crate::word::Word;

/// A view of those words.
#[derive(Clone, Copy)]
pub struct Door<'a> {
    is_open: &'a Word,
    knock: &'a Word,
    /// When the last knock was answered.
    answered: &'a Word,
}

impl<'a> Door<'a> {
    pub(crate) fn new(words: &'a [Word]) -> Option<Self> {
        let [is_open, knock, answered] = words.first_chunk()?;
        Some(Self { is_open, knock, answered })
    }

    /// Host: says whether it may be signalled.
    pub fn set_open(&self, is_open: bool) {
        self.is_open.store(is_open.into(), SeqCst);
    }

    /// Whether it may.
    pub fn is_open(&self) -> bool {
        self.is_open.load(SeqCst) != 0
    }

    /// Collector: begins to knock, or stops. Returns whether a knock was waiting for its answer.
    pub fn set_knocking(&self, is_knocking: bool) -> bool {
        self.knock.swap(is_knocking.into(), SeqCst) != 0
    }

    /// Whether a knock waits for its answer.
    pub fn is_knocked_at(&self) -> bool {
        self.knock.load(SeqCst) != 0
    }

    /// Host: takes the knock, if it is still there.
    pub fn answer(&self, now: Ticks) -> bool {
        self.answered.store(now.0, SeqCst);
        self.set_knocking(false)
    }

    /// When it last did.
    pub fn answered(&self) -> Ticks {
        Ticks(self.answered.load(SeqCst))
    }
}
