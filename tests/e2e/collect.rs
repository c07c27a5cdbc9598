//! `dripline collect` adopts bare preloads, and they outlive it.

use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::server::{Server, left_by};
use crate::support::{
    CONTAINER, Run, Scratch, built, finish, has_containers, read_line, text, until,
};

fn collect(scratch: &Scratch, arguments: &[&str]) -> Child {
    let mut child = scratch.dripline(&[&["collect", "spool"], arguments].concat()).start();
    assert!(read_line(&mut child.stderr).contains("collecting spool until"));
    child
}

fn stop(collector: Child) -> String {
    kill_process(Pid::from_child(&collector), Signal::TERM).unwrap();
    let output = finish(collector);
    assert!(output.status.success(), "{output:?}");
    text(&output.stderr)
}

#[test]
fn it_takes_old_spools_and_running_processes_and_lifts_the_spools_limit() {
    let scratch = built("served.c");
    scratch.bare("echo 0 7 | env $BARE ./test").succeed();
    let mut server =
        Server::start(&mut scratch.bare("exec env $BARE DRIPLINE_SPOOL_LIMIT=4M ./test"));
    server.ask(100_000, 100);
    let collector = collect(&scratch, &[]);
    server.ask(3_000_000, 20);
    server.end();
    assert!(stop(collector).contains("120 bytes in 2 blocks"));
    let report = scratch.read("spool");
    assert_eq!(Vec::from_iter(report.assert_complete().processes.iter().map(left_by)), [7, 120]);
    assert_eq!(text(&scratch.shell("ls spool/*/").succeed().stdout), "session\n");
}

#[test]
fn a_process_outlives_a_killed_collector_and_the_next_one_goes_on_with_it() {
    let scratch = built("served.c");
    let mut first = collect(&scratch, &["-o", "run.drip", "--checkpoint", "50ms"]);
    let mut server = Server::start(&mut scratch.bare("exec env $BARE ./test"));
    server.ask(1000, 100);
    until(|| {
        scratch.path("run.drip").exists()
            && scratch.read("run.drip").processes.iter().map(left_by).eq([100])
    });
    first.kill().unwrap();
    first.wait().unwrap();

    server.ask(1_000_000, 20);
    let second = collect(&scratch, &["-o", "run.drip", "--once"]);
    server.ask(1_000_000, 3);
    assert!(server.end().status.success());
    assert!(text(&finish(second).stderr).contains("the earlier capture is kept as"));
    let (earlier, later) = (scratch.read("run.1.drip"), scratch.read("run.drip"));
    assert_eq!((left_by(&earlier.processes[0]), left_by(&later.processes[0])), (100, 23));
    later.assert_reason(&["test (pid", "another `dripline collect`"]);
}

#[test]
fn an_idle_process_that_a_collector_has_left_is_named_by_the_next() {
    let scratch = built("served.c");
    let first = collect(&scratch, &["-o", "first.drip", "--wait", "0"]);
    let mut server = Server::start(&mut scratch.bare("exec env $BARE ./test"));
    server.ask(0, 100);
    assert!(stop(first).contains("still running"));
    for _ in 0..2 {
        assert!(
            stop(collect(&scratch, &["-o", "later.drip"])).contains("another `dripline collect`")
        );
    }
    server.end();
}

#[test]
fn a_capture_that_cannot_be_saved_goes_to_the_cache_since_its_spool_is_gone() {
    let scratch = built("served.c");
    scratch.bare("echo 0 7 | env $BARE ./test").succeed();
    let output = scratch.dripline(&["collect", "--once", "spool", "-o", "/dev/full"]).finish();
    assert!(
        output.status.code() == Some(125) && text(&output.stderr).contains("the capture is in"),
        "{output:?}"
    );
    assert_eq!(left_by(scratch.read("cache/dripline/checkpoints").process()), 7);
}

#[test]
fn a_sidecar_sees_the_end_of_a_process_in_another_pid_namespace() {
    if has_containers() {
        let scratch = built("served.c");
        let collector = collect(&scratch, &["--once"]);
        let mut server = Server::start(
            &mut scratch.bare(&format!("exec {CONTAINER} --kill-child env $BARE ./test")),
        );
        server.ask(1_000_000, 100);
        until(|| scratch.path("spool/collected.drip").exists());
        server.0.kill().unwrap();
        server.end();
        assert!(finish(collector).status.success());
        let report = scratch.read("spool");
        assert_eq!((report.process().pid, left_by(report.process())), (1, 100));
    }
}

#[test]
fn what_cannot_be_collected_is_refused_and_nothing_is_no_clean_report() {
    let scratch = Scratch::new();
    scratch.shell("touch file").succeed();
    scratch.dripline(&["collect", "file"]).fail(2, &["file", "no folder"]);
    scratch.dripline(&["collect", "spool", "-o", "absent/x"]).fail(125, &["absent/x"]);
    let collector = collect(&scratch, &[]);
    scratch.dripline(&["collect", "spool"]).fail(2, &["another `dripline collect`"]);
    assert!(stop(collector).contains("no process was tracked"));
    assert!(!scratch.path("spool/collected.drip").exists());
}
