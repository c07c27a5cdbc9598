//! Measures the verdict on seeded workloads, which go through a ledger, a capture and a report on a
//! virtual clock. `docs/growth.md` has the figures, and says how to take them on other seeds.

mod replay;
mod script;
mod shapes;

use std::env;

use crate::Report;
use crate::analyse::{Finding, Label, Query};
use crate::suppress::Suppressions;
use script::{Leak, Script};
use shapes::{LEAKS, LOOK_ALIKES, Shape};

/// What came of some workloads.
#[derive(Clone, Copy, Default)]
struct Score {
    runs: u64,
    /// Those in which each leak is one finding, at its function and near its rate.
    found: u64,
    /// Those with a finding where nothing leaks.
    false_alarms: u64,
}

fn is_at(finding: &Finding, leak: &Leak) -> bool {
    finding.frames.iter().any(|frame| frame.label == Label::Function(&leak.function))
}

fn score(script: &Script) -> Score {
    let captures = [replay::capture(script)];
    let query = Query { warm_up: script.warm_up * script.seconds, ..Query::default() };
    let report = Report::answer(&captures, query, &Suppressions::default());
    let trends = &report.processes[0].growth;
    assert_eq!(trends.unjudged, None);
    let is_found = |leak: &Leak| {
        let findings = Vec::from_iter(trends.findings.iter().filter(|it| is_at(it, leak)));
        let [finding] = findings[..] else { return false };
        let ratio = finding.bytes_per_second * script.seconds / leak.bytes;
        (1.0 / leak.slack..leak.slack).contains(&ratio)
    };
    let is_false = |finding: &Finding| !script.leaks.iter().any(|leak| is_at(finding, leak));
    Score {
        runs: 1,
        found: (!script.leaks.is_empty() && script.leaks.iter().all(is_found)).into(),
        false_alarms: trends.findings.iter().any(is_false).into(),
    }
}

/// Prints a table with a row for each shape, and returns the sums.
fn measure(shapes: &[Shape]) -> Score {
    let setting = |name, usual| env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (first, runs): (u64, u64) = (setting("GROWTH_SEED", 0), setting("GROWTH_RUNS", 20));
    let add = |sum: Score, one: Score| Score {
        runs: sum.runs + one.runs,
        found: sum.found + one.found,
        false_alarms: sum.false_alarms + one.false_alarms,
    };
    println!("| shape | runs | found | false alarms |");
    let row = |&shape: &Shape| {
        let seeds = (first..first + runs)
            .map(|seed| xxhash_rust::xxh3::xxh3_64_with_seed(shape.0.as_bytes(), seed));
        let sum = seeds.map(|seed| score(&shapes::write(shape, seed))).fold(Score::default(), add);
        println!("| {} | {} | {} | {} |", shape.0, sum.runs, sum.found, sum.false_alarms);
        sum
    };
    shapes.iter().map(row).fold(Score::default(), add)
}

#[test]
fn leaks_are_found_at_their_function_and_near_their_rate() {
    let Score { runs, found, false_alarms } = measure(&LEAKS);
    assert!(runs >= 100 && 100 * found >= 95 * runs, "{found} of {runs} are found");
    assert!(100 * false_alarms <= runs, "{false_alarms} of {runs} blame another site too");
}

#[test]
fn look_alikes_raise_no_alarm() {
    let Score { runs, false_alarms, .. } = measure(&LOOK_ALIKES);
    assert!(runs >= 100 && 100 * false_alarms <= runs, "{false_alarms} of {runs} raise one");
}
