//! A signal reaches the command once, whoever sends it and to whom, and a capture is left.

use std::fs::{self, File};
use std::io::Write;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use serde_json::json;

use crate::support::{CONTAINER, Run, Scratch, built, finish, has_containers, read_line, text};

fn children_of(pid: Pid) -> Vec<Pid> {
    let list =
        fs::read_to_string(format!("/proc/{0}/task/{0}/children", pid.as_raw_pid())).unwrap();
    list.split_whitespace().map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap()).collect()
}

/// A new terminal's far end, and its path.
fn terminal() -> (File, String) {
    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    unlockpt(&terminal).unwrap();
    let name = ptsname(&terminal, Vec::new()).unwrap().into_string().unwrap();
    (terminal.into(), name)
}

/// Calls `send` once `counted.c` is ready, and asserts that it gets one signal. `find` gives dripline.
#[track_caller]
fn assert_once(scratch: &Scratch, mut child: Child, find: fn(Pid) -> Pid, send: impl FnOnce(Pid)) {
    assert_eq!(read_line(&mut child.stdout), "ready\n");
    let dripline = find(Pid::from_child(&child));
    send(dripline);
    assert_eq!(read_line(&mut child.stdout), "signal\n");
    // It is passed on after any copy of the first.
    std::thread::sleep(std::time::Duration::from_millis(100));
    kill_process(dripline, Signal::USR2).unwrap();
    let output = finish(child);
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(0), "".into()));
    scratch.read("run.drip").process().assert_left(1, 1401, "counted.c", "left");
}

#[test]
fn a_signal_to_dripline_its_group_or_each_of_its_processes_reaches_the_command_once() {
    let scratch = built("counted.c");
    let to_each = |dripline: Pid, signal| {
        let children = children_of(dripline);
        children.into_iter().chain([dripline]).try_for_each(|pid| kill_process(pid, signal))
    };
    for send in [kill_process, kill_process_group, to_each] {
        for signal in [Signal::TERM, Signal::USR1] {
            let child = scratch.dripline(&["run", "-o", "run.drip", "./test"]).start();
            assert_once(&scratch, child, |pid| pid, |dripline| send(dripline, signal).unwrap());
        }
    }
}

#[test]
fn ctrl_c_reaches_the_command_once_even_if_that_has_left_the_group() {
    let scratch = built("counted.c");
    for argument in ["", "leader"] {
        let (mut terminal, name) = terminal();
        let line = format!("setsid --ctty $0 run -o run.drip ./test {argument} <{name}; exit");
        assert_once(
            &scratch,
            scratch.shell(&line).start(),
            |shell| children_of(shell)[0],
            |_| terminal.write_all(b"\x03").unwrap(),
        );
    }
}

#[test]
fn a_command_that_makes_its_own_group_can_still_read_the_terminal() {
    let (scratch, (mut terminal, name)) = (Scratch::new(), terminal());
    terminal.write_all(b"typed\n").unwrap();
    let line = format!("setsid --ctty $0 run timeout 60 head -n 1 <{name} >out 2>err && cat out");
    assert_eq!(text(&scratch.shell(&line).succeed().stdout), "typed\n");
}

#[test]
fn as_a_containers_first_process_it_passes_a_stop_on() {
    if has_containers() {
        let scratch = built("counted.c");
        let child = scratch.shell(&format!("exec {CONTAINER} $0 run -o run.drip ./test")).start();
        assert_once(
            &scratch,
            child,
            |outer| children_of(outer)[0],
            |first| kill_process(first, Signal::TERM).unwrap(),
        );
    }
}

#[test]
fn as_a_containers_first_process_it_reaps_orphans_and_gives_a_killed_commands_status() {
    if has_containers() {
        let scratch = built("ending.c");
        let inside = "(./test 11 & echo $! >pid); while test -e /proc/$(cat pid); do sleep 0.05; done; kill $$";
        let output =
            scratch.shell(&format!("{CONTAINER} $0 run -o run.drip sh -c '{inside}'")).finish();
        assert_eq!(output.status.code(), Some(128 + 15));
        assert_eq!(
            scratch.read("run.drip").assert_complete().of("test")[0].end,
            json!({"how": "killed", "signal": 11})
        );
    }
}

#[test]
fn a_signal_ends_the_wait_for_a_daemon_and_leaves_a_capture() {
    let scratch = Scratch::new();
    let line =
        "(while kill -0 $$; do sleep 0.01; done; echo alone; exec cat <&3) 2>/dev/null & exit 5";
    let mut run =
        scratch.shell(&format!("exec $0 run -o run.drip --wait forever sh -c '{line}' 3<&0"));
    let mut child = run.stdin(std::process::Stdio::piped()).start();
    assert_eq!(read_line(&mut child.stdout), "alone\n");
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let input = child.stdin.take();
    assert_eq!(child.wait().unwrap().code(), Some(5));
    drop(input);
    scratch.read("run.drip").assert_reason(&["cat (pid", "outlived"]);
}
