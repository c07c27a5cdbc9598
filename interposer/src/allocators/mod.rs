//! The allocators that the process starts with: where their code lies, and hooks for their own
//! entry points (hazard 14).
//!
//! The library does not export those names, since programs test for them with weak references.
//! Where an allocator is present, its own exports are pointed at the hooks instead.

mod calls;
pub(crate) mod storage;
mod table;

use core::ffi::CStr;
use core::ops::Range;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use findshlibs::{SharedLibrary, TargetSharedLibrary};
use wire::Gap;
use wire::program::{file_name, join};

use crate::arch::{Arguments, Caller, numbered_stubs, wide_stub};
use crate::exports::{self, Patcher};
use crate::nesting;
use crate::real::{self, Function};
use crate::stack::modules;
use crate::{attach, guard, private, process};
use calls::Entry;
use table::{ALLOCATORS, Allocator, OVERRIDES, Row, STANDARD};

const MOST_ENTRIES: usize = 256;
const LONGEST_NAME: usize = 48;

#[derive(Default)]
struct Survey {
    /// The code of each library that defines `malloc` or is one of [`ALLOCATORS`], and whether it is.
    libraries: Vec<(Range<u64>, bool)>,
    is_in_executable: bool,
    /// An old glibc's maps the stacks of threads as a program would.
    libpthread: Range<u64>,
    /// Whether one of those libraries may pass a call on to another hook.
    may_nest: bool,
}

static SURVEY: OnceLock<Survey> = OnceLock::new();
static ENTRIES: [OnceLock<Entry>; MOST_ENTRIES] = [const { OnceLock::new() }; MOST_ENTRIES];
static GAP: OnceLock<(Gap, Vec<u8>)> = OnceLock::new();

numbered_stubs!(stub, MOST_ENTRIES, { wide_stub!(enter, returns) });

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
        let (mut survey, mut is_executable, mut is_ahead) = (Survey::default(), true, true);
        is_ahead &= !attach::is_attached_copy();
        TargetSharedLibrary::each(|library| {
            let has_malloc = exports::find(library, c"malloc").is_some();
            let is_known = allocators_in(library).next().is_some();
            if core::mem::take(&mut is_executable) {
                survey.is_in_executable = has_malloc;
            } else if modules::is_dripline(library) {
                is_ahead = false;
            } else if file_name(library.name().as_bytes()).starts_with(b"libpthread.") {
                survey.libpthread = modules::span_of(library).unwrap_or_default();
            } else if let Some(span) = modules::span_of(library).filter(|_| has_malloc || is_known)
            {
                private::push(&mut survey.libraries, (span, is_known));
                let name = file_name(library.name().as_bytes());
                survey.may_nest |= match is_known {
                    true => exports::find(library, c"mi_malloc").is_some(),
                    false => !name.starts_with(b"libc.") && !name.starts_with(b"ld-"),
                };
                if is_ahead && has_malloc {
                    set_gap(Gap::Shadowed, library);
                }
            }
        });
        survey
    };
    SURVEY.get().unwrap_or_else(|| guard::as_dripline(|| SURVEY.get_or_init(make)))
}

/// Whether the library that makes a call is one of [`ALLOCATORS`], if the survey lists it.
fn find(caller: Caller) -> Option<bool> {
    let mut libraries = survey().libraries.iter();
    libraries
        .find(|(span, _)| span.contains(&caller.return_address()))
        .map(|&(_, is_known)| is_known)
}

/// Whether a call may be an allocator's own, or libc's. Any other library that defines `malloc` may be a mere
/// wrapper. An allocator in the executable counts only until start-up is over: its blocks are not
/// seen, so its mappings are all that shows of them.
pub(crate) fn may_be(caller: Caller) -> bool {
    match find(caller) {
        Some(is_known) => {
            is_known || nesting::is_inside_allocator(caller.sp()) || !real::is_resolved()
        }
        None if survey().libpthread.contains(&caller.return_address()) => true,
        None => survey().is_in_executable && !real::is_resolved(),
    }
}

/// Whether one call to the allocator may come to two hooks, as with a wrapper or with mimalloc.
pub(crate) fn may_nest() -> bool {
    survey().may_nest
}

/// Whether this code is libc's, or another allocator's.
pub(crate) fn holds(address: u64) -> bool {
    SURVEY
        .get()
        .is_some_and(|survey| survey.libraries.iter().any(|(span, _)| span.contains(&address)))
}

/// Whether one allocator defines both functions.
pub(crate) fn is_one_library(one: usize, other: usize) -> bool {
    let mut spans = survey().libraries.iter().map(|(span, _)| span);
    spans.any(|span| span.contains(&(one as u64)) && span.contains(&(other as u64)))
}

/// What keeps an allocator from being seen, and its path.
pub(crate) fn gap() -> Option<(Gap, &'static [u8])> {
    GAP.get().map(|(gap, library)| (*gap, library.as_slice()))
}

fn set_gap(gap: Gap, library: &TargetSharedLibrary) {
    GAP.get_or_init(|| (gap, private::concat(&[library.name().as_bytes()]).unwrap_or_default()));
}

/// Gives `job` each library of the survey, with its entry there.
fn each_library(mut job: impl FnMut(&TargetSharedLibrary, &Range<u64>, bool)) {
    TargetSharedLibrary::each(|library| {
        let span = modules::span_of(library);
        if let Some((span, is_known)) =
            survey().libraries.iter().find(|(own, _)| Some(own) == span.as_ref())
        {
            job(library, span, *is_known);
        }
    });
}

/// Hooks the allocators' own entry points. Once, at start-up, as dripline's own work.
pub(crate) fn hook() {
    each_library(|library, span, is_known| {
        if is_known {
            storage::note(library.virtual_memory_bias().0);
        }
        let rows = own_rows(library);
        if is_known
            && hook_exports(library, rows).and_then(|()| hook_references(library, span)).is_none()
        {
            set_gap(Gap::Unhooked, library);
        }
    });
}

/// Gives `each` the name, the address and a new hook of every such entry point, and changes no table.
pub(crate) fn make_hooks(mut each: impl FnMut(&CStr, usize, usize) -> Option<()>) -> Option<()> {
    let mut outcome = Some(());
    each_library(|library, _, is_known| {
        if is_known {
            outcome = outcome.and(with_hooks(library, own_rows(library), &mut each));
        }
    });
    outcome
}

/// A known allocator's entry points beyond the standard ones, each with its prefix.
fn own_rows<'a>(
    library: &'a TargetSharedLibrary,
) -> impl Iterator<Item = (&'static str, &'static Row)> + 'a {
    let own = allocators_in(library).flat_map(|Allocator { prefix, rows, .. }| {
        let standard = if prefix.is_empty() { &[] } else { STANDARD };
        rows.iter().chain(standard).map(move |row| (*prefix, row))
    });
    own.chain(OVERRIDES.iter().map(|row| ("", row)))
}

/// Hooks the standard functions where they are defined, for a host that asks a library's handle for
/// them, as ctypes and JNA ask libc's. Only `dlopen` gives one, so start-up is spared the cost.
pub(crate) fn hook_for_handles() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    real::resolve();
    if !IS_DONE.swap(true, Relaxed)
        && gap().is_none()
        && !survey().is_in_executable
        && !process::is_sandboxed()
        && !crate::profile::is_on()
    {
        let rows = || STANDARD.iter().map(|row| ("", row));
        guard::as_dripline(|| each_library(|library, _, _| _ = hook_exports(library, rows())));
    }
}

/// Has whatever is bound from now on to these functions, each with its prefix, bound to hooks.
fn hook_exports(
    library: &TargetSharedLibrary,
    rows: impl Iterator<Item = (&'static str, &'static Row)>,
) -> Option<()> {
    let mut patcher = Patcher::new(library);
    with_hooks(library, rows, |name, _, hook| patcher.set_export(name, hook))
}

fn with_hooks(
    library: &TargetSharedLibrary,
    rows: impl Iterator<Item = (&'static str, &'static Row)>,
    mut each: impl FnMut(&CStr, usize, usize) -> Option<()>,
) -> Option<()> {
    // SAFETY: it is that function of mimalloc's, in a library that stays loaded.
    let visit_heap =
        exports::find(library, c"mi_heap_visit_blocks").and_then(|at| unsafe { Function::at(at) });
    let mut buffer = [0; LONGEST_NAME];
    for (prefix, &(names, shape)) in rows {
        for name in names.split(' ') {
            let name = join(&[prefix.as_bytes(), name.as_bytes()], &mut buffer)?;
            let Some(address) = exports::find(library, name) else { continue };
            // SAFETY: it is the function that the table describes, in a library that stays loaded.
            let Some(real) = (unsafe { Function::at(address) }) else { continue };
            let number = ENTRIES
                .iter()
                .position(|entry| entry.set(Entry { real, shape, visit_heap }).is_ok())?;
            each(name, address, stub(number))?;
        }
    }
    Some(())
}

/// Binds anew the references that the loader has already bound to `allocator`, whose code is `span`.
fn hook_references(allocator: &TargetSharedLibrary, span: &Range<u64>) -> Option<()> {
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
