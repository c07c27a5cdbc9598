//! The resources that a cleaner or a finalizer has released, by the stack that made them.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use wire::{Address, Bytes, Ticks};

use super::{Ledger, Live};
use crate::capture::{self, Stack};

#[derive(Clone, Default)]
pub(crate) struct Cleaned(HashMap<Stack, [Overlap; 2]>);

/// The most that some lives have weighed at once, given in the order of their ends.
///
/// A life takes over the room of those that ended last before it began, and only what it lacks
/// then adds to the peak. So the room that is kept is never more than the peak.
#[derive(Clone, Default)]
struct Overlap {
    /// By the time since when it has been free.
    room: BTreeMap<Ticks, u64>,
    peak: u64,
    total: u64,
}

impl Overlap {
    fn add(&mut self, born: Ticks, died: Ticks, weight: u64) {
        let mut lacking = weight;
        while lacking > 0
            && let Some((&since, free)) = self.room.range_mut(..born).next_back()
        {
            let taken = lacking.min(*free);
            (*free, lacking) = (*free - taken, lacking - taken);
            if *free == 0 {
                self.room.remove(&since);
            }
        }
        if weight > 0 {
            let free = self.room.entry(died).or_default();
            *free = free.saturating_add(weight);
        }
        self.peak = self.peak.saturating_add(lacking);
        self.total = self.total.saturating_add(weight);
    }
}

impl Cleaned {
    pub(crate) fn sums(&self) -> Vec<capture::Cleaned> {
        let mut all =
            Vec::from_iter(self.0.iter().map(|(&stack, [blocks, bytes])| capture::Cleaned {
                stack,
                op: None,
                blocks: blocks.total,
                bytes: Bytes(bytes.total),
                peak_blocks: blocks.peak,
                peak_bytes: Bytes(bytes.peak),
            }));
        all.sort_unstable_by_key(|sum| sum.stack.0);
        all
    }
}

impl Ledger {
    /// A cleaner on `thread` is about to release what is at `address`. What it has made itself is
    /// only its own work. A handle may have the address of the block that it lies in, and goes first.
    pub(crate) fn clean(&mut self, address: Address, thread: u32) {
        if !self.is_closable(address) {
            return;
        }
        let mut books = self.others.iter_mut().chain([&mut self.heap, &mut self.mappings.book]);
        let found = books.find_map(|book| Some((book.table.get(address)?, book)));
        let Some((live, book)) = found else { return };
        if book.is_own(live) && !live.is_ignored() && Live::tid(live.thread) != Live::tid(thread) {
            let (died, estimate) = (book.newest(), book.estimate(live));
            let [blocks, bytes] = book.cleaned.0.entry(live.stack).or_default();
            blocks.add(live.born, died, estimate.map_or(1, |it| it.count()));
            bytes.add(live.born, died, estimate.map_or(live.bytes, |it| it.size()).0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_peak_is_that_of_a_count_at_every_moment() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut overlap, mut alive, longest) = (Overlap::default(), [0; 300], 1 + seed / 2);
            for died in 0..300u64 {
                for _ in 0..random.u8(..3) {
                    let (born, weight) =
                        (died.saturating_sub(random.u64(..longest)), random.u64(..9));
                    overlap.add(Ticks(born), Ticks(died), weight);
                    (born..=died).for_each(|moment| alive[moment as usize] += weight);
                }
            }
            assert_eq!(Some(overlap.peak), alive.into_iter().max(), "seed {seed}");
            assert_eq!(overlap.room.values().sum::<u64>(), overlap.peak);
        }
    }
}
