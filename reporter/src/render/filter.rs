//! How every format says that a report is filtered.

use crate::analyse::{Report, View};
use crate::text::command_line;

/// The filter as flags, then what a reader must know of it. Empty if there is none.
pub(super) fn lines(report: &Report) -> Vec<String> {
    let parts = report.query.filter.parts();
    let flags = parts.iter().flat_map(|(name, values)| {
        values.iter().flat_map(move |value| [format!("--{name}"), value.clone()])
    });
    let flags = (!parts.is_empty()).then(|| command_line(&Vec::from_iter(flags)));
    flags.into_iter().chain(notes(report)).collect()
}

pub(super) fn notes(report: &Report) -> Vec<String> {
    let mut notes = report.misses.clone();
    let (filter, views) = (&report.query.filter, &report.query.views);
    let is_of_past = |view: &View| !matches!(view, View::Leaks | View::Ages);
    if filter.chooses_blocks() && views.iter().any(is_of_past) {
        let ways = [
            (!filter.threads.is_empty(), "were used by the thread"),
            (filter.sizes.is_some(), "have sizes that reach into the range"),
            (filter.ages.is_some(), "have a live resource of that age"),
        ];
        let ways = Vec::from_iter(ways.into_iter().filter(|way| way.0).map(|way| way.1));
        notes
            .push(format!("views of the past take whole sites: those that {}", ways.join(" and ")));
    }
    notes
}
