//! The calls of `dripline.h` that ask. The programs check the answers themselves.

use crate::json::Report;
use crate::support::{Run, Scratch, built, finish, line, read_line, text};

fn assert_reported(scratch: &Scratch, stderr: &[u8]) {
    let report = Report::parse(&std::fs::read(scratch.path("now.json")).unwrap());
    report.process().assert_left(1, 4321, "questions.c", "reported");
    assert_eq!(report.process().site_of_size(4321).op.as_deref(), Some("reported"));
    assert!(text(stderr).contains("was still running"), "{}", text(stderr));
}

#[test]
fn answers_are_exact_under_run_and_beside_a_sidecar() {
    let scratch = built("questions.c");
    assert_reported(&scratch, &scratch.run(&["-q", "./test"]).succeed().stderr);
    scratch.report().assert_complete();
    std::fs::remove_file(scratch.path("now.json")).unwrap();

    let mut sidecar = scratch.dripline(&["collect", "spool", "--once"]).start();
    read_line(&mut sidecar.stderr);
    // The shell keeps the sidecar there. The first answer shows that it has found the folder.
    let line = "until ./test codes | grep -q '^1 0'; do :; done; ./test";
    let line = format!("env $BARE sh -c \"{line}\"");
    assert_reported(&scratch, &scratch.bare(&line).succeed().stderr);
    assert!(finish(sidecar).status.success());
}

#[test]
fn threads_handlers_and_children_ask_at_once() {
    assert_eq!(built("questions.c").track(&["./test", "crowd"]).of("test").len(), 6);
}

#[test]
fn where_nobody_can_answer_the_code_says_why_and_no_count_is_zero() {
    let scratch = built("questions.c");
    let cases = [
        (scratch.command(&["./test", "codes"]), "0 -1 dripline is not loaded"),
        (scratch.run(&["--skip", "test", "./test", "codes"]), "0 -1 this process is not tracked"),
        (scratch.bare("env $BARE ./test codes"), "1 -2 no collector"),
        (scratch.run(&["--paused", "./test", "codes"]), "0 -5 this process has been paused"),
    ];
    for (mut command, expected) in cases {
        let said = text(&command.succeed().stdout);
        assert!(said.starts_with(expected), "{said}");
    }
    scratch.read("spool").assert_complete();
    assert_eq!(text(&scratch.run(&["./test", "orphan"]).finish().stdout), "-2\n");
}

#[test]
fn what_is_left_since_a_snapshot_is_counted_and_named_without_what_is_suppressed() {
    let scratch = built("left.c");
    assert_eq!(scratch.command(&["./test"]).finish().status.code(), Some(3));
    std::fs::write(scratch.path("rules"), "leak:accepted\n").unwrap();
    let said = text(&scratch.run(&["--suppressions", "rules", "./test"]).succeed().stdout);
    assert!(said.starts_with("1. 3,000 bytes in 3 blocks  op load\n"), "{said}");
    assert!(said.ends_with(&format!("left.c:{}\n", line("left.c", "rows"))), "{said}");
}
