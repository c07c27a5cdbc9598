//! `dripline report`.

use std::io;

use super::args;
use super::{Failure, captures, keep_apart, to_stdout, wants_colour};
use crate::output::Output;
use crate::{Report, progress};

pub(super) fn report(args: &args::Report) -> Result<(), Failure> {
    args.viewing.check(args.format).map_err(Failure::bad_input)?;
    let output = args.output.as_deref().map(Output::check).transpose()?;
    output.iter().try_for_each(|output| keep_apart(output, args.captures.iter()))?;
    let suppressions = args.suppressing.load().map_err(Failure::bad_input)?;

    let captures = captures::read(&args.captures, &args.symbols)?;
    let captures = Vec::from_iter(captures.into_iter().map(|(_, capture)| capture));
    let query = args.viewing.query(&args.shown, args.filtering.filter());
    let report =
        progress::with_bar("grouping blocks", |_| Report::answer(&captures, query, &suppressions));
    match output {
        Some(output) => Ok(progress::with_bar("writing the report", |_| {
            output.write(|out| args.format.render(&report, &args.shown.style(false), out))
        })?),
        None => to_stdout(|out| {
            args.format.render(&report, &args.shown.style(wants_colour(&io::stdout())), out)
        }),
    }
}
