//! What a Python program still held as it ended. The interpreter frees that, so no scan finds it.

use std::cmp::Reverse;

use wire::Language;

use super::suppressed::Suppressor;
use super::{Extent, Moment, PastSite, ProcessReport, hooked};
use crate::capture::Process;

pub(crate) struct Hoard<'a> {
    pub(crate) resource: &'a str,
    pub(crate) site: PastSite<'a>,
    pub(crate) held: Extent,
}

/// The sites under Python code that no rule accepts, largest first.
pub(super) fn hoards<'a>(report: &ProcessReport<'a>, rules: &mut Suppressor) -> Vec<Hoard<'a>> {
    let Some(shutdown) = report.process.python_shutdown() else { return Vec::new() };
    let mut all = Vec::new();
    for past in report.resources().filter_map(|resource| report.past(resource)) {
        let (resource, fall) =
            (past.resource, past.change(Moment::Snapshot(shutdown), Moment::End));
        all.extend(
            past.sites
                .into_iter()
                .zip(fall)
                .map(|(site, change)| Hoard {
                    resource: &resource.name,
                    site,
                    held: Extent::of(change.removed.blocks, change.removed.bytes),
                })
                .filter(|hoard| {
                    hoard.held.bytes.0 >= Process::LEAST_HOARD
                        && !hooked::has_buffers(report, hoard.site.stack)
                        && report
                            .frames_of(hoard.site.stack)
                            .any(|it| it.language == Language::Python)
                        && rules
                            .rule_for_held(report.process, hoard.site.stack, &report.capture.stacks)
                            .is_none()
                }),
        );
    }
    all.sort_unstable_by_key(|hoard| (Reverse(hoard.held.bytes), hoard.site.id));
    all
}
