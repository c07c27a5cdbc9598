//! The allocators that the process starts with: where their code lies, and hooks for their own
//! entry points (hazard 14).
//!
//! The library does not export those names, since programs test for them with weak references.
//! Where an allocator is present, its own exports are pointed at the hooks instead.

mod calls;
mod table;

use core::ffi::CStr;
use core::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use findshlibs::{SharedLibrary, TargetSharedLibrary};
use wire::program::join;

use crate::arch::{Arguments, Caller, numbered_stubs};
use crate::exports::{self, Patcher};
use crate::real::{self, Function};
use crate::stack::modules;
use crate::{guard, private};
use calls::Entry;
use table::{ALLOCATORS, Allocator, OVERRIDES, STANDARD};

const MOST_ENTRIES: usize = 256;
const LONGEST_NAME: usize = 48;

#[derive(Default)]
struct Survey {
    libraries: Vec<Range<u64>>,
    is_in_executable: bool,
}

static SURVEY: OnceLock<Survey> = OnceLock::new();
static ENTRIES: [OnceLock<Entry>; MOST_ENTRIES] = [const { OnceLock::new() }; MOST_ENTRIES];
static UNHOOKED: OnceLock<Vec<u8>> = OnceLock::new();

numbered_stubs!(stub, MOST_ENTRIES, enter);

extern "C-unwind" fn enter(arguments: Arguments) -> usize {
    let entry = ENTRIES.get(arguments.stub_number()).and_then(OnceLock::get);
    entry.map_or(0, |entry| entry.call(arguments))
}

fn allocators_in<'a>(
    library: &'a TargetSharedLibrary,
) -> impl Iterator<Item = &'static Allocator> + 'a {
    ALLOCATORS.iter().filter(|allocator| exports::find(library, allocator.sign).is_some())
}

/// It is first made while the process has one thread, and calls no allocator.
fn survey() -> &'static Survey {
    let make = || {
        let (mut survey, mut is_executable) = (Survey::default(), true);
        TargetSharedLibrary::each(|library| {
            let has_malloc = exports::find(library, c"malloc").is_some();
            if core::mem::take(&mut is_executable) {
                survey.is_in_executable = has_malloc;
            } else if !modules::is_dripline(library)
                && (has_malloc || allocators_in(library).next().is_some())
            {
                modules::span_of(library)
                    .and_then(|span| private::push(&mut survey.libraries, span));
            }
        });
        survey
    };
    SURVEY.get().unwrap_or_else(|| guard::as_dripline(|| SURVEY.get_or_init(make)))
}

fn holds(caller: Caller) -> bool {
    survey().libraries.iter().any(|span| span.contains(&caller.return_address()))
}

/// Whether a call may be an allocator's. One in the executable counts only until start-up is over:
/// its blocks are not seen, so its mappings are all that shows of them.
pub(crate) fn may_be(caller: Caller) -> bool {
    holds(caller) || (survey().is_in_executable && !real::is_resolved())
}

/// The name of an allocator that could not be hooked.
pub(crate) fn unhooked() -> Option<&'static [u8]> {
    UNHOOKED.get().map(Vec::as_slice)
}

/// Hooks the allocators' own entry points. Once, at start-up, as dripline's own work.
pub(crate) fn hook() {
    TargetSharedLibrary::each(|library| {
        let is_allocator =
            modules::span_of(library).filter(|span| survey().libraries.contains(span));
        if let Some(span) = is_allocator.filter(|_| allocators_in(library).next().is_some())
            && hook_exports(library).and_then(|()| hook_references(library, span)).is_none()
        {
            UNHOOKED
                .get_or_init(|| private::concat(&[library.name().as_bytes()]).unwrap_or_default());
        }
    });
}

/// Has whatever is bound from now on bound to the hooks.
fn hook_exports(library: &TargetSharedLibrary) -> Option<()> {
    let own = allocators_in(library).flat_map(|Allocator { prefix, rows, .. }| {
        let standard = if prefix.is_empty() { &[] } else { STANDARD };
        rows.iter().chain(standard).map(move |row| (*prefix, row))
    });
    // SAFETY: it is that function of mimalloc's, in a library that stays loaded.
    let visit_heap =
        exports::find(library, c"mi_heap_visit_blocks").and_then(|at| unsafe { Function::at(at) });
    let (mut patcher, mut buffer) = (Patcher::new(library), [0; LONGEST_NAME]);
    for (prefix, &(names, shape)) in own.chain(OVERRIDES.iter().map(|row| ("", row))) {
        for name in names.split(' ') {
            let name = join(&[prefix.as_bytes(), name.as_bytes()], &mut buffer)?;
            // SAFETY: it is the function that the table describes, in a library that stays loaded.
            let Some(real) =
                exports::find(library, name).and_then(|at| unsafe { Function::at(at) })
            else {
                continue;
            };
            let number = ENTRIES
                .iter()
                .position(|entry| entry.set(Entry { real, shape, visit_heap }).is_ok())?;
            patcher.set_export(name, stub(number))?;
        }
    }
    Some(())
}

/// Binds anew the references that the loader has already bound to `allocator`, whose code is `span`.
fn hook_references(allocator: &TargetSharedLibrary, span: Range<u64>) -> Option<()> {
    let hook_of =
        |name: &CStr| exports::find(allocator, name).filter(|&at| !span.contains(&(at as u64)));
    let mut outcome = Some(());
    TargetSharedLibrary::each(|library| {
        if modules::holds(library, span.start) {
            return;
        }
        let mut patcher = Patcher::new(library);
        for (name, place, value) in exports::references(library) {
            if let Some(hook) = span.contains(&(value as u64)).then(|| hook_of(name)).flatten() {
                // SAFETY: the place holds the address of the function that `hook` stands in for.
                outcome = outcome.and(unsafe { patcher.write(place, hook) });
            }
        }
    });
    outcome
}
