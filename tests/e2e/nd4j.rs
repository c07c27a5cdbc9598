//! ND4J as Maven Central has it.

use std::collections::HashMap;
use std::env;

use serde_json::{Value, json};

use crate::runtimes::Jdk;
use crate::sites::{
    advice, findings, line_of, line_with, list, look_up, made_at, marks, observe, op, sites, sum,
};
use crate::support::{Run, Scratch, can_run, line, text};

const TRAIN: &str = "examples/nd4j/Train.java";

/// Compiles `source`, and gives the command that runs its class.
fn java(scratch: &Scratch, source: &str, class: &str) -> Option<[String; 6]> {
    let (jdk, tools) = (Jdk::usual(), env::var("TOOLS").unwrap_or_default());
    let path = format!(".:{tools}/nd4j/*");
    can_run("ND4J, which `make test` fetches", "ls \"$TOOLS\"/nd4j/*.jar").then(|| {
        jdk.compile(scratch, source, &["-cp", &path]);
        let cache = format!("-Dorg.bytedeco.javacpp.cachedir={tools}/nd4j/unpacked");
        [&jdk.tool("java"), "-Xmx256m", &cache, "-cp", &path, class].map(String::from)
    })
}

#[test]
fn outputs_have_their_ops_and_shapes_and_the_bytes_are_those_of_its_own_counter() {
    let scratch = Scratch::new();
    let Some(java) = java(&scratch, "tensors/Outputs.java", "Outputs") else { return };
    let run = ["run", "--tensors-only", "--samples", "99", "--view", "leaks,ops,advice", "--"];
    let (printed, said, report) =
        observe(&scratch, &[&run[..], &java.each_ref().map(|it| &**it)].concat(), 0);
    let process = &report["processes"][0];
    let tensors = sites(process, "tensor");
    let samples =
        tensors.iter().flat_map(|site| list(&site["samples"]).iter().map(move |it| (*site, it)));
    let samples =
        HashMap::<_, _>::from_iter(samples.map(|it| (it.1["address"].as_str().unwrap(), it)));
    let outputs = Vec::from_iter(printed.lines().filter_map(|line| line.strip_prefix("output ")));
    assert_eq!(outputs.len(), 21);
    let dtypes = HashMap::from([
        ("FLOAT", "float32"),
        ("DOUBLE", "float64"),
        ("BOOL", "bool"),
        ("LONG", "int64"),
        ("INT", "int32"),
    ]);
    for output in outputs {
        let [address, op, shape, dtype] = Vec::from_iter(output.split(' '))[..] else { panic!() };
        let (site, sample) = samples[address];
        let found = [&site["op"], &sample["dtype"], &sample["device"], &site["owner"]];
        assert_eq!(found, [op, dtypes[dtype], "cpu", "java"], "{output}");
        assert_eq!(sample["shape"], serde_json::from_str::<Value>(shape).unwrap(), "{output}");
    }

    let results = printed.lines().filter_map(|line| line.strip_prefix("result ")?.split_once(' '));
    let (named, unnamed): (Vec<_>, Vec<_>) =
        results.partition(|it| samples[it.0].0["op"].is_string());
    assert!(
        named.len() >= 100 && named.len() >= 19 * unnamed.len(),
        "{} and {unnamed:?}",
        named.len()
    );
    for (kind, op) in [("buffer", json!("matrix_inverse")), ("tensor", Value::Null)] {
        let row = list(&process["ops"][kind]).iter().find(|row| row["op"] == op).unwrap();
        let made = ["native", "java"].map(|owner| row["owners"][owner]["made"]["blocks"].as_u64());
        assert!(made.iter().all(|&made| made > Some(0)), "{row}");
    }

    let counter = printed.lines().find_map(|line| line.strip_prefix("counter ")).unwrap();
    for kind in ["buffer", "tensor"] {
        assert_eq!(process["totals"][kind]["live_bytes"].to_string(), counter, "{kind}");
    }
    let view = made_at(&tensors, "Outputs.java", line("tensors/Outputs.java", "view"));
    assert_eq!((sum(&view).0, &view[0]["samples"][0]["view"]), (1, &json!(true)));
    assert_eq!(view[0]["samples"][0]["small_view"], json!({"bytes": 400, "keeps_bytes": 400_000}));
    assert_eq!(findings(&report, ""), []);
    let dropped = Some(line("tensors/Outputs.java", "dropped"));
    let mut never_closed = list(&process["never_closed"]).iter();
    let never_closed = never_closed.find(|site| line_of(site, "Outputs.java") == dropped).unwrap();
    assert_eq!(sum(&[never_closed]), (20, 80_000));
    assert!(said.contains("20 arrays made for Java and never closed"), "{said}");
}

#[test]
fn a_training_loop_is_told_what_it_keeps_and_passes_once_it_is_mended() {
    let scratch = Scratch::new();
    let Some(java) = java(&scratch, &format!("../../{TRAIN}"), "Train") else { return };
    let java = java.each_ref().map(|it| &**it);
    let check = ["check", "--tensors-only", "--view", "ops,advice", "--"];
    let (printed, said, report) = observe(&scratch, &[&check[..], &java].concat(), 23);
    let process = &report["processes"][0];
    let tensors = sites(process, "tensor");
    let kept = made_at(&tensors, "Train.java", line_with(TRAIN, "Transforms.tanh"));
    assert_eq!(
        (&*printed, sum(&kept), sum(&tensors)),
        ("the loss fell\n", (200, 200 * 6144), sum(&kept))
    );
    assert_eq!(findings(&report, ""), []);
    assert_eq!((&report["verdict"]["blocks"], advice(process)[0]), (&json!(200), "survivors"));
    assert!(said.contains("the outputs of tanh survive in 100% of the calls here"), "{said}");
    assert_eq!(op(process, "tanh")["owners"]["java"]["alive"]["blocks"], 200);
    assert_eq!(op(process, "matmul")["alive"]["blocks"], 0);

    let check = ["check", "--fail-on", "definite,indirect,never-closed", "--"];
    let (_, _, report) = observe(&scratch, &[&check[..], &java, &["mended"]].concat(), 0);
    assert_eq!(sum(&sites(&report["processes"][0], "tensor")), (0, 0));
}

/// What holds the memory of each buffer that a program has printed, by its name.
fn holders<'p>(scratch: &Scratch, printed: &'p str) -> HashMap<&'p str, Vec<Value>> {
    let named = printed.lines().filter_map(|line| line.strip_prefix("buffer ")?.split_once(' '));
    named.map(|(name, address)| (name, look_up(scratch, "run.drip", address))).collect()
}

#[track_caller]
fn assert_state(buffer: &Value, bytes: u64, (length, ownership): (u64, &str), flags: &[&str]) {
    let primary = json!({"bytes": length, "ownership": ownership});
    assert_eq!(
        [&buffer["resource"], &buffer["bytes"], &buffer["primary"]],
        [&json!("buffer"), &json!(bytes), &primary]
    );
    let all = ["expanded", "repointed", "moved", "closed"].into_iter();
    assert_eq!(Vec::from_iter(all.filter(|&flag| buffer[flag] == true)), flags);
}

#[test]
fn a_buffer_has_its_state_and_its_misuse_is_found() {
    let (scratch, source) = (Scratch::new(), "tensors/Buffers.java");
    let Some(java) = java(&scratch, source, "Buffers") else { return };
    let check = ["check", "--tensors-only", "--limit", "workspace=2M", "-o", "run.drip", "--"];
    let (printed, _, report) =
        observe(&scratch, &[&check[..], &java.each_ref().map(|it| &**it)].concat(), 23);
    let (process, found) = (&report["processes"][0], holders(&scratch, &printed));
    for (name, bytes, primary, flags) in [
        ("owned", 4000, (4000, "owned"), &[][..]),
        ("borrowed", 0, (400, "borrowed"), &[]),
        ("constant", 12, (12, "constant"), &[]),
        ("expanded", 1200, (1200, "owned"), &["expanded"]),
        ("pointed", 0, (80, "borrowed"), &["repointed"]),
        ("inside", 0, (2000, "workspace"), &[]),
        ("spilled", 0, (4 << 20, "workspace"), &[]),
        ("closed", 64 << 20, (64 << 20, "owned"), &["closed"]),
    ] {
        assert_state(&found[name][0], bytes, primary, flags);
        assert_eq!(
            (&found[name][0]["dtype"], &found[name][0]["live"]),
            (&json!("float32"), &json!(name != "closed")),
            "{name}"
        );
    }
    assert_eq!(found["expanded"][0]["device_id"], 2);
    let arena = printed.lines().find_map(|line| line.strip_prefix("workspace ")).unwrap();
    // ND4J asks for a margin too.
    assert_eq!(found["inside"][1]["bytes"], arena.parse::<u64>().unwrap() + 1024);
    assert_eq!(found["spilled"][1]["spill"], true);
    let live = |kind: &str| process["totals"][kind]["live_bytes"].as_u64().unwrap();
    assert!(
        live("buffer") < 6000
            && process["counters"]["host"]["live_bytes"] == live("buffer") + live("workspace")
    );

    let unreleased = list(&process["sites"]).iter().filter(|site| site["unreleased"] == true);
    let mut lines = Vec::from_iter(unreleased.filter_map(|site| line_of(site, "Buffers.java")));
    lines.sort_unstable();
    assert_eq!(lines, marks(source, ["owned", "expanded", "pointed"]));
    let expected = [
        ("limit", ["spilled", "spilled", ""]),
        ("double-close", ["again", "made", "closed"]),
        ("use-after-close", ["used", "made", "closed"]),
        ("unknown-dtype", ["dtype", "", ""]),
        ("absurd-size", ["absurd", "", ""]),
    ];
    assert_eq!(
        findings(&report, "Buffers.java"),
        expected.map(|(kind, it)| (kind, marks(source, it)))
    );
    states_of_its_native_side(&scratch);
}

/// Java has unpacked the libraries by now.
fn states_of_its_native_side(scratch: &Scratch) {
    let find = |name| {
        let found = scratch.shell(&format!("find \"$TOOLS/nd4j/unpacked\" -name {name}")).succeed();
        text(&found.stdout).lines().next().unwrap().to_owned()
    };
    let (source, blas) = ("tensors/native_buffers.c", find("libopenblas.so.0"));
    scratch.build(source, "native", &[]);
    let folder = format!("LD_LIBRARY_PATH={}", blas.rsplit_once('/').unwrap().0);
    let run = ["-o", "run.drip", "--", "env", &folder, "./native", &find("libnd4jcpu.so")];
    // What ND4J makes of a destroyed handle is left to chance.
    let output = scratch.run(&run).finish();
    let report: Value =
        serde_json::from_slice(&std::fs::read(scratch.path("report.json")).unwrap()).unwrap();
    let printed = text(&output.stdout);
    let found = holders(scratch, &printed);
    assert_state(&found["sides"][0], 100, (100, "owned"), &[]);
    assert_eq!(found["sides"][0]["special"], json!({"bytes": 100, "ownership": "borrowed"}));
    assert_state(&found["moved"][0], 400, (400, "owned"), &["moved"]);
    assert_state(&found["inside"][0], 0, (800, "workspace"), &[]);
    assert_eq!(
        [&found["inside"][1]["bytes"], &found["spilled"][1]["spill"]],
        [&json!(1000), &json!(true)]
    );
    let workspaces = &list(&report["processes"]).last().unwrap()["totals"]["workspace"];
    assert_eq!([&workspaces["allocations"], &workspaces["live_bytes"]], [5, 3000]);
    let first = findings(&report, "native_buffers.c")[0];
    assert_eq!((first.0, first.1[0]), ("use-after-destroy", line(source, "destroyed")));
}
