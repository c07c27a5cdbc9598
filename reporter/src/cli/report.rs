//! `dripline report`.

use super::destination::{self, Destination};
use super::{Failure, args, captures};
use crate::{Report, progress};

pub(super) fn report(args: &args::Report) -> Result<(), Failure> {
    let format =
        destination::format(args.format, args.output.as_deref(), |it| args.viewing.check(it))?;
    let destination = Destination::check(args.output.as_deref(), args.captures.iter())?;
    let suppressions = args.suppressing.load().map_err(Failure::bad_input)?;

    let captures = captures::read(&args.captures, &args.symbols)?;
    let captures = Vec::from_iter(captures.into_iter().map(|(_, capture)| capture));
    let query = args.viewing.query(&args.shown, args.filtering.filter());
    let report =
        progress::with_bar("grouping blocks", |_| Report::answer(&captures, query, &suppressions));
    destination.write(&args.shown, |style, out| format.render_with_notes(&report, style, out))
}
