//! Lays a report out. No renderer computes.
#![forbid(unsafe_code)]

mod advice;
mod describe;
mod filter;
mod growth;
mod incidents;
mod json;
mod junit;
mod markdown;
mod names;
mod sarif;
mod sparkline;
mod suite;
mod table;
mod tensors;
mod text;
mod trace;
mod units;

use std::io::{self, Write};

pub(crate) use json::Schema;
pub(crate) use trace::Trace;

use crate::analyse::{Comparison, Diff, Lookup, Report, View};
pub(crate) use text::left;

/// A form that a report can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Format {
    /// For people: the totals and the largest sites
    Text,
    /// For programs: every site and every frame
    Json,
    /// For CI's test reports: a test case for each test
    Junit,
    /// For code scanning: each leak at its source line
    Sarif,
    /// For a job summary or a pull request
    Markdown,
}

/// How much a text report shows, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Style {
    /// The most sites for each process and kind of resource; 0 for all.
    pub top: usize,
    /// Whether stacks keep every frame and their full names.
    pub full_stacks: bool,
    /// Whether reachable sites are shown, each with what holds it, rather than summed up.
    pub show_reachable: bool,
    /// Whether JSON leaves out the sites of a managed runtime's own memory.
    pub no_runtime_sites: bool,
    /// Whether to write a terminal's colour codes.
    pub colour: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            top: 10,
            full_stacks: false,
            show_reachable: false,
            no_runtime_sites: false,
            colour: false,
        }
    }
}

/// What a command prints that is no report of a run.
pub(crate) enum Sheet<'r, 'a> {
    Snapshots(&'r Report<'a>),
    Diff(Diff<'r, 'a>),
    Comparison(Comparison<'r, 'a>),
    Lookup(Lookup<'r, 'a>),
}

impl<'r, 'a> Sheet<'r, 'a> {
    /// Those that it is made from.
    fn reports(&self) -> &[&'r Report<'a>] {
        match self {
            Self::Snapshots(report)
            | Self::Diff(Diff { report, .. })
            | Self::Lookup(Lookup { report, .. }) => std::slice::from_ref(report),
            Self::Comparison(comparison) => &comparison.reports,
        }
    }

    /// As JSON, or else as text.
    pub(crate) fn render(
        &self,
        format: Format,
        style: &Style,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        match format {
            Format::Json => json::render_sheet(self, out),
            _ => text::render_sheet(self, style, out),
        }
    }
}

impl Format {
    pub(crate) fn can_show(self, view: View) -> bool {
        match self {
            Self::Text | Self::Json | Self::Markdown => true,
            Self::Junit | Self::Sarif => view == View::Leaks,
        }
    }

    /// Writes `report` to `out`, which should be buffered.
    pub fn render(self, report: &Report, style: &Style, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Text => text::render(report, style, out),
            Self::Json => json::render(report, style, out),
            Self::Junit => junit::render(report, style, out),
            Self::Sarif => sarif::render(report, style, out),
            Self::Markdown => markdown::render(report, style, out),
        }
    }
}
