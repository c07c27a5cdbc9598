//! Reads the sites of tensors and handles, and the findings, in a JSON report.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};

use crate::support::{Run, Scratch, line, text};

/// Runs a subcommand that must end with `status`, or by the signal of that number below 0. Gives what
/// it printed, its text report, and its JSON.
#[track_caller]
pub fn observe(scratch: &Scratch, arguments: &[&str], status: i32) -> (String, String, Value) {
    let json = ["--report", "json=report.json", "--no-runtime-sites"];
    let output = scratch.dripline(&[&arguments[..1], &json, &arguments[1..]].concat()).finish();
    let ending = output.status.code().or(output.status.signal().map(|signal| -signal));
    assert_eq!(ending, Some(status), "{}", text(&output.stderr));
    let report = serde_json::from_slice(&fs::read(scratch.path("report.json")).unwrap()).unwrap();
    (text(&output.stdout), text(&output.stderr), report)
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

/// Those that no rule accepts.
pub fn sites<'v>(process: &'v Value, resource: &str) -> Vec<&'v Value> {
    let all = list(&process["sites"]).iter();
    all.filter(|site| site["resource"] == resource && site["suppressed"] == false).collect()
}

/// The line of its innermost frame in `file`.
pub fn line_of(site: &Value, file: &str) -> Option<u32> {
    let is_in = |frame: &&Value| frame["file"].as_str().is_some_and(|it| it.ends_with(file));
    Some(list(&site["frames"]).iter().find(is_in)?["line"].as_u64()? as u32)
}

/// The blocks and the bytes of some sites.
pub fn sum(sites: &[&Value]) -> (u64, u64) {
    let add = |key| sites.iter().map(|site| site[key].as_u64().unwrap()).sum();
    (add("blocks"), add("bytes"))
}

/// Those of `sites` that one line of `file` has made.
pub fn made_at<'v>(sites: &[&'v Value], file: &str, line: u32) -> Vec<&'v Value> {
    sites.iter().copied().filter(|site| line_of(site, file) == Some(line)).collect()
}

/// The number of the one line of a file in the repository that has `code`.
pub fn line_with(path: &str, code: &str) -> u32 {
    let source = fs::read_to_string(crate::support::repository(path)).unwrap();
    let found = Vec::from_iter((1..).zip(source.lines()).filter(|(_, line)| line.contains(code)));
    assert_eq!(found.len(), 1, "{code}");
    found[0].0
}

/// An op's row in the `ops` view of tensors.
pub fn op<'v>(process: &'v Value, name: &str) -> &'v Value {
    list(&process["ops"]["tensor"]).iter().find(|op| op["op"] == name).expect(name)
}

/// The kinds of its advice.
pub fn advice(process: &Value) -> Vec<&str> {
    list(&process["advice"]).iter().map(|advice| advice["kind"].as_str().unwrap()).collect()
}

/// Each finding of a report: its kind, and the lines in `file` that misused, made and freed, or 0.
pub fn findings<'v>(report: &'v Value, file: &str) -> Vec<(&'v str, [u32; 3])> {
    let all = list(&report["processes"]).iter().flat_map(|process| list(&process["findings"]));
    let lines = |finding: &'v Value| {
        let subject = &finding["subject"];
        let stacks = [&finding["frames"], &subject["frames"], &subject["freed_frames"]];
        let line = |frames: &Value| {
            frames.is_array().then(|| line_of(&json!({"frames": frames}), file)).flatten()
        };
        (finding["kind"].as_str().unwrap(), stacks.map(|frames| line(frames).unwrap_or(0)))
    };
    all.map(lines).collect()
}

/// The lines of `source` with these marks, and 0 for an empty one.
pub fn marks(source: &str, marks: [&str; 3]) -> [u32; 3] {
    marks.map(|mark| if mark.is_empty() { 0 } else { line(source, mark) })
}

/// What `dripline lookup` finds.
pub fn look_up(scratch: &Scratch, capture: &str, address: &str) -> Vec<Value> {
    let output = scratch.dripline(&["lookup", capture, address, "--format", "json"]).succeed();
    list(&serde_json::from_slice::<Value>(&output.stdout).unwrap()["resources"]).to_vec()
}
