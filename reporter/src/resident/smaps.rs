//! A process's mappings with what is resident of each (`proc_pid_smaps(5)`), and whose they are by
//! their name, rights and neighbours alone.

use std::fs::File;
use std::io::{self, BufRead};
use std::ops::Range;

use super::target::kilobytes;
use crate::capture::{Allocator, Part};
use crate::scan::maps::Area;
use crate::scan::resident::{is_guard, present};
use crate::text::file_name;

/// glibc's further arenas have heaps of this size and alignment, or with huge pages of the smaller.
const ARENA: u64 = 64 << 20;
const HUGE_ARENA: u64 = 8 << 20;
/// No stack has a larger guard below it.
const GUARD: u64 = 1 << 20;
/// Where the flags are not known, a larger region is taken for no stack and no module's globals.
const LARGEST_STACK: u64 = 64 << 20;

pub(super) struct Region {
    pub(super) area: Area,
    pub(super) resident: u64,
    /// Of that, what is no page of a file or of shared memory.
    pub(super) anonymous: u64,
    /// Mapped with `MAP_NORESERVE`, as allocators do, and as libc does for no stack.
    is_unreserved: bool,
    /// It has the mark that `MAP_STACK` leaves since Linux 6.7, or a guard inside it.
    is_like_stack: bool,
}

pub(super) fn parse(mut text: impl BufRead) -> io::Result<Vec<Region>> {
    let (mut regions, mut line) = (Vec::<Region>::new(), Vec::new());
    while text.read_until(b'\n', &mut line)? > 0 {
        let bytes = |rest| str::from_utf8(rest).ok().and_then(kilobytes).unwrap_or(0);
        match (line.trim_ascii_end(), regions.last_mut()) {
            ([b'R', b's', b's', b':', rest @ ..], Some(last)) => last.resident = bytes(rest),
            (line @ [b'A'..=b'Z', ..], Some(last)) => {
                if let Some(rest) = line.strip_prefix(b"Anonymous:") {
                    last.anonymous = bytes(rest).min(last.resident);
                } else if let Some(flags) = line.strip_prefix(b"VmFlags:") {
                    let has = |flag: &[u8]| flags.split(|&byte| byte == b' ').any(|f| f == flag);
                    (last.is_unreserved, last.is_like_stack) =
                        (has(b"nr"), has(b"nh") || has(b"gu"));
                }
            }
            (line, _) => {
                if let Some(area) = Area::parse(&String::from_utf8_lossy(line)) {
                    // One that grew while the file was read comes a second time.
                    while regions.pop_if(|last| last.area.range.end > area.range.start).is_some() {}
                    let (resident, anonymous, is_unreserved, is_like_stack) = Default::default();
                    regions.push(Region {
                        area,
                        resident,
                        anonymous,
                        is_unreserved,
                        is_like_stack,
                    });
                }
            }
        }
        line.clear();
    }
    Ok(regions)
}

/// The same from `maps` and `pagemap`. That is slower and tells no flags, but the process has to
/// wait only for a piece at a time, while `smaps` holds it up for a whole region.
pub(super) fn count(maps: impl BufRead, pagemap: &File) -> io::Result<Vec<Region>> {
    let mut regions = parse(maps)?;
    for region in regions.iter_mut().filter(|region| !region.is_closed()) {
        let range = region.area.range.clone();
        let count = |of_files| present(pagemap, range.clone(), of_files).map(|runs| bytes(&runs));
        // That page is the kernel's, and has no entry.
        if region.area.name != "[vsyscall]" {
            region.resident = count(true)?;
        }
        if region.is_file() && region.resident > 0 && !region.area.is_shared {
            region.anonymous = count(false)?.min(region.resident);
        }
        region.is_like_stack = region.area.is_plain() && is_guard(pagemap, range.start);
        region.is_unreserved = region.bytes() > LARGEST_STACK;
    }
    Ok(regions)
}

pub(super) fn bytes(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

/// The allocator that is loaded, if there is another than libc's.
pub(super) fn allocator(regions: &[Region]) -> Allocator {
    let known = [
        ("libjemalloc", Allocator::Jemalloc),
        ("libtcmalloc", Allocator::Tcmalloc),
        ("libmimalloc", Allocator::Mimalloc),
    ];
    let of = |region: &Region| known.iter().find(|(name, _)| region.file().starts_with(name));
    regions.iter().find_map(of).map_or(Allocator::Glibc, |&(_, allocator)| allocator)
}

impl Region {
    pub(super) fn bytes(&self) -> u64 {
        self.area.range.end.saturating_sub(self.area.range.start)
    }

    fn file(&self) -> &str {
        file_name(self.area.name.trim_end_matches(" (deleted)"))
    }

    /// Whether its pages are copies of a file's, which the kernel may drop.
    pub(super) fn is_file(&self) -> bool {
        let memory = ["/dev/", "/memfd:", "/SYSV", "/anon_hugepage", "[anon_shmem:"];
        self.area.inode != 0 && !memory.iter().any(|start| self.area.name.starts_with(start))
    }

    /// ZGC keeps its heap in a file of its own.
    pub(super) fn is_java_heap(&self) -> bool {
        self.area.name.starts_with("/memfd:java_heap")
    }

    fn is_driplines(&self) -> bool {
        let Area { is_readable, is_writable, is_shared, inode, .. } = self.area;
        let is_rings = is_shared && self.file().ends_with(wire::folder::CHANNEL_SUFFIX);
        (is_writable && !is_readable && inode == 0)
            || is_rings
            || self.file().starts_with("libdripline")
    }

    fn is_closed(&self) -> bool {
        self.area.inode == 0 && !self.area.is_readable && !self.area.is_writable
    }
}

/// Whose the region at `index` is, but for what the ledger claims of it.
pub(super) fn owner(regions: &[Region], index: usize, allocator: Allocator) -> Part {
    let (region, range) = (&regions[index], &regions[index].area.range);
    let below = regions[..index].last().filter(|below| below.area.range.end == range.start);
    let above = regions.get(index + 1).filter(|above| above.area.range.start == range.end);
    let is_arena = |alignment| {
        let reserved = above.filter(|above| above.is_closed()).unwrap_or(region).area.range.end;
        range.start.is_multiple_of(alignment) && reserved.is_multiple_of(alignment)
    };
    let has_guard = below.is_some_and(|below| below.is_closed() && below.bytes() <= GUARD);
    // A module's zeroed globals follow its other ones.
    let module = below.filter(|below| {
        below.is_file() && below.area.is_writable && !below.area.is_shared && !region.is_unreserved
    });
    match region.area.name.as_str() {
        _ if region.is_driplines() => Part::Dripline,
        _ if region.is_java_heap() => Part::JavaHeap,
        "[heap]" => Part::Allocator,
        "[stack]" => Part::Stacks,
        "[vdso]" => Part::Files,
        _ if !region.area.is_plain() => Part::Other,
        _ if is_arena(ARENA) || (region.is_unreserved && is_arena(HUGE_ARENA)) => Part::Allocator,
        _ if !region.is_unreserved && (has_guard || region.is_like_stack) => Part::Stacks,
        _ if module.is_some_and(Region::is_driplines) => Part::Dripline,
        _ if module.is_some() => Part::Other,
        _ if allocator != Allocator::Glibc => Part::Allocator,
        _ => Part::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regions_are_told_by_their_names_rights_and_neighbours() {
        use Part::*;
        let lines = [
            ("1000-2000 rw-p 00001000 fe:00 7    /bin/a b", "", Other, Other),
            ("2000-3000 rw-p 00000000 00:00 0", "", Other, Other),
            ("5000-6000 rw-p 00000000 00:00 0    [heap]", "", Allocator, Allocator),
            ("4000000-4021000 rw-p 00000000 00:00 0", "nr", Allocator, Allocator),
            ("4021000-8000000 ---p 00000000 00:00 0", "nr", Other, Other),
            ("8000000-8001000 ---p 00000000 00:00 0", "", Other, Other),
            ("8001000-8801000 rw-p 00000000 00:00 0", "", Stacks, Stacks),
            ("9000000-9801000 rw-p 00000000 00:00 0", "nh gu", Stacks, Stacks),
            ("a000000-a200000 rw-p 00000000 00:00 0", "nr nh", Other, Allocator),
            ("b000000-b001000 -w-p 00000000 00:00 0", "", Dripline, Dripline),
            (
                "b001000-b002000 rw-s 00000000 00:05 9  /dev/shm/x/1-2.rings (deleted)",
                "",
                Dripline,
                Dripline,
            ),
            (
                "c001000-c002000 rw-s 00000000 00:01 4  /memfd:java_heap (deleted)",
                "",
                JavaHeap,
                JavaHeap,
            ),
        ];
        let text = String::from_iter(lines.iter().map(|(line, flags, ..)| {
            format!("{line}\nRss:    4 kB\nAnonymous:  4 kB\nVmFlags: mr {flags} \n")
        }));
        let regions = parse(text.as_bytes()).unwrap();
        for (index, &(line, _, with_glibc, with_another)) in lines.iter().enumerate() {
            let owners = [super::Allocator::Glibc, super::Allocator::Jemalloc];
            let owners = owners.map(|allocator| owner(&regions, index, allocator));
            assert_eq!(owners, [with_glibc, with_another], "{line}");
        }
    }

    #[test]
    fn a_region_that_is_listed_again_counts_once() {
        let text = "1000-2000 rw-p 0 00:00 0\nRss: 4 kB\n1000-3000 rw-p 0 00:00 0\nRss: 8 kB\n";
        let regions = parse(text.as_bytes()).unwrap();
        assert_eq!(Vec::from_iter(regions.iter().map(|region| region.resident)), [8192]);
    }
}
