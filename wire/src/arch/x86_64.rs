//! x86-64, and its time-stamp counter.

/// The kernel's name for the counter as a clock source.
pub(crate) const COUNTER_CLOCKSOURCE: &str = "tsc";

/// Reads the counter after every earlier load has completed.
#[inline]
pub(crate) fn ordered_counter() -> u64 {
    let (low, high): (u32, u32);
    // SAFETY: these instructions touch only the two registers named. The block is a compiler
    // barrier too, since it does not say `nomem`.
    unsafe {
        core::arch::asm!(
            "lfence", "rdtsc",
            out("eax") low, out("edx") high, options(nostack, preserves_flags)
        );
    }
    u64::from(high) << 32 | u64::from(low)
}

/// `place`, such that a load from it waits for the counter reading `ticks`. Cheaper than a fence.
#[inline]
pub(crate) fn after<T>(ticks: u64, place: &T) -> &T {
    let zero: usize;
    // SAFETY: the offset is 0. Unlike `xor`, `and` makes the processor wait for its operand.
    unsafe {
        core::arch::asm!("and {}, 0", inlateout(reg) ticks => zero, options(pure, nomem, nostack));
        &*core::ptr::from_ref(place).byte_add(zero)
    }
}

/// `value`, computed before this point rather than where it is used.
#[inline(always)]
pub(crate) fn settled(mut value: u64) -> u64 {
    // SAFETY: it has no instruction.
    unsafe {
        core::arch::asm!("/* {} */", inout(reg) value, options(nomem, nostack, preserves_flags))
    };
    value
}

/// The processor's number in an ELF header.
pub(crate) const ELF_MACHINE: u64 = 62;

/// `rt_tgsigqueueinfo`, as `pthread_sigqueue` makes it. It leaves `errno` alone.
pub(crate) fn queue_signal(
    pid: u32,
    tid: u32,
    signal: i32,
    value: u64,
) -> Result<(), rustix::io::Errno> {
    const RT_TGSIGQUEUEINFO: i64 = 297;
    const SI_QUEUE: u32 = -1i32 as u32;
    let mut info = [0; 16];
    (info[0], info[1], info[3]) = (signal as u64, SI_QUEUE.into(), value);
    let result: i64;
    // SAFETY: the kernel only reads `info`, which has the size and layout of a `siginfo_t`.
    unsafe {
        core::arch::asm!(
            "syscall",
            inlateout("rax") RT_TGSIGQUEUEINFO => result,
            in("rdi") u64::from(pid), in("rsi") u64::from(tid), in("rdx") i64::from(signal),
            in("r10") info.as_ptr(), lateout("rcx") _, lateout("r11") _, options(nostack)
        );
    }
    if result == 0 { Ok(()) } else { Err(rustix::io::Errno::from_raw_os_error(-result as i32)) }
}

/// Asks for the cache line at `address`, which is about to be read. Any address will do.
#[inline(always)]
pub fn expect_read(address: usize) {
    use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: it is only a hint, and never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) };
}

/// The same for one that is about to be written. Any address will do.
#[inline(always)]
pub(crate) fn expect_write(address: usize) {
    // SAFETY: it is only a hint, and never faults.
    unsafe {
        core::arch::asm!("prefetchw [{}]", in(reg) address, options(nomem, nostack, preserves_flags))
    };
}
