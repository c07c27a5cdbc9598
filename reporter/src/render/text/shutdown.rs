//! What a Python program held until its interpreter shut down.

use std::io;

use super::Page;
use crate::analyse::{Hoard, ProcessReport};
use crate::ledger::HEAP;
use crate::render::units::count;
use crate::text::printable;

/// Unless all sites are asked for.
const MOST: usize = 3;

impl<'r> Page<'_, 'r> {
    /// What keeps growing has been shown already.
    pub(super) fn hoards(&mut self, process: &ProcessReport<'r>) -> io::Result<()> {
        let grows = |it: &Hoard| process.growth.findings.iter().any(|one| one.id == it.site.id);
        let all = Vec::from_iter(process.hoards.iter().filter(|it| !grows(it)));
        if all.is_empty() {
            return Ok(());
        }
        let sites = count(all.len() as u64, "site");
        self.paragraph(format_args!("held until Python shut down, and freed only then: {sites}"))?;
        let (shown, rest) = all.split_at(all.len().min(self.limit(self.style.top.min(MOST))));
        for (rank, Hoard { resource, site, held }) in (1..).zip(shown) {
            let kind = if *resource == HEAP {
                String::new()
            } else {
                format!(" ({})", printable(resource))
            };
            let (amount, name) = (self.extent(*held), self.site_name(site.id, site.op));
            self.paragraph(format_args!("{rank}. {amount}{kind}  {name}"))?;
            self.stack_of(process, site.stack, "")?;
        }
        if rest.is_empty() {
            return Ok(());
        }
        let sites = count(rest.len() as u64, "smaller site");
        self.paragraph(format_args!("… and {sites} (--top 0 shows all)"))
    }
}
