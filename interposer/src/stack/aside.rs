//! A stack of dripline's own for cold work that needs several kilobytes: the
//! host's thread may have only 16 KiB in all.

use core::ptr::NonNull;

use crate::{arch, guard, os};

/// Only the pages in use take memory.
const BYTES: usize = 64 << 10;

pub(crate) struct Aside {
    memory: Option<NonNull<u8>>,
    bytes: usize,
}

impl Drop for Aside {
    fn drop(&mut self) {
        // SAFETY: no job runs on it, since that would borrow it.
        self.memory.inspect(|stack| unsafe { os::unmap(stack.as_ptr(), self.bytes) });
    }
}

impl Aside {
    pub(super) const fn new() -> Self {
        Self { memory: None, bytes: BYTES }
    }

    /// Runs `job` on a stack of its own.
    pub(crate) fn once<T>(job: impl FnOnce() -> Option<T>) -> Option<T> {
        Self::once_with(BYTES, job)
    }

    /// The same on a stack of this size.
    pub(crate) fn once_with<T>(bytes: usize, job: impl FnOnce() -> Option<T>) -> Option<T> {
        Self { memory: None, bytes }.run(job)
    }

    /// Runs `job` on this stack, as dripline's own work, so that no signal handler runs on it.
    pub(super) fn run<T>(&mut self, job: impl FnOnce() -> Option<T>) -> Option<T> {
        extern "C" fn enter(job: usize) {
            // SAFETY: `run` passes the address of this very type, and waits for the return.
            unsafe { (*(job as *mut &mut dyn FnMut()))() }
        }

        self.memory = self.memory.or_else(|| os::map(self.bytes));
        let top = self.memory?.as_ptr() as usize + self.bytes;
        let (mut job, mut result) = (Some(job), None);
        let mut call: &mut dyn FnMut() = &mut || result = job.take().and_then(|job| job());
        // SAFETY: the mapping is page-aligned, and `&mut self` keeps others off it.
        guard::as_dripline(|| unsafe { arch::call_on_stack(&raw mut call as usize, enter, top) });
        result
    }
}
