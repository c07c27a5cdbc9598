//! The options that decide what a report holds and shows.

use std::env;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use clap::{Args, ValueHint};

use crate::render::{Style, Weight};
use crate::suppress::Suppressions;

#[derive(Args)]
pub(crate) struct Shown {
    /// Sites to show for each process in a text report; 0 shows all
    #[arg(long, value_name = "N", env = "DRIPLINE_TOP", default_value_t = Style::default().top)]
    top: usize,
    /// Oldest blocks to list for each site
    #[arg(long, value_name = "N", env = "DRIPLINE_SAMPLES", default_value_t = 3)]
    pub(crate) samples: usize,
    /// Show every frame and its full name in a text report
    #[arg(long, env = "DRIPLINE_FULL_STACKS", value_parser = BoolishValueParser::new())]
    full_stacks: bool,
    /// Show the reachable sites too in a text report or a flame graph
    #[arg(long, env = "DRIPLINE_SHOW_REACHABLE", value_parser = BoolishValueParser::new())]
    show_reachable: bool,
    /// Leave a JVM's or Python's own sites out of a JSON report, and give only their totals
    #[arg(long, env = "DRIPLINE_NO_RUNTIME_SITES", value_parser = BoolishValueParser::new())]
    no_runtime_sites: bool,
    /// What a frame's width stands for in a flame graph, and at first in an HTML report
    #[arg(long, default_value = "bytes")]
    weight: Weight,
    /// Leave source lines out of an HTML report
    #[arg(long)]
    no_source: bool,
}

impl Shown {
    pub(crate) fn style(&self, colour: bool) -> Style {
        Style {
            top: self.top,
            full_stacks: self.full_stacks,
            show_reachable: self.show_reachable,
            no_runtime_sites: self.no_runtime_sites,
            colour,
            weight: self.weight,
            no_source: self.no_source,
        }
    }
}

#[derive(Args)]
pub(crate) struct Symbols {
    /// Look for separate debug files here before /usr/lib/debug (repeatable)
    #[arg(long, value_name = "DIR", env = "DRIPLINE_DEBUG_DIR", value_delimiter = ':', value_hint = ValueHint::DirPath)]
    pub(crate) debug_dir: Vec<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Suppressing {
    /// Accept the leaks that this LeakSanitizer or Valgrind file names (repeatable)
    #[arg(long, value_name = "FILE", env = "DRIPLINE_SUPPRESSIONS", value_hint = ValueHint::FilePath)]
    suppressions: Vec<PathBuf>,
    /// Do not use the built-in suppressions for glibc, the loader and libstdc++
    #[arg(long, env = "DRIPLINE_NO_DEFAULT_SUPPRESSIONS", value_parser = BoolishValueParser::new())]
    no_default_suppressions: bool,
}

impl Suppressing {
    /// A value that is no file's name is a list, separated by colons.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let split = |value: &PathBuf| {
            if value.exists() { vec![value.clone()] } else { env::split_paths(value).collect() }
        };
        let files = self.suppressions.iter().flat_map(split);
        files.filter(|file| !file.as_os_str().is_empty()).collect()
    }

    pub(crate) fn load(&self) -> Result<Suppressions> {
        Suppressions::load(&self.files(), !self.no_default_suppressions)
    }
}
