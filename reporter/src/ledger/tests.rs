use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Debug)]
enum Step {
    Birth(u64, u64),
    Death(u64),
    FailedResize(u64),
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
        1 => Just(Step::Fork),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_ledger_agrees_with_a_plain_map(steps in vec(step(), 0..400)) {
        let mut ledger = Ledger::new(Ticks(0));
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
                    prop_assert_eq!(ledger.heap.death(Address(address)), own.remove(&address).or(inherited.remove(&address)));
                }
                Step::FailedResize(address) => {
                    if let Some(live) = ledger.heap.death(Address(address)) {
                        ledger.heap.revive(live);
                    }
                }
                Step::Fork => {
                    let child = ledger.clone().into_child(now);
                    own.keys().for_each(|&address| _ = ledger.heap.death(Address(address)));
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
        prop_assert_eq!(BTreeMap::from_iter(ledger.heap.into_own().map(|live| (live.address.0, live))), own);
    }
}
