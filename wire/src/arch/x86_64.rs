//! The time-stamp counter.

/// The kernel's name for the counter as a clock source.
pub(crate) const COUNTER_CLOCKSOURCE: &str = "tsc";

/// Reads the counter after every earlier load has completed, and before any later one starts.
#[inline]
pub(crate) fn ordered_counter() -> u64 {
    let (low, high): (u32, u32);
    // SAFETY: these instructions touch only the two registers named. The block is a compiler
    // barrier too, since it does not say `nomem`.
    unsafe {
        core::arch::asm!(
            "lfence", "rdtsc", "lfence",
            out("eax") low, out("edx") high, options(nostack, preserves_flags)
        );
    }
    u64::from(high) << 32 | u64::from(low)
}
