//! Reads a process's memory as words.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::Files;
use super::maps::{Area, Maps};
use super::ranges::{PAGE, overlap};
use super::resident::Residence;
use crate::cores;

/// The most bytes in one read.
pub(super) const PIECE: u64 = 128 << 10;

pub(super) struct Memory<'a> {
    file: &'a File,
    pub(super) maps: Maps,
    residence: Residence<'a>,
}

pub(super) fn read_text(mut file: &File) -> io::Result<String> {
    let mut text = Vec::with_capacity(16 << 10);
    file.read_to_end(&mut text)?;
    Ok(String::from_utf8_lossy(&text).into())
}

/// The aligned words that lie wholly in `range`.
pub(super) fn aligned(range: Range<u64>) -> Range<u64> {
    range.start.saturating_add(7) / 8 * 8..range.end / 8 * 8
}

impl<'a> Memory<'a> {
    pub(super) fn new(files: &'a Files) -> io::Result<Self> {
        let maps = Maps(read_text(&files.maps)?.lines().filter_map(Area::parse).collect());
        Ok(Self { file: &files.memory, maps, residence: Residence::new(files) })
    }

    pub(super) fn fill(&self, address: u64, words: &mut [u64]) -> io::Result<()> {
        fill(self.file, address, words)
    }

    pub(super) fn words<const N: usize>(&self, address: u64) -> io::Result<[u64; N]> {
        let mut words = [0; N];
        self.fill(address, &mut words).map(|()| words)
    }

    /// The parts of `range` that the process may have written, none longer than [`PIECE`]. Pages that
    /// it never touched are not even looked at (hazard 27).
    pub(super) fn written(
        &self,
        range: &Range<u64>,
        may_be_protected: bool,
    ) -> io::Result<Vec<Range<u64>>> {
        let mut pieces = Vec::new();
        let is_wanted = |area: &&Area| area.may_hold_pointers() || may_be_protected;
        for area in self.maps.within(range).filter(is_wanted) {
            for part in self.residence.written(aligned(overlap(range, &area.range)), area)? {
                let starts = part.clone().step_by(PIECE as usize);
                pieces.extend(starts.map(|start| start..part.end.min(start + PIECE)));
            }
        }
        Ok(pieces)
    }

    /// Gives `each` the words of those, piece by piece, with the address of the first.
    pub(super) fn each_written(
        &self,
        range: Range<u64>,
        may_be_protected: bool,
        mut each: impl FnMut(u64, &[u64]) -> io::Result<()>,
    ) -> io::Result<()> {
        for piece in self.written(&range, may_be_protected)? {
            with_words(self.file, &piece, |words| each(piece.start, words))??;
        }
        Ok(())
    }

    /// For each piece, the words that `is_wanted` and their addresses. It reads several at once.
    pub(super) fn sift(
        &self,
        pieces: &[Range<u64>],
        is_wanted: impl Fn(u64) -> bool + Sync,
    ) -> Vec<io::Result<Vec<(u64, u64)>>> {
        let file = self.file;
        let sift = |piece: &Range<u64>| {
            with_words(file, piece, |words| {
                let mut found = Vec::new();
                for (index, &word) in words.iter().enumerate() {
                    if is_wanted(word) {
                        found.push((piece.start + 8 * index as u64, word));
                    }
                }
                found
            })
        };
        let is_little = pieces.iter().map(|piece| piece.end - piece.start).sum::<u64>() < 8 * PIECE;
        if is_little { pieces.iter().map(sift).collect() } else { cores::map(pieces, sift) }
    }
}

fn with_words<T>(file: &File, piece: &Range<u64>, job: impl FnOnce(&[u64]) -> T) -> io::Result<T> {
    thread_local! {
        static WORDS: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
    }
    let (mut words, count) = (WORDS.take(), ((piece.end - piece.start) / 8) as usize);
    words.resize(words.len().max(count), 0);
    let result = fill(file, piece.start, &mut words[..count]).map(|()| job(&words[..count]));
    WORDS.set(words);
    result
}

/// Fills `words` from `address` on. A page that cannot be read gives zeros.
fn fill(file: &File, address: u64, words: &mut [u64]) -> io::Result<()> {
    let (bytes, mut done): (&mut [u8], _) = (bytemuck::cast_slice_mut(words), 0);
    while done < bytes.len() {
        let at = address.saturating_add(done as u64);
        done += match file.read_at(&mut bytes[done..], at) {
            Ok(0) => return Err(io::Error::other("it was killed meanwhile")),
            Ok(read) => read,
            Err(error)
                if matches!(
                    error.raw_os_error(),
                    Some(libc::EIO | libc::EFAULT | libc::EINVAL)
                ) =>
            {
                let rest = ((PAGE - at % PAGE) as usize).min(bytes.len() - done);
                bytes[done..done + rest].fill(0);
                rest
            }
            Err(error) => return Err(error),
        };
    }
    Ok(())
}
