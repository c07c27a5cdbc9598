//! Model tests: loom runs writers and the collector through their interleavings.

use loom::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use loom::thread;

use crate::word::Word;
use crate::*;

const GEOMETRY: Geometry = Geometry { chunks: 6, chunk_words: Geometry::MIN_CHUNK_WORDS };

struct World {
    words: Vec<Word>,
    time: Word,
    handover: Word,
}

impl World {
    fn new() -> std::sync::Arc<Self> {
        let words = (0..GEOMETRY.words()).map(|_| Word::new(0)).collect();
        Self { words, time: Word::new(1), handover: Word::new(0) }.into()
    }

    fn channel(&self) -> Channel<'_> {
        Channel::new(&self.words, GEOMETRY).unwrap()
    }

    fn write(&self, writer: &mut Writer, number: u64) {
        writer
            .write(Record::Free { address: Address(number), family: Family::Malloc }, self)
            .unwrap();
    }
}

impl Clock for World {
    fn now(&self) -> Ticks {
        Ticks(self.time.fetch_add(1, SeqCst))
    }
}

impl Supply for World {
    fn chunk(&self) -> Option<ChunkId> {
        self.channel().take_returned().or_else(|| self.channel().take_fresh(|_| true).ok())
    }
}

impl Sink for Vec<u64> {
    fn record(&mut self, _: RingId, _: Ticks, record: Record) -> Result<(), Corrupt> {
        let Record::Free { address, .. } = record else { panic!("nobody wrote {record:?}") };
        self.push(address.0);
        Ok(())
    }
}

fn explore(preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(test);
}

/// Runs a round while the threads work, and one after them.
fn collect(world: &World, threads: Vec<thread::JoinHandle<()>>) -> Vec<u64> {
    let (mut merger, mut seen) = (Merger::default(), Vec::new());
    merger.round(&world.channel(), world, &mut seen).unwrap();
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    merger.round(&world.channel(), world, &mut seen).unwrap();
    seen
}

#[test]
fn a_ring_delivers_each_record_once_and_in_order_across_reused_chunks() {
    explore(2, || {
        let world = World::new();
        let shared = world.clone();
        let writer = thread::spawn(move || {
            let mut writer = Writer::open(shared.channel(), RingId(0), &*shared).unwrap();
            (0..16).for_each(|number| shared.write(&mut writer, number));
        });
        assert_eq!(collect(&world, vec![writer]), Vec::from_iter(0..16));
    });
}

/// One thread writes `lead` events, then the cause, and hands over. Another writes an event, which
/// takes the turn, and then the effect if it got the handover.
fn the_cause_comes_first(lead: usize) {
    const CAUSE: u64 = 1;
    const EFFECT: u64 = 2;
    const OTHER: u64 = 3;
    explore(3, move || {
        let world = World::new();
        let (first, second) = (world.clone(), world.clone());
        let giver = thread::spawn(move || {
            let mut writer = Writer::open(first.channel(), RingId(0), &*first).unwrap();
            (0..lead).for_each(|_| first.write(&mut writer, OTHER));
            first.write(&mut writer, CAUSE);
            first.handover.store(1, Release);
        });
        let taker = thread::spawn(move || {
            let mut writer = Writer::open(second.channel(), RingId(1), &*second).unwrap();
            second.write(&mut writer, OTHER);
            let caused = second.handover.load(Acquire) == 1;
            second.write(&mut writer, if caused { EFFECT } else { OTHER });
        });
        let seen = collect(&world, vec![giver, taker]);
        assert_eq!(seen.len(), lead + 3);
        let place = |number| seen.iter().position(|&seen| seen == number);
        assert!(place(EFFECT).is_none() || place(CAUSE) < place(EFFECT), "{seen:?}");
    });
}

#[test]
fn a_cause_comes_first_when_both_threads_take_the_turn_at_once() {
    the_cause_comes_first(0);
}

#[test]
fn a_cause_comes_first_when_it_may_share_an_older_stamp() {
    the_cause_comes_first(1);
}
