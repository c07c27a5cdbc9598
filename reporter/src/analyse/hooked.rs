//! The verdict on what hooks follow. No scan can judge a handle or a tensor, so what counts is
//! whether it outlives its process.

use schemars::JsonSchema;
use serde::Serialize;
use wire::Language;

use super::java::Ruling;
use super::suppressed::Suppressor;
use super::{Finding, Frame, ProcessReport, Query, frames, telling};
use crate::capture::{Ending, Hooks, Kind, Origin, Process, Resource, Stack, Stacks};
use crate::ledger::{BUFFER, DEVICE, HEAP, TENSOR, WORKSPACE};
use crate::text::file_name;

impl Process {
    pub(crate) fn has_tensors(&self) -> bool {
        self.resources.iter().any(|resource| resource.hooks == Some(Hooks::Library))
    }
}

/// Whether ND4J has made it on the way to a handle for Java, or to that handle's memory.
fn is_for_handle(frames: &[Frame]) -> bool {
    const MAKERS: [&str; 7] = [
        "allocateDataBuffer",
        "dbAllocateDataBuffer",
        "dbCreateExternalDataBuffer",
        "dbCreateView",
        "dbAllocatePrimaryBuffer",
        "dbExpand",
        "dbExpandBuffer",
    ];
    frames.iter().any(|frame| is_nd4js(frame) && MAKERS.contains(&&*frame.steady_label()))
}

pub(crate) fn is_nd4js(frame: &Frame) -> bool {
    frame.code.is_some_and(|(module, _)| module.path.contains("libnd4j"))
}

/// Whether a stack of the heap makes PyTorch's buffers, which a report has as such.
pub(super) fn has_buffers(report: &ProcessReport, stack: Stack) -> bool {
    report.process.has_tensors() && report.frames_of(stack).take(2).any(|it| is_allocator(&it))
}

fn is_allocator(frame: &Frame) -> bool {
    frame.steady_label().starts_with("c10::alloc_cpu")
}

/// Puts the tensors that grow first, and leaves out the buffers and blocks that only follow them.
pub(super) fn sort_growth(findings: &mut Vec<Finding>) {
    let place = |it: &Finding| telling(&it.frames).map(|at| (at.label.to_string(), at.line));
    let tensors = findings.iter().filter(|it| it.resource == TENSOR && it.suppressed_by.is_none());
    let places = Vec::from_iter(tensors.map(place));
    findings.retain(|finding| {
        let frames = &finding.frames;
        let is_theirs = finding.resource == BUFFER
            || is_for_handle(frames)
            || frames.iter().take(2).any(is_allocator);
        !(is_theirs && finding.resource != TENSOR && places.contains(&place(finding)))
    });
    findings.sort_by_key(|finding| finding.resource != TENSOR);
}

/// Why some live resources get no verdict of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Excuse {
    /// Live tensors stand for that memory.
    OfTensors,
    /// Their memory is borrowed, constant or a workspace's.
    NotOwned,
    /// A workspace is kept for its next use.
    Workspace,
    /// The heap blocks that workspaces stand for.
    OfWorkspaces,
    /// The segments from which PyTorch serves its tensors.
    Cache,
}

pub(super) fn excuse(
    process: &Process,
    resource: &Resource,
    origin: &Origin,
    stacks: &Stacks,
) -> Option<Excuse> {
    let (detail, frames) = (origin.detail.as_deref(), || frames::for_rules(origin.stack, stacks));
    match resource.name.as_str() {
        BUFFER => match detail?.buffer {
            Some(holding) if !holding.owns_any() => Some(Excuse::NotOwned),
            holding => holding.is_none_or(|it| it.has_tensor).then_some(Excuse::OfTensors),
        },
        TENSOR => detail?.borrows.map(|_| Excuse::NotOwned),
        WORKSPACE if resource.hooks != Some(Hooks::Declared) => Some(Excuse::Workspace),
        DEVICE => frames().iter().any(is_pytorchs_cache).then_some(Excuse::Cache),
        HEAP if process.has_tensors() && !origin.kind.is_lost() => {
            let has_jvm = process.runtimes.iter().any(|it| it.language == Language::Java);
            let frames = if has_jvm { frames() } else { Vec::new() };
            let of_tensors = is_for_handle(&frames).then_some(Excuse::OfTensors);
            of_tensors.or_else(|| is_for_workspace(&frames).then_some(Excuse::OfWorkspaces))
        }
        _ => None,
    }
}

/// Its allocator for devices has a library of its own, and that for pinned memory is a template.
fn is_pytorchs_cache(frame: &Frame) -> bool {
    let module = frame.code.map_or("", |(module, _)| file_name(&module.path));
    let is_pinned =
        || module.starts_with("libtorch") && frame.steady_label().contains("HostAllocator");
    module.starts_with("libc10_cuda") || module.starts_with("libc10_hip") || is_pinned()
}

fn is_for_workspace(frames: &[Frame]) -> bool {
    let managed = frames.iter().filter(|frame| frame.is_managed()).map(Frame::steady_label);
    let mut inner = managed.take(3);
    inner.next().is_some_and(|name| name.ends_with(".mallocHost"))
        && inner.any(|name| name.starts_with("org.nd4j.") && name.contains("Workspace."))
}

/// A declared resource that is alive after a normal end has not been released. Programs leave their
/// models to the end on purpose, so the same goes for tensors and devices' memory only if the query says so.
pub(super) fn amend<'a>(
    rulings: &mut [Ruling],
    (report, resource): (&ProcessReport<'a>, &Resource),
    query: &Query,
    suppressor: &mut Suppressor<'a>,
) {
    let (process, stacks) = (report.process, &report.capture.stacks);
    let is_judged = match resource.hooks {
        None => return,
        Some(Hooks::Declared) => true,
        Some(Hooks::Library | Hooks::Device) => query.judges_tensors,
    };
    let has_ended = matches!(process.ending, Ending::Exited { .. });
    for (ruling, origin) in rulings.iter_mut().zip(&resource.origins) {
        if ruling.excuse.is_some() || ruling.kind == Kind::Unreleased {
            continue;
        }
        ruling.rule =
            ruling.rule.or_else(|| suppressor.rule_for_held(process, origin.stack, stacks));
        // What Java code holds is judged only after a collection of garbage.
        if is_judged && has_ended && report.owner(origin.stack) != Language::Java {
            ruling.kind = Kind::Unreleased;
        }
    }
}
