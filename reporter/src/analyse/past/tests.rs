//! Drives a ledger, packs it, and compares what the analysis says with a log of every resource.

use proptest::collection::vec;
use proptest::prelude::*;
use wire::{Address, Bytes, RingId, Ticks};

use crate::Report;
use crate::analyse::{Change, Moment, Past};
use crate::capture::{Amount, Capture, Micros, Place, Process, Stack};
use crate::collect::Closing;
use crate::ledger::{Ledger, Live};

const STACKS: u32 = 3;

#[derive(Clone, Debug)]
enum Step {
    Birth(u64, u64, u32),
    Death(u64),
    /// To another address, size and stack, or in vain.
    Resize(u64, Option<(u64, u32)>),
    Relabel(u64, u32),
    Snapshot,
    /// So many at once, which thins them out.
    Periodic(u8),
    Clear,
    Wait(u64),
}

fn step() -> impl Strategy<Value = Step> {
    let made = || (0..500u64, 1..=STACKS);
    prop_oneof![
        60 => (0..30u64, made()).prop_map(|(at, (bytes, stack))| Step::Birth(at, bytes, stack)),
        50 => (0..30u64).prop_map(Step::Death),
        20 => (0..30u64, prop::option::of(made())).prop_map(|(at, new)| Step::Resize(at, new)),
        10 => (0..30u64, 1..=STACKS).prop_map(|(at, stack)| Step::Relabel(at, stack)),
        6 => Just(Step::Snapshot),
        6 => (1..20u8).prop_map(Step::Periodic),
        1 => Just(Step::Clear),
        // Most steps share their stamp, and most stamps their microsecond.
        30 => (0..16u32).prop_map(|power| Step::Wait(100 << power)),
    ]
}

/// A resource, with the steps of its birth and death.
struct Life(Live, usize, usize);

#[derive(Default)]
struct Log {
    lives: Vec<Life>,
    /// The step of each snapshot, by its number less one.
    snapshots: Vec<usize>,
    peak: (i64, usize),
    /// After each step: the time, and each stack's live bytes.
    levels: Vec<(u64, [i64; STACKS as usize + 1])>,
}

impl Log {
    fn at(&mut self, address: u64) -> Option<&mut Life> {
        self.lives.iter_mut().find(|life| life.0.address.0 == address && life.2 == usize::MAX)
    }

    /// Of one stack, those for which `keep` holds.
    fn sum(&self, stack: Stack, keep: impl Fn(&Life) -> bool) -> Amount {
        let lives = self.lives.iter().filter(|life| life.0.stack == stack && keep(life));
        lives.map(|life| Amount::one(life.0.bytes)).sum()
    }
}

fn play(steps: Vec<Step>, ticks_per_micro: u64) -> (Capture, Log) {
    let (mut ledger, mut log, mut now) = (Ledger::new(Ticks(1), 1000), Log::default(), 1);
    let ring = RingId(0);
    for (index, step) in (1..).zip(steps) {
        // Where times are exact, no two steps share one.
        now += u64::from(ticks_per_micro == 1);
        let born = Ticks(now);
        let live = |address, bytes, stack| Live {
            address: Address(address),
            bytes: Bytes(bytes),
            born,
            stack: Stack(stack),
            thread: 1,
        };
        match step {
            Step::Birth(address, bytes, stack) if log.at(address).is_none() => {
                ledger.heap.birth(live(address, bytes, stack));
                log.lives.push(Life(live(address, bytes, stack), index, usize::MAX));
            }
            Step::Birth(address, ..) | Step::Death(address) => {
                ledger.heap.death(Address(address), born);
                log.at(address).into_iter().for_each(|life| life.2 = index);
            }
            Step::Resize(address, new) => {
                ledger.heap.begin_move(ring, Address(address), born);
                if let Some((bytes, stack)) = new {
                    ledger.heap.birth(live(address, bytes, stack));
                    ledger.heap.end_move(ring, born);
                    log.at(address).into_iter().for_each(|life| life.2 = index);
                    log.lives.push(Life(live(address, bytes, stack), index, usize::MAX));
                } else {
                    ledger.heap.cancel_move(ring, Address(address));
                }
            }
            Step::Snapshot | Step::Periodic(_) => {
                let count = if let Step::Periodic(count) = step { count } else { 0 };
                for _ in 0..count.max(1) {
                    ledger.snapshot(None, count > 0, born);
                    log.snapshots.push(index);
                }
            }
            Step::Relabel(address, stack) => {
                ledger.heap.relabel(Address(address), |_| Stack(stack));
                log.at(address).into_iter().for_each(|life| life.0.stack = Stack(stack));
            }
            Step::Clear => ledger.clear_snapshots(),
            Step::Wait(ticks) => now += ticks,
        }
        let level = |stack| log.sum(Stack(stack as u32), |life| life.2 == usize::MAX).bytes;
        let levels: [i64; STACKS as usize + 1] = std::array::from_fn(level);
        log.peak = if levels.iter().sum::<i64>() > log.peak.0 {
            (levels.iter().sum(), index)
        } else {
            log.peak
        };
        log.levels.push((now, levels));
    }

    let mut capture = Capture { processes: vec![Process::default()], ..Capture::default() };
    capture.stacks.places.push(Place::Unknown);
    capture.stacks.nodes = (0..STACKS).map(|parent| (Stack(parent), 0)).collect();
    let closing = Closing { end: Ticks(now), time: &|ticks| Micros(ticks.0 / ticks_per_micro) };
    closing.pack_unscanned(ledger, &mut capture.processes[0]);
    (capture, log)
}

fn floors(past: &Past, site: usize) -> Vec<u64> {
    let mut level = 0;
    Vec::from_iter((0..past.edges.len() - 1).map(|bucket| {
        let flow = past.flows(bucket).find(|flow| flow.0 == site).unwrap_or_default().1;
        level += flow.net_bytes();
        (level - flow.net_bytes() - flow.dip) as u64
    }))
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn any_two_moments_differ_as_the_log_says(steps in vec(step(), 0..250)) {
        let (capture, log) = play(steps, 4096);
        let captures = [capture];
        let report = Report::new(&captures, 0);
        let process = report.processes[0].process;
        let past = report.processes[0].past(&process.resources[0]).unwrap();

        for (index, site) in past.sites.iter().enumerate() {
            let flows = (0..past.edges.len() - 1).flat_map(|bucket| past.flows(bucket));
            let born = flows.filter(|flow| flow.0 == index).map(|(_, flow)| flow.allocations.max(0));
            prop_assert_eq!(born.sum::<i64>(), log.sum(site.stack, |_| true).blocks);
        }
        let snapshots = process.snapshots.iter().enumerate();
        let snapshots = Vec::from_iter(snapshots.map(|(index, it)| (Moment::Snapshot(index), log.snapshots[it.number as usize - 1])));
        let is_alive = |life: &Life, step| life.1 <= step && step < life.2;
        for (&(_, step), alive) in snapshots.iter().zip(past.alive_at_snapshots()) {
            prop_assert_eq!(alive, (1..=STACKS).map(|stack| log.sum(Stack(stack), |life| is_alive(life, step))).sum());
        }
        let built_in = [(Moment::Start, 0), (Moment::Peak, log.peak.1), (Moment::End, usize::MAX - 1)];
        let moments = Vec::from_iter(snapshots.into_iter().step_by(3).chain(built_in));
        for (&(from, first), &(to, second)) in moments.iter().flat_map(|from| moments.iter().map(move |to| (from, to))) {
            for (site, change) in past.sites.iter().zip(past.change(from, to)) {
                let only_at = |one, other| log.sum(site.stack, |life| is_alive(life, one) && !is_alive(life, other));
                prop_assert_eq!(change, Change { added: only_at(second, first), removed: only_at(first, second) }, "{:?} to {:?}", from, to);
            }
        }
    }

    #[test]
    fn a_floor_is_the_least_that_a_site_had_in_its_bucket(steps in vec(step(), 0..400)) {
        // The log's levels do not follow a resource back to its birth.
        let steps = steps.into_iter().filter(|step| !matches!(step, Step::Relabel(..))).collect();
        let (capture, log) = play(steps, 1);
        let captures = [capture];
        let report = Report::new(&captures, 0);
        let past = report.processes[0].past(&captures[0].processes[0].resources[0]).unwrap();

        prop_assert!(past.edges.len() <= 129);
        for (index, site) in past.sites.iter().enumerate() {
            prop_assert_eq!(site.total.allocations, log.sum(site.stack, |_| true).blocks);
            let least = |&[Micros(from), Micros(to)]: &[Micros; 2]| {
                let level = |(_, levels): &(u64, [i64; STACKS as usize + 1])| levels[site.stack.0 as usize] as u64;
                let at_start = log.levels.iter().rfind(|(time, _)| *time <= from).map_or(0, level);
                log.levels.iter().filter(|(time, _)| (from + 1..=to).contains(time)).map(level).fold(at_start, u64::min)
            };
            prop_assert_eq!(floors(&past, index), Vec::from_iter(past.edges.array_windows().map(least)));
        }
    }
}

/// The size of the capture of a queue that 50 stacks fill, with 200 snapshots a second.
fn steady_size(seconds: u64) -> usize {
    let (mut ledger, mut random) = (Ledger::new(Ticks(1), 1000), fastrand::Rng::with_seed(1));
    for step in 0..seconds * 10_000 {
        let (address, born) = (Address(step % 500 * 64), Ticks(step * 100 + 1));
        let (bytes, stack) = (Bytes(random.u64(1..1000)), Stack(random.u32(1..=50)));
        ledger.heap.death(address, born);
        ledger.heap.birth(Live { address, bytes, born, stack, thread: 1 });
        if step % 50 == 0 {
            ledger.snapshot(None, true, born);
        }
    }
    let mut capture = Capture { processes: vec![Process::default()], ..Capture::default() };
    let closing = Closing { end: Ticks(seconds * 1_000_000), time: &|ticks| Micros(ticks.0) };
    closing.pack_unscanned(ledger, &mut capture.processes[0]);
    let mut file = Vec::new();
    capture.write_to(&mut file).unwrap();
    file.len()
}

#[test]
fn a_steady_run_that_is_ten_times_longer_leaves_about_the_same_capture() {
    let (short, long) = (steady_size(10), steady_size(100));
    assert!(short.abs_diff(long) < short / 5, "{short} and {long} bytes");
}
