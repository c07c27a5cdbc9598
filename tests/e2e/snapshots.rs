//! `snapshots`, `diff` and `compare`, on a program whose phases are known by construction.

use serde_json::{Value, json};

use crate::json::Site;
use crate::support::*;

fn captured(options: &[&str], arguments: &[&str]) -> Scratch {
    let scratch = built("snapshots.c");
    scratch.track(&[&["-o", "a.drip"], options, &["--", "./test"], arguments].concat());
    scratch
}

/// The added and the removed, each site as "RESOURCE BLOCKS BYTES".
fn diff(scratch: &Scratch, arguments: &[&str]) -> [Vec<String>; 2] {
    let diff = json_of(scratch, &[&["diff", "a.drip"], arguments].concat());
    ["added", "removed"].map(|side| {
        let sites: Vec<Site> = serde_json::from_value(diff[side].clone()).unwrap();
        sites
            .iter()
            .map(|site| format!("{} {} {}", site.resource, site.blocks, site.bytes))
            .collect()
    })
}

#[test]
fn a_diff_has_exactly_what_came_and_went_between_any_two_moments() {
    let scratch = captured(&[], &[]);
    let served = ["heap 30 9090", "heap 5 2525", "mapping 1 8192", "conn 30 210"];
    let cases: [(&[&str], &[&str], &[&str]); 8] = [
        (&["start", "warm"], &["heap 10 2020", "heap 1 101"], &[]),
        (&["warm", "2"], &served, &["heap 4 808"]),
        (&["2", "warm"], &["heap 4 808"], &served),
        (&["2", "drained"], &[], &["heap 12 3636", "mapping 0 4096"]),
        (&["drained", "end"], &[], &["heap 1 101"]),
        (&["2", "peak", "--resource", "heap"], &["heap 1 60606"], &[]),
        (
            &["peak", "end", "--resource", "heap"],
            &[],
            &["heap 1 60606", "heap 12 3636", "heap 1 101"],
        ),
        (&["warm", "end", "--op", "serve"], &["heap 18 5454", "conn 30 210"], &[]),
    ];
    for (arguments, added, removed) in cases {
        assert_eq!(diff(&scratch, arguments), [added, removed], "{arguments:?}");
    }

    let all = json_of(&scratch, &["diff", "a.drip", "warm", "end"]);
    let added: Vec<Site> = serde_json::from_value(all["added"].clone()).unwrap();
    added[0].frames[0].assert_at("snapshots.c", "session");
    let report = scratch.report();
    let left = report.process().site_of_size(303);
    assert_eq!((&added[0].id, &added[0].op), (&left.id, &Some("serve".into())));
    assert_eq!((added[0].kind.as_str(), added[1].kind.as_str()), ("reachable", "definite"));
    assert_eq!(added[0].samples[0].address, left.samples[0].address);
    let [none, amount] = [(0, 0), (18, 5454)].map(|it| json!({"blocks": it.0, "bytes": it.1}));
    let ops = &all["processes"][0]["totals"]["heap"]["ops"];
    assert_eq!(ops[0], json!({"op": "serve", "added": amount, "removed": none}));
    assert_eq!((&ops[1]["op"], &ops[2]["op"]), (&json!("log \"<\n"), &json!("(unknown)")));

    let shown = text_of(&scratch, &["diff", "a.drip", "warm", "end"]);
    for words in [
        "+7,070 bytes (7,979 bytes in 23 blocks added, 909 bytes in 5 blocks removed)",
        "log \"<\\n",
        "snapshots.c:",
    ] {
        assert!(shown.contains(words), "{words:?} is not in\n{shown}");
    }
}

#[test]
fn a_spool_has_its_programs_snapshots() {
    let scratch = built("snapshots.c");
    scratch.bare("env $BARE ./test && mv spool a.drip").succeed();
    assert_eq!(diff(&scratch, &["2", "drained"])[1], ["heap 12 3636", "mapping 0 4096"]);
}

#[test]
fn snapshots_are_listed_and_an_unknown_one_is_refused_with_the_known() {
    let scratch = captured(&[], &["end"]);
    let listed = json_of(&scratch, &["snapshots", "a.drip"]);
    let listed = listed["processes"][0]["snapshots"].as_array().unwrap();
    let brief = |it: &Value| json!([it["number"], it["name"], it["live"]["heap"]["bytes"]]);
    assert_eq!(
        Value::from_iter(listed.iter().map(brief)),
        json!([[1, "warm", 2121], [2, null, 12928], [3, "drained", 9292], [4, "end", 9292]])
    );
    assert!(text_of(&scratch, &["snapshots", "a.drip"]).contains("drained"));
    // The program's own name comes first.
    assert!(diff(&scratch, &["drained", "end"])[1].is_empty());
    assert_eq!(diff(&scratch, &["drained", "@end"])[1], ["heap 1 101"]);

    let refused = |arguments: &[&str], words| scratch.dripline(arguments).fail(2, words);
    refused(
        &["diff", "a.drip", "wram", "end"],
        &["`wram`", "mean `warm`", "start, peak, end, warm, 2, drained"],
    );
    refused(&["diff", "a.drip", "start", "9"], &["`9`", "drained"]);
    refused(&["diff", "a.drip", "start", "end", "--format", "sarif"], &["text or json"]);
    refused(&["diff", "a.drip", "start", "end", "-o", "a.drip"], &["overwrite"]);
    let old = repository("tests/captures/v1.drip");
    refused(&["diff", old.to_str().unwrap(), "start", "end"], &["run it again"]);
}

#[test]
fn past_their_limit_the_first_and_the_last_snapshots_stay_exact() {
    let scratch = captured(&[], &["many", "5000"]);
    let listed = json_of(&scratch, &["snapshots", "a.drip"]);
    assert!((900..=1000).contains(&listed["processes"][0]["snapshots"].as_array().unwrap().len()));
    assert_eq!(diff(&scratch, &["step 9", "step 4989"])[0], ["step 4980 4980"]);
    assert_eq!(diff(&scratch, &["warm", "2"])[1], ["heap 4 808"]);
    scratch
        .dripline(&["diff", "a.drip", "step 2000", "end"])
        .fail(2, &["more", "dripline snapshots"]);
}

#[test]
fn periodic_snapshots_are_thinned_out_and_the_programs_own_are_not() {
    let scratch = captured(&["--snapshot-every", "10ms"], &["wait", "1500"]);
    let listed = json_of(&scratch, &["snapshots", "a.drip"]);
    let listed = listed["processes"][0]["snapshots"].as_array().unwrap();
    let (periodic, own): (Vec<_>, Vec<_>) = listed.iter().partition(|it| it["periodic"] == true);
    assert_eq!((periodic.len(), own.len()), (32, 3));
    let [from, to] = [periodic[10], periodic[31]];
    let [number, ticks] =
        [|it: &Value| it["number"].as_u64(), |it: &Value| it["live"]["tick"]["blocks"].as_u64()];
    let (names, born) = (
        [from, to].map(|it| number(it).unwrap().to_string()),
        ticks(to).unwrap() - ticks(from).unwrap(),
    );
    assert_eq!(
        diff(&scratch, &[&names[0], &names[1], "--resource", "tick"])[0],
        [format!("tick {born} {born}")]
    );

    let refused = scratch.run(&["--snapshot-every", "0", "--", "./test"]).finish();
    assert_eq!(refused.status.code(), Some(2));
}

#[test]
fn compare_shows_what_a_fix_has_mended_also_in_another_build() {
    let scratch = captured(&[], &[]);
    scratch.build("snapshots.c", "mended", &["-O0"]);
    scratch.track(&["-o", "b.drip", "--", "./mended", "mended"]);
    let compared = json_of(&scratch, &["compare", "a.drip", "b.drip"]);
    let [site] = &compared["sites"].as_array().unwrap()[..] else { panic!("{compared}") };
    let (all, none) = (json!({"blocks": 5, "bytes": 2525}), json!({"blocks": 0, "bytes": 0}));
    assert_eq!(site["before"], json!({"lost": all, "live": all, "peak": all, "allocated": all}));
    assert_eq!(site["after"], json!({"lost": none, "live": none, "peak": none, "allocated": all}));
    assert_eq!(
        (&site["change"], &site["frames"][0]["line"]),
        (&json!("gone"), &json!(line("snapshots.c", "line")))
    );
    assert_eq!(compared["totals"]["heap"]["same_sites"], 5);

    let back = text_of(&scratch, &["compare", "b.drip", "a.drip"]);
    assert!(back.contains("1. new: nothing → 2,525 bytes in 5 blocks lost"), "{back}");
    let old = repository("tests/captures/v1.drip");
    let with_old = json_of(&scratch, &["compare", old.to_str().unwrap(), "a.drip"]);
    let after = &with_old["totals"]["heap"]["after"];
    assert_eq!(
        (&after["live"]["bytes"], &after["lost"], &after["peak"]),
        (&json!(9191), &Value::Null, &Value::Null)
    );
}

/// Both are of `snapshots.c` with `--free-stacks`, on another machine.
#[test]
fn a_released_capture_and_spool_with_ops_and_snapshots_open_whole() {
    for sample in ["v1-past.drip", "v1-past.spool"] {
        let scratch = Scratch::new();
        let sample = repository("tests/captures").join(sample);
        scratch.command(&["cp", "-r"]).arg(sample).arg("a.drip").succeed();
        let served = ["heap 30 9090", "conn 30 210"];
        assert_eq!(diff(&scratch, &["warm", "2", "--op", "serve"])[0], served);
        assert_eq!(diff(&scratch, &["2", "drained"])[1], ["heap 12 3636", "mapping 0 4096"]);
        let report = json_of(&scratch, &["report", "a.drip", "--view", "all"]);
        let process = &report["processes"][0];
        assert_eq!(process["peak"]["heap"]["bytes"], 12928 + 60606);
        assert_eq!(process["allocations"]["heap"]["blocks"], 77);
        assert_eq!(process["frees"]["heap"]["sites"][0]["freed_by"][0]["bytes"], 30 * 404);
    }
}
