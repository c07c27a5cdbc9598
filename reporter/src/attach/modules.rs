//! Another process's libraries, read from its memory. Their files may be gone, or in another root.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, Sym64};
use object::read::elf::{GnuHashTable, HashTable};
use object::{LittleEndian as Le, pod};

use super::places::{file_of, is_attached_copy};
use super::refusal::is_libc;
use crate::scan::maps::Area;

/// No table of a library is larger.
const MOST_BYTES: u64 = 1 << 30;

/// The process's memory, open for writing too.
pub(super) struct Memory(pub(super) File);

impl Memory {
    pub(super) fn read(&self, range: Range<u64>) -> Option<Vec<u8>> {
        let length = range.end.checked_sub(range.start).filter(|&length| length <= MOST_BYTES)?;
        let mut bytes = vec![0; length as usize];
        self.0.read_exact_at(&mut bytes, range.start).ok().map(|()| bytes)
    }

    pub(super) fn word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, address).ok().map(|()| u64::from_le_bytes(bytes))
    }

    pub(super) fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, address)
    }

    fn values<T: pod::Pod>(&self, address: u64, count: usize) -> Option<Vec<T>> {
        let bytes =
            self.read(address..address.checked_add(size_of::<T>().checked_mul(count)? as u64)?)?;
        Some(pod::slice_from_all_bytes(&bytes).ok()?.into())
    }
}

/// Whose code a module is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// glibc, whose allocator has no frames that could be told from its others.
    Libc,
    Loader,
    /// Another allocator, or dripline.
    Allocator,
    Program,
}

pub(super) struct Module {
    pub(super) role: Role,
    bias: u64,
    headers: Vec<ProgramHeader64<Le>>,
    symbols: Vec<Sym64<Le>>,
    names: Vec<u8>,
    tables: OnceLock<Option<Tables>>,
}

/// `.eh_frame_hdr` and `.eh_frame`, each with its address.
pub(super) struct Tables {
    pub(super) index: (u64, Vec<u8>),
    pub(super) frames: (u64, Vec<u8>),
}

impl Module {
    /// The one whose first mapping is `area`.
    fn read(area: &Area, memory: &Memory) -> Option<Self> {
        let start = area.range.start;
        let header = memory
            .values::<FileHeader64<Le>>(start, 1)?
            .pop()
            .filter(|it| it.e_ident.magic == elf::ELFMAG)?;
        let headers: Vec<ProgramHeader64<Le>> = memory
            .values(start.checked_add(header.e_phoff.get(Le))?, header.e_phnum.get(Le).into())?;
        let first = headers.iter().find(|it| it.p_type.get(Le) == elf::PT_LOAD)?;
        let bias = start.wrapping_sub(first.p_vaddr.get(Le) & !0xfff);
        let (symbols, names, tables) = Default::default();
        let mut module = Self { role: Role::Program, bias, headers, symbols, names, tables };
        (module.symbols, module.names) = module.read_exports(memory).unwrap_or_default();
        let file = file_of(area);
        module.role = match () {
            () if is_libc(file) || file.starts_with("libpthread") || file == "[vdso]" => Role::Libc,
            () if file.starts_with("ld-")
                || file.starts_with("libdl.")
                || file.starts_with("libdl-") =>
            {
                Role::Loader
            }
            () if is_attached_copy(area) || module.export("malloc").is_some() => Role::Allocator,
            () => Role::Program,
        };
        Some(module)
    }

    fn segments(
        &self,
        kind: elf::ProgramType,
    ) -> impl Iterator<Item = (Range<u64>, &ProgramHeader64<Le>)> {
        self.headers.iter().filter(move |it| it.p_type.get(Le) == kind).map(|header| {
            let start = self.bias.wrapping_add(header.p_vaddr.get(Le));
            (start..start.saturating_add(header.p_filesz.get(Le)), header)
        })
    }

    /// From `address` to the end of its segment.
    fn rest(&self, address: u64) -> Option<Range<u64>> {
        self.segments(elf::PT_LOAD)
            .find(|(range, _)| range.contains(&address))
            .map(|(range, _)| address..range.end)
    }

    fn read_exports(&self, memory: &Memory) -> Option<(Vec<Sym64<Le>>, Vec<u8>)> {
        let (dynamic, _) = self.segments(elf::PT_DYNAMIC).next()?;
        let entries: Vec<Dyn64<Le>> =
            memory.values(dynamic.start, (dynamic.end - dynamic.start) as usize / 16)?;
        let value = |tag| Some(entries.iter().find(|it| it.d_tag.get(Le) == tag)?.d_val.get(Le));
        // The loader adds the bias, unless the segment is read-only.
        let table = |tag| value(tag).map(|at| if at < self.bias { at + self.bias } else { at });
        // A hash table does not give its size. With the others it takes this at most.
        let hashes = |tag| {
            self.rest(table(tag)?)
                .and_then(|it| memory.read(it.start..it.end.min(it.start + (4 << 20))))
        };
        let count = match hashes(elf::DT_GNU_HASH) {
            Some(hashes) => GnuHashTable::<FileHeader64<Le>>::parse(Le, &hashes)
                .ok()?
                .symbol_table_length(Le)?,
            None => HashTable::<FileHeader64<Le>>::parse(Le, &hashes(elf::DT_HASH)?)
                .ok()?
                .symbol_table_length(),
        };
        let names = table(elf::DT_STRTAB)?;
        Some((
            memory.values(table(elf::DT_SYMTAB)?, count as usize)?,
            memory.read(names..names.checked_add(value(elf::DT_STRSZ)?)?)?,
        ))
    }

    /// The address of a function that it defines.
    pub(super) fn export(&self, name: &str) -> Option<u64> {
        let is_named = |symbol: &&Sym64<Le>| {
            let rest = self.names.get(symbol.st_name.get(Le) as usize..).unwrap_or_default();
            rest.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.first() == Some(&0))
        };
        let mut defined = self.symbols.iter().filter(|it| it.st_shndx.get(Le) != elf::SHN_UNDEF);
        defined.find(is_named).map(|symbol| self.bias.wrapping_add(symbol.st_value.get(Le)))
    }

    /// Where its code has these bytes.
    pub(super) fn find_code(&self, wanted: &[u8], memory: &Memory) -> Option<u64> {
        let mut code =
            self.segments(elf::PT_LOAD).filter(|(_, it)| it.p_flags.get(Le).contains(elf::PF_X));
        code.find_map(|(range, _)| {
            Some(range.start + memchr::memmem::find(&memory.read(range)?, wanted)? as u64)
        })
    }

    pub(super) fn tables(&self, memory: &Memory) -> Option<&Tables> {
        let read = || {
            let (range, _) = self.segments(elf::PT_GNU_EH_FRAME).next()?;
            let index = (range.start, memory.read(range)?);
            let frames = super::unwind::frames_address(&index)?;
            Some(Tables { index, frames: (frames, memory.read(self.rest(frames)?)?) })
        };
        self.tables.get_or_init(read).as_ref()
    }
}

/// The mappings of one moment, and the modules that have been read so far.
pub(super) struct Modules {
    pub(super) memory: Memory,
    pub(super) areas: Vec<Area>,
    /// By their start and their file's inode.
    known: HashMap<(u64, u64), Option<Arc<Module>>>,
}

impl Modules {
    pub(super) fn new(memory: Memory, areas: Vec<Area>) -> Self {
        Self { memory, areas, known: HashMap::new() }
    }

    pub(super) fn area_at(&self, address: u64) -> Option<usize> {
        let index = self.areas.partition_point(|area| area.range.end <= address);
        self.areas.get(index).filter(|area| area.range.contains(&address)).map(|_| index)
    }

    pub(super) fn at(&mut self, address: u64) -> Option<Arc<Module>> {
        let last = self.area_at(address)?;
        let name = Some(&self.areas[last].name).filter(|name| !name.is_empty())?;
        let first =
            self.areas[..=last].iter().rfind(|area| area.offset == 0 && area.name == *name)?;
        let read = || Module::read(first, &self.memory).map(Arc::new);
        self.known.entry((first.range.start, first.inode)).or_insert_with(read).clone()
    }

    pub(super) fn find(&mut self, is_it: impl Fn(&Area) -> bool) -> Option<Arc<Module>> {
        self.at(self.areas.iter().find(|area| is_it(area))?.range.start)
    }
}
