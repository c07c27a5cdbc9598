//! The file that holds a channel's chunks, and the parts of it that are mapped.
//!
//! It keeps no descriptor. The file grows through its path, and each further part is mapped from
//! the end of the one before, with `mremap`. That needs no right to the file, so a spool goes on
//! after the host has dropped its privileges, and a child can lodge in its parent's pool.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU64};
use core::{ptr, slice};

use rustix::fd::OwnedFd;
use rustix::fs::{self, OFlags};
use rustix::io::Errno;
use rustix::mm::{self, Advice, MremapFlags};
use rustix::process::Resource;
use wire::{Annex, Channel, ChunkId, Geometry};

use crate::arch::{self, PAGE};
use crate::path::Path;
use crate::session::Joined;
use crate::{os, private};

const PAGE_WORDS: usize = PAGE / 8;
/// Chunks in the first part: 32 MiB of address space. Each further part doubles the whole.
pub(super) const FIRST_PART: u32 = 8192;
const PARTS: usize = 20;
/// A pool is no use with fewer chunks.
const LEAST: u64 = 8;
/// The pool takes at most one part in this many of a limited address space.
const SPACE_SHARE: u64 = 32;
/// A file that stays on disk grows by this many chunks, or by an eighth.
const STEP: u64 = 8;
/// A spool leaves the host's resident memory in runs of this many chunks.
const RUN: u32 = 256;
/// How long a process may take to extend the file before it is taken for dead.
const GROWING_NANOS: u64 = 2_000_000_000;

pub(super) struct Pool {
    geometry: Geometry,
    /// Each starts with the page before its chunks. For the first, that is the control block.
    parts: [AtomicPtr<AtomicU64>; PARTS],
    path: Path,
}

fn file_bytes(chunks: u64) -> u64 {
    (chunks + 1) * PAGE as u64
}

impl Pool {
    /// Sizes and maps `file`, which will be at `path`.
    pub(super) fn create(
        file: &OwnedFd,
        path: Path,
        joined: &Joined,
    ) -> Result<&'static Self, Errno> {
        const { assert!(Geometry::CONTROL_WORDS == PAGE_WORDS) };
        let fitting = |bytes: u64, otherwise| {
            Some((bytes / PAGE as u64).saturating_sub(1))
                .filter(|&chunks| chunks >= LEAST)
                .ok_or(otherwise)
        };
        // Past the first limit, `ftruncate` would kill the host with SIGXFSZ.
        let chunks = (joined.spool_limit / PAGE as u64)
            .clamp(FIRST_PART.into(), i32::MAX as u64)
            .min(fitting(os::limit(Resource::Fsize), Errno::FBIG)?)
            .min(fitting(os::limit(Resource::As) / SPACE_SHARE, Errno::NOMEM)?);
        // The collector of a temporary session takes the path away. The file is sparse.
        let is_temporary = joined.session.settings().is_temporary;
        if !is_temporary {
            os::overwrite_in_place(file);
        }
        fs::ftruncate(file, file_bytes(if is_temporary { chunks } else { STEP }))?;

        let pool = Self::unmapped(chunks as u32, path).ok_or(Errno::NOMEM)?;
        let words = os::map_shared(file, pool.part_words(0))?;
        pool.parts[0].store(words.as_ptr().cast_mut(), Release);
        if !words.get(..PAGE_WORDS).is_some_and(os::back) {
            // SAFETY: nobody else has seen it.
            unsafe { pool.disown(false) };
            return Err(Errno::NOSPC);
        }
        Ok(pool)
    }

    fn unmapped(chunks: u32, path: Path) -> Option<&'static Self> {
        let geometry = Geometry { chunks, chunk_words: PAGE_WORDS as u32 };
        Some(private::leak(Self { geometry, parts: Default::default(), path })?)
    }

    /// The same pool, mapped a second time.
    pub(super) fn again(&self) -> Option<&'static Self> {
        let pool = Self::unmapped(self.geometry.chunks, Path::new(&[self.path.as_bytes()])?)?;
        pool.parts[0].store(map_from(self.part(0)?.as_ptr(), pool.part_words(0))?, Release);
        Some(pool)
    }

    pub(super) fn channel(&'static self) -> Option<Channel<'static>> {
        Some(Channel::new(self.part(0)?, self.geometry)?.with_annex(self))
    }

    /// The chunks of a part.
    fn span(&self, index: usize) -> core::ops::Range<usize> {
        let end =
            |index: usize| ((FIRST_PART as usize) << index).min(self.geometry.chunks as usize);
        index.checked_sub(1).map_or(0, end)..end(index)
    }

    fn part_words(&self, index: usize) -> usize {
        (1 + self.span(index).len()) * PAGE_WORDS
    }

    /// A part's words, mapped if need be.
    fn part(&self, index: usize) -> Option<&'static [AtomicU64]> {
        let (start, words) = (self.parts.get(index)?, self.part_words(index));
        if start.load(Acquire).is_null() {
            let last_page = self.part(index.checked_sub(1)?)?.last_chunk::<PAGE_WORDS>()?;
            let new = map_from(last_page.as_ptr(), words)?;
            if start.compare_exchange(ptr::null_mut(), new, AcqRel, Acquire).is_err() {
                // SAFETY: no other thread has seen it.
                unsafe { os::unmap(new.cast(), words * 8) };
            }
        }
        // SAFETY: it was mapped with so many words, and stays until nobody uses the pool.
        Some(unsafe { slice::from_raw_parts(start.load(Acquire), words) })
    }

    /// Gives a chunk that was never used its memory or its room on disk.
    pub(super) fn prepare(&self, channel: &Channel, id: ChunkId) -> bool {
        let wanted = u64::from(id.0) + (u64::from(id.0) / 8).max(STEP);
        channel.chunk_words(id).is_some_and(|words| {
            os::back(words) || {
                self.extend(channel, wanted);
                os::back(words)
            }
        })
    }

    /// Makes the file long enough for `chunks`, as far as the limits allow.
    pub(super) fn extend(&self, channel: &Channel, chunks: u64) {
        let wanted = file_bytes(chunks.min(self.geometry.chunks.into()));
        let bytes = wanted.min(os::limit(Resource::Fsize) / PAGE as u64 * PAGE as u64);
        // One at a time, or a slow thread's `truncate` would cut off what a quick one has added.
        os::without_signals(|| {
            let deadline = wire::nanos() + GROWING_NANOS;
            while channel.growing().swap(1, Acquire) != 0 && wire::nanos() < deadline {
                os::nap();
            }
            let path = self.path.as_c_str();
            if fs::lstat(path).is_ok_and(|file| (file.st_size as u64) < bytes) {
                // SAFETY: the path is a C string, and the file only grows.
                let refusal = -unsafe { arch::truncate(path.as_ptr() as usize, bytes) } as i32;
                // A seccomp filter that the process inherited has let it make the file this way.
                if [libc::EPERM, libc::ENOSYS].contains(&refusal) {
                    let _ =
                        os::open(path, OFlags::RDWR).and_then(|file| fs::ftruncate(file, bytes));
                }
            }
            channel.growing().store(0, Release);
        });
    }

    /// Takes older chunks out of the host's resident memory, now that `newest` is in use.
    pub(super) fn let_go(&self, channel: &Channel, newest: ChunkId) {
        let first = newest.0.checked_sub(2 * RUN).filter(|first| first.is_multiple_of(RUN));
        if let Some(words) = first.and_then(|first| channel.chunk_words(ChunkId(first))) {
            let (start, bytes) = (words.as_ptr().cast_mut().cast(), RUN as usize * PAGE);
            // SAFETY: a run lies within one part, and a shared mapping keeps its content.
            let _ = unsafe { mm::madvise(start, bytes, Advice::LinuxDontNeed) };
        }
    }

    /// Unmaps the first part's chunks from `first` on.
    ///
    /// # Safety
    /// They are used no more, and the pool is not [disowned](Self::disown) again.
    pub(super) unsafe fn unmap_from(&self, first: ChunkId) {
        let kept = (1 + first.0 as usize) * PAGE_WORDS;
        if let Some(rest) = self.part(0).and_then(|words| words.get(kept..)) {
            // SAFETY: the caller's promise.
            unsafe { os::unmap(rest.as_ptr().cast(), size_of_val(rest)) };
        }
    }

    /// Lets go of the file. If a hook `may_still_write`, it gets private memory to write to.
    ///
    /// # Safety
    /// Unless one may, the pool and its channels are used no more.
    pub(super) unsafe fn disown(&self, may_still_write: bool) {
        for (index, part) in self.parts.iter().enumerate() {
            let (start, bytes) = (part.load(Relaxed), self.part_words(index) * 8);
            // SAFETY: the mapping is this pool's own. Whoever still uses it finds zeros there.
            unsafe {
                if start.is_null() {
                    return;
                } else if may_still_write {
                    os::replace_with_zeros(start.cast(), bytes);
                } else if index == 0 {
                    // A hook that a signal handler has interrupted may be about to read the switches.
                    os::replace_with_zeros(start.cast(), PAGE);
                    os::unmap(start.cast::<u8>().add(PAGE), bytes - PAGE);
                } else {
                    os::unmap(start.cast(), bytes);
                }
            }
        }
    }
}

impl Annex for Pool {
    fn chunk(&self, id: ChunkId) -> Option<&[AtomicU64]> {
        let index = (id.0 / FIRST_PART).checked_ilog2().map_or(0, |log| log as usize + 1);
        let page = 1 + id.0 as usize - self.span(index).start;
        self.part(index)?.get(page * PAGE_WORDS..)?.get(..PAGE_WORDS)
    }
}

/// Maps `words` of the file that is mapped at `page`, from there on (see `mremap(2)`).
fn map_from(page: *const AtomicU64, words: usize) -> Option<*mut AtomicU64> {
    // SAFETY: with an old size of 0 the old mapping stays, and the kernel chooses the new address.
    let new = unsafe { mm::mremap(page.cast_mut().cast(), 0, words * 8, MremapFlags::MAYMOVE) };
    Some(new.ok()?.cast())
}
