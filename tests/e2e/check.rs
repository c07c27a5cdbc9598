//! `dripline check`: its statuses, live and on captures, and the options for suites.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use crate::json::Report;
use crate::support::{Run, Scratch, built, text};

/// Asserts the status of each line of shell, in which `$0` is dripline.
#[track_caller]
pub fn assert_statuses(scratch: &Scratch, cases: &[(&str, i32)]) {
    for &(line, status) in cases {
        let output = scratch.shell(line).finish();
        let printed = text(&[output.stdout, output.stderr].concat());
        assert_eq!(output.status.code(), Some(status), "{line}\n{printed}");
    }
}

#[test]
fn it_fails_on_the_chosen_kinds_past_the_thresholds_live_and_on_captures() {
    let scratch = built("gated.c");
    fs::write(scratch.path("a:b.supp"), "leak:lose\n").unwrap();
    fs::write(scratch.path("other.supp"), "leak:other\n").unwrap();
    let cases = [
        ("", "hold point-inside map", 0),
        ("", "lose", 23),
        ("--fail-on indirect", "lose", 23),
        ("--fail-on possible,reachable", "lose map", 0),
        ("--fail-on definite --fail-on possible", "point-inside", 23),
        ("--fail-on reachable", "hold", 23),
        ("--max-bytes 150", "lose", 0),
        ("--max-bytes 149", "lose", 23),
        ("--max-blocks 2", "lose", 0),
        ("--max-blocks 1 --max-bytes 1K", "lose", 23),
        ("--max-blocks 1 --fail-on definite", "lose", 0),
        ("--suppressions other.supp --suppressions a:b.supp", "lose", 0),
        ("--suppressions other.supp", "lose", 23),
    ];
    for (options, words, status) in cases {
        let live = format!("$0 check {options} -o run.drip -- ./test {words}");
        assert_statuses(
            &scratch,
            &[(&live, status), (&format!("$0 check {options} run.drip"), status)],
        );
    }
    assert_statuses(
        &scratch,
        &[
            ("DRIPLINE_MAX_BYTES=1K $0 check run.drip", 0),
            ("DRIPLINE_MAX_BYTES=1K $0 check --max-bytes 1 run.drip", 23),
            ("cp a:b.supp c.supp; DRIPLINE_SUPPRESSIONS=other.supp:c.supp $0 check run.drip", 0),
            ("$0 check --max-bytes 150 run.drip ./run.drip", 0),
            ("cp run.drip again.drip; $0 check --max-bytes 150 run.drip again.drip", 23),
            ("DRIPLINE_FAIL_ON=definite DRIPLINE_BASELINE=absent $0 run -- ./test lose", 0),
        ],
    );
}

#[test]
fn the_commands_own_failure_comes_first_but_only_live() {
    let scratch = built("gated.c");
    assert_statuses(
        &scratch,
        &[
            ("$0 check -o leaky.drip -- ./test lose fail", 7),
            ("$0 check leaky.drip", 23),
            ("$0 check -o clean.drip -- ./test fail", 7),
            ("$0 check clean.drip", 0),
            ("$0 check -- ./absent", 127),
        ],
    );
    assert_eq!(
        scratch.dripline(&["check", "--", "./test", "die"]).finish().status.signal(),
        Some(9)
    );
}

#[test]
fn what_was_not_seen_is_24_unless_it_is_waived_and_a_waiver_hides_no_leak() {
    let scratch = built("gated.c");
    scratch.build("gated.c", "static", &["-static"]);
    assert_statuses(
        &scratch,
        &[
            ("$0 check -o static.drip -- ./static", 24),
            ("$0 check --allow-incomplete other static.drip", 24),
            ("$0 check --allow-incomplete 'other, stat*' static.drip", 0),
            ("$0 check --allow-incomplete ./static static.drip", 0),
            ("$0 check --skip static static.drip", 0),
            ("$0 check --skip static -- ./static", 0),
            ("$0 check -- sh -c './static; ./test lose'", 23),
            ("$0 check --allow-incomplete '*' -o both.drip -- sh -c './static; ./test lose'", 23),
            ("$0 check --skip test,static both.drip", 0),
            ("$0 check -o death.drip -- ./test hold a/b kill-child", 24),
            ("$0 check --allow-incomplete test death.drip", 0),
            ("$0 check --allow-incomplete 'test hold*child' death.drip", 0),
            ("$0 check --allow-incomplete 'test lose*' death.drip", 24),
            (
                "$0 check --allow-incomplete '*one' -- sh -c './test kill-child one; ./test kill-child two'",
                24,
            ),
            ("$0 run --no-scan -o blind.drip -- ./test lose; $0 check blind.drip", 24),
            ("DRIPLINE_NO_SCAN=1 $0 check -- ./test lose", 23),
            ("$0 check --only typo --allow-incomplete test -- ./test lose", 24),
        ],
    );
    let output = scratch.shell("$0 check -- ./test kill-child kill-child").finish();
    assert_eq!(text(&output.stderr).matches(", and 1 more) was not scanned: ").count(), 1);
}

#[test]
fn each_report_goes_where_it_is_asked_for() {
    let scratch = built("gated.c");
    let line = "$0 check --format json -o run.drip --report json=report.json -- ./test lose";
    let live = scratch.shell(line).finish();
    assert_eq!((Report::parse(&live.stderr), live.stdout), (scratch.report(), vec![]));
    let line = "DRIPLINE_REPORT=text=a,b.txt,json=report.json $0 check run.drip";
    let later = scratch.shell(line).finish();
    assert_eq!((later.stdout, later.stderr), (fs::read(scratch.path("a,b.txt")).unwrap(), vec![]));

    let says = |line: &str| !scratch.shell(line).finish().stderr.is_empty();
    assert!(!says("$0 run --quiet -- ./test lose") && !says("$0 check --quiet -- ./test hold"));
    assert!(says("$0 check --quiet -- ./test lose") && says("$0 check -q --format json -- ./test"));
}

#[test]
fn a_parallel_suite_is_gated_once_with_each_leak_under_its_test() {
    let scratch = built("gated.c");
    let line = "export DRIPLINE_OUTPUT_DIR=new/suite DRIPLINE_QUIET=1
        for i in 1 2 3 4; do $0 run --test ../Same -- ./test hold & done; wait
        $0 run -- ./absent; $0 check new/suite && $0 run --test 'Cart.Add/0' -- ./test lose
        $0 run -o new/suite/by-file.drip -- ./test lose; ls -A new/suite";
    let files = text(&scratch.shell(line).succeed().stdout);
    let mut stems = Vec::from_iter(files.lines().map(|file| file.rsplit_once('-').unwrap().0));
    stems.sort();
    assert_eq!(stems, ["Cart.Add_0", "Same", "Same", "Same", "Same", "by"]);

    let output = scratch.dripline(&["check", "--format", "junit", "new/suite"]).finish();
    let report = text(&output.stdout);
    assert_eq!(output.status.code(), Some(23));
    assert!(["\"Cart.Add/0\"", "\"by-file\""].iter().all(|name| report.contains(name)), "{report}");
}

#[test]
fn a_test_that_was_killed_with_its_dripline_keeps_the_suite_from_passing() {
    let scratch = built("gated.c");
    assert_statuses(
        &scratch,
        &[
            ("$0 run --output-dir suite -- ./test; $0 check suite", 0),
            ("$0 run --output-dir suite -- sh -c 'kill -9 $PPID; rm -r $DRIPLINE_OUTPUT'", 137),
            ("$0 check --allow-incomplete sh,test suite", 24),
            ("$0 check --allow-incomplete '*' suite", 0),
        ],
    );
}

#[test]
fn a_wrong_request_is_refused_before_the_command_starts() {
    let scratch = built("gated.c");
    scratch.shell("mkdir empty; $0 run -o run.drip -- ./test").succeed();
    let cases: [(&str, &[&str]); 7] = [
        ("./test lose", &["did you mean `dripline check -- ./test lose`"]),
        ("sh", &["sh is a program"]),
        ("run.drip -- echo ran", &["either captures or a command"]),
        ("-o x run.drip", &["--report"]),
        ("empty", &["no spool or capture"]),
        ("--report json=run.drip run.drip", &["named twice"]),
        ("--suppressions absent -- echo ran", &["absent", "No such file"]),
    ];
    for (words, causes) in cases {
        scratch.shell(&format!("$0 check {words}")).fail(2, causes);
    }
    scratch.shell("$0 check --output-dir test -- echo ran").fail(125, &["it is no folder"]);
    for (kind, cause) in [("finding", "`findings`"), ("posible", "`possible`"), ("", "expected")] {
        let output = scratch.dripline(&["check", "--fail-on", kind, "run.drip"]).finish();
        assert!(output.status.code() == Some(2) && text(&output.stderr).contains(cause), "{kind}");
    }
}
