//! The library in a process that was started without it.
//!
//! `dripline attach` has the process load a copy, which does nothing yet, and then gives it orders:
//! `+FOLDER` to record for the session there, and `-FOLDER` to stop. The answer goes to that session's
//! page. The copy is never unloaded, since a thread may be in a hook, or hold the address of one.

mod redirect;

use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::os::unix::ffi::OsStrExt;

use findshlibs::{SharedLibrary, TargetSharedLibrary};
use wire::Attachment;
use wire::folder::ATTACHED_SUFFIX;
use wire::program::file_name;

use crate::path::Path;
use crate::session::{self, Joined};
use crate::stack::{Aside, modules};
use crate::{exports, fork, private, process, real};

static IS_ATTACHED_COPY: AtomicBool = AtomicBool::new(false);
/// Whether an order is being carried out.
static IS_BUSY: AtomicBool = AtomicBool::new(false);

pub(crate) fn is_attached_copy() -> bool {
    IS_ATTACHED_COPY.load(Relaxed)
}

/// In the library's constructor. Returns whether this is such a copy.
pub(crate) fn notice_own_load() -> bool {
    if !real::is_resolved() {
        TargetSharedLibrary::each(|library| {
            let path = library.name().as_bytes();
            let folder = path.strip_suffix(file_name(path)).and_then(|it| it.strip_suffix(b"/"));
            let is_copy = folder.is_some_and(|it| it.ends_with(ATTACHED_SUFFIX.as_bytes()));
            IS_ATTACHED_COPY.fetch_or(is_copy && modules::is_dripline(library), Relaxed);
        });
    }
    if is_attached_copy() {
        real::resolve();
        fork::register_handler_of_child();
    }
    is_attached_copy()
}

/// The function that the process's calls to `name` go to. `dlsym` would give an executable's stub,
/// where that takes the function's address, and the stub is about to lead to the hook.
pub(crate) fn first_definition(name: &CStr) -> Option<usize> {
    let mut found = None;
    TargetSharedLibrary::each(|library| {
        found = found
            .or_else(|| exports::find(library, name).filter(|_| !modules::is_dripline(library)));
    });
    found
}

/// # Safety
/// `order` is null or a C string. The thread is neither in the allocator nor in the loader.
#[unsafe(no_mangle)]
unsafe extern "C" fn dripline_attach(order: *const c_char) {
    if order.is_null() || !is_attached_copy() || IS_BUSY.swap(true, Acquire) {
        return;
    }
    // SAFETY: the caller's promise.
    let order = unsafe { CStr::from_ptr(order) }.to_bytes();
    Aside::once(|| {
        let (&sign, folder) = order.split_first()?;
        let current = process::running().map(|process| process.outbox.joined);
        let is_own = |joined: &&Joined| joined.folder.as_bytes() == folder;
        let joined = session::join_at(&Path::new(&[folder])?)?;
        let session = joined.session;
        let is_taken = current.is_some_and(|joined| !is_own(&joined) && !joined.is_over());
        if sign == b'+' && !is_taken {
            let joined: &Joined = private::leak(joined)?;
            let outcome = begin(joined);
            session.set_attachment(outcome);
            if outcome != Attachment::Attached {
                leave();
                joined.disown();
            }
        } else {
            session.set_attachment(if is_taken { Attachment::Taken } else { leave() });
            joined.disown();
        }
        Some(())
    });
    IS_BUSY.store(false, Release);
}

/// What a JVM calls for its attach mechanism's `load`.
///
/// # Safety
/// As for [`dripline_attach`].
#[unsafe(export_name = "Agent_OnAttach")]
unsafe extern "C" fn on_attach(_vm: *mut c_void, options: *const c_char, _: *mut c_void) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { dripline_attach(options) };
    0
}

/// The calls are redirected before anything is recorded, so that no block's release is missed.
fn begin(joined: &'static Joined) -> Attachment {
    process::detach();
    let attach = || match redirect::lead_to_hooks().map(|()| process::attach(joined)) {
        Some(Some(())) => Attachment::Attached,
        Some(None) => Attachment::NoChannel,
        None => Attachment::Unpatched,
    };
    redirect::while_libraries_rest(attach).unwrap_or(Attachment::Unpatched)
}

fn leave() -> Attachment {
    process::detach();
    let is_restored = redirect::while_libraries_rest(redirect::put_back).flatten().is_some();
    if is_restored { Attachment::Left } else { Attachment::Unpatched }
}
