//! Memory for the length of one call, where nothing may be allocated or left behind.

use crate::{arch, os};

/// Runs `job` with `count` zeros. They are on the stack unless they are many: what a `vfork` child
/// maps stays with its parent.
pub(crate) fn with_words<T>(count: usize, job: impl FnOnce(&mut [usize]) -> T) -> Option<T> {
    const MOST_ON_STACK: usize = 8 << 10;
    extern "C-unwind" fn enter(job: usize, room: *mut u8) {
        // SAFETY: `with_words` passes the address of this very type, and waits for the return.
        unsafe { (*(job as *mut &mut dyn FnMut(*mut u8)))(room) }
    }

    let bytes = count.checked_mul(size_of::<usize>())?;
    let (mut job, mut result) = (Some(job), None);
    let mut call: &mut dyn FnMut(*mut u8) = &mut |room| {
        // SAFETY: the room is aligned, has `bytes`, and is nobody else's.
        let words = unsafe {
            room.write_bytes(0, bytes);
            core::slice::from_raw_parts_mut(room.cast(), count)
        };
        result = job.take().map(|job| job(words));
    };
    if bytes <= MOST_ON_STACK {
        // SAFETY: libc's own `exec` and spawn functions take as much.
        unsafe { arch::call_with_room(&raw mut call as usize, enter, bytes) };
    } else {
        let room = os::map(bytes)?.as_ptr();
        call(room);
        // SAFETY: the job has returned.
        unsafe { os::unmap(room, bytes) };
    }
    result
}

pub(crate) fn bytes_of(words: &mut [usize]) -> &mut [u8] {
    // SAFETY: they are the same memory, and any bits are valid in both.
    unsafe { core::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), size_of_val(words)) }
}

/// Something that copies each piece that it is given to the next bytes of `text`.
pub(crate) fn filler(text: &mut [u8]) -> impl FnMut(&[u8]) {
    let mut places = text.iter_mut();
    move |piece| piece.iter().zip(&mut places).for_each(|(&byte, place)| *place = byte)
}
