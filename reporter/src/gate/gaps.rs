//! Lists what a capture did not see, and which of that the user has waived.

use hashbrown::HashSet;
use indexmap::IndexMap;

use super::Waivers;
use crate::analyse::{Gap, Report};
use crate::capture::{Capture, Ending, Kind, Process, Scan};
use crate::text::file_name;

pub(super) fn of(capture: &Capture, waivers: &Waivers, kinds: &[Kind]) -> Vec<Gap> {
    let gap = |reason: String, is_waived| Gap { test: capture.test.clone(), reason, is_waived };
    let mut gaps = Vec::new();
    let mut is_named = vec![false; capture.processes.len()];
    for reason in &capture.incomplete_reasons {
        let programs = capture.incomplete_programs.get(reason).map_or(&[][..], Vec::as_slice);
        let processes = capture.processes.iter().enumerate();
        let named = processes.filter(|(_, process)| may_be_about(reason, programs, process));
        let named = Vec::from_iter(named.map(|(index, process)| {
            is_named[index] = true;
            process
        }));
        let is_probe = !programs.is_empty() && programs.iter().all(|it| is_probe(it, capture));
        gaps.push(gap(reason.clone(), is_probe || is_waived(reason, programs, &named, waivers)));
    }
    // dripline gives both a reason, but a capture can be made by other means.
    if gaps.is_empty() && (capture.is_checkpoint || capture.processes.is_empty()) {
        gaps.push(gap("the capture holds no finished run".into(), waivers.allows_all()));
    }
    gaps.extend(never_resumed(capture).map(|(process, why)| {
        let reason =
            format!("{} (pid {}) started paused and {why}", process.program(), process.pid);
        gap(reason, waivers.allows_process(process))
    }));
    if kinds.is_empty() {
        return gaps;
    }
    let needs_heap = kinds.iter().any(|kind| Kind::SCANNED.contains(kind));

    // The first pid and the count.
    let mut unscanned = IndexMap::new();
    for (process, is_named) in capture.processes.iter().zip(is_named) {
        let Scan::Missing(clause) = &process.scan else { continue };
        if !(is_named
            || (process.is_judged() && !needs_heap)
            || (capture.is_checkpoint && process.ending == Ending::Running))
        {
            let key = (process.program(), clause, waivers.allows_process(process));
            unscanned.entry(key).or_insert((process.pid, 0)).1 += 1;
        }
    }
    for ((name, clause, is_waived), (pid, count)) in unscanned {
        let name = if name.is_empty() { "a process" } else { name };
        let more = if count > 1 { format!(", and {} more", count - 1) } else { String::new() };
        gaps.push(gap(format!("{name} (pid {pid}{more}) was not scanned: {clause}"), is_waived));
    }
    gaps
}

/// The processes whose pause hides what the user wants seen, one of each program. A shell that
/// starts the test is never resumed, but what a resumed process runs must be.
fn never_resumed(capture: &Capture) -> impl Iterator<Item = (&Process, &'static str)> {
    const NONE: &str = "no process was resumed, so nothing was tracked; call dripline_resume(), or leave out --paused";
    const OWN: &str = "was never resumed, though the process that ran it was; call dripline_resume() in it, or name it with --allow-incomplete";
    let is_unseen = capture.processes.iter().all(|process| process.pauses.is_throughout);
    let (mut below_resumed, mut named) = (HashSet::new(), HashSet::new());
    let missed = capture.processes.iter().filter(move |process| {
        let is_below =
            [process.pid, process.parent_pid].iter().any(|pid| below_resumed.contains(pid));
        if is_below || !process.pauses.is_throughout {
            below_resumed.insert(process.pid);
        }
        let is_missed = process.pauses.is_throughout && process.ending != Ending::Replaced;
        is_below && is_missed && named.insert(process.program())
    });
    let first = capture.processes.first().filter(|_| is_unseen);
    first.map(|first| (first, NONE)).into_iter().chain(missed.map(|process| (process, OWN)))
}

/// What keeps a gate from a verdict on tensors, if it is to give one.
pub(super) fn of_tensors(report: &Report, waivers: &Waivers) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for each in report.lasting().filter(|_| report.query.judges_tensors) {
        let (process, test) = (each.process, &each.capture.test);
        gaps.extend(process.libraries.iter().filter(|it| !it.is_hooked).map(|library| Gap {
            test: test.clone(),
            reason: format!(
                "{} (pid {}) has {} in {}, which could not be hooked, so what it makes is not known",
                process.program(),
                process.pid,
                library.name,
                library.module
            ),
            is_waived: waivers.allows_process(process),
        }));
    }
    let is_blank = |process: &Process| process.is_tensors_only && process.resources.len() <= 1;
    if !report.processes.is_empty() && report.processes.iter().all(|each| is_blank(each.process)) {
        let reason = "no tensor and no declared resource was made, and --tensors-only leaves out all else; check that the library is one that dripline knows".into();
        gaps.push(Gap { test: None, reason, is_waived: waivers.allows_all() });
    }
    gaps
}

/// What keeps a gate from a verdict on findings.
pub(super) fn of_findings(report: &Report, waivers: &Waivers) -> Vec<Gap> {
    let unwatched = |capture: &Capture| {
        let process = capture.processes.iter().find(|process| !process.is_watched)?;
        let why = match process {
            Process { is_attached: true, .. } => {
                "was attached, so its older blocks are unknown; start it under dripline"
            }
            Process { sampling: Some(_), .. } => {
                "was sampled, so most of its releases were not seen; leave out --sample"
            }
            _ => "was tracked by a dripline that did not look for findings; run it again",
        };
        let reason = format!("{} (pid {}) {why}", process.program(), process.pid);
        Some(Gap { test: capture.test.clone(), reason, is_waived: waivers.allows_process(process) })
    };
    report.captures.iter().filter_map(unwatched).collect()
}

/// What a capture may lack because its command failed.
pub(super) fn failure(capture: &Capture, waivers: &Waivers) -> Option<Gap> {
    let has_failed = |process: &&Process| process.ending != Ending::Exited { status: 0 };
    let command =
        capture.processes.iter().find(|process| process.is_command()).filter(has_failed)?;
    let reason = format!(
        "{} (pid {}) failed, so it may not have come to all of its leaks; if it is meant to, name it with --allow-incomplete",
        command.program(),
        command.pid
    );
    Some(Gap { test: capture.test.clone(), reason, is_waived: waivers.allows_process(command) })
}

/// What keeps a run from showing which leaks a baseline should have, whatever the user waives.
pub(super) fn blind_spots(report: &Report) -> Vec<Gap> {
    let gap = |test, reason| Gap { test, reason, is_waived: false };
    let is_unscanned_command = |process: &&Process| {
        !process.is_child && process.ending != Ending::Replaced && !process.is_judged()
    };
    let mut gaps = Vec::from_iter(report.captures.iter().filter_map(|capture| {
        let reason = match capture.processes.iter().find(is_unscanned_command) {
            _ if capture.is_checkpoint => "a baseline needs a finished run; leave this capture out".into(),
            Some(command) => format!(
                "a baseline needs a scan of {} (pid {}), waived or not; if it is meant to die, leave it out with --skip",
                command.program(),
                command.pid
            ),
            None => return None,
        };
        Some(gap(capture.test.clone(), reason))
    }));
    if gaps.is_empty() && report.scanned() == 0 {
        gaps.push(gap(None, "a baseline needs a scanned process, and there is none".into()));
    }
    gaps
}

/// Whether it is a static tool of glibc's that JNA, RocksDB or ctypes runs to find a library:
/// `ldconfig`, or the loader under `ldd`.
fn is_probe(path: &str, capture: &Capture) -> bool {
    let is_ldd = |it: &Process| it.command.get(1).is_some_and(|script| file_name(script) == "ldd");
    let is_one = match file_name(path) {
        "ldconfig" | "ldconfig.real" => true,
        name => name.starts_with("ld-linux") && capture.processes.iter().any(is_ldd),
    };
    is_one && capture.processes.iter().any(|process| !process.runtimes.is_empty())
}

/// A reason that several processes share gives only the first one's pid, so it may be about any
/// process of its programs.
fn may_be_about(reason: &str, programs: &[String], process: &Process) -> bool {
    process.command.first().is_some_and(|path| programs.contains(path))
        && (reason.contains(&format!(" (pid {}) ", process.pid))
            || (reason.contains(" more) ") && process.ending != Ending::Replaced))
}

fn is_waived(reason: &str, programs: &[String], named: &[&Process], waivers: &Waivers) -> bool {
    // Not every reason: a skipped process whose events were lost may have had children.
    let is_cured_by_skip = reason.contains("--skip");
    let is_allowed = |path: &String| {
        let mut processes = named.iter().filter(|process| process.command[0] == *path).peekable();
        waivers.allows_program(path)
            || (is_cured_by_skip && waivers.skips(path))
            || (processes.peek().is_some()
                && processes.all(|process| waivers.allows_process(process)))
    };
    waivers.allows_all() || (!programs.is_empty() && programs.iter().all(is_allowed))
}
