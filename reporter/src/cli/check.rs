//! `dripline check`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, io};

use anyhow::anyhow;
use hashbrown::HashSet;

use super::baseline::BaselineFile;
use super::delivery::Delivery;
use super::destination::keep_off_terminal;
use super::run::{self, Job};
use super::{Failure, Status, args, captures, limits};
use crate::analyse::{Filter, Outcome};
use crate::capture::Kind;
use crate::gate::{self, Policy, Waivers};
use crate::{Capture, Report, text};

pub(super) fn check(args: &args::Check) -> Result<ExitCode, Failure> {
    let (options, gating) = (&args.tracking, &args.gating);
    refuse_mixtures(args)?;
    for variable in args::Gating::CHANGES {
        // SAFETY: there is no other thread yet. A dripline inside the command sees only a part of
        // the run, and must not write that to the baseline.
        unsafe { env::remove_var(variable) };
    }
    let mut kept = [args.captures.clone(), options.collecting.suppressing.files()].concat();
    let baseline = BaselineFile::open(gating, &kept)?;
    kept.extend(gating.baseline_path().cloned());
    kept.extend(options.hooks.clone());
    options.collecting.viewing.check(args.format).map_err(Failure::bad_input)?;
    match args.command.is_empty() {
        true => keep_off_terminal(args.format, &io::stdout()),
        false => keep_off_terminal(args.format, &io::stderr()),
    }?;
    // A gate sees everything, and always shows what it has judged.
    let mut query = options.collecting.query(Filter::default()).with_leaks();
    let fail_on = gating.kinds(options.tensors_only);
    let needs_all = !fail_on.is_empty() || gating.fails_on_findings();
    if options.sample().is_some() && needs_all && !args.command.is_empty() {
        return Err(Failure::bad_input(anyhow!(
            "a sample gives no verdict on lost blocks or findings; use --fail-on growth, or leave out --sample"
        )));
    }
    query.judges_tensors = fail_on.contains(&Kind::Unreleased);
    let mut delivery = Delivery::prepare(&options.collecting, query, &kept)?;
    (delivery.format, delivery.is_quiet) = (args.format, options.quiet);
    let policy = Policy {
        fail_on,
        fails_on_growth: gating.fails_on_growth(),
        fails_on_findings: gating.fails_on_findings(),
        max_bytes: gating.max_bytes,
        max_blocks: gating.max_blocks,
        waivers: Waivers::new(&gating.allow_incomplete, &options.skip),
        accepted: baseline.as_ref().map(BaselineFile::accepted),
    };

    let mut judgement = None;
    let mut judge =
        |report: &mut Report, ending| judgement = Some(gate::judge(report, &policy, ending));
    let is_written = if args.command.is_empty() {
        let captures = read(args, &policy.waivers)?;
        limits::were_in_force(options, &captures).map_err(Failure::bad_input)?;
        delivery.of_captures(&captures, |report| judge(report, None))
    } else {
        let wipe = options.wipe().unwrap_or(true);
        let collects_garbage = options.collect_garbage || policy.named_for_java().is_some();
        let job = Job {
            options,
            command: &args.command,
            scan: true,
            wipe,
            collects_garbage,
            free_stacks: options.free_stacks || policy.fails_on_findings,
            delivery: &delivery,
        };
        job.perform(|report, ending| judge(report, Some(ending)))?.is_some()
    };
    let Some(judgement) = judgement.filter(|_| is_written) else {
        return Ok(Status::Failed.into());
    };
    baseline.iter().try_for_each(|baseline| baseline.update(&judgement))?;
    match judgement.outcome {
        Outcome::CommandFailed(ending) => run::end_as(ending),
        Outcome::Leaks => Ok(Status::Leaks.into()),
        Outcome::Incomplete => Ok(Status::Incomplete.into()),
        Outcome::Passed => Ok(ExitCode::SUCCESS),
    }
}

fn refuse_mixtures(args: &args::Check) -> Result<(), Failure> {
    let Some(first) = args.captures.first() else { return Ok(()) };
    let refusal = if is_program(first) {
        let words = args.captures.iter().map(|word| word.to_string_lossy().into());
        let line = text::command_line(&Vec::from_iter(words));
        anyhow!(
            "{} is a program, not a capture; did you mean `dripline check -- {line}`?",
            first.display()
        )
    } else if !args.command.is_empty() {
        anyhow!("{} stands before `--`; give either captures or a command", first.display())
    } else if args.tracking.collecting.output.is_some() {
        anyhow!("-o keeps the capture of a command; for a report, use --report FORMAT=FILE")
    } else if args.tracking.collecting.trace.is_some() {
        anyhow!("--trace follows a command as it runs, and a capture has no events")
    } else {
        return Ok(());
    };
    Err(Failure::bad_input(refusal))
}

fn is_program(path: &Path) -> bool {
    let can_run = |path: &Path| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if path.exists() {
        // Some file systems mark every file as executable.
        return can_run(path)
            && path.extension().is_none_or(|extension| extension != "drip")
            && Capture::read(path).is_err();
    }
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders).any(|folder| can_run(&folder.join(path)))
}

/// The captures, each once, so that none counts twice against a threshold.
fn read(args: &args::Check, waivers: &Waivers) -> Result<Vec<Capture>, Failure> {
    let mut found = captures::read(&args.captures, &args.tracking.collecting.symbols)?;
    let mut seen = HashSet::new();
    found.retain(|(path, _)| path.canonicalize().map_or(true, |path| seen.insert(path)));
    let is_suite = found.len() > 1;
    let prepare = |(path, mut capture): (PathBuf, Capture)| {
        let stem = path.file_stem().filter(|_| is_suite);
        capture.is_name_made_up |= capture.test.is_none();
        capture.test = capture.test.or(stem.map(|stem| stem.to_string_lossy().into()));
        waivers.leave_out_skipped(&mut capture);
        capture
    };
    Ok(found.into_iter().map(prepare).collect())
}
