//! What a report adds for Java code: what it has not released, and what it never closed.

use std::io;

use wire::Language;

use super::{FAINT, Page};
use crate::analyse::{Custody, ProcessReport, Report, Site, Standing, Sum, View};
use crate::capture::Kind;
use crate::ledger::{HEAP, TENSOR};
use crate::render::describe::peak;
use crate::render::units::of_kind;

/// Unless all sites are asked for: how many of those that fail no gate are shown.
const NEVER_CLOSED: usize = 3;

impl<'r> Page<'_, 'r> {
    /// Returns whether a JVM has any.
    pub(super) fn unreleased(&mut self, process: &ProcessReport<'r>) -> io::Result<bool> {
        let sum = process.sum(Kind::Unreleased);
        if sum.sites > 0 || process.process.is_garbage_collected {
            let mut sites = process
                .sites
                .iter()
                .filter(|it| it.kind == Kind::Unreleased && it.suppressed_by.is_none());
            // What hooks follow is not added to anything else.
            let hooked = Vec::from_iter(
                process.resources().filter(|it| it.hooks.is_some()).map(|it| &*it.name),
            );
            let amounts = hooked.iter().chain([&HEAP]).filter_map(|&name| {
                let is_of = |site: &&Site| {
                    site.resource == name || (name == HEAP && !hooked.contains(&site.resource))
                };
                let sum = Some(Sum::of(sites.clone().filter(is_of))).filter(|sum| sum.sites > 0)?;
                Some(of_kind(self.amount_of(name, sum.bytes, sum.blocks), name))
            });
            let amount =
                if sum.sites == 0 { "nothing".into() } else { Vec::from_iter(amounts).join(", ") };
            let by =
                if sites.all(|site| site.owner == Language::Java) { " by Java code" } else { "" };
            writeln!(self.out, "not released{by}: {amount}")?;
        }
        Ok(sum.sites > 0 && process.process.is_garbage_collected)
    }

    pub(super) fn never_closed(
        &mut self,
        report: &Report<'r>,
        process: &ProcessReport<'r>,
    ) -> io::Result<()> {
        let is_open = |site: &&Site| {
            self.style.top == 0
                || (site.suppressed_by.is_none() && site.standing != Standing::Known)
        };
        let mut sites = Vec::from_iter(process.never_closed.iter().filter(is_open));
        if sites.is_empty() {
            return Ok(());
        }
        let all = self.sum(Sum::of(sites.iter().copied()), "", "site");
        self.paragraph(format_args!(
            "never closed, and freed only by a cleaner or finalizer: {all}"
        ))?;
        sites.sort_by_key(|site| !site.standing.fails());
        let failing = sites.iter().filter(|site| site.standing.fails()).count();
        let most = self.limit(self.style.top.min(failing.max(NEVER_CLOSED)));
        let rest = Sum::of(sites.drain(most.min(sites.len())..));
        for (rank, site) in (1..).zip(sites) {
            let peak = format!("({})", peak(site).unwrap_or_default());
            let headline = self.headline(report, site, &peak, site.bytes, site.blocks);
            self.paragraph(format_args!("{rank}. {headline}"))?;
            self.site(process, site)?;
            if site.custody == Some(Custody::Cleaner) && site.resource == TENSOR {
                self.aside(
                    "ND4J makes it for itself, so it fails no gate; a workspace lowers the peak",
                )?;
            } else if site.custody == Some(Custody::Cleaner) {
                self.aside("it has no close(), so it fails no gate; reuse it to lower the peak")?;
            }
        }
        if rest.sites > 0 {
            let rest = self.sum(rest, "", "more site");
            self.paragraph(format_args!("… and {rest} (--top 0 shows all)"))?;
        }
        Ok(())
    }

    pub(super) fn undecided(&mut self, report: &Report) -> io::Result<()> {
        let sum = report.undecided();
        if sum.sites == 0 || !report.query.shows(View::Leaks) {
            return Ok(());
        }
        self.paragraph(format_args!("Java code still holds {}.", self.sum(sum, "", "site")))?;
        let advice = self.paint(
            FAINT,
            "Reachability cannot judge these, since a dead Java object keeps its pointers. --collect-garbage can.",
        );
        writeln!(self.out, "{advice}")
    }
}
