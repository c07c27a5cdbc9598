//! Stacks are exact, whatever the shape of their frames and whatever is loaded in between.

use crate::support::{Run, Scratch, built, repository, text};

#[test]
fn frames_of_every_shape_unwind_as_they_were_built_and_as_libgcc_has_them() {
    for flags in [&["-O2"][..], &["-O0", "-fno-omit-frame-pointer"]] {
        let scratch = Scratch::new();
        scratch.build("shapes.c", "test", flags);
        let report = scratch.track_unchanged(&["--check-stacks"], &["./test"]);
        report.assert_stacks_agree();
        let stack = |bytes| {
            let site = report.process().site_of_size(bytes);
            assert_eq!(report.process().blocks_of_size(bytes), 2);
            site.functions()
        };
        assert_eq!(stack(601)[..3], ["leave", "realigned", "main"]);
        assert_eq!(
            stack(602)[..10_002],
            [&["leave"][..], &["recurse"; 10_000], &["main"]].concat()
        );
        assert_eq!(stack(603), [&["leave"][..], &["recurse"; 16_383], &["[truncated]"]].concat());
        assert_eq!(stack(604)[..5], ["leave", "to_floor", "deep_caller", "both_callers", "main"]);
        assert_eq!(
            stack(605)[..5],
            ["leave", "to_floor", "shallow_caller", "both_callers", "main"]
        );
        assert_eq!(stack(613)[..3], ["leave", "huge_frame", "main"]);
        assert_eq!(stack(606)[..3], ["leave", "through_rbx", "main"]);
        for in_handler in [stack(607), stack(608)] {
            assert!(
                in_handler.starts_with(&["leave", "on_signal"]) && in_handler.contains(&"main"),
                "{in_handler:?}"
            );
        }
        assert_eq!(stack(609)[..2], ["leave", "coroutine"]);
        assert_eq!(stack(610), ["leave", "[unknown code]", "[truncated]"]);
        assert_eq!(stack(614), ["leave", "no_table", "[truncated]"]);
        assert_eq!(stack(615)[..3], ["leave", "switch_stack", "main"]);
        for (bytes, shape) in [(616, "through_rbx"), (617, "realigned"), (618, "switch_stack")] {
            assert_eq!(stack(bytes)[..3], ["leave", shape, "small_stack"]);
        }
        assert_eq!(stack(601).last(), Some(&"_start"));
    }
}

#[test]
fn coroutines_keep_their_stacks_across_threads_and_reused_memory() {
    let report = built("coroutines.c").track_unchanged(&["--check-stacks"], &["./test", "10"]);
    report.assert_stacks_agree();
    for (bytes, body) in [(621, "even"), (622, "odd")] {
        report.process().assert_left(10 * 4 * 2, bytes, "coroutines.c", "leave");
        assert_eq!(report.process().site_of_size(bytes).functions()[1], body);
    }
}

#[test]
fn a_wrong_unwind_table_ends_the_stack_and_not_the_host() {
    let report = built("shapes.c").track_unchanged(&[], &["./test", "wrong"]);
    assert_eq!(
        report.process().site_of_size(611).functions(),
        ["leave", "wrong_table", "[truncated]"]
    );
}

#[test]
fn stacks_that_change_on_every_call_never_reuse_a_stale_suffix() {
    let report = built("wander.c").track(&["--check-stacks", "./test"]);
    report.assert_stacks_agree();
    assert!(report.process().heap().allocations > 100_000);
}

#[test]
fn a_library_at_an_unloaded_ones_address_gets_its_own_rules_and_names() {
    let scratch = built("loader.c");
    scratch.build_library("plugin.c", "first.so", &["-DNAME=from_first", "-DFRAME=1000"]);
    scratch.build_library("plugin.c", "other.so", &["-DNAME=from_other", "-DFRAME=3000"]);
    scratch.build_library("early_dlsym.c", "old_glibc.so", &["-DHIDE_FIND_OBJECT"]);
    for preload in ["", ":./old_glibc.so"] {
        let loads = "./first.so ./other.so ".repeat(10);
        let line = format!("LD_PRELOAD=$LD_PRELOAD{preload} exec ./test {loads}");
        let output = text(&scratch.run(&["--check-stacks", "sh", "-c", &line]).succeed().stdout);
        let addresses = Vec::from_iter(output.lines());
        assert!(
            addresses.windows(2).any(|pair| pair[0] == pair[1]),
            "no address was reused: {addresses:?}"
        );

        let report = scratch.report();
        report.assert_stacks_agree();
        for (bytes, name) in [(1000, "from_first"), (3000, "from_other")] {
            let process = report.processes.last().unwrap();
            assert_eq!(process.blocks_of_size(bytes), 10);
            assert_eq!(process.site_of_size(bytes).functions()[..3], [name, "run", "main"]);
        }
    }
}

#[test]
fn a_busy_threads_caches_forget_an_unloaded_library() {
    let scratch = built("loader.c");
    scratch.build_library("plugin.c", "first.so", &["-DBUSY", "-DNAME=from_first", "-DFRAME=1000"]);
    scratch.build_library("plugin.c", "other.so", &["-DBUSY", "-DNAME=from_other", "-DFRAME=3000"]);
    let loads = ["./first.so", "./other.so"].repeat(2);
    let report = scratch.track(&[&["--check-stacks", "./test"], &loads[..]].concat());
    report.assert_stacks_agree();
    for (bytes, name) in [(1000, "from_first"), (3000, "from_other")] {
        assert_eq!(report.process().blocks_of_size(bytes), 6);
        for site in report.process().sites_of_size(bytes) {
            assert_eq!(site.functions()[..3], [name, "run", "main"]);
        }
    }
}

#[test]
fn the_benchmarks_recursions_have_libgccs_stacks_while_the_log_of_stacks_rests_and_after() {
    for (name, arguments) in [("parser", &["2"][..]), ("tree", &["20000", "4"])] {
        for flags in [&[][..], &["-O1", "-fno-omit-frame-pointer"]] {
            let scratch = Scratch::new();
            let source = repository(&format!("scripts/bench/{name}.c"));
            scratch.build(source.to_str().unwrap(), "test", flags);
            let report = scratch.track(&[&["--check-stacks", "./test"], arguments].concat());
            report.assert_stacks_agree();
            assert!(report.process().heap().allocations >= 100_000);
        }
    }
}
