//! Groups a process's live resources into sites.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::{HashMap, HashSet};
use wire::{Address, Bytes};

use super::site_id::{SiteId, StackKeys};
use crate::capture::{Micros, Resource, Stack};

/// The live resources of one kind that one stack made.
pub(crate) struct Site<'a> {
    pub(crate) id: SiteId,
    pub(crate) resource: &'a str,
    pub(crate) blocks: u64,
    pub(crate) bytes: Bytes,
    /// Its part of the live bytes of its kind, from 0 to 1.
    pub(crate) share: f64,
    /// The oldest, oldest first.
    pub(crate) samples: Vec<Sample>,
    pub(super) stack: Stack,
}

pub(crate) struct Sample {
    pub(crate) address: Address,
    pub(crate) bytes: Bytes,
    pub(crate) age_seconds: f64,
    pub(crate) thread: u32,
}

struct Tally {
    id: SiteId,
    stack: Stack,
    blocks: u64,
    bytes: Bytes,
    oldest: BinaryHeap<(Micros, Address, Bytes, u32)>,
}

/// The sites of `resource`, largest first, with ages as they were at `end`.
pub(super) fn of<'a>(
    resource: &'a Resource,
    end: Micros,
    keys: &StackKeys,
    samples: usize,
) -> Vec<Site<'a>> {
    let (mut tallies, mut indexes) = (Vec::<Tally>::new(), HashMap::new());
    let tally_of = Vec::from_iter(resource.origins.iter().map(|origin| {
        let (stack, id) = (origin.stack, keys.id(origin.stack, &resource.name));
        let index = *indexes.entry(keys.sameness(stack)).or_insert_with(|| {
            tallies.push(Tally {
                id,
                stack,
                blocks: 0,
                bytes: Bytes(0),
                oldest: BinaryHeap::new(),
            });
            tallies.len() - 1
        });
        tallies[index].id = tallies[index].id.min(id);
        index
    }));
    for block in resource.live.iter() {
        let tally = &mut tallies[tally_of[block.origin as usize]];
        tally.blocks += 1;
        tally.bytes += block.bytes;
        let sample = (block.born, block.address, block.bytes, block.thread);
        if tally.oldest.len() < samples {
            tally.oldest.push(sample);
        } else if let Some(mut youngest) =
            tally.oldest.peek_mut().filter(|youngest| sample < **youngest)
        {
            *youngest = sample;
        }
    }

    // Calls through a pointer have no number, so two sites can come to one id.
    tallies.sort_unstable_by_key(|tally| {
        (Reverse((tally.bytes, tally.blocks)), tally.id, keys.sameness(tally.stack))
    });
    let mut taken = HashSet::new();
    let site = |Tally { mut id, stack, blocks, bytes, oldest }| {
        while !taken.insert(id) {
            id = id.next();
        }
        let sample = |(born, address, bytes, thread)| Sample {
            address,
            bytes,
            age_seconds: end.seconds_since(born),
            thread,
        };
        let samples = oldest.into_sorted_vec().into_iter().map(sample).collect();
        let share = bytes.0 as f64 / resource.totals.live_bytes.0.max(1) as f64;
        Site { id, resource: &resource.name, blocks, bytes, share, samples, stack }
    };
    tallies.into_iter().map(site).collect()
}
