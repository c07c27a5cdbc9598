//! The options that narrow a report. `check` must never take them.
//!
//! The full names start with `filter-`, since they are also the names of variables and keys.

use clap::Args;
use wire::Bytes;

use super::values::micros;
use crate::analyse::{Filter, Patterns, Span};

const FILTERS: &str = "Filters (names take * and ?, and are repeatable or separated by commas)";

#[derive(Args)]
pub(crate) struct Filtering {
    /// Only this kind of resource, such as heap or mapping
    #[arg(long = "filter-resource", visible_alias = "resource", value_name = "NAME", help_heading = FILTERS)]
    resource: Vec<String>,
    /// Only the process with this pid, or those of this program
    #[arg(long = "filter-process", visible_alias = "process", value_name = "PID|NAME", help_heading = FILTERS)]
    process: Vec<String>,
    /// Only what the thread with this id made
    #[arg(long = "filter-thread", visible_alias = "thread", value_name = "TID", value_delimiter = ',', value_parser = thread, help_heading = FILTERS)]
    thread: Vec<u32>,
    /// Only stacks with a frame in this executable or library
    #[arg(long = "filter-module", visible_alias = "module", value_name = "NAME", help_heading = FILTERS)]
    module: Vec<String>,
    /// Only stacks with a frame of this function
    #[arg(long = "filter-function", visible_alias = "function", value_name = "NAME", help_heading = FILTERS)]
    function: Vec<String>,
    /// Only what was made in this op, or with '(unknown)' in none
    #[arg(long = "filter-op", visible_alias = "op", value_name = "NAME", help_heading = FILTERS)]
    op: Vec<String>,
    /// Only what this owner's code made: native, java or python
    #[arg(long = "filter-owner", visible_alias = "owner", value_name = "NAME", help_heading = FILTERS)]
    owner: Vec<String>,
    /// Only resources of this size: 4096, 1K..1M, 1M.. or ..64
    #[arg(long = "filter-size", visible_alias = "size", value_name = "RANGE", value_parser = sizes, help_heading = FILTERS)]
    size: Option<Span>,
    /// Only resources of this age: 30s..5m, ..1s, or 30s for at least that
    #[arg(long = "filter-age", visible_alias = "age", value_name = "RANGE", value_parser = ages, help_heading = FILTERS)]
    age: Option<Span>,
}

impl Filtering {
    pub(crate) fn filter(&self) -> Filter {
        Filter {
            resources: Patterns::new(&self.resource),
            processes: Patterns::new(&self.process),
            threads: self.thread.clone(),
            modules: Patterns::new(&self.module),
            functions: Patterns::new(&self.function),
            ops: Patterns::new(&self.op),
            owners: Patterns::new(&self.owner),
            sizes: self.size.clone(),
            ages: self.age.clone(),
        }
    }
}

fn thread(text: &str) -> Result<u32, &'static str> {
    text.trim().parse().map_err(|_| "expected a thread's id, as `--view ages` shows it")
}

fn sizes(text: &str) -> Result<Span, &'static str> {
    let bytes = |text: &str| Bytes::parse(text).map(|bytes| bytes.0);
    let ends = text.split_once("..").unwrap_or((text, text));
    span(text, ends, bytes, "expected a size or a range, such as 4096, 1K..1M, 1M.. or ..64")
}

fn ages(text: &str) -> Result<Span, &'static str> {
    let micros = |text: &str| micros(text).map(|time| time.0);
    let ends = text.split_once("..").unwrap_or((text, ""));
    span(text, ends, micros, "expected a time or a range, such as 30s, 30s..5m or ..500ms")
}

fn span(
    text: &str,
    (from, to): (&str, &str),
    parse: impl Fn(&str) -> Option<u64>,
    expected: &'static str,
) -> Result<Span, &'static str> {
    let (from, to) = (from.trim(), to.trim());
    let end = |text: &str, open| if text.is_empty() { Some(open) } else { parse(text) };
    match end(from, 0).zip(end(to, u64::MAX)).filter(|_| !(from.is_empty() && to.is_empty())) {
        Some((least, most)) if least <= most => Ok(Span { least, most, text: text.trim().into() }),
        Some(_) => Err("the range ends before it starts"),
        None => Err(expected),
    }
}
