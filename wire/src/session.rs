//! The page that a collector shares with every process that it tracks.
//!
//! It is the file [`Session::FILE`] in the folder that `DRIPLINE_OUTPUT` names. Each address space
//! adds its channel to the folder, under a name that ends in [`Session::CHANNEL_SUFFIX`], and rings
//! the bell.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::time::Duration;

use crate::word::{self, Word};
use crate::{ClockKind, SessionClock, VERSION};

const MAGIC: u64 = u64::from_le_bytes(*b"dripsess");

mod at {
    pub const MAGIC: usize = 0;
    pub const VERSION: usize = 1;
    pub const MONOTONIC: usize = 2;
    pub const CHECK_STACKS: usize = 3;
    pub const CLOSED: usize = 4;
    pub const CHANNELS: usize = 5;
    pub const REFUSALS: usize = 6;
    pub const LAST_REFUSAL: usize = 7;
    pub const LIFELINE: usize = 8;
    pub const BELL: usize = 16;
    pub const ROUNDS: usize = 17;
    pub const LAST_STAMP: usize = 32;
}

/// What the collector asks of every process.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Where stamps come from.
    pub clock: ClockKind,
    /// Whether each stack comes with the plain unwinder's view of it.
    pub check_stacks: bool,
}

/// A view of the session's page.
#[derive(Clone, Copy)]
pub struct Session<'a> {
    words: &'a [Word; Session::WORDS],
    settings: Settings,
}

impl<'a> Session<'a> {
    /// Words in the page.
    pub const WORDS: usize = 512;
    /// The variable that names the folder.
    pub const VARIABLE: &'static str = "DRIPLINE_OUTPUT";
    /// The page's name in the folder.
    pub const FILE: &'static str = "session";
    /// How the name of a channel that is ready ends.
    pub const CHANNEL_SUFFIX: &'static str = ".rings";

    /// Collector: starts a session in memory that is all zero.
    pub fn create(words: &'a [Word], settings: Settings) -> Option<Self> {
        let words: &[Word; Session::WORDS] = words.first_chunk()?;
        words[at::VERSION].store(VERSION, Relaxed);
        words[at::MONOTONIC].store((settings.clock == ClockKind::Monotonic).into(), Relaxed);
        words[at::CHECK_STACKS].store(settings.check_stacks.into(), Relaxed);
        words[at::MAGIC].store(MAGIC, Release);
        Some(Self { words, settings })
    }

    /// Host: joins a session; `None` if `words` do not hold one of this version.
    pub fn join(words: &'a [Word]) -> Option<Self> {
        let words: &[Word; Session::WORDS] = words.first_chunk()?;
        if words[at::MAGIC].load(Acquire) != MAGIC || words[at::VERSION].load(Relaxed) != VERSION {
            return None;
        }
        let monotonic = words[at::MONOTONIC].load(Relaxed) != 0;
        let settings = Settings {
            clock: if monotonic { ClockKind::Monotonic } else { ClockKind::Counter },
            check_stacks: words[at::CHECK_STACKS].load(Relaxed) != 0,
        };
        Some(Self { words, settings })
    }

    /// The settings, as they were when this view was made.
    #[inline]
    pub fn settings(&self) -> Settings {
        self.settings
    }

    /// The clock that stamps its events.
    #[inline]
    pub fn clock(&self) -> SessionClock<'a> {
        SessionClock { kind: self.settings.clock, last: &self.words[at::LAST_STAMP] }
    }

    /// Host: says that the folder holds a new channel.
    pub fn announce_channel(&self) {
        self.words[at::CHANNELS].fetch_add(1, SeqCst);
        self.ring_bell();
    }

    /// How many channels have been announced.
    pub fn channels(&self) -> u64 {
        self.words[at::CHANNELS].load(SeqCst)
    }

    /// Host: says that this process could not make its channel.
    pub fn refuse(&self, pid: u32, errno: i32) {
        self.words[at::LAST_REFUSAL].store(u64::from(pid) << 32 | u64::from(errno as u32), SeqCst);
        self.words[at::REFUSALS].fetch_add(1, SeqCst);
    }

    /// How many processes could not make their channel, and the pid and `errno` of the last.
    pub fn refusals(&self) -> (u64, u32, i32) {
        let count = self.words[at::REFUSALS].load(SeqCst);
        let last = self.words[at::LAST_REFUSAL].load(SeqCst);
        (count, (last >> 32) as u32, last as i32)
    }

    /// Wakes the collector.
    pub fn ring_bell(&self) {
        self.words[at::BELL].fetch_add(1, SeqCst);
        word::wake(&self.words[at::BELL]);
    }

    /// Collector: counts a round, and returns what [`Self::sleep`] needs after it.
    pub fn begin_round(&self) -> u64 {
        self.words[at::ROUNDS].fetch_add(1, SeqCst);
        self.words[at::BELL].load(SeqCst)
    }

    /// Collector: sleeps for `limit`, unless the bell rings or has rung since the round began.
    pub fn sleep(&self, round: u64, limit: Duration) {
        word::sleep(&self.words[at::BELL], round, limit);
    }

    /// How many rounds the collector has begun.
    pub fn rounds(&self) -> u64 {
        self.words[at::ROUNDS].load(SeqCst)
    }

    /// Collector: says that nothing more will be read.
    pub fn close(&self) {
        self.words[at::CLOSED].store(1, SeqCst);
    }

    /// The word that the collector makes a robust futex of. The kernel marks it when the collector
    /// dies, so a host learns of that with no descriptor, pid or system call.
    pub fn lifeline(&self) -> &'a Word {
        &self.words[at::LIFELINE]
    }

    /// Whether [`Self::is_closed`] would notice the collector's death.
    pub fn has_lifeline(&self) -> bool {
        self.lifeline().load(SeqCst) != 0
    }

    /// Whether the collector has stopped reading, or has died.
    pub fn is_closed(&self) -> bool {
        const FUTEX_OWNER_DIED: u64 = 1 << 30;
        self.words[at::CLOSED].load(SeqCst) != 0
            || self.lifeline().load(SeqCst) & FUTEX_OWNER_DIED != 0
    }
}
