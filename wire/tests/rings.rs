//! Property tests of whole channels: round trips, order, and scribbled memory.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use dripline_wire::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

struct World {
    words: Vec<AtomicU64>,
    page: Vec<AtomicU64>,
    geometry: Geometry,
    fresh: AtomicU32,
}

impl World {
    fn new(chunks: u32, chunk_words: u32, clock: ClockKind) -> Self {
        let geometry = Geometry { chunks, chunk_words };
        let zeros = |count| Vec::from_iter((0..count).map(|_| AtomicU64::new(0)));
        let page = zeros(Session::WORDS);
        Session::create(&page, Settings { clock, check_stacks: false }).unwrap();
        Self { words: zeros(geometry.words()), page, geometry, fresh: AtomicU32::new(0) }
    }

    fn channel(&self) -> Channel<'_> {
        Channel::new(&self.words, self.geometry).unwrap()
    }

    fn writer(&self, ring: usize) -> Writer<'_> {
        Writer::open(self.channel(), RingId(ring as u32), self).unwrap()
    }
}

impl Clock for World {
    fn now(&self) -> Ticks {
        Session::join(&self.page).unwrap().clock().now()
    }
}

impl Supply for World {
    fn chunk(&self) -> Option<ChunkId> {
        loop {
            let fresh = |next| (next < self.geometry.chunks).then_some(next + 1);
            let chunk = self.channel().take_returned();
            match chunk.or_else(|| self.fresh.fetch_update(SeqCst, SeqCst, fresh).ok().map(ChunkId))
            {
                None => self.channel().wait_for_chunks(std::time::Duration::from_secs(1)),
                chunk => return chunk,
            }
        }
    }
}

struct Each<F>(F);

impl<F: FnMut(RingId, Record)> Sink for Each<F> {
    fn record(&mut self, ring: RingId, _: Ticks, record: Record) -> Result<(), Corrupt> {
        self.0(ring, record);
        Ok(())
    }
}

/// The numbers and the text that one record is made from.
type Recipe = (u8, u64, u64, u32, Vec<u8>);

fn recipe() -> impl Strategy<Value = Recipe> {
    let number = || prop_oneof![0..1u64 << 20, 0..1u64 << 47, any::<u64>()];
    (0..12u8, number(), number(), any::<u32>(), vec(any::<u8>(), 0..400))
}

fn record((kind, a, b, c, text): &Recipe) -> Record<'_> {
    let (address, bytes, stack) = (Address(*a), Bytes(*b), StackId(*c));
    let family = [Family::Malloc, Family::Realloc, Family::New, Family::NewArray][*c as usize % 4];
    match kind {
        0 => Record::Alloc { address, bytes, stack, family },
        1 => Record::Free { address, family },
        2 => Record::Keep { address },
        3 => Record::Track { resource: text, address, bytes, stack },
        4 => Record::Untrack { resource: text, address },
        5 => Record::Frame { id: stack, parent: StackId(*b as u32), pc: Pc(*a) },
        6 => Record::Thread { tid: *c },
        7 => Record::Fork { serial: *a },
        8 => Record::Command(text),
        9 => Record::Load(Module {
            start: address,
            end: Address(*b),
            bias: a ^ b,
            is_dripline: c % 2 == 0,
            inode: !a,
            build_id_len: *c as u8,
            build_id_and_path: text,
        }),
        10 => Record::Unload { start: address },
        _ => Record::Witness { stack, addresses: text },
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each step is a burst on one ring, long enough to take the turn, and perhaps a round.
    #[test]
    fn records_of_any_length_arrive_whole_and_in_the_order_written(
        chunk_words in Geometry::MIN_CHUNK_WORDS..80,
        steps in vec((0..4usize, recipe(), 1..40usize, any::<bool>()), 1..20),
    ) {
        let world = World::new(16_000, chunk_words, ClockKind::Monotonic);
        let mut writers = Vec::from_iter((0..4).map(|ring| world.writer(ring)));
        let mut expected = steps
            .iter()
            .flat_map(|(ring, recipe, count, _)| vec![(RingId(*ring as u32), record(recipe)); *count]);
        let mut sink = Each(|ring, record: Record| assert_eq!(Some((ring, record)), expected.next()));
        let mut merger = Merger::default();
        for (ring, recipe, count, round) in &steps {
            for _ in 0..*count {
                writers[*ring].write(record(recipe), &world).unwrap();
            }
            if *round {
                merger.round(&world.channel(), &world, &mut sink).unwrap();
            }
        }
        merger.round(&world.channel(), &world, &mut sink).unwrap();
        prop_assert_eq!(expected.next(), None);
    }

    #[test]
    fn scribbles_never_make_the_reader_panic_or_run_on(
        recipes in vec((0..3usize, recipe()), 1..30),
        scribbles in vec((any::<prop::sample::Index>(), prop_oneof![0..40u64, any::<u64>()], 0..33u32), 1..40),
    ) {
        let world = World::new(400, 16, ClockKind::Monotonic);
        let mut writers = Vec::from_iter((0..3).map(|ring| world.writer(ring)));
        for (ring, recipe) in &recipes {
            writers[*ring].write(record(recipe), &world).unwrap();
        }
        let used = Geometry { chunks: world.fresh.load(SeqCst), ..world.geometry }.words();
        for (place, value, shift) in scribbles {
            world.words[place.index(used)].fetch_xor(value << shift, SeqCst);
        }
        let mut delivered = 0;
        let _ = Merger::default().round(&world.channel(), &world, &mut Each(|_, _: Record| delivered += 1));
        prop_assert!(delivered <= used);
    }
}

#[test]
fn a_stamp_far_in_the_future_is_corrupt_rather_than_awaited() {
    let world = World::new(4, 16, ClockKind::Monotonic);
    world.writer(0).write(Record::Fork { serial: 1 }, &world).unwrap();
    world.words[Geometry::CONTROL_WORDS + 3].fetch_or(1 << 63, SeqCst);
    let result = Merger::default().round(&world.channel(), &world, &mut Each(|_, _: Record| {}));
    assert_eq!(result, Err(Corrupt("a stamp in the future")));
}

#[test]
fn a_header_that_claims_more_memory_than_there_is_is_refused() {
    let world = World::new(4, 16, ClockKind::Monotonic);
    let identity = Identity { pid: 7, forked_from: Some((Ticks(3), 4)), ..Identity::default() };
    world.channel().initialise(identity);
    assert_eq!(Channel::header(&world.words), Some((world.geometry, identity)));
    assert_eq!(Channel::header(&world.words[..world.words.len() - 1]), None);
}

/// Real threads count under one lock, through a pool so small that they must wait for chunks.
#[test]
fn events_of_real_threads_arrive_in_the_order_of_their_lock() {
    const EVENTS: u64 = 400_000;
    let source =
        std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    for clock in
        [ClockKind::Monotonic, ClockKind::for_clocksource(source.unwrap_or_default().trim())]
    {
        let world = World::new(40, 64, clock);
        let (counter, done) = (Mutex::new(0), AtomicBool::new(false));
        let mut seen = Vec::new();
        std::thread::scope(|scope| {
            for ring in 0..4 {
                let (world, counter, done) = (&world, &counter, &done);
                scope.spawn(move || {
                    let mut writer = world.writer(ring);
                    loop {
                        let mut next = counter.lock().unwrap();
                        if *next == EVENTS {
                            return done.store(true, SeqCst);
                        }
                        let record =
                            Record::Free { address: Address(*next), family: Family::Malloc };
                        writer.write(record, world).unwrap();
                        *next += 1;
                    }
                });
            }
            let mut merger = Merger::default();
            let mut sink = Each(|_, record: Record| match record {
                Record::Free { address, .. } => seen.push(address.0),
                other => panic!("nobody wrote {other:?}"),
            });
            let mut last = false;
            while !last {
                last = done.load(SeqCst);
                merger.round(&world.channel(), &world, &mut sink).unwrap();
                world.channel().wake_writers();
            }
        });
        assert!(seen.into_iter().eq(0..EVENTS), "out of order with {clock:?}");
    }
}
