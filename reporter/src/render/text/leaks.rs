//! The `leaks` view: what is lost in a line, then each kind of resource with its totals and sites.

use std::io;

use super::Page;
use crate::analyse::{ProcessReport, Report, Sum};
use crate::capture::{Kind, Resource, Scan};
use crate::render::units::{count, error, piece, size};
use crate::text::printable;

impl<'r> Page<'_, 'r> {
    pub(super) fn leaks(
        &mut self,
        report: &Report<'r>,
        process: &ProcessReport<'r>,
    ) -> io::Result<()> {
        let (definite, indirect) = (process.sum(Kind::Definite), process.sum(Kind::Indirect));
        let mut lost = definite;
        lost.sites += indirect.sites;
        (lost.blocks, lost.bytes.0) =
            (lost.blocks + indirect.blocks, lost.bytes.0.saturating_add(indirect.bytes.0));
        let is_all_javas = self.unreleased(process)? && lost.sites == 0 && process.is_scanned();
        let lost = match (&process.process.scan, lost) {
            (Scan::Missing(clause), _) => format!("not known, since {}", printable(clause)),
            (Scan::Done, Sum { sites: 0, .. }) => "nothing".into(),
            (Scan::Done, lost) if indirect.sites == 0 => self.amount(lost.bytes, lost.blocks),
            (Scan::Done, lost) => format!(
                "{} ({} definitely, {} indirectly)",
                self.amount(lost.bytes, lost.blocks),
                size(definite.bytes),
                size(indirect.bytes)
            ),
        };
        // Only heap blocks can be lost.
        if report.query.filter.takes_resource("heap")
            && !is_all_javas
            && !process.process.is_tensors_only
        {
            let scope = if process.is_sifted() { ", of what the filter takes" } else { "" };
            writeln!(self.out, "lost{scope}: {lost}")?;
        }
        for (index, resource) in process.resources_by_interest().into_iter().enumerate() {
            let totals = resource.totals;
            let peak = piece(&resource.name, totals.peak_bytes)
                .map(|_| format!(", peak {}", size(totals.peak_bytes)));
            writeln!(
                self.out,
                "{}{}: {} ({}, {}{}){}",
                if index == 0 { "" } else { "\n" },
                printable(&resource.name),
                self.remainder(process, resource),
                count(totals.allocations, "allocation"),
                count(totals.frees, "free"),
                peak.unwrap_or_default(),
                self.taken(process, resource),
            )?;
            self.sites(report, process, resource)?;
            if resource.hooks.is_none() {
                self.owners_in_short(report, process, resource)?;
            }
        }
        self.counters(process)?;
        self.never_closed(report, process)
    }

    pub(super) fn remainder(&self, process: &ProcessReport, resource: &Resource) -> String {
        match resource.totals.live_blocks {
            0 if resource.totals.allocations == 0 => "no allocations seen".into(),
            0 => "nothing still allocated".into(),
            blocks => {
                let sampling = process.process.sampling_of(&resource.name);
                format!(
                    "{}{} still allocated",
                    self.amount_of(&resource.name, resource.totals.live_bytes, blocks),
                    error(sampling.map(|_| resource.live_error()))
                )
            }
        }
    }

    /// What a filter takes of that, if it chooses among it.
    pub(super) fn taken(&self, process: &ProcessReport, resource: &Resource) -> String {
        match process.alive(resource) {
            _ if !process.is_sifted() || resource.totals.live_blocks == 0 => String::new(),
            none if none.blocks == 0 => "; nothing matches the filter".into(),
            part => format!("; the filter takes {}", self.extent(part)),
        }
    }
}
