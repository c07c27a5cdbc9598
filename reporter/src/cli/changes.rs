//! `dripline snapshots`, `diff`, `compare` and `lookup`.

use std::path::PathBuf;

use anyhow::ensure;

use super::args::changes::{self as args, Printing};
use super::destination::{self, Destination};
use super::{Failure, captures};
use crate::analyse::{Comparison, Diff, Lookup, Query, View};
use crate::render::Sheet;
use crate::{Format, Report, progress};

const FORMATS: &[Format] = &[Format::Text, Format::Json];
const DIFF_FORMATS: &[Format] = &[Format::Text, Format::Json, Format::Flamegraph, Format::Folded];

pub(super) fn snapshots(args: &args::Snapshots) -> Result<(), Failure> {
    print(&args.printing, FORMATS, [&args.capture], |[report]| Ok(Sheet::Snapshots(report)))
}

pub(super) fn diff(args: &args::Diff) -> Result<(), Failure> {
    let names = [args.from.clone(), args.to.clone()];
    print(&args.printing, DIFF_FORMATS, [&args.capture], |[report]| {
        Diff::between(report, names).map(Sheet::Diff)
    })
}

pub(super) fn compare(args: &args::Compare) -> Result<(), Failure> {
    let paths = [&args.before, &args.after];
    let names = paths.map(|path| path.display().to_string());
    print(&args.printing, FORMATS, paths, |reports| {
        Ok(Sheet::Comparison(Comparison::of(reports, names)))
    })
}

pub(super) fn lookup(args: &args::Lookup) -> Result<(), Failure> {
    print(&args.printing, FORMATS, [&args.capture], |[report]| {
        Ok(Sheet::Lookup(Lookup::of(report, args.address)))
    })
}

/// Prints the sheet that `make` gives for the report of each path.
fn print<const N: usize>(
    args: &Printing,
    formats: &[Format],
    paths: [&PathBuf; N],
    make: impl for<'r, 'a> FnOnce([&'r Report<'a>; N]) -> anyhow::Result<Sheet<'r, 'a>>,
) -> Result<(), Failure> {
    let format = destination::format(args.format, args.output.as_deref(), |format| {
        let names = Vec::from_iter(formats.iter().map(|format| format.name()));
        ensure!(formats.contains(&format), "this command takes --format {}", names.join(" or "));
        Ok(())
    })?;
    let destination = Destination::check(args.output.as_deref(), paths.into_iter())?;
    let suppressions = args.suppressing.load().map_err(Failure::bad_input)?;
    let mut runs = [const { Vec::new() }; N];
    for (run, path) in runs.iter_mut().zip(paths) {
        let read = captures::read(std::slice::from_ref(path), &args.symbols)?;
        run.extend(read.into_iter().map(|(_, capture)| capture));
    }
    let (filter, samples) = (args.filtering.filter(), args.shown.samples);
    // Like that view, they show sums of the past, of which a filter takes whole sites.
    let query = Query { views: vec![View::Peak], filter, samples, ..Query::default() };
    let answer = |run| Report::answer(run, query.clone(), &suppressions);
    let reports = progress::with_bar("grouping blocks", |_| runs.each_ref().map(|run| answer(run)));
    let sheet = make(reports.each_ref()).map_err(Failure::bad_input)?;
    destination.write(&args.shown, |style, out| sheet.render(format, style, out))
}
