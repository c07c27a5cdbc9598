//! `--collect-garbage`: what dead objects held is gone at the end and at each snapshot, or the report
//! says why not.

use std::fs;

use serde_json::Value;

use crate::json::Process;
use crate::runtimes::Jdk;
use crate::support::{Run, Scratch, program, text};

/// `Garbage` keeps this block, and drops those of the next sizes.
const KEPT: u64 = 70_001;
const FLAGS: &str = "-Xmx64m -Xcheck:jni -XX:TieredStopAtLevel=1 -cp .";

/// A folder with `source` compiled for any JDK, and with the native methods of `Memory`.
pub fn compiled(scratch: Scratch, source: &str) -> Scratch {
    let jdk = Jdk::usual();
    let flags = ["-nowarn", "-source", "8", "-target", "8", "-cp", "dripline.jar"];
    jdk.compile(&scratch, source, &[&flags[..], &[&program("Memory.java")]].concat());
    let [all, linux] = jdk.include_flags();
    scratch.build_library("garbage.c", "libgarbage.so", &[&all, &linux]);
    scratch
}

fn built() -> Scratch {
    compiled(Scratch::new(), "Garbage.java")
}

fn java(jdk: &Jdk, rest: &str) -> String {
    format!("{} {FLAGS} {rest}", jdk.tool("java"))
}

fn run(scratch: &Scratch, options: &str, command: &str) -> std::process::Command {
    scratch.run_jvm(&Vec::from_iter(format!("-q {options} -- {command}").split(' ')))
}

/// Some versions round a direct buffer up to words.
fn sizes(sites: impl Iterator<Item = (u64, u64)>) -> Vec<u64> {
    let all = sites.map(|(bytes, blocks)| bytes / blocks.max(1));
    let all = all.filter(|size| (KEPT..=70_008).contains(size));
    let mut all = Vec::from_iter(all.map(|size| if size == 70_008 { 70_004 } else { size }));
    all.sort();
    all.dedup();
    all
}

fn left(process: &Process) -> Vec<u64> {
    sizes(process.sites.iter().map(|site| (site.bytes, site.blocks)))
}

fn left_at(scratch: &Scratch, snapshot: &str) -> Vec<u64> {
    let diff = ["diff", "capture", "start", snapshot, "--format", "json"];
    let diff: Value = serde_json::from_slice(&scratch.dripline(&diff).succeed().stdout).unwrap();
    let added = diff["added"].as_array().unwrap().iter();
    sizes(added.map(|site| (site["bytes"].as_u64().unwrap(), site["blocks"].as_u64().unwrap())))
}

#[test]
fn each_kind_of_cleaner_runs_on_its_own_thread_however_a_child_of_each_jdk_ends() {
    let scratch = built();
    for jdk in Jdk::all() {
        let java = java(&jdk, "-XX:+DisableExplicitGC Garbage $way");
        let line = format!("for way in return exit halt term; do {java}; echo $?; done 2>&1");
        let alone = text(&scratch.shell(&format!("way=return; {java} 2>&1")).succeed().stdout);
        let tracked = scratch.run_jvm(&["--collect-garbage", "--", "sh", "-c", &line]).succeed();
        let expected = [0, 7, 8, 143].map(|status| format!("{alone}{status}\n"));
        assert_eq!(text(&tracked.stdout), expected.concat());
        let report = scratch.report();
        let left = Vec::from_iter(report.assert_complete().of("java").into_iter().map(left));
        assert_eq!(left, [[KEPT]; 4], "{jdk:?}");
    }
}

#[test]
fn nothing_is_collected_unless_the_flag_the_variable_or_the_file_asks() {
    let (scratch, jdk) = (built(), Jdk::usual());
    let command = java(&jdk, "Garbage return");
    run(&scratch, "--no-scan", &command).env("DRIPLINE_COLLECT_GARBAGE", "0").succeed();
    assert!(left(scratch.report().process()).starts_with(&[KEPT, 70_002, 70_003, 70_004]));

    fs::write(scratch.path("dripline.toml"), "collect-garbage = true\n").unwrap();
    run(&scratch, "--no-scan", &format!("env -i {command}")).succeed();
    assert_eq!(left(scratch.report().assert_complete().of("java")[0]), [KEPT]);

    scratch.bare(&format!("env $BARE DRIPLINE_COLLECT_GARBAGE=1 {command}")).succeed();
    assert_eq!(left(scratch.read("spool").process()), [KEPT]);
}

#[test]
fn an_embedded_jvm_collects_whether_or_not_it_is_destroyed() {
    let (scratch, jdk) = (built(), Jdk::usual());
    let folders = ["lib/server", "jre/lib/amd64/server"].map(|folder| jdk.home.join(folder));
    let server = folders.iter().find(|folder| folder.exists()).unwrap().display();
    let ([all, linux], link) = (jdk.include_flags(), format!("-Wl,-rpath,{server},-L{server}"));
    scratch.build("garbage.c", "loads", &["-DEMBEDDER", &all, &linux]);
    let linked = ["-DEMBEDDER", "-DLINKED", &all, &linux, &link, "-Wl,-z,now", "-ljvm"];
    scratch.build("garbage.c", "linked", &linked);
    for command in [format!("./loads {server}/libjvm.so destroy"), "./linked - exit".into()] {
        let output = run(&scratch, "--collect-garbage", &command).succeed();
        assert_eq!(text(&[output.stdout, output.stderr].concat()), "");
        assert_eq!(left(scratch.report().process()), [KEPT], "{command}");
    }
}

#[test]
fn the_programs_snapshots_and_periodic_ones_come_after_a_collection() {
    let (scratch, jdk) = (built(), Jdk::usual());
    run(&scratch, "--collect-garbage -o capture", &java(&jdk, "Garbage snapshot")).succeed();
    assert_eq!(left_at(&scratch, "native"), [KEPT]);

    let options = "--collect-garbage -o capture --snapshot-every 50ms";
    run(&scratch, options, &java(&jdk, "Garbage wait")).succeed();
    scratch.report().assert_complete();
    let list = text(&scratch.dripline(&["snapshots", "capture"]).succeed().stdout);
    let mut numbers = list.lines().filter_map(|line| line.split_whitespace().next());
    let last = numbers.rfind(|word| word.parse::<u32>().is_ok()).unwrap();
    assert_eq!(left_at(&scratch, last), [KEPT], "{list}");
}

#[test]
fn a_jvm_that_is_killed_or_cannot_collect_is_a_gap_and_one_that_never_starts_owes_none() {
    let (scratch, jdk) = (built(), Jdk::all().pop().unwrap());
    run(&scratch, "--collect-garbage", &java(&jdk, "Garbage kill")).finish();
    scratch.report().assert_reason(&["did not collect its garbage before its end", "was killed"]);

    run(&scratch, "--collect-garbage", &java(&jdk, "-XX:+NoSuchFlag Garbage")).finish();
    scratch.report().assert_complete();

    let idle = java(&jdk, "-XX:+UnlockExperimentalVMOptions -XX:+UseEpsilonGC Garbage return");
    run(&scratch, "--collect-garbage", &idle).succeed();
    scratch.report().assert_reason(&["collected nothing"]);
}

#[test]
fn a_finalizer_that_never_returns_does_not_keep_the_jvm_from_ending() {
    let scratch = built();
    run(&scratch, "--collect-garbage", &java(&Jdk::usual(), "Garbage stuck")).succeed();
    scratch.report().assert_reason(&["finalizers had not finished"]);
}
