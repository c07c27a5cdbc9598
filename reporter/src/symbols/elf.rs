//! An ELF file that is open and mapped.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection};

pub(super) type Parsed<'a> = ElfFile64<'a, object::NativeEndian>;

/// Opens a plain file, and never waits on a pipe of that name.
pub(super) fn open(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a plain file")) }
}

/// What changes when a file is written to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Stamp {
    bytes: u64,
    written: SystemTime,
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Option<Self> {
        Some(Self { bytes: metadata.len(), written: metadata.modified().ok()? })
    }
}

pub(super) struct Elf {
    pub(super) path: PathBuf,
    file: File,
    bytes: Mmap,
}

impl Elf {
    pub(super) fn at(path: &Path) -> Option<Self> {
        Self::of(open(path).ok()?, path)
    }

    pub(super) fn of(file: File, path: &Path) -> Option<Self> {
        // SAFETY: it holds as long as nobody rewrites the file in the moments that it is mapped.
        // Linkers and package managers replace files instead.
        let bytes = unsafe { Mmap::map(&file) }.ok()?;
        Parsed::parse(&*bytes).ok()?;
        Some(Self { path: path.into(), file, bytes })
    }

    pub(super) fn stamp(&self) -> Option<Stamp> {
        Stamp::of(&self.file.metadata().ok()?)
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn parsed(&self) -> Parsed<'_> {
        Parsed::parse(self.bytes()).expect("`of` parsed it")
    }

    pub(super) fn has_build_id(&self, wanted: &[u8]) -> bool {
        self.parsed().build_id().ok().flatten() == Some(wanted)
    }

    pub(super) fn has_dwarf(&self) -> bool {
        self.parsed().has_debug_symbols()
    }

    /// The size of its debug information, unpacked.
    pub(super) fn dwarf_bytes(&self) -> u64 {
        let parsed = self.parsed();
        let sections = parsed
            .sections()
            .filter(|section| section.name().is_ok_and(|name| name.contains("debug_")));
        sections
            .filter_map(|section| section.compressed_file_range().ok())
            .fold(0, |sum, range| sum.saturating_add(range.uncompressed_size))
    }

    /// A path that leads to this very file, even if it was deleted or replaced.
    pub(super) fn sure_path(&self) -> PathBuf {
        let identity =
            |metadata: io::Result<Metadata>| metadata.ok().map(|file| (file.dev(), file.ino()));
        if identity(self.path.metadata()) == identity(self.file.metadata()) {
            self.path.clone()
        } else {
            format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
        }
    }
}
