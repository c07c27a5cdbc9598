//! What keeps the gate from a verdict on Java code.

use wire::Language;

use super::Policy;
use crate::analyse::{Gap, ProcessReport, Report};
use crate::capture::{Hooks, Kind};

impl Policy<'_> {
    /// A kind that it fails on, and that only a collection of garbage can show.
    pub(crate) fn named_for_java(&self) -> Option<Kind> {
        self.fail_on.iter().copied().find(|kind| !Kind::SCANNED.contains(kind))
    }
}

/// The kinds that the gate fails on. After a collection of garbage, what Java code has not released
/// is as sure a leak as what is definitely lost, and so is a declared resource that is never destroyed.
pub(super) fn kinds(report: &Report, policy: &Policy) -> Vec<Kind> {
    let has_collected = report.processes.iter().any(|it| it.process.is_garbage_collected);
    let mut resources = report.processes.iter().flat_map(|it| &it.process.resources);
    let has_declared = resources.any(|resource| resource.hooks == Some(Hooks::Declared));
    let is_implied = (has_collected || has_declared) && policy.fail_on.contains(&Kind::Definite);
    let fails =
        |kind: &Kind| policy.fail_on.contains(kind) || (*kind == Kind::Unreleased && is_implied);
    Kind::FAULTS.into_iter().filter(fails).collect()
}

pub(super) fn gaps(report: &Report, policy: &Policy, kinds: &[Kind]) -> Vec<Gap> {
    let named = policy.named_for_java();
    let is_judged = named.is_some() || kinds.contains(&Kind::Unreleased);
    let gap = |&ProcessReport { capture, process, .. }: &ProcessReport| {
        let mut jvms = process.runtimes.iter().filter(|it| it.language == Language::Java);
        let why = match (jvms.find(|jvm| !jvm.is_walked), named) {
            (Some(jvm), _) if jvm.is_left_out && (process.is_garbage_collected || named.is_some()) => {
                "has no Java frames, so what its Java code left cannot be told from the JVM's own; leave out --no-managed-frames".into()
            }
            (Some(jvm), _) if process.is_garbage_collected || named.is_some() => format!(
                "has no Java frames, since dripline cannot walk {}, so what its Java code left cannot be told from the JVM's own; use another JVM, or leave out --collect-garbage",
                jvm.name
            ),
            (_, Some(kind)) if !process.is_garbage_collected => format!(
                "collected no garbage before its end, which --fail-on {} needs; run it with --collect-garbage",
                kind.name()
            ),
            _ => return None,
        };
        Some(Gap {
            test: capture.test.clone(),
            reason: format!("{} (pid {}) {why}", process.program(), process.pid),
            is_waived: policy.waivers.allows_process(process),
        })
    };
    report.lasting().filter(|it| is_judged && it.has_jvm()).filter_map(gap).collect()
}
