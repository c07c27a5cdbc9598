//! `dripline report`.

use std::io;

use super::args::{self, View};
use super::{Failure, Status, keep_apart, to_stdout, wants_colour};
use crate::output::Output;
use crate::{Capture, Report, progress};

pub(super) fn report(args: &args::Report) -> Result<(), Failure> {
    let output = args.output.as_deref().map(Output::check).transpose()?;
    output.iter().try_for_each(|output| keep_apart(output, args.captures.iter()))?;

    let captures = progress::with_bar("reading captures", |bar| {
        bar.set_length(args.captures.len() as u64);
        bar.wrap_iter(args.captures.iter())
            .map(|path| Capture::read(path))
            .collect::<anyhow::Result<Vec<_>>>()
    });
    let captures = captures.map_err(|error| Failure(Status::BadInput, error))?;
    let report = progress::with_bar("grouping blocks", |_| match args.view {
        View::Leaks => Report::new(&captures, args.shown.samples),
    });
    match output {
        Some(output) => Ok(progress::with_bar("writing the report", |_| {
            output.write(|out| args.format.render(&report, &args.shown.style(false), out))
        })?),
        None => to_stdout(|out| {
            args.format.render(&report, &args.shown.style(wants_colour(&io::stdout())), out)
        }),
    }
}
