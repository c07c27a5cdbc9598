//! The sites of one kind of resource: each with its stack, and with what holds it or what it holds.

use std::io;

use super::{FAINT, Page, WARNING};
use crate::analyse::{
    Custody, Excuse, Focus, Fold, Frame, Link, ProcessReport, Report, Sample, Site, Standing, Sum,
};
use crate::capture::{Kind, Resource};
use crate::ledger::HEAP;
use crate::render::describe::{advice, grew};
use crate::render::tensors::attributes;
use crate::render::units::{count, duration, error, number, percent, size};
use crate::render::{chain, names};
use crate::suppress::ready_rule;
use crate::text::printable;

/// Unless all sites are asked for: how many indirect ones stand under a definite one.
const HELD: usize = 3;
/// And how many shapes under a site of tensors.
const DETAILS: usize = 3;

/// As it follows an amount.
fn excuse_phrase(excuse: Excuse) -> &'static str {
    match excuse {
        Excuse::OfTensors => "of live tensors",
        Excuse::NotOwned => "with borrowed, constant or workspace memory",
        Excuse::Workspace | Excuse::OfWorkspaces => "of workspaces",
        Excuse::Cache => "in PyTorch's cache",
    }
}

impl<'r> Page<'_, 'r> {
    pub(super) fn sites(
        &mut self,
        report: &Report<'r>,
        process: &ProcessReport<'r>,
        resource: &Resource,
    ) -> io::Result<()> {
        let (top, has_reachable) = (self.style.top, self.style.show_reachable);
        let focus = Focus { most: self.limit(top), has_reachable, has_accepted: top == 0 };
        let outline = report.outline(process, &resource.name, focus);
        for (rank, (site, held)) in (1..).zip(&outline.shown) {
            let share =
                (resource.totals.live_bytes.0 > 0).then(|| format!("({})", percent(site.share)));
            let headline =
                self.headline(report, site, &share.unwrap_or_default(), site.bytes, site.blocks);
            self.paragraph(format_args!("{rank}. {headline}"))?;
            self.site(process, site)?;
            self.held(report, process, held)?;
        }
        if outline.cut.sites > 0 {
            let rest = self.sum_of(&resource.name, outline.cut, "", "smaller site");
            self.paragraph(format_args!("… and {rest} (--top 0 shows all)"))?;
        }
        // The line of its totals has said as much.
        let folded = outline.folded.iter().filter(|(fold, _)| *fold != Fold::Kind(Kind::Unscanned));
        for (index, &(fold, sum)) in folded.enumerate() {
            let (what, flag) = match fold {
                Fold::Kind(Kind::Reachable) => (Kind::Reachable.phrase(), "--show-reachable"),
                Fold::Kind(kind) => (kind.phrase(), "--top 0"),
                Fold::Excused(excuse) => (excuse_phrase(excuse), "--top 0"),
                Fold::Known => ("in the baseline", "--top 0"),
                Fold::Runtime(name) => (name, "--top 0"),
                Fold::Suppressed => ("suppressed", "--top 0"),
            };
            let gap = if index == 0 && !outline.shown.is_empty() { "\n" } else { "" };
            let (sum, hint) = (
                self.sum_of(&resource.name, sum, what, "site"),
                self.paint(FAINT, format_args!("({flag} shows them)")),
            );
            writeln!(self.out, "{gap}{sum} {hint}")?;
        }
        Ok(())
    }

    pub(super) fn sum(&self, sum: Sum, what: &str, noun: &str) -> String {
        self.sum_of(HEAP, sum, what, noun)
    }

    fn sum_of(&self, resource: &str, sum: Sum, what: &str, noun: &str) -> String {
        let amount = self.amount_of(resource, sum.bytes, sum.blocks);
        format!("{} at {}", format!("{amount} {what}").trim_end(), count(sum.sites, noun))
    }

    pub(super) fn headline(
        &self,
        report: &Report,
        site: &Site,
        share: &str,
        bytes: wire::Bytes,
        blocks: u64,
    ) -> String {
        let kind = if site.kind == Kind::Unscanned { "" } else { site.kind.phrase() };
        let remark = match (site.suppressed_by, site.standing) {
            (Some(rule), _) => {
                self.paint(FAINT, format_args!("suppressed: {}", report.rules[rule].name))
            }
            (_, Standing::Grown(Some(growth))) => self.paint(WARNING, grew(growth)),
            (_, Standing::Known) => self.paint(FAINT, "in the baseline"),
            (_, Standing::Tolerated) => self.paint(FAINT, "within the thresholds"),
            _ => String::new(),
        };
        let amount = self.amount_of(site.resource, bytes, blocks) + &error(site.error);
        let what = Vec::from_iter(
            [amount.as_str(), kind, share].into_iter().filter(|part| !part.is_empty()),
        );
        let id = self.site_name(site.id, site.op);
        format!("{}  {id}  {remark}", what.join(" ")).trim_end().into()
    }

    pub(super) fn site(&mut self, process: &ProcessReport<'r>, site: &Site) -> io::Result<()> {
        let frames = Vec::from_iter(process.frames(site));
        self.details(site)?;
        self.stack(&frames, "")?;
        if site.custody == Some(Custody::Kept) {
            self.aside(
                "a native library or a pool keeps these: a cache, or what was not given back",
            )?;
        }
        if let Some(chain) = process.chain(site).filter(|_| !site.hangs_on_java()) {
            let chain = chain::words(&chain, site.kind, |frame| self.maker(frame));
            writeln!(self.out, "     {}", printable(&chain))?;
        }
        self.samples(&site.samples)?;
        if site.standing.fails() {
            self.advise(&ready_rule(&format!("site {}", site.id), &frames, site.kind))?;
        }
        Ok(())
    }

    fn details(&mut self, site: &Site) -> io::Result<()> {
        let mut details = indexmap::IndexMap::<_, u64>::new();
        site.details
            .iter()
            .for_each(|(it, part)| *details.entry(attributes(it)).or_default() += part.blocks);
        let details = Vec::from_iter(details.into_iter().filter(|(words, _)| !words.is_empty()));
        let (shown, rest) = details.split_at(details.len().min(self.limit(DETAILS)));
        for (words, blocks) in shown {
            writeln!(self.out, "   {} × {}", number(*blocks), printable(words))?;
        }
        match rest.iter().map(|(_, blocks)| blocks).sum() {
            0 => Ok(()),
            blocks => writeln!(self.out, "   … and {} of other shapes", number(blocks)),
        }
    }

    pub(super) fn samples(&mut self, samples: &[Sample]) -> io::Result<()> {
        samples.iter().enumerate().try_for_each(|(index, sample)| {
            let head = if index == 0 { "oldest:" } else { "" };
            let (bytes, age) = (size(sample.bytes), duration(sample.age_seconds));
            self.aside(format_args!("{head:7} {bytes} at {:#x}, {age} old", sample.address.0))
        })
    }

    pub(super) fn advise(&mut self, rule: &str) -> io::Result<()> {
        advice(rule).try_for_each(|line| self.aside(line))
    }

    pub(super) fn aside(&mut self, text: impl std::fmt::Display) -> io::Result<()> {
        let line = self.paint(FAINT, text);
        writeln!(self.out, "     {line}")
    }

    fn held(
        &mut self,
        report: &Report,
        process: &ProcessReport<'r>,
        held: &[Link],
    ) -> io::Result<()> {
        let (shown, rest) = held.split_at(held.len().min(self.limit(HELD)));
        for link in shown {
            let site = &process.sites[link.site];
            let headline = self.headline(report, site, "", link.bytes, link.blocks);
            writeln!(self.out, "   holds {headline}")?;
            self.stack(&Vec::from_iter(process.frames(site)), "  ")?;
        }
        if !rest.is_empty() {
            let rest = self.sum(
                Sum::of_links(rest),
                process.sites[rest[0].site].kind.phrase(),
                "smaller site",
            );
            writeln!(self.out, "   … and holds {rest} (--top 0 shows all)")?;
        }
        Ok(())
    }

    pub(super) fn maker(&mut self, frame: &Frame<'r>) -> String {
        let name = names::function(&frame.label.to_string());
        match self.place(frame).as_str() {
            "" => name,
            place => format!("{name} ({place})"),
        }
    }
}
