//! A view as stacks with their weights, which is what a flame graph draws.

use wire::Language;

use super::{Extent, Focus, NO_OP, Order, ProcessReport, Report, Side, Site, Sum, View};
use crate::capture::{Kind, Resource, Stack};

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

#[derive(Default)]
pub(crate) struct Strands<'a> {
    pub(crate) drawn: Vec<Strand<'a>>,
    /// The live sites that `leaks` leaves out, as a text report does.
    pub(crate) left_out: Sum,
}

impl View {
    pub(crate) fn has_stacks(self) -> bool {
        !matches!(self, Self::Memory | Self::Advice)
    }
}

impl<'a> Report<'a> {
    pub(crate) fn strands(
        &self,
        (process, resource): (&ProcessReport<'a>, &'a Resource),
        view: View,
        focus: Focus,
    ) -> Strands<'a> {
        let alive = |heading: fn(&Site<'a>) -> Heading<'a>| {
            let sites = process.sites.iter().filter(|site| site.resource == resource.name);
            sites.map(|site| Strand::under(heading(site), site.stack, site.extent())).collect()
        };
        let drawn = match view {
            View::Leaks => return self.leaks(process, resource, focus),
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
                    sites.map(move |(stack, part)| Strand::under(heading, stack, part))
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
        };
        Strands { drawn, ..Strands::default() }
    }

    fn leaks(&self, process: &ProcessReport<'a>, resource: &Resource, focus: Focus) -> Strands<'a> {
        let outline = self.outline(process, &resource.name, focus);
        let mut strands = Strands::default();
        let mut draw = |site: &Site, amount| {
            let heading =
                site.suppressed_by.map_or(Heading::Kind(site.kind), |_| Heading::Suppressed);
            strands.drawn.push(Strand::under(heading, site.stack, amount));
        };
        for (site, held) in outline.shown {
            draw(site, site.extent());
            for link in held {
                draw(&process.sites[link.site], Extent { blocks: link.blocks, bytes: link.bytes });
            }
        }
        let cleaned = process.never_closed.iter().filter(|site| site.resource == resource.name);
        cleaned.filter(|site| site.standing.fails()).for_each(|site| draw(site, site.extent()));
        outline.folded.iter().for_each(|(_, sum)| strands.left_out.add(sum.blocks, sum.bytes));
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
