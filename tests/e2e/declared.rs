//! Hooks files, and the event trace.

use std::fs;

use serde_json::Value;

use crate::sites::{line_with, list, made_at, observe, sites, sum};
use crate::support::{Run, Scratch, line, needed, program, repository, text};

/// With `./test` linked to the library of handles, and its hooks in `hooks.toml`.
fn built(flags: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    scratch.build_library("handles_library.cc", "libhandles.so", &["-fno-gnu-unique"]);
    scratch.build("handles.cc", "test", flags);
    fs::copy(program("handles.toml"), scratch.path("hooks.toml")).unwrap();
    scratch
}

fn edit(scratch: &Scratch, old: &str, new: &str) {
    let hooks = fs::read_to_string(program("handles.toml")).unwrap();
    assert!(hooks.contains(old));
    fs::write(scratch.path("hooks.toml"), hooks.replace(old, new)).unwrap();
}

#[track_caller]
fn assert_left(process: &Value) {
    for (resource, mark, expected) in [
        ("conn", "taken", (3, 300)),
        ("conn", "grown", (1, 50)),
        ("slot", "slot", (1, 4)),
        ("any", "wide", (1, 16)),
        ("cursor", "cursor", (1, 4)),
        ("table", "named", (1, 0)),
    ] {
        let sites = made_at(&sites(process, resource), "handles.cc", line("handles.cc", mark));
        assert_eq!(sum(&sites), expected, "{mark}");
        assert_eq!(sites[0]["unreleased"], true, "{mark}");
    }
    let totals = |key| ["conn", "slot", "cursor", "table"].map(|it| &process["totals"][it][key]);
    assert_eq!([totals("allocations"), totals("frees")], [[2006, 2, 2, 1], [2002, 1, 1, 0]]);
    assert_eq!(process["totals"]["any"]["live_blocks"], 1);
}

#[test]
fn handles_are_followed_and_every_argument_passes_untouched() {
    let check = ["check", "--hooks", "hooks.toml", "--", "./test"];
    let scratch = built(&["./libhandles.so", "-Wl,-z,lazy"]);
    let alone = text(&scratch.command(&["./test"]).succeed().stdout);
    let (printed, said, report) = observe(&scratch, &check, 23);
    assert_eq!((printed, &report["complete"]), (alone.clone(), &Value::Bool(true)));
    assert_left(&report["processes"][0]);
    assert_eq!(report["processes"][0]["findings"], serde_json::json!([]));
    assert!(said.contains("not released: ") && said.contains("1 handle of table"), "{said}");

    let markdown = ["check", "--hooks", "hooks.toml", "--report", "markdown=-", "--", "./test"];
    let printed = observe(&scratch, &markdown, 23).0;
    for amount in ["1 handle of table", "300 bytes in 3 blocks of conn"] {
        assert!(printed.contains(&format!("**{amount} not released**")), "{printed}");
    }

    // Without AVX-512, libc's string functions clear the upper halves of the vector registers.
    let mut narrow = scratch.dripline(&["run", "--hooks", "hooks.toml", "--", "./test"]);
    let output = narrow.env("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX512VL").succeed();
    assert_eq!(text(&output.stdout), alone);

    // Each site's ready rule accepts it.
    let rules =
        list(&report["processes"][0]["sites"]).iter().filter_map(|it| it["suppression"].as_str());
    let (valgrinds, sanitizers): (Vec<_>, Vec<_>) = rules.partition(|rule| rule.starts_with('{'));
    fs::write(scratch.path("a.supp"), valgrinds.join("\n")).unwrap();
    fs::write(scratch.path("b.supp"), sanitizers.join("\n")).unwrap();
    let rules = ["check", "--suppressions", "a.supp", "--suppressions", "b.supp"];
    observe(&scratch, &[&rules[..], &check[1..]].concat(), 0);
    observe(&scratch, &[&["check", "--write-baseline", "known.json"], &check[1..]].concat(), 0);
    observe(&scratch, &[&["check", "--baseline", "known.json"], &check[1..]].concat(), 0);

    // Bound before any of dripline's code runs, and by a bare preload from another folder.
    scratch.build(
        "handles.cc",
        "test",
        &["-L.", "-lhandles", "-Wl,-z,now,-rpath,$ORIGIN", "-no-pie", "-O0"],
    );
    let bare = "env $BARE DRIPLINE_HOOKS=hooks.toml sh -c 'cd / && exec \"$OLDPWD/test\"'";
    assert_eq!(text(&scratch.bare(bare).succeed().stdout), alone);
    let report = scratch.dripline(&["report", "spool", "--format", "json"]).succeed().stdout;
    assert_left(
        list(&serde_json::from_slice::<Value>(&report).unwrap()["processes"]).last().unwrap(),
    );
}

#[test]
fn a_library_is_hooked_each_time_that_it_is_loaded() {
    let scratch = built(&["-DLOADS"]);
    let run = ["run", "--hooks", "hooks.toml", "--", "./test", "./libhandles.so"];
    let (_, _, report) = observe(&scratch, &run, 0);
    let process = &report["processes"][0];
    let left = made_at(&sites(process, "conn"), "handles.cc", line("handles.cc", "loaded"));
    assert_eq!((sum(&left), &report["complete"]), ((1, 6), &Value::Bool(true)));
    assert_eq!(process["totals"]["conn"]["allocations"], 3);
}

#[test]
fn a_file_that_is_wrong_gives_an_error_or_no_verdict_and_never_a_leak() {
    let scratch = built(&["./libhandles.so"]);
    let conn = |create: &str, destroy: &str| {
        let entry = |symbol, handle| format!("[{{ symbol = '{symbol}', handle = '{handle}' }}]");
        let (create, destroy) = (entry(create, "return"), entry(destroy, "arg1"));
        let hooks = format!("[[resource]]\nname = 'conn'\ncreate = {create}\ndestroy = {destroy}");
        fs::write(scratch.path("hooks.toml"), hooks).unwrap();
        observe(&scratch, &["check", "--hooks", "hooks.toml", "--", "./test"], 24).1
    };
    for (said, expected) in [
        (
            conn("pool_take", "pool_gvie"),
            "`pool_gvie`, declared for conn, is defined by no library of the whole run; did you mean `pool_give`",
        ),
        (conn("open(long)", "pool_give"), "`db::open(int)`"),
        (conn("pool_take", "operator delete"), "could not be hooked"),
    ] {
        assert!(said.contains(expected), "{said}");
    }

    edit(&scratch, "handle = \"arg1\" }", "handel = \"arg1\" }");
    let run = ["run", "--hooks", "hooks.toml", "--", "sh", "-c", "echo started"];
    scratch.dripline(&run).fail(2, &["hooks.toml:9: `handel` is no key"]);
    scratch.dripline(&["run", "--hooks", "none.toml", "--", "true"]).fail(2, &["none.toml"]);
    scratch.bare("env $BARE DRIPLINE_HOOKS=hooks.toml ./test").succeed();
    assert!(
        text(&scratch.dripline(&["report", "spool"]).succeed().stdout)
            .contains("was not used: line 9")
    );

    // An argument that is no pointer is not followed.
    edit(&scratch, "\"(int)*arg1\", floats", "\"*arg2\", size = \"*arg1 * *arg9\", floats");
    let hooks = fs::read_to_string(scratch.path("hooks.toml")).unwrap().replace(", size = 4", "");
    let utf16 = format!("\u{feff}{}", hooks.replace('\n', "\r\n"));
    fs::write(
        scratch.path("hooks.toml"),
        Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes)),
    )
    .unwrap();
    let (_, _, report) = observe(&scratch, &["run", "--hooks", "hooks.toml", "--", "./test"], 0);
    let totals = &report["processes"][0]["totals"];
    assert_eq!((totals.get("slot"), &totals["conn"]["live_blocks"]), (None, &4.into()));
}

#[test]
fn the_example_names_the_statements_that_sqlite_was_never_given_back() {
    const SOURCE: &str = "examples/hooks/queries.c";
    let (scratch, hooks) = (Scratch::new(), repository("examples/hooks/sqlite.toml"));
    let library = needed("usr/lib/x86_64-linux-gnu/libsqlite3.so.0");
    scratch.build(&format!("../../{SOURCE}"), "test", &[&library]);
    let check = ["check", "--tensors-only", "--hooks", hooks.to_str().unwrap(), "--", "./test"];
    let (_, _, report) = observe(&scratch, &check, 23);
    let process = &report["processes"][0];
    let line = line_with(SOURCE, "select 1");
    assert_eq!(sum(&made_at(&sites(process, "statement"), "queries.c", line)).0, 3);
    assert_eq!(sum(&sites(process, "database")).0, 1);
    observe(&scratch, &[&check[..], &["mended"]].concat(), 0);
}

#[test]
fn the_trace_has_each_birth_and_death_that_the_filter_takes() {
    let scratch = built(&["./libhandles.so"]);
    let trace = |filter: &[&str]| {
        let run = ["run", "--hooks", "hooks.toml", "--trace", "trace.tsv"];
        let (_, _, report) = observe(&scratch, &[&run[..], filter, &["--", "./test"]].concat(), 0);
        let trace = fs::read_to_string(scratch.path("trace.tsv")).unwrap();
        let lines = trace.lines().map(|line| Vec::from_iter(line.split('\t').map(String::from)));
        (Vec::from_iter(lines), report)
    };
    let (lines, report) = trace(&[]);
    assert!(lines[0][0].starts_with('#') && lines.iter().all(|line| line.len() == 12));
    for resource in ["heap", "conn", "slot"] {
        let count = |event| lines.iter().filter(|it| it[3] == event && it[4] == resource).count();
        let totals = &report["processes"][0]["totals"][resource];
        assert_eq!([&totals["allocations"], &totals["frees"]], [count("born"), count("died")]);
    }
    let (lines, _) = trace(&["--resource", "conn", "--size", "100"]);
    let place = format!("handles.cc:{})", line("handles.cc", "taken"));
    assert_eq!(lines.len(), 1 + 3);
    assert!(
        lines[1..].iter().all(|it| it[3] == "born" && it[6] == "100" && it[11].ends_with(&place))
    );

    // A line is there while the program still runs.
    let waits = "./test; until grep -q table trace.tsv; do sleep 0.05; done";
    let run = ["run", "--hooks", "hooks.toml", "--resource", "table", "--trace", "trace.tsv"];
    scratch.dripline(&[&run[..], &["--", "sh", "-c", waits]].concat()).succeed();
    scratch.dripline(&["run", "--trace", "no/such", "--", "true"]).fail(125, &["no/such"]);
}
