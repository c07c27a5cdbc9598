//! What a reader of a page must know of its report, and what no other part of the page has.

use super::model::Note;
use super::shown;
use super::verdict::held;
use crate::analyse::{Hoard, ProcessReport, Report};
use crate::render::describe::{Describer, amount_among_kinds, upkeep};
use crate::render::suite::unseen;
use crate::render::units::count;
use crate::render::{filter, folded};

const MOST_LINES: usize = 20;
const MOST_HOARDS: usize = 5;

pub(super) fn notes<'a>(
    report: &Report<'a>,
    unlisted: &[&ProcessReport],
    describer: &Describer<'_, 'a>,
) -> Vec<Note> {
    let (unseen, waived) = match &report.verdict {
        Some(verdict) => (verdict.gap_lines(false), verdict.gap_lines(true)),
        None => (report.captures.iter().flat_map(unseen).collect(), Vec::new()),
    };
    let others = (!unlisted.is_empty()).then(|| {
        let sites = || unlisted.iter().flat_map(|each| &each.sites);
        let [lost, alive] = [held(sites().filter(|site| site.is_leak())), held(sites())];
        let [lost, alive] = [lost, alive].map(|it| it.unwrap_or_else(|| "nothing".into()));
        let processes = count(unlisted.len() as u64, "other process");
        format!("{processes}, of which --process shows any. Leaked: {lost}. Alive: {alive}")
    });
    let summed = ("Summed up", others.into_iter().chain(folded(report)).collect());
    let hoards = report.lasting().flat_map(|each| each.hoards.iter().map(move |it| (each, it)));
    let hoards = hoards.take(MOST_HOARDS).map(|(each, Hoard { resource, site, held })| {
        let origin = describer.origin_of(&Vec::from_iter(each.frames_of(site.stack)), site.op);
        let amount = amount_among_kinds(resource, held.bytes, held.blocks);
        format!("{amount}, from {origin}; site {}", site.id)
    });
    let hoards = ("The most that was held until Python shut down", hoards.collect());
    let all = [("Not seen", unseen), ("Not seen, and waived", waived), hoards, summed];
    let [(filtered, _), others @ ..] = upkeep(report);
    let all = all
        .into_iter()
        .chain([(filtered, filter::lines_of(report, true))])
        .chain(others)
        .filter(|(_, lines)| !lines.is_empty());
    Vec::from_iter(all.map(|(heading, all)| {
        let mut lines = Vec::from_iter(all.iter().take(MOST_LINES).map(|line| shown(line, 600)));
        let rest = all.len().saturating_sub(MOST_LINES) as u64;
        lines.extend((rest > 0).then(|| format!("… and {}", count(rest, "more line"))));
        Note { heading, lines }
    }))
}
