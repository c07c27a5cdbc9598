//! A run that is killed with its collector leaves a capture, and a restart keeps that.

use std::fs;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::server::{Server, left_by};
use crate::support::{Run, Scratch, built, text, until};

/// Runs until `capture` gives a checkpoint with a block of `bytes`, and kills all as the OOM killer does.
fn run_and_kill(
    scratch: &Scratch,
    options: &[&str],
    bytes: u64,
    capture: impl Fn() -> Option<PathBuf>,
) {
    let command =
        [&["run"], options, &["sh", "-c", "echo $DRIPLINE_OUTPUT >folder; exec ./test"]].concat();
    let mut server = Server::start(&mut scratch.dripline(&command));
    server.ask(1000, bytes);
    let has_it = |path: PathBuf| {
        let output = scratch.dripline(&["report", "--format", "json"]).arg(path).finish();
        output.status.success()
            && crate::json::Report::parse(&output.stdout)
                .processes
                .iter()
                .any(|process| left_by(process) == bytes)
    };
    until(|| capture().is_some_and(has_it));
    kill_process_group(Pid::from_child(&server.0), Signal::KILL).unwrap();
    server.end();
    fs::remove_dir_all(fs::read_to_string(scratch.path("folder")).unwrap().trim()).unwrap();
}

#[test]
fn each_restart_keeps_the_checkpoint_before_it_with_its_symbols() {
    let scratch = built("served.c");
    for bytes in [101, 102] {
        run_and_kill(&scratch, &["-o", "run.drip", "--checkpoint", "20ms"], bytes, || {
            Some(scratch.path("run.drip"))
        });
    }
    let line = "echo 0 0 | $0 run -o run.drip ./test; for i in 3 4; do echo 0 10$i | $0 run -o run.drip ./test; done 2>log; rm test; ls *.drip; grep -c 'kept as' log";
    assert_eq!(
        text(&scratch.shell(line).succeed().stdout).split_once("run").unwrap().1,
        ".1.drip\nrun.2.drip\nrun.3.drip\nrun.drip\n1\n"
    );
    for (name, bytes) in [("run.1.drip", 101), ("run.2.drip", 102)] {
        let report = scratch.read(name);
        report.assert_reason(&["checkpoint"]);
        assert_eq!(left_by(report.of("test")[0]), bytes);
    }
    assert_eq!(scratch.read("run.3.drip").process().end["signal"], 9);
    assert_eq!(left_by(scratch.read("run.drip").process()), 104);
}

#[test]
fn a_long_run_with_no_options_checkpoints_to_the_cache() {
    let scratch = built("served.c");
    let all = || {
        Vec::from_iter(
            fs::read_dir(scratch.path("cache/dripline/checkpoints"))
                .into_iter()
                .flatten()
                .map(|file| file.unwrap().path()),
        )
    };
    run_and_kill(&scratch, &[], 101, || all().into_iter().max());

    let mut server = Server::start(&mut scratch.run(&["--checkpoint", "20ms", "./test"]));
    server.ask(2_000_000, 102);
    until(|| all().len() > 1);
    assert!(server.end().status.success());
    assert_eq!(
        (all().len(), left_by(scratch.report().process())),
        (1, 102),
        "a run that ends removes its own"
    );
}
