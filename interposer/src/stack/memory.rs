//! Reads the host's stack without faulting, even when an unwind table is wrong.

use crate::{arch, os};

const PAGE: u64 = arch::PAGE as u64;
/// The largest step, of one frame or between two calls, that is taken to stay on one stack.
const MAX_GAP: u64 = 8 << 20;

/// What is known of the stack that the thread runs on: an unbroken run of readable pages around
/// its stack pointer. Asking the kernel page by page works for every kind of stack: a thread's, a
/// coroutine's, a signal handler's. Any other page may be unmapped at any time, and is asked anew.
#[derive(Default)]
pub(super) struct Memory {
    low: u64,
    bytes: u64,
    has_strayed: bool,
}

impl Memory {
    /// Begins a walk from `sp`. Returns false if that lies on another stack than the last walk's.
    #[inline(always)]
    pub(super) fn begin(&mut self, sp: u64) -> bool {
        sp.wrapping_sub(self.low) < self.bytes || self.move_to(sp / PAGE * PAGE)
    }

    pub(super) fn knows(&self, address: u64) -> bool {
        address.wrapping_sub(self.low) < self.bytes
    }

    #[cold]
    #[inline(never)]
    fn move_to(&mut self, page: u64) -> bool {
        let gap = self.low.wrapping_sub(page);
        let has_grown =
            gap <= MAX_GAP && (page..self.low).step_by(arch::PAGE).skip(1).all(os::is_readable);
        let is_same = has_grown || self.reach(page);
        if has_grown {
            (self.low, self.bytes) = (page, self.bytes + gap);
        } else if !is_same {
            (self.low, self.bytes) = (page, PAGE);
        }
        is_same
    }

    /// Extends the run upwards to `address`, if it is unbroken that far.
    fn reach(&mut self, address: u64) -> bool {
        // glibc puts a thread's storage at the top of its stack, and what follows is not the stack.
        let storage = arch::local_storage() as u64;
        let is_past_top = (self.low..=address).contains(&storage);
        if self.bytes == 0 || is_past_top || address.wrapping_sub(self.low + self.bytes) > MAX_GAP {
            return false;
        }
        while self.low + self.bytes <= address && os::is_readable(self.low + self.bytes) {
            self.bytes += PAGE;
        }
        address < self.low + self.bytes
    }

    /// To be called before a walk's first read.
    #[inline(always)]
    pub(super) fn begin_reading(&mut self) {
        self.has_strayed = false;
    }

    /// Whether this walk has read outside the stack. Such a word cannot be read again unasked.
    #[inline(always)]
    pub(super) fn has_strayed(&self) -> bool {
        self.has_strayed
    }

    /// The word at `address`, if that is aligned and readable.
    #[inline(always)]
    pub(super) fn read(&mut self, address: u64) -> Option<u64> {
        let is_known = address.wrapping_sub(self.low) < self.bytes;
        if !(address.is_multiple_of(8) && (is_known || self.probe(address))) {
            core::hint::cold_path();
            return None;
        }
        // SAFETY: the word is aligned, and lies in this thread's stack or was just found readable.
        Some(unsafe { (address as *const u64).read_volatile() })
    }

    #[cold]
    #[inline(never)]
    fn probe(&mut self, address: u64) -> bool {
        self.reach(address) || {
            self.has_strayed = true;
            os::is_readable(address)
        }
    }
}
