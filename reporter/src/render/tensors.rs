//! A tensor's attributes in words, and the note on a library that is not followed in full.

use super::units::size;
use crate::analyse::Report;
use crate::capture::{Detail, Library};
use crate::text::file_name;

/// "float32 [64, 10] on cuda:0, a view, with its autograd graph". The CPU goes without saying.
pub(super) fn attributes(detail: &Detail) -> String {
    let shape = detail.shape.as_ref().map(|shape| format!("{shape:?}"));
    let device = detail.device.as_ref().filter(|device| *device != "cpu");
    let device = device.map(|device| format!("on {device}"));
    let what =
        Vec::from_iter([detail.dtype.clone(), shape, device].into_iter().flatten()).join(" ");
    let view = match (detail.small_view, detail.is_view) {
        (Some([own, whole]), Some(true)) => {
            Some(format!("a view of {} that keeps {} alive", size(own), size(whole)))
        }
        (Some([own, whole]), _) => {
            Some(format!("which uses {} and keeps {} alive", size(own), size(whole)))
        }
        (None, _) if detail.has_small_views => Some("the base of a small view".into()),
        (None, Some(true)) => Some("a view".into()),
        (None, _) => None,
    };
    let graph = detail.has_graph.then(|| "with its autograd graph".into());
    let parts = [Some(what).filter(|what| !what.is_empty()), view, graph];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

pub(super) fn library_note(Library { name, module, is_hooked }: &Library) -> String {
    let module = file_name(module);
    match is_hooked {
        true => format!(
            "{module} is of a version of {name} whose layout dripline does not know, so its tensors are counted, but may lack sizes, shapes and ops"
        ),
        false => format!(
            "{name} in {module} could not be hooked, so its tensors are not tracked; it must be a shared library that dlopen or the program's start loads"
        ),
    }
}

/// Each once.
pub(super) fn library_notes(report: &Report) -> Vec<String> {
    let libraries = report.processes.iter().flat_map(|each| &each.process.libraries);
    indexmap::IndexSet::<_>::from_iter(libraries.map(library_note)).into_iter().collect()
}
