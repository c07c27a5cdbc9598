//! The atomic word that shared memory is made of, and sleeping on one across processes.

use core::time::Duration;

#[cfg(not(test))]
pub(crate) use core::sync::atomic::AtomicU64 as Word;
#[cfg(test)]
pub(crate) use loom::sync::atomic::AtomicU64 as Word;

use core::sync::atomic::AtomicU32;
use rustix::thread::futex;

/// The words that hold `bytes`, the last one filled up with zeros.
pub(crate) fn pack(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.chunks(8).map(|bytes| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)))
}

/// The half of `word` that a futex watches: the one that changes when the word counts up.
fn low_half(word: &Word) -> &AtomicU32 {
    const { assert!(cfg!(target_endian = "little")) };
    // SAFETY: the half is aligned and lives as long as the word. Only the kernel reads through it.
    unsafe { &*core::ptr::from_ref(word).cast() }
}

/// Sleeps until `word` is woken or no longer holds `seen`, a signal arrives, or `limit` passes.
pub(crate) fn sleep(word: &Word, seen: u64, limit: Duration) {
    let limit =
        futex::Timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
    // Every outcome means the same to the caller: look again.
    let _ = futex::wait(low_half(word), futex::Flags::empty(), seen as u32, Some(&limit));
}

/// Wakes all who sleep on `word`.
pub(crate) fn wake(word: &Word) {
    // Sleepers have a time limit, so a failure only delays them.
    let _ = futex::wake(low_half(word), futex::Flags::empty(), i32::MAX as u32);
}
