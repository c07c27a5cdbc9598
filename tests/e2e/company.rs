//! The host behaves as it does alone beside other tools, other preloads, and its own precautions.

use crate::support::{Run, Scratch, built, needed, text};

#[test]
fn a_program_with_a_sanitizers_runtime_runs_without_the_library_and_is_named() {
    let scratch = built("launches.c");
    for sanitizer in ["-fsanitize=address", "-fsanitize=leak"] {
        scratch.build("launched.c", "child", &[sanitizer]);
        for command in [&["./child", "x"][..], &["./test", "vfork", "kept", "./child"]] {
            let (alone, tracked) =
                (scratch.command(command).finish(), scratch.run(command).finish());
            assert_eq!(
                (tracked.status, text(&tracked.stdout)),
                (alone.status, text(&alone.stdout))
            );
            scratch.report().assert_reason(&["child (pid", "sanitizer"]);
        }
    }
}

#[test]
fn valgrind_can_be_the_command_or_run_a_bare_preload() {
    let scratch = built("served.c");
    let line = "echo 20000 1 | valgrind -q --tool=none ./test | wc -l";
    scratch.track_unchanged(&[], &["sh", "-c", line]);
    let output = scratch.bare(&format!("env $BARE sh -c '{line}'")).succeed();
    assert_eq!((text(&output.stdout), text(&output.stderr)), ("1\n".into(), "".into()));
}

#[test]
fn a_program_that_installs_a_narrow_seccomp_filter_is_tracked_to_its_end() {
    let scratch = built("sandboxed.c");
    scratch.bare("env $BARE ./test").succeed();
    for report in [scratch.track_unchanged(&[], &["./test"]), scratch.read("spool")] {
        report.process().assert_left(1, 1501, "sandboxed.c", "left");
        assert_eq!(report.process().end["status"], 0);
    }
}

#[test]
fn a_look_at_a_program_keeps_the_hosts_lock_on_its_file() {
    assert_eq!(built("self_locked.c").track(&["./test"]).assert_complete().processes.len(), 2);
}

#[test]
fn another_preloads_wrappers_are_called_and_its_own_mappings_count() {
    let scratch = built("launches.c");
    scratch.build("launched.c", "child", &[]);
    scratch.build_library("companion.c", "companion.so", &["-fno-builtin"]);
    let line = "LD_PRELOAD=$LD_PRELOAD:$PWD/companion.so ./test execv kept ./child";
    let output = scratch.run(&["sh", "-c", line]).succeed();
    assert!(text(&output.stdout).starts_with("wrapped\nwrapped\nwrapped\n1\n"), "{output:?}");
    let report = scratch.report();
    report.assert_complete().of("child")[0].assert_left(1, 1601, "companion.c", "mapped");

    // The same library stands in for an old glibc's, whose mappings are not the program's.
    scratch.shell("mv companion.so libpthread.so.9").succeed();
    let report =
        scratch.track(&["sh", "-c", "LD_PRELOAD=$LD_PRELOAD:./libpthread.so.9 ./child; true"]);
    assert!(!report.of("child")[0].totals.contains_key("mapping"));
}

#[test]
fn an_allocator_before_the_library_is_put_behind_it_or_named() {
    let scratch = built("launched.c");
    let jemalloc = needed("usr/lib/x86_64-linux-gnu/libjemalloc.so.2");
    let report =
        scratch.track(&["sh", "-c", &format!("LD_PRELOAD={jemalloc}:$LD_PRELOAD ./test; true")]);
    report.assert_complete().of("test")[0].assert_left(1, 1203, "launched.c", "launched");
    scratch
        .bare(&format!("env $BARE LD_PRELOAD={jemalloc}:./libdripline.so ./test; true"))
        .succeed();
    scratch.read("spool").assert_reason(&["libjemalloc.so.2 before libdripline.so", "first"]);
}

#[test]
fn malloc_and_free_are_seen_through_libcs_own_handle() {
    let script = "from ctypes import *
libc, anywhere = CDLL('libc.so.6'), CDLL(None)
libc.malloc.restype = anywhere.malloc.restype = c_void_p
libc.malloc(1_700_001)
libc.free(c_void_p(anywhere.malloc(1_700_002)))";
    let report = Scratch::new().track(&["--only", "python*", "python3", "-c", script]);
    let sites = report.assert_complete().processes.iter().flat_map(|process| &process.sites);
    let large = sites.filter(|site| site.resource == "heap" && site.bytes > 1_700_000);
    assert_eq!(Vec::from_iter(large.map(|site| site.bytes)), [1_700_001]);
}
