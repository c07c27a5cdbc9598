//! A process or a thread ends as it does alone, and all that it did until then is reported.

use std::os::unix::process::ExitStatusExt;

use serde_json::json;

use crate::support::{Run, built, text};

#[test]
fn any_ending_amid_threads_that_allocate_runs_its_own_handlers_and_loses_nothing() {
    let scratch = built("exits.c");
    let ends = [
        ("exit", json!({"how": "exited", "status": 3}), true),
        ("quick_exit", json!({"how": "exited", "status": 4}), true),
        ("_exit", json!({"how": "exited", "status": 5}), false),
        ("abort", json!({"how": "killed", "signal": 6}), false),
        ("fault", json!({"how": "killed", "signal": 11}), false),
        ("kill", json!({"how": "killed", "signal": 9}), false),
    ];
    for (how, end, has_handler) in ends {
        let command = ["./test", how, "1000"];
        let [alone, tracked] =
            [scratch.command(&command), scratch.run(&command)].map(|mut command| {
                let output = command.finish();
                (output.status.code(), output.status.signal(), text(&output.stdout))
            });
        assert_eq!(tracked, alone, "{how}");

        let report = scratch.report();
        let process = report.process();
        assert_eq!(process.end, end);
        process.assert_left(3, 811, "exits.c", "thread");
        process.assert_left(1, 814, "exits.c", "last");
        let (left, absent, mark) =
            if has_handler { (813, 812, "handler") } else { (812, 813, "until_handler") };
        process.assert_left(1, left, "exits.c", mark);
        assert!(process.sites.iter().all(|site| site.bytes != absent), "{how}");
        // Each thread may also have been stopped between a malloc and its free.
        let in_threads: u64 = process.sites_under("churn").iter().map(|site| site.blocks).sum();
        assert!(in_threads <= 2 * 3 && process.heap().frees > 3 * 1000, "{how}: {process:#?}");
    }
}

#[test]
fn threads_that_go_on_after_mains_pthread_exit_are_tracked_to_the_end() {
    let scratch = built("leaderless.c");
    scratch.build_library("plugin.c", "plugin.so", &["-DNAME=in_plugin", "-DFRAME=1000"]);
    // Only the command is dripline's child; the end of any other process must be inferred.
    let in_shell = ["sh", "-c", "./test ./plugin.so 300000; exit"];
    for command in [["./test", "./plugin.so", "1000"], in_shell] {
        let report = scratch.track_unchanged(&[], &command);
        assert!(report.complete, "{:?}", report.incomplete_reasons);
        let process = report.processes.last().unwrap();
        for (bytes, mark) in [(821, "main"), (823, "last"), (824, "at_exit")] {
            process.assert_left(1, bytes, "leaderless.c", mark);
        }
        assert!(process.sites.iter().all(|site| site.bytes != 822));
        assert_eq!(process.site_of_size(1000).functions()[..3], ["in_plugin", "run", "go_on"]);
    }
}

#[test]
fn libc_keeps_its_own_memory_for_threads_that_run_during_exit() {
    let report = built("libc_in_use.c").track_unchanged(&[], &["./test", "50"]);
    let process = report.process();
    process.assert_left(1, 831, "libc_in_use.c", "last");
    assert!(!process.sites_under("setlocale").is_empty());
    assert!(!process.sites_under("getpwuid").is_empty());
}

#[test]
fn the_destructors_of_thread_locals_are_seen() {
    let report = built("thread_locals.cc").track_unchanged(&[], &["./test", "20"]);
    let process = report.process();
    let sites = process.sites_under("Local::~Local()");
    sites.iter().for_each(|site| site.frames[0].assert_at("thread_locals.cc", "destructor"));
    assert_eq!(
        Vec::from_iter(sites.iter().map(|site| (site.blocks, site.bytes))),
        [(20, 20 * 842), (1, 842)]
    );
    assert!(process.sites.iter().all(|site| site.bytes != site.blocks * 841));
}
