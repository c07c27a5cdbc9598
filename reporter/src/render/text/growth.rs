//! The sites that keep growing.

use std::io;

use super::{AMOUNT, FAINT, Page};
use crate::analyse::{Finding, ProcessReport, Report};
use crate::render::growth::{doubts, evidence, rate, suppression, weight};
use crate::render::units::{count, duration};

impl<'r> Page<'_, 'r> {
    /// The view, which also says that there is none.
    pub(super) fn growth(
        &mut self,
        report: &Report<'r>,
        process: &ProcessReport<'r>,
    ) -> io::Result<()> {
        let trends = &process.growth;
        if let Some(why) = trends.unjudged {
            return self.paragraph(format_args!("growth: not known, since {why}"));
        }
        let found = match trends.open().count() as u64 {
            0 => "no site keeps growing".into(),
            1 => "1 site keeps growing".into(),
            sites => format!("{} keep growing", count(sites, "site")),
        };
        match report.query.warm_up {
            0.0 => self.paragraph(format_args!("growth: {found}"))?,
            time => {
                self.paragraph(format_args!("growth: {found} after the first {}", duration(time)))?
            }
        }
        let suppressed = trends.findings.iter().filter(|it| it.suppressed_by.is_some());
        let suppressed = Vec::from_iter(suppressed);
        let mut shown = Vec::from_iter(trends.open());
        shown.extend(suppressed.iter().filter(|_| self.style.top == 0));
        let (mut rank, mut cut) = (0, 0);
        for kind in shown.chunk_by(|one, other| one.resource == other.resource) {
            let most = kind.len().min(self.limit(self.style.top));
            cut += (kind.len() - most) as u64;
            for finding in &kind[..most] {
                rank += 1;
                self.finding(report, finding, rank)?;
            }
        }
        if cut > 0 {
            self.paragraph(format_args!(
                "… and {} (--top 0 shows all)",
                count(cut, "slower site")
            ))?;
        }
        if !suppressed.is_empty() && self.style.top != 0 {
            let sites = count(suppressed.len() as u64, "site");
            let gap = if shown.is_empty() { "" } else { "\n" };
            let hint = self.paint(FAINT, "(--top 0 shows them)");
            writeln!(self.out, "{gap}growth suppressed at {sites} {hint}")?;
        }
        Ok(())
    }

    fn finding(&mut self, report: &Report, finding: &Finding<'r>, rank: usize) -> io::Result<()> {
        let rule =
            finding.suppressed_by.map(|rule| format!("  suppressed: {}", report.rules[rule].name));
        let label =
            self.paint(FAINT, format_args!("site {}{}", finding.id, rule.unwrap_or_default()));
        let rate = self.paint(AMOUNT, rate(finding.bytes_per_second));
        self.paragraph(format_args!("{rank}. grows by {rate} {}  {label}", weight(finding)))?;
        evidence(finding).iter().try_for_each(|line| writeln!(self.out, "     {line}"))?;
        self.stack(&finding.frames, "")?;
        doubts(finding).into_iter().try_for_each(|line| self.aside(line))?;
        if finding.standing.fails() {
            self.advise(&suppression(finding))?;
        }
        Ok(())
    }
}
