//! CUDA and HIP: on libraries of ours with their ABI, and on a real GPU where there is one.

use std::io::{self, Write};
use std::process::Command;

use serde_json::{Value, json};

use crate::runtimes::library;
use crate::sites::{findings, list, made_at, marks, observe, sites, sum};
use crate::support::{Run, Scratch, line, program};

const USER: &str = "devices/user.c";
const MIB: u64 = 1 << 20;
/// The programs of [`built`]: with CUDA's runtime, with that linked in, and with HIP's.
const PROGRAMS: [&str; 3] = ["./cuda", "./static", "./hip"];

fn with_cuda() -> Scratch {
    let scratch = Scratch::new();
    scratch.build_library("devices/driver.c", "libcuda.so.1", &["-Wl,-soname,libcuda.so.1"]);
    scratch.build_library("devices/runtime.c", "libcudart.so", &["-Wl,-rpath,$ORIGIN"]);
    scratch
}

fn built() -> Scratch {
    let (scratch, here) = (with_cuda(), "-Wl,-rpath,$ORIGIN");
    scratch.build_library("devices/runtime.c", "libamdhip64.so", &["-DHIP", here]);
    scratch.build(USER, "cuda", &["-DPOOL=1", "./libcudart.so", "libcuda.so.1", here]);
    scratch.build(
        USER,
        "static",
        &["-DPOOL=1", &program("devices/runtime.c"), "libcuda.so.1", here],
    );
    scratch.build(USER, "hip", &["-DHIP", "-DPOOL=0", "./libamdhip64.so", here]);
    scratch
}

#[test]
fn each_sort_of_memory_has_its_bytes_device_and_stack_however_it_is_reached() {
    let scratch = built();
    for (program, vendor, pool) in
        [("./cuda", "cuda", 1), ("./static", "cuda", 1), ("./hip", "hip", 0)]
    {
        let (_, _, report) = observe(&scratch, &["check", "--", program, "keep"], 0);
        let process = &report["processes"][0];
        let (all, mut on_devices) = (sites(process, "device"), [0, 0]);
        for (mark, bytes, memory, device) in [
            ("plain", 1000, "plain", Some(0)),
            ("managed", 2000, "managed", Some(0)),
            ("pitched", 3 * 512, "pitched", Some(0)),
            ("volume", 10 * 1024, "pitched", Some(0)),
            ("pinned", MIB, "pinned", None),
            ("async", 3000, "pooled", Some(1)),
            ("pool", 4000, "pooled", Some(pool)),
            ("virtual", 2 * MIB, "virtual", Some(1)),
        ] {
            let own = made_at(&all, "user.c", line(USER, mark));
            assert_eq!(sum(&own), (1, bytes), "{program} {mark}");
            let name = device.map_or("cpu".into(), |index| format!("{vendor}:{index}"));
            assert_eq!(
                [&own[0]["samples"][0]["memory"], &own[0]["samples"][0]["device"]],
                [memory, &name]
            );
            device.inspect(|&index: &usize| on_devices[index] += bytes);
        }
        assert_eq!((all.len(), findings(&report, "user.c")), (8, vec![]), "{program}");
        let counter = |name: &str| {
            ["live_bytes", "peak_bytes"].map(|key| process["counters"][name][key].as_u64().unwrap())
        };
        assert_eq!(counter("device0"), [on_devices[0], 8 * MIB]);
        assert_eq!(counter("device1"), [on_devices[1]; 2]);
        assert_eq!(counter("devices"), [on_devices[0] + on_devices[1], 8 * MIB]);
        let heap = process["totals"]["heap"]["live_bytes"].as_u64().unwrap();
        assert_eq!((counter("host")[0], counter("host")[1] / MIB), (heap + MIB, 8));
    }
    let (_, _, report) =
        observe(&scratch, &["check", "--fail-on", "unreleased", "--", "./cuda", "keep"], 23);
    assert_eq!(report["verdict"]["blocks"], 8);
    let (_, _, report) = observe(&scratch, &["run", "--no-devices", "--", "./cuda", "keep"], 0);
    assert_eq!(report["processes"][0]["totals"].get("device"), None);
}

#[test]
fn misuse_and_limits_are_findings_with_their_stacks() {
    let scratch = built();
    for program in PROGRAMS {
        let (_, _, report) = observe(&scratch, &["run", "--", program, "misuse"], 0);
        let expected = [
            ("interior-free", ["interior", "made", ""]),
            ("double-free", ["double", "made", "freed"]),
            ("mismatched-free", ["family", "host", ""]),
            ("invalid-free", ["invalid", "", ""]),
            ("absurd-size", ["absurd", "", ""]),
        ];
        assert_eq!(
            findings(&report, "user.c"),
            expected.map(|(kind, it)| (kind, marks(USER, it))),
            "{program}"
        );
        assert_eq!(report["processes"][0]["totals"]["device"]["live_blocks"], 0);

        let limits = ["run", "--limit", "device0=1,device1=4MiB,devices=6MiB"];
        let (printed, _, report) =
            observe(&scratch, &[&limits[..], &["--", program, "fill"]].concat(), 0);
        let crossed = list(&report["processes"][0]["findings"])
            .iter()
            .map(|it| json!([it["counter"], it["level"]]));
        assert_eq!(
            (&*printed, Value::from_iter(crossed)),
            ("16 0\n", json!([["device1", 5 * MIB], ["devices", 7 * MIB]]))
        );
        let enforced = [&limits[..], &["--enforce-limits", "--", program, "fill"]].concat();
        let (printed, _, report) = observe(&scratch, &enforced, 0);
        assert_eq!(
            (&*printed, findings(&report, "user.c")),
            ("4 2\n", vec![("limit", marks(USER, ["filled", "", ""]))])
        );
    }
}

#[test]
fn pytorchs_blocks_show_apart_from_the_segments_of_its_cache() {
    let Some(home) = library("pytorch") else { return };
    let (scratch, source) = (with_cuda(), "devices/cache.c");
    let flags = [
        "-DLIBRARY",
        "./libcudart.so",
        &format!("{home}/lib/libc10.so"),
        &format!("-Wl,-rpath,{home}/lib"),
    ];
    scratch.build_library(source, "libc10_cuda.so", &flags);
    scratch.build(source, "test", &["./libc10_cuda.so", "-Wl,--allow-shlib-undefined"]);
    let (_, said, report) = observe(&scratch, &["check", "--tensors-only", "--", "./test"], 23);
    let process = &report["processes"][0];
    assert_eq!(
        sum(&made_at(&sites(process, "buffer"), "cache.c", line(source, "told"))),
        (1, 1024)
    );
    assert_eq!(
        (&report["verdict"]["bytes"], &process["counters"]["host"]["peak_bytes"]),
        (&json!(1024), &json!(0))
    );
    assert!(said.contains("2.0 MiB in 1 block in PyTorch's cache"), "{said}");
}

/// `GPU_PYTHON` names a Python whose PyTorch has CUDA, if `python3` is none.
#[test]
fn on_a_real_gpu_the_bytes_are_those_that_pytorch_counts() {
    let python = std::env::var("GPU_PYTHON").unwrap_or("python3".into());
    let probe = "nvidia-smi -L && \"$0\" -c 'import torch; assert torch.cuda.is_available()'";
    if !Command::new("sh").args(["-c", probe, &python]).finish().status.success() {
        let message =
            "the test on a real GPU is skipped: it needs an NVIDIA GPU, and PyTorch with CUDA\n";
        // Past the harness, which hides what a passing test prints.
        return io::stderr().write_all(message.as_bytes()).unwrap();
    }
    let source = "devices/gpu.py";
    let (printed, _, report) =
        observe(&Scratch::new(), &["run", "--tensors-only", "--", &python, &program(source)], 0);
    let (own, process): (Value, _) =
        (serde_json::from_str(&printed).unwrap(), &report["processes"][0]);
    let (memory, tensors) = (sites(process, "device"), sites(process, "tensor"));
    let kept = made_at(&tensors, "gpu.py", line(source, "kept"));
    assert_eq!((sum(&kept), &kept[0]["samples"][0]["device"]), ((1, 4_000_000), &json!("cuda:0")));
    assert_eq!(process["totals"]["buffer"]["live_bytes"], own["allocated"]);
    let cache = Vec::from_iter(memory.iter().copied().filter(|site| site["excused"] == "cache"));
    assert_eq!(sum(&cache).1, own["reserved"]);
    assert_eq!(sum(&made_at(&memory, "gpu.py", line(source, "plain"))), (1, 12345));
    assert_eq!(
        findings(&report, "gpu.py"),
        [("mismatched-free", marks(source, ["family", "pinned", ""]))]
    );
}
