//! A leak in plain words, for the formats that CI reads. No line holds a control character.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use hashbrown::HashMap;
use wire::Bytes;

use super::suite::{Leak, Suite};
use super::units::{count, number, size};
use super::{Style, names};
use crate::analyse::{Frame, Growth, Label, Line, ProcessReport, Report, Site, Standing, brief};
use crate::repository;
use crate::suppress::ready_line;
use crate::text::{command_line, file_name, printable};

/// The most indirect sites under one holder, unless all sites are asked for.
const MOST_HELD: usize = 5;

pub(super) struct Describer<'r, 'a> {
    report: &'r Report<'a>,
    style: &'r Style,
    /// What paths are relative to.
    pub(super) root: Option<PathBuf>,
    paths: RefCell<HashMap<&'a str, PathBuf>>,
}

pub(super) fn amount(bytes: Bytes, blocks: u64) -> String {
    format!("{} in {}", size(bytes), count(blocks, "block"))
}

pub(super) fn grew(Growth { from, to }: Growth) -> String {
    format!("grew from {} to {}", amount(from.bytes, from.blocks), amount(to.bytes, to.blocks))
}

fn in_op(site: &Site) -> String {
    site.op.map(|op| format!(" in op {}", names::clip(&printable(op), 100))).unwrap_or_default()
}

/// What a report says of its filter, the suppressions and the baseline, as headings with their lines.
pub(super) fn upkeep(report: &Report) -> [(&'static str, Vec<String>); 4] {
    let unused = report.unused_rules().map(|rule| format!("{}: {}", rule.source, rule.name));
    let gone = report.verdict.iter().flat_map(|verdict| &verdict.gone);
    [
        ("Filtered by", super::filter::lines(report)),
        ("In the baseline, and gone", gone.cloned().collect()),
        ("Suppressions that matched nothing", unused.collect()),
        ("Suppressions that were passed over", report.rule_problems.clone()),
    ]
}

impl<'r, 'a> Describer<'r, 'a> {
    pub(super) fn new(suite: &Suite<'r, 'a>, style: &'r Style) -> Self {
        Self { report: suite.report, style, root: repository::root(), paths: RefCell::default() }
    }

    /// Relative if it lies in the repository. A library's own relative paths do not.
    pub(super) fn source(&self, frame: &Frame<'a>) -> Option<PathBuf> {
        let file = frame.file.filter(|file| frame.is_own() || file.starts_with('/'))?;
        Some(self.locate(file))
    }

    pub(super) fn locate(&self, file: &'a str) -> PathBuf {
        let locate = || repository::locate(file, self.root.as_deref());
        self.paths.borrow_mut().entry(file).or_insert_with(locate).clone()
    }

    /// The frame to send a reader to: the innermost in the repository, or else the nearest to that.
    pub(super) fn culprit(&self, process: &ProcessReport<'a>, site: &Site) -> Option<Frame<'a>> {
        let own = || process.frames(site).filter(Frame::is_own);
        let is_inside = |frame: &Frame<'a>| self.source(frame).is_some_and(|it| it.is_relative());
        own()
            .find(is_inside)
            .or_else(|| own().find(|frame| frame.file.is_some()))
            .or_else(|| own().next())
            .or_else(|| process.frames(site).next())
    }

    /// "96 bytes in 2 blocks definitely lost", and what those hold.
    pub(super) fn loss(&self, leak: &Leak) -> String {
        let (site, held) = (leak.site, leak.site.indirect());
        let loss = format!("{} {}", amount(site.bytes, site.blocks), site.kind.phrase());
        match held.blocks {
            0 => loss,
            blocks => format!("{loss}, holding {} more", amount(held.bytes, blocks)),
        }
    }

    /// The function and the place of its culprit, and its op.
    pub(super) fn origin(&self, leak: &Leak<'_, 'a>) -> String {
        let op = in_op(leak.site);
        let Some(frame) = self.culprit(leak.process, leak.site) else {
            return format!("{}{op}", Label::Unknown);
        };
        match (self.function(&frame), self.place(&frame)) {
            (function, place) if place.is_empty() => function + &op,
            (function, place) => format!("{function} ({place}){op}"),
        }
    }

    pub(super) fn headline(&self, leak: &Leak<'_, 'a>) -> String {
        format!("{}, from {}", self.loss(leak), self.origin(leak))
    }

    /// Why a site passes or fails, where its kind does not say.
    pub(super) fn remark(&self, site: &Site) -> Option<String> {
        if let Some(rule) = site.suppressed_by.map(|rule| &self.report.rules[rule]) {
            return Some(printable(&format!("suppressed: {} ({})", rule.name, rule.source)).into());
        }
        match site.standing {
            Standing::Fine | Standing::New => None,
            Standing::Grown(growth) => growth.map(grew),
            Standing::Known => Some("in the baseline".into()),
            Standing::Tolerated => Some("within the thresholds".into()),
        }
    }

    /// Its stack and its process, then those of the sites that it holds.
    pub(super) fn lines(&self, leak: &Leak<'_, 'a>) -> Vec<String> {
        let (process, site) = (leak.process, leak.site);
        let command = names::clip(&command_line(&process.process.command), 100);
        let mut lines = vec![format!("{} of {}", self.label(site), printable(&command))];
        lines.extend(self.stack(process, site, ""));

        let mut held = Vec::from_iter(leak.held());
        held.sort_by_key(|(site, _)| !site.standing.fails());
        let most = if self.style.top == 0 { usize::MAX } else { MOST_HELD };
        for (site, part) in held.iter().take(most) {
            let amount = amount(part.bytes, part.blocks);
            lines.push(format!("  holds {amount} {}, {}", site.kind.phrase(), self.label(site)));
            lines.extend(self.stack(process, site, "  "));
        }
        let rest = held.len().saturating_sub(most) as u64;
        lines.extend((rest > 0).then(|| format!("  and holds {}", count(rest, "more site"))));
        let rule = ready_line(&Vec::from_iter(process.frames(site)));
        lines.extend(rule.map(|rule| format!("  to suppress it: {}", printable(&rule))));
        lines
    }

    fn label(&self, site: &Site) -> String {
        let remark = self.remark(site).map(|remark| format!(" ({remark})"));
        format!("site {}{}{}", site.id, in_op(site), remark.unwrap_or_default())
    }

    fn stack(&self, process: &ProcessReport<'a>, site: &Site, indent: &str) -> Vec<String> {
        let frames = Vec::from_iter(process.frames(site));
        let lines = if self.style.full_stacks {
            frames.iter().map(|&frame| Line::Frame(frame, 1)).collect()
        } else {
            brief(&frames)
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
            _ => String::new(),
        };
        printable(&place).into()
    }
}
