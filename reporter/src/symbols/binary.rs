//! Pins a module's file when it is loaded, and makes sure later that it is still the same file.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::SystemTime;

use object::{Object, ObjectSymbol};

use super::elf::{self, Elf};
use crate::text;

/// What the host knows a module by.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    path: PathBuf,
    build_id: Vec<u8>,
    /// Only when there is no build id.
    inode: u64,
}

impl Key {
    pub(crate) fn new(path: &[u8], build_id: &[u8], inode: u64) -> Self {
        Self { path: OsStr::from_bytes(path).into(), build_id: build_id.into(), inode }
    }
}

pub(crate) struct Binary {
    key: Key,
    /// The open file and when it was last written, or why there is none.
    pinned: Result<(File, Option<SystemTime>), String>,
    defines_malloc: OnceLock<bool>,
}

fn modified(file: &File) -> Option<SystemTime> {
    file.metadata().and_then(|metadata| metadata.modified()).ok()
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Binary {
    pub(crate) fn pin(key: Key) -> Self {
        let pinned = elf::open(&key.path)
            .map_err(|error| format!("its file cannot be read: {}", text::cause(&error)));
        let pinned =
            pinned.map(|file| (modified(&file), file)).map(|(modified, file)| (file, modified));
        Self { key, pinned, defines_malloc: OnceLock::new() }
    }

    /// Whether another load under the same key can use this pin. If not, it may have more luck.
    pub(crate) fn serves_a_new_load(&self) -> bool {
        match &self.pinned {
            Ok((file, written)) => modified(file) == *written,
            Err(_) => !self.key.path.is_file(),
        }
    }

    pub(crate) fn path(&self) -> String {
        self.key.path.to_string_lossy().into()
    }

    pub(crate) fn build_id(&self) -> Option<String> {
        self.raw_build_id().map(hex)
    }

    pub(super) fn raw_build_id(&self) -> Option<&[u8]> {
        Some(self.key.build_id.as_slice()).filter(|id| !id.is_empty())
    }

    /// The file, if it is the one that the host loaded.
    pub(super) fn open(&self) -> Result<Elf, String> {
        let (file, written) = self.pinned.as_ref().map_err(String::clone)?;
        let is_same = |elf: &Elf| match self.raw_build_id() {
            Some(id) => elf.has_build_id(id),
            None => {
                file.metadata().is_ok_and(|file| file.ino() == self.key.inode)
                    && modified(file) == *written
            }
        };
        let path = self.key.path.canonicalize().unwrap_or_else(|_| self.key.path.clone());
        let elf = file.try_clone().ok().and_then(|file| Elf::of(file, &path));
        elf.filter(is_same).ok_or_else(|| "its file was replaced after it was loaded".into())
    }

    /// An executable's own `malloc` comes before any preloaded one.
    pub(crate) fn defines_malloc(&self) -> bool {
        *self.defines_malloc.get_or_init(|| {
            self.open().is_ok_and(|elf| {
                elf.parsed()
                    .dynamic_symbols()
                    .any(|symbol| !symbol.is_undefined() && symbol.name() == Ok("malloc"))
            })
        })
    }
}
