//! The arguments of the subcommands that print a sheet: `snapshots`, `diff`, `compare` and `lookup`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use wire::Address;

use super::values::address;
use super::{Filtering, Shown, Suppressing, Symbols};
use crate::render::Format;

pub(super) const SNAPSHOTS_EXAMPLES: &str = "\
Example:
  dripline run --snapshot-every 1m -o server.drip -- ./server
  dripline snapshots server.drip

Exit status: 0; 2 if the capture cannot be read; 125 if the output cannot be written.";

pub(super) const DIFF_EXAMPLES: &str = "\
Examples:
  dripline diff server.drip warm end      since the program called dripline_snapshot(\"warm\")
  dripline diff server.drip 3 7           between two that --snapshot-every took
  dripline diff 4242 before end           in a running process, where `end` is now
  dripline diff server.drip start peak --format json
  dripline diff server.drip warm end -o change.svg

Exit status: 0; 2 if the capture cannot be read or has no such snapshot; 125 if the output cannot
be written.";

pub(super) const COMPARE_EXAMPLES: &str = "\
Example:
  dripline compare before.drip after.drip

Exit status: 0; 2 if a capture cannot be read; 125 if the output cannot be written.";

pub(super) const LOOKUP_EXAMPLES: &str = "\
Examples:
  dripline lookup server.drip 0x7f3a9c01d011
  dripline lookup server.drip 0x7f3a9c01d011 --format json

Exit status: 0, even if nothing is known of the address; 2 if the capture cannot be read; 125 if the
output cannot be written.";

#[derive(Args)]
#[command(mut_arg("show_reachable", |option| option.hide(true)))]
#[command(mut_arg("no_source", |option| option.hide(true)))]
pub(crate) struct Printing {
    /// The form of the report: text or json, and for diff also flamegraph or folded [default: what
    /// the extension of -o names, or text]
    #[arg(long, env = "DRIPLINE_FORMAT", hide_possible_values = true)]
    pub(crate) format: Option<Format>,
    /// Write to a file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) shown: Shown,
    #[command(flatten)]
    pub(crate) symbols: Symbols,
    #[command(flatten)]
    pub(crate) suppressing: Suppressing,
    #[command(flatten)]
    pub(crate) filtering: Filtering,
}

#[derive(Args)]
pub(crate) struct Snapshots {
    /// A file that `run -o` or `collect` wrote, a folder that DRIPLINE_OUTPUT named, or a PID
    #[arg(value_name = "CAPTURE", value_hint = ValueHint::AnyPath)]
    pub(crate) capture: PathBuf,
    #[command(flatten)]
    pub(crate) printing: Printing,
}

#[derive(Args)]
pub(crate) struct Diff {
    /// A file that `run -o` or `collect` wrote, a folder that DRIPLINE_OUTPUT named, or a PID
    #[arg(value_name = "CAPTURE", value_hint = ValueHint::AnyPath)]
    pub(crate) capture: PathBuf,
    /// A snapshot's name or number, or start, peak or end
    pub(crate) from: String,
    /// The same
    pub(crate) to: String,
    #[command(flatten)]
    pub(crate) printing: Printing,
}

#[derive(Args)]
pub(crate) struct Compare {
    /// The capture of one run, or a folder of them
    #[arg(value_hint = ValueHint::AnyPath)]
    pub(crate) before: PathBuf,
    /// That of the other
    #[arg(value_hint = ValueHint::AnyPath)]
    pub(crate) after: PathBuf,
    #[command(flatten)]
    pub(crate) printing: Printing,
}

#[derive(Args)]
pub(crate) struct Lookup {
    /// A file that `run -o` or `collect` wrote, a folder that DRIPLINE_OUTPUT named, or a PID
    #[arg(value_name = "CAPTURE", value_hint = ValueHint::AnyPath)]
    pub(crate) capture: PathBuf,
    /// In hexadecimal after 0x, or in decimal
    #[arg(value_parser = address)]
    pub(crate) address: Address,
    #[command(flatten)]
    pub(crate) printing: Printing,
}
