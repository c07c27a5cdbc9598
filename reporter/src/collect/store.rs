//! The file of one pool of chunks, which may still be growing.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use memmap2::{MmapOptions, MmapRaw};
use wire::{Annex, Channel, ChunkId, Geometry, Session};

use super::folder::Folder;
use crate::room;

pub(super) struct Store {
    mapping: MmapRaw,
    geometry: Geometry,
    /// How many words the file is known to have. To touch one past its end would be a SIGBUS.
    length: AtomicUsize,
    pub(super) path: PathBuf,
    /// It is kept open only where the path is gone.
    file: Option<File>,
    /// The session whose folder is to be rid of it.
    owner: Option<Session<'static>>,
    is_left: AtomicBool,
}

/// Opens a file that a process of the session made, and follows no link that it planted.
pub(super) fn open_in_place(path: &Path, writes: bool) -> io::Result<File> {
    File::options()
        .read(true)
        .write(writes)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path)
}

pub(super) fn words_of(mapping: &MmapRaw) -> &[AtomicU64] {
    // SAFETY: the mapping is aligned and outlives the result. Any bits are valid atomics, whoever
    // writes them.
    unsafe { std::slice::from_raw_parts(mapping.as_ptr().cast(), mapping.len() / 8) }
}

impl Store {
    pub(super) fn open(path: &Path, folder: &Folder) -> io::Result<Self> {
        let collects = folder.collector.is_some();
        let file = open_in_place(path, collects)?;
        // Should the collector be killed, its memory is then freed with the process's.
        if folder.is_temporary() {
            fs::remove_file(path)?;
        }
        let map = |words: usize| {
            let mut options = MmapOptions::new();
            options.len(words * 8);
            if collects { options.map_raw(&file) } else { options.map_raw_read_only(&file) }
        };
        let length = file.metadata()?.len() as usize / 8;
        let mut mapping = map(length)?;
        let geometry = Channel::geometry_in(words_of(&mapping))
            .filter(|geometry| geometry.chunk_words as usize == Geometry::CONTROL_WORDS)
            .ok_or_else(|| io::Error::other("their header is damaged"))?;
        if length < geometry.words() && folder.is_of_this_boot {
            mapping = map(geometry.words())
                .or_else(|error| if collects { Err(error) } else { Ok(mapping) })?;
        }
        let owner = collects.then_some(folder.session);
        let file = Some(file).filter(|file| folder.is_temporary() && room::may_keep(file));
        Ok(Self {
            mapping,
            geometry,
            length: length.into(),
            path: path.into(),
            file,
            owner,
            is_left: false.into(),
        })
    }

    fn words(&self) -> &[AtomicU64] {
        let all = words_of(&self.mapping);
        &all[..self.length.load(Relaxed).min(all.len())]
    }

    /// The channel of the process that made the file.
    pub(super) fn channel(&self) -> Channel<'_> {
        Channel::new(self.words(), self.geometry).expect("`open` checked the size").with_annex(self)
    }

    /// Has the file stay in the folder.
    pub(super) fn leave(&self) {
        self.is_left.store(true, Relaxed);
    }

    /// Whether its lock can tell that an address space has it mapped.
    pub(super) fn has_lock(&self) -> bool {
        self.channel().identity().is_some_and(|maker| maker.holds_lock)
            && (self.file.is_some() || self.path.exists())
    }

    /// Whether its lock tells that.
    pub(super) fn is_mapped(&self) -> bool {
        let is_held = |file: &File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        match &self.file {
            Some(file) => is_held(file),
            // A file that cannot be asked may still be written to.
            None => open_in_place(&self.path, false).map_or(true, |file| is_held(&file)),
        }
    }
}

impl Annex for Store {
    fn chunk(&self, id: ChunkId) -> Option<&[AtomicU64]> {
        let find = || Channel::new(self.words(), self.geometry)?.chunk_words(id);
        find().or_else(|| {
            self.length
                .fetch_max(fs::symlink_metadata(&self.path).ok()?.len() as usize / 8, Relaxed);
            find()
        })
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Some(session) = self.owner.filter(|_| !self.is_left.load(Relaxed)) {
            session.release(
                Geometry { chunks: self.channel().used(), ..self.geometry }.words() as u64 * 8,
            );
            let _ = fs::remove_file(&self.path);
        }
    }
}
