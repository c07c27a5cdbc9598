//! The keys that the views add to a process (see `docs/views.md`), and what their sites share.

use schemars::JsonSchema;
use serde::Serialize;
use wire::Language;

use super::frame::{Frame, frames};
use super::lazy::ByResource;
use super::{advice, ages, memory, ops, owners, peak, shutdown, traffic, windows};
use crate::analyse::{Extent, ProcessReport, Report, Side, SiteId, View};
use crate::capture::Stack;

// A kind of resource has `null` where its capture is too old for the view.
#[derive(Serialize, JsonSchema)]
pub(super) struct Views<'a> {
    owners: ByResource<'a, owners::Owners<'a>>,
    /// In a filtered report: what the filter takes of the live resources.
    #[serde(skip_serializing_if = "Option::is_none")]
    filtered: Option<ByResource<'a, Extent>>,
    /// In Python: what was freed only when the interpreter shut down.
    #[serde(skip_serializing_if = "Option::is_none")]
    held_until_shutdown: Option<Vec<Site<'a, shutdown::Hoard<'a>>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ops: Option<ByResource<'a, Option<Vec<ops::Op<'a>>>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    windows: Option<ByResource<'a, Option<windows::Windows>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ages: Option<ByResource<'a, ages::Ages<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    peak: Option<ByResource<'a, Option<peak::Peak<'a>>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allocations: Option<ByResource<'a, Option<traffic::Traffic<'a>>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    frees: Option<ByResource<'a, Option<traffic::Traffic<'a>>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    memory: Option<memory::Memory<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<Vec<advice::Advice<'a>>>,
}

/// Every process has its `sites`, its `growth` and its `owners`, whatever the views are.
pub(super) fn views<'a>(report: &'a Report, process: &'a ProcessReport) -> Views<'a> {
    let query = &report.query;
    let traffic = |side| traffic::traffic(process, query, side);
    Views {
        owners: owners::owners(report, process),
        filtered: (!query.filter.is_empty())
            .then(|| ByResource::of(process, |it| process.alive(it))),
        held_until_shutdown: process.process.python_shutdown().map(|_| shutdown::hoards(process)),
        ops: query.shows(View::Ops).then(|| ops::ops(process, query)),
        windows: query.shows(View::Windows).then(|| windows::windows(process, query)),
        ages: query.shows(View::Ages).then(|| ages::ages(process, query)),
        peak: query.shows(View::Peak).then(|| peak::peak(process)),
        allocations: query.shows(View::Allocations).then(|| traffic(Side::Allocations)),
        frees: query.shows(View::Frees).then(|| traffic(Side::Frees)),
        memory: query.shows(View::Memory).then(|| memory::memory(process)),
        advice: query.shows(View::Advice).then(|| advice::advice(process)),
    }
}

/// A site with a view's own figures.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Site")]
pub(super) struct Site<'a, T> {
    id: String,
    op: Option<&'a str>,
    owner: Language,
    #[serde(flatten)]
    figures: T,
    frames: Vec<Frame<'a>>,
}

pub(super) fn site<'a, T>(
    process: &ProcessReport<'a>,
    (id, op, stack): (SiteId, Option<&'a str>, Stack),
    figures: T,
) -> Site<'a, T> {
    let (owner, frames) = (process.owner(stack), frames(process, stack));
    Site { id: id.to_string(), op, owner, figures, frames }
}
