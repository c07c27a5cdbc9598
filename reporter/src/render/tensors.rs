//! A resource's attributes in words, and the note on a library that is not followed in full.

use wire::buffer::Ownership;
use wire::device::Sort;

use super::units::size;
use crate::analyse::Report;
use crate::capture::{Detail, Holding, Library};
use crate::text::file_name;

/// "float32 [64, 10] on cuda:0, a view, with its autograd graph". The CPU goes without saying.
pub(super) fn attributes(detail: &Detail) -> String {
    let shape = detail.shape.as_ref().map(|shape| format!("{shape:?}"));
    let device = detail.device.as_ref().filter(|device| *device != "cpu");
    let device = device.map(|device| format!("on {device}"));
    let sort = detail.sort.map(|sort| sort_name(sort).into());
    let what =
        Vec::from_iter([sort, detail.dtype.clone(), shape, device].into_iter().flatten()).join(" ");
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
    let borrows = detail.borrows.map(|whose| ownership(whose).into());
    let memory = borrows.into_iter().chain(detail.buffer.into_iter().flat_map(holding));
    let spill = detail.is_spill.then(|| "a spill".into());
    Vec::from_iter(parts.into_iter().flatten().chain(memory).chain(spill)).join(", ")
}

fn sort_name(sort: Sort) -> &'static str {
    match sort {
        Sort::Plain => "plain",
        Sort::Pitched => "pitched",
        Sort::Managed => "managed",
        Sort::Pinned => "pinned",
        Sort::Pooled => "from a pool",
        Sort::Virtual => "virtual",
    }
}

fn ownership(whose: Ownership) -> &'static str {
    match whose {
        Ownership::Owned => "owned",
        Ownership::Borrowed => "borrowed",
        Ownership::Workspace => "in a workspace",
        Ownership::Constant => "constant",
    }
}

/// A primary side of its own on device 0 goes without saying.
fn holding(buffer: Holding) -> impl Iterator<Item = String> {
    let side = |name: &str, whose| format!("{name}{} {}", size(buffer.length), ownership(whose));
    let sides = match (buffer.primary, buffer.special) {
        (Some(Ownership::Owned), None) => [None, None],
        (primary, None) => [primary.map(|whose| side("", whose)), None],
        (primary, special) => [
            primary.map(|whose| side("primary side of ", whose)),
            special.map(|whose| side("special side of ", whose)),
        ],
    };
    let device = (buffer.device > 0).then(|| format!("for device {}", buffer.device));
    let changes = [
        (buffer.is_expanded, "expanded"),
        (buffer.is_repointed, "re-pointed"),
        (buffer.is_moved, "moved"),
    ];
    let changes = changes.into_iter().filter(|(is_so, _)| *is_so).map(|(_, word)| word.into());
    sides.into_iter().flatten().chain(device).chain(changes)
}

pub(super) fn library_note(Library { name, module, is_hooked }: &Library) -> String {
    let module = file_name(module);
    match is_hooked {
        true => format!(
            "{module} is of a version of {name} whose layout dripline does not know, so its tensors are counted, but may lack sizes, shapes and ops"
        ),
        false => format!(
            "{name} in {module} could not be hooked, so what it makes is not tracked; it must be a shared library that dlopen or the program's start loads"
        ),
    }
}

/// Each once.
pub(super) fn library_notes(report: &Report) -> Vec<String> {
    let libraries = report.processes.iter().flat_map(|each| &each.process.libraries);
    indexmap::IndexSet::<_>::from_iter(libraries.map(library_note)).into_iter().collect()
}
