//! A capture stands alone, stays readable, and is refused in one line when it is not whole.

use std::fs;

use crate::json::Report;
use crate::support::{Run, Scratch, built, repository, text};

#[test]
fn a_capture_gives_the_same_reports_without_the_binaries() {
    let scratch = built("names.cc");
    let live = scratch.run(&["-o", "run.drip", "./test"]).succeed();
    fs::remove_file(scratch.path("test")).unwrap();
    assert_eq!(
        text(&scratch.dripline(&["report", "run.drip"]).succeed().stdout),
        text(&live.stderr)
    );
    scratch.dripline(&["report", "run.drip", "--format", "json", "-o", "later.json"]).succeed();
    assert_eq!(Report::parse(&fs::read(scratch.path("later.json")).unwrap()), scratch.report());

    let both = scratch.dripline(&["report", "run.drip", "run.drip", "--format", "json"]).succeed();
    assert_eq!(Report::parse(&both.stdout).processes.len(), 2);
}

/// `examples/orders.c`, built with `cc -g`. It stands for every capture of its version.
#[test]
fn a_capture_of_version_1_opens_whole() {
    let capture = repository("tests/captures/v1.drip");
    let output = Scratch::new().dripline(&["report", "--format", "json"]).arg(capture).succeed();
    let report = Report::parse(&output.stdout);
    let process = report.process();
    assert_eq!((report.schema, &process.command[..]), (1, &["./orders".to_owned()][..]));
    assert_eq!((process.heap().allocations, process.heap().frees), (2001, 900));
    assert_eq!(
        process.site_of_size(20).functions()[..4],
        ["strdup", "parse_order", "take_order", "main"]
    );

    let site = process.site_of_size(256);
    assert_eq!((site.blocks, site.samples.len(), site.samples[0].bytes), (100, 3, 256));
    assert_eq!(
        (site.resource.as_str(), site.kind.as_str(), site.owner.as_str()),
        ("heap", "unscanned", "native")
    );
    assert_eq!((site.frames[0].line, site.frames[0].language.as_str()), (Some(13), "native"));
    assert_eq!(
        site.id, "2774b3e1456cd51d",
        "users keep ids, so the way that they are made is fixed"
    );
}

#[test]
fn a_capture_that_is_not_whole_is_named_with_its_cause() {
    let scratch = Scratch::new();
    let good = fs::read(repository("tests/captures/v1.drip")).unwrap();
    let with = |at: usize, bytes: &[u8]| [&good[..at], bytes, &good[at + bytes.len()..]].concat();
    let cases = [
        (vec![], "empty"),
        (good[..5].to_vec(), "cut short"),
        (good[..20].to_vec(), "cut short"),
        (good[..good.len() - 1].to_vec(), "cut short"),
        (b"{\"schema\": 1}\n".to_vec(), "not a dripline capture"),
        (with(8, &[2]), "format version 2, newer"),
        (with(12, &[0xff; 8]), "limit of 8 GiB"),
        (with(20, &[1]), "damaged"),
        (with(good.len() - 100, b"scribble"), "damaged"),
        ([&good[..], b"\n"].concat(), "damaged"),
    ];
    fs::write(scratch.path("old.txt"), "kept").unwrap();
    for (content, cause) in cases {
        fs::write(scratch.path("bad.drip"), content).unwrap();
        scratch.dripline(&["report", "bad.drip", "-o", "old.txt"]).fail(2, &["bad.drip", cause]);
    }
    assert_eq!(fs::read_to_string(scratch.path("old.txt")).unwrap(), "kept");
    scratch.dripline(&["report", "line\nbreak"]).fail(2, &["line\\nbreak", "No such file"]);
    scratch.dripline(&["report", "."]).fail(2, &["bad.drip"]);
    scratch.dripline(&["report", "/dev/zero"]).fail(2, &["not a dripline capture"]);
    scratch.dripline(&["report", "bad.drip", "-o", "./bad.drip"]).fail(2, &["named twice"]);
}

#[test]
fn a_capture_grows_with_what_is_left_not_with_the_length_of_the_run() {
    let scratch = built("handover.c");
    let size = |rounds: &str| {
        scratch.run(&["-o", "run.drip", "./test", "2", rounds]).succeed();
        fs::metadata(scratch.path("run.drip")).unwrap().len()
    };
    // The longer has 128 stretches of time, each with a few sums.
    assert!(size("1000000") < size("10") + 128 * 100);
}

#[test]
fn a_capture_holds_nothing_of_the_environment() {
    let scratch = Scratch::new();
    scratch.run(&["-o", "run.drip", "perl", "-e", "1"]).env("SECRET", "hunter2").succeed();
    let body = text(&zstd::decode_all(&fs::read(scratch.path("run.drip")).unwrap()[28..]).unwrap());
    assert!(body.contains("perl") && !body.contains("hunter2"));
}

/// The same program, with the fields that a scan adds.
#[test]
fn a_scanned_capture_of_version_1_opens_whole() {
    let (scratch, capture) = (Scratch::new(), repository("tests/captures/v1-scanned.drip"));
    let output = scratch.dripline(&["check", "--format", "json"]).arg(capture).finish();
    assert_eq!(output.status.code(), Some(23));
    let report = Report::parse(&output.stdout);
    let sites = &report.process().sites;
    assert_eq!(
        Vec::from_iter(sites.iter().map(|site| (site.kind.as_str(), site.blocks))),
        [("definite", 100), ("definite", 900), ("reachable", 1), ("indirect", 100)]
    );
    assert_eq!(sites[3].held_by[0].id, sites[0].id);
    assert!(sites[2].suppressed && sites[2].chain["root"] == "global");
}
