//! Gives addresses their functions, files and lines. A name that is not certain is left out.

mod ahead;
mod binary;
mod cache;
mod calls;
mod cpython;
mod debug_file;
mod debuginfod;
mod demangle;
mod elf;
mod files;
mod habits;
mod home;
mod imports;
mod module;
mod names;
mod symtab;
mod vdso;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{cores, progress};
pub(crate) use ahead::{Ahead, Places};
pub(crate) use binary::{Binary, Key};
pub(crate) use cpython::{Part, is_bundled, is_interpreter};
pub(crate) use debug_file::Search;
pub(crate) use demangle::original;
pub(crate) use home::Home;
pub(crate) use module::Reader;
use names::Names;
pub(crate) use vdso::{VDSO, vdso};

/// One source frame.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub(crate) name: Option<String>,
    pub(crate) file: Option<String>,
    pub(crate) line: Option<u32>,
    /// The name as the linker has it, where that is another.
    pub(crate) symbol: Option<String>,
}

/// What is known of one address.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Named {
    /// Innermost first, inlined ones included.
    pub(crate) frames: Arc<[Frame]>,
    /// See [`calls`].
    pub(crate) call: u32,
    /// See [`imports`].
    pub(crate) callee: Option<String>,
}

/// The answers for one module, in the order of the questions.
pub(crate) struct Resolved {
    pub(crate) addresses: Vec<Named>,
    /// Why some source of names could not be used.
    pub(crate) problem: Option<String>,
}

/// Resolves the offsets of each binary, several binaries at once.
pub(crate) fn resolve_all(jobs: &[(&Binary, &[u64])], search: &Search) -> Vec<Resolved> {
    progress::with_bar("reading symbols", |bar| {
        bar.set_length(jobs.iter().map(|(_, offsets)| offsets.len() as u64).sum());
        cores::map(jobs, |&(binary, offsets)| {
            let resolve = |names: &mut Names| names.resolve(binary, offsets, search, || bar.inc(1));
            if search.remembers {
                resolve(&mut binary.names.lock())
            } else {
                resolve(&mut Names::default())
            }
        })
    })
}
