//! Which events get a stamp. It never allocates or locks.
//!
//! An event that happens before another must sort before it. An ordered clock reading on each
//! event gives that, but costs more than the allocation. So a thread that has the process to itself
//! takes the *turn*, stamps once, and lets its next events share that stamp while it keeps the turn.
//! Whoever else reads the clock, the collector included, revokes the turn afterwards. Hence:
//!
//! - An event of another thread that comes before one of the holder's either read the clock before
//!   the turn was taken, and has the smaller stamp, or revoked the turn, and the holder stamps anew.
//! - A shared stamp is never older than the collector's last round.
//!
//! Threads that keep losing the turn ask for it ever more rarely, so under contention the word is
//! only read, and stays in every core's cache.
//!
//! With no collector, nobody revokes the turn of a lone thread, and only the *lease* bounds the age of
//! a shared stamp. So a thread earns a long lease by a long streak of quick events, and loses it as
//! soon as one lease has lasted long.

use core::sync::atomic::Ordering::{Acquire, SeqCst};

use crate::word::Word;
use crate::{Clock, RingId, Ticks, arch};

const NOBODY: u64 = 0;
/// How many events may share one stamp, at least and at most.
const MIN_LEASE: u32 = if cfg!(test) { 16 } else { 0 };
const MAX_LEASE: u32 = 256;
/// A streak of this many events earns one more.
const STREAK_PER_LEASE: u32 = 16;
/// A lease that lasts so many ticks ends the streak: between 1 and 4 ms, whatever the clock.
const SLOW: u64 = 1 << 22;
/// How many events a thread stamps before it asks for the turn, at least and at most.
const MIN_PATIENCE: u32 = if cfg!(test) { 1 } else { 16 };
const MAX_PATIENCE: u32 = 1 << 16;

/// On x86-64 and ARMv8 a store that one thread has seen is visible to all. The protocol relies on
/// that, and Rust's memory model does not promise it, so the model tests get it from a fence.
#[inline(always)]
fn stores_reach_all_at_once() {
    #[cfg(test)]
    loom::sync::atomic::fence(SeqCst);
}

/// Reads the clock for someone who does not hold the turn.
#[inline]
pub(crate) fn read_and_revoke(turn: &Word, clock: &impl Clock) -> Ticks {
    revoke_after(clock.now(), turn)
}

#[inline(always)]
fn revoke_after(now: Ticks, turn: &Word) -> Ticks {
    if arch::after(now.0, turn).load(SeqCst) != NOBODY {
        turn.swap(NOBODY, SeqCst);
    }
    stores_reach_all_at_once();
    now
}

/// One ring's side of the protocol.
pub(crate) struct Stamper<'a> {
    turn: &'a Word,
    me: u64,
    /// Events that may still share the last stamp.
    lease: u32,
    /// Events to stamp before asking for the turn.
    wait: u32,
    patience: u32,
    /// Events since the thread was last slow, and when it last took the turn.
    streak: u32,
    leased_at: Ticks,
}

impl<'a> Stamper<'a> {
    pub(crate) fn new(turn: &'a Word, ring: RingId) -> Self {
        let me = u64::from(ring.0) + 1;
        let (wait, patience) = (MIN_PATIENCE - 1, MIN_PATIENCE);
        Self { turn, me, lease: 0, wait, patience, streak: 0, leased_at: Ticks(0) }
    }

    pub(crate) fn end_lease(&mut self) {
        self.lease = 0;
    }

    /// Whether the next event shares the last stamp. If not, it must ask for one.
    #[inline(always)]
    pub(crate) fn shares(&mut self) -> bool {
        stores_reach_all_at_once();
        let shares = self.lease != 0 && self.turn.load(Acquire) == self.me;
        if shares {
            self.lease -= 1;
        }
        shares
    }

    /// The stamp of the next event, if the thread is doing without the turn and that takes no call.
    #[inline(always)]
    pub(crate) fn own_at_once(&mut self, clock: &impl Clock) -> Option<Ticks> {
        let wait = self.wait.checked_sub(1).filter(|_| self.lease == 0)?;
        let now = clock.now_at_once()?;
        self.wait = wait;
        Some(revoke_after(now, self.turn))
    }

    /// The stamp of the next event, or `None` if it shares the last one.
    #[inline(always)]
    pub(crate) fn stamp(&mut self, clock: &impl Clock) -> Option<Ticks> {
        (!self.shares()).then(|| self.fresh(clock))
    }

    #[inline(never)]
    fn fresh(&mut self, clock: &impl Clock) -> Ticks {
        if self.lease != 0 {
            self.patience = (self.patience * 2).min(MAX_PATIENCE);
            self.wait = self.patience;
            self.lease = 0;
        }
        if self.wait != 0 {
            self.wait -= 1;
            return read_and_revoke(self.turn, clock);
        }
        let has_kept_turn = self.turn.swap(self.me, SeqCst) == self.me;
        if has_kept_turn {
            self.patience = MIN_PATIENCE;
        }
        // A counter can stand still for some cycles, and a tie with a thread that read it just
        // before the swap would leave their order open.
        let first = clock.now();
        let now = loop {
            let now = clock.now();
            if now != first {
                break now;
            }
        };
        if has_kept_turn && now.0.wrapping_sub(self.leased_at.0) > SLOW {
            self.streak = 0;
        }
        self.lease = (self.streak / STREAK_PER_LEASE).clamp(MIN_LEASE, MAX_LEASE);
        (self.streak, self.leased_at) = (self.streak.saturating_add(1 + self.lease), now);
        if arch::after(now.0, self.turn).load(SeqCst) != self.me {
            self.turn.swap(NOBODY, SeqCst);
        }
        now
    }
}
