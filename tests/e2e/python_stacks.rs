//! Python frames are those that Python's own tracebacks have, and stand where the interpreter ran them.

use std::collections::BTreeMap;

use crate::json::{Frame, Process, Report};
use crate::runtimes::Python;
use crate::support::{Run, Scratch, can_run, program, text};

/// A function, its file and a line.
type Place = (String, String, u32);

fn is_python(frame: &&Frame) -> bool {
    frame.language == "python"
}

/// Compares each stack in a line of `frames.py` with the report's.
#[track_caller]
fn assert_frames(process: &Process, printed: &str) -> usize {
    let seen: BTreeMap<u64, (u64, Vec<Place>)> = serde_json::from_str(printed).unwrap();
    for (&bytes, (blocks, expected)) in &seen {
        let site = process.site_of_size(bytes);
        let place = |it: &Frame| (it.function.clone(), it.file.clone().unwrap(), it.line.unwrap());
        let places = Vec::from_iter(site.frames.iter().filter(is_python).map(place));
        assert_eq!(&places, expected, "{bytes} bytes in {:?}", process.command);
        assert_eq!((process.blocks_of_size(bytes), &site.owner[..]), (*blocks, "python"));
    }
    seen.len()
}

/// The Python functions and the calls of `relay`, and whether the interpreter has frames among them.
fn outline(frames: &[Frame]) -> Vec<&str> {
    let is_interpreters = |frame: &Frame| {
        let name = frame.module.as_deref().unwrap_or_default().rsplit('/').next().unwrap();
        name.trim_start_matches("lib").starts_with("python")
    };
    let mut all = Vec::from_iter(frames.iter().filter_map(|frame| match &frame.function[..] {
        name if is_python(&frame) || name == "relay" => name.rsplit('.').next(),
        _ => is_interpreters(frame).then_some("the interpreter"),
    }));
    all.dedup();
    all
}

#[test]
fn frames_are_pythons_own_and_one_line_is_one_site_on_each_version() {
    let scratch = Scratch::new();
    scratch.build_library("python/relay.c", "librelay.so", &[]);
    for python in Python::all() {
        let output = scratch.run(&["--", &python.command, &program("python/frames.py")]).succeed();
        let (report, printed) = (scratch.report(), text(&output.stdout));
        let [parent, child] = &report.assert_complete().processes[..] else { panic!("{printed}") };
        let (of_child, of_parent) = printed.split_once('\n').unwrap();
        assert_eq!((assert_frames(parent, of_parent), assert_frames(child, of_child)), (115, 1));
        assert_eq!(
            outline(&parent.site_of_size(70_017).frames),
            ["<lambda>", "relay", "called_back", "relay", "<module>"],
            "{python:?}"
        );
    }
}

#[test]
fn an_interpreter_that_is_loaded_and_unloaded_has_them_under_a_bare_preload() {
    let shared = Vec::from_iter(Python::all().into_iter().filter(|it| it.library.is_some()));
    if shared.is_empty() {
        can_run("a Python with a shared library", "false");
    }
    for python in shared {
        let scratch = Scratch::new();
        scratch.build("python/embeds.c", "test", &[]);
        scratch.build_library("python/extension.c", "extension.so", &[&python.include_flag]);
        let (library, script) = (python.library.as_ref().unwrap(), program("python/embedded.py"));
        scratch.bare(&format!("env $BARE PYTHONPATH=. ./test {library} {script}")).succeed();
        let report = scratch.read("spool");
        let leak = report.process().site_of_size(66_000);
        assert_eq!(
            (leak.blocks, &leak.functions()[..4]),
            (2, &["lose_block", "leak", "<module>", "main"][..])
        );
        leak.frames[0].assert_at("python/extension.c", "block");
        leak.frames[1].assert_at("python/embedded.py", "leak");
        leak.frames[2].assert_at("python/embedded.py", "call");
        leak.frames[3].assert_at("python/embeds.c", "run");
        assert_eq!(report.process().site_of_size(66_004).owner, "native");
    }
}

#[test]
fn an_unknown_version_gets_native_stacks() {
    let scratch = Scratch::new();
    let assert_native = |report: Report, bytes| {
        assert_eq!(report.process().site_of_size(bytes).owner, "native");
        let mut frames = report.process().sites.iter().flat_map(|site| &site.frames);
        assert!(frames.all(|frame| frame.language == "native"));
    };
    for python in Python::found().iter().filter(|it| !(9..=14).contains(&it.minor)) {
        let script = "import ctypes; ctypes.CDLL(None).malloc(66005)";
        assert_native(scratch.track(&["--", &python.command, "-c", script]), 66_005);
    }
}
