//! The files that a module's names come from.

use object::{Object, ObjectSection};

use super::elf::{Elf, Stamp};
use super::{Binary, Search};

/// Reading debug information takes up to so many times its size.
const DWARF_FACTOR: u64 = 6;

pub(super) struct Files {
    pub(super) module: Option<Elf>,
    /// The one with its debug information, if that is another.
    pub(super) separate: Option<Elf>,
    /// The one that `dwz` has moved a part of that to.
    pub(super) supplement: Option<Elf>,
    /// Why one is missing.
    pub(super) problem: Option<String>,
    /// As they were when they were opened.
    pub(super) stamps: [Option<Stamp>; 3],
}

impl Files {
    pub(super) fn of(binary: &Binary, search: &Search) -> Self {
        let mut problem = None;
        let module = binary.open().map_err(|cause| problem = Some(cause)).ok();
        let separate = match &module {
            Some(module) if module.has_dwarf() => None,
            _ => {
                search.debug_file(module.as_ref(), binary.raw_build_id()).unwrap_or_else(|cause| {
                    problem.get_or_insert(cause);
                    None
                })
            }
        };
        let mut files = Self { module, separate, supplement: None, problem, stamps: [None; 3] };
        files.supplement = files.with_dwarf().and_then(|elf| search.supplement(elf));
        files.stamps = files.stamps_now();
        files
    }

    /// Whether the debug information names a supplement that was not found.
    pub(super) fn lack_supplement(&self) -> bool {
        let names_one = |elf: &Elf| !matches!(elf.parsed().gnu_debugaltlink(), Ok(None));
        self.supplement.is_none() && self.with_dwarf().is_some_and(names_one)
    }

    fn stamps_now(&self) -> [Option<Stamp>; 3] {
        [&self.module, &self.separate, &self.supplement].map(|elf| elf.as_ref()?.stamp())
    }

    /// Whether any has been written to since it was opened. Its mapping must then not be read.
    pub(super) fn have_changed(&self) -> bool {
        self.stamps_now() != self.stamps
    }

    pub(super) fn with_dwarf(&self) -> Option<&Elf> {
        self.separate.as_ref().or(self.module.as_ref()).filter(|elf| elf.has_dwarf())
    }

    pub(super) fn dwarf_bytes(&self) -> u64 {
        self.with_dwarf().map_or(0, Elf::dwarf_bytes)
    }

    /// The most memory that reading them takes.
    pub(super) fn room_needed(&self) -> u64 {
        self.dwarf_bytes().saturating_mul(DWARF_FACTOR)
    }

    /// Whether a part of the debug information may be in yet other files, as with `-gsplit-dwarf`.
    pub(super) fn may_be_split(&self) -> bool {
        let Some(parsed) = self.with_dwarf().map(Elf::parsed) else { return false };
        let holders = [".debug_str", ".debug_line_str"].map(|name| parsed.section_by_name(name));
        // Every unit that is split has its addresses here.
        parsed.section_by_name(".debug_addr").is_some()
            && holders.iter().flatten().any(|section| {
                section
                    .uncompressed_data()
                    .is_ok_and(|it| memchr::memmem::find(&it, b".dwo\0").is_some())
            })
    }
}
