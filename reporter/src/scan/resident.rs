//! Finds the pages that a process has written to: those in memory or swap that are no clean copy of
//! a file. See the kernel's `admin-guide/mm/pagemap.rst`.

use std::cell::{Cell, OnceCell};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use hashbrown::HashSet;

use super::Files;
use super::maps::Area;
use super::memory::read_text;
use super::ranges::{PAGE, overlap, pages};

/// Up to here, reading a range costs less than asking about it.
const SMALL: u64 = 4 * PAGE;
/// A shared page can keep its content while no page table has it. But to read one makes it exist.
const SMALL_SHARED: u64 = 16 << 20;
/// From here on, a list with an entry for each page is worth avoiding.
const VAST: u64 = 256 << 20;

pub(super) struct Residence<'a> {
    files: &'a Files,
    has_scan: Cell<bool>,
    /// The starts of the areas that have no page at all.
    empty: OnceCell<HashSet<u64>>,
}

impl<'a> Residence<'a> {
    pub(super) fn new(files: &'a Files) -> Self {
        Self { files, has_scan: true.into(), empty: OnceCell::new() }
    }

    /// The parts of `range`, which lies in `area`, that are worth reading.
    pub(super) fn written(&self, range: Range<u64>, area: &Area) -> io::Result<Vec<Range<u64>>> {
        let (bytes, pagemap) = (range.end.saturating_sub(range.start), self.files.pagemap.as_ref());
        if bytes <= (if area.is_shared { SMALL_SHARED } else { SMALL }) && area.is_writable {
            return Ok(Vec::from_iter((bytes > 0).then_some(range)));
        }
        let wanted = Wanted { of_files: area.is_shared, swapped: true };
        let scanned = pagemap.filter(|_| self.has_scan.get()).and_then(|pagemap| {
            scan(pagemap, pages(&range), wanted).inspect_err(|_| self.has_scan.set(false)).ok()
        });
        let found = match (scanned, pagemap) {
            (Some(found), _) => found,
            _ if bytes >= VAST && self.empty().contains(&area.range.start) => Vec::new(),
            (None, Some(pagemap)) => list(pagemap, pages(&range), wanted)?,
            (None, None) => Vec::from_iter([range.clone()]),
        };
        Ok(found.iter().map(|part| overlap(part, &range)).collect())
    }

    fn empty(&self) -> &HashSet<u64> {
        const COUNTS: [&str; 4] = ["Rss:", "Swap:", "Shared_Hugetlb:", "Private_Hugetlb:"];
        self.empty.get_or_init(|| {
            let text = self.files.smaps.as_ref().and_then(|smaps| read_text(smaps).ok());
            let (mut empty, mut start) = (HashSet::new(), 0);
            for line in text.unwrap_or_default().lines() {
                let mut counts = COUNTS.iter().filter_map(|name| line.strip_prefix(name));
                if let Some(area) = Area::parse(line) {
                    start = area.range.start;
                    empty.insert(start);
                } else if counts.any(|count| count.trim() != "0 kB") {
                    empty.remove(&start);
                }
            }
            empty
        })
    }
}

/// The pages of `range` that are in memory, with or without those of files and shared memory. The
/// process may be running, so it asks in pieces: the kernel holds the lock on its mappings for each.
pub(crate) fn present(
    pagemap: &File,
    range: Range<u64>,
    of_files: bool,
) -> io::Result<Vec<Range<u64>>> {
    const PIECE: u64 = 128 << 20;
    /// The list of a larger range would take more than a tenth of a second.
    const MOST_LISTED: u64 = 64 << 30;
    let (wanted, mut found) = (Wanted { of_files, swapped: false }, Vec::new());
    for start in range.clone().step_by(PIECE as usize) {
        match scan(pagemap, start..range.end.min(start.saturating_add(PIECE)), wanted) {
            Ok(parts) => parts.into_iter().for_each(|part| add(&mut found, part)),
            // That takes the lock for one page table at a time.
            Err(_) if range.end - range.start <= MOST_LISTED => {
                return list(pagemap, range, wanted);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(found)
}

/// Whether the page at `address` is a guard that `madvise` has put there. Linux tells from 6.15 on.
pub(crate) fn is_guard(pagemap: &File, address: u64) -> bool {
    const GUARD: u64 = 1 << 58;
    let mut entry = [0; 8];
    pagemap.read_exact_at(&mut entry, address / PAGE * 8).is_ok()
        && u64::from_ne_bytes(entry) & GUARD != 0
}

/// Which pages count, beside the process's own that are in memory.
#[derive(Clone, Copy)]
struct Wanted {
    of_files: bool,
    swapped: bool,
}

fn add(found: &mut Vec<Range<u64>>, part: Range<u64>) {
    match found.last_mut() {
        Some(last) if part.start <= last.end => last.end = last.end.max(part.end),
        _ => found.push(part),
    }
}

/// By `PAGEMAP_SCAN`, from Linux 6.7 on. It steps over what has no page table.
fn scan(pagemap: &File, mut range: Range<u64>, wanted: Wanted) -> io::Result<Vec<Range<u64>>> {
    const PAGEMAP_SCAN: libc::Ioctl = 0xc060_6610;
    const FILE: u64 = 1 << 2;
    const PRESENT: u64 = 1 << 3;
    const SWAPPED: u64 = 1 << 4;
    const ZERO_PAGE: u64 = 1 << 5;
    #[derive(Default)]
    #[repr(C)]
    struct Question {
        size: u64,
        flags: u64,
        start: u64,
        end: u64,
        walk_end: u64,
        answers: u64,
        room: u64,
        most_pages: u64,
        inverted: u64,
        all_of: u64,
        any_of: u64,
        returned: u64,
    }

    let unwanted = if wanted.of_files { ZERO_PAGE } else { ZERO_PAGE | FILE };
    let (mut found, mut answers) = (Vec::new(), [[0u64; 3]; 256]);
    while !range.is_empty() {
        let mut question = Question {
            size: size_of::<Question>() as u64,
            start: range.start,
            end: range.end,
            answers: answers.as_mut_ptr() as u64,
            room: answers.len() as u64,
            inverted: unwanted,
            all_of: unwanted,
            any_of: if wanted.swapped { PRESENT | SWAPPED } else { PRESENT },
            ..Question::default()
        };
        // SAFETY: the kernel writes to `question`, and to no more of `answers` than there is room for.
        let count = unsafe { libc::ioctl(pagemap.as_raw_fd(), PAGEMAP_SCAN, &raw mut question) };
        let count = usize::try_from(count).map_err(|_| io::Error::last_os_error())?;
        answers[..count].iter().for_each(|&[start, end, _]| add(&mut found, start..end));
        range.start = if count < answers.len() { range.end } else { answers[count - 1][1] };
    }
    Ok(found)
}

/// From the file's content, which has a word for each page.
fn list(pagemap: &File, range: Range<u64>, wanted: Wanted) -> io::Result<Vec<Range<u64>>> {
    const PAGES: u64 = 16 << 10;
    const FILE: u64 = 1 << 61;
    const SWAPPED: u64 = 1 << 62;
    const PRESENT: u64 = 1 << 63;
    let any_of = if wanted.swapped { PRESENT | SWAPPED } else { PRESENT };
    let (mut found, mut entries) = (Vec::new(), Vec::<u64>::new());
    for start in range.clone().step_by((PAGES * PAGE) as usize) {
        entries.resize(((range.end - start) / PAGE).min(PAGES) as usize, 0);
        pagemap.read_exact_at(bytemuck::cast_slice_mut(&mut entries), start / PAGE * 8)?;
        for (page, entry) in (start..).step_by(PAGE as usize).zip(&entries) {
            if entry & any_of != 0 && (wanted.of_files || entry & FILE == 0) {
                add(&mut found, page..page + PAGE);
            }
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use memmap2::{Advice, MmapMut};

    use super::*;

    #[test]
    fn the_old_way_and_the_new_find_just_the_written_pages() {
        let mut mapping = MmapMut::map_anon(2000 * PAGE as usize).unwrap();
        let _ = mapping.advise(Advice::NoHugePage);
        let start = mapping.as_ptr() as u64;
        // More than one answer holds.
        let written = Vec::from_iter(
            (0..600).map(|run| start + run * 3 * PAGE..start + (run * 3 + 1) * PAGE),
        );
        written.iter().for_each(|page| mapping[(page.start - start) as usize] = 1);

        let files = Files::open(std::process::id(), std::process::id()).unwrap();
        let area =
            Area::parse(&format!("{start:x}-{:x} rw-p 0 00:00 0", start + 2000 * PAGE)).unwrap();
        for has_scan in [true, false] {
            let residence = Residence { has_scan: has_scan.into(), ..Residence::new(&files) };
            assert_eq!(residence.written(area.range.clone(), &area).unwrap(), written);
        }
    }
}
