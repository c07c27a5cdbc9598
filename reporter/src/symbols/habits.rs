//! The ways in which a module makes or frees heap blocks past the hooks. What looks like misuse may be
//! none then.

use object::{Object, ObjectSection, ObjectSymbol};

use super::elf::Elf;
use crate::text::file_name;

#[derive(Default)]
pub(super) struct Imports {
    pub(super) calls_libc_directly: bool,
    pub(super) mixes_families: bool,
}

impl Imports {
    pub(super) fn of(elf: &Elf) -> Self {
        const LIBCS: [&str; 5] = [
            "__libc_malloc",
            "__libc_calloc",
            "__libc_realloc",
            "__libc_memalign",
            "__libc_valloc",
        ];
        const ALLOCATORS: [&str; 5] = ["mi_new", "mi_free", "tc_new", "tc_delete", "tc_free"];
        let (parsed, mut found) = (elf.parsed(), Self::default());
        // A wrapper's calls are made inside a hook.
        if exports_malloc(elf) {
            return found;
        }
        for name in parsed.dynamic_symbols().filter(|it| it.is_undefined()).flat_map(|it| it.name())
        {
            found.calls_libc_directly |= LIBCS.contains(&name);
            found.mixes_families |= ALLOCATORS.iter().any(|start| name.starts_with(start));
        }
        found
    }
}

fn exports_malloc(elf: &Elf) -> bool {
    elf.parsed().dynamic_symbols().any(|it| it.is_definition() && it.name() == Ok("malloc"))
}

/// A stripped copy of a C++ runtime shows by the name of what its `new` throws.
pub(super) fn has_own_operators(elf: &Elf, path: &str) -> bool {
    let (parsed, name) = (elf.parsed(), file_name(path));
    if name.starts_with("libstdc++") || name.starts_with("libc++") || exports_malloc(elf) {
        return false;
    }
    let is_operator = |name: &str| {
        ["_Znw", "_Zna", "_Zdl", "_Zda"].iter().any(|start| name.starts_with(start))
            // The placement forms allocate nothing.
            && !["_ZnwmPv", "_ZnamPv", "_ZdlPvS_", "_ZdaPvS_"].contains(&name)
    };
    let mut defined =
        parsed.dynamic_symbols().chain(parsed.symbols()).filter(|it| it.is_definition());
    let constants = parsed.section_by_name(".rodata").and_then(|section| section.data().ok());
    defined.any(|symbol| symbol.name().is_ok_and(is_operator))
        || memchr::memmem::find(constants.unwrap_or_default(), b"St9bad_alloc\0").is_some()
}
