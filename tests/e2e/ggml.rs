//! Released ggml, and libraries whose layouts are not known.

use serde_json::{Value, json};

use crate::runtimes::library;
use crate::sites::{advice, line_with, list, made_at, observe, op, sites, sum};
use crate::support::{Run, Scratch, line, text};

fn built(source: &str) -> Option<Scratch> {
    let (home, scratch) = (library("ggml")?, Scratch::new());
    let flags =
        format!("-isystem{home}/include -L{home}/lib -Wl,-rpath,{home}/lib -lggml-base -lggml-cpu");
    scratch.build(source, "test", &Vec::from_iter(flags.split(' ')));
    Some(scratch)
}

#[test]
fn tensors_end_with_their_context() {
    let Some(scratch) = built("tensors/contexts.c") else { return };
    let (printed, _, report) = observe(&scratch, &["run", "-o", "run.drip", "--", "./test"], 0);
    assert_eq!(printed, text(&scratch.command(&["./test"]).succeed().stdout));
    let process = &report["processes"][0];
    let (tensors, totals) = (sites(process, "tensor"), &process["totals"]["tensor"]);
    assert_eq!([&totals["allocations"], &totals["frees"]], [14, 10]);
    for (mark, expected) in [
        ("table", json!(["ggml_new_tensor_2d", 1024, [64, 8], "float16", false, "cpu"])),
        ("transposed", json!(["ggml_transpose", 0, [8, 64], "float16", true, null])),
        ("quantized", json!(["ggml_new_tensor_1d", 144, [256], "q4_0", false, "cpu"])),
        ("planned", json!(["ggml_new_tensor_3d", 0, [2, 3, 4], "int32", false, null])),
    ] {
        let site = made_at(&tensors, "contexts.c", line("tensors/contexts.c", mark))[0];
        let facts =
            ["bytes", "shape", "dtype", "view", "device"].map(|key| &site["samples"][0][key]);
        assert_eq!(Value::from_iter([&site["op"]].into_iter().chain(facts).cloned()), expected);
    }
    let saved = scratch.dripline(&["report", "run.drip", "--format", "json"]).succeed().stdout;
    assert_eq!(
        serde_json::from_slice::<Value>(&saved).unwrap()["processes"][0]["sites"],
        process["sites"]
    );

    let (_, _, report) = observe(&scratch, &["run", "--no-tensors", "--", "./test"], 0);
    assert_eq!(report["processes"][0]["totals"].get("tensor"), None);
}

#[test]
fn a_declared_kind_may_be_named_tensor_unless_the_library_has_that_too() {
    let Some(scratch) = built("../../examples/ggml/train.c") else { return };
    for name in ["tensor", "buffer"] {
        let hooks = format!(
            "[[resource]]\nname = '{name}'\ncreate = [{{ symbol = 'ggml_init', handle = 'return' }}]\n\
             destroy = [{{ symbol = 'ggml_free', handle = 'arg0' }}]"
        );
        std::fs::write(scratch.path("hooks.toml"), hooks).unwrap();
        let check = ["check", "--hooks", "hooks.toml", "--fail-on", "unreleased"];
        let alone = [&check[..], &["--no-tensors", "--", "./test"]].concat();
        let (_, _, report) = observe(&scratch, &alone, 23);
        assert_eq!(sum(&sites(&report["processes"][0], name)).0, 100);
        observe(&scratch, &[&alone[..], &["mended"]].concat(), 0);
        let (_, said, _) =
            observe(&scratch, &[&check[..], &["--", "./test", "mended"]].concat(), 24);
        assert!(said.contains(&format!("whose {name}s are mixed")), "{said}");
    }
}

#[test]
fn a_training_loop_is_told_what_it_keeps_and_passes_once_it_is_mended() {
    const TRAIN: &str = "examples/ggml/train.c";
    let Some(scratch) = built(&format!("../../{TRAIN}")) else { return };
    let check = ["check", "--tensors-only", "--view", "ops,advice", "--", "./test"];
    let (printed, _, report) = observe(&scratch, &check, 23);
    let process = &report["processes"][0];
    let tensors = sites(process, "tensor");
    assert_eq!((&*printed, sum(&tensors).0), ("it has converged\n", 900));
    assert_eq!(sum(&made_at(&tensors, "train.c", line_with(TRAIN, "ggml_mul_mat"))), (100, 12_800));
    assert_eq!(
        (&op(process, "ggml_sub")["alive"]["blocks"], advice(process)[0]),
        (&json!(200), "survivors")
    );
    assert_eq!(process["totals"]["heap"]["allocations"], 0);

    let markdown = ["check", "--tensors-only", "--report", "markdown=-", "--", "./test"];
    let printed = observe(&scratch, &markdown, 23).0;
    assert!(printed.contains("200.0 KiB in 100 tensors not released"), "{printed}");

    let by = |order| {
        let run = ["run", "--view", "ops", "--sort", order, "--resource", "tensor", "--", "./test"];
        observe(&scratch, &run, 0).2["processes"][0]["ops"]["tensor"][0]["op"].clone()
    };
    assert_eq!([by("bytes"), by("count")], ["ggml_new_tensor_2d", "ggml_sub"]);
    let (_, _, report) = observe(&scratch, &[&check[..], &["mended"]].concat(), 0);
    assert_eq!(op(&report["processes"][0], "ggml_sub")["peak_bytes"], 128 + 64);
}

#[test]
fn an_unknown_version_is_counted_with_a_note_and_gets_no_attributes() {
    let scratch = Scratch::new();
    scratch.build_library("tensors/strange.c", "libstrange.so", &[]);
    scratch.build("tensors/strange.c", "test", &["-DUSER", "./libstrange.so"]);
    let (_, said, report) = observe(&scratch, &["run", "--", "./test"], 0);
    let process = &report["processes"][0];
    let tensors = sites(process, "tensor");
    assert_eq!((sum(&tensors), &process["totals"]["tensor"]["frees"]), ((2, 0), &json!(2)));
    for sample in tensors.iter().map(|site| &site["samples"][0]) {
        assert_eq!(["shape", "dtype", "view", "device"].map(|key| &sample[key]), [&Value::Null; 4]);
    }
    assert_eq!(list(&process["notes"]).len(), 2);
    assert!(
        ["ND4J", "PyTorch"].iter().all(|it| said.contains(&format!("{it} whose layout"))),
        "{said}"
    );

    // Nothing can be said of tensors where there are none.
    let (_, said, _) = observe(&scratch, &["check", "--tensors-only", "--", "true"], 24);
    assert!(said.contains("no tensor and no declared resource was made"), "{said}");
}
