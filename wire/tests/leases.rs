//! How stale a shared stamp gets when no collector revokes the turn, by a virtual clock.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;

use dripline_wire::*;

const GEOMETRY: Geometry = Geometry { chunks: 400, chunk_words: 512 };
const MILLI: u64 = 1_000_000;

struct World {
    words: Vec<AtomicU64>,
    nanos: Cell<u64>,
}

impl World {
    fn channel(&self) -> Channel<'_> {
        Channel::new(&self.words, GEOMETRY).unwrap()
    }
}

impl Clock for World {
    fn now(&self) -> Ticks {
        Ticks(self.nanos.replace(self.nanos.get() + 1))
    }
}

impl Supply for World {
    fn chunk(&self) -> Option<ChunkId> {
        self.channel().take_fresh(|_| true).ok()
    }
}

/// Each event's stamp, and its true time.
struct Times(Vec<(u64, u64)>);

impl Sink for Times {
    fn record(&mut self, _: RingId, stamp: Ticks, record: Record) -> Result<(), Corrupt> {
        let Record::Free { address, .. } = record else { panic!("nobody wrote {record:?}") };
        self.0.push((stamp.0, address.0));
        Ok(())
    }
}

/// Spools so many events with each gap between them.
fn spool(phases: &[(usize, u64)]) -> Vec<(u64, u64)> {
    let words = (0..GEOMETRY.words()).map(|_| AtomicU64::new(0)).collect();
    let world = World { words, nanos: Cell::new(1) };
    let mut writer = Writer::open(world.channel(), RingId(0), &world).unwrap();
    for gap in phases.iter().flat_map(|&(count, gap)| vec![gap; count]) {
        world.nanos.set(world.nanos.get() + gap);
        let address = Address(world.nanos.get());
        writer.write(Record::Free { address, family: Family::Malloc }, &world).unwrap();
    }
    let mut times = Times(Vec::new());
    Merger::default().replay(&world.channel(), Ticks(u64::MAX), &mut times).unwrap();
    times.0
}

#[test]
fn slow_events_get_their_own_times_once_the_lease_of_a_busy_start_has_run_out() {
    for gap in [MILLI / 10, MILLI, 50 * MILLI] {
        for (busy, most) in [(0, 0), (320, 20), (100_000, 256)] {
            let times = spool(&[(busy, 20), (2000, gap)]);
            let stale = times.iter().filter(|&&(stamp, time)| stamp + 10 * MILLI < time).count();
            assert!(stale <= most, "{stale} stale events after {busy}, with gaps of {gap} ns");
        }
    }
}

#[test]
fn a_busy_thread_seldom_reads_the_clock() {
    let mut times = spool(&[(100, MILLI * 50), (100_000, 20)]).split_off(10_000);
    let events = times.len();
    times.dedup_by_key(|&mut (stamp, _)| stamp);
    assert!(times.len() <= events / 250, "{} stamps for {events} events", times.len());
}
