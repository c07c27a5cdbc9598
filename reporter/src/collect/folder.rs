//! The session's private folder: its shared page, and the channels that processes add to it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, anyhow};
use memmap2::MmapRaw;
use tempfile::TempDir;
use wire::{Session, Settings};

use crate::text;

/// A file that another process maps too.
pub(super) struct Mapping(MmapRaw);

impl Mapping {
    fn of(file: &File) -> io::Result<Self> {
        MmapRaw::map_raw(file).map(Self)
    }

    pub(super) fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is aligned and lives as long as `self`. Any bits are valid atomics,
        // whoever writes them.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / 8) }
    }
}

pub(super) struct Folder {
    directory: TempDir,
    pub(super) session: Session<'static>,
}

impl Folder {
    /// Makes it in memory where that is possible. The calling thread must outlive the session.
    pub(super) fn create(settings: Settings) -> Result<Self> {
        let fallback = std::env::temp_dir();
        Self::create_in("/dev/shm".as_ref(), settings).or_else(|_| Self::create_in(&fallback, settings)).map_err(|error| {
            let (place, cause) = (fallback.display(), text::cause(&error));
            anyhow!("cannot make a folder for the rings in /dev/shm or {place}: {cause}; set TMPDIR to a writable one")
        })
    }

    fn create_in(parent: &Path, settings: Settings) -> io::Result<Self> {
        let private = fs::Permissions::from_mode(0o700);
        let directory =
            tempfile::Builder::new().prefix("dripline-").permissions(private).tempdir_in(parent)?;
        let path = directory.path().join(Session::FILE);
        let mut file =
            File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
        // Written, not sparse, so that a full file system shows now.
        file.write_all(&[0; Session::WORDS * 8])?;
        // The kernel writes to the page when this thread ends.
        let words = Box::leak(Box::new(Mapping::of(&file)?)).words();
        let session = Session::create(words, settings).ok_or(io::ErrorKind::UnexpectedEof)?;
        tie_lifeline(session.lifeline());
        Ok(Self { directory, session })
    }

    pub(super) fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Maps the channels that are ready, and takes them out of the folder.
    pub(super) fn take_channels(&self) -> io::Result<Vec<(PathBuf, io::Result<Mapping>)>> {
        let mut taken = Vec::new();
        for entry in fs::read_dir(self.path())? {
            let path = entry?.path();
            if path.as_os_str().as_encoded_bytes().ends_with(Session::CHANNEL_SUFFIX.as_bytes()) {
                let mapping = File::options()
                    .read(true)
                    .write(true)
                    .open(&path)
                    .and_then(|file| Mapping::of(&file));
                let removed = fs::remove_file(&path);
                taken.push((path, removed.and(mapping)));
            }
        }
        Ok(taken)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.session.close();
    }
}

/// Has the kernel mark `word` when this thread ends, however it does (see `set_robust_list(2)`).
/// The list stays in private memory, out of the host's reach. It replaces glibc's, which serves
/// only robust mutexes, and the reporter has none.
fn tie_lifeline(word: &'static AtomicU64) {
    #[repr(C)]
    struct RobustList {
        first: usize,
        futex_offset: usize,
        pending: usize,
        /// The list's one entry, which links back to the head.
        entry: usize,
    }

    let list = Box::leak(Box::new(RobustList { first: 0, futex_offset: 0, pending: 0, entry: 0 }));
    let (head, entry) = (&raw const *list as usize, &raw const list.entry as usize);
    *list = RobustList {
        first: entry,
        futex_offset: (word.as_ptr() as usize).wrapping_sub(entry),
        pending: 0,
        entry: head,
    };
    // SAFETY: the list and the word are never freed, and the head has the kernel's layout.
    if unsafe { libc::syscall(libc::SYS_set_robust_list, &raw const *list, 3 * size_of::<usize>()) }
        == 0
    {
        word.store(rustix::thread::gettid().as_raw_pid() as u64, Ordering::SeqCst);
    }
}
