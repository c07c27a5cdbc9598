//! Each program that the host starts runs as it would alone, and is tracked or named.

use serde_json::json;

use crate::support::{Run, Scratch, built, is_root, needed, program, text};

const WAYS: [&str; 14] = [
    "execve",
    "execv",
    "execvp",
    "execvpe",
    "execl",
    "execle",
    "execlp",
    "fexecve",
    "vfork",
    "clone",
    "posix_spawn",
    "posix_spawnp",
    "system",
    "popen",
];

fn launcher() -> Scratch {
    let scratch = built("launches.c");
    scratch.build("launched.c", "child", &[]);
    scratch
}

#[test]
fn a_child_is_tracked_however_it_is_started_and_sees_the_environment_that_it_was_given() {
    let scratch = launcher();
    for how in WAYS {
        for environment in ["kept", "emptied"] {
            let report = scratch.track_unchanged(&[], &["./test", how, environment, "./child"]);
            let ([parent], [child]) =
                (&report.assert_complete().of("test")[..], &report.of("child")[..])
            else {
                panic!("{how}, {environment}: {report:#?}")
            };
            parent.assert_left(1, 1201, "launches.c", "before");
            parent.assert_left(1, 1202, "launches.c", "after");
            assert!(
                parent.sites.iter().all(|site| site.resource == "heap" && site.bytes % 24 != 0),
                "{how}"
            );
            child.assert_left(1, 1203, "launched.c", "launched");
            assert_eq!(child.end, json!({"how": "exited", "status": 3}));
        }
    }
}

#[test]
fn a_childs_own_preloads_and_a_huge_environment_stay_as_they_were_given() {
    let scratch = launcher();
    scratch.build_library("plugin.c", "plugin.so", &["-DNAME=unused", "-DFRAME=1"]);
    let line = "env -i A=1 LD_PRELOAD=./plugin.so ONLY= $(seq -f V%g=1 3000) sh -c 'cd .; exec ./child'; \
                env -i ONLY= LD_PRELOAD= ./child; env -i env; true";
    let report = scratch.track_unchanged(&[], &["sh", "-c", line]);
    assert_eq!((report.assert_complete().of("child").len(), report.of("env").len()), (2, 1));
}

/// Builds `./child` as a program that dripline cannot track, for each cause in turn.
fn each_untrackable(scratch: &Scratch, check: impl Fn(&str)) {
    scratch.build("launched.c", "child", &["-static"]);
    check("statically linked");
    let (musl, i386) = (needed("usr/lib/x86_64-linux-musl/libc.so"), needed("usr/lib32/libc.so.6"));
    std::os::unix::fs::symlink(&musl, scratch.path("ld-musl-x86_64.so.1")).unwrap();
    let folder = i386.trim_end_matches("/libc.so.6");
    let builds = [
        ("uses musl", format!("{musl} -Wl,--dynamic-linker=$PWD/ld-musl-x86_64.so.1")),
        (
            "32-bit",
            format!("-m32 {i386} -Wl,--dynamic-linker={folder}/ld-linux.so.2,-rpath,{folder}"),
        ),
    ];
    for (cause, flags) in builds {
        scratch.shell(&format!("cc -nostdlib {} {flags} -o child", program("foreign.c"))).succeed();
        check(cause);
    }
}

#[test]
fn a_program_that_cannot_be_tracked_runs_without_a_complaint_and_is_named() {
    let scratch = built("launches.c");
    scratch.shell("echo \"#!$PWD/child\" >script; chmod +x script").succeed();
    each_untrackable(&scratch, |cause| {
        let commands: [(&str, &[&str]); 7] = [
            ("child", &["./child"]),
            ("child", &["sh", "-c", "exec ./child"]),
            ("child", &["./test", "vfork", "kept", "./child"]),
            ("child", &["./test", "posix_spawn", "emptied", "./child"]),
            ("child", &["./test", "system", "kept", "./child"]),
            ("child", &["env", "PATH=/nowhere:", "child"]),
            ("script", &["./test", "execv", "kept", "./script"]),
        ];
        for (name, command) in commands {
            let (alone, tracked) =
                (scratch.command(command).finish(), scratch.run(command).finish());
            assert_eq!(
                (tracked.status, text(&tracked.stdout)),
                (alone.status, text(&alone.stdout))
            );
            assert!(
                alone.status.code() == Some(3) || text(&alone.stdout).ends_with("status 0x300\n")
            );
            assert!(text(&tracked.stderr).starts_with("dripline: "), "{tracked:?}");
            scratch.report().assert_reason(&[&format!("{name} (pid"), cause, "--skip"]);
        }
        scratch.track(&["--skip", "child", "./test", "execv", "kept", "./child"]).assert_complete();
    });
}

#[test]
fn a_setuid_child_is_named() {
    if is_root() {
        let scratch = launcher();
        scratch.shell("chown 65534 child; chmod u+s child").succeed();
        let report = scratch.track_unchanged(&[], &["./test", "execv", "kept", "./child"]);
        report.assert_reason(&["child (pid", "setuid"]);
    }
}

#[test]
fn a_program_that_another_user_runs_is_named_and_hears_nothing_of_the_library() {
    if is_root() {
        let scratch = Scratch::new();
        for run in ["exec 'id', '-u'", "system 'id -u; true'", "require POSIX; print `id -u`"] {
            let line = format!("$< = $> = 65534; {run}");
            let output = scratch.run(&["perl", "-e", &line]).succeed();
            assert!(
                text(&output.stdout) == "65534\n" && text(&output.stderr).starts_with("dripline: "),
                "{output:?}"
            );
            scratch.report().assert_reason(&["another user"]);
        }
        let line = "import os; os.setuid(65534); os.system('id -u')";
        let output = scratch.run(&["--skip", "*python*", "python3", "-c", line]).succeed();
        assert!(
            text(&output.stdout) == "65534\n" && text(&output.stderr).starts_with("dripline: "),
            "{output:?}"
        );
        scratch.report().assert_reason(&["sh was not tracked", "another user"]);
    }
}

#[test]
fn a_static_program_that_only_hands_over_to_a_tracked_one_is_no_gap() {
    let scratch = launcher();
    let report = scratch.track(&["sh", "-c", "/lib64/ld-linux-x86-64.so.2 ./child; true"]);
    report.assert_complete().processes.last().unwrap().assert_left(
        1,
        1203,
        "launched.c",
        "launched",
    );
}

#[test]
fn a_child_that_is_started_as_the_command_ends_is_not_missed() {
    let scratch = launcher();
    for line in
        ["os.posix_spawn('./child', ['child'], {})", "ctypes.CDLL(None).popen(b'./child', b'w')"]
    {
        let line = format!("import ctypes, os; {line}; os._exit(0)");
        let report = scratch.track(&["--only", "child", "python3", "-c", &line]);
        report.process().assert_left(1, 1203, "launched.c", "launched");
    }
}

#[test]
fn a_parent_tells_how_its_children_crashed() {
    let scratch = built("ending.c");
    let output = scratch.run(&["--top", "1", "sh", "-c", "for i in $(seq 12); do ./test _exit; done; ./test 11; ./test 9; ./test 6; ./test 8; true"]).succeed();
    let report = scratch.report();
    let ends =
        Vec::from_iter(report.assert_complete().of("test").iter().skip(11).map(|child| &child.end));
    let killed = |signal| json!({"how": "killed", "signal": signal});
    assert_eq!(
        ends,
        [&json!({"how": "exited", "status": 42}), &killed(11), &killed(9), &killed(6), &killed(8)]
    );
    let shown = text(&output.stderr);
    assert!(shown.contains("killed by SIGSEGV") && shown.contains("killed by SIGFPE"), "{shown}");
    assert!(
        shown.lines().any(|line| line.starts_with("  test (") && line.contains(" processes): ")),
        "{shown}"
    );
}

#[test]
fn processes_are_chosen_by_name_through_any_that_are_left_out() {
    let scratch = launcher();
    let command = ["sh", "-c", "./test execv emptied ./child; ./test system kept ./child"];
    let chosen = |options: &[&str]| {
        let report = scratch.track_unchanged(options, &command);
        let names =
            report.assert_complete().processes.iter().map(|process| process.command[0].clone());
        Vec::from_iter(std::collections::BTreeSet::from_iter(names))
    };
    assert_eq!(chosen(&["--only", "ch*"]), ["./child"]);
    assert_eq!(chosen(&["--only", "child", "--only", "t?st,other"]), ["./child", "./test"]);
    assert_eq!(chosen(&["--skip", "sh,child"]), ["./test"]);
    scratch
        .track(&["--only", "chlid", "./test", "execv", "kept", "./child"])
        .assert_reason(&["no process was tracked", "--only"]);
}
