//! Packs a ledger for a capture: its past, and its live resources with their verdicts.

use std::mem::take;

use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;
use wire::Ticks;

use super::verdicts::Verdicts;
use crate::capture::{
    Block, Fate, Freed, Kind, Micros, Origin, Process, Resource, Sampling, Snapshot,
};
use crate::ledger::{Attributes, Book, Dead, Ledger, Live};
use crate::scan::Class;

const BLOCKS_PER_BREATH: usize = 1 << 16;

/// A ledger's last moment, and how its ticks become times.
pub(crate) struct Closing<'a> {
    pub(crate) end: Ticks,
    pub(crate) time: &'a dyn Fn(Ticks) -> Micros,
}

impl Closing<'_> {
    /// Fills in what `process` has from its ledger. Its stacks are still those of the run's tree.
    #[cfg(test)]
    pub(crate) fn pack_unscanned(&self, ledger: Ledger, process: &mut Process) {
        self.pack(ledger, None, process, || {});
    }

    /// The same with the heap's verdicts. Calls `breathe` every few milliseconds.
    pub(super) fn pack(
        &self,
        mut ledger: Ledger,
        mut verdicts: Option<&Verdicts>,
        process: &mut Process,
        mut breathe: impl FnMut(),
    ) {
        let snapshots = ledger.snapshots().to_vec();
        process.threads = ledger.threads.iter().copied().collect();
        process.sampling = ledger.heap.scale.map(|scale| Sampling {
            interval: scale.interval,
            since: scale.is_drawn_here.then(|| (self.time)(scale.since)),
        });
        let (tensors, buffers) = (take(&mut ledger.tensors), take(&mut ledger.buffers));
        let devices = take(&mut ledger.devices);
        let attributes = Attributes { tensors: &tensors, buffers: &buffers, devices: &devices };
        // Only the first book, the heap's, has verdicts.
        let pack = |book| pack(book, (verdicts.take(), attributes), &snapshots, self, &mut breathe);
        process.resources = ledger.into_books().map(pack).collect();
        let timed = |Snapshot { number, name, at, is_periodic }| Snapshot {
            number,
            name,
            at: (self.time)(at),
            is_periodic,
        };
        process.snapshots = snapshots.into_iter().map(timed).collect();
    }
}

fn pack(
    book: Book,
    (verdicts, attributes): (Option<&Verdicts>, Attributes),
    snapshots: &[Snapshot<Ticks>],
    &Closing { end, time }: &Closing,
    breathe: &mut impl FnMut(),
) -> Resource {
    let (name, totals, cleaned) = (book.name.clone(), book.totals, book.cleaned.sums());
    let (freed, scale) = (pack_freed(&book, attributes, time), book.scale);
    let (past, marks, live) = book.close(end, snapshots.iter().map(|snapshot| snapshot.at), time);
    let mut classes = IndexSet::<_, DefaultHashBuilder>::default();
    let mut details = IndexSet::<_, DefaultHashBuilder>::default();
    let live = live.zip(1..).map(|(live, count): (_, usize)| {
        if count.is_multiple_of(BLOCKS_PER_BREATH) {
            breathe();
        }
        let unscanned = Class::plain(live.stack, Kind::Unscanned);
        let class = verdicts.map_or(unscanned, |verdicts| verdicts.class_of(live));
        let (address, detail) = attributes.of(&name, live, true).unwrap_or((live.address, None));
        let detail = detail.map(|it| details.insert_full(it).0 as u32);
        let estimate = scale.and_then(|scale| scale.estimate(live)).map(<[i64; 2]>::from);
        Block {
            address,
            bytes: live.bytes,
            born: marks.place(live.born, time(live.born), &past),
            origin: classes.insert_full((class, detail, estimate)).0 as u32,
            thread: Live::tid(live.thread),
        }
    });
    let live = live.collect();
    let origin = |&(class, detail, estimate): &(Class, Option<u32>, Option<[i64; 2]>)| {
        let holder = class.holder.map(|stack| Class::plain(stack, Kind::Definite));
        Origin {
            stack: class.stack,
            op: None,
            kind: class.kind,
            holder: holder
                .and_then(|holder| classes.get_index_of(&(holder, None, None)))
                .map(|index| index as u32),
            chain: verdicts.and_then(|verdicts| verdicts.chain_of(class)),
            tie: class.tie,
            detail: detail.map(|index| details[index as usize].clone().into()),
            stands_for: estimate.map(Into::into),
        }
    };
    let origins = classes.iter().map(origin).collect();
    Resource { name, totals, live, origins, past: Some(past), cleaned, hooks: None, freed }
}

fn pack_freed(book: &Book, attributes: Attributes, time: &dyn Fn(Ticks) -> Micros) -> Freed {
    let mut fates = IndexSet::<_, DefaultHashBuilder>::default();
    let listed = book.freed().filter(|dead| book.is_own(dead.live));
    let blocks = Vec::from_iter(listed.filter_map(|Dead { live, died, freer }| {
        let (address, detail) = attributes.of(&book.name, live, false)?;
        let fate = Fate { stack: live.stack, op: None, freer, detail: detail.map(Box::new) };
        let (origin, thread) = (fates.insert_full(fate).0 as u32, Live::tid(live.thread));
        Some((
            Block { address, bytes: live.bytes, born: time(live.born), origin, thread },
            time(died),
        ))
    }));
    Freed::new(fates.into_iter().collect(), &blocks)
}
