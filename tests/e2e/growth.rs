//! The verdict on growth and its gate, on programs that run in real time.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::flames::folded;
use crate::formats::{cases, markdown, sarif};
use crate::page;
use crate::support::{Run, Scratch, built, finish, line, repository, text};

/// Each leak of `growing.c`, with its resource and the bytes that it keeps in a second.
const LEAKS: [(&str, &str, f64); 8] = [
    ("leak_by_doubling", "heap", 128_000.0),
    ("leak_from_anywhere", "heap", 12_800.0),
    ("leak_handles", "handle", 100.0),
    ("leak_in_bursts", "heap", 40_000.0),
    ("leak_late", "heap", 60_000.0),
    ("leak_mappings", "mapping", 102_400.0),
    ("leak_steadily", "heap", 100_000.0),
    ("leak_when_busy", "heap", 20_000.0),
];

/// The status and the output of `dripline check` with these words.
fn check(scratch: &Scratch, words: &str) -> (i32, String) {
    let output = scratch.shell(&format!("$0 check {words}")).finish();
    (output.status.code().unwrap(), text(&output.stdout) + &text(&output.stderr))
}

#[track_caller]
fn assert_check(scratch: &Scratch, words: &str, status: i32, phrases: &[&str]) {
    let (found, page) = check(scratch, words);
    let has_all = phrases.iter().all(|phrase| page.contains(phrase));
    assert!(found == status && has_all, "{words}: {found}, and not all of {phrases:?} in\n{page}");
}

fn report(scratch: &Scratch, words: &str) -> String {
    text(&scratch.shell(&format!("$0 report {words}")).succeed().stdout)
}

/// By the innermost function that is no wrapper.
fn by_function(growth: &[Value]) -> BTreeMap<&str, &Value> {
    let found = BTreeMap::from_iter(growth.iter().map(|finding| {
        let frames = finding["frames"].as_array().unwrap().iter();
        let mut names = frames.map(|frame| frame["function"].as_str().unwrap());
        (names.find(|&name| name != "xmalloc").unwrap(), finding)
    }));
    assert_eq!(found.len(), growth.len(), "a function is reported twice: {growth:#?}");
    found
}

#[test]
fn leaks_of_each_shape_are_named_among_look_alikes_and_fail_the_gate() {
    let scratch = built("growing.c");
    let mended = scratch.dripline(&["run", "-o", "mended.drip", "./test"]).start();
    let page = text(&scratch.run(&["-o", "run.drip", "./test", "leaks"]).succeed().stderr);
    assert!(finish(mended).status.success());
    let tracked = scratch.report();
    let found = by_function(&tracked.process().growth);
    assert_eq!(Vec::from_iter(found.keys().copied()), LEAKS.map(|leak| leak.0), "{page}");
    for (function, resource, rate) in LEAKS {
        let ratio = found[function]["bytes_per_second"].as_f64().unwrap() / rate;
        assert!(found[function]["resource"] == resource && (0.7..1.4).contains(&ratio), "{page}");
    }
    let steady = found["leak_steadily"];
    assert_eq!(steady["frames"][0]["line"], line("growing.c", "steady"));
    // Of 360,800 bytes a second on the heap.
    assert!((0.2..0.35).contains(&steady["share"].as_f64().unwrap()), "{page}");
    assert!(steady["doubts"].as_array().unwrap().contains(&"freed-at-exit".into()));
    assert_eq!(found["leak_from_anywhere"]["sites"].as_array().unwrap().len(), 40);
    assert_eq!(found["leak_handles"]["op"], "accept <b>");
    is_drawn(&scratch, &found);
    for phrase in ["growth: 8 sites keep growing", "over 40 stacks", "▁▁▂", "in op accept <b>"]
    {
        assert!(page.contains(phrase), "{phrase} is not in\n{page}");
    }
    let view = report(&scratch, "run.drip --view growth --resource mapping");
    assert!(view.contains("1 site keeps growing") && !view.contains("lost:"), "{view}");

    assert_check(&scratch, "run.drip", 0, &["PASSED", "leak_steadily"]);
    assert_check(&scratch, "run.drip --fail-on growth", 23, &["FAILED: growth at 8 sites"]);
    assert_check(&scratch, "run.drip --fail-on definite,growth --max-bytes 1G", 23, &[]);
    assert_check(&scratch, "run.drip --fail-on growth --warm-up 1h", 24, &["too short"]);
    let compared = scratch.dripline(&["compare", "run.drip", "mended.drip"]).succeed().stdout;
    assert!(text(&compared).contains("sites that keep growing: 8 → 0"), "{}", text(&compared));
    fails_in_every_format(&scratch);
    is_suppressed_by_its_ready_rules(&scratch, &found);
}

fn fails_in_every_format(scratch: &Scratch) {
    let failed = |format| check(scratch, &format!("run.drip --fail-on growth --format {format}")).1;
    let json: Value = serde_json::from_str(&failed("json")).unwrap();
    assert_eq!(json["verdict"]["fail_on"], serde_json::json!(["growth"]));
    assert_eq!(json["verdict"]["growth"]["findings"], LEAKS.len());
    assert_eq!(json["processes"][0]["growth"][0]["standing"], "new");

    let case = cases(&failed("junit")).remove(0);
    let (code, prose) = markdown(&failed("markdown"));
    assert!(case.result == "failure" && prose.starts_with("dripline: growth"), "{case:?}{prose}");
    assert!(LEAKS.iter().all(|leak| case.details.contains(leak.0) && code.contains(leak.0)));

    let log = sarif(&failed("sarif"));
    let results = log["results"].as_array().unwrap();
    assert_eq!(results.len(), LEAKS.len());
    assert!(results.iter().all(|it| it["ruleId"] == "growth" && it["level"] == "error"));
    let start = |it: &Value| it["locations"][0]["physicalLocation"]["region"]["startLine"].clone();
    assert!(results.iter().any(|it| start(it) == line("growing.c", "steady")));

    let ungated = cases(&report(scratch, "run.drip --format junit")).remove(0);
    assert!(ungated.result == "pass" && ungated.details.contains("leak_steadily"), "{ungated:?}");
}

fn is_drawn(scratch: &Scratch, found: &BTreeMap<&str, &Value>) {
    let lines = folded(scratch, "--view growth");
    for (function, finding) in found {
        let own = lines.iter().filter(|(path, _)| path.split(';').any(|name| name == *function));
        assert_eq!(own.map(|(_, bytes)| bytes).sum::<u64>(), finding["bytes"], "{function}");
    }
    page::render(scratch, &[]);
    page::visit(scratch, "tour", &["Growth at 8 sites", "keeps growing", "leak_steadily"]);
}

fn is_suppressed_by_its_ready_rules(scratch: &Scratch, found: &BTreeMap<&str, &Value>) {
    let rules = found.values().map(|it| format!("{}\n", it["suppression"].as_str().unwrap()));
    fs::write(scratch.path("all.supp"), String::from_iter(rules)).unwrap();
    fs::write(scratch.path("one.supp"), "leak:descend\n").unwrap();
    let gate = "run.drip --fail-on growth --suppressions";
    assert_check(scratch, &format!("{gate} all.supp"), 0, &["growth suppressed at 8 sites"]);
    assert_check(scratch, &format!("{gate} one.supp"), 23, &["growth at 7 sites"]);
}

#[test]
fn a_server_without_growth_passes_among_short_helpers_and_without_a_scan() {
    let scratch = built("growing.c");
    let script = "sh -c 'ls >/dev/null; ./test clean killed; sleep 0.2'";
    let words = format!("--fail-on growth -o run.drip -- {script}");
    assert_check(&scratch, &words, 0, &["PASSED: no growth"]);
    assert_check(&scratch, "run.drip --fail-on growth,definite", 24, &["was not scanned"]);
    assert!(!report(&scratch, "run.drip").contains("growth:"));
    let view = report(&scratch, "run.drip --view growth --process test");
    assert!(view.contains("growth: no site keeps growing"), "{view}");

    // This leaves the shell a second to be judged in, and the server less.
    let json: Value = serde_json::from_str(&report(&scratch, "run.drip --format json")).unwrap();
    let mut processes = json["processes"].as_array().unwrap().iter();
    let server = processes.find(|process| process["command"][0] == "./test").unwrap();
    let seconds = server["seconds"].as_f64().unwrap();
    let warm_up = (seconds - 1.0).min(0.8 * seconds) + 0.05;
    let words = format!("run.drip --fail-on growth --warm-up {warm_up}");
    assert_check(&scratch, &words, 24, &["test (pid", "too short"]);
}

/// Runs them all at once. Each has its variables, its words, and the status and a phrase to expect.
fn assert_checks(cases: &[(&str, &str, i32, &str)]) {
    let scratch = built("growing.c");
    let runs = Vec::from_iter(cases.iter().map(|(variables, words, ..)| {
        scratch.shell(&format!("{variables} $0 check --fail-on growth {words}")).start()
    }));
    for (run, case @ (.., status, phrase)) in runs.into_iter().zip(cases) {
        let output = finish(run);
        let page = text(&output.stderr);
        assert!(output.status.code() == Some(*status) && page.contains(phrase), "{case:?}\n{page}");
    }
}

#[test]
fn only_the_time_in_which_a_process_was_tracked_is_judged() {
    assert_checks(&[
        ("RESUME_AT=100", "--paused -- ./test leaks", 23, "leak_steadily"),
        // What was made in the pause falls by nearly as much as all sites together rise.
        ("RESUME_AT=100", "--paused -- ./test leaks", 23, "leak_late"),
        ("RESUME_AT=390", "--paused -- ./test leaks", 24, "paused for all but"),
        ("", "--paused -- ./test leaks", 24, "no process was resumed"),
        ("PAUSE_AT=260", "-- ./test leaks", 23, "leak_steadily"),
    ]);
}

#[test]
fn a_pool_that_is_renewed_or_labelled_does_not_grow_and_unjoined_threads_do() {
    assert_checks(&[
        ("RENEW=forked", "-- ./test", 0, "PASSED"),
        ("RENEW=resumed", "--paused -- ./test", 0, "PASSED"),
        ("RENEW=resumed", "--paused -- ./test leaks", 23, "leak_steadily"),
        ("LABEL=1", "-- ./test", 0, "PASSED"),
        ("THREADS=1", "-- ./test", 23, "pthread_create"),
        // The shell is judged, and holds nothing.
        ("", "-- sh -c 'perl -e \"\\$_ = 1 x 9e6\"; sleep 3; true'", 24, "perl (pid"),
    ]);
}

#[test]
fn a_run_that_cannot_be_judged_says_why() {
    let scratch = Scratch::new();
    // However slow the machine, it is over before its warm-up.
    let short = "--fail-on growth --warm-up 1h";
    let phrases = ["NO VERDICT", "too short", "a warm-up of 60.0 min"];
    assert_check(&scratch, &format!("{short} -o run.drip -- true"), 24, &phrases);
    assert_check(&scratch, &format!("{short} --allow-incomplete true run.drip"), 0, &["waived"]);
    let view = report(&scratch, "run.drip --view growth --warm-up 1h");
    assert!(view.contains("growth: not known, since the run was too short"), "{view}");

    let old = repository("tests/captures/v1-scanned.drip");
    assert_check(&scratch, &format!("--fail-on growth '{}'", old.display()), 24, &["older"]);
    assert_check(&scratch, "--warm-up soon -- echo ran", 2, &["--warm-up", "such as"]);
    assert_check(&scratch, "--fail-on growth --write-baseline b -- true", 2, &["not growth"]);
}
