//! `--sample`: estimates against what a program is known to allocate.

use std::fs;

use serde_json::Value;

use crate::service::Service;
use crate::support::{Run, Scratch, built, json_of, needed, repository, text, until};

/// Five standard errors of an estimate of `bytes`, which a right one misses once in a million runs.
pub fn margin(bytes: u64, interval: u64) -> u64 {
    5 * (bytes * interval).isqrt()
}

#[test]
fn estimates_of_small_and_large_blocks_are_within_their_error() {
    const INTERVAL: u64 = 16 << 10;
    let scratch = built("service.c");
    for preload in [String::new(), needed("usr/lib/x86_64-linux-gnu/libjemalloc.so.2")] {
        let mut run = scratch.run(&["--sample", "16KiB", "./test"]);
        let mut service = Service::start(run.env("LD_PRELOAD", preload));
        let orders = ["keep 1500000 24", "release 500000", "lose 2000 20000", "pass 1000000 1000"];
        orders.into_iter().for_each(|order| service.order(order));
        let page = text(&service.end().stderr);
        assert!(page.contains("estimates") && page.contains('±'), "{page}");

        let report = scratch.report();
        let assert_near = |estimate: u64, bytes: u64| {
            assert!(estimate.abs_diff(bytes) <= margin(bytes, INTERVAL), "{estimate}, not {bytes}");
        };
        let site = |function| report.process().sites_under(function)[0];
        assert_near(site("keep").bytes, 24_000_000);
        assert_near(site("keep").blocks * 24, 24_000_000);
        assert_near(site("lose").bytes, 40_000_000);
        assert_near(report.process().heap().allocated_bytes, 1_076_000_000);

        let json: Value =
            serde_json::from_slice(&fs::read(scratch.path("report.json")).unwrap()).unwrap();
        let process = &json["processes"][0];
        assert_eq!(process["sampled"]["interval_bytes"], INTERVAL);
        let sites = process["sites"].as_array().unwrap();
        let kept = sites.iter().find(|it| it["id"] == site("keep").id).unwrap();
        let ratio = kept["bytes_error"].as_f64().unwrap() / (24e6 * INTERVAL as f64).sqrt();
        assert!((0.9..1.1).contains(&ratio), "{ratio}");
    }
}

#[test]
fn operator_new_is_sampled_and_a_release_that_is_not_is_no_finding() {
    let scratch = built("operators.cc");
    let exact = scratch.track(&["./test"]).process().heap();
    // With an interval of one byte, only a block of next to none is passed over.
    let all = scratch.track(&["--sample", "1", "./test"]).process().heap();
    let padding: u64 = (205..=208).map(|bytes| 256 - bytes).sum();
    assert_eq!(all.live_bytes, exact.live_bytes + padding);
    let few = scratch.track(&["--sample", "1GiB", "./test"]);
    assert!(few.process().findings.is_empty());
}

#[test]
fn growth_is_found_in_a_sample_and_a_gate_on_lost_blocks_refuses_one() {
    let scratch = built("service.c");
    let check = ["check", "--sample", "64KiB", "--fail-on", "growth", "--", "./test"];

    let mut service = Service::start(&mut scratch.dripline(&check));
    service.order("churn");
    service.order("grow 0 10000");
    until(|| {
        std::thread::sleep(std::time::Duration::from_millis(500));
        !scratch.read(&service.pid).processes[0].growth.is_empty()
    });
    scratch.dripline(&["dump", &service.pid, "-o", "now.drip"]).succeed();
    drop(service.child().stdin.take());
    assert_eq!(service.child().wait().unwrap().code(), Some(23));
    let growth = &scratch.read("now.drip").processes[0].growth;
    assert!(growth.iter().all(|it| it["frames"][0]["function"] == "grow"), "{growth:#?}");

    scratch
        .dripline(&["check", "--sample", "64KiB", "--", "./test"])
        .fail(2, &["--sample", "growth"]);
    scratch.run(&["--sample", "64KiB", "-o", "run.drip", "./test"]).succeed();
    let gate = scratch.dripline(&["check", "run.drip"]).finish();
    assert_eq!(gate.status.code(), Some(24), "{}", text(&gate.stderr));
}

#[test]
fn a_bare_preload_samples_too() {
    let scratch = built("service.c");
    let line = "echo keep 1000000 24 | env $BARE DRIPLINE_SAMPLE=16KiB ./test";
    scratch.bare(line).succeed();
    let bytes = scratch.read("spool").process().sites_under("keep")[0].bytes;
    assert!(bytes != 24_000_000 && bytes.abs_diff(24_000_000) <= margin(24_000_000, 16 << 10));
}

/// Both are of `service.c` with `lose 9 100000` and `keep 10000 24`, sampled at 4 KiB on another machine.
#[test]
fn a_sampled_spool_and_an_attached_capture_of_version_1_open_whole() {
    for (sample, is_attached) in [("v1-sampled.spool", false), ("v1-attached.drip", true)] {
        let (scratch, sample) = (Scratch::new(), repository("tests/captures").join(sample));
        scratch.command(&["cp", "-r"]).arg(sample).arg("old").succeed();
        let process = &json_of(&scratch, &["report", "old"])["processes"][0];
        assert_eq!(process["sampled"]["interval_bytes"], 4096);
        assert_eq!(process["attached"] == true, is_attached);
        let bytes = |site: usize| process["sites"][site]["bytes"].as_u64().unwrap();
        assert_eq!(bytes(0), 900_000);
        assert!(bytes(1).abs_diff(240_000) <= margin(240_000, 4096), "{process}");
    }
}
