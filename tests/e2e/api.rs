//! `dripline.h`: ops, the header in each language, and the example of its page.

use std::fs;

use crate::json::Process;
use crate::support::{Run, Scratch, built, program, repository, text};

#[track_caller]
fn op_of(process: &Process, bytes: u64) -> Option<&str> {
    let sites = process.sites.iter();
    let mut sites = sites.filter(|site| site.samples.iter().any(|sample| sample.bytes == bytes));
    sites.next().unwrap_or_else(|| panic!("nothing has {bytes} bytes")).op.as_deref()
}

#[test]
fn each_resource_has_the_innermost_op_of_its_thread_whatever_the_names_and_pops() {
    let report = built("ops.c").track_unchanged(&["--samples", "100"], &["./test"]);
    let [parent, child] = &report.assert_complete().processes[..] else { panic!("{report:?}") };
    let long = "é".repeat(127);
    let expected = [
        (1001, None),
        (1002, Some("outer")),
        (1003, Some("inner")),
        (3 * 4096, Some("inner")),
        (1004, Some("inner")),
        (1005, Some("outer")),
        (1006, None),
        (1101, Some("around")),
        (1102, Some("around")),
        (1103, None),
        (1104, Some(long.as_str())),
        (1105, Some("\x1b[2J\n\u{fffd}")),
        (1106, Some("depth 256")),
        (1107, Some("depth 2")),
        (1201, Some("named later")),
        (1202, None),
        (1203, Some("named later")),
        (1399, Some("main's")),
        (1401, Some("interrupted")),
    ];
    let of_threads = (1300..1340).map(|bytes| (bytes, (bytes % 2 == 1).then_some("left open")));
    for (bytes, op) in expected.into_iter().chain(of_threads) {
        assert_eq!(op_of(parent, bytes), op, "{bytes}");
    }
    for (resource, op) in [("in handler", "interrupted"), ("in handler's op", "handler's")] {
        assert_eq!(parent.totals[resource].live_blocks, 200);
        let mut sites = parent.sites.iter().filter(|site| site.resource == resource);
        assert!(sites.all(|site| site.op.as_deref() == Some(op)), "{resource}");
    }
    assert_eq!([1501, 1502].map(|bytes| op_of(child, bytes)), [Some("forking"), Some("before")]);
}

#[test]
fn the_cxx_guard_ends_its_op_when_an_exception_leaves_its_scope() {
    let scratch = Scratch::new();
    scratch.build("ops.cc", "test", &["-std=c++98", "-O0", "-Wshadow", "-Wold-style-cast"]);
    scratch.bare("env $BARE ./test").succeed();
    for report in [scratch.track_unchanged(&[], &["./test"]), scratch.read("spool")] {
        let ops = [2001, 2002, 2003].map(|bytes| op_of(report.process(), bytes));
        assert_eq!(ops, [Some("request"), Some("parse"), None]);
    }
}

#[test]
fn python_reaches_the_calls_through_ctypes() {
    let report = Scratch::new().track(&[
        "--no-scan",
        "--only",
        "python*",
        "python3",
        "-S",
        &program("api.py"),
    ]);
    let process = report.processes.last().unwrap();
    assert_eq!(process.site_of_size(54321).op.as_deref(), Some("from python"));
}

#[test]
fn the_unit_test_in_the_docs_is_c89_and_fails_only_when_its_code_leaks() {
    let (scratch, page) = (Scratch::new(), fs::read_to_string(repository("docs/api.md")).unwrap());
    let example = page.split("```c\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(example.contains("free(row);"));
    for (source, status) in [(example.to_owned(), 0), (example.replace("free(row);", ""), 1)] {
        let path = scratch.path("example.c");
        fs::write(&path, source).unwrap();
        let flags = ["-std=c89", "-pedantic", "-O0", "-fno-pie", "-no-pie"];
        scratch.build(path.to_str().unwrap(), "test", &flags);
        let tracked = scratch.dripline(&["run", "-q", "./test"]).finish();
        assert_eq!(tracked.status.code(), Some(status), "{}", text(&tracked.stderr));
        assert!(text(&scratch.command(&["./test"]).succeed().stderr).contains("not loaded"));
    }
}
