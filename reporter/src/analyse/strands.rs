//! A view as stacks with their weights, which is what a flame graph draws.

use wire::Language;

use super::{Extent, Focus, NO_OP, Order, ProcessReport, Report, Side, Site, View};
use crate::capture::{Kind, Resource, Stack};
use crate::ledger::HEAP;

/// What a view groups its sites by.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Heading<'a> {
    Kind(Kind),
    Suppressed,
    Op(&'a str),
    Owner(Language),
    /// An index into the query's ages.
    Age(usize),
    /// The seconds at which it begins and ends.
    Window(f64, f64),
}

pub(crate) struct Strand<'a> {
    pub(crate) heading: Option<Heading<'a>>,
    pub(crate) stack: Stack,
    /// In `frees`, the stack that has freed it, if that was recorded.
    pub(crate) freer: Option<Stack>,
    pub(crate) amount: Extent,
}

impl<'a> Strand<'a> {
    fn of(stack: Stack, amount: Extent) -> Self {
        Self { heading: None, stack, freer: None, amount }
    }

    fn under(heading: Heading<'a>, stack: Stack, amount: Extent) -> Self {
        Self { heading: Some(heading), ..Self::of(stack, amount) }
    }
}

impl Heading<'_> {
    pub(crate) fn is_lost(self) -> bool {
        matches!(self, Self::Kind(kind) if kind.is_lost())
    }
}

/// One view of one kind of resource in one process.
pub(crate) struct Part<'r, 'a> {
    pub(crate) view: View,
    pub(crate) process: &'r ProcessReport<'a>,
    pub(crate) resource: &'a str,
    pub(crate) strands: Vec<Strand<'a>>,
}

impl View {
    pub(crate) fn has_stacks(self) -> bool {
        !matches!(self, Self::Memory | Self::Advice)
    }
}

impl<'a> Report<'a> {
    /// Those that have any strands, and what `leaks` leaves out of the live resources.
    pub(crate) fn parts(&self, views: &[View], focus: Focus) -> (Vec<Part<'_, 'a>>, Extent) {
        let (mut parts, mut left_out) = (Vec::new(), Extent::default());
        for (&view, process) in views.iter().flat_map(|it| self.lasting().map(move |of| (it, of))) {
            for resource in process.resources() {
                let strands = self.strands((process, resource), view, focus, &mut left_out);
                parts.push(Part { view, process, resource: &resource.name, strands });
            }
        }
        // One mapping that nothing judges may be a million times as wide as a leak.
        let mut headings = parts.iter().flat_map(|part| &part.strands).filter_map(|it| it.heading);
        let is_narrow =
            !(focus.has_reachable || focus.has_accepted) && headings.any(Heading::is_lost);
        for Part { resource, strands, .. } in &mut parts {
            let is_unjudged = |it: &mut Strand| it.heading == Some(Heading::Kind(Kind::Unscanned));
            let hidden =
                strands.extract_if(.., |it| is_narrow && *resource != HEAP && is_unjudged(it));
            hidden.for_each(|strand| left_out.add(strand.amount.blocks, strand.amount.bytes));
            strands.retain(|strand| strand.amount != Extent::default());
        }
        parts.retain(|part| !part.strands.is_empty());
        (parts, left_out)
    }

    fn strands(
        &self,
        (process, resource): (&ProcessReport<'a>, &'a Resource),
        view: View,
        focus: Focus,
        left_out: &mut Extent,
    ) -> Vec<Strand<'a>> {
        let alive = |heading: fn(&Site<'a>) -> Heading<'a>| {
            let sites = process.sites.iter().filter(|site| site.resource == resource.name);
            sites.map(|site| Strand::under(heading(site), site.stack, site.extent())).collect()
        };
        match view {
            View::Leaks => self.leaks(process, resource, focus, left_out),
            View::Growth => {
                let entries = process.census(resource).entries;
                entries.iter().map(|entry| Strand::of(entry.stack, entry.grown())).collect()
            }
            View::Ops => alive(|site| Heading::Op(site.op.unwrap_or(NO_OP))),
            View::Owners => alive(|site| Heading::Owner(site.owner)),
            View::Windows => {
                let windows = process.windows(resource, self.query.windows);
                Vec::from_iter(windows.into_iter().flat_map(|it| it.windows).flat_map(|window| {
                    let heading = Heading::Window(window.from_seconds, window.to_seconds);
                    let sites = window.survivors.into_iter();
                    sites.map(move |(_, stack, part)| Strand::under(heading, stack, part))
                }))
            }
            View::Ages => {
                let sites = process.ages(resource, &self.query).sites.into_iter();
                Vec::from_iter(sites.flat_map(|(site, spread)| {
                    let parts = spread.0.into_iter().enumerate();
                    parts.map(|(age, part)| Strand::under(Heading::Age(age), site.stack, part))
                }))
            }
            View::Peak => {
                let sites = process.peak(resource).into_iter().flat_map(|peak| peak.sites);
                sites.map(|each| Strand::of(each.site.stack, each.alive)).collect()
            }
            View::Allocations => traffic(process, resource, Side::Allocations),
            View::Frees => traffic(process, resource, Side::Frees),
            View::Memory | View::Advice => Vec::new(),
        }
    }

    /// The sites that a text report shows.
    fn leaks(
        &self,
        process: &ProcessReport<'a>,
        resource: &Resource,
        focus: Focus,
        left_out: &mut Extent,
    ) -> Vec<Strand<'a>> {
        let outline = self.outline(process, &resource.name, focus);
        let mut strands = Vec::new();
        let mut draw = |site: &Site, amount| {
            let heading =
                site.suppressed_by.map_or(Heading::Kind(site.kind), |_| Heading::Suppressed);
            strands.push(Strand::under(heading, site.stack, amount));
        };
        for (site, held) in outline.shown {
            draw(site, site.extent());
            for link in held {
                draw(&process.sites[link.site], Extent { blocks: link.blocks, bytes: link.bytes });
            }
        }
        let cleaned = process.never_closed.iter().filter(|site| site.resource == resource.name);
        cleaned.filter(|site| site.standing.fails()).for_each(|site| draw(site, site.extent()));
        outline.folded.iter().for_each(|(_, sum)| left_out.add(sum.blocks, sum.bytes));
        strands
    }
}

fn traffic<'a>(process: &ProcessReport<'a>, resource: &'a Resource, side: Side) -> Vec<Strand<'a>> {
    let mut strands = Vec::new();
    for each in process.traffic(resource, side, Order::Bytes).into_iter().flat_map(|it| it.sites) {
        let (stack, mut rest) = (each.site.stack, each.moved);
        for (freer, part) in each.freers {
            strands.push(Strand { freer: Some(freer), ..Strand::of(stack, part) });
            rest = rest.without(part);
        }
        strands.push(Strand::of(stack, rest));
    }
    strands
}
