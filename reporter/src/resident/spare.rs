//! How much memory dripline could still take, by the machine and by its cgroup.

use super::cgroup;
use super::target::{Folder, field, kilobytes};

/// In bytes, or `None` if the kernel does not say.
pub(crate) fn spare_memory() -> Option<u64> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    let available = kilobytes(field(&text, "MemAvailable:")?)?;
    let usage = Folder::of(std::process::id()).ok().and_then(|own| cgroup::read(&own));
    let left = usage.and_then(|usage| Some(usage.limit?.saturating_sub(usage.used)));
    Some(left.map_or(available, |left| left.min(available)))
}
