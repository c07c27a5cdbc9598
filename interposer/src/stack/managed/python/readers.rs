//! Keeps finalization from freeing a thread's frames in the middle of its walk.
//!
//! A daemon thread that has released the GIL runs on while its state is freed. So a walk first shows
//! itself and then asks whether finalization has begun, and the first release after that waits for
//! the walks that show.

use core::ptr;
use core::sync::atomic::Ordering::{Release, SeqCst};
use core::sync::atomic::{AtomicUsize, fence};

use crate::list::List;
use crate::os;
use crate::process::Process;

/// About two seconds. A walk may have been left by a `longjmp`.
const MOST_NAPS: u32 = 20_000;

/// During a walk, the address of its [`Process`]. A forked child has another.
static SIGNS: List<AtomicUsize> = List::new();

#[derive(Default)]
pub(super) struct Reader {
    sign: Option<&'static AtomicUsize>,
    pub(super) has_waited: bool,
}

impl Reader {
    #[inline(always)]
    pub(super) fn begin(&mut self, process: &Process) -> Option<()> {
        if self.sign.is_none() {
            self.sign = SIGNS.push(AtomicUsize::new(0));
        }
        self.sign?.store(ptr::from_ref(process).addr(), SeqCst);
        Some(())
    }

    #[inline(always)]
    pub(super) fn end(&self) {
        self.sign.inspect(|sign| sign.store(0, Release));
    }

    #[inline(always)]
    pub(super) fn outwait_others(&mut self, is_finalizing: bool, process: &Process) {
        if is_finalizing && !self.has_waited {
            self.end();
            wait(ptr::from_ref(process).addr());
        }
        self.has_waited = is_finalizing;
    }
}

#[cold]
#[inline(never)]
fn wait(process: usize) {
    fence(SeqCst);
    let mut naps = 0;
    for sign in SIGNS.iter() {
        while sign.load(SeqCst) == process && naps < MOST_NAPS {
            os::nap();
            naps += 1;
        }
    }
}
