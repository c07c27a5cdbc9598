//! What the views of time share: their headings, their ranked sites, and the other processes.

use std::fmt::Display;
use std::io;

use super::{FAINT, PLACE, Page, STRONG};
use crate::analyse::{
    Busiest, Crowd, Extent, Frame, ProcessReport, SiteId, View, managed_caller, telling,
};
use crate::capture::{Resource, Stack};
use crate::render::names;
use crate::render::units::size;
use crate::text::printable;

/// The most characters of an op's name, unless full names are asked for.
const LONG_OP: usize = 40;

impl<'r> Page<'_, 'r> {
    /// Shows each kind of resource that `analyse` has an answer for. It has none without a past.
    pub(super) fn each_resource<T>(
        &mut self,
        process: &ProcessReport<'r>,
        view: View,
        analyse: impl Fn(&'r Resource) -> Option<T>,
        mut show: impl FnMut(&mut Self, &'r Resource, T) -> io::Result<()>,
    ) -> io::Result<()> {
        process.resources_by_interest().into_iter().try_for_each(|resource| {
            match analyse(resource) {
                Some(answer) => show(self, resource, answer),
                None => self.heading(
                    resource,
                    view,
                    "not in this capture, which an older dripline made; run the program again",
                ),
            }
        })?;
        if process.process.is_folded {
            self.paragraph("The run had so many sites that this process's lesser ones are added up as [truncated].")?;
        }
        Ok(())
    }

    pub(super) fn heading(
        &mut self,
        resource: &Resource,
        view: View,
        summary: impl Display,
    ) -> io::Result<()> {
        let title = self.paint(STRONG, format_args!("{} {}", resource.name, view.name()));
        self.paragraph(format_args!("{title}: {summary}"))
    }

    /// The items that there is room for, and the rest.
    pub(super) fn top<'i, T>(&self, items: &'i [T]) -> (&'i [T], &'i [T]) {
        items.split_at(items.len().min(self.limit(self.style.top)))
    }

    pub(super) fn extent(&self, extent: Extent) -> String {
        self.amount(extent.bytes, extent.blocks)
    }

    pub(super) fn op_name(&self, op: &str) -> String {
        names::clip(&printable(op), if self.style.full_stacks { usize::MAX } else { LONG_OP })
    }

    /// "op checkout  site 7f3a9c01d2e4b6a8"
    pub(super) fn site_name(&self, id: SiteId, op: Option<&str>) -> String {
        let op = op.map(|op| format!("op {}  ", self.paint(PLACE, self.op_name(op))));
        format!("{}{}", op.unwrap_or_default(), self.paint(FAINT, format_args!("site {id}")))
    }

    pub(super) fn stack_of(
        &mut self,
        process: &ProcessReport<'r>,
        stack: Stack,
        indent: &str,
    ) -> io::Result<()> {
        self.stack(&Vec::from_iter(process.frames_of(stack)), indent)
    }

    /// A stack in a table's cell: its innermost frame of the program's own, or else its innermost.
    pub(super) fn origin(&mut self, frames: impl Iterator<Item = Frame<'r>>) -> String {
        let frames = Vec::from_iter(frames);
        let makers = telling(&frames).into_iter().chain(managed_caller(&frames));
        Vec::from_iter(makers.map(|frame| self.maker(frame))).join(" under ")
    }

    pub(super) fn crowds(&mut self, busiest: &Busiest) -> io::Result<()> {
        if busiest.rest.is_empty() {
            return Ok(());
        }
        self.paragraph("Other processes (--top 0 or --process shows them):")?;
        self.list(&busiest.rest, "line", |page, crowd| {
            let Crowd { first, processes, resource, weight } = *crowd;
            let bytes = size(weight.bytes);
            let what = match busiest.view {
                View::Ages | View::Owners => format!("{} alive", page.extent(weight)),
                View::Peak if processes == 1 => format!("{bytes} at its peak"),
                View::Peak => format!("{bytes} at their peaks, added up"),
                View::Frees => page.calls(weight, "free"),
                _ => page.calls(weight, "allocation"),
            };
            format!("{}: {what} ({})", page.who(first, processes), printable(resource))
        })
    }
}

/// What stands for a view that has nothing to show.
pub(super) fn nothing(process: &ProcessReport, otherwise: &'static str) -> &'static str {
    if process.is_sifted() { "nothing matches the filter" } else { otherwise }
}
