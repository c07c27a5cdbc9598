//! `dripline_pause`, `dripline_resume` and `--paused`.

use std::collections::BTreeSet;

use crate::json::Process;
use crate::support::{Run, built, text};

/// The sizes of its live resources, but for libc's own.
fn sizes(process: &Process) -> Vec<u64> {
    let is_own = |site: &&crate::json::Site| {
        site.frames[0].file.as_ref().is_some_and(|file| file.ends_with("paused.c"))
    };
    let sizes = process.sites.iter().filter(is_own).map(|site| site.bytes);
    BTreeSet::from_iter(sizes).into_iter().collect()
}

#[test]
fn a_pause_counts_nothing_new_and_follows_what_was_tracked_with_or_without_a_scan() {
    let scratch = built("paused.c");
    scratch.bare("env $BARE ./test followed").succeed();
    let reports = [
        scratch.track(&["./test", "followed"]),
        scratch.track(&["--no-scan", "./test", "followed"]),
        scratch.read("spool"),
    ];
    for process in reports.iter().map(|report| report.process()) {
        assert_eq!(sizes(process), [103, 5002, 7 * 4096]);
        process.assert_left(1, 5002, "paused.c", "grown");
        assert_eq!(process.site_of_size(5002).op.as_deref(), Some("grows"));
        let (heap, handles) = (process.heap(), process.totals["handle"]);
        assert_eq!(
            (heap.allocations, heap.frees, handles.allocations, handles.frees),
            (4, 2, 1, 1)
        );
    }
}

#[test]
fn what_was_made_during_a_pause_keeps_tracked_blocks_reachable_and_is_no_leak_itself() {
    let scratch = built("paused.c");
    scratch.build_library("keeper.c", "keeper.so", &[]);
    let check =
        ["check", "--fail-on", "definite,indirect,possible", "--report", "json=report.json", "--"];
    let passed = scratch.dripline(&[&check[..], &["./test", "held"]].concat()).succeed();
    assert!(text(&passed.stderr).contains("paused: once"));
    let report = scratch.report();
    for bytes in [201, 202, 203] {
        assert_eq!(report.process().site_of_size(bytes).kind, "reachable");
    }
    let failed = scratch.dripline(&[&check[..], &["./test", "held", "lose"]].concat()).finish();
    assert_eq!(failed.status.code(), Some(23));
}

#[test]
fn children_start_paused_and_a_run_that_nobody_resumes_has_no_verdict() {
    let scratch = built("paused.c");
    let line = "env -i ./test keep resume keep";
    let report = scratch.track(&["--paused", "sh", "-c", line]);
    assert_eq!(sizes(report.assert_complete().of("test")[0]), [503]);
    scratch.bare(&format!("env $BARE DRIPLINE_PAUSED=yes {line}")).succeed();
    assert_eq!(sizes(scratch.read("spool").of("test")[0]), [503]);
    scratch.run(&["--paused=false", "./test", "keep"]).env("DRIPLINE_PAUSED", "1").succeed();
    assert_eq!(sizes(scratch.report().process()), [501]);

    let status = |line: &str| {
        let output = scratch.dripline(&["check", "--paused", "--", "sh", "-c", line]).finish();
        (output.status.code().unwrap(), text(&output.stderr).contains("no process was resumed"))
    };
    assert_eq!(status("./test lose; true"), (24, true));
    assert_eq!(status("./test lose resume; true"), (0, false));
    assert_eq!(status("./test resume lose; true"), (23, false));
    assert_eq!(status("./test resume exec lose"), (24, false));
    assert_eq!(status("./test resume exec resume; /bin/true"), (0, false));
}

#[test]
fn a_fork_stays_paused_and_the_report_counts_every_pause() {
    let scratch = built("paused.c");
    let output = scratch.run(&["./test", "forks", "flicker"]).succeed();
    assert_eq!(sizes(&scratch.report().assert_complete().processes[1]), [401]);
    assert!(text(&output.stderr).contains("paused: 1,001 times"), "{}", text(&output.stderr));
}
