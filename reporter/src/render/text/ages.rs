//! The `ages` view: the live resources by age, then by op, owner and site, then the oldest.

use std::io;

use indexmap::IndexMap;

use super::Page;
use crate::analyse::{Ages, Extent, ProcessReport, Query, Spread, View};
use crate::capture::Kind;
use crate::render::table::Column::{Left, Right};
use crate::render::table::Table;
use crate::render::units::{age_name, count, duration, number, percent, size};

/// The ages that any resource has, each with its index and name.
struct Columns(Vec<(usize, String)>);

impl Columns {
    fn table(&self, first: &str, last: &[&str]) -> Table {
        let ages = self.0.iter().map(|(_, name)| Right(name));
        let columns = [Left(first), Right("blocks"), Right("bytes")].into_iter().chain(ages);
        Table::new(columns.chain(last.iter().copied().map(Left)))
    }

    fn cells(&self, name: String, spread: &Spread) -> Vec<String> {
        let Extent { blocks, bytes } = spread.total();
        let ages = self.0.iter().map(|&(age, _)| spread.0[age]);
        let ages = ages.map(|part| if part.blocks == 0 { "-".into() } else { size(part.bytes) });
        [name, number(blocks), size(bytes)].into_iter().chain(ages).collect()
    }
}

impl<'r> Page<'_, 'r> {
    pub(super) fn ages(&mut self, process: &ProcessReport<'r>, query: &Query) -> io::Result<()> {
        for resource in process.resources() {
            let ages = process.ages(resource, query);
            let summary = self.remainder(process, resource) + &self.taken(process, resource);
            self.heading(resource, View::Ages, summary)?;
            if ages.sites.is_empty() {
                continue;
            }
            let names = (0..=query.ages.len()).map(|age| (age, age_name(&query.ages, age)));
            let mut table =
                Table::new([Left("age"), Right("blocks"), Right("bytes"), Right("share")]);
            let mut columns = Columns(Vec::new());
            for ((age, name), part) in names.zip(&ages.all.0) {
                let share =
                    if part.blocks == 0 { "-".into() } else { percent(ages.all.share(age)) };
                table.row([name.clone(), number(part.blocks), size(part.bytes), share]);
                columns.0.extend((part.blocks > 0).then_some((age, name)));
            }
            self.table(&table)?;
            self.ages_by("op", &ages.ops, &columns)?;
            self.ages_by("owner", &ages.owners, &columns)?;
            self.ages_by_site(process, &ages, &columns)?;
            self.oldest(process, &ages)?;
        }
        Ok(())
    }

    fn ages_by(
        &mut self,
        what: &str,
        rows: &[(&str, Spread)],
        columns: &Columns,
    ) -> io::Result<()> {
        let (mut table, (shown, rest)) = (columns.table(what, &[]), self.top(rows));
        for (name, spread) in shown {
            table.row(columns.cells(self.op_name(name), spread));
        }
        writeln!(self.out)?;
        self.table(&table)?;
        self.cut_rows(rest, what)
    }

    fn ages_by_site(
        &mut self,
        process: &ProcessReport<'r>,
        ages: &Ages<'_, 'r>,
        columns: &Columns,
    ) -> io::Result<()> {
        let (mut table, (shown, rest)) = (columns.table("site", &["from"]), self.top(&ages.sites));
        for (site, spread) in shown {
            let mut origin = self.origin(process.frames(site));
            origin.extend(site.op.map(|op| format!(" in op {}", self.op_name(op))));
            origin.extend(site.is_leak().then_some(", lost"));
            table.row([columns.cells(site.id.to_string(), spread), vec![origin]].concat());
        }
        writeln!(self.out)?;
        self.table_with_stacks(&table, shown.iter().map(|(site, _)| Some(process.frames(site))))?;
        self.cut_rows(rest, "site")
    }

    fn cut_rows<T>(&mut self, rest: &[(T, Spread)], noun: &str) -> io::Result<()> {
        if rest.is_empty() {
            return Ok(());
        }
        let sum = self.extent(rest.iter().map(|(_, spread)| spread.total()).sum());
        let rows = count(rest.len() as u64, &format!("smaller {noun}"));
        writeln!(self.out, "  … and {sum} of {rows} (--top 0 shows all)")
    }

    /// Those of one site share its stack.
    fn oldest(&mut self, process: &ProcessReport<'r>, ages: &Ages<'_, 'r>) -> io::Result<()> {
        let mut sites = IndexMap::new();
        for (site, sample) in &ages.oldest {
            sites.entry(site.id).or_insert((*site, Vec::new())).1.push(sample);
        }
        for (site, samples) in sites.into_values() {
            let kind = match site.kind {
                _ if site.suppressed_by.is_some() => ", suppressed".into(),
                Kind::Unscanned => String::new(),
                kind => format!(", {}", kind.phrase()),
            };
            let (age, name) = (duration(samples[0].age_seconds), self.site_name(site.id, site.op));
            self.paragraph(format_args!("  Among the oldest: {age} old{kind}  {name}"))?;
            self.stack(&Vec::from_iter(process.frames(site)), "")?;
            for sample in samples {
                let (bytes, age) = (size(sample.bytes), duration(sample.age_seconds));
                let (address, thread) = (sample.address.0, sample.thread);
                self.aside(format_args!(
                    "{bytes} at {address:#x}, {age} old, from thread {thread}"
                ))?;
            }
        }
        Ok(())
    }
}
