//! `dripline attach`.

use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{slice, thread};

use anyhow::anyhow;
use wire::{ClockKind, Settings};

use super::args::live::Attach;
use super::delivery::Delivery;
use super::upkeep::Upkeep;
use super::{Failure, Status, note};
use crate::attach::{Consent, Guest, Places};
use crate::collect::{Activity, Collector};
use crate::keep::CaptureFile;
use crate::launch::Stop;
use crate::output::Output;
use crate::running::Running;
use crate::symbols::Home;
use crate::{room, text};

/// How often it looks whether the process has run another program, which no hook tells of.
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(super) fn attach(args: &Attach) -> Result<ExitCode, Failure> {
    let (options, stop) = (&args.collecting, Stop::listen());
    if let Some(folder) = args.folder.as_ref().filter(|folder| !folder.is_absolute()) {
        let refusal = anyhow!(
            "--folder {} is as the process sees it, so give its full path",
            folder.display()
        );
        return Err(Failure::bad_input(refusal));
    }
    let process = Running::open(args.target).map_err(Failure::bad_input)?;
    let places = Places::new(&process, args.folder.as_deref()).map_err(Failure::bad_input)?;
    let consent = Consent { traces_jvm: args.ptrace, ignores_seccomp: args.despite_seccomp };
    let mut guest = Guest::new(&process, &places, consent).map_err(Failure::bad_input)?;
    let (pid, program) = (process.pid, text::file_name(&process.command()[0]).to_owned());

    let output = options.output.as_deref().map(Output::check).transpose()?;
    let delivery = Delivery::prepare(options, options.query(args.filtering.filter()), &[])?;
    let mut upkeep = Upkeep::prepare(options, CaptureFile::new(output, &program, false), true)?;
    room::widen();
    let settings = Settings { clock: ClockKind::best(), check_stacks: false, is_temporary: true };
    // The open folder must outlive the collector.
    let (started, parent, _opened) =
        places.for_rings(|it| Collector::start_in(it, settings)).map_err(Failure::bad_input)?;
    let (mut collector, name) = started;
    let (folder, session) = (parent.join(name), collector.session());
    collector.set_home(Home { root: process.root()?, pid: Some(pid) });
    collector.keep_to(upkeep.budget.clone());
    session.set_sample(args.sample);
    delivery.equip(&mut collector)?;

    beside_rounds(&mut collector, || guest.attach(&folder, session)).map_err(Failure::bad_input)?;
    let until = args.duration.0.map_or("until Ctrl-C or SIGTERM".into(), |it| {
        format!("for {}", humantime::format_duration(it))
    });
    note(&format!("attached to {program} (pid {pid}) {until}"));
    upkeep.begin(&delivery);

    let (began, mut next_look, mut is_attached) = (Instant::now(), Instant::now(), true);
    let has_library = || process.tracking().is_ok_and(|it| it.is_some());
    while is_attached && !stop.is_asked() && args.duration.0.is_none_or(|it| began.elapsed() < it) {
        let round = collector.round(false);
        upkeep.tick(slice::from_mut(&mut collector));
        upkeep.take_troubles().for_each(|line| note(&line));
        is_attached = collector.activity() != Activity::None;
        if Instant::now() >= next_look {
            (next_look, is_attached) = (Instant::now() + LOOK_EVERY, is_attached && has_library());
        }
        round.pause();
    }
    let left =
        has_library().then(|| beside_rounds(&mut collector, || guest.leave(&folder, session)));
    collector.round(true);
    let (mut capture, file, troubles) = upkeep.finish(vec![collector.finish()]);
    if left.is_none() && process.is_alive() && !is_attached {
        let reason = format!(
            "{program} (pid {pid}) ran another program, or its folder was removed; it is shown as it stood then"
        );
        capture.incomplete_reasons.push(reason);
    }
    capture.note_if_empty();
    let is_written = delivery.end_run(capture, file, |_| {});
    troubles.iter().for_each(|line| note(line));
    if let Some(Err(error)) = left.filter(|_| process.is_alive()) {
        note(&format!(
            "the calls of process {pid} still pass through the library, unrecorded: {error}"
        ));
    }
    Ok(if is_written { ExitCode::SUCCESS } else { Status::Failed.into() })
}

/// The process must not have to wait for the collector while `job` waits for the process.
fn beside_rounds<T: Send>(collector: &mut Collector, job: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let thread = scope.spawn(job);
        while !thread.is_finished() {
            collector.round(false).pause();
        }
        thread.join().expect("it does not panic")
    })
}
