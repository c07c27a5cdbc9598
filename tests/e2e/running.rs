//! `ps`, `snapshot`, `diff`, `lookup`, `dump`, `pause` and `resume` on a running process.

use serde_json::Value;

use crate::json::Report;
use crate::service::Service;
use crate::support::{
    AS_NOBODY, DRIPLINE, Run, Scratch, built, is_root, json_of, text, text_of, until,
};

fn listed(scratch: &Scratch, pid: &str) -> Option<Value> {
    let (all, pid) = (json_of(scratch, &["ps"]), pid.parse::<u32>().unwrap());
    all["processes"].as_array().unwrap().iter().find(|it| it["pid"] == pid).cloned()
}

/// Asks all that can be asked of a service that has kept 3 blocks of 1,001 bytes.
fn look_inside(scratch: &Scratch, service: &mut Service) {
    let pid = &service.pid.clone();
    assert_eq!(text_of(scratch, &["snapshot", pid, "--name", "before"]), "before\n");
    service.order("keep 5 2002");
    service.order("lose 7 3003");
    let diff = text_of(scratch, &["diff", pid, "before", "end"]);
    assert!(diff.contains("5 new blocks") && diff.contains("7 new blocks"), "{diff}");

    let now = scratch.read(pid);
    let address = &now.processes[0].sites_under("lose")[0].samples[0].address;
    let found = text_of(scratch, &["lookup", pid, address]);
    assert!(found.contains("lose") && found.contains("service.c"), "{found}");

    let dump = scratch.dripline(&["dump", pid, "--scan", "-o", "now.drip"]).succeed();
    assert!(text(&dump.stderr).contains("stood still for"), "{}", text(&dump.stderr));
    let report = scratch.read("now.drip");
    let kinds = |function| {
        let sites = report.processes[0].sites_under(function);
        Vec::from_iter(sites.into_iter().map(|it| (it.kind.as_str(), it.blocks, it.bytes)))
    };
    assert_eq!(kinds("lose"), [("definite", 7, 7 * 3003)]);
    assert_eq!(kinds("keep"), [("reachable", 8, 3 * 1001 + 5 * 2002)]);

    scratch.dripline(&["pause", pid]).succeed();
    assert_eq!(listed(scratch, pid).unwrap()["paused"], true);
    service.order("keep 100 1");
    scratch.dripline(&["resume", pid]).succeed();
    service.order("keep 1 1");
    assert_eq!(kept_blocks(&scratch.read(pid)), 9);
}

fn kept_blocks(report: &Report) -> u64 {
    report.processes[0].sites_under("keep").iter().map(|site| site.blocks).sum()
}

#[test]
fn a_process_under_run_answers_and_runs_on() {
    let scratch = built("service.c");
    let mut service = Service::start(&mut scratch.run(&["./test"]));
    service.order("keep 3 1001");
    let row = listed(&scratch, &service.pid).unwrap();
    assert_eq!((&row["collector"], &row["command"][0]), (&"run".into(), &"./test".into()));
    look_inside(&scratch, &mut service);
    service.end();
    assert_eq!(kept_blocks(&scratch.report()), 9);
}

#[test]
fn a_bare_preload_gets_a_collector_which_is_not_listed_and_ends_with_it() {
    let scratch = built("service.c");
    let mut service = Service::start(&mut scratch.bare("exec env $BARE ./test"));
    service.order("keep 3 1001");
    assert_eq!(listed(&scratch, &service.pid).unwrap()["collector"], "none");
    let told = text(&scratch.dripline(&["snapshot", &service.pid]).succeed().stderr);
    let collector = told.split("runs as process ").nth(1).unwrap().split(';').next().unwrap();
    assert_eq!(listed(&scratch, &service.pid).unwrap()["collector"], "collect");
    assert_eq!(listed(&scratch, collector), None);
    look_inside(&scratch, &mut service);
    service.end();
    until(|| std::fs::read_link(format!("/proc/{collector}/exe")).is_err());
    assert_eq!(kept_blocks(&scratch.read("spool")), 9);
}

#[test]
fn a_process_that_started_paused_is_tracked_from_its_resume() {
    let scratch = built("service.c");
    let mut service = Service::start(&mut scratch.run(&["--paused", "--no-scan", "./test"]));
    service.order("keep 30 100");
    scratch.dripline(&["resume", &service.pid]).succeed();
    service.order("release 10");
    service.order("keep 4 100");
    let dump = scratch.dripline(&["dump", &service.pid, "--scan", "-o", "now.drip"]).finish();
    assert_eq!(dump.status.code(), Some(24), "{}", text(&dump.stderr));
    assert_eq!(kept_blocks(&scratch.read("now.drip")), 4);
    service.end();
}

#[test]
fn scans_leave_busy_threads_and_the_last_verdict_as_they_were() {
    let scratch = built("service.c");
    let mut service = Service::start(&mut scratch.run(&["./test"]));
    (0..3).for_each(|_| service.order("churn"));
    for round in 1..=5 {
        service.order("lose 1 30003");
        scratch.dripline(&["dump", &service.pid, "--scan", "-o", "now.drip"]).succeed();
        let report = scratch.read("now.drip");
        let lost = report.processes[0].sites.iter().filter(|site| site.kind == "definite");
        assert_eq!(lost.map(|site| site.bytes).sum::<u64>(), round * 30003);
    }
    service.end();
    scratch.report().process().assert_left(5, 30003, "service.c", "lose");
}

#[test]
fn a_pid_that_is_gone_or_untracked_is_refused() {
    let scratch = built("service.c");
    let service = Service::start(&mut scratch.command(&["./test"]));
    let pid = &service.pid.clone();
    assert_eq!(listed(&scratch, pid), None);
    let commands = ["snapshot", "dump", "pause", "resume", "top", "report"];
    for command in commands {
        scratch.dripline(&[command, pid]).fail(2, &[pid, "not tracked", "dripline attach"]);
    }
    service.end();
    for command in commands.into_iter().chain(["attach"]) {
        scratch.dripline(&[command, pid]).fail(2, &[pid, "no process"]);
    }
}

#[test]
fn another_user_is_refused() {
    if !is_root() {
        return;
    }
    let scratch = built("service.c");
    let service = Service::start(&mut scratch.run(&["./test"]));
    for command in ["snapshot", "dump", "pause", "attach"] {
        // The build folder may be closed to that user.
        let line = format!("cd / && {AS_NOBODY} /dev/fd/3 {command} {} 3<{DRIPLINE}", service.pid);
        scratch.shell(&line).fail(2, &[&service.pid, "belongs to"]);
    }
    service.end();
}
