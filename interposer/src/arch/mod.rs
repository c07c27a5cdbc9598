//! All that depends on the processor: entry stubs, thread-local storage, registers, stack switches.

#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "x86_64")]
pub(crate) use x86_64::*;
