//! Pins a module's file when it is loaded, and makes sure later that it is still the same file.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use object::{Object, ObjectSymbol, SymbolKind};
use parking_lot::Mutex;
use wire::folder;

use super::cpython::Cpython;
use super::elf::{self, Elf};
use super::habits::{self, Imports};
use super::names::Names;
use crate::{room, text};

/// What the host knows a module by.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    path: PathBuf,
    build_id: Vec<u8>,
    /// Only when there is no build id.
    fingerprint: u64,
}

impl Key {
    pub(crate) fn new(path: &[u8], build_id: &[u8], fingerprint: u64) -> Self {
        Self { path: OsStr::from_bytes(path).into(), build_id: build_id.into(), fingerprint }
    }
}

pub(crate) struct Binary {
    key: Key,
    /// Its own path, or its copy's.
    source: PathBuf,
    /// When the file was last written and the open file, or why there is none. `None` if descriptors
    /// are too scarce to keep it open.
    pinned: Option<Result<(Option<SystemTime>, File), String>>,
    /// Whether that is a copy which the host made as it loaded the module.
    is_copy: bool,
    definitions: OnceLock<Definitions>,
    imports: OnceLock<Imports>,
    has_own_operators: OnceLock<bool>,
    cpython: OnceLock<Option<Cpython>>,
    /// For a [`super::Search`] that remembers.
    pub(super) names: Mutex<Names>,
}

fn modified(file: &File) -> Option<SystemTime> {
    file.metadata().and_then(|metadata| metadata.modified()).ok()
}

fn unreadable(error: std::io::Error) -> String {
    format!("its file cannot be read: {}", text::cause(&error))
}

fn open(path: &Path) -> Result<File, String> {
    elf::open(path).map_err(unreadable)
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Binary {
    /// Pins the copy in `copies`, or else what `find` gives for the module's path, or else the file there.
    pub(crate) fn pin(key: Key, copies: &Path, find: impl FnOnce(&Path) -> Option<File>) -> Self {
        let name = folder::module_name(&key.build_id, key.fingerprint) + folder::MODULE_SUFFIX;
        let copy = Some(copies.join(name)).filter(|copy| copy.exists());
        let (is_copy, source) = (copy.is_some(), copy.unwrap_or_else(|| key.path.clone()));
        let found = (!is_copy).then(|| find(&key.path)).flatten();
        let opened = found.map_or_else(|| open(&source), Ok);
        let pinned = Some(opened).filter(|opened| opened.as_ref().map_or(true, room::may_keep));
        let pinned = pinned.map(|opened| opened.map(|file| (modified(&file), file)));
        Self {
            key,
            source,
            pinned,
            is_copy,
            definitions: OnceLock::new(),
            imports: OnceLock::new(),
            has_own_operators: OnceLock::new(),
            cpython: OnceLock::new(),
            names: Mutex::default(),
        }
    }

    /// Whether another load under the same key can use this pin. If not, it may have more luck.
    pub(crate) fn serves_a_new_load(&self) -> bool {
        match &self.pinned {
            Some(Ok((written, file))) => modified(file) == *written,
            Some(Err(_)) => !self.key.path.is_file(),
            None => true,
        }
    }

    /// When its file was last written, if that is pinned.
    pub(super) fn written(&self) -> Option<SystemTime> {
        modified(&self.pinned.as_ref()?.as_ref().ok()?.1)
    }

    pub(crate) fn path(&self) -> String {
        self.key.path.to_string_lossy().into()
    }

    /// See [`wire::lab::Key::seed`].
    pub(crate) fn seed(&self) -> u64 {
        let Key { path, build_id, fingerprint } = &self.key;
        wire::lab::Key::seed(&[build_id, path.as_os_str().as_bytes()].concat(), *fingerprint)
    }

    pub(crate) fn build_id(&self) -> Option<String> {
        self.raw_build_id().map(hex)
    }

    pub(super) fn raw_build_id(&self) -> Option<&[u8]> {
        Some(self.key.build_id.as_slice()).filter(|id| !id.is_empty())
    }

    /// The file, if it is the one that the host loaded.
    pub(super) fn open(&self) -> Result<Elf, String> {
        let file = match &self.pinned {
            Some(Ok((_, file))) => file.try_clone().map_err(unreadable)?,
            Some(Err(cause)) => return Err(cause.clone()),
            None => open(&self.source)?,
        };
        let fingerprint = rustix::fs::fstat(&file).ok().map(|file| folder::fingerprint(&file));
        let is_same = |elf: &Elf| match self.raw_build_id() {
            Some(id) => elf.has_build_id(id),
            None => self.is_copy || fingerprint == Some(self.key.fingerprint),
        };
        let path = self.key.path.canonicalize().unwrap_or_else(|_| self.key.path.clone());
        Elf::of(file, &path)
            .filter(is_same)
            .ok_or_else(|| "its file was replaced after it was loaded".into())
    }

    /// Whether it is an executable with an allocator of its own, which no preloaded library can hook.
    pub(crate) fn has_allocator(&self) -> bool {
        self.definitions().has_allocator
    }

    /// Whether it calls glibc's allocator by names that have no hook.
    pub(crate) fn calls_libc_directly(&self) -> bool {
        self.imports().calls_libc_directly
    }

    /// Whether it calls an allocator's own functions, which take each other's blocks.
    pub(crate) fn mixes_families(&self) -> bool {
        self.imports().mixes_families
    }

    /// Whether it has a `new` or a `delete` that its own calls may reach without the loader.
    pub(crate) fn has_own_operators(&self) -> bool {
        *self.has_own_operators.get_or_init(|| {
            self.open().is_ok_and(|elf| habits::has_own_operators(&elf, &self.path()))
        })
    }

    fn imports(&self) -> &Imports {
        self.imports.get_or_init(|| self.open().map(|elf| Imports::of(&elf)).unwrap_or_default())
    }

    /// Where it defines `__lsan_default_suppressions` and `__lsan_is_turned_off`.
    pub(crate) fn lsan_functions(&self) -> [Option<u64>; 2] {
        self.definitions().lsan
    }

    /// Where it has these exported symbols, if it has them all.
    pub(crate) fn exports<const N: usize>(&self, names: [&str; N]) -> Option<[u64; N]> {
        let (elf, mut found) = (self.open().ok()?, [0; N]);
        let parsed = elf.parsed();
        for (address, name) in found.iter_mut().zip(names) {
            *address = parsed.dynamic_symbols().find(|each| each.name() == Ok(name))?.address();
        }
        Some(found)
    }

    /// The symbols of the functions that it exports.
    pub(crate) fn functions(&self) -> Vec<String> {
        let Ok(elf) = self.open() else { return Vec::new() };
        let parsed = elf.parsed();
        let all = parsed.dynamic_symbols();
        let functions = all.filter(|it| it.is_definition() && it.kind() == SymbolKind::Text);
        functions.filter_map(|symbol| Some(symbol.name().ok()?.into())).collect()
    }

    pub(crate) fn cpython(&self) -> Option<&Cpython> {
        self.cpython.get_or_init(|| Cpython::of(&self.open().ok()?.parsed(), &self.path())).as_ref()
    }

    fn definitions(&self) -> &Definitions {
        self.definitions
            .get_or_init(|| self.open().map(|elf| Definitions::of(&elf)).unwrap_or_default())
    }
}

/// What the collector wants to know of an executable's symbols.
#[derive(Default)]
struct Definitions {
    has_allocator: bool,
    lsan: [Option<u64>; 2],
}

impl Definitions {
    fn of(elf: &Elf) -> Self {
        let (parsed, mut found) = (elf.parsed(), Self::default());
        let (mut has_mimalloc, mut is_python) = (false, false);
        let symbols = parsed.dynamic_symbols().chain(parsed.symbols());
        for symbol in symbols.filter(|symbol| symbol.is_definition()) {
            let function = Some(symbol.address()).filter(|_| symbol.kind() == SymbolKind::Text);
            match symbol.name_bytes().unwrap_or_default() {
                b"malloc" | b"je_malloc" | b"_rjem_malloc" | b"tc_malloc" => {
                    found.has_allocator = true
                }
                b"mi_malloc" => has_mimalloc = true,
                b"Py_Initialize" => is_python = true,
                b"__lsan_default_suppressions" => found.lsan[0] = function,
                b"__lsan_is_turned_off" => found.lsan[1] = function,
                _ => {}
            }
        }
        // CPython carries mimalloc from 3.13 on. What it takes from that shows as its mappings.
        found.has_allocator |= has_mimalloc && !is_python;
        found
    }
}
