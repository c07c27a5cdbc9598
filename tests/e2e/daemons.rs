//! A daemon is tracked to its end, whatever it gives up on the way.

use serde_json::json;

use crate::json::Report;
use crate::support::{Run, built, is_root, text};

#[track_caller]
fn assert_tracked(report: &Report) {
    let [first, middle, daemon, workers @ ..] = &report.assert_complete().of("test")[..] else {
        panic!("{report:#?}")
    };
    first.assert_left(1, 1301, "daemonic.c", "first");
    daemon.assert_left(1, 1302, "daemonic.c", "daemon");
    assert_eq!((middle.heap().allocations, daemon.heap().frees, workers.len()), (0, 500_000, 20));
    assert_eq!(daemon.end, json!({"how": "exited", "status": 7}));
    for worker in workers {
        worker.assert_left(1, 1303, "daemonic.c", "worker");
        assert_eq!((worker.parent_pid, worker.heap().live_blocks), (daemon.pid, 1));
    }
}

fn check(ways: &[&str]) {
    let scratch = built("daemonic.c");
    for how in ways {
        assert_tracked(
            &scratch.track_unchanged(&["--wait", "forever"], &["./test", how, "500000"]),
        );
        // The pipe ends when the daemon has.
        let output =
            scratch.bare(&format!("rm -rf spool; env $BARE ./test {how} 500000 | cat")).succeed();
        assert_eq!((text(&output.stdout), text(&output.stderr)), ("done\n".into(), "".into()));
        assert_tracked(&scratch.read("spool"));
    }
}

#[test]
fn a_daemon_that_has_closed_everything_or_can_open_nothing_is_tracked_with_its_workers() {
    check(&["plain", "files"]);
}

#[test]
fn a_daemon_that_has_dropped_its_user_or_its_root_is_tracked_with_its_workers() {
    if is_root() {
        check(&["user", "root"]);
    }
}

#[test]
fn a_launcher_that_is_not_chosen_is_waited_for_unless_it_is_skipped() {
    let scratch = built("launched.c");
    let track = |options: &[&str], pause| {
        let line = format!("./test; (sleep {pause}; ./test) >/dev/null 2>&1 &");
        scratch.track(&[options, &["sh", "-c", &line]].concat())
    };
    assert_eq!(
        track(&["--only", "test", "--wait", "forever"], 2.5).assert_complete().processes.len(),
        2
    );
    assert!(
        track(&["--only", "test", "--wait", "0"], 5.0).incomplete_reasons[0].contains("outlived")
    );
    assert_eq!(
        track(&["--skip", "sh,sleep", "--wait", "forever"], 5.0).process().command,
        ["./test"]
    );
}

#[test]
fn a_daemon_that_outlives_the_run_starts_no_spool() {
    let scratch = crate::support::Scratch::new();
    let daemon = "mkfifo go; (read line <go; sh -c 'test -e $DRIPLINE_OUTPUT; echo $? >found') >log 2>&1 & exit";
    let report = scratch.track(&["--wait", "100ms", "sh", "-c", daemon]);
    report.assert_reason(&["sh (pid", "outlived the command", "--wait"]);
    assert_eq!(report.processes.last().unwrap().end, json!({"how": "running"}));
    let output = scratch
        .shell("echo >go; until test -s found; do sleep 0.01; done; cat found log")
        .succeed();
    assert_eq!(text(&output.stdout), "1\n");
}
