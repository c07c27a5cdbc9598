//! The `peak` view: when the live bytes were highest, and the sites that held them.

use std::io;

use super::views::nothing;
use super::{AMOUNT, Page};
use crate::analyse::{Peak, PeakSite, ProcessReport, View};
use crate::capture::Resource;
use crate::render::units::{count, duration, percent, size};

impl<'r> Page<'_, 'r> {
    pub(super) fn peak(&mut self, process: &ProcessReport<'r>) -> io::Result<()> {
        let analyse = |resource| process.peak(resource);
        self.each_resource(process, View::Peak, analyse, |page, resource, peak| {
            page.heading(resource, View::Peak, page.peak_summary(process, resource, &peak))?;
            let (shown, rest) = page.top(&peak.sites);
            (1..).zip(shown).try_for_each(|(rank, site)| page.peak_site(process, rank, site))?;
            if rest.is_empty() {
                return Ok(());
            }
            let sum = page.extent(rest.iter().map(|site| site.alive).sum());
            let sites = count(rest.len() as u64, "smaller site");
            page.paragraph(format_args!("… and {sum} at {sites} (--top 0 shows all)"))
        })
    }

    fn peak_summary(&self, process: &ProcessReport, resource: &Resource, peak: &Peak) -> String {
        if resource.totals.allocations == 0 {
            return "no allocations seen".into();
        }
        let (when, sites) = (duration(peak.at_seconds), count(peak.sites.len() as u64, "site"));
        let (whole, alive) =
            (self.paint(AMOUNT, size(resource.totals.peak_bytes)), self.extent(peak.alive));
        match (peak.sites.is_empty(), process.is_sifted()) {
            (true, _) => {
                format!("{whole} after {when}; {}", nothing(process, "nothing had a size"))
            }
            (_, true) => {
                let share = percent(peak.share);
                format!("{whole} after {when}; the filter takes {alive} ({share}) at {sites}")
            }
            _ => format!("{alive} at {sites}, after {when}"),
        }
    }

    fn peak_site(
        &mut self,
        process: &ProcessReport<'r>,
        rank: u64,
        peak: &PeakSite,
    ) -> io::Result<()> {
        let PeakSite { site, alive, share, kept } = peak;
        let (amount, name) = (self.extent(*alive), self.site_name(site.id, site.op));
        self.paragraph(format_args!("{rank}. {amount} ({})  {name}", percent(*share)))?;
        self.stack_of(process, site.stack, "")?;
        match kept.blocks {
            0 => self.aside("freed later"),
            _ if kept == alive => self.aside("still alive at the end"),
            blocks => self.aside(format_args!(
                "{} in {} still alive at the end",
                size(kept.bytes),
                count(blocks, "block")
            )),
        }
    }
}
