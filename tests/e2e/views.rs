//! The views of time, on `phases.c`, whose numbers are known by construction.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Run, Scratch, built, repository, text};

/// A run of `phases.c`, kept as `p.drip`.
pub struct Phases {
    pub scratch: Scratch,
    /// The threads that made 20 notes of 48 bytes, and 10 of 96.
    pub workers: Vec<String>,
}

impl Phases {
    pub fn run(options: &[&str]) -> Self {
        let scratch = built("phases.c");
        let output =
            scratch.dripline(&["run", "-o", "p.drip"]).args(options).arg("./test").succeed();
        Self {
            workers: text(&output.stdout).split_whitespace().map(String::from).collect(),
            scratch,
        }
    }

    #[track_caller]
    pub fn text(&self, options: &[&str]) -> String {
        text(&self.scratch.dripline(&["report", "p.drip"]).args(options).succeed().stdout)
    }

    #[track_caller]
    pub fn json(&self, options: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[options, &["--format", "json"]].concat())).unwrap()
    }

    #[track_caller]
    pub fn process(&self, options: &[&str]) -> Value {
        self.json(options)["processes"][0].take()
    }
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[track_caller]
pub fn sum(items: &Value, key: &str) -> i64 {
    list(items).iter().map(|item| item[key].as_i64().unwrap()).sum()
}

#[track_caller]
pub fn amount(item: &Value) -> [u64; 2] {
    ["blocks", "bytes"].map(|key| item[key].as_u64().unwrap())
}

/// The innermost function of each.
pub fn makers(sites: &Value) -> Vec<&str> {
    list(sites).iter().map(|site| site["frames"][0]["function"].as_str().unwrap()).collect()
}

#[track_caller]
pub fn made_by<'a>(sites: &'a Value, function: &str) -> &'a Value {
    &sites[makers(sites).iter().position(|maker| *maker == function).expect(function)]
}

#[track_caller]
pub fn assert_has(report: &str, parts: &[&str]) {
    let words = Vec::from_iter(report.split_whitespace()).join(" ");
    parts.iter().for_each(|part| assert!(words.contains(part), "no {part:?} in:\n{report}"));
}

#[test]
fn windows_cover_the_run_and_each_phase_lies_in_its_own() {
    let run = Phases::run(&[]);
    for cutting in ["1", "10", "70ms", "1h", "100000"] {
        let process = run.process(&["--view", "windows", "--windows", cutting]);
        for resource in ["heap", "mapping", "connection"] {
            let (all, totals) =
                (&process["windows"][resource]["windows"], &process["totals"][resource]);
            for key in [
                "allocations",
                "frees",
                "allocated_bytes",
                "freed_bytes",
                "live_blocks",
                "live_bytes",
            ] {
                assert_eq!(sum(all, key), totals[key], "{cutting} {resource} {key}");
            }
            assert_eq!(sum(all, "net_bytes"), totals["live_bytes"]);
            let all = list(all);
            assert!(all.windows(2).all(|pair| pair[0]["to_seconds"] == pair[1]["from_seconds"]));
            assert_eq!(all[0]["from_seconds"], 0.0);
            let end = all.last().unwrap()["to_seconds"].as_f64().unwrap();
            assert!((end - process["seconds"].as_f64().unwrap()).abs() < 0.001, "{end}");
            match cutting {
                "1" | "1h" => assert_eq!(all.len(), 1),
                "10" => assert_eq!(all.len(), 10),
                "100000" => assert_eq!(process["windows"][resource]["coarse"], true),
                _ => assert!(all.len() >= 5),
            }
        }
    }

    let options =
        ["--view", "windows", "--windows", "1000", "--function", "load_config,make_rows,finish"];
    let process = run.process(&options);
    let all = list(&process["windows"]["heap"]["windows"]);
    let last_with = |key: &str| all.iter().rposition(|window| window[key] != 0).unwrap();
    let first_free = all.iter().position(|window| window["frees"] != 0).unwrap();
    let config = all.iter().find(|window| window["allocations"] != 0).unwrap();
    assert_eq!([&config["live_bytes"], &config["surviving_share"]], [&json!(7001), &json!(1.0)]);
    let seconds = config["to_seconds"].as_f64().unwrap() - config["from_seconds"].as_f64().unwrap();
    assert!((config["leak_bytes_per_second"].as_f64().unwrap() * seconds - 7001.0).abs() < 0.01);
    assert_eq!(config["top_site"]["id"], made_by(&process["sites"], "load_config")["id"]);
    assert_eq!(sum(&all[..first_free].into(), "net_bytes"), 7001 + 500_000);
    assert_eq!(sum(&all[..first_free].into(), "live_bytes"), 7001 + 50_000);
    assert_eq!(sum(&all[first_free..=last_with("allocations")].into(), "live_bytes"), 3 * 501);
    assert_has(
        &run.text(&options),
        &[
            "+7,001 bytes 7,001 bytes 1",
            "100% load_config",
            "fewer windows than 1,000",
            "leak rate: that",
        ],
    );
}

#[test]
fn ages_split_what_is_alive_and_the_oldest_have_their_stacks() {
    let run = Phases::run(&[]);
    let usual = run.process(&["--view", "ages"]);
    assert_eq!(usual["ages"]["heap"]["bounds_seconds"], json!([1.0, 30.0, 300.0, 3600.0]));
    // However slow the machine, 200 ms lie between the last phase and the one before.
    let youngest =
        made_by(&usual["sites"], "finish")["samples"][0]["age_seconds"].as_f64().unwrap();
    let bounds = format!("1h,{}ms", (youngest * 1000.0) as u64 + 100);
    let options = ["--view", "ages", "--ages", &bounds, "--oldest", "2"];
    let process = run.process(&options);
    let heap = &process["ages"]["heap"];
    let by_age = |it: &Value| Vec::from_iter(list(&it["by_age"]).iter().map(amount));
    assert_eq!(by_age(made_by(&heap["sites"], "finish")), [[3, 1503], [0, 0], [0, 0]]);
    assert_eq!(by_age(made_by(&heap["sites"], "make_rows")), [[0, 0], [5, 50_000], [0, 0]]);
    assert_eq!(by_age(&process["ages"]["connection"]), [[0, 0], [3, 300], [0, 0]]);
    assert_eq!(by_age(&process["ages"]["mapping"]), [[0, 0], [1, 6 * 4096], [0, 0]]);
    for table in ["by_age", "ops", "owners", "sites"] {
        assert_eq!(sum(&heap[table], "bytes"), process["totals"]["heap"]["live_bytes"]);
    }
    let ops = Vec::from_iter(list(&heap["ops"]).iter().map(|op| op["name"].as_str().unwrap()));
    assert_eq!(ops, ["import", "(unknown)", "pay `<b>\n"]);
    assert_eq!(by_age(&heap["ops"][0]), [[0, 0], [5, 50_000], [0, 0]]);
    assert_eq!(heap["owners"][0]["name"], "native");
    let oldest = &heap["oldest"];
    assert_eq!((list(oldest).len(), makers(oldest)[0]), (2, "load_config"));
    assert!(oldest[0]["age_seconds"].as_f64().unwrap() >= 0.4 && oldest[0]["op"].is_null());
    assert_has(
        &run.text(&options),
        &[
            "1 h or more 0",
            "(unknown)",
            "5 50,000 bytes - 50,000 bytes make_rows",
            "> load_config",
            "7,001 bytes at 0x",
        ],
    );
}

#[test]
fn the_sites_at_the_peak_add_up_to_it() {
    let run = Phases::run(&[]);
    let process = run.process(&["--view", "peak"]);
    for (resource, totals) in process["totals"].as_object().unwrap() {
        assert_eq!(sum(&process["peak"][resource]["sites"], "bytes"), totals["peak_bytes"]);
    }
    let (heap, sites) = (&process["peak"]["heap"], &process["peak"]["heap"]["sites"]);
    assert_eq!((makers(sites)[0], amount(&sites[0])), ("make_rows", [50, 500_000]));
    assert_eq!([&sites[0]["live_blocks"], &sites[0]["live_bytes"]], [5, 50_000]);
    assert_eq!(sites[0]["id"], made_by(&process["sites"], "make_rows")["id"]);
    assert_eq!(amount(made_by(sites, "remember")), [30, 1920]);
    assert!(!makers(sites).iter().any(|maker| ["churn", "finish"].contains(maker)));
    let at = heap["at_seconds"].as_f64().unwrap();
    assert!((0.2..process["seconds"].as_f64().unwrap() - 0.19).contains(&at), "{at}");
    assert_eq!(amount(&process["peak"]["mapping"]), [1, 8 * 4096]);
    assert_eq!(amount(&process["peak"]["connection"]), [4, 400]);
    let report = run.text(&["--view", "peak", "--top", "1"]);
    assert_has(
        &report,
        &[
            "1. 488.3 KiB in 50 blocks",
            "50,000 bytes in 5 blocks still alive",
            "smaller sites (--top 0",
        ],
    );
    assert!(!report.contains("load_config"), "{report}");
}

#[test]
fn allocations_and_frees_rank_every_site_and_mark_churn() {
    let run = Phases::run(&[]);
    let process = run.process(&["--view", "allocations,frees"]);
    for (resource, totals) in process["totals"].as_object().unwrap() {
        for (view, bytes) in [("allocations", "allocated_bytes"), ("frees", "freed_bytes")] {
            let sites = &process[view][resource]["sites"];
            assert_eq!(
                [sum(sites, "blocks"), sum(sites, "bytes")],
                [view, bytes].map(|key| totals[key].as_i64().unwrap())
            );
        }
    }
    let (made, freed) =
        (&process["allocations"]["heap"]["sites"], &process["frees"]["heap"]["sites"]);
    assert_eq!(makers(made)[..3], ["churn", "make_rows", "remember"]);
    assert_eq!(
        [0, 1, 2].map(|rank| amount(&made[rank])),
        [[1000, 33_000], [50, 500_000], [30, 1920]]
    );
    assert_eq!([&made[2]["smallest_bytes"], &made[2]["largest_bytes"]], [48, 96]);
    assert_eq!([0, 1].map(|rank| amount(&freed[rank])), [[1000, 33_000], [45, 450_000]]);
    assert_eq!([&made[0]["churn"], &made[1]["churn"], &freed[0]["churn"]], [true, false, true]);
    assert!(made[1]["short_lived"] == 0 && freed[0].get("freed_by").is_none());

    let by_bytes = run.process(&["--view", "allocations", "--sort", "bytes"]);
    assert_eq!(makers(&by_bytes["allocations"]["heap"]["sites"])[..2], ["make_rows", "churn"]);
    assert!(["frees", "peak", "ages", "windows"].iter().all(|view| by_bytes.get(view).is_none()));
    assert_has(
        &run.text(&["--view", "frees"]),
        &["in 1,000 frees", " churn > churn", "--free-stacks"],
    );
    assert!(run.text(&["--view", "allocations", "--full-stacks"]).contains(" _start"));
}

#[test]
fn with_free_stacks_each_site_has_those_that_freed_it() {
    let run = Phases::run(&["--free-stacks"]);
    let process = run.process(&["--view", "frees"]);
    let freers = &made_by(&process["frees"]["heap"]["sites"], "make_rows")["freed_by"];
    assert_eq!(makers(freers), ["drop_most", "drop_more"]);
    assert_eq!([amount(&freers[0]), amount(&freers[1])], [[30, 300_000], [15, 150_000]]);
    let report = run.text(&["--view", "frees"]);
    assert_has(
        &report,
        &["in 30 blocks freed by > drop_most", "in 15 blocks freed by > drop_more"],
    );
    assert!(!report.contains("--free-stacks") && !report.contains("no stack"), "{report}");
}

#[test]
fn a_site_has_its_op_as_text_in_every_format_and_view() {
    let run = Phases::run(&[]);
    let process = run.process(&["--view", "all"]);
    for sites in ["/sites", "/ages/heap/sites", "/peak/heap/sites", "/allocations/heap/sites"] {
        let sites = process.pointer(sites).unwrap();
        assert_eq!(made_by(sites, "lose")["op"], "pay `<b>\n");
        assert!(made_by(sites, "load_config")["op"].is_null());
    }
    for view in ["leaks", "ages", "peak", "allocations"] {
        assert_has(&run.text(&["--view", view]), &["op pay `<b>\\n"]);
    }
    assert_has(&run.text(&["--format", "markdown"]), &["from ``lose (", "in op pay `<b>\\n``"]);
    assert_has(&run.text(&["--format", "junit"]), &["in op pay `&lt;b&gt;\\n"]);
    let sarif: Value = serde_json::from_str(&run.text(&["--format", "sarif"])).unwrap();
    assert_eq!(sarif["runs"][0]["results"][0]["properties"]["op"], "pay `<b>\n");
}

#[test]
fn many_processes_get_a_short_report_with_the_busiest_in_full() {
    let scratch = built("phases.c");
    let report =
        scratch.dripline(&["run", "./test", "12"]).env("DRIPLINE_VIEW", "allocations").succeed();
    let report = text(&report.stderr);
    assert_eq!(report.matches("dripline: ./test 12").count(), 4, "{report}");
    assert_has(
        &report,
        &[
            "in 120 allocations",
            "in 100 allocations",
            "test (9 processes): 14,850 bytes in 450 allocations",
        ],
    );
}

#[test]
fn an_old_capture_has_ages_and_says_that_it_lacks_the_rest() {
    let (scratch, capture) = (Scratch::new(), repository("tests/captures/v1.drip"));
    let report = |format| {
        let options = ["report", capture.to_str().unwrap(), "--view", "all", "--format", format];
        text(&scratch.dripline(&options).succeed().stdout)
    };
    let process = &serde_json::from_str::<Value>(&report("json")).unwrap()["processes"][0];
    assert_eq!(amount(made_by(&process["ages"]["heap"]["sites"], "parse_order")), [100, 25_600]);
    for view in ["windows", "peak", "allocations", "frees"] {
        assert_eq!(process[view], json!({"heap": null}));
        assert_has(&report("text"), &[&format!("heap {view}: not in this capture")]);
    }
}

#[test]
fn a_format_shows_the_view_or_refuses_it_and_a_gate_still_shows_its_leaks() {
    let run = Phases::run(&[]);
    let dripline = |line: &str| run.scratch.dripline(&Vec::from_iter(line.split(' ')));
    dripline("report p.drip --view leaks,peak --format sarif").fail(2, &["sarif", "peak", "json"]);
    dripline("check p.drip --view ages --format junit").fail(2, &["junit", "ages"]);
    dripline("run --view peak --report junit=x touch started").fail(2, &["junit", "peak"]);
    assert!(!run.scratch.path("started").exists());
    assert_has(&run.text(&["--view", "all", "--format", "junit"]), &["<failure"]);
    assert_has(&run.text(&["--view", "peak", "--format", "markdown"]), &["```text", "heap peak:"]);

    let gate = dripline("check p.drip --view peak --report junit=gate.xml").finish();
    assert_eq!(gate.status.code(), Some(23));
    assert_has(
        &text(&gate.stdout),
        &["16 bytes in 1 block definitely lost", "heap peak:", "FAILED"],
    );
    assert_has(&fs::read_to_string(run.scratch.path("gate.xml")).unwrap(), &["<failure"]);

    for wrong in [
        "--view=age",
        "--windows=0",
        "--windows=1.5",
        "--windows=0s",
        "--ages=1s,",
        "--size=2K..1K",
        "--size=..",
        "--age=soon",
        "--thread=main",
    ] {
        let output = dripline(&format!("run {wrong} touch started")).finish();
        assert_eq!(output.status.code(), Some(2), "{wrong}");
        assert_has(&text(&output.stderr), &["invalid value"]);
    }
    assert!(!run.scratch.path("started").exists());
}
