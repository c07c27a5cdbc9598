//! `dripline run`.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::anyhow;
use wire::{ClockKind, Settings};

use super::args::{self, Clock};
use super::{Failure, Status, keep_apart, wants_colour};
use crate::capture::Ending;
use crate::collect::{self, Collected, Collector, Root};
use crate::launch::{self, Host, Relay};
use crate::output::Output;
use crate::symbols::Search;
use crate::{Format, Report, progress, text};

pub(super) fn run(args: &args::Run) -> Result<ExitCode, Failure> {
    let capture_file = args.output.as_deref().map(Output::check).transpose()?;
    let mut report_files = Vec::new();
    for (index, (format, path)) in args.report.iter().enumerate() {
        let file = Output::check(path)?;
        keep_apart(
            &file,
            args.output.iter().chain(args.report[..index].iter().map(|(_, path)| path)),
        )?;
        report_files.push((format, file));
    }

    let (collected, ending) = track(args)?;
    let captures = [collected.into_capture(&Search::new(&args.debug_dir))];
    let [capture] = &captures;
    let (report, failures) = progress::with_bar("writing the report", |_| {
        let (report, mut written) = std::thread::scope(|scope| {
            let saving = capture_file
                .map(|file| scope.spawn(move || file.write(|out| capture.write_to(out))));
            let report = Report::new(&captures, args.shown.samples);
            (
                report,
                Vec::from_iter(saving.map(|saving| saving.join().expect("saving does not panic"))),
            )
        });
        for (format, file) in report_files {
            written.push(file.write(|out| format.render(&report, &args.shown.style(false), out)));
        }
        (report, Vec::from_iter(written.into_iter().filter_map(Result::err).map(Failure::from)))
    });

    // A closed stderr must not change the command's status.
    let mut stderr = BufWriter::new(io::stderr());
    let _ =
        Format::Text.render(&report, &args.shown.style(wants_colour(&io::stderr())), &mut stderr);
    let _ = stderr.flush();
    if !failures.is_empty() {
        failures.iter().for_each(Failure::print);
        return Ok((Status::Failed as u8).into());
    }
    Ok(launch::end_as(ending).ok_or_else(|| anyhow!("the command's exit status was lost"))?)
}

/// Runs the command to its end.
fn track(args: &args::Run) -> Result<(Collected, Ending), Failure> {
    let library = launch::library()?;
    let clock = match args.clock {
        Clock::Auto => collect::best_clock(),
        Clock::Monotonic => ClockKind::Monotonic,
    };
    let relay = Relay::start();
    let collector = Collector::start(Settings { clock, check_stacks: args.check_stacks })?;
    let (session, program) = (collector.session(), Path::new(&args.command[0]));
    let host = Host::spawn(&args.command, &library, collector.folder(), &relay, move || {
        session.ring_bell()
    })
    .map_err(|error| cannot_run(program, &error))?;
    let collected =
        collector.run(Root { pid: host.pid, name: &program.to_string_lossy() }, || host.ending());
    Ok((collected, host.ending().unwrap_or(Ending::Ended)))
}

fn cannot_run(program: &Path, error: &io::Error) -> Failure {
    let is_path = program.as_os_str().as_encoded_bytes().contains(&b'/');
    let (status, cause) = match error.raw_os_error() {
        Some(libc::ENOENT) if is_path && program.is_file() => (
            Status::CannotRun,
            "its interpreter or loader was not found; check its first line".into(),
        ),
        Some(libc::ENOENT) if program.is_file() => {
            (Status::NotFound, format!("not found in PATH; did you mean ./{}?", program.display()))
        }
        Some(libc::ENOENT) if !is_path => (Status::NotFound, "not found in PATH".into()),
        Some(libc::ENOENT) => (Status::NotFound, text::cause(error)),
        Some(libc::EACCES) if is_path && program.is_dir() => {
            (Status::CannotRun, "it is a folder".into())
        }
        Some(libc::EACCES) => {
            (Status::CannotRun, format!("{}; is it executable?", text::cause(error)))
        }
        Some(libc::EAGAIN | libc::ENOMEM | libc::EMFILE | libc::ENFILE) => {
            (Status::Failed, text::cause(error))
        }
        _ => (Status::CannotRun, text::cause(error)),
    };
    Failure(status, anyhow!("cannot run {}: {cause}", program.display()))
}
