//! `dripline run`.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use anyhow::anyhow;
use wire::{Bytes, Choice, Clock as _, ClockKind, Obstacle, Settings, folder};

use super::args::{self, Clock};
use super::delivery::Delivery;
use super::hooks::HooksFile;
use super::upkeep::Upkeep;
use super::{Failure, Status, ending, limits, note};
use crate::capture::Ending;
use crate::collect::{Activity, Collected, Collector};
use crate::keep::CaptureFile;
use crate::launch::{self, Host, Relay};
use crate::output::Output;
use crate::{Report, progress, text};

/// A command, and how to track it.
pub(super) struct Job<'a> {
    pub(super) options: &'a args::Tracking,
    /// It is not empty.
    pub(super) command: &'a [OsString],
    /// Whether to find out what is lost.
    pub(super) scan: bool,
    /// Whether to clear leftover pointers out of new blocks.
    pub(super) wipe: bool,
    pub(super) collects_garbage: bool,
    pub(super) free_stacks: bool,
    pub(super) delivery: &'a Delivery<'a>,
}

pub(super) fn run(args: &args::Run) -> Result<ExitCode, Failure> {
    let options = &args.tracking;
    let query = options.collecting.query(args.filtering.filter());
    let mut delivery = Delivery::prepare(&options.collecting, query, options.hooks.as_slice())?;
    delivery.is_quiet = options.quiet;
    let (scan, wipe) = (!args.no_scan, options.wipe().unwrap_or(false));
    let job = Job {
        options,
        command: &args.command,
        scan,
        wipe,
        collects_garbage: options.collect_garbage,
        free_stacks: options.free_stacks,
        delivery: &delivery,
    };
    job.perform(|_, _| {})?.map_or(Ok(Status::Failed.into()), end_as)
}

/// Ends as the command did.
pub(super) fn end_as(ending: Ending) -> Result<ExitCode, Failure> {
    Ok(launch::end_as(ending).ok_or_else(|| anyhow!("the command's exit status was lost"))?)
}

impl Job<'_> {
    /// Runs the command, and delivers the report once `judge` has seen it. Returns how the command
    /// ended, unless an output could not be written.
    pub(super) fn perform(
        &self,
        judge: impl FnOnce(&mut Report, Ending),
    ) -> Result<Option<Ending>, Failure> {
        let (options, program) = (&self.options.collecting, self.command[0].to_string_lossy());
        let hooks = self.options.hooks.as_deref().map(HooksFile::read);
        let hooks = hooks.transpose().map_err(Failure::bad_input)?;
        let limits = limits::checked(self.options, hooks.as_ref()).map_err(Failure::bad_input)?;
        let test = self.options.test.as_deref().filter(|test| !test.is_empty());
        let file = match (&options.output, &self.options.output_dir) {
            (None, Some(folder)) => CaptureFile::in_folder(folder, &program, test)?,
            (output, _) => {
                CaptureFile::new(output.as_deref().map(Output::check).transpose()?, &program, false)
            }
        };
        let mut upkeep = Upkeep::prepare(options, file, self.options.sample().is_some())?;
        // In a suite, the file's name is another in each run, and so no name for a test.
        let is_in_suite = options.output.is_none() && self.options.output_dir.is_some();
        let command = || {
            let words = self.command.iter().skip(1).map(|word| word.to_string_lossy().into());
            let name = text::file_name(&program).into();
            text::command_line(&Vec::from_iter([name].into_iter().chain(words)))
        };
        upkeep.checkpoints.test = test.map(String::from).or_else(|| is_in_suite.then(command));
        upkeep.checkpoints.is_name_made_up = test.is_none();

        let relay = Relay::start();
        upkeep.begin(self.delivery);
        upkeep.work_ahead(options);
        let (collected, ending) = track(self, (hooks.as_ref(), &limits), &relay, &mut upkeep)
            .inspect_err(|_| upkeep.checkpoints.abandon())?;
        drop(relay);
        let (mut capture, file, troubles) = upkeep.finish(vec![collected]);
        // With --only, a wrong pattern is the likelier cause.
        capture.note_if_empty_of(self.options.only.is_empty().then(|| program.into()));
        let is_written = self.delivery.end_run(capture, file, |report| judge(report, ending));
        // Not sooner: standard error is the command's too.
        troubles.iter().for_each(|line| note(line));
        Ok(is_written.then_some(ending))
    }
}

/// Runs the command to its end.
fn track(
    job: &Job,
    checked: (Option<&HooksFile>, &String),
    relay: &Relay,
    upkeep: &mut Upkeep,
) -> Result<(Collected, Ending), Failure> {
    let (mut collector, host) = start(job, checked, relay)?;
    collector.keep_to(upkeep.budget.clone());
    let mut ending = None;
    let mut round = |ending: &mut Option<Ending>, thorough: bool| {
        let round = collector.round(thorough);
        upkeep.tick(std::slice::from_mut(&mut collector));
        let mut has_news = false;
        for (pid, how) in host.endings.try_iter() {
            collector.set_ending(pid, how);
            *ending = ending.or((pid == host.pid).then_some(how));
            has_news = true;
        }
        let activity = if ending.is_some() { collector.activity() } else { Activity::Tracked };
        if !has_news && activity != Activity::None {
            round.pause();
        }
        activity
    };
    while ending.is_none() {
        round(&mut ending, false);
    }
    ending::wait_for_the_rest(job.options.collecting.wait.0, Some(&host.stop), |thorough| {
        round(&mut ending, thorough)
    });
    let options = &job.options.collecting;
    let is_kept = [&options.output, &options.serving.rotate, &job.options.output_dir]
        .iter()
        .any(|it| it.is_some());
    collector.spares_past = !is_kept && !job.delivery.reads_what_is_gone();
    let collected = progress::with_bar("counting what is left", |_| collector.finish());
    Ok((collected, ending.unwrap_or(Ending::Ended)))
}

fn start(
    job: &Job,
    (hooks, limits): (Option<&HooksFile>, &String),
    relay: &Relay,
) -> Result<(Collector, Host), Failure> {
    let args = job.options;
    let library = launch::library()?;
    let clock = match args.clock {
        Clock::Auto => ClockKind::best(),
        Clock::Monotonic => ClockKind::Monotonic,
    };
    let mut collector =
        Collector::start(Settings { clock, check_stacks: args.check_stacks, is_temporary: true })?;
    if job.scan {
        collector.offer_scans(job.delivery.referee());
    }
    job.delivery.equip(&mut collector)?;
    if job.wipe {
        collector.session().ask_for_wiping();
    }
    let (only, skip) = (args.only.join(","), args.skip.join(","));
    let limit = args.spool_limit.map(|limit| limit.0.to_string()).unwrap_or_default();
    // As with the switches below, 0 must win over a variable that the command would inherit.
    let sample = args.sample().or(std::env::var_os(folder::SAMPLE).map(|_| Bytes(0)));
    let sample = sample.map(|interval| interval.0.to_string()).unwrap_or_default();
    let chosen = [
        (folder::SAMPLE, &sample),
        (folder::ONLY, &only),
        (folder::SKIP, &skip),
        (folder::SPOOL_LIMIT, &limit),
        (folder::LIMIT, limits),
    ];
    let chosen = chosen
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name, OsString::from(value)));
    // Where a flag turns one off, the variable that the command would inherit must not turn it on.
    let switches = [
        (folder::PAUSED, args.paused),
        (folder::FREE_STACKS, job.free_stacks),
        (folder::COLLECT_GARBAGE, job.collects_garbage),
        (folder::TENSORS_ONLY, args.tensors_only),
        (folder::NO_TENSORS, args.no_tensors),
        (folder::NO_MANAGED_FRAMES, args.no_managed_frames),
        (folder::NO_DEVICES, args.no_devices),
        (folder::NO_CRASH_HANDLER, args.no_crash_handler),
        (folder::ENFORCE_LIMITS, args.enforce_limits),
    ]
    .into_iter()
    .filter(|&(name, is_on)| is_on || std::env::var_os(name).is_some())
    .map(|(name, is_on)| (name, u8::from(is_on).to_string().into()));
    let hooks = hooks.map(|hooks| hooks.copy_to(collector.folder())).transpose()?;
    let variables =
        chosen.chain(switches).chain(hooks.map(|copy| (folder::HOOKS, copy.into()))).collect();

    let choice = Choice { only: only.as_bytes(), skip: skip.as_bytes() };
    let host = spawn(&mut collector, job.command, (&library, variables), choice, relay)?;
    Ok((collector, host))
}

/// Starts the command with the library and these variables, and tells the collector which program it is.
pub(super) fn spawn(
    collector: &mut Collector,
    command: &[OsString],
    (library, mut variables): (&Path, Vec<(&'static str, OsString)>),
    choice: Choice,
    relay: &Relay,
) -> Result<Host, Failure> {
    variables.push((folder::OUTPUT, collector.folder().into()));
    let (session, program) = (collector.session(), Path::new(&command[0]));
    let started = session.clock().now();
    let host = Host::spawn(command, library, variables, relay, session)
        .map_err(|error| cannot_run(program, &error))?;
    let is_wanted = choice.takes(&[program.as_os_str().as_encoded_bytes()]);
    let obstacle =
        host.obstacle.map(|obstacle| if is_wanted { obstacle } else { Obstacle::Unwanted });
    collector.set_command(host.pid, started, program.to_string_lossy().into(), obstacle);
    Ok(host)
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
