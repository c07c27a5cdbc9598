//! `libdripline.so`: hooks the host's allocations, takes their stacks, and writes them to rings.
//!
//! This code runs inside someone else's process, at any moment. It starts no thread unless a JVM is
//! to collect garbage, keeps no descriptor, prints nothing and may not panic. When it cannot go on,
//! it says why in its channel and stops recording; the host runs on.
#![cfg(not(test))] // A test binary would hook itself. The tests are end to end, in /tests.
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod allocators;
mod api;
mod arch;
mod attach;
mod channel;
mod crash;
mod divert;
mod early;
mod environment;
mod exports;
mod foreign;
mod fork;
mod guard;
mod hooks;
mod identity;
mod jvm;
mod large;
mod launch;
mod libraries;
mod limits;
mod list;
mod nesting;
mod os;
mod path;
mod portable;
mod private;
mod process;
mod profile;
mod real;
mod recorder;
mod sample;
mod scan;
mod scratch;
mod seats;
mod session;
mod settings;
mod shortcut;
mod stack;
mod switches;

/// Late set-up. Allocations arrive before this runs, so it holds only what they cannot do: start a
/// process that never allocates, change the environment, and register handlers, which takes locks
/// of libc's.
#[ctor::ctor(unsafe)]
fn set_up() {
    if attach::notice_own_load() {
        return;
    }
    real::resolve();
    scan::note_first_thread();
    let has_channel = process::with_channel().is_some();
    // SAFETY: a preloaded library's constructor runs before `main`.
    unsafe { launch::changes::undo() };
    if has_channel {
        fork::register_handlers();
        hooks::ending::register_handlers();
        crash::begin();
        scan::door::open();
    }
}
