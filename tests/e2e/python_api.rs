//! The module `dripline`, with and without dripline.

use std::process::Command;

use serde_json::Value;

use crate::runtimes::Python;
use crate::support::{Run, Scratch, line, program, repository, text};

const REFUSALS: &str = "a name cannot hold a NUL: 'a\\x00'\na name must be a str, not int\n";

fn asserting(command: &mut Command) -> &mut Command {
    command
        .args(["-B", &program("python/asserting.py")])
        .env("PYTHONPATH", repository("bindings/python"))
}

#[test]
fn without_dripline_it_does_nothing() {
    let scratch = Scratch::new();
    let printed = asserting(&mut scratch.command(&["python3"])).succeed().stdout;
    let names = ["leak", "small leak", "python", "cycle", "thread", "this thread", "paused"];
    let passed = names.map(|name| format!("{name} passed\n")).concat();
    assert_eq!(text(&printed), format!("False False\n{passed}{REFUSALS}"));
}

#[test]
fn scopes_snapshots_and_assertions_reach_the_report_on_the_oldest_and_the_newest_version() {
    let (scratch, all) = (Scratch::new(), Python::all());
    for (python, collects) in [(all[0], false), (all[all.len() - 1], true)] {
        let option = Vec::from_iter(collects.then_some("--collect-garbage"));
        let mut run =
            scratch.run(&[&option[..], &["-o", "run.drip", "--", &python.command]].concat());
        let output = asserting(&mut run).succeed();
        let expected = "True True\nleak left 1 68001\nsmall leak passed\npython passed\ncycle passed\n\
            thread left 1 68001\nthis thread passed\npaused has no verdict\n";
        assert_eq!(
            text(&output.stdout),
            format!("{expected}{REFUSALS}"),
            "{}",
            text(&output.stderr)
        );
        let guilty = format!("asserting.py:{}", line("python/asserting.py", "leak"));
        assert!(text(&output.stderr).split("dripline: ").next().unwrap().contains(&guilty));

        let report = scratch.report();
        let op = |bytes| report.process().site_of_size(bytes).op.as_deref();
        let expected = [Some("inner"), Some("outer é"), Some("task"), None];
        assert_eq!([68_002, 68_003, 68_004, 68_005].map(op), expected);
        assert!(report.process().sites.iter().all(|site| site.bytes != 68_006));

        let diff = scratch
            .dripline(&["diff", "run.drip", "before", "after", "--format", "json"])
            .succeed();
        let diff: Value = serde_json::from_slice(&diff.stdout).unwrap();
        let has_cycle =
            diff["added"].as_array().unwrap().iter().any(|site| site["bytes"] == 68_007);
        assert_eq!(has_cycle, !collects);
    }
}
