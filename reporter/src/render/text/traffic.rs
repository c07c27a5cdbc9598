//! The `allocations` and `frees` views: every site by count and bytes, and who frees what it makes.

use std::io;

use super::views::nothing;
use super::{AMOUNT, Page, WARNING};
use crate::analyse::{Extent, Order, ProcessReport, Query, Side, Traffic, TrafficSite, View};
use crate::capture::Account;
use crate::render::units::{count, number, percent, size};

/// Unless all sites are asked for: how many of the stacks that free it stand under a site.
const FREERS: usize = 3;

impl<'r> Page<'_, 'r> {
    pub(super) fn traffic(
        &mut self,
        process: &ProcessReport<'r>,
        query: &Query,
        side: Side,
    ) -> io::Result<()> {
        let (view, noun, none) = match side {
            Side::Allocations => (View::Allocations, "allocation", "no allocations seen"),
            Side::Frees => (View::Frees, "free", "no frees seen"),
        };
        let (mut has_sites, mut has_freers) = (false, false);
        let analyse = |resource| process.traffic(resource, side, query.traffic_order());
        self.each_resource(process, view, analyse, |page, resource, traffic| {
            has_freers |= traffic.has_freers;
            if traffic.sites.is_empty() {
                return page.heading(resource, view, nothing(process, none));
            }
            has_sites = true;
            let summary = page.traffic_summary(process, &traffic, noun, query.traffic_order());
            page.heading(resource, view, summary)?;
            let (shown, rest) = page.top(&traffic.sites);
            for (rank, site) in (1..).zip(shown) {
                page.traffic_site(process, &traffic, (rank, site), noun)?;
                if side == Side::Frees && traffic.has_freers {
                    page.freers(process, site)?;
                }
            }
            if rest.is_empty() {
                return Ok(());
            }
            let sum = page.calls(rest.iter().map(|site| site.moved).sum(), noun);
            let sites = count(rest.len() as u64, "more site");
            page.paragraph(format_args!("… and {sum} at {sites} (--top 0 shows all)"))
        })?;
        if side == Side::Frees && has_sites && !has_freers {
            self.paragraph(
                "These stacks made what was freed. To see who freed it, run with --free-stacks.",
            )?;
        }
        Ok(())
    }

    /// "4,096 bytes in 12 frees"
    pub(super) fn calls(&self, Extent { blocks, bytes }: Extent, noun: &str) -> String {
        format!("{} in {}", self.paint(AMOUNT, size(bytes)), count(blocks, noun))
    }

    fn traffic_summary(
        &self,
        process: &ProcessReport,
        traffic: &Traffic,
        noun: &str,
        order: Order,
    ) -> String {
        let sum = format!(
            "{} at {}",
            self.calls(traffic.sum, noun),
            count(traffic.sites.len() as u64, "site")
        );
        let order = match order {
            Order::Count => "by count",
            Order::Bytes => "by bytes",
            Order::Churn => "by churn",
        };
        match process.is_sifted() {
            true => format!("{}; the filter takes {sum}, {order}", self.calls(traffic.whole, noun)),
            false => format!("{sum}, {order}"),
        }
    }

    fn traffic_site(
        &mut self,
        process: &ProcessReport<'r>,
        traffic: &Traffic,
        (rank, each): (u64, &TrafficSite),
        noun: &str,
    ) -> io::Result<()> {
        let (site, [by_count, by_bytes]) = (&each.site, traffic.shares(each.moved).map(percent));
        let churn = each.is_churn().then(|| format!("  {}", self.paint(WARNING, "churn")));
        self.paragraph(format_args!(
            "{rank}. {} ({by_bytes}) in {} ({by_count})  {}{}",
            self.paint(AMOUNT, size(each.moved.bytes)),
            count(each.moved.blocks, noun),
            self.site_name(site.id, site.op),
            churn.unwrap_or_default()
        ))?;
        self.stack_of(process, site.stack, "")?;

        let mut facts = Vec::from_iter((site.made().blocks > 1).then(|| match site.smallest {
            least if least == site.largest => format!("{} each", size(least)),
            least => format!("{} to {} each", size(least), size(site.largest)),
        }));
        facts.extend((site.brief > 0).then(|| {
            format!("{} lived under {} ms", percent(site.brief_share()), Account::BRIEF_MILLIS)
        }));
        facts.push(match each.alive().blocks {
            0 => "none still alive".into(),
            blocks => format!("{} still alive", number(blocks)),
        });
        self.aside(facts.join("; "))
    }

    fn freers(&mut self, process: &ProcessReport<'r>, site: &TrafficSite) -> io::Result<()> {
        let (shown, rest) = site.freers.split_at(site.freers.len().min(self.limit(FREERS)));
        for &(stack, part) in shown {
            let part = self.extent(part);
            writeln!(self.out, "   {part} freed by")?;
            self.stack_of(process, stack, "  ")?;
        }
        if !rest.is_empty() {
            let sum = self.extent(rest.iter().map(|&(_, part)| part).sum());
            let stacks = count(rest.len() as u64, "more stack");
            writeln!(self.out, "   … and {sum} freed by {stacks} (--top 0 shows all)")?;
        }
        match site.unattributed() {
            0 => Ok(()),
            blocks => {
                writeln!(self.out, "   {} freed with no stack recorded", count(blocks, "block"))
            }
        }
    }
}
