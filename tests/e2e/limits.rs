//! The host runs on when dripline has no room, and the report says so (hazard 11).

use rustix::process::{Pid, Signal, kill_process};

use crate::server::{Server, left_by};
use crate::support::{CONTAINER, DRIPLINE, Run, built, has_containers, text};

#[test]
fn a_stopped_collector_holds_the_host_up_only_for_a_moment() {
    let scratch = built("served.c");
    for (limit, is_whole) in [("100M", true), ("10M", false)] {
        let mut server = Server::start(&mut scratch.run(&["--spool-limit", limit, "./test"]));
        server.ask(0, 100);
        kill_process(Pid::from_child(&server.0), Signal::STOP).unwrap();
        server.ask(2_000_000, 20);
        kill_process(Pid::from_child(&server.0), Signal::CONT).unwrap();
        assert!(server.end().status.success());
        let report = scratch.report();
        if is_whole {
            assert_eq!(left_by(report.process()), 120);
        } else {
            report.assert_reason(&["filled the spool"]);
        }
    }
}

#[test]
fn a_full_or_read_only_disk_harms_nobody() {
    if !has_containers() {
        return;
    }
    let scratch = built("served.c");
    let inside = |mount: &str, line: &str| {
        let line = format!(
            "mkdir -p spool; {CONTAINER} sh -ec 'mount -t tmpfs -o {mount}; echo 0 100 1000000 20 >input; {line}' $0"
        );
        let output = scratch.bare(&line).succeed();
        assert_eq!(text(&output.stdout).lines().count(), 2, "{output:?}");
        text(&output.stderr)
    };
    let report = "$0 report spool --format json -o report.json";
    assert_eq!(inside("size=1m none spool", &format!("env $BARE ./test <input; {report}")), "");
    scratch.report().assert_reason(&["ran out of room"]);
    assert_eq!(left_by(&scratch.report().processes[0]), 100);
    assert_eq!(inside("size=4k none spool", &format!("env $BARE ./test <input; {report}")), "");
    scratch.report().assert_reason(&["could not make its rings", "No space left"]);
    assert_eq!(inside("ro none spool", "env $BARE ./test <input"), "");

    // With a collector, a few chunks are enough.
    inside("size=64k none /dev/shm", "$0 run --report json=report.json ./test <input");
    assert_eq!(left_by(scratch.report().process()), 120);
    inside("ro none /dev/shm", "$0 run --report json=report.json ./test <input");
    assert_eq!(left_by(scratch.report().process()), 120);
}

#[test]
fn low_limits_on_files_and_their_size_end_the_spool_and_not_the_host() {
    let scratch = built("served.c");
    let run = |limit: &str| {
        let line = format!(
            "rm -rf spool; echo 0 100 1000000 20 | prlimit {limit} env $BARE ./test | wc -l"
        );
        let output = scratch.bare(&line).succeed();
        assert_eq!((text(&output.stdout), text(&output.stderr)), ("2\n".into(), "".into()));
        scratch.read("spool")
    };
    assert_eq!(left_by(run("--nofile=4").process()), 120);
    run("--fsize=1000000").assert_reason(&["ran out of room", "file size"]);
    run("--as=100000000").assert_reason(&["ran out of room", "address space"]);
}

#[test]
fn dripline_itself_gets_by_with_the_low_limits_that_it_inherits() {
    let scratch = built("served.c");
    // The command itself takes more in this build than in a release.
    let sizes = text(&scratch.command(&["size", DRIPLINE]).succeed().stdout);
    let own: u64 =
        sizes.lines().last().unwrap().split_whitespace().nth(3).unwrap().parse().unwrap();
    let spaces = [20, 40, 70].map(|megabytes| format!("--as={}", own + megabytes * 1_000_000));
    for limit in spaces.into_iter().chain(["--nofile=9".into()]) {
        scratch
            .shell(&format!(
                "echo 100000 7 | prlimit {limit} $0 run --report json=report.json ./test"
            ))
            .succeed();
        assert_eq!(left_by(scratch.report().process()), 7, "{limit}");
    }
}
