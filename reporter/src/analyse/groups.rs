//! Sums up the processes that a report has no room to show in full.

use std::cmp::Reverse;

use indexmap::IndexMap;
use wire::Bytes;

use super::{ProcessReport, Sum};
use crate::capture::{Ending, Process};

/// Whether it met an end that nobody would have asked for.
fn has_crashed(process: &Process) -> bool {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV};
    matches!(
        process.ending,
        Ending::Killed { signal: SIGABRT | SIGBUS | SIGFPE | SIGILL | SIGKILL | SIGSEGV }
    )
}

/// Processes that get one line.
pub(crate) struct Group<'a> {
    pub(crate) first: &'a Process,
    pub(crate) processes: u64,
    /// What their heaps hold.
    pub(crate) blocks: u64,
    pub(crate) bytes: Bytes,
    pub(crate) lost: Sum,
}

/// Each of `processes` alone or, if they are more than `most`, those of one program together. One
/// that crashed goes only with those that ended the same way. Those come first, then the worst.
pub(crate) fn groups<'a>(processes: &[&ProcessReport<'a>], most: usize) -> Vec<Group<'a>> {
    let mut groups = IndexMap::new();
    for (index, report) in processes.iter().enumerate() {
        let (process, lost) = (report.process, report.lost());
        let key = (
            process.program(),
            has_crashed(process).then_some(process.ending),
            (processes.len() <= most).then_some(index),
        );
        let group = groups.entry(key).or_insert(Group {
            first: process,
            processes: 0,
            blocks: 0,
            bytes: Bytes(0),
            lost: Sum::default(),
        });
        group.processes += 1;
        group.lost.add(lost.blocks, lost.bytes);
        let held = report.held();
        group.blocks = group.blocks.saturating_add(held.blocks);
        group.bytes += held.bytes;
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| (!group.has_crashed(), Reverse((group.lost.bytes, group.bytes))));
    groups
}

impl Group<'_> {
    pub(crate) fn has_crashed(&self) -> bool {
        has_crashed(self.first)
    }
}
