//! Reads the host's stack without faulting, even when an unwind table is wrong.

use crate::{arch, os};

const PAGE: u64 = arch::PAGE as u64;
const KNOWN_PAGES: usize = 128;

/// The pages that one thread's walks have found readable. Asking the kernel page by page works for
/// every kind of stack: a thread's, a coroutine's, a signal handler's.
pub(super) struct Memory {
    pages: [u64; KNOWN_PAGES],
}

impl Memory {
    pub(super) const fn new() -> Self {
        Self { pages: [u64::MAX; KNOWN_PAGES] }
    }

    /// The word at `address`, if that is aligned and readable.
    #[inline(always)]
    pub(super) fn read(&mut self, address: u64) -> Option<u64> {
        // A misaligned address keeps its low bits here, and so matches no page.
        let page = address & !(PAGE - 8);
        let known = self.pages.get_mut((address / PAGE) as usize % KNOWN_PAGES)?;
        if *known != page {
            *known = probe(page)?;
        }
        // SAFETY: the word is aligned, and lies in a readable page that holds this thread's frames.
        Some(unsafe { (address as *const u64).read_volatile() })
    }
}

#[cold]
#[inline(never)]
fn probe(page: u64) -> Option<u64> {
    (page.is_multiple_of(PAGE) && os::is_readable(page)).then_some(page)
}
