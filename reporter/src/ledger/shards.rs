//! Most of a table. A copy shares its memory with the original until either changes it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use wire::{Address, Ticks};

use super::Live;
use super::sizes::Sizes;

/// Neighbouring blocks share a shard, so a run of allocations stays in cache, a resize moves little,
/// and a change after a fork copies little.
const REGION_BITS: u32 = 18;
const SHARDS: usize = 1024;

#[derive(Clone, Default)]
struct Shard {
    live: HashTable<Live>,
    /// After [`Shards::squeeze`] they are here instead, by address, until the next change.
    squeezed: Vec<Live>,
    /// No resource in it was born later.
    newest: Ticks,
    /// Where the first of `live`'s buckets lay at the last insertion. The others lie below it, and the
    /// tags above. That is the crate's own business, so it serves only for hints.
    origin: usize,
}

#[derive(Clone)]
pub(super) struct Shards(Box<[Option<Rc<Shard>>; SHARDS]>, Sizes);

/// The table takes the slot from the low bits and a tag from the high ones. Blocks that are
/// neighbours get neighbouring slots, since programs tend to free them one after the other.
#[inline]
fn hash(Address(address): Address) -> u64 {
    const WITHIN_RUN: u64 = 0x3e0;
    let mix = |value: u64| {
        let product = u128::from(value) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    };
    let within = (address & WITHIN_RUN) >> 5;
    mix(address & !WITHIN_RUN).wrapping_add(within << 57 | within)
}

#[inline]
fn shard_of(address: Address) -> usize {
    ((address.0 >> REGION_BITS).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SHARDS.ilog2()))
        as usize
}

impl Shard {
    /// Left alone, the table would also double when its removals fill it, down to a fifth in use.
    #[cold]
    fn make_room(&mut self) {
        let count = self.len();
        let old =
            std::mem::replace(&mut self.live, HashTable::with_capacity(count + count / 8 + 4));
        for live in old.into_iter().chain(std::mem::take(&mut self.squeezed)) {
            self.live.insert_unique(hash(live.address), live, |live| hash(live.address));
        }
    }

    /// Where the search for `address` begins: its tag, and its bucket.
    #[inline(always)]
    fn home(&self, address: Address) -> [usize; 2] {
        let index = hash(address) as usize & self.live.num_buckets().wrapping_sub(1);
        let tags = self.origin.wrapping_add(size_of::<Live>());
        [tags.wrapping_add(index), self.origin.wrapping_sub(index.wrapping_mul(size_of::<Live>()))]
    }

    fn len(&self) -> usize {
        self.live.len() + self.squeezed.len()
    }

    fn iter(&self) -> impl Iterator<Item = Live> {
        self.live.iter().chain(&self.squeezed).copied()
    }
}

impl Shards {
    pub(super) fn new() -> Self {
        Self(Box::new([const { None }; SHARDS]), Sizes::default())
    }

    pub(super) fn sizes(&self) -> &Sizes {
        &self.1
    }

    /// Returns the resource that had the address before, if any.
    #[inline(always)]
    pub(super) fn insert(&mut self, new: Live) -> Option<Live> {
        let shard = Rc::make_mut(self.0[shard_of(new.address)].get_or_insert_default());
        shard.newest = shard.newest.max(new.born);
        if shard.live.len() == shard.live.capacity() {
            shard.make_room();
        }
        match shard.live.entry(
            hash(new.address),
            |live| live.address == new.address,
            |live| hash(live.address),
        ) {
            Entry::Occupied(mut old) => {
                self.1.remove(*old.get());
                self.1.add(new);
                Some(std::mem::replace(old.get_mut(), new))
            }
            Entry::Vacant(place) => {
                let entry = place.insert(new);
                shard.origin = std::ptr::from_ref(entry.get()).addr()
                    + entry.bucket_index() * size_of::<Live>();
                self.1.add(new);
                None
            }
        }
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, address: Address) -> Option<Live> {
        let shard = Rc::make_mut(self.0[shard_of(address)].as_mut()?);
        if !shard.squeezed.is_empty() {
            shard.make_room();
        }
        let (removed, _) =
            shard.live.find_entry(hash(address), |live| live.address == address).ok()?.remove();
        self.1.remove(removed);
        Some(removed)
    }

    #[inline(never)]
    pub(super) fn expect(&self, addresses: impl Iterator<Item = Address>) {
        for address in addresses {
            if let Some(shard) = &self.0[shard_of(address)] {
                let [tag, bucket] = shard.home(address);
                wire::expect_read(tag);
                wire::expect_read(bucket);
                wire::expect_read(bucket.wrapping_sub(64));
            }
        }
    }

    pub(super) fn get(&self, address: Address) -> Option<Live> {
        let Shard { live, squeezed, .. } = &**self.0[shard_of(address)].as_ref()?;
        let place = || squeezed.binary_search_by_key(&address, |live| live.address).ok();
        live.find(hash(address), |live| live.address == address)
            .or_else(|| squeezed.get(place()?))
            .copied()
    }

    /// Frees the spare room of the shards that are its alone: up to half of their memory.
    pub(super) fn squeeze(&mut self) {
        for shard in self.0.iter_mut().flatten().filter_map(Rc::get_mut) {
            shard.squeezed.reserve_exact(shard.live.len());
            shard.squeezed.extend(std::mem::take(&mut shard.live));
            shard.squeezed.sort_unstable_by_key(|live| live.address);
        }
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().flatten().map(|shard| shard.len()).sum()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Live> {
        self.0.iter().flatten().flat_map(|shard| shard.iter())
    }

    pub(super) fn born_since(&self, since: Ticks) -> impl Iterator<Item = Live> {
        let shards = self.0.iter().flatten().filter(move |shard| shard.newest >= since);
        shards.flat_map(|shard| shard.iter()).filter(move |live| live.born >= since)
    }

    /// Some that include all which start less than a region below `address`.
    pub(super) fn near(&self, address: Address) -> impl Iterator<Item = Live> {
        let shards = [address, Address(address.0.wrapping_sub(1 << REGION_BITS))].map(shard_of);
        shards.into_iter().flat_map(|shard| &self.0[shard]).flat_map(|shard| shard.iter())
    }

    pub(super) fn addresses_in(&self, range: Range<u64>) -> Vec<Address> {
        let regions = range.start >> REGION_BITS..=range.end.saturating_sub(1) >> REGION_BITS;
        let shards = match regions.size_hint().0 {
            ..SHARDS => {
                BTreeSet::from_iter(regions.map(|region| shard_of(Address(region << REGION_BITS))))
            }
            _ => (0..SHARDS).collect(),
        };
        let all =
            shards.into_iter().flat_map(|shard| &self.0[shard]).flat_map(|shard| shard.iter());
        all.map(|live| live.address).filter(|address| range.contains(&address.0)).collect()
    }

    /// The resources born at `since` or later, each shard's by address. Memory is released as it goes.
    pub(super) fn into_born_since(self, since: Ticks) -> impl Iterator<Item = Live> {
        self.0.into_iter().flatten().filter(move |shard| shard.newest >= since).flat_map(
            move |shard| {
                let mut own = Vec::from_iter(shard.iter().filter(|live| live.born >= since));
                own.sort_unstable_by_key(|live| live.address);
                own
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use wire::Bytes;

    use super::*;
    use crate::capture::Stack;

    #[test]
    fn most_resources_lie_where_they_are_expected() {
        let (mut shards, addresses) = (Shards::new(), (1..1000).map(|it| Address(it * 208)));
        for address in addresses.clone() {
            shards.insert(Live {
                address,
                bytes: Bytes(8),
                born: Ticks(1),
                stack: Stack(1),
                thread: 1,
            });
        }
        let shard = shards.0[shard_of(Address(208))].as_ref().unwrap();
        let is_at_home = |&address: &Address| {
            let live = shard.live.find(hash(address), |live| live.address == address).unwrap();
            std::ptr::from_ref(live).addr() == shard.home(address)[1]
        };
        assert!(addresses.filter(is_at_home).count() > 500);
    }
}
