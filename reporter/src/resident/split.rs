//! Gives each resident byte to one part.
//!
//! The kernel joins neighbouring mappings that are alike, so one region can hold the program's
//! mapping, a large block and a stack. Only then is it asked about single pages.

use std::fs::File;
use std::io::{self, BufReader};
use std::ops::Range;

use super::Claims;
use super::smaps::{self, Region, bytes};
use super::target::Folder;
use crate::capture::{Allocator, Part};
use crate::scan::ranges::{Set, overlap, pages};
use crate::scan::resident::present;

/// With so much resident, `smaps` could keep the process from changing its mappings for milliseconds.
const LARGE: u64 = 256 << 20;

pub(crate) struct Split {
    /// Bytes, in the order of [`Part::ALL`]. Each is a whole number of KiB.
    pub(crate) parts: [u64; Part::ALL.len()],
    pub(crate) allocator: Allocator,
}

/// What the ledger and the JVM say of the address space. No two of the sets overlap for long.
struct Owners {
    java_heap: Set,
    jvm: Set,
    mappings: Set,
    blocks: Set,
    /// The pages of those blocks.
    around_blocks: Set,
}

pub(super) fn read(
    folder: &Folder,
    claims: Claims,
    java_heap: Range<u64>,
    resident: u64,
) -> io::Result<Split> {
    let text = |name| folder.open(name).map(|file| BufReader::with_capacity(16 << 10, file));
    let pagemap = folder.open("pagemap").ok();
    let counted = pagemap.as_ref().filter(|_| resident >= LARGE);
    let regions = match counted.map(|pagemap| smaps::count(text("maps")?, pagemap)) {
        Some(Ok(regions)) => regions,
        _ => smaps::parse(text("smaps")?)?,
    };
    let allocator = smaps::allocator(&regions);
    let mapped = |part| {
        let of_part = claims.mappings.iter().filter(|(_, other)| *other == part);
        Set::new(of_part.map(|(range, _)| pages(range)).collect())
    };
    let owners = Owners {
        java_heap: Set::new(vec![java_heap]),
        jvm: mapped(Part::Jvm),
        mappings: mapped(Part::Mappings),
        around_blocks: Set::new(claims.large_blocks.iter().map(pages).collect()),
        blocks: Set::new(claims.large_blocks),
    };
    let mut parts = [0; Part::ALL.len()];
    for (index, region) in regions.iter().enumerate().filter(|(_, region)| region.resident > 0) {
        let owner = smaps::owner(&regions, index, allocator);
        owners.divide(region, owner, pagemap.as_ref(), |part, bytes| parts[part as usize] += bytes);
    }
    // Small blocks are taken to be resident as far as the allocator's pages go.
    let heap = parts[Part::LiveBlocks as usize] + parts[Part::Allocator as usize];
    let live = parts[Part::LiveBlocks as usize].saturating_add(claims.small_bytes).min(heap);
    parts[Part::LiveBlocks as usize] = live / 1024 * 1024;
    parts[Part::Allocator as usize] = heap - live / 1024 * 1024;
    Ok(Split { parts, allocator })
}

impl Owners {
    /// Gives out what is resident of `region`, no more and no less.
    fn divide(
        &self,
        region: &Region,
        owner: Part,
        pagemap: Option<&File>,
        mut give: impl FnMut(Part, u64),
    ) {
        let (range, mut left) = (&region.area.range, region.resident);
        if [Part::Dripline, Part::JavaHeap].contains(&owner) && !region.area.is_plain() {
            return give(owner, left);
        }
        if region.is_file() && !self.java_heap.contains(range.start) {
            give(Part::Files, left - region.anonymous);
            left = region.anonymous;
        }
        // Each takes from what those before it have left.
        let sets = [
            (&self.java_heap, Part::JavaHeap),
            (&self.blocks, Part::LiveBlocks),
            (&self.around_blocks, Part::Allocator),
            (&self.jvm, Part::Jvm),
            (&self.mappings, Part::Mappings),
        ];
        let mut claims = sets.into_iter().filter(|(set, _)| set.meets(range)).peekable();
        match claims.peek() {
            None => return give(owner, left),
            Some(&(set, part)) if set.cut_from(range.clone()).is_empty() => {
                return give(part, left);
            }
            Some(_) => {}
        }
        let is_whole = region.resident == region.bytes();
        let found =
            pagemap.filter(|_| !is_whole).and_then(|file| present(file, range.clone(), true).ok());
        // Without a list of its pages, the claims are taken to be resident as far as that can be.
        let mut unclaimed = found.unwrap_or_else(|| vec![range.clone()]);
        for (set, part) in claims {
            let before = bytes(&unclaimed);
            unclaimed =
                unclaimed.iter().flat_map(|run| set.cut_from(overlap(run, range))).collect();
            let taken = (before - bytes(&unclaimed)).min(left);
            give(part, taken);
            left -= taken;
        }
        give(owner, left);
    }
}
