//! `dripline ps`, `snapshot`, `pause`, `resume` and `dump`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};

use super::args::live as args;
use super::{Failure, Status, note, to_stdout};
use crate::capture::Scan;
use crate::control::{Depth, Dump, Remote};
use crate::keep::safe_name;
use crate::output::Output;
use crate::render::{self, Keeper, Listed, Listing};
use crate::running::Running;
use crate::suppress::Suppressions;
use crate::{Format, Report, progress, serve};

/// The tracked process `pid`, with a collector.
pub(super) fn reach(pid: u32) -> Result<Remote, Failure> {
    let remote = Running::open(pid).and_then(Remote::find).map_err(Failure::bad_input)?;
    if let Some((collector, folder)) = remote.adopt()? {
        note(&format!(
            "process {pid} had no collector, so `dripline collect --once {}` now runs as process {collector}; its capture goes to that folder",
            folder.display()
        ));
    }
    Ok(remote)
}

pub(super) fn ps(args: &args::Ps) -> Result<(), Failure> {
    if ![Format::Text, Format::Json].contains(&args.format) {
        return Err(Failure::bad_input(anyhow!("this command takes --format text or json")));
    }
    let tracked = Running::all().filter_map(|process| Remote::find(process).ok());
    let listing = Listing::new(tracked.filter_map(|remote| listed(&remote)).collect());
    to_stdout(|out| listing.render(args.format, out))
}

/// `None` if it is left out, or has just ended.
fn listed(remote: &Remote) -> Option<Listed> {
    let (process, tracking) = (&remote.process, remote.tracking());
    let (collector, status) = match tracking.has_collector().then(|| remote.status()) {
        None => (Keeper::None, None),
        Some(Ok(None)) if tracking.is_temporary => return None,
        Some(Ok(Some(status))) if status.is_attached => (Keeper::Attach, Some(status)),
        Some(Ok(Some(status))) if tracking.is_temporary => (Keeper::Run, Some(status)),
        Some(Ok(Some(status))) => (Keeper::Collect, Some(status)),
        Some(_) => (Keeper::Silent, None),
    };
    let switches = tracking.header.map(|(_, switches)| switches).unwrap_or_default();
    process.is_alive().then(|| Listed {
        pid: process.pid,
        command: process.command(),
        collector,
        paused: status.map_or(switches.is_paused(), |it| it.is_paused),
        sampled: status.map_or(switches.is_sampled(), |it| it.is_sampled),
        seconds: status.map(|it| it.seconds),
        heap_bytes: status.map(|it| it.heap_bytes),
        heap_blocks: status.map(|it| it.heap_blocks),
    })
}

pub(super) fn snapshot(args: &args::Snapshot) -> Result<(), Failure> {
    let number =
        reach(args.process.target)?.snapshot(args.name.clone()).map_err(Failure::bad_input)?;
    let name = args.name.clone().unwrap_or_else(|| number.to_string());
    to_stdout(|out| writeln!(out, "{name}"))
}

pub(super) fn set_paused(args: &args::Target, is_paused: bool) -> Result<(), Failure> {
    if !reach(args.target)?.set_paused(is_paused).map_err(Failure::bad_input)? {
        note(&format!(
            "process {} was {}",
            args.target,
            if is_paused { "paused already" } else { "not paused" }
        ));
    }
    Ok(())
}

pub(super) fn dump(args: &args::Dump) -> Result<ExitCode, Failure> {
    let output = args.output.as_deref().map(Output::check).transpose()?;
    let rules = args.suppressing.load().map_err(Failure::bad_input)?;
    let remote = reach(args.process.target)?;
    let depth = if args.scan { Depth::Scanned } else { Depth::Plain };
    let taken = progress::with_bar("waiting for the collector", |_| remote.capture(depth));
    let taken = taken.map_err(Failure::bad_input)?;
    let lacks_scan = args.scan && taken.stood_still.is_none();
    note(&save(taken, output.zip(args.output.as_deref()), depth, &rules)?);
    Ok(if lacks_scan { Status::Incomplete.into() } else { ExitCode::SUCCESS })
}

/// Writes a dump to `output`, or under a name of its own. Returns the line that tells of it.
pub(super) fn save(
    Dump { capture, stood_still }: Dump,
    output: Option<(Output, &Path)>,
    depth: Depth,
    rules: &Suppressions,
) -> Result<String> {
    let process =
        capture.processes.first().ok_or_else(|| anyhow!("the collector sent an empty capture"))?;
    let (output, path) = match output {
        Some((output, path)) => (output, path.into()),
        None => {
            let name =
                format!("{}-{}-{}.drip", safe_name(process.program()), process.pid, serve::stamp());
            (Output::check(name.as_ref())?, PathBuf::from(name))
        }
    };
    output.write(|out| capture.write_to(out))?;
    let outcome = match (stood_still, &process.scan) {
        (Some(seconds), _) => {
            render::scan_outcome(&Report::with(std::slice::from_ref(&capture), 0, rules), seconds)
        }
        (None, Scan::Missing(clause)) if depth == Depth::Scanned => {
            format!("it has no scan, since {clause}")
        }
        (None, _) => "the process did not stand still".into(),
    };
    Ok(format!("wrote {}; {outcome}", path.display()))
}
