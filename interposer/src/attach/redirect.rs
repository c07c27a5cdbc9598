//! Leads the calls of a running process's libraries to the hooks, and back. As dripline's own work.
//!
//! Each function's entry in its library's table of exports is changed first, so that whatever is bound
//! later follows: a lazy reference, a new library, a `dlsym`. Then come the references that are bound
//! already. Nothing is remembered of those, since a place's value says which way it leads.

use core::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;

use findshlibs::{Segment, SharedLibrary, TargetSharedLibrary};

use crate::exports::{self, Patcher};
use crate::stack::modules;
use crate::{allocators, hooks, os, private};

/// How often it waits for a moment in which no library is being loaded.
const TRIES: usize = 200;

struct Redirect {
    /// With its NUL.
    name: [u8; 48],
    real: usize,
    hook: usize,
}

impl Redirect {
    fn new(name: &CStr, real: usize, hook: usize) -> Option<Self> {
        let (name, mut room) = (name.to_bytes_with_nul(), [0; _]);
        room.get_mut(..name.len())?.copy_from_slice(name);
        Some(Self { name: room, real, hook })
    }

    fn name(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.name).unwrap_or_default()
    }
}

/// `None` if memory ran out.
fn redirects() -> Option<&'static [Redirect]> {
    static ALL: OnceLock<Option<Vec<Redirect>>> = OnceLock::new();
    let make = || {
        let mut all = Vec::new();
        let mut add =
            |name: &CStr, real, hook| private::push(&mut all, Redirect::new(name, real, hook)?);
        let operators = hooks::cxx::NEXT.iter().filter(|_| hooks::cxx::are_needed());
        let standard = hooks::heap::NEXT.iter().chain(&hooks::mapping::ATTACHED).chain(operators);
        for next in standard.filter(|next| next.address() != 0) {
            add(next.name(), next.address(), own_export(next.name())?)?;
        }
        allocators::make_hooks(add)?;
        Some(all)
    };
    ALL.get_or_init(make).as_deref()
}

fn own_export(name: &CStr) -> Option<usize> {
    let mut found = None;
    TargetSharedLibrary::each(|library| {
        found = found
            .or_else(|| modules::is_dripline(library).then(|| exports::find(library, name))?);
    });
    found
}

pub(super) fn lead_to_hooks() -> Option<()> {
    replace(|redirect| (redirect.real, redirect.hook))
}

pub(super) fn put_back() -> Option<()> {
    replace(|redirect| (redirect.hook, redirect.real))
}

/// `way` gives the address that is to go, and the one that takes its place.
fn replace(way: fn(&Redirect) -> (usize, usize)) -> Option<()> {
    let (all, mut outcome) = (redirects()?, Some(()));
    TargetSharedLibrary::each(|library| {
        let mut patcher = Patcher::new(library);
        for redirect in all.iter().filter(|it| modules::holds(library, it.real as u64)) {
            outcome = outcome.and(patcher.set_export(redirect.name(), way(redirect).1));
        }
    });
    TargetSharedLibrary::each(|library| {
        if modules::is_dripline(library) {
            return;
        }
        let mut patcher = Patcher::new(library);
        let mut write = |place, found: Option<&Redirect>| {
            let Some(redirect) = found else { return };
            // SAFETY: the place holds the address of a function that does what the new one does.
            outcome = outcome.and(unsafe { patcher.write(place, way(redirect).1) });
        };
        for (name, place, value) in exports::references(library) {
            write(place, all.iter().find(|it| way(it).0 == value && it.name() == name));
        }
        for (place, value) in loaders_pointers(library) {
            write(place, all.iter().find(|it| way(it).0 == value));
        }
    });
    outcome
}

/// From glibc 2.32 on, the loader keeps the allocator's functions in variables that no relocation
/// names. They lie among those that it protects after start-up.
fn loaders_pointers(library: &TargetSharedLibrary) -> impl Iterator<Item = (usize, usize)> {
    let is_loader = modules::holds(library, modules::loader_address());
    let protected = library.segments().filter(move |it| is_loader && it.name() == "GNU_RELRO");
    let places = protected.flat_map(|segment| {
        let start = segment.actual_virtual_memory_address(library).0;
        (start.next_multiple_of(8)..(start + segment.len()) / 8 * 8).step_by(8)
    });
    // SAFETY: the place is an aligned word of the loader's data.
    places.map(|place| (place, unsafe { (place as *const usize).read_volatile() }))
}

/// Runs `job` while each library in the loader's list is whole, and none can come or go.
///
/// `dl_iterate_phdr` keeps the list as it is, but lists a library that is still being relocated. So the
/// loads are counted, then waited for through a call that takes the loader's own lock, and counted again.
pub(super) fn while_libraries_rest<T>(mut job: impl FnMut() -> T) -> Option<T> {
    (0..TRIES).find_map(|tried| {
        (0..tried).for_each(|_| os::nap());
        let before = with_count_of_changes(|count| count)?;
        // SAFETY: the name is a C string, and no library's code runs for this one.
        unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"exit".as_ptr()) };
        with_count_of_changes(|count| (count == before).then(&mut job))?
    })
}

/// Gives `job` how many libraries have been loaded and unloaded, under the lock of their list.
fn with_count_of_changes<T>(job: impl FnOnce(u64) -> T) -> Option<T> {
    unsafe extern "C" fn visit(
        info: *mut libc::dl_phdr_info,
        _: usize,
        call: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader has filled it in, and the caller passes the address of this very type.
        unsafe { (*call.cast::<&mut dyn FnMut(u64)>())((*info).dlpi_adds + (*info).dlpi_subs) };
        1
    }

    let (mut job, mut result) = (Some(job), None);
    let mut call: &mut dyn FnMut(u64) = &mut |count| result = job.take().map(|job| job(count));
    // SAFETY: `visit` is given what it expects, and the lock may be taken again inside it.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut call).cast()) };
    result
}
