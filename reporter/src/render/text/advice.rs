//! The `advice` view.

use std::io;

use super::{Page, STRONG};
use crate::analyse::ProcessReport;
use crate::render::advice::{Words, words};
use crate::render::units::count;
use crate::text::printable;

impl<'r> Page<'_, 'r> {
    pub(super) fn advice(&mut self, process: &ProcessReport<'r>) -> io::Result<()> {
        let (all, title) = (process.advice(), self.paint(STRONG, "advice"));
        if all.is_empty() {
            return self
                .paragraph(format_args!("{title}: none, since nothing here calls for a step"));
        }
        self.paragraph(format_args!(
            "{title}: {}, the most pressing first",
            count(all.len() as u64, "step")
        ))?;
        let (shown, rest) = self.top(&all);
        for (rank, advice) in (1..).zip(shown) {
            let Words { step, evidence } = words(process, advice);
            let step = self.paint(STRONG, step);
            self.paragraph(format_args!("{rank}. {step}"))?;
            writeln!(self.out, "   why:   {}", printable(&evidence))?;
            if let Some(subject) = &advice.subject {
                let origin = self.origin(subject.frames.iter().copied());
                let (resource, name) =
                    (printable(subject.resource), self.site_name(subject.id, subject.op));
                writeln!(self.out, "   where: {}  {resource}  {name}", printable(&origin))?;
                if self.style.full_stacks {
                    self.stack(&subject.frames, "  ")?;
                }
            }
        }
        if rest.is_empty() {
            return Ok(());
        }
        self.paragraph(format_args!(
            "… and {} (--top 0 shows all)",
            count(rest.len() as u64, "more step")
        ))
    }
}
