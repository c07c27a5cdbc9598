//! The `ops` view: a table of the ops, then what the top ones have left.

use std::io;

use super::views::nothing;
use super::{PLACE, Page};
use crate::analyse::{Extent, NO_OP, Op, ProcessReport, Query, View};
use crate::capture::Resource;
use crate::render::table::{Column, Table};
use crate::render::tensors::attributes;
use crate::render::units::{count, number, percent, size};
use crate::text::printable;

/// Unless all sites are asked for: how many groups stand under an op.
const GROUPS: usize = 2;

impl<'r> Page<'_, 'r> {
    pub(super) fn ops(&mut self, process: &ProcessReport<'r>, query: &Query) -> io::Result<()> {
        let analyse = |resource| process.ops(resource, query);
        self.each_resource(process, View::Ops, analyse, |page, resource, ops| match &ops[..] {
            [] => page.heading(resource, View::Ops, nothing(process, "no allocations seen")),
            [Op { name: None, .. }] if resource.hooks.is_none() => {
                page.heading(resource, View::Ops, "none was made inside an op")
            }
            _ => page.ops_of(process, resource, &ops),
        })
    }

    fn ops_of(
        &mut self,
        process: &ProcessReport<'r>,
        resource: &Resource,
        ops: &[Op],
    ) -> io::Result<()> {
        let made: Extent = ops.iter().map(|op| op.made).sum();
        let alive: Extent = ops.iter().map(|op| op.alive).sum();
        let named = count(ops.iter().filter(|op| op.name.is_some()).count() as u64, "op");
        let (made, left) =
            (number(made.blocks), self.amount_of(&resource.name, alive.bytes, alive.blocks));
        self.heading(
            resource,
            View::Ops,
            format_args!("{made} made, by {named}; {left} still alive"),
        )?;

        let titles = ["made", "freed", "alive", "survive", "bytes made", "bytes alive", "peak"];
        let columns = [Column::Left("op")].into_iter().chain(titles.map(Column::Right));
        let (mut table, (shown, rest)) =
            (Table::new(columns.chain([Column::Left("alive by owner")])), self.top(ops));
        for op in shown {
            let owners = op.owners.iter().filter(|(.., alive)| alive.blocks > 0);
            let owners = owners
                .map(|(owner, _, alive)| format!("{} {}", owner.name(), number(alive.blocks)));
            table.row([
                self.op_name(op.name.unwrap_or(NO_OP)),
                number(op.made.blocks),
                number(op.freed.blocks),
                number(op.alive.blocks),
                percent(op.surviving()),
                size(op.made.bytes),
                size(op.alive.bytes),
                op.peak.map_or("-".into(), size),
                Vec::from_iter(owners).join(", "),
            ]);
        }
        self.table(&table)?;
        if !rest.is_empty() {
            let alive: Extent = rest.iter().map(|op| op.alive).sum();
            let (more, left) = (
                count(rest.len() as u64, "more op"),
                self.amount_of(&resource.name, alive.bytes, alive.blocks),
            );
            writeln!(self.out, "  … and {more}, with {left} alive (--top 0 shows all)")?;
        }
        shown.iter().try_for_each(|op| self.groups(process, resource, op))
    }

    fn groups(
        &mut self,
        process: &ProcessReport<'r>,
        resource: &Resource,
        op: &Op,
    ) -> io::Result<()> {
        // The tensors above have said all that there is to say of their buffers.
        let groups = Vec::from_iter(op.groups.iter().filter(|group| group.site.excuse.is_none()));
        let (shown, rest) = groups.split_at(groups.len().min(self.limit(GROUPS)));
        for group in shown {
            let name = self.paint(PLACE, self.op_name(op.name.unwrap_or(NO_OP)));
            let amount = self.amount_of(&resource.name, group.alive.bytes, group.alive.blocks);
            let detail = group.detail.map(attributes).filter(|detail| !detail.is_empty());
            let detail = detail.map(|it| format!(" of {}", printable(&it))).unwrap_or_default();
            let id = self.site_name(group.site.id, None);
            self.paragraph(format_args!("{name}: {amount}{detail}  {id}"))?;
            self.stack(&Vec::from_iter(process.frames(group.site)), "")?;
            self.samples(&group.samples)?;
        }
        if !rest.is_empty() {
            let alive: Extent = rest.iter().map(|group| group.alive).sum();
            let (amount, more) = (
                self.amount_of(&resource.name, alive.bytes, alive.blocks),
                count(rest.len() as u64, "more group"),
            );
            writeln!(self.out, "   … and {amount} in {more} (--top 0 shows all)")?;
        }
        Ok(())
    }
}
