//! What `run` and `collect` both do at their end: wait for the last processes, then save and report.

use std::io::{self, BufWriter, Write};
use std::time::{Duration, Instant};

use super::args::Collecting;
use super::{Failure, keep_apart, note, wants_colour};
use crate::collect::{Activity, GRACE};
use crate::keep::CaptureFile;
use crate::launch::Stop;
use crate::output::Output;
use crate::{Capture, Format, Report, progress};

/// For this long, each round asks whether each process is gone.
const EAGER: Duration = Duration::from_millis(200);

type Reports = Vec<(Format, Output)>;

/// The files that the options name, checked before anything starts.
pub(super) fn check_outputs(args: &Collecting) -> Result<(Option<Output>, Reports), Failure> {
    let capture = args.output.as_deref().map(Output::check).transpose()?;
    let mut reports = Vec::new();
    for (index, (format, path)) in args.report.iter().enumerate() {
        let file = Output::check(path)?;
        keep_apart(
            &file,
            args.output.iter().chain(args.report[..index].iter().map(|(_, path)| path)),
        )?;
        reports.push((*format, file));
    }
    Ok((capture, reports))
}

/// Runs rounds, thorough ones at first, until nothing goes on or the time is up. No `wait` is no
/// limit, until a `stop` is asked.
pub(super) fn wait_for_the_rest(
    wait: Option<Duration>,
    stop: Option<&Stop>,
    mut round: impl FnMut(bool) -> Activity,
) {
    let began = Instant::now();
    let mut last_wanted = began;
    progress::with_bar("waiting for the last processes", |_| {
        loop {
            let activity = round(began.elapsed() < EAGER);
            if activity >= Activity::Tracked && !stop.is_some_and(Stop::is_asked) {
                last_wanted = Instant::now();
            }
            let least = if activity == Activity::Arriving { GRACE } else { Duration::ZERO };
            let is_late = wait.is_some_and(|wait| began.elapsed() >= wait.max(least));
            if activity == Activity::None || is_late || last_wanted.elapsed() > GRACE {
                return;
            }
        }
    });
}

/// Writes each output, and the report on stderr. Returns whether all could be written.
pub(super) fn deliver(
    args: &Collecting,
    capture: Capture,
    mut file: CaptureFile,
    reports: Reports,
) -> bool {
    let captures = [capture];
    let (report, written) = progress::with_bar("writing the report", |_| {
        let (report, saved) = std::thread::scope(|scope| {
            let saving = scope.spawn(|| file.save(&captures[0]));
            (
                Report::new(&captures, args.shown.samples),
                saving.join().expect("saving does not panic"),
            )
        });
        let write = |(format, file): (Format, Output)| {
            file.write(|out| format.render(&report, &args.shown.style(false), out))
        };
        let written = Vec::from_iter([saved].into_iter().chain(reports.into_iter().map(write)));
        (report, written)
    });

    // A closed stderr must not change the command's status.
    let mut stderr = BufWriter::new(io::stderr());
    let _ =
        Format::Text.render(&report, &args.shown.style(wants_colour(&io::stderr())), &mut stderr);
    let _ = stderr.flush();
    file.notes.iter().for_each(|line| note(line));
    let failures = written.into_iter().filter_map(Result::err).map(Failure::from);
    failures.inspect(Failure::print).count() == 0
}
