//! The arguments of the subcommands that work on a running process.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use wire::Bytes;

use super::values::{Time, interval, period, pid, snapshot_name, time};
use super::{Collecting, Filtering, Suppressing};
use crate::analyse::Ranking;
use crate::render::Format;

pub(super) const SNAPSHOT_EXAMPLES: &str = "\
Example:
  dripline snapshot 4242 --name before
  dripline diff 4242 before end        what has come and gone since

Exit status: 0; 2 if the process is gone, another user's or not tracked.";

pub(super) const DUMP_EXAMPLES: &str = "\
Examples:
  dripline dump 4242 -o now.drip           the process does not stop
  dripline dump 4242 --scan -o now.drip    it stands still while lost blocks are looked for

Exit status: 0; 2 if the process is gone, another user's or not tracked; 24 if the capture was
written without the scan; 125 if it cannot be written.";

pub(super) const TOP_EXAMPLES: &str = "\
Examples:
  dripline top 4242
  dripline top 4242 --interval 1m >> server.log    without a terminal it prints plain lines

Keys: q quits; the arrows select; g, b and r sort by growth, live bytes and rate; o shows ops; /
searches; s takes a snapshot; d shows the change since that; w writes a capture, and W one with a
scan; p pauses and resumes.";

pub(super) const ATTACH_EXAMPLES: &str = "\
Examples:
  dripline attach 4242 --duration 5m -o server.drip
  dripline attach 4242 --sample 512KiB --listen 9464

It ends after --duration, at Ctrl-C or SIGTERM, or with the process, and prints the report on stderr.

Exit status: 0; 2 if the process cannot be attached; 125 if an output cannot be written.";

#[derive(Args)]
pub(crate) struct Target {
    /// The process, as `dripline ps` lists it
    #[arg(value_name = "PID", value_parser = pid)]
    pub(crate) target: u32,
}

#[derive(Args)]
pub(crate) struct Ps {
    /// The form of the list: text or json
    #[arg(long, default_value = "text", hide_possible_values = true)]
    pub(crate) format: Format,
}

#[derive(Args)]
pub(crate) struct Snapshot {
    #[command(flatten)]
    pub(crate) process: Target,
    /// What to call it [default: its number]
    #[arg(long, value_parser = snapshot_name)]
    pub(crate) name: Option<String>,
}

#[derive(Args)]
pub(crate) struct Dump {
    #[command(flatten)]
    pub(crate) process: Target,
    /// Where to write the capture [default: PROGRAM-PID-TIME.drip]
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// Look for lost blocks too; the process stands still meanwhile, and then runs on
    #[arg(long)]
    pub(crate) scan: bool,
    #[command(flatten)]
    pub(crate) suppressing: Suppressing,
}

#[derive(Args)]
pub(crate) struct Top {
    #[command(flatten)]
    pub(crate) process: Target,
    /// The time between two looks; it is longer if they take long
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = period)]
    pub(crate) interval: Time,
    /// End after so many looks
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub(crate) count: Option<u64>,
    /// What comes first
    #[arg(long, value_name = "ORDER", default_value = "growth")]
    pub(crate) by: Ranking,
    /// Show ops instead of sites
    #[arg(long)]
    pub(crate) ops: bool,
    /// Rows to print without a terminal; 0 prints all
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub(crate) top: usize,
    #[command(flatten)]
    pub(crate) suppressing: Suppressing,
    #[command(flatten)]
    pub(crate) filtering: Filtering,
}

#[derive(Args)]
#[command(mut_arg("wait", |option| option.hide(true)))]
pub(crate) struct Attach {
    /// A process that was started without dripline
    #[arg(value_name = "PID", value_parser = pid)]
    pub(crate) target: u32,
    /// Leave the process after this long
    #[arg(long, value_name = "TIME", default_value = "forever", value_parser = |text: &str| time(text, "forever"))]
    pub(crate) duration: Time,
    /// Track one heap block in about every SIZE bytes, such as 512KiB: far cheaper, with estimates
    #[arg(long, value_name = "SIZE", value_parser = interval)]
    pub(crate) sample: Option<Bytes>,
    /// A folder for the library and the rings, as the process sees it [default: /tmp and /dev/shm]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(crate) folder: Option<PathBuf>,
    /// Attach a JVM as any other process, where its own mechanism is turned off
    #[arg(long)]
    pub(crate) ptrace: bool,
    /// Attach a process that has a seccomp filter of its own, which may kill it for that
    #[arg(long)]
    pub(crate) despite_seccomp: bool,
    #[command(flatten)]
    pub(crate) collecting: Collecting,
    #[command(flatten)]
    pub(crate) filtering: Filtering,
}
