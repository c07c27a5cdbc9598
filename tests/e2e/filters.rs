//! Filters, on `phases.c`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Run, built, text};
use crate::views::{Phases, amount, assert_has, list, made_by, makers, sum};

#[test]
fn a_filter_is_exact_for_each_live_resource_and_takes_whole_sites_of_the_past() {
    let run = Phases::run(&[]);
    let whole = run.process(&["--view", "all"]);
    let youngest =
        made_by(&whole["sites"], "finish")["samples"][0]["age_seconds"].as_f64().unwrap();
    let (young, old) = (format!("..{}", youngest + 0.1), format!("{}", youngest + 0.1));
    // The options, what is alive of what they take, and what those sites allocated.
    let cases: [(&[&str], [u64; 2], [u64; 2]); 12] = [
        (&["--function", "make_r?ws"], [5, 50_000], [50, 500_000]),
        (&["--function", "churn,fin*", "--function", "load_config"], [4, 8504], [1004, 41_504]),
        (&["--function", "lose", "--module", "test", "--owner", "native"], [2, 93], [2, 93]),
        (&["--thread", &run.workers[0]], [20, 960], [30, 1920]),
        (&["--thread", &run.workers[0], "--size", "96"], [0, 0], [30, 1920]),
        (&["--size", "90..96", "--op", "(unknown)"], [10, 960], [30, 1920]),
        (&["--size", "7001.."], [6, 57_001], [51, 507_001]),
        (&["--age", &young, "--function", "finish,make_rows,churn"], [3, 1503], [3, 1503]),
        (&["--age", &old, "--function", "finish,make_rows,churn"], [5, 50_000], [50, 500_000]),
        (&["--op", "import,pay*"], [7, 50_093], [52, 500_093]),
        (&["--op", "(unknown)", "--function", "make_rows"], [0, 0], [0, 0]),
        (&["--module", "libnone.so"], [0, 0], [0, 0]),
    ];
    for (options, alive, made) in cases {
        let process = run.process(&[options, &["--view", "all", "--resource", "h*"]].concat());
        let both = |items: &Value, keys: [&str; 2]| keys.map(|key| sum(items, key) as u64);
        let windows = &process["windows"]["heap"]["windows"];
        assert_eq!(both(&process["sites"], ["blocks", "bytes"]), alive, "{options:?}");
        assert_eq!(amount(&process["filtered"]["heap"]), alive, "{options:?}");
        assert_eq!(amount(&process["ages"]["heap"]), alive, "{options:?}");
        assert_eq!(both(windows, ["live_blocks", "live_bytes"]), alive, "{options:?}");
        assert_eq!(both(windows, ["allocations", "allocated_bytes"]), made, "{options:?}");
        assert_eq!(amount(&process["allocations"]["heap"]), made, "{options:?}");
        assert_eq!(process["totals"], json!({"heap": whole["totals"]["heap"]}));
        assert_eq!(process["peak"]["heap"]["at_seconds"], whole["peak"]["heap"]["at_seconds"]);
        for sites in ["/sites", "/allocations/heap/sites", "/peak/heap/sites", "/frees/heap/sites"]
        {
            let (some, all) = (process.pointer(sites).unwrap(), whole.pointer(sites).unwrap());
            for (site, maker) in list(some).iter().zip(makers(some)) {
                assert_eq!(site["id"], made_by(all, maker)["id"]);
            }
        }
    }
}

#[test]
fn a_filter_does_not_rename_sites_that_share_an_id() {
    let scratch = built("phases.c");
    scratch.dripline(&["run", "-o", "p.drip", "./test", "twins"]).succeed();
    let run = Phases { scratch, workers: Vec::new() };
    let ids = |size: &str| {
        let process =
            run.process(&["--view", "allocations", "--function", "twins", "--size", size]);
        [&process["sites"], &process["allocations"]["heap"]["sites"]]
            .map(|sites| Vec::from_iter(list(sites).iter().map(|site| site["id"].clone())))
    };
    let [both, past] = ids("1..");
    assert!(both.len() == 2 && both[0] != both[1] && both == past);
    assert_eq!(ids("200"), [[both[0].clone()], [both[0].clone()]]);
    assert_eq!(ids("100"), [[both[1].clone()], [both[1].clone()]]);
}

#[test]
fn every_format_says_that_it_is_filtered_and_what_matched_nothing() {
    let run = Phases::run(&[]);
    assert_has(
        &run.text(&["--function", "make_child", "--resource", "heap"]),
        &[
            "filtered by --resource heap --function make_child",
            "the filter takes 77 bytes in 1 block",
            "1. 77 bytes in 1 block indirectly lost (<1%)",
        ],
    );
    assert!(!run.text(&["--resource", "mapping"]).contains("lost"));
    assert_has(
        &run.text(&["--view", "peak", "--size", "96"]),
        &["take whole sites", "the filter takes 1,920 bytes in 30 blocks (<1%)"],
    );
    for format in ["junit", "sarif", "markdown"] {
        assert_has(
            &run.text(&["--function", "finish", "--format", format]),
            &["Filtered by", "--function finish"],
        );
    }
    let misses = [
        ("--function", "make_rosw", "did you mean `make_rows`?"),
        ("--resource", "socket", "there are heap, mapping, connection"),
        ("--process", "tset", "did you mean `test`?"),
        ("--module", "libc", "did you mean `libc.so.6`?"),
        ("--owner", "java", "there is only native"),
        ("--op", "checkout", "(unknown)"),
        ("--thread", "0", &run.workers[1]),
    ];
    for (flag, value, hint) in misses {
        assert_has(&run.text(&[flag, value]), &[hint, "othing matches the filter"]);
        let filter = &run.json(&[flag, value])["filter"];
        assert_eq!(filter[&flag[2..]], json!([value]));
        assert_has(filter["notes"][0].as_str().unwrap(), &[hint]);
    }
    assert!(run.json(&[]).get("filter").is_none());

    for command in [["diff", "p.drip", "start", "end"].as_slice(), &["compare", "p.drip", "p.drip"]]
    {
        let sheet = |format| {
            let options = ["--size", "96", "--op", "imprt", "--format", format];
            text(&run.scratch.dripline(command).args(options).succeed().stdout)
        };
        assert_has(
            &sheet("text"),
            &["filtered by --op imprt", "did you mean `import`?", "whole sites"],
        );
        assert_has(&sheet("json"), &[r#""filter": { "op": [ "imprt" ], "size": [ "96" ]"#]);
    }
}

#[test]
fn a_process_is_chosen_by_pid_or_by_name_and_the_capture_keeps_all() {
    let scratch = built("phases.c");
    let line = "$0 run -o p.drip --process sh -- sh -c './test 3; true'";
    assert!(!text(&scratch.shell(line).succeed().stderr).contains("dripline: ./test"));
    let run = Phases { scratch, workers: Vec::new() };
    let tests = run.json(&["--process", "te*"])["processes"].take();
    assert_eq!(list(&tests).len(), 4);
    let pid = tests[2]["pid"].to_string();
    let report = run.text(&["--process", &pid, "--view", "allocations"]);
    assert_eq!(report.matches("dripline: ./test").count(), 1);
    assert_has(&report, &["660 bytes in 20 allocations"]);
}

#[test]
fn no_filter_reaches_the_gate() {
    let run = Phases::run(&[]);
    let check = || run.scratch.dripline(&["check", "p.drip"]);
    fs::write(run.scratch.path("dripline.toml"), "filter-function = 'finish'").unwrap();
    assert_has(&run.text(&[]), &["lost, of what the filter takes: nothing"]);
    let gate = check().env("DRIPLINE_FILTER_SIZE", "1G..").finish();
    assert_eq!(gate.status.code(), Some(23));
    assert_has(&text(&gate.stdout), &["FAILED: 93 bytes in 2 blocks"]);
    assert_eq!(check().args(["--function", "finish"]).finish().status.code(), Some(2));
    fs::write(run.scratch.path("dripline.toml"), "check.filter-function = 'finish'").unwrap();
    check().fail(2, &["filter-function", "no key in [check]"]);
}
