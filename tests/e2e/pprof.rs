//! The heap profile, as `go tool pprof` reads it.

use std::fs;
use std::process::Output;
use std::sync::Mutex;

use crate::drawn::{LOST, SHOWN, hostile, recorded};
use crate::json::{Report, Totals};
use crate::support::{Run, Scratch, line, repository, text};

pub fn pprof_of(scratch: &Scratch, options: &[&str], source: &str) -> Output {
    // Go builds the tool at its first use, and two tests need not both wait for a build of their own.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let mut command = scratch.command(&["go", "tool", "pprof"]);
    // It keeps the tool in the user's own cache.
    let command = match std::env::var_os("XDG_CACHE_HOME") {
        Some(cache) => command.env("XDG_CACHE_HOME", cache),
        None => command.env_remove("XDG_CACHE_HOME"),
    };
    // It keeps a copy of what it fetches.
    command.env("PPROF_TMPDIR", scratch.path("pprof")).args(options).arg(source).succeed()
}

/// What it prints of `heap.pb.gz`. It must have nothing to complain of.
fn pprof(scratch: &Scratch, options: &[&str]) -> String {
    let output = pprof_of(scratch, options, "heap.pb.gz");
    assert_eq!(text(&output.stderr), "");
    text(&output.stdout)
}

/// The sum of the samples that `options` leave.
fn total(scratch: &Scratch, sample_type: &str, options: &[&str]) -> u64 {
    let unit = if sample_type.ends_with("space") { "-unit=B" } else { "-unit=count" };
    let top = ["-top", "-nodefraction=0", unit, "-sample_index", sample_type];
    let printed = pprof(scratch, &[&top, options].concat());
    let (_, rest) = printed.split_once("accounting for ").unwrap();
    String::from_iter(rest.chars().take_while(char::is_ascii_digit)).parse().unwrap()
}

fn export(scratch: &Scratch) -> Report {
    scratch.dripline(&["report", "run.drip", "-o", "heap.pb.gz"]).succeed();
    scratch.read("run.drip")
}

fn assert_same_totals(scratch: &Scratch, resource: &str) {
    let report = export(scratch);
    let all = Vec::from_iter(report.processes.iter().filter_map(|it| it.totals.get(resource)));
    let figures = |it: &Totals| [it.allocations, it.allocated_bytes, it.live_blocks, it.live_bytes];
    for (index, name) in
        ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"].iter().enumerate()
    {
        let expected: u64 = all.iter().map(|totals| figures(totals)[index]).sum();
        let focus = format!("-tagfocus=resource=^{resource}$");
        assert_eq!(total(scratch, name, &[&focus]), expected, "{name} of {resource}");
    }
}

#[test]
fn it_has_the_totals_of_the_json_and_the_programs_lines_labels_and_build_id() {
    let scratch = recorded(&[], &["more"]);
    assert_same_totals(&scratch, "heap");
    assert_same_totals(&scratch, "file");
    for (focus, bytes) in [
        ("-tagfocus=kind=definite", LOST + 77),
        ("-tagfocus=op=loading", LOST),
        ("-tagfocus=owner=java", 1500),
        ("-focus=^<module>$", 2400),
    ] {
        assert_eq!(total(&scratch, "inuse_space", &[focus]), bytes, "{focus}");
    }
    let top = pprof(&scratch, &["-top", "-lines"]);
    let notes = text(&scratch.command(&["readelf", "-n", "test"]).succeed().stdout);
    let build_id = notes.lines().find_map(|line| line.trim().strip_prefix("Build ID: ")).unwrap();
    let place = format!("drawn.c:{}\n", line("drawn.c", "rows"));
    for words in ["File: test\n", &format!("Build ID: {build_id}"), "Type: inuse_space", &place] {
        assert!(top.contains(words), "{words} in\n{top}");
    }
    let top = pprof(&scratch, &["-top", "-sample_index=alloc_objects"]);
    assert!(
        top.lines().any(|line| line.trim().starts_with("200 ") && line.ends_with("scrap (inline)")),
        "{top}"
    );
}

#[test]
fn the_totals_hold_without_a_past() {
    let scratch = Scratch::new();
    fs::copy(repository("tests/captures/v1.drip"), scratch.path("run.drip")).unwrap();
    assert_same_totals(&scratch, "heap");
    scratch.dripline(&["run", "-o", "run.drip", "sh", "-c", "exec ls"]).succeed();
    assert_same_totals(&scratch, "heap");
}

#[test]
fn hostile_text_steers_no_terminal() {
    let scratch = hostile();
    export(&scratch);
    for option in ["-raw", "-tags"] {
        let printed = pprof(&scratch, &[option]);
        assert!(printed.contains(&format!("{};\"';{}\\nend 7", SHOWN[0], SHOWN[1])), "{printed}");
        assert!(!printed.contains('\x1b'));
    }
}
