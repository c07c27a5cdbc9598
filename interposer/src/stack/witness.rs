//! The checking mode: sends libgcc's view of each stack, for the collector to compare with the one
//! that it was given. libgcc may lock and allocate, so this is for testing dripline.

use wire::{Record, StackId};

use super::MAX_FRAMES;
use crate::arch::Caller;
use crate::guard;
use crate::recorder::Pen;

#[cold]
#[inline(never)]
pub(crate) fn write(stack: StackId, caller: Caller, pen: &mut Pen) -> Option<()> {
    guard::as_dripline(|| {
        let mut frames: Vec<[u8; 8]> = Vec::new();
        let mut is_whole = true;
        let on_frame = |frame: &backtrace::Frame| {
            let (sp, address) = (frame.sp() as u64, frame.ip() as u64);
            let is_own =
                frames.is_empty() && (sp, address) != (caller.sp(), caller.return_address());
            if !is_own && address != 0 {
                is_whole = frames
                    .try_reserve(1)
                    .is_ok()
                    .then(|| frames.push(address.to_ne_bytes()))
                    .is_some();
            }
            is_whole && frames.len() < MAX_FRAMES
        };
        // SAFETY: libgcc's unwinder is thread-safe. The synchronised form only adds a lock.
        unsafe { backtrace::trace_unsynchronized(on_frame) };
        is_whole.then_some(())?;
        pen.write(Record::Witness { stack, addresses: frames.as_flattened() })
    })
}
