//! `dripline report`.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::args::{self, View};
use super::{Failure, Status, keep_apart, to_stdout, wants_colour};
use crate::collect::{self, Collected, Collector};
use crate::output::Output;
use crate::symbols::Search;
use crate::{Capture, Report, progress, room, text};

pub(super) fn report(args: &args::Report) -> Result<(), Failure> {
    let output = args.output.as_deref().map(Output::check).transpose()?;
    output.iter().try_for_each(|output| keep_apart(output, args.captures.iter()))?;

    let (mut captures, search) = (Vec::new(), Search::new(&args.symbols.debug_dir));
    for path in &args.captures {
        let read = if path.is_dir() {
            read_folder(path, &search)
        } else {
            read_file(path).map(|capture| vec![capture])
        };
        captures.extend(read.map_err(|error| Failure(Status::BadInput, error))?);
    }
    let report = progress::with_bar("grouping blocks", |_| match args.view {
        View::Leaks => Report::new(&captures, args.shown.samples),
    });
    match output {
        Some(output) => Ok(progress::with_bar("writing the report", |_| {
            output.write(|out| args.format.render(&report, &args.shown.style(false), out))
        })?),
        None => to_stdout(|out| {
            args.format.render(&report, &args.shown.style(wants_colour(&io::stdout())), out)
        }),
    }
}

fn read_file(path: &Path) -> Result<Capture> {
    progress::with_bar("reading a capture", |_| Capture::read(path))
}

/// What `dripline collect` has left in the folder, and the spools that no collector has taken.
fn read_folder(folder: &Path, search: &Search) -> Result<Vec<Capture>> {
    let cannot_read = |path: &Path, cause: &dyn std::fmt::Display| {
        anyhow!("cannot read {}: {cause}", path.display())
    };
    let listed = collect::entries(folder, |name| name.ends_with(".drip"))
        .and_then(|files| Ok((files, collect::sessions_in(folder)?)));
    let (files, mut sessions) =
        listed.map_err(|error| cannot_read(folder, &text::cause(&error)))?;
    sessions.extend(folder.join(wire::folder::SESSION).is_file().then(|| folder.into()));
    ensure!(
        !(files.is_empty() && sessions.is_empty()),
        cannot_read(
            folder,
            &"it is a folder with no spool or capture in it; a bare preload writes one if it can write there and the program is dynamically linked"
        )
    );

    room::widen();
    // What cannot be read is a reason, unless nothing can.
    let mut failures = Vec::new();
    let mut captures = Vec::from_iter(
        files.iter().filter_map(|file| read_file(file).map_err(|error| failures.push(error)).ok()),
    );
    let replay = |session: &PathBuf| {
        Collector::replay(session).map_err(|error| failures.push(cannot_read(session, &error))).ok()
    };
    let spools = progress::with_bar("reading the spool", |_| {
        Vec::from_iter(sessions.iter().filter_map(replay))
    });
    if captures.is_empty() && spools.is_empty() {
        return Err(failures.swap_remove(0));
    }
    let mut spools = Collected::name(spools, search);
    spools.incomplete_reasons.extend(failures.iter().map(ToString::to_string));
    if captures.is_empty() {
        spools.note_if_empty();
    }
    captures.push(spools);
    Ok(captures)
}
