//! Python's own memory fails no gate, and hides nothing of the program's.

use std::fs;

use serde_json::Value;

use crate::json::Process;
use crate::runtimes::{Python, python_with_numpy};
use crate::support::{Run, Scratch, line, program, repository, text};

const EVERY_KIND: &str = "definite,indirect,possible,reachable";

/// Asserts the status of `check`, and returns what it printed.
#[track_caller]
fn check(scratch: &Scratch, options: &[&str], command: &[&str], status: i32) -> String {
    let words = [&["check", "--report", "json=report.json"], options, &["--"], command].concat();
    let output = scratch.dripline(&words).env("PYTHONPATH", ".").finish();
    let printed = text(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{printed}");
    printed
}

/// An example's path, and its guilty line as a report has it.
fn example(name: &str) -> (String, String) {
    let path = repository("examples/python").join(name);
    let line = line(path.to_str().unwrap(), "guilty");
    (path.to_str().unwrap().into(), format!("{name}:{line}"))
}

/// The innermost line of a finding that is in no installed package.
fn own_line(finding: &Value) -> String {
    let frames = finding["frames"].as_array().unwrap().iter();
    let files =
        frames.filter(|it| it["language"] == "python").map(|it| (it["file"].as_str().unwrap(), it));
    let (file, frame) = files.into_iter().find(|(file, _)| !file.contains("-packages/")).unwrap();
    format!("{}:{}", file.rsplit('/').next().unwrap(), frame["line"])
}

#[test]
fn a_clean_program_passes_with_no_suppressions_on_each_version() {
    let scratch = Scratch::new();
    for python in Python::all() {
        check(&scratch, &[], &[&python.command, &program("python/clean.py")], 0);
        // With every object a block, 3.12 loses the strings that it interns as it starts.
        if python.has_gil {
            let bare = ["env", "PYTHONMALLOC=malloc", &python.command, "-S", "-c", "pass"];
            check(&scratch, &["--only", "python*"], &bare, 0);
        }
    }
}

#[test]
fn a_leak_through_ctypes_is_the_only_finding_and_its_mended_twin_has_none() {
    let (scratch, (path, guilty)) = (Scratch::new(), example("buffers.py"));
    let all = Vec::from_iter(Python::all().into_iter().filter(|python| python.has_gil));
    for python in [all[0], all[all.len() - 1]] {
        let printed = check(&scratch, &[], &[&python.command, &path], 23);
        assert!(printed.contains(&guilty) && printed.contains("of Python's own"), "{printed}");
        let report = scratch.report();
        let open = Vec::from_iter(report.process().sites.iter().filter(|site| !site.suppressed));
        assert!(open.iter().all(|site| site.bytes == site.blocks * 4096 && site.owner == "python"));
        assert_eq!(open.iter().map(|site| site.blocks).sum::<u64>(), 200);
        assert!(report.process().held_until_shutdown.is_empty());
        // With every object a block, the interpreter leaves thousands.
        let mended = ["env", "PYTHONMALLOC=malloc", &python.command, "-S", &path, "--mended"];
        check(&scratch, &["--fail-on", EVERY_KIND, "--only", "python*"], &mended, 0);
    }
}

#[test]
fn what_an_extension_loses_and_objects_that_pile_up_are_the_programs_and_arenas_are_not() {
    let (scratch, python) = (Scratch::new(), Python::all()[0]);
    scratch.build_library("python/extension.c", "extension.so", &[&python.include_flag]);
    let command = [&python.command, &program("python/loses.py"), "grows"];
    check(&scratch, &["-o", "run.drip"], &command, 23);
    let report = scratch.report();
    let lost = |process: &Process, mark| {
        let at = Some(line("python/extension.c", mark));
        let sites = process.sites.iter().filter(|it| it.kind == "definite" && !it.suppressed);
        let is_there =
            |frame: &crate::json::Frame| frame.function.starts_with("lose_") && frame.line == at;
        sites.filter(|it| it.frames.iter().any(is_there)).map(|it| it.blocks).sum::<u64>()
    };
    for mark in ["block", "memory", "object"] {
        // A stale pointer may hold the last.
        assert!(lost(report.process(), mark) >= 19, "{mark}");
    }
    let piling = format!("loses.py:{}", line("python/loses.py", "objects"));
    let heap = |finding: &&Value| finding["resource"] == "heap";
    assert!(report.process().growth.iter().all(|finding| heap(&finding)));
    assert_eq!(own_line(&report.process().growth[0]), piling);

    let gate = |rules| {
        fs::write(scratch.path("rules"), rules).unwrap();
        let words = ["check", "--fail-on", "growth", "--suppressions", "rules", "run.drip"];
        scratch.dripline(&words).finish().status.code()
    };
    assert_eq!([gate("leak:other.py"), gate("leak:loses.py")], [Some(23), Some(0)]);
}

#[test]
fn numpy_arrays_in_a_list_are_the_top_finding_of_a_short_run_and_of_a_long_one() {
    let Some(python) = python_with_numpy() else { return };
    let (scratch, (path, guilty)) = (Scratch::new(), example("arrays.py"));
    let printed = text(&scratch.run(&["--", &python, &path]).succeed().stderr);
    assert!(
        printed.split_once("\n1. ").unwrap().1.split("\n\n").next().unwrap().contains(&guilty),
        "{printed}"
    );
    let report = scratch.report();
    let [held] = &report.process().held_until_shutdown[..] else { panic!("{printed}") };
    assert_eq!((own_line(held), &held["bytes"]), (guilty.clone(), &(300 * 80_000).into()));

    let gate = ["--fail-on", "definite,indirect,growth"];
    check(&scratch, &gate, &[&python, &path, "--slow"], 23);
    assert_eq!(own_line(&scratch.report().process().growth[0]), guilty);
    check(&scratch, &gate, &[&python, &path, "--slow", "--mended"], 0);
    assert!(scratch.report().process().held_until_shutdown.is_empty());
}

#[test]
fn without_python_frames_the_verdicts_are_the_same_and_the_report_says_why_they_are_missing() {
    let (scratch, (path, guilty)) = (Scratch::new(), example("buffers.py"));
    let python = &Python::all().into_iter().find(|python| python.has_gil).unwrap().command;
    check(&scratch, &["--no-managed-frames"], &[python, &program("python/clean.py")], 0);
    // A child with an empty environment gets the setting too.
    let printed = check(&scratch, &["--no-managed-frames"], &["env", "-i", python, &path], 23);
    assert!(printed.contains("--no-managed-frames has left out") && !printed.contains(&guilty));
    let report = scratch.report();
    let sites = &report.processes.last().unwrap().sites;
    assert!(sites.iter().flat_map(|site| &site.frames).all(|frame| frame.language == "native"));
    assert!(sites.iter().any(|site| !site.suppressed && site.functions().contains(&"ffi_call")));
}
