//! Turns captures into what a report shows. Renderers only lay this out.
#![forbid(unsafe_code)]

mod brief;
mod frames;
mod site_id;
mod sites;

use std::cmp::Reverse;

use indexmap::IndexMap;
use wire::Bytes;

use crate::capture::{Capture, Ending, Process, StackCheck, Stacks};
pub(crate) use brief::{Line, brief};
pub(crate) use frames::{Frame, Label};
pub(crate) use sites::Site;

/// What one or more captures left allocated, by process and site.
pub struct Report<'a> {
    pub(crate) processes: Vec<ProcessReport<'a>>,
    pub(crate) incomplete_reasons: Vec<&'a str>,
    pub(crate) stack_check: Option<StackCheck>,
}

pub(crate) struct ProcessReport<'a> {
    pub(crate) process: &'a Process,
    /// Each kind of resource in turn, and its largest first.
    pub(crate) sites: Vec<Site<'a>>,
    stacks: &'a Stacks,
}

impl<'a> Report<'a> {
    /// Analyses `captures`, and keeps the `samples` oldest resources of each site.
    pub fn new(captures: &'a [Capture], samples: usize) -> Self {
        let processes = captures.iter().flat_map(|capture| {
            let keys = site_id::StackKeys::of(&capture.stacks);
            capture.processes.iter().map(move |process| {
                let sites = process
                    .resources
                    .iter()
                    .flat_map(|resource| sites::of(resource, process.ended, &keys, samples));
                ProcessReport { process, sites: sites.collect(), stacks: &capture.stacks }
            })
        });
        let stack_check = captures.iter().filter_map(|capture| capture.stack_check.clone()).reduce(
            |mut all, more| {
                all.compared = all.compared.saturating_add(more.compared);
                all.different = all.different.saturating_add(more.different);
                all.examples.extend(more.examples);
                all
            },
        );
        let reasons = captures.iter().flat_map(|capture| &capture.incomplete_reasons);
        Self {
            processes: processes.collect(),
            incomplete_reasons: reasons.map(String::as_str).collect(),
            stack_check,
        }
    }

    /// The processes to show in full, in their order: each capture's command, and the `most` that
    /// hold the most heap. Then the others, largest first. Those that `exec` replaced are left out.
    pub(crate) fn by_interest(
        &self,
        most: usize,
    ) -> (Vec<&ProcessReport<'a>>, Vec<&ProcessReport<'a>>) {
        let mut all = Vec::from_iter(
            self.processes
                .iter()
                .enumerate()
                .filter(|(_, each)| each.process.ending != Ending::Replaced),
        );
        all.sort_by_key(|(_, each)| Reverse(each.process.heap_bytes()));
        let is_alone = all.len() == 1;
        let (mut full, rest): (Vec<_>, Vec<_>) =
            all.into_iter().enumerate().partition(|(rank, (_, each))| {
                is_alone || each.process.is_command() || (*rank < most && !each.sites.is_empty())
            });
        full.sort_by_key(|(_, (index, _))| *index);
        [full, rest].map(|part| part.into_iter().map(|(_, (_, each))| each).collect()).into()
    }
}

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
}

/// Each of `processes` alone or, if they are more than `most`, those of one program together. One
/// that crashed goes only with those that ended the same way. Those come first, then the largest.
pub(crate) fn groups<'a>(processes: &[&ProcessReport<'a>], most: usize) -> Vec<Group<'a>> {
    let mut groups = IndexMap::new();
    for (index, &&ProcessReport { process, .. }) in processes.iter().enumerate() {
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
        });
        group.processes += 1;
        group.blocks = group
            .blocks
            .saturating_add(process.resources.first().map_or(0, |heap| heap.totals.live_blocks));
        group.bytes += process.heap_bytes();
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| (!group.has_crashed(), Reverse(group.bytes)));
    groups
}

impl Group<'_> {
    pub(crate) fn has_crashed(&self) -> bool {
        has_crashed(self.first)
    }
}

/// Some sites, added up.
#[derive(Default)]
pub(crate) struct Sum {
    pub(crate) sites: u64,
    pub(crate) blocks: u64,
    pub(crate) bytes: Bytes,
}

impl<'a> ProcessReport<'a> {
    /// The `most` largest sites of a kind of resource, and the sum of the others.
    pub(crate) fn largest(&self, resource: &str, most: usize) -> (Vec<&Site<'a>>, Sum) {
        let mut sites = self.sites.iter().filter(|site| site.resource == resource);
        let largest = sites.by_ref().take(most).collect();
        let mut rest = Sum::default();
        for site in sites {
            rest.sites += 1;
            rest.blocks += site.blocks;
            rest.bytes += site.bytes;
        }
        (largest, rest)
    }

    /// The frames of one of its sites, innermost first.
    pub(crate) fn frames(&self, site: &Site) -> impl Iterator<Item = Frame<'a>> + use<'a> {
        let stacks = self.stacks;
        let frames = stacks.places(site.stack).flat_map(move |place| frames::at(place, stacks));
        // Where `new` is not hooked, its block is seen one call further in.
        frames.skip_while(|frame| matches!(frame.label, Label::Function(name) if name.starts_with("operator new")))
    }
}
