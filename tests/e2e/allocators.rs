//! jemalloc, tcmalloc and mimalloc serve the program, and each of their blocks counts once.

use crate::json::Report;
use crate::support::{Run, Scratch, built, needed, text};

/// Each one's file, what the program prints with it, and how its marks end.
const ALLOCATORS: [(&str, &str, &str); 3] = [
    ("libjemalloc.so.2", "2 0 0\n", ""),
    ("libtcmalloc_minimal.so.4", "0 1 0\n", "_tc"),
    ("libmimalloc.so.2", "0 0 1\n", "_mi"),
];

#[track_caller]
fn assert_blocks(report: &Report, suffix: &str) {
    let process = report.assert_complete().of("test")[0];
    for (bytes, mark) in (1101..).zip(["own", "resized", "by_name", "other"]) {
        process.assert_left(1, bytes, "allocators.cc", &format!("{mark}{suffix}"));
    }
    for (bytes, mark) in [(1105, "malloc"), (1106, "new"), (100 << 20, "large")] {
        process.assert_left(1, bytes, "allocators.cc", mark);
    }
    assert_eq!(process.sites_under("work()").len(), 7, "{:#?}", process.sites_under("work()"));
    assert_eq!(Vec::from_iter(process.totals.keys()), ["heap"]);
}

#[test]
fn an_allocators_own_entry_points_are_seen_when_it_is_preloaded() {
    let scratch = built("allocators.cc");
    for (file, found, suffix) in ALLOCATORS {
        let library = needed(&format!("usr/lib/x86_64-linux-gnu/{file}"));
        let output = scratch.run(&["./test"]).env("LD_PRELOAD", library).succeed();
        assert_eq!(text(&output.stdout), found);
        assert_blocks(&scratch.report(), suffix);
    }
}

#[test]
fn an_allocators_own_entry_points_are_seen_however_it_is_linked() {
    let scratch = Scratch::new();
    for (file, found, suffix) in ALLOCATORS {
        let library = needed(&format!("usr/lib/x86_64-linux-gnu/{file}"));
        for binding in ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro"] {
            scratch.build("allocators.cc", "test", &["-Wl,--no-as-needed", &library, binding]);
            assert_eq!(text(&scratch.run(&["./test"]).succeed().stdout), found);
            assert_blocks(&scratch.report(), suffix);
        }
    }
}

#[test]
fn a_program_that_looks_for_an_allocator_finds_none_of_driplines() {
    let output = built("allocators.cc").run(&["./test"]).succeed();
    assert_eq!(text(&output.stdout), "0 0 0\n");
}

#[test]
fn an_executable_with_a_prefixed_allocator_makes_the_report_incomplete() {
    let scratch = Scratch::new();
    scratch.build("own_malloc.c", "test", &["-DOWN", "-Dmalloc=je_malloc", "-Dfree=je_free"]);
    scratch
        .track(&["./test"])
        .assert_reason(&["test (pid", "allocator linked into its executable"]);
}
