//! The list of snapshots, and the diff between two moments.

use std::io;

use super::{AMOUNT, FAINT, FULL_PROCESSES, Page, STRONG};
use crate::analyse::{Change, Diff, NO_OP, ProcessDiff, ProcessReport, Report, ResourceDiff};
use crate::capture::{Amount, Kind};
use crate::render::names;
use crate::render::table::Column::{Left, Right};
use crate::render::table::Table;
use crate::render::units::{count, duration, number, signed_size, size};
use crate::text::printable;

/// The most of a name that a table shows.
const NAME: usize = 40;

impl<'r> Page<'_, 'r> {
    pub(super) fn snapshots(&mut self, report: &Report<'r>) -> io::Result<()> {
        let marked = Vec::from_iter(report.lasting().filter(|it| !it.process.snapshots.is_empty()));
        if marked.is_empty() {
            self.paragraph(
                "dripline: no snapshots; dripline_snapshot() and --snapshot-every take them",
            )?;
        }
        marked.into_iter().try_for_each(|process| self.snapshots_of(process))?;
        self.paragraph("`dripline diff` takes a name or a number, and also start, peak and end.")
    }

    fn snapshots_of(&mut self, report: &ProcessReport<'r>) -> io::Result<()> {
        let all = report.snapshots();
        let taken = all.last().map_or(0, |last| last.snapshot.number);
        let rest = match taken.saturating_sub(all.len() as u64) {
            0 => String::new(),
            gone => format!("; {} more were cleared or thinned out", number(gone)),
        };
        let (title, kept) = (self.title(report.process), count(all.len() as u64, "snapshot"));
        self.paragraph(format_args!("dripline: {title} has {kept}{rest}"))?;
        let kinds = all.iter().take(1).flat_map(|first| &first.alive);
        let kinds = kinds.flat_map(|&(name, _)| [Right(name), Right("blocks")]);
        let mut table =
            Table::new([Right("number"), Left("name"), Right("at")].into_iter().chain(kinds));
        for marked in &all {
            let snapshot = marked.snapshot;
            let name = snapshot.name.as_deref().map(|name| names::clip(name, NAME));
            let name = name.unwrap_or(if snapshot.is_periodic { "(periodic)" } else { "" }.into());
            let alive = marked.alive.iter().flat_map(|&(_, alive)| cells(alive));
            table.row(
                [snapshot.number.to_string(), name, duration(marked.seconds)]
                    .into_iter()
                    .chain(alive),
            );
        }
        self.table(&table)
    }

    pub(super) fn diff(&mut self, diff: &Diff<'_, 'r>) -> io::Result<()> {
        let (full, rest) =
            diff.processes.split_at(diff.processes.len().min(self.limit(FULL_PROCESSES)));
        full.iter().try_for_each(|process| self.process_diff(process, &diff.names))?;
        if !rest.is_empty() {
            self.paragraph("Other processes (--top 0 shows their sites):")?;
        }
        self.list(rest, "process", |page, each| {
            let first = each.resources.first().map(|first| first.total).unwrap_or_default();
            format!("{}: {}", page.title(each.report.process), page.change(first))
        })
    }

    fn process_diff(&mut self, diff: &ProcessDiff<'_, 'r>, names: &[String; 2]) -> io::Result<()> {
        let [from, to] = names.each_ref().map(|name| self.paint(STRONG, names::clip(name, NAME)));
        let title = self.title(diff.report.process);
        self.paragraph(format_args!("dripline: {title}, from {from} to {to}"))?;
        for (index, resource) in diff.resources.iter().enumerate() {
            if index > 0 && resource.sites.is_empty() {
                continue;
            }
            let [from, to] = resource.seconds.map(duration);
            writeln!(
                self.out,
                "{}{}, {from} {} {to}: {}",
                if index == 0 { "" } else { "\n" },
                printable(resource.name),
                if resource.is_backwards { "back to" } else { "to" },
                self.change(resource.total)
            )?;
            self.ops_diff(resource)?;
            self.sites_diff(diff.report, resource)?;
        }
        Ok(())
    }

    /// "+96 bytes (128 bytes in 4 blocks added, 32 bytes in 1 block removed)"
    fn change(&self, change: Change) -> String {
        let part = |(amount, what): (Amount, &str)| {
            let (bytes, blocks) = (size(amount.size()), count(amount.count(), "block"));
            (!amount.is_empty()).then(|| format!("{bytes} in {blocks} {what}"))
        };
        let parts = [(change.added, "added"), (change.removed, "removed")];
        let net = self.paint(AMOUNT, signed_size(change.net().bytes));
        match &Vec::from_iter(parts.into_iter().filter_map(part))[..] {
            [] => "nothing added or removed".into(),
            [_] if change.removed.is_empty() => {
                format!("{net} in {}", count(change.added.count(), "new block"))
            }
            [_] => format!("{net} in {} removed", count(change.removed.count(), "block")),
            both => format!("{net} ({})", both.join(", ")),
        }
    }

    fn ops_diff(&mut self, resource: &ResourceDiff) -> io::Result<()> {
        if resource.ops.iter().all(|&(op, _)| op == NO_OP) {
            return Ok(());
        }
        let titles = ["net", "added", "blocks", "removed", "blocks"].map(Right);
        let mut table = Table::new([Left("op")].into_iter().chain(titles));
        let (shown, rest) = self.top(&resource.ops);
        let mut others = Change::default();
        rest.iter().for_each(|&(_, change)| others += change);
        let others = (!rest.is_empty()).then(|| (count(rest.len() as u64, "more op"), others));
        let shown = shown.iter().map(|&(op, change)| (self.op_name(op), change));
        for (op, change) in shown.chain(others) {
            let amounts = [change.added, change.removed].into_iter().flat_map(cells);
            table.row([op, signed_size(change.net().bytes)].into_iter().chain(amounts));
        }
        writeln!(self.out)?;
        self.table(&table)
    }

    fn sites_diff(&mut self, report: &ProcessReport<'r>, diff: &ResourceDiff) -> io::Result<()> {
        let (shown, rest) = self.top(&diff.sites);
        for (rank, site) in (1..).zip(shown) {
            let fate = match site.kind {
                _ if site.is_suppressed => "  suppressed".into(),
                Kind::Unscanned => String::new(),
                kind => format!("  {} at the end", kind.phrase()),
            };
            let label = self.site_name(site.id, site.op) + &self.paint(FAINT, fate);
            let change = self.change(site.change);
            self.paragraph(format_args!("{rank}. {change}  {label}"))?;
            self.stack_of(report, site.stack, "")?;
        }
        if rest.is_empty() {
            return Ok(());
        }
        let mut others = Change::default();
        rest.iter().for_each(|site| others += site.change);
        let (change, sites) = (self.change(others), count(rest.len() as u64, "more site"));
        self.paragraph(format_args!("… and {change} at {sites} (--top 0 shows all)"))
    }
}

fn cells(amount: Amount) -> [String; 2] {
    [size(amount.size()), number(amount.count())]
}
