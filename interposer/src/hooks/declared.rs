//! Resources that the host declares through `dripline.h`.

use wire::{Address, Bytes, Record};

use crate::arch::export;
use crate::recorder::record;

/// A longer name is cut.
const MAX_NAME: usize = 255;

export!("dripline_track", |resource, address, bytes, caller| {
    // SAFETY: `dripline.h` asks for a C string or null.
    if let Some(resource) = unsafe { name(resource) } {
        let (address, bytes) = (Address(address as u64), Bytes(bytes as u64));
        record(|recorder| {
            let stack = recorder.stack(caller)?;
            recorder.write(Record::Track { resource, address, bytes, stack })
        });
    }
    0
});

export!("dripline_untrack", |resource, address, _, _| {
    // SAFETY: `dripline.h` asks for a C string or null.
    if let Some(resource) = unsafe { name(resource) } {
        record(|recorder| {
            recorder.write(Record::Untrack { resource, address: Address(address as u64) })
        });
    }
    0
});

/// # Safety
/// `text` is 0, or a C string that outlives the result.
unsafe fn name<'a>(text: usize) -> Option<&'a [u8]> {
    // SAFETY: `strnlen` stops at the string's end, and the slice is no longer.
    (text != 0).then(|| unsafe {
        core::slice::from_raw_parts(text as *const u8, libc::strnlen(text as *const _, MAX_NAME))
    })
}
