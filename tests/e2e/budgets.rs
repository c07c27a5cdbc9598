//! `--limit`, and `--enforce-limits`.

use serde_json::{Value, json};

use crate::runtimes::library;
use crate::sites::{findings, list, marks, observe};
use crate::support::{Run, Scratch, built, text};

const SOURCE: &str = "budget.cc";
const MIB: u64 = 1 << 20;

#[test]
fn the_call_that_crosses_a_limit_is_a_finding_with_a_snapshot_and_the_host_runs_on() {
    let scratch = built(SOURCE);
    let check = [
        "check",
        "--fail-on",
        "findings",
        "--limit",
        "host=8.5MiB,heap=1G",
        "-o",
        "run.drip",
        "--",
    ];
    let (printed, said, report) =
        observe(&scratch, &[&check[..], &["./test", "malloc"]].concat(), 23);
    assert_eq!(
        (&*printed, findings(&report, SOURCE)),
        ("16 0\n", vec![("limit", marks(SOURCE, ["malloc", "malloc", ""]))])
    );
    let process = &report["processes"][0];
    let (finding, heap) = (&process["findings"][0], &process["totals"]["heap"]);
    assert_eq!(
        [&finding["counter"], &finding["limit"], &finding["refused"]],
        [&json!("host"), &json!(17 * MIB / 2), &json!(false)]
    );
    assert_eq!(finding["level"].as_u64().unwrap() / MIB, 9);
    let host = json!({"live_bytes": heap["live_bytes"], "peak_bytes": heap["peak_bytes"], "limit_bytes": 17 * MIB / 2});
    assert_eq!(process["counters"]["host"], host);
    assert!(said.contains("host crossed its limit of 8.5 MiB"), "{said}");

    let diff =
        ["diff", "run.drip", "start", finding["snapshot"].as_str().unwrap(), "--format", "json"];
    let diff: Value = serde_json::from_slice(&scratch.dripline(&diff).succeed().stdout).unwrap();
    assert_eq!(list(&diff["added"])[0]["bytes"], 9 * MIB);
    scratch
        .dripline(&["check", "--limit", "host=1M", "run.drip"])
        .fail(2, &["without this limit on host"]);
}

#[test]
fn an_enforced_limit_fails_each_kind_of_call_as_a_lack_of_memory_would() {
    let scratch = built(SOURCE);
    for how in ["malloc", "realloc", "posix_memalign", "new", "mmap"] {
        // A child of the command has the limits too.
        let run = [
            "run",
            "--limit",
            "host=8.5M",
            "--limit",
            "mapping=8M",
            "--enforce-limits",
            "--",
            "env",
            "-i",
            "./test",
            how,
        ];
        let (printed, _, report) = observe(&scratch, &run, 0);
        let [finding] = list(&list(&report["processes"]).last().unwrap()["findings"]) else {
            panic!("{how}")
        };
        assert_eq!((&*printed, &finding["refused"]), ("8 1\n", &json!(true)), "{how}");
        assert_eq!(finding["counter"], if how == "mmap" { "mapping" } else { "host" });
    }
}

#[test]
fn a_tensor_librarys_buffer_fails_in_its_own_way() {
    let (scratch, Some(home)) = (Scratch::new(), library("pytorch")) else { return };
    let (c10, path) = (format!("{home}/lib/libc10.so"), format!("-Wl,-rpath,{home}/lib"));
    scratch.build(SOURCE, "test", &["-Wl,--no-as-needed,--allow-shlib-undefined", &c10, &path]);
    for limit in ["buffer=8M", "host=8M"] {
        let run = [
            "run",
            "--tensors-only",
            "--limit",
            limit,
            "--enforce-limits",
            "--",
            "./test",
            "pytorch",
        ];
        let (printed, _, report) = observe(&scratch, &run, 0);
        assert_eq!(
            (&*printed, &report["processes"][0]["findings"][0]["level"]),
            ("8 1\n", &json!(9 * MIB))
        );
    }
}

#[test]
fn a_wrong_limit_is_refused_before_the_command_starts() {
    let scratch = Scratch::new();
    let many = Vec::from_iter((0..17).map(|index| format!("device{index}=1G"))).join(",");
    for (options, words) in [
        (&["--limit", "host"][..], "expected NAME=SIZE"),
        (&["--limit", ","], "expected NAME=SIZE"),
        (&["--limit", "host=4GiB,device0=lots"], "`device0=lots`, which ends in no size"),
        (&["--limit", "hots=1G"], "did you mean `host`?"),
        (&["--limit", "host=1G", "--limit", "host=2G"], "names host twice"),
        (&["--limit", &many], "at most 16"),
        (&["--limit", "heap=1G", "--tensors-only"], "leaves out"),
        (&["--limit", "tensor=1G", "--enforce-limits"], "cannot make a tensor fail"),
        (&["--enforce-limits"], "needs a limit"),
    ] {
        scratch
            .dripline(&[&["run"], options, &["--", "echo", "started"]].concat())
            .fail(2, &[words]);
    }
    let said =
        scratch.bare("env $BARE DRIPLINE_LIMIT=host=lots true; \"$0\" report spool").succeed();
    assert!(text(&said.stdout).contains("had \"host=lots\" in DRIPLINE_LIMIT"));
}
