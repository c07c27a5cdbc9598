//! Property tests of whole channels: round trips, order, and scribbled memory.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use dripline_wire::scan::{Parking, Purpose};
use dripline_wire::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

struct World {
    words: Vec<AtomicU64>,
    page: Vec<AtomicU64>,
    geometry: Geometry,
}

impl World {
    fn new(chunks: u32, chunk_words: u32, clock: ClockKind) -> Self {
        let geometry = Geometry { chunks, chunk_words };
        let zeros = |count| Vec::from_iter((0..count).map(|_| AtomicU64::new(0)));
        let page = zeros(Session::WORDS);
        Session::create(&page, Settings { clock, check_stacks: false, is_temporary: true })
            .unwrap();
        Self { words: zeros(geometry.words()), page, geometry }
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
            let channel = self.channel();
            match channel.take_returned().or_else(|| channel.take_fresh(|_| true).ok()) {
                None => channel.wait(std::time::Duration::from_secs(1), || channel.has_returned()),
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
    (0..40u8, number(), number(), any::<u32>(), vec(any::<u8>(), 0..400))
}

fn record((kind, a, b, c, text): &Recipe) -> Record<'_> {
    let (address, bytes, stack) = (Address(*a), Bytes(*b), StackId(*c));
    let family = [Family::Malloc, Family::Realloc, Family::New, Family::NewArray][*c as usize % 4];
    match kind {
        0 => Record::Alloc { address, bytes, stack, family },
        1 => Record::Free { address, family },
        2 => Record::Keep { address },
        3 => Record::Track { resource: text, address, bytes, stack },
        4 => Record::Untrack { resource: text, address, stack: (b % 2 == 0).then_some(stack) },
        5 => Record::Frame { id: stack, parent: StackId(*b as u32), pc: Pc(*a) },
        6 => Record::Thread { tid: *c, ops: *a as u32, is_spare: b % 2 == 0 },
        7 => Record::Fork { serial: *a },
        8 => Record::Command(text),
        9 => Record::Load(Module {
            start: address,
            end: Address(*b),
            bias: a ^ b,
            is_dripline: c % 2 == 0,
            fingerprint: !a,
            build_id_len: *c as u8,
            build_id_and_path: text,
        }),
        10 => Record::Unload { start: address },
        11 => Record::Map { address, bytes, stack },
        12 => Record::Unmap {
            address,
            bytes,
            moves: c % 2 == 0,
            stack: (b % 2 == 0).then_some(stack),
        },
        13 => Record::KeepMapped { address },
        14 => Record::FreeAll { address, bytes },
        15 => {
            let obstacle =
                [None, Some(Obstacle::Static), Some(Obstacle::Unwanted)][*b as usize % 3];
            Record::Launch { pid: *c, at: Ticks(*a), obstacle, program: text }
        }
        16 => Record::LaunchFailed { pid: *c, at: Ticks(*a) },
        17 => Record::Exit { at: Ticks(*a), status: *c as u8 },
        18 => Record::Reaped { pid: *c, at: Ticks(*a), status: *b as i32 },
        19 => Record::Gap { gap: [Gap::DeepBind, Gap::Unhooked][*c as usize % 2], subject: text },
        20 => Record::Scan {
            serial: *a,
            purpose: [Purpose::Last, Purpose::Interim][*b as usize % 2],
            parking: [Parking::Done, Parking::Left, Parking::Moving, Parking::Stuck(*c)]
                [*c as usize % 4],
        },
        21 => Record::Ignore { address },
        22 => Record::Ignoring(*c % 2 == 0),
        23 => Record::Region { address, bytes, is_root: *c % 2 == 0 },
        24 => Record::FreeBy { address, family, stack },
        25 => Record::Op { depth: *c, name: (a % 2 == 0).then_some(text) },
        26 => Record::Relabel { address, names: text },
        27 => Record::Snapshot { name: text },
        28 => Record::ClearSnapshots,
        29 => Record::Switched(Switches(*a)),
        30 => {
            let topic = [Topic::Totals, Topic::Change, Topic::Piece][*c as usize % 3];
            Record::Question(Question { serial: *a, topic, number: *b, names: text })
        }
        31 => Record::Sign(sign::Sign::Watching { limits: text }),
        32 => {
            let address = (b % 2 == 0).then_some(address);
            Record::Sign(sign::Sign::Fault { signal: *c as u8, address, pc: Pc(*b), stack })
        }
        33 => Record::Sign(sign::Sign::Refused { limit: *a as u8, bytes, stack }),
        34 => {
            use device::{Device::Made, Memory, Sort, Vendor};
            let (vendor, is_on_host) = ([Vendor::Cuda, Vendor::Hip][*a as usize % 2], b % 2 == 0);
            let memory = Memory { vendor, sort: Sort::Virtual, device: *c, is_on_host };
            Record::Device(Made {
                address,
                bytes,
                memory,
                context: !a,
                stack: (c % 2 == 0).then_some(stack),
            })
        }
        35 => Record::Device(device::Device::Reset { device: *c, context: *a, stack }),
        36 => {
            use buffer::{Buffer::Changed, Change, Ownership, Side, State};
            let side = |address, ownership| Side { address, ownership };
            let sides = [side(address, Ownership::Constant), side(Address(!a), Ownership::Owned)];
            let (state, change) = (State { sides, bytes, device: *c as i32 }, Change::MovedOut);
            let (object, is_inside) = (Address(!b), a % 2 == 0);
            Record::Buffer(Changed {
                object,
                change,
                state,
                stack: Some(stack),
                is_inside,
                op: text,
            })
        }
        37 => {
            Record::Buffer(buffer::Buffer::Touched { handle: address, closes: b % 2 == 0, stack })
        }
        38 => Record::Sign(sign::Sign::Releasing { address, pc: Pc(*b), stack }),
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
    fn a_replay_gives_every_record_and_leaves_the_memory_as_it_was(
        recipes in vec((0..3usize, recipe()), 1..60),
    ) {
        let world = World::new(800, 16, ClockKind::Monotonic);
        let mut writers = Vec::from_iter((0..3).map(|ring| world.writer(ring)));
        for (ring, recipe) in &recipes {
            writers[*ring].write(record(recipe), &world).unwrap();
        }
        let content = || Vec::from_iter(world.words.iter().map(|word| word.load(SeqCst)));
        let (before, mut expected) = (content(), recipes.iter().map(|(_, recipe)| record(recipe)));
        let mut sink = Each(|_, record: Record| assert_eq!(Some(record), expected.next()));
        Merger::default().replay(&world.channel(), Ticks(u64::MAX), &mut sink).unwrap();
        prop_assert!(expected.next().is_none() && content() == before);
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
        let used = Geometry { chunks: world.channel().used(), ..world.geometry }.words();
        for (place, value, shift) in scribbles {
            world.words[place.index(used)].fetch_xor(value << shift, SeqCst);
        }
        let mut delivered = 0;
        let _ = Merger::default().replay(&world.channel(), Ticks(u64::MAX), &mut Each(|_, _: Record| delivered += 1));
        prop_assert!(delivered <= used);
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
fn a_lodger_has_its_own_identity_and_rings_in_its_parents_pool() {
    let world = World::new(8, Geometry::CONTROL_WORDS as u32, ClockKind::Monotonic);
    let parent = Identity { pid: 7, holds_lock: true, ..Identity::default() };
    let child = Identity { pid: 8, forked_from: Some((Ticks(3), 4)), ..Identity::default() };
    world.channel().initialise(parent);
    let lodger = world.channel().lodge(world.chunk().unwrap(), child).unwrap();
    let mut writer = Writer::open(lodger, RingId(0), &world).unwrap();
    writer.write(Record::Fork { serial: 1 }, &world).unwrap();

    assert_eq!(Channel::geometry_in(&world.words), Some(world.geometry));
    let lodgers = world.channel().new_lodgers(false).map(|id| world.channel().lodger(id).unwrap());
    let found = [world.channel()].into_iter().chain(lodgers).map(|channel| {
        let mut records = 0;
        Merger::default().round(&channel, &world, &mut Each(|_, _: Record| records += 1)).unwrap();
        (channel.identity().unwrap(), records)
    });
    assert_eq!(Vec::from_iter(found), [(parent, 0), (child, 1)]);
    assert_eq!(world.channel().new_lodgers(false).count(), 0);
}

/// Real threads count under one lock, through a pool so small that they must wait for chunks.
#[test]
fn events_of_real_threads_arrive_in_the_order_of_their_lock() {
    const EVENTS: u64 = 400_000;
    for clock in [ClockKind::Monotonic, ClockKind::best()] {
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
