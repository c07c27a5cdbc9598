//! How every format says that a report is filtered.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::analyse::{Query, Report, View};
use crate::text::command_line;

#[derive(Serialize, JsonSchema)]
pub(super) struct Notice {
    /// The values of each flag.
    #[serde(flatten)]
    parts: IndexMap<&'static str, Vec<String>>,
    /// What a reader must know of them.
    pub(super) notes: Vec<String>,
}

impl Notice {
    /// For one report, or for those of a comparison, which have one query. `None` without a filter.
    pub(super) fn of(reports: &[&Report]) -> Option<Self> {
        Self::with(reports, false)
    }

    /// A format may have the past whatever the views are.
    fn with(reports: &[&Report], has_past: bool) -> Option<Self> {
        let Query { filter, views, .. } = &reports.first()?.query;
        if filter.is_empty() {
            return None;
        }
        // What only one of two runs has is no mistake.
        let misses = reports[0].misses.iter().filter(|miss| {
            reports.iter().all(|it| it.misses.iter().any(|other| other.what == miss.what))
        });
        let mut notes = Vec::from_iter(misses.map(ToString::to_string));
        let ways = [
            (!filter.threads.is_empty(), "were used by the thread"),
            (filter.sizes.is_some(), "have sizes that reach into the range"),
            (filter.ages.is_some(), "have a live resource of that age"),
        ];
        let ways = Vec::from_iter(ways.into_iter().filter(|way| way.0).map(|way| way.1));
        let is_of_past =
            has_past || views.iter().any(|view| !matches!(view, View::Leaks | View::Ages));
        if is_of_past && !ways.is_empty() {
            let ways = ways.join(" and ");
            notes.push(format!("views of the past take whole sites: those that {ways}"));
        }
        Some(Self { parts: filter.parts().into_iter().collect(), notes })
    }

    /// The filter as it could be typed.
    pub(super) fn flags(&self) -> String {
        let words = self.parts.iter().flat_map(|(name, values)| {
            values.iter().flat_map(move |value| [format!("--{name}"), value.clone()])
        });
        command_line(&Vec::from_iter(words))
    }
}

/// The flags and then the notes, if there is a filter.
pub(super) fn lines(report: &Report) -> Vec<String> {
    lines_of(report, false)
}

pub(super) fn lines_of(report: &Report, has_past: bool) -> Vec<String> {
    Notice::with(&[report], has_past)
        .map(|it| [vec![it.flags()], it.notes].concat())
        .unwrap_or_default()
}
