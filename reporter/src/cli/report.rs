//! `dripline report`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::args::{self, Shown};
use super::{Failure, captures, keep_apart, to_stdout, wants_colour};
use crate::output::Output;
use crate::{Report, Style, progress};

pub(super) fn report(args: &args::Report) -> Result<(), Failure> {
    args.viewing.check(args.format).map_err(Failure::bad_input)?;
    let destination = Destination::check(args.output.as_deref(), args.captures.iter())?;
    let suppressions = args.suppressing.load().map_err(Failure::bad_input)?;

    let captures = captures::read(&args.captures, &args.symbols)?;
    let captures = Vec::from_iter(captures.into_iter().map(|(_, capture)| capture));
    let query = args.viewing.query(&args.shown, args.filtering.filter());
    let report =
        progress::with_bar("grouping blocks", |_| Report::answer(&captures, query, &suppressions));
    destination.write(&args.shown, |style, out| args.format.render(&report, style, out))
}

/// A file, or else standard output.
pub(super) struct Destination(Option<Output>);

impl Destination {
    /// It may not replace one of `kept`.
    pub(super) fn check<'a>(
        path: Option<&Path>,
        kept: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<Self, Failure> {
        let output = path.map(Output::check).transpose()?;
        output.as_ref().map(|output| keep_apart(output, kept)).transpose()?;
        Ok(Self(output))
    }

    pub(super) fn write(
        self,
        shown: &Shown,
        render: impl FnOnce(&Style, &mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        match self.0 {
            Some(output) => Ok(progress::with_bar("writing the report", |_| {
                output.write(|out| render(&shown.style(false), out))
            })?),
            None => to_stdout(|out| render(&shown.style(wants_colour(&io::stdout())), out)),
        }
    }
}
