use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;

use wire::RingId;

use super::*;
use crate::capture::Micros;

#[derive(Clone, Debug)]
enum Step {
    Birth(u64, u64),
    Death(u64),
    FailedResize(u64),
    Squeeze,
    /// Goes on in the child, and changes the parent behind its back.
    Fork,
}

fn step() -> impl Strategy<Value = Step> {
    let address = || {
        prop_oneof![0..40u64, (0..200u64).prop_map(|n| n * 32), (0..20u64).prop_map(|n| n << 40)]
    };
    prop_oneof![
        30 => (address(), 0..1000u64).prop_map(|(address, bytes)| Step::Birth(address, bytes)),
        20 => address().prop_map(Step::Death),
        5 => address().prop_map(Step::FailedResize),
        2 => Just(Step::Squeeze),
        1 => Just(Step::Fork),
    ]
}

fn own_of(book: Book) -> impl Iterator<Item = Live> {
    book.close(Ticks(0), std::iter::empty(), |ticks| Micros(ticks.0)).2
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn a_ledger_agrees_with_a_plain_map(steps in vec(step(), 0..400)) {
        let mut ledger = Ledger::new(Ticks(0), 1);
        let (mut own, mut inherited) = (BTreeMap::new(), BTreeMap::new());
        let (mut births, mut peak) = (0, 0);
        for (now, step) in (1..).map(Ticks).zip(steps) {
            match step {
                Step::Birth(address, bytes) => {
                    let live = Live { address: Address(address), bytes: Bytes(bytes), born: now, stack: Stack(1), thread: 1 };
                    ledger.heap.birth(live);
                    inherited.remove(&address);
                    own.insert(address, live);
                    births += 1;
                }
                Step::Death(address) => {
                    prop_assert_eq!(ledger.heap.death(Address(address), now), own.remove(&address).or(inherited.remove(&address)));
                }
                Step::FailedResize(address) => {
                    ledger.heap.begin_move(RingId(0), Address(address), now);
                    ledger.heap.cancel_move(RingId(0), Address(address));
                }
                Step::Squeeze => {
                    ledger.heap.squeeze();
                    prop_assert_eq!(ledger.heap.all().count(), own.len() + inherited.len());
                    prop_assert!(own.values().all(|&live| ledger.heap.table.get(live.address) == Some(live)));
                }
                Step::Fork => {
                    let child = ledger.child(now);
                    own.keys().for_each(|&address| _ = ledger.heap.death(Address(address), now));
                    (ledger, births, peak) = (child, 0, 0);
                    inherited.append(&mut own);
                }
            }
            let (totals, bytes) = (ledger.heap.totals, own.values().map(|live| live.bytes.0).sum());
            peak = peak.max(bytes);
            prop_assert_eq!((totals.live_blocks, totals.live_bytes, totals.peak_bytes), (own.len() as u64, Bytes(bytes), Bytes(peak)));
            prop_assert_eq!((totals.allocations, totals.frees), (births, births - own.len() as u64));
            prop_assert_eq!(totals.allocated_bytes.0 - totals.freed_bytes.0, bytes);
        }
        prop_assert_eq!(BTreeMap::from_iter(own_of(ledger.heap).map(|live| (live.address.0, live))), own);
    }

    /// The model is the mapping that each page belongs to.
    #[test]
    fn mappings_agree_with_a_table_of_pages(steps in vec((0..4u8, 0..60u64, 1..20u64), 0..60)) {
        const PAGE: u64 = 4096;
        let (mut ledger, mut pages) = (Ledger::new(Ticks(0), 1), BTreeMap::new());
        for (number, (kind, first, count)) in (1..).zip(steps) {
            let (address, bytes, range) = (Address(first * PAGE), Bytes(count * PAGE), first..first + count);
            if kind < 2 {
                ledger.mappings.map(Live { address, bytes, born: Ticks(1), stack: Stack(number), thread: 1 });
                pages.extend(range.map(|page| (page, number)));
            } else if kind == 2 {
                ledger.mappings.unmap(address, bytes, false, Ticks(1));
                pages.retain(|page, _| !range.contains(page));
            } else {
                let cut = ledger.mappings.unmap(address, bytes, false, Ticks(1));
                ledger.mappings.keep(address, cut, Ticks(1));
            }
        }
        let (totals, live) = (ledger.mappings.book.totals, Vec::from_iter(own_of(ledger.mappings.book)));
        let pages_of = |live: &Live| {
            let (first, stack) = (live.address.0 / PAGE, live.stack.0);
            (first..first + live.bytes.0 / PAGE).map(move |page| (page, stack))
        };
        let runs = pages.iter().filter(|&(page, number)| pages.get(&(page + 1)) != Some(number)).count();
        prop_assert_eq!((totals.live_blocks, live.len()), (runs as u64, runs));
        prop_assert_eq!(totals.live_bytes.0, pages.len() as u64 * PAGE);
        prop_assert_eq!(totals.allocated_bytes.0 - totals.freed_bytes.0, totals.live_bytes.0);
        prop_assert_eq!(BTreeMap::from_iter(live.iter().flat_map(pages_of)), pages);
    }
}

#[test]
fn the_history_of_frees_has_the_latest_and_the_large_ones_and_is_bounded() {
    let mut heap = Ledger::new(Ticks(0), 1).heap;
    let (address_of, last) = (|number: u64| Address(number << 24), 100_000);
    for number in 1..=last {
        let (address, bytes) =
            (address_of(number), Bytes(if number % 100 == 1 { 1 << 20 } else { 8 }));
        heap.birth(Live { address, bytes, born: Ticks(number), stack: Stack(1), thread: 1 });
        heap.death(address, Ticks(number));
    }
    let is_known =
        |number| heap.last_at(address_of(number), true).is_some_and(|it| it.died.0 == number);
    assert!((last - 16_000..=last).step_by(97).all(is_known) && is_known(1) && !is_known(2));
    assert!(heap.freed().count() <= 16_384 + 1024 + 512);
}

#[test]
fn a_block_that_came_and_went_under_one_stamp_is_the_last_at_its_address() {
    let mut ledger = Ledger::new(Ticks(0), 1);
    for (address, bytes) in [(0x1000, 64), (0x2000, 64), (0x1ff0, 4096)] {
        let (address, bytes) = (Address(address), Bytes(bytes));
        ledger.heap.birth(Live { address, bytes, born: Ticks(7), stack: Stack(1), thread: 1 });
        ledger.heap.death(address, Ticks(7));
    }
    let lives = ledger.lives_at(Address(0x2011));
    assert_eq!(Vec::from_iter(lives.iter().map(|life| life.bytes.0)), [4096]);
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn an_account_knows_its_threads_and_its_extreme_sizes(
        births in vec((prop_oneof![0..4u64, (1u64 << 32) - 2..(1 << 32) + 2], 1..3u32), 1..8),
    ) {
        let mut ledger = Ledger::new(Ticks(0), 1);
        let lives = Vec::from_iter((1..).zip(&births).map(|(at, &(bytes, tid))| {
            let thread = ledger.thread(tid);
            Live { address: Address(at), bytes: Bytes(bytes), born: Ticks(at), stack: Stack(1), thread }
        }));
        lives.iter().for_each(|&live| ledger.heap.birth(live));
        let (past, ..) = ledger.heap.close(Ticks(9), std::iter::empty(), |ticks| Micros(ticks.0));
        let (account, sizes) = (past.accounts[0], lives.iter().map(|live| live.bytes));
        prop_assert_eq!((Some(account.smallest), Some(account.largest)), (sizes.clone().min(), sizes.max()));
        prop_assert_eq!(account.threads, lives.iter().fold(0, |all, live| all | live.thread_bit()));
    }
}
