//! The options that decide the gate's verdict.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Args, ValueHint};
use wire::Bytes;

use super::values::{Fault, fault, size};
use crate::baseline::Tolerance;
use crate::capture::Kind;

const GATE: &str = "The gate";
const BASELINES: &str = "Baselines";

#[derive(Args)]
pub(crate) struct Gating {
    /// What to fail on: definite, indirect, possible or reachable blocks, growth, findings,
    /// unreleased (tensors, devices' memory, and what Java code leaves) or never-closed [default: definite,indirect, or
    /// unreleased with --tensors-only]
    #[arg(long, value_name = "LIST", env = "DRIPLINE_FAIL_ON", value_delimiter = ',', value_parser = fault, help_heading = GATE)]
    fail_on: Vec<Fault>,
    /// Pass if no more than so many bytes leak in all
    #[arg(long, value_name = "SIZE", env = "DRIPLINE_MAX_BYTES", value_parser = size, help_heading = GATE)]
    pub(crate) max_bytes: Option<Bytes>,
    /// Pass if no more than so many blocks leak in all
    #[arg(long, value_name = "N", env = "DRIPLINE_MAX_BLOCKS", help_heading = GATE)]
    pub(crate) max_blocks: Option<u64>,
    /// Pass although these programs or command lines were not tracked or scanned, with * and ?
    /// (repeatable, or separated by commas)
    #[arg(long, value_name = "PATTERN", env = "DRIPLINE_ALLOW_INCOMPLETE", help_heading = GATE)]
    pub(crate) allow_incomplete: Vec<String>,
    /// Fail only on leaks that this file does not have, or that have grown
    #[arg(long, value_name = "FILE", env = "DRIPLINE_BASELINE", value_hint = ValueHint::FilePath, help_heading = BASELINES)]
    baseline: Option<PathBuf>,
    /// How far a known leak may grow: a percentage, a size, or both
    #[arg(long, value_name = "LIMIT", env = "DRIPLINE_TOLERANCE", default_value = "10%", help_heading = BASELINES)]
    pub(crate) tolerance: Tolerance,
    /// Take the leaks that are gone out of the baseline, if the gate passes
    #[arg(long, env = Self::CHANGES[0], value_parser = BoolishValueParser::new(), help_heading = BASELINES)]
    pub(crate) prune_baseline: bool,
    /// Accept all of today's leaks, and write them to this file
    #[arg(long, value_name = "FILE", env = Self::CHANGES[1], value_hint = ValueHint::FilePath, help_heading = BASELINES)]
    pub(crate) write_baseline: Option<PathBuf>,
}

impl Gating {
    /// The variables that have a baseline changed.
    pub(crate) const CHANGES: [&str; 2] = ["DRIPLINE_PRUNE_BASELINE", "DRIPLINE_WRITE_BASELINE"];

    pub(crate) fn kinds(&self, is_tensors_only: bool) -> Vec<Kind> {
        let is_named = |&kind: &Kind| self.fail_on.contains(&Fault::Kind(kind));
        match self.fail_on[..] {
            [] if is_tensors_only => vec![Kind::Unreleased],
            [] => vec![Kind::Definite, Kind::Indirect],
            _ => Kind::FAULTS.into_iter().filter(is_named).collect(),
        }
    }

    pub(crate) fn fails_on_growth(&self) -> bool {
        self.fail_on.contains(&Fault::Growth)
    }

    pub(crate) fn fails_on_findings(&self) -> bool {
        self.fail_on.contains(&Fault::Findings)
    }

    pub(crate) fn baseline_path(&self) -> Option<&PathBuf> {
        self.write_baseline.as_ref().or(self.baseline.as_ref())
    }
}
