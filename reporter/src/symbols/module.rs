//! Resolves the addresses of one module, from its symbol tables and its DWARF.

use std::cell::OnceCell;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use addr2line::Loader;
use hashbrown::HashMap;
use object::{Object, ObjectSegment};
use self_cell::self_cell;

use super::demangle::{demangle, original};
use super::elf::Elf;
use super::files::Files;
use super::imports::Imports;
use super::symtab::{Symbol, Symtab};
use super::{Binary, Frame, Named, Search, calls};
use crate::room;

self_cell!(
    struct Opened {
        owner: Files,
        #[not_covariant]
        dependent: Resolver,
    }
);

/// Names a module's addresses as they come. It keeps its files open, and what it has read of them.
pub(crate) struct Reader(Opened);

impl Reader {
    pub(crate) fn new(binary: &Binary, search: &Search) -> Self {
        Self::of(Files::of(binary, search))
    }

    pub(super) fn of(files: Files) -> Self {
        Self(Opened::new(files, |files| Resolver::of(files)))
    }

    pub(super) fn files(&self) -> &Files {
        self.0.borrow_owner()
    }

    /// Innermost first.
    pub(crate) fn frames(&mut self, address: u64) -> Arc<[Frame]> {
        self.0.with_dependent_mut(|_, it| it.frames(address, it.symtab.find(address).as_ref()))
    }

    pub(super) fn named(&mut self, address: u64) -> Named {
        self.0.with_dependent_mut(|_, resolver| resolver.named(address))
    }

    /// Why some source of names could not be used.
    pub(super) fn problem(&self) -> Option<String> {
        let of_dwarf = self.0.with_dependent(|_, it| it.dwarf.get()?.as_ref().err().cloned());
        of_dwarf.or_else(|| self.files().problem.clone())
    }
}

fn load(files: &Files) -> Result<Option<Loader>, String> {
    let Some(elf) = files.with_dwarf() else { return Ok(None) };
    if room::address_space().is_some_and(|left| left < files.room_needed()) {
        return Err("its debug information does not fit dripline's limit on address space".into());
    }
    Loader::new_with_sup(elf.sure_path(), files.supplement.as_ref().map(Elf::sure_path))
        .map(Some)
        .map_err(|error| format!("its debug information cannot be read: {error}"))
}

struct Resolver<'a> {
    files: &'a Files,
    symtab: Symtab<'a>,
    imports: Option<Imports<'a>>,
    /// It is read for the first address that may be code.
    dwarf: OnceCell<Result<Option<Loader>, String>>,
    /// Each executable segment's address and bytes, if the module's own file is there.
    code: Option<Vec<(u64, &'a [u8])>>,
    known: HashMap<u64, Arc<[Frame]>>,
}

impl<'a> Resolver<'a> {
    fn of(files: &'a Files) -> Self {
        let both = Vec::from_iter(files.module.iter().chain(&files.separate).map(Elf::parsed));
        let module = both.first().filter(|_| files.module.is_some());
        let code = module.map(|module| {
            let segments = module.segments().filter(|it| it.permissions().executable());
            segments.filter_map(|it| Some((it.address(), it.data().ok()?))).collect()
        });
        let (symtab, imports) = (Symtab::of(&both), module.and_then(Imports::of));
        Self { files, symtab, imports, dwarf: OnceCell::new(), code, known: HashMap::new() }
    }

    fn code_at(&self, start: u64, bytes: u64) -> Option<&'a [u8]> {
        self.code.as_ref()?.iter().find_map(|&(address, code)| {
            code.get(start.checked_sub(address)? as usize..)?.get(..bytes as usize)
        })
    }

    fn dwarf_for(&self, address: u64) -> Option<&Loader> {
        let may_be_code = self.code.is_none() || self.code_at(address, 1).is_some();
        may_be_code.then(|| self.dwarf.get_or_init(|| load(self.files)))?.as_ref().ok()?.as_ref()
    }

    fn named(&mut self, address: u64) -> Named {
        let symbol = self.symtab.find(address);
        let frames = self.frames(address, symbol.as_ref());
        let call = symbol.and_then(|symbol| self.call_number(address, &symbol, &frames));
        let callee = self.imports.as_ref().and_then(|imports| imports.callee(address));
        Named { frames, call: call.unwrap_or(0), callee: callee.map(Into::into) }
    }

    /// Counts in the order of the source where there are lines, since the compiler moves and copies code.
    fn call_number(&mut self, address: u64, symbol: &Symbol, frames: &[Frame]) -> Option<u32> {
        let (start, size) = (symbol.code.start, symbol.code.end - symbol.code.start);
        let code = self.code_at(start, size)?;
        let calls = calls::to_same_callee(code, (address - start) as usize)
            .into_iter()
            .map(|last| start + last as u64);
        if frames.iter().any(|frame| frame.line.is_none()) {
            return Some(calls.filter(|&call| call < address).count() as u32);
        }
        let lines = |frames: &[Frame]| Vec::from_iter(frames.iter().rev().map(|frame| frame.line));
        let own_lines = lines(frames);
        let mut earlier = Vec::from_iter(calls.filter_map(|call| {
            let other = self.frames(call, Some(symbol));
            let has_same_names =
                other.iter().map(|frame| &frame.name).eq(frames.iter().map(|frame| &frame.name));
            has_same_names.then(|| lines(&other)).filter(|lines| *lines < own_lines)
        }));
        earlier.sort_unstable();
        earlier.dedup();
        Some(earlier.len() as u32)
    }

    fn frames(&mut self, address: u64, symbol: Option<&Symbol>) -> Arc<[Frame]> {
        if let Some(known) = self.known.get(&address) {
            return known.clone();
        }
        let dwarf = self.dwarf_for(address);
        let mut frames = dwarf.and_then(|it| source_frames(it, address)).unwrap_or_default();
        if let Some(symbol) = symbol {
            if frames.is_empty() {
                frames.push(Frame::default());
            }
            let outermost = &mut frames.last_mut().expect("there is one").name;
            if outermost.as_deref().is_none_or(|name| is_better(&symbol.name, name)) {
                *outermost = Some(symbol.name.clone());
            }
        }
        for frame in &mut frames {
            let Some(raw) = frame.name.take() else { continue };
            let name = demangle(original(&raw)).unwrap_or_else(|| original(&raw).into());
            frame.symbol = Some(raw).filter(|raw| *raw != name);
            frame.name = Some(name);
        }
        // Valgrind goes by the symbol table, which has other aliases and the copies' suffixes.
        if let (Some(symbol), Some(outermost)) = (symbol, frames.last_mut()) {
            let is_another = |raw: &String| outermost.name.as_ref() != Some(raw);
            outermost.symbol = Some(symbol.raw.clone()).filter(is_another);
        }
        self.known.entry(address).or_insert(frames.into()).clone()
    }
}

/// DWARF has only the bare name of a C++ function that is `static`, and glibc's inner alias of a
/// public function. Otherwise it is the surer: the linker may have merged equal functions.
fn is_better(symbol: &str, in_dwarf: &str) -> bool {
    let is_mangled = |name: &str| name.starts_with("_Z") || name.starts_with("_R");
    !is_mangled(in_dwarf) && (is_mangled(symbol) || in_dwarf.starts_with('_'))
}

fn source_frames(dwarf: &Loader, address: u64) -> Option<Vec<Frame>> {
    let mut found = dwarf.find_frames(address).ok()?;
    let mut frames = Vec::new();
    while let Some(frame) = found.next().ok()? {
        frames.push(Frame {
            name: frame.function.and_then(|function| Some(function.raw_name().ok()?.into_owned())),
            file: frame.location.as_ref().and_then(|location| location.file).map(tidy),
            line: frame.location.and_then(|location| location.line),
            symbol: None,
        });
    }
    // The C API's wrappers are dripline's frames too.
    frames.retain(|frame| !frame.file.as_ref().is_some_and(|file| file.ends_with("/dripline.h")));
    Some(frames)
}

/// Drops the `.` and `folder/..` parts that builds leave in paths.
fn tidy(file: &str) -> String {
    let mut path = PathBuf::new();
    for part in Path::new(file).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => _ = path.pop(),
            part => path.push(part),
        }
    }
    path.to_string_lossy().into()
}
