//! A leak in plain words, for the formats that CI reads. No line holds a control character.

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};

use hashbrown::HashMap;
use wire::{Bytes, Language};

use super::suite::{Growing, Leak, Misused, Suite};
use super::units::{count, number, of_kind, piece, size};
use super::{Style, growth, incidents, names};
use crate::analyse::{
    Finding, Frame, Growth, Label, Line, ProcessReport, Report, Site, Standing, brief,
    managed_caller, telling,
};
use crate::ledger::{HEAP, MAPPING};
use crate::repository;
use crate::suppress::ready_rule;
use crate::text::{command_line, file_name, printable};

/// The most indirect sites under one holder, unless all sites are asked for.
const MOST_HELD: usize = 5;

pub(super) struct Describer<'r, 'a> {
    report: &'r Report<'a>,
    style: &'r Style,
    /// What paths are relative to.
    pub(super) root: Option<PathBuf>,
    paths: RefCell<HashMap<&'a str, PathBuf>>,
    sources: OnceCell<repository::Sources>,
}

pub(super) fn amount(bytes: Bytes, blocks: u64) -> String {
    format!("{} in {}", size(bytes), count(blocks, "block"))
}

/// "4 KiB in 2 tensors", or "3 handles of file".
fn amount_of(resource: &str, bytes: Bytes, blocks: u64) -> String {
    let amount = match piece(resource, bytes) {
        Some(noun) => format!("{} in {}", size(bytes), count(blocks, noun)),
        None => count(blocks, "handle"),
    };
    of_kind(amount, resource)
}

/// For a list of several kinds, where "blocks" alone could be the heap's or mappings.
pub(super) fn amount_among_kinds(resource: &str, bytes: Bytes, blocks: u64) -> String {
    let amount = amount_of(resource, bytes, blocks);
    if [HEAP, MAPPING].contains(&resource) { format!("{amount} ({resource})") } else { amount }
}

pub(super) fn grew(Growth { from, to }: Growth) -> String {
    format!("grew from {} to {}", amount(from.bytes, from.blocks), amount(to.bytes, to.blocks))
}

/// Of a site that was never closed.
pub(super) fn peak(site: &Site) -> Option<String> {
    site.peak.map(|peak| format!("peak {}", amount(peak.bytes, peak.blocks)))
}

/// A ready suppression, which may have several lines.
pub(super) fn advice(rule: &str) -> impl Iterator<Item = String> {
    let heads = ["to suppress it:"].into_iter().chain(std::iter::repeat(""));
    heads.zip(rule.lines()).map(|(head, line)| format!("{head:15} {}", printable(line)))
}

fn in_op(op: Option<&str>) -> String {
    op.map(|op| format!(" in op {}", names::clip(&printable(op), 100))).unwrap_or_default()
}

/// What a report says of its filter, the runtimes, the suppressions and the baseline, as headings
/// with their lines.
pub(super) fn upkeep(report: &Report) -> [(&'static str, Vec<String>); 6] {
    let unused = report.unused_rules().map(|rule| format!("{}: {}", rule.source, rule.name));
    let gone = report.verdict.iter().flat_map(|verdict| &verdict.gone);
    [
        ("Filtered by", super::filter::lines(report)),
        ("Native stacks only", report.unwalked_runtimes()),
        ("Tensor libraries", super::tensors::library_notes(report)),
        ("In the baseline, and gone", gone.cloned().collect()),
        ("Suppressions that matched nothing", unused.collect()),
        ("Suppressions that were passed over", report.rule_problems.clone()),
    ]
}

fn command(process: &ProcessReport) -> String {
    printable(&names::clip(&command_line(&process.process.command), 100)).into()
}

impl<'r, 'a> Describer<'r, 'a> {
    pub(super) fn new(suite: &Suite<'r, 'a>, style: &'r Style) -> Self {
        let (paths, sources) = Default::default();
        Self { report: suite.report, style, root: repository::root(), paths, sources }
    }

    /// Relative if it lies in the repository. A library's own relative paths do not.
    pub(super) fn source(&self, frame: &Frame<'a>) -> Option<PathBuf> {
        let file = frame.file.filter(|file| frame.is_own() || file.starts_with('/'))?;
        Some(self.in_package(frame).map_or_else(|| self.locate(file), Path::to_path_buf))
    }

    /// The repository's file for a Java frame, which has only the part from its package on.
    fn in_package(&self, frame: &Frame) -> Option<&Path> {
        let root = self.root.as_deref().filter(|_| frame.language == Language::Java)?;
        self.sources.get_or_init(|| repository::Sources::under(root)).ending_in(frame.file?)
    }

    pub(super) fn locate(&self, file: &'a str) -> PathBuf {
        let locate = || repository::locate(file, self.root.as_deref());
        self.paths.borrow_mut().entry(file).or_insert_with(locate).clone()
    }

    /// The frame to send a reader to: the innermost in the repository, or else the nearest to that.
    pub(super) fn culprit(&self, frames: &[Frame<'a>]) -> Option<Frame<'a>> {
        let own = || frames.iter().copied().filter(Frame::is_own);
        let is_inside = |frame: &Frame<'a>| match frame.language {
            Language::Java => self.in_package(frame).is_some(),
            _ => self.source(frame).is_some_and(|it| it.is_relative()),
        };
        own()
            .find(is_inside)
            .or_else(|| own().find(|frame| frame.file.is_some()))
            .or_else(|| own().next())
            .or_else(|| telling(frames).copied())
    }

    /// "96 bytes in 2 blocks definitely lost", and what those hold.
    pub(super) fn loss(&self, site: &Site) -> String {
        let held = site.indirect();
        let loss =
            format!("{} {}", amount_of(site.resource, site.bytes, site.blocks), site.kind.phrase());
        match held.blocks {
            0 => peak(site).map_or(loss.clone(), |peak| format!("{loss} ({peak})")),
            blocks => format!("{loss}, holding {} more", amount(held.bytes, blocks)),
        }
    }

    /// The function and the place of its culprit, and its op.
    pub(super) fn origin(&self, leak: &Leak<'_, 'a>) -> String {
        self.origin_of(&leak.frames(leak.site), leak.site.op)
    }

    pub(super) fn origin_of(&self, frames: &[Frame<'a>], op: Option<&str>) -> String {
        let op = in_op(op);
        let Some(frame) = self.culprit(frames) else {
            return format!("{}{op}", Label::Unknown);
        };
        let caller = managed_caller(frames).filter(|_| !frame.is_managed());
        Vec::from_iter([&frame].into_iter().chain(caller).map(|it| self.name(it))).join(" under ")
            + &op
    }

    /// Its function, and its place if it has one.
    pub(super) fn name(&self, frame: &Frame<'a>) -> String {
        match (self.function(frame), self.place(frame)) {
            (function, place) if place.is_empty() => function,
            (function, place) => format!("{function} ({place})"),
        }
    }

    pub(super) fn headline(&self, leak: &Leak<'_, 'a>) -> String {
        format!("{}, from {}", self.loss(leak.site), self.origin(leak))
    }

    /// Why a site passes or fails, where its kind does not say.
    pub(super) fn remark(&self, site: &Site) -> Option<String> {
        if let Some(rule) = site.suppressed_by {
            return Some(self.suppressed(rule));
        }
        match site.standing {
            Standing::Fine if site.peak.is_some() => Some("a cleaner freed it".into()),
            Standing::Fine | Standing::New => None,
            Standing::Grown(growth) => growth.map(grew),
            Standing::Known => Some("in the baseline".into()),
            Standing::Tolerated => Some("within the thresholds".into()),
        }
    }

    pub(super) fn suppressed(&self, rule: usize) -> String {
        let rule = &self.report.rules[rule];
        printable(&format!("suppressed: {} ({})", rule.name, rule.source)).into()
    }

    /// The headline of a site that grows.
    pub(super) fn growth(&self, finding: &Finding<'a>) -> String {
        let remark = finding.suppressed_by.map(|rule| format!("; {}", self.suppressed(rule)));
        let (headline, origin) =
            (growth::headline(finding), self.origin_of(finding.callers(), finding.op));
        format!("{headline}, from {origin}{}", remark.unwrap_or_default())
    }

    /// Its process, its curve and its stack.
    pub(super) fn growth_lines(
        &self,
        &Growing { process, finding }: &Growing<'_, 'a>,
    ) -> Vec<String> {
        let mut lines = vec![format!("site {} of {}", finding.id, command(process))];
        lines.extend(growth::evidence(finding).iter().map(|line| format!("    {line}")));
        lines.extend(self.stack(&finding.frames, ""));
        lines.extend(growth::doubts(finding).map(|line| format!("  {line}")));
        lines.extend(advice(&growth::suppression(finding)).map(|line| format!("  {line}")));
        lines
    }

    /// The frames that stand for a finding: its own, or else those that made its subject.
    pub(super) fn finding_frames(
        &self,
        &Misused { process, incident }: &Misused<'_, 'a>,
    ) -> Vec<Frame<'a>> {
        let stack = incident.stacks().into_iter().flatten().next();
        stack.into_iter().flat_map(|stack| process.frames_of(stack)).collect()
    }

    pub(super) fn finding(&self, misused: &Misused<'_, 'a>) -> String {
        let headline = printable(&incidents::headline(misused.incident)).into_owned();
        match (misused.incident.stack, self.finding_frames(misused)) {
            (_, frames) if frames.is_empty() => headline,
            (Some(_), frames) => format!("{headline}, in {}", self.origin_of(&frames, None)),
            (None, frames) => format!("{headline}, from {}", self.origin_of(&frames, None)),
        }
    }

    /// Its process, and its stacks.
    pub(super) fn finding_lines(
        &self,
        &Misused { process, incident }: &Misused<'_, 'a>,
    ) -> Vec<String> {
        let mut lines = vec![format!("in {}", command(process))];
        for (heading, stack) in incidents::passages(incident, process.process) {
            lines.push(printable(&heading).into());
            lines.extend(
                stack
                    .into_iter()
                    .flat_map(|it| self.stack(&Vec::from_iter(process.frames_of(it)), "")),
            );
        }
        lines
    }

    /// Its stack and its process, then those of the sites that it holds.
    pub(super) fn lines(&self, leak: &Leak<'_, 'a>) -> Vec<String> {
        let (site, frames) = (leak.site, leak.frames(leak.site));
        let mut lines = vec![format!("{} of {}", self.label(site), command(leak.process))];
        lines.extend(self.stack(&frames, ""));

        let mut held = Vec::from_iter(leak.held());
        held.sort_by_key(|(site, _)| !site.standing.fails());
        let most = if self.style.top == 0 { usize::MAX } else { MOST_HELD };
        for (site, part) in held.iter().take(most) {
            let amount = amount(part.bytes, part.blocks);
            lines.push(format!("  holds {amount} {}, {}", site.kind.phrase(), self.label(site)));
            lines.extend(self.stack(&leak.frames(site), "  "));
        }
        let rest = held.len().saturating_sub(most) as u64;
        lines.extend((rest > 0).then(|| format!("  and holds {}", count(rest, "more site"))));
        let rule = ready_rule(&format!("site {}", site.id), &frames, site.kind);
        lines.extend(advice(&rule).map(|line| format!("  {line}")));
        lines
    }

    fn label(&self, site: &Site) -> String {
        let remark = self.remark(site).map(|remark| format!(" ({remark})"));
        format!("site {}{}{}", site.id, in_op(site.op), remark.unwrap_or_default())
    }

    fn stack(&self, frames: &[Frame<'a>], indent: &str) -> Vec<String> {
        let lines = if self.style.full_stacks {
            frames.iter().map(|&frame| Line::Frame(frame, 1)).collect()
        } else {
            brief(frames)
        };
        let text = |line| match line {
            Line::Gap(frames) => format!("{indent}    … {}", count(frames as u64, "frame")),
            Line::Frame(frame, times) => {
                let mark = if frame.is_own() { '>' } else { ' ' };
                let times = (times > 1).then(|| format!(" ×{}", number(times as u64)));
                let (name, times) = (self.function(&frame), times.unwrap_or_default());
                format!("{indent}  {mark} {name}{times}  {}", self.place(&frame)).trim_end().into()
            }
        };
        lines.into_iter().map(text).collect()
    }

    pub(super) fn function(&self, frame: &Frame) -> String {
        let name = printable(&frame.label.to_string()).into_owned();
        if self.style.full_stacks { name } else { names::function(&name) }
    }

    fn place(&self, frame: &Frame<'a>) -> String {
        let source = self.source(frame).filter(|_| frame.is_own() || self.style.full_stacks);
        let place = match (source.as_deref().map(Path::display), frame.line, frame.code) {
            (Some(file), Some(line), _) => format!("{file}:{line}"),
            (.., Some((module, _))) if matches!(frame.label, Label::Function(_)) => {
                file_name(&module.path).into()
            }
            (_, Some(line), None) => {
                frame.file.map_or(String::new(), |file| format!("{}:{line}", file_name(file)))
            }
            _ => String::new(),
        };
        printable(&place).into()
    }
}
