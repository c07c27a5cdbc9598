//! The `owners` view, and the few lines of it that the report of a JVM or of Python has unasked.

use std::io;

use super::views::nothing;
use super::{FAINT, Page, STRONG};
use crate::analyse::{Extent, Part, ProcessReport, Report, View};
use crate::capture::Resource;
use crate::render::names;
use crate::render::table::Column::{Left, Right};
use crate::render::table::Table;
use crate::render::units::{count, number, size};
use crate::text::printable;

/// How many libraries the short form names, and how many sites the view shows of each.
const LIBRARIES: usize = 3;

impl<'r> Page<'_, 'r> {
    pub(super) fn owners_in_short(
        &mut self,
        report: &Report<'r>,
        process: &ProcessReport<'r>,
        resource: &'r Resource,
    ) -> io::Result<()> {
        if !process.is_managed() || report.query.shows(View::Owners) {
            return Ok(());
        }
        let mut all = report.owners(process, resource);
        all.owners.retain(|part| !part.sites.is_empty());
        all.libraries.retain(|part| !part.sites.is_empty());
        if all.owners.is_empty() {
            return Ok(());
        }
        let hint = self.paint(FAINT, "(--view owners shows more)");
        let name = printable(&resource.name);
        self.paragraph(format_args!("the application's {name}, by owner {hint}:"))?;
        for part in &all.owners {
            let origin = self.origin(process.frames(part.sites[0]));
            let which = if part.sites.len() > 1 { "the largest site is " } else { "from " };
            let amount = self.extent(part.application);
            writeln!(self.out, "  {:6}  {amount}; {which}{}", part.name, printable(&origin))?;
        }
        let mut named = Vec::from_iter(all.libraries.iter().take(LIBRARIES).map(|part| {
            format!("{} {}", names::clip(&printable(&part.name), 60), size(part.application.bytes))
        }));
        let rest = all.libraries.len() - named.len();
        named.extend((rest > 0).then(|| format!("and {} more", number(rest as u64))));
        writeln!(self.out, "  by library: {}", named.join(", "))
    }

    pub(super) fn owners(
        &mut self,
        report: &Report<'r>,
        process: &ProcessReport<'r>,
    ) -> io::Result<()> {
        for resource in process.resources() {
            let all = report.owners(process, resource);
            if all.owners.is_empty() {
                self.heading(resource, View::Owners, nothing(process, "no allocations seen"))?;
                continue;
            }
            let summary = self.remainder(process, resource) + &self.taken(process, resource);
            self.heading(resource, View::Owners, summary)?;
            self.parts("owner", &all.owners)?;
            writeln!(self.out)?;
            let (libraries, rest) = self.top(&all.libraries);
            self.parts("library", libraries)?;
            if !rest.is_empty() {
                let rest = number(rest.len() as u64);
                writeln!(self.out, "  … and {rest} more (--top 0 shows all)")?;
            }
            for part in &all.owners {
                self.sites_of(process, "owner", part, self.style.top)?;
            }
            for part in libraries {
                self.sites_of(process, "library", part, LIBRARIES.min(self.style.top))?;
            }
        }
        Ok(())
    }

    fn parts(&mut self, what: &str, parts: &[Part]) -> io::Result<()> {
        let titles = ["application", "blocks", "lost", "runtime", "suppressed", "allocations"];
        let mut table = Table::new([Left(what)].into_iter().chain(titles.map(Right)));
        let bytes = |part: Extent| if part.blocks == 0 { "-".into() } else { size(part.bytes) };
        let blocks = |part: Extent| if part.blocks == 0 { "-".into() } else { number(part.blocks) };
        for part in parts {
            table.row([
                names::clip(&part.name, 60),
                bytes(part.application),
                blocks(part.application),
                bytes(part.lost),
                bytes(part.runtime),
                bytes(part.suppressed),
                blocks(part.allocated.unwrap_or_default()),
            ]);
        }
        self.table(&table)
    }

    fn sites_of(
        &mut self,
        process: &ProcessReport<'r>,
        what: &str,
        part: &Part<'_, 'r>,
        most: usize,
    ) -> io::Result<()> {
        if part.sites.is_empty() {
            return Ok(());
        }
        let (shown, rest) = part.sites.split_at(part.sites.len().min(self.limit(most)));
        let mut table = Table::new([Left("site"), Right("bytes"), Right("blocks"), Left("from")]);
        for site in shown {
            let mut origin = self.origin(process.frames(site));
            origin.extend(site.op.map(|op| format!(" in op {}", self.op_name(op))));
            origin.extend(site.is_leak().then_some(", lost"));
            table.row([site.id.to_string(), size(site.bytes), number(site.blocks), origin]);
        }
        let title = self.paint(STRONG, format_args!("{what} {}", part.name));
        self.paragraph(format_args!("  {title}:"))?;
        self.table_with_stacks(&table, shown.iter().map(|site| Some(process.frames(site))))?;
        if !rest.is_empty() {
            let rest = count(rest.len() as u64, "smaller site");
            writeln!(self.out, "  … and {rest} (--top 0 shows all)")?;
        }
        Ok(())
    }
}
