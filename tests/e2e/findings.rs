//! Misuse of the heap and of declared resources.

use std::fs;

use serde_json::json;

use crate::formats::{cases, markdown, sarif};
use crate::sites::{findings, marks, observe};
use crate::support::{Run, Scratch, built, line, repository, text};

const SOURCE: &str = "misuse.cc";
const GATE: [&str; 3] = ["check", "--fail-on", "findings"];
const ABORTED: i32 = -libc::SIGABRT;

#[test]
fn each_misuse_has_its_stacks_and_is_where_memcheck_says() {
    let scratch = built(SOURCE);
    let wrong = "mismatched-free";
    for (how, status, expected) in [
        ("double", ABORTED, &[("double-free", ["misused", "made", "freed"])][..]),
        ("late", 23, &[("double-free", ["misused", "made", "freed"])]),
        ("realloc", 23, &[("double-free", ["resized", "made", "freed"])]),
        ("child", 23, &[("double-free", ["misused", "made", "freed"])]),
        ("interior", ABORTED, &[("interior-free", ["misused", "made", ""])]),
        ("invalid", ABORTED, &[("invalid-free", ["misused", "", ""])]),
        ("families", 23, &["array", "malloc", "single"].map(|it| (wrong, [it, it, ""]))),
    ] {
        let (printed, _, report) =
            observe(&scratch, &[&GATE[..], &["--", "./test", how]].concat(), status);
        let expected = Vec::from_iter(expected.iter().map(|&(kind, it)| (kind, marks(SOURCE, it))));
        assert_eq!(findings(&report, SOURCE), expected, "{how}");
        let first = &report["processes"][usize::from(how == "child")]["findings"][0];
        match how {
            "interior" => assert_eq!(
                (&first["subject"]["address"], &first["subject"]["offset"]),
                (&json!(printed.trim()), &json!(17))
            ),
            "families" => assert_eq!(
                [&first["made_by"], &first["freed_by"], &first["count"]],
                [&json!("new[]"), &json!("free"), &json!(3)]
            ),
            "invalid" => {}
            _ => assert_eq!(first["address"], printed.trim()),
        }
        if ["double", "interior", "families"].contains(&how) {
            let log = text(&scratch.command(&["valgrind", "-q", "./test", how]).succeed().stderr);
            let errors = log.split("free() / delete").skip(1);
            let lines = errors.map(|it| {
                it.split("misuse.cc:").nth(1).unwrap().split(')').next().unwrap().parse().unwrap()
            });
            assert_eq!(
                Vec::<u32>::from_iter(lines),
                Vec::from_iter(expected.iter().map(|it| it.1[0])),
                "{log}"
            );
        }
    }
}

/// The length of the library's path decides which addresses libc has used and freed for dripline.
#[test]
fn a_double_free_is_found_wherever_the_library_lies() {
    let scratch = built(SOURCE);
    for length in (1..64).step_by(8) {
        let folder = "d".repeat(length);
        fs::create_dir(scratch.path(&folder)).unwrap();
        let library = scratch.path(&format!("{folder}/libdripline.so"));
        scratch.dripline(&["lib", "-o"]).arg(&library).succeed();
        let mut test = scratch.command(&["./test", "double"]);
        test.env("LD_PRELOAD", library).env("DRIPLINE_OUTPUT", format!("{length}.spool")).finish();
        let report = scratch.dripline(&["report", &format!("{length}.spool")]).succeed();
        assert!(text(&report.stdout).contains("double free of a 64-byte"), "in {folder}");
    }
}

#[test]
fn without_free_stacks_an_abort_still_gives_the_stack_of_the_misuse() {
    let scratch = built(SOURCE);
    let (_, said, report) = observe(&scratch, &["run", "--", "./test", "double"], ABORTED);
    assert_eq!(
        findings(&report, SOURCE),
        [("double-free", marks(SOURCE, ["misused", "made", ""]))]
    );
    assert!(
        said.contains("double free of a 64-byte heap block") && said.contains("--free-stacks"),
        "{said}"
    );

    scratch.bare("env $BARE ./test double").finish();
    let report = scratch.dripline(&["report", "spool", "--format", "json"]).succeed().stdout;
    assert_eq!(
        findings(&serde_json::from_slice(&report).unwrap(), SOURCE)[0].1[0],
        line(SOURCE, "misused")
    );
}

#[test]
fn a_declared_resource_that_is_released_twice_or_never_made_is_one() {
    let (_, _, report) =
        observe(&built(SOURCE), &[&GATE[..], &["--", "./test", "declared"]].concat(), 23);
    let expected =
        [("double-free", ["again", "tracked", "untracked"]), ("invalid-free", ["unknown", "", ""])];
    assert_eq!(findings(&report, SOURCE), expected.map(|(kind, it)| (kind, marks(SOURCE, it))));
}

#[test]
fn what_no_hook_has_seen_being_made_gives_none() {
    let scratch = built(SOURCE);
    scratch.build(SOURCE, "direct", &["-DDIRECT"]);
    let private = ["-DLIBRARY", "-static-libstdc++", "-Wl,--exclude-libs,ALL", "-s"];
    scratch.build_library("private_new.cc", "libprivate.so", &private);
    scratch.build("private_new.cc", "private", &["./libprivate.so"]);
    for command in [["./test", "paused"], ["./direct", ""], ["./private", ""]] {
        for options in [&["run", "--no-scan"][..], &GATE] {
            let (_, _, report) = observe(&scratch, &[options, &["--"], &command].concat(), 0);
            assert_eq!(findings(&report, SOURCE), [], "{command:?}");
        }
    }
}

#[test]
fn findings_fail_a_gate_only_if_it_is_told_so_and_in_every_format() {
    let scratch = built(SOURCE);
    let (_, said, report) = observe(
        &scratch,
        &["check", "--free-stacks", "-o", "run.drip", "--", "./test", "families"],
        0,
    );
    assert_eq!((findings(&report, SOURCE).len(), report["verdict"].get("findings")), (3, None));
    assert!(said.contains("which new[] has made (3 times)"), "{said}");

    let formats = ["--report", "junit=a.xml,sarif=a.sarif,markdown=a.md", "run.drip"];
    let (printed, _, report) = observe(&scratch, &[&GATE[..], &formats].concat(), 23);
    assert_eq!(
        (&report["verdict"]["findings"], &report["verdict"]["fail_on"]),
        (&json!(5), &json!(["findings"]))
    );
    assert!(printed.ends_with("FAILED: 5 findings\n"), "{printed}");
    let read = |name| fs::read_to_string(scratch.path(name)).unwrap();
    let [case] = &cases(&read("a.xml"))[..] else { panic!() };
    assert!(case.result == "failure" && case.message.ends_with("2 more findings"), "{case:?}");
    let result = &sarif(&read("a.sarif"))["results"][0];
    assert_eq!([&result["ruleId"], &result["level"]], ["finding", "error"]);
    assert_eq!(
        result["locations"][0]["physicalLocation"]["region"]["startLine"],
        line(SOURCE, "array")
    );
    let (code, prose) = markdown(&read("a.md"));
    assert!(
        prose.starts_with("dripline: findings\n") && code.contains("which new[] has made"),
        "{prose}"
    );

    // Memcheck's own entries accept them, and no rule for leaks does.
    let valgrind =
        ["valgrind", "-q", "--gen-suppressions=all", "--log-file=a.supp", "./test", "families"];
    scratch.command(&valgrind).succeed();
    fs::write(scratch.path("one.supp"), "{\nfirst\nMemcheck:Free\nfun:free\nfun:*mix_families*\n}")
        .unwrap();
    fs::write(scratch.path("leaks.supp"), "leak:main").unwrap();
    for (rules, status, left) in [("a.supp", 0, 0), ("one.supp", 23, 2), ("leaks.supp", 23, 5)] {
        let (_, _, report) = observe(
            &scratch,
            &[&GATE[..], &["--suppressions", rules, "run.drip"]].concat(),
            status,
        );
        assert_eq!(
            (&report["verdict"]["findings"], findings(&report, SOURCE).len()),
            (&json!(left), 3),
            "{rules}"
        );
    }

    let older = repository("tests/captures/v1-scanned.drip");
    let printed = observe(&scratch, &[&GATE[..], &[older.to_str().unwrap()]].concat(), 24).0;
    assert!(printed.contains("did not look for findings"), "{printed}");
}

/// `./misuse double`, and then `./crashes freed`. It stands for every capture of its version.
#[test]
fn a_capture_of_version_1_keeps_its_findings_and_its_history_of_frees() {
    let (scratch, capture) = (Scratch::new(), repository("tests/captures/v1-findings.drip"));
    let capture = capture.to_str().unwrap();
    let (_, _, report) = observe(&scratch, &[&GATE[..], &[capture]].concat(), 23);
    let all = findings(&report, ".c");
    assert_eq!(Vec::from_iter(all.iter().map(|it| it.0)), ["double-free", "crash"]);
    let address = report["processes"][2]["findings"][0]["address"].as_str().unwrap();
    let found = &crate::sites::look_up(&scratch, capture, address)[0];
    assert_eq!(
        [&found["offset"], &found["bytes"], &found["live"]],
        [&json!(17), &json!(4 << 20), &json!(false)]
    );
}
