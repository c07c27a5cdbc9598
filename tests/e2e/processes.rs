//! One ledger for each address space, however a process begins and ends.

use std::os::unix::process::ExitStatusExt;

use serde_json::json;

use crate::support::{Run, built, text};

#[test]
fn a_forked_child_reports_its_own_blocks_and_none_that_it_inherited() {
    let scratch = built("forks.c");
    for how in ["fork", "raw"] {
        let report = scratch.track(&["./test", how, "40"]);
        assert!(report.complete, "{:?}", report.incomplete_reasons);
        let (parent, children) = report.processes.split_first().unwrap();
        parent.assert_left(1, 701, "forks.c", "freed_by_children");
        parent.assert_left(1, 702, "forks.c", "parent");
        assert_eq!(parent.sites_under("churn").len(), 0);
        assert!(parent.sites.iter().all(|site| site.bytes % 703 != 0));
        assert_eq!(children.len(), 40);
        for child in children {
            child.assert_left(1, 703, "forks.c", "child");
            assert_eq!(
                (child.parent_pid, child.heap().allocations, child.heap().frees),
                (parent.pid, 1, 0)
            );
        }
    }
}

#[test]
fn an_image_that_exec_replaced_has_nothing_left() {
    let report = built("family.c").track(&["sh", "-c", "exec ./test"]);
    let [shell, program] = &report.processes[..] else { panic!("{report:#?}") };
    assert_eq!((&shell.end, shell.sites.len()), (&json!({"how": "replaced"}), 0));
    assert!(shell.heap().allocations > 0);
    assert_eq!(
        (program.pid, &program.command[..], program.heap().live_blocks),
        (shell.pid, &["./test".to_owned()][..], 12)
    );
}

#[test]
fn many_short_children_are_each_tracked() {
    let report = built("family.c").track(&[
        "sh",
        "-c",
        "for i in $(seq 100); do ./test & ./test | ./test; done; wait",
    ]);
    assert!(report.complete, "{:?}", report.incomplete_reasons);
    let children = report.processes.iter().filter(|process| process.command == ["./test"]);
    assert_eq!(Vec::from_iter(children.map(|child| child.heap().live_bytes)), [1187; 300]);
}

#[test]
fn events_outlive_any_end_and_dripline_ends_the_same_way() {
    let scratch = built("ending.c");
    let ends = [
        ("_exit", json!({"how": "exited", "status": 42})),
        ("9", json!({"how": "killed", "signal": 9})),
        ("11", json!({"how": "killed", "signal": 11})),
    ];
    for (how, end) in ends {
        let alone = scratch.command(&["./test", how]).finish().status;
        let tracked = scratch.run(&["./test", how]).finish().status;
        assert_eq!((tracked.code(), tracked.signal()), (alone.code(), alone.signal()));
        let report = scratch.report();
        let process = report.process();
        assert_eq!((&process.end, process.heap().live_bytes), (&end, 801 + 802));
        let age = |bytes| process.site_of_size(bytes).samples[0].age_seconds;
        assert!(age(801) - age(802) > 0.19, "the program sleeps 0.2 s between them");
    }
}

#[test]
fn a_child_that_returns_into_an_interrupted_hook_leaves_its_parents_rings_alone() {
    let scratch = built("fork_in_handler.c");
    for how in ["fork", "_Fork"] {
        let pairs: u64 =
            text(&scratch.run(&["./test", how]).succeed().stdout).trim().parse().unwrap();
        let report = scratch.report();
        assert!(report.complete, "{:?}", report.incomplete_reasons);
        let heap = report.processes[0].heap();
        assert_eq!((heap.allocations, heap.frees), (pairs, pairs));
    }
}

#[test]
fn a_child_that_returns_into_an_interrupted_spawn_comes_through() {
    let report = built("fork_in_handler.c").track(&["./test", "_Fork", "/bin/true"]);
    assert_eq!(report.of("test").len(), 101);
}

#[test]
fn a_child_whose_parent_ends_at_once_is_not_missed() {
    let scratch = built("daemon.c");
    for _ in 0..20 {
        assert_eq!(scratch.track(&["./test"]).processes.len(), 2);
    }
}
