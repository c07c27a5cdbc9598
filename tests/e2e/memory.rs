//! The `memory` view: resident memory by part, what is said when it grows, and the cgroup's limit.

use std::process::{Child, Command};

use serde_json::Value;

use crate::cgroup::Cgroup;
use crate::support::{
    CONTAINER, Run, Scratch, built, finish, has_containers, json_of, needed, program, repository,
    text,
};

const MIB: f64 = (1 << 20) as f64;

/// The JSON of each process in `capture`, with the view.
fn processes(scratch: &Scratch, capture: &str) -> Vec<Value> {
    let report = json_of(scratch, &["report", capture, "--view", "memory"]);
    let processes = report["processes"].as_array().unwrap().clone();
    for split in processes.iter().filter_map(|it| it["memory"]["splits"].as_array()).flatten() {
        let parts = split["parts"].as_object().unwrap().values();
        assert_eq!(split["resident_bytes"], parts.map(|part| part.as_u64().unwrap()).sum::<u64>());
    }
    processes
}

/// The view of the process that began last.
fn memory(scratch: &Scratch, capture: &str) -> Value {
    processes(scratch, capture).pop().unwrap()["memory"].take()
}

fn view(scratch: &Scratch, capture: &str) -> String {
    text(&scratch.dripline(&["report", capture, "--view", "memory"]).succeed().stdout)
}

fn last<'a>(memory: &'a Value, series: &str) -> &'a Value {
    memory[series].as_array().and_then(|all| all.last()).unwrap_or_else(|| panic!("{memory}"))
}

#[track_caller]
fn assert_mib(bytes: &Value, least: f64, most: f64) {
    let mib = bytes.as_f64().unwrap_or_else(|| panic!("{bytes}")) / MIB;
    assert!((least..=most).contains(&mib), "{mib} MiB is not from {least} to {most}");
}

/// Runs `resident.c`. Returns its view, and what the kernel and glibc told it, in MiB.
fn run_resident(scratch: &Scratch, command: &mut Command) -> (Value, [f64; 2]) {
    let printed = text(&command.succeed().stdout);
    let numbers = printed.split_whitespace().map(|number| number.parse::<f64>().unwrap() / MIB);
    (memory(scratch, "c.drip"), Vec::from_iter(numbers).try_into().unwrap())
}

#[test]
fn each_part_has_what_the_program_touched_and_not_what_it_only_asked_for() {
    let scratch = built("resident.c");
    for allocator in ["glibc", "jemalloc", "tcmalloc", "mimalloc"] {
        let mut command = scratch.dripline(&["run", "-o", "c.drip", "./test"]);
        let file = match allocator {
            "glibc" => None,
            "tcmalloc" => Some("libtcmalloc_minimal.so.4".into()),
            name => Some(format!("lib{name}.so.2")),
        };
        command.envs(
            file.map(|file| ("LD_PRELOAD", needed(&format!("usr/lib/x86_64-linux-gnu/{file}")))),
        );
        let (memory, [resident, free]) = run_resident(&scratch, &mut command);
        let (split, parts) = (last(&memory, "splits"), &last(&memory, "splits")["parts"]);
        assert_eq!(memory["allocator"], allocator);
        assert_mib(&split["resident_bytes"], resident - 0.5, resident + 2.0);
        assert_mib(&parts["live_blocks"], 18.0, 18.2);
        assert_mib(&parts["mappings"], 12.0, 12.0);
        assert_mib(&parts["stacks"], 6.0, 6.3);
        assert_mib(&parts["other"], 5.0, 8.0);
        assert_mib(&parts["dripline"], 0.1, 12.0);
        assert_mib(&parts["allocator"], 24.0, 30.0);
        if allocator == "glibc" {
            assert_mib(&parts["allocator"], free - 0.3, free + 0.3);
        }
        assert_eq!(last(&memory, "samples")["threads"], 4);
        assert_mib(&last(&memory["tracked"], "heap")["bytes"], 272.0, 272.2);
        assert_mib(&last(&memory["tracked"], "mapping")["bytes"], 64.0, 64.0);
    }
    let view = view(&scratch, "c.drip");
    let row = |name: &str| view.lines().find(|line| line.trim_start().starts_with(name)).unwrap();
    assert!(row("mappings").ends_with("12.0 MiB") && row("tracked: mapping").ends_with("64.0 MiB"));
    assert!(row("kept by mimalloc").contains("MiB") && !view.contains("Java"), "{view}");
}

#[test]
fn a_large_process_has_the_same_parts_though_its_pages_are_counted_another_way() {
    let scratch = built("resident.c");
    let mut command = scratch.shell("FILLED=1 $0 run -o c.drip ./test");
    let (memory, [resident, free]) = run_resident(&scratch, &mut command);
    let (split, parts) = (last(&memory, "splits"), &last(&memory, "splits")["parts"]);
    assert_mib(&split["resident_bytes"], resident - 0.5, resident + 2.0);
    assert_mib(&parts["live_blocks"], 272.0, 272.2);
    assert_mib(&parts["allocator"], free - 0.3, free + 0.3);
    assert_mib(&parts["mappings"], 12.0, 12.0);
    assert_mib(&parts["stacks"], 6.0, 6.3);
    assert_mib(&parts["other"], 5.0, 6.0);
}

#[test]
fn what_a_child_inherited_is_alive_in_it_also_in_another_pid_namespace() {
    let scratch = built("resident.c");
    for wrapper in [Some(""), has_containers().then_some(CONTAINER)].into_iter().flatten() {
        // On a slow machine the parent's samples use up the budget, and a child must live longer.
        let runs = [300, 3_000, 15_000].into_iter().map(|millis| {
            let line = format!("$0 run -o c.drip {wrapper} ./test fork {millis}");
            run_resident(&scratch, &mut scratch.shell(&line)).0
        });
        let memory = { runs }.find(|memory| memory["splits"][0].is_object()).unwrap();
        let parts = &last(&memory, "splits")["parts"];
        assert_mib(&parts["live_blocks"], 18.0, 18.2);
        assert_mib(&parts["mappings"], 12.0, 12.0);
        assert_mib(&last(&memory["tracked"], "heap")["bytes"], 0.0, 0.1);
    }
}

#[test]
fn blocks_of_a_pause_are_alive_or_else_not_blamed_on_the_allocator() {
    let scratch = built("resident.c");
    let (memory, _) =
        run_resident(&scratch, &mut scratch.shell("$0 run --paused -o c.drip ./test"));
    assert_mib(&last(&memory, "splits")["parts"]["live_blocks"], 18.0, 18.2);
    assert_mib(&last(&memory, "splits")["parts"]["mappings"], 12.0, 12.0);
    assert_eq!(memory["has_unknown_blocks"], false);

    scratch.shell("$0 run --paused --no-scan -o c.drip ./test fork").succeed();
    let view = view(&scratch, "c.drip");
    assert!(view.contains("allocator, or untracked") && !view.contains("kept by"), "{view}");
}

#[test]
fn a_program_that_is_not_tracked_lends_no_samples_to_the_one_that_it_replaced() {
    let scratch = Scratch::new();
    let line = "sleep 0.3; exec ./test fork";
    scratch.build("resident.c", "test", &["-static"]);
    scratch.dripline(&["run", "-o", "c.drip", "sh", "-c", line]).succeed();
    assert_mib(&processes(&scratch, "c.drip")[0]["memory"]["peak_bytes"], 0.5, 10.0);
}

#[test]
fn a_process_whose_first_thread_has_ended_is_still_sampled() {
    let scratch = built("leaderless.c");
    scratch.build_library("plugin.c", "plugin.so", &["-DNAME=in_plugin", "-DFRAME=1000"]);
    scratch.shell("$0 run -o c.drip ./test ./plugin.so 1").succeed();
    let memory = memory(&scratch, "c.drip");
    let files = &last(&memory, "splits")["parts"]["files"];
    assert_mib(files, 0.5, 10.0);
}

#[test]
fn a_java_heap_is_told_from_the_rest_of_the_jvm_under_each_collector() {
    let scratch = Scratch::new();
    scratch.command(&["javac", "-d", ".", &program("Hoard.java")]).succeed();
    for collector in ["G1", "Parallel", "Serial"] {
        let flags = format!("-XX:+Use{collector}GC -Xms96m -Xmx96m -XX:+AlwaysPreTouch");
        scratch.shell(&format!("$0 run -q -o c.drip java {flags} Hoard")).succeed();
        let memory = memory(&scratch, "c.drip");
        let parts = &last(&memory, "splits")["parts"];
        assert_mib(&memory["java_heap_limit_bytes"], 96.0, 96.0);
        assert_mib(&parts["java_heap"], 94.0, 96.0);
        assert_mib(&parts["live_blocks"], 16.0, 40.0);
        assert_mib(&parts["jvm"], 2.0, 60.0);
        assert_mib(&parts["mappings"], 0.0, 1.0);
    }
}

/// Starts `swelling.c` with as many arenas as a machine with eight cores has, or with `arenas`.
fn swell(scratch: &Scratch, way: &str, arenas: &str, capture: &str) -> Child {
    scratch.dripline(&["run", "-o", capture, "./test", way]).env("MALLOC_ARENA_MAX", arenas).start()
}

#[test]
fn growth_that_no_site_explains_is_named_with_advice_that_mends_it() {
    let scratch = built("swelling.c");
    let cases = [
        ("arenas", "64", Some("allocator"), Some("MALLOC_ARENA_MAX")),
        ("leaky", "64", Some("allocator"), Some("MALLOC_ARENA_MAX")),
        ("arenas", "1", None, None),
        ("trimmed", "64", None, None),
        ("warm-up", "64", None, None),
        ("leak", "64", Some("live_blocks"), None),
        ("threads", "64", Some("stacks"), Some("neither joined nor detached")),
    ];
    let runs =
        cases.map(|(way, arenas, ..)| swell(&scratch, way, arenas, &format!("{way}{arenas}")));
    for ((way, arenas, part, advice), run) in cases.into_iter().zip(runs) {
        let (report, capture) = (text(&finish(run).stderr), format!("{way}{arenas}"));
        let process = processes(&scratch, &capture).remove(0);
        let (memory, view) = (&process["memory"], view(&scratch, &capture));
        assert_eq!(memory["judged"], true);
        assert_eq!(memory["bytes_per_second"].is_number(), part.is_some(), "{view}");
        if let Some(part) = part {
            // A loaded machine stretches the steps, and so the run.
            let pace = 60.0 / process["seconds"].as_f64().unwrap();
            assert_mib(&memory["growing_parts"][part], pace * 0.6, pace * 1.6);
        }
        let page = scratch.dripline(&["report", &capture, "--format", "markdown"]).succeed();
        let page = text(&page.stdout);
        for shown in [&report, &view, &page] {
            assert_eq!(shown.contains("Resident memory grows"), advice.is_some(), "{shown}");
            assert!(shown.contains(advice.unwrap_or_default()), "{shown}");
        }
        assert_eq!(process["resident_growth"][0]["part"].as_str(), advice.and(part));
        assert_eq!(report.contains("no site does"), (way, arenas) == ("arenas", "64"), "{report}");
        assert_eq!(view.contains("no lasting growth of 4.0 MiB or more"), part.is_none(), "{view}");
    }
}

#[test]
fn the_time_until_a_cgroups_limit_leaves_its_cache_out() {
    if !has_containers() {
        return;
    }
    let scratch = built("swelling.c");
    let both = r#""$0" run -q -o trimmed ./test trimmed & "$0" run -q -o leak ./test leak; wait"#;
    Cgroup::new(&scratch, 1000, 1000, 600).shell(both).succeed();

    let (steady, leaking) = (memory(&scratch, "trimmed"), memory(&scratch, "leak"));
    for cgroup in [&steady["cgroup"], &leaking["cgroup"]] {
        assert_mib(&cgroup["limit_bytes"], 1000.0, 1000.0);
        assert_mib(&cgroup["used_bytes"], 400.0, 400.0);
    }
    assert_eq!(steady["cgroup"]["seconds_to_limit"], Value::Null);
    let seconds = leaking["cgroup"]["seconds_to_limit"].as_f64().unwrap();
    assert_mib(&(seconds * leaking["bytes_per_second"].as_f64().unwrap()).into(), 599.0, 601.0);
    assert!(view(&scratch, "leak").contains("it reaches its limit in"));
}

#[test]
fn without_samples_the_view_has_the_tracked_bytes_and_says_why() {
    let scratch = built("resident.c");
    scratch.bare("env $BARE ./test").succeed();
    let old = repository("tests/captures/v1.drip");
    for (capture, cause) in
        [("spool", "a bare preload"), (old.to_str().unwrap(), "took no samples")]
    {
        let view = view(&scratch, capture);
        assert!(view.contains(cause) && view.contains("tracked: heap"), "{view}");
        assert_eq!(memory(&scratch, capture)["sampled"], false);
    }
    assert_mib(&last(&memory(&scratch, "spool")["tracked"], "heap")["bytes"], 272.0, 272.2);
}

#[test]
fn a_process_that_may_not_be_traced_has_totals_and_says_why_it_has_no_parts() {
    let scratch = built("resident.c");
    let powerless = "setpriv --bounding-set=-all --inh-caps=-all";
    let wrapper = if rustix::process::geteuid().is_root() { powerless } else { "" };
    let mut command = scratch.shell(&format!("{wrapper} $0 run -o c.drip ./test hidden"));
    let (memory, _) = run_resident(&scratch, &mut command);
    assert!(memory["missing_reason"].as_str().unwrap().contains("CAP_SYS_PTRACE"), "{memory}");
    assert_mib(&last(&memory, "samples")["resident_bytes"], 59.0, 75.0);
}
