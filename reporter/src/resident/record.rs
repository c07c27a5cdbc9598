//! Puts a sample in a capture's terms.

use std::io;

use wire::Bytes;

use super::Sample;
use crate::capture::{Cgroup, Memory, Part, Series};
use crate::text;

impl Sample {
    /// `at` is the process's age in milliseconds.
    pub(crate) fn add_to(self, memory: &mut Memory, at: u64) {
        let status = self.status;
        let (mut resident, swap) = (status.resident, status.swap);
        let held = resident.saturating_sub(status.files) + swap;
        match self.split {
            Some(Ok(split)) => {
                resident = split.parts.iter().sum();
                let apart =
                    split.parts[Part::Files as usize] + split.parts[Part::Dripline as usize];
                let values = [resident, resident - apart + swap].into_iter().chain(split.parts);
                memory.splits.push(at, values.map(|bytes| bytes >> 10).collect());
                (memory.allocator, memory.problem) = (split.allocator, None);
            }
            Some(Err(error)) => memory.problem = Some(unreadable("its mappings", &error)),
            None => {}
        }
        memory.totals.push(at, vec![resident >> 10, held >> 10, swap >> 10, status.threads]);
        memory.peak = memory.peak.max(Bytes(status.peak.max(resident)));
        match self.java_heap {
            Some(Ok(bytes @ 1..)) => memory.java_heap_limit = Some(Bytes(bytes)),
            Some(Err(error)) if memory.problem.is_none() => {
                memory.problem = Some(unreadable("the place of its Java heap", &error))
            }
            _ => {}
        }
        if let Some(usage) = self.cgroup {
            let old =
                memory.cgroup.take().filter(|old| old.path == usage.path && usage.limit.is_some());
            let mut series = old.map_or_else(Series::default, |old| old.usage);
            series.push(at, vec![usage.used >> 10, usage.cache >> 10]);
            memory.cgroup =
                Some(Cgroup { path: usage.path, limit: usage.limit.map(Bytes), usage: series });
        }
    }
}

/// A clause about the process.
pub(crate) fn unreadable(what: &str, error: &io::Error) -> String {
    let advice = match error.kind() {
        io::ErrorKind::PermissionDenied => "; that takes the right to trace it (CAP_SYS_PTRACE)",
        _ => "",
    };
    format!("{what} could not be read: {}{advice}", text::cause(error))
}
