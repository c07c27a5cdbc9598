//! The options of the subcommands that make a capture.

use std::path::PathBuf;

use clap::builder::{BoolishValueParser, OsStringValueParser, TypedValueParser};
use clap::{Args, ValueEnum, ValueHint};
use wire::{Bytes, folder};

use super::values::{ReportFiles, Time, interval, period, report_files, size, time};
use super::{Serving, Shown, Suppressing, Symbols, Viewing};
use crate::analyse::{Filter, Query};

#[derive(Args)]
pub(crate) struct Collecting {
    /// Keep the run as a capture, for `dripline report`
    #[arg(short, long, value_name = "CAPTURE")]
    pub(crate) output: Option<PathBuf>,
    /// Also write the report to a file, or with - to standard output (repeatable)
    #[arg(long, value_name = "FORMAT=FILE", env = "DRIPLINE_REPORT", value_parser = OsStringValueParser::new().try_map(report_files))]
    pub(crate) report: Vec<ReportFiles>,
    /// Write a line for each birth and death to this file as it happens, or with - to standard output
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(crate) trace: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) shown: Shown,
    #[command(flatten)]
    pub(crate) symbols: Symbols,
    #[command(flatten)]
    pub(crate) suppressing: Suppressing,
    /// At the end, wait this long for processes that still run, such as daemons, or `forever`
    #[arg(long, value_name = "TIME", env = "DRIPLINE_WAIT", default_value = "2s", value_parser = |text: &str| time(text, "forever"))]
    pub(crate) wait: Time,
    /// Save the capture this often while the run goes on, or `never`
    #[arg(long, value_name = "TIME", env = "DRIPLINE_CHECKPOINT", default_value = "30s", value_parser = |text: &str| time(text, "never"))]
    pub(crate) checkpoint: Time,
    /// Take a snapshot of each process this often, for `dripline diff`; old ones are thinned out
    #[arg(long, value_name = "TIME", default_value = "never", value_parser = period)]
    pub(crate) snapshot_every: Time,
    #[command(flatten)]
    pub(crate) viewing: Viewing,
    #[command(flatten)]
    pub(crate) serving: Serving,
}

impl Collecting {
    pub(crate) fn query(&self, filter: Filter) -> Query {
        self.viewing.query(&self.shown, filter)
    }
}

#[derive(Args)]
pub(crate) struct Tracking {
    #[command(flatten)]
    pub(crate) collecting: Collecting,
    /// Keep the capture in this folder, under a new name; for tests that run in parallel
    #[arg(long, value_name = "DIR", env = "DRIPLINE_OUTPUT_DIR", value_hint = ValueHint::DirPath)]
    pub(crate) output_dir: Option<PathBuf>,
    /// The name of the test that this run is, for reports
    #[arg(long, value_name = "NAME", env = "DRIPLINE_TEST")]
    pub(crate) test: Option<String>,
    /// Print no text report; for `check`, none if it passes
    #[arg(short, long, env = "DRIPLINE_QUIET", value_parser = BoolishValueParser::new())]
    pub(crate) quiet: bool,
    /// Track only programs of these names, with * and ? (repeatable, or separated by commas)
    #[arg(long, value_name = "NAME", env = folder::ONLY, help_heading = "Tracking")]
    pub(crate) only: Vec<String>,
    /// Leave out programs of these names
    #[arg(long, value_name = "NAME", env = folder::SKIP, help_heading = "Tracking")]
    pub(crate) skip: Vec<String>,
    /// The most events to hold while dripline stands still [default: 256MiB]
    #[arg(long, value_name = "SIZE", env = folder::SPOOL_LIMIT, value_parser = size, help_heading = "Tracking")]
    pub(crate) spool_limit: Option<Bytes>,
    /// Start each program with tracking off, until it calls dripline_resume() or gets `dripline resume`
    #[arg(long, env = folder::PAUSED, value_parser = BoolishValueParser::new(), help_heading = "Tracking")]
    pub(crate) paused: bool,
    /// Track one heap block in about every SIZE bytes, such as 512KiB: far cheaper, with estimates
    /// and growth, and no verdict on lost blocks
    #[arg(long, value_name = "SIZE", env = folder::SAMPLE, value_parser = interval, help_heading = "Tracking")]
    sample: Option<Bytes>,
    /// Record the stack of each free too, for findings and `--view frees` (slower)
    #[arg(long, env = folder::FREE_STACKS, value_parser = BoolishValueParser::new(), help_heading = "Tracking")]
    pub(crate) free_stacks: bool,
    /// Have each JVM collect garbage and run its cleaners before its end and before each snapshot
    #[arg(long, env = folder::COLLECT_GARBAGE, value_parser = BoolishValueParser::new(), help_heading = "Tracking")]
    pub(crate) collect_garbage: bool,
    /// Track the resources that this file declares, by their create and destroy functions
    #[arg(long, value_name = "FILE", env = folder::HOOKS, value_hint = ValueHint::FilePath, help_heading = "Tracking")]
    pub(crate) hooks: Option<PathBuf>,
    /// Track tensors and declared resources alone, and leave out the heap and mappings (faster)
    #[arg(long, env = folder::TENSORS_ONLY, value_parser = BoolishValueParser::new(), help_heading = "Tracking")]
    pub(crate) tensors_only: bool,
    /// Leave PyTorch, ND4J and ggml unhooked
    #[arg(long, env = folder::NO_TENSORS, value_parser = BoolishValueParser::new(), help_heading = "Tracking")]
    pub(crate) no_tensors: bool,
    /// Leave CUDA and HIP unhooked
    #[arg(long, env = folder::NO_DEVICES, value_parser = BoolishValueParser::new(), help_heading = "Tracking")]
    pub(crate) no_devices: bool,
    /// Leave Java and Python frames out of stacks (faster)
    #[arg(long, env = folder::NO_MANAGED_FRAMES, value_parser = BoolishValueParser::new(), help_heading = "Tracking")]
    pub(crate) no_managed_frames: bool,
    /// Do not look up the address of a crash, and install no signal handler
    #[arg(long, env = folder::NO_CRASH_HANDLER, value_parser = BoolishValueParser::new(), help_heading = "Tracking")]
    pub(crate) no_crash_handler: bool,
    /// Record a finding when a process has more alive than this, as in host=4GiB,device0=20GiB; the
    /// names are host, deviceN, devices and the kinds of resource (repeatable)
    #[arg(long, value_name = "NAME=SIZE", env = folder::LIMIT, help_heading = "Limits")]
    pub(crate) limit: Vec<String>,
    /// Have a call that would cross a limit fail, as it would if memory ran out
    #[arg(long, env = folder::ENFORCE_LIMITS, value_parser = BoolishValueParser::new(), help_heading = "Limits")]
    pub(crate) enforce_limits: bool,
    /// Clear leftover pointers out of new blocks, so that they cannot hide a leak [default: on for
    /// `check`, off for `run`]
    #[arg(long, value_name = "BOOL", env = "DRIPLINE_WIPE", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = "Tracking")]
    wipe: Option<bool>,
    /// Leave new blocks as the allocator gives them
    #[arg(long, help_heading = "Tracking")]
    no_wipe: bool,
    /// The clock that orders threads; auto is the cycle counter if the kernel trusts it
    #[arg(long, env = "DRIPLINE_CLOCK", default_value = "auto", help_heading = "Diagnosis")]
    pub(crate) clock: Clock,
    /// Compare every stack with libgcc's unwinder (slow)
    #[arg(long, env = "DRIPLINE_CHECK_STACKS", value_parser = BoolishValueParser::new(), help_heading = "Diagnosis")]
    pub(crate) check_stacks: bool,
}

impl Tracking {
    /// The interval of the sample, unless every block is tracked.
    pub(crate) fn sample(&self) -> Option<Bytes> {
        self.sample.filter(|&interval| interval.0 != 0 && !self.tensors_only)
    }

    /// Whether to wipe new blocks, if the user has said.
    pub(crate) fn wipe(&self) -> Option<bool> {
        if self.no_wipe { Some(false) } else { self.wipe }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Clock {
    Auto,
    Monotonic,
}
