//! Suppressions: LeakSanitizer's, Valgrind's and the built-in ones.
#![forbid(unsafe_code)]

mod allocators;
mod built_in;
mod cxx;
mod entry;
mod glibc;
mod index;
pub(crate) mod jvm;
mod matcher;
mod nd4j;
mod pattern;
mod python;
mod read;
mod ready;
mod ready_managed;
mod runtimes;
mod spellings;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::analyse::Frame;
use crate::capture::Kind;
use crate::input;
use matcher::{Condition, Matcher};
use read::{Problem, Written};
pub(crate) use ready::{breadth, ready_entry, ready_line, ready_rule};

/// Where a rule stands.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    /// A file, as the user named it, and the rule's first line.
    File(PathBuf, usize),
    /// The program's `__lsan_default_suppressions`, or its calls.
    Program,
    BuiltIn,
}

pub(crate) struct Rule {
    /// A LeakSanitizer rule's line, or a Valgrind rule's name.
    pub(crate) name: String,
    pub(crate) source: Source,
    /// If it is for a managed runtime's own memory: how that is called after an amount.
    pub(crate) runtime: Option<&'static str>,
    pub(crate) is_for_findings: bool,
}

#[derive(Default)]
pub(crate) struct Suppressions {
    rules: Vec<Rule>,
    /// For the rules that people wrote, which come first.
    matcher: Option<Matcher>,
    has_built_in: bool,
}

impl Suppressions {
    /// The rules of `files` in their order, then the built-in ones if they are wanted.
    pub(crate) fn load(files: &[PathBuf], with_built_in: bool) -> Result<Self> {
        let mut all = Vec::new();
        for (index, path) in files.iter().enumerate() {
            if !files[..index].contains(path) {
                all.extend(rules_in(path, &input::read(path)?)?);
            }
        }
        Ok(Self::new(all, with_built_in))
    }

    /// The rules of a text that stands for the file at `path`.
    pub(crate) fn of_text(path: &Path, text: &str) -> Result<Self> {
        Ok(Self::new(rules_in(path, text)?, false))
    }

    /// The rules that `__lsan_default_suppressions` gave, and what is wrong with its other lines.
    pub(crate) fn of_program(text: &str) -> (Self, Vec<String>) {
        let (mut rules, mut problems) = (Vec::new(), Vec::new());
        for line in read::sanitizer_lines(text) {
            match line {
                Ok(Written { name, condition, .. }) => {
                    rules.push((
                        Rule {
                            name,
                            source: Source::Program,
                            runtime: None,
                            is_for_findings: false,
                        },
                        condition,
                    ));
                }
                Err(Problem(line, message)) => {
                    problems.push(format!("line {line} of __lsan_default_suppressions: {message}"));
                }
            }
        }
        (Self::new(rules, false), problems)
    }

    fn new(written: Vec<(Rule, Condition)>, has_built_in: bool) -> Self {
        let (mut rules, conditions): (Vec<_>, Vec<_>) = written.into_iter().unzip();
        let built_in = built_in::names().filter(|_| has_built_in);
        rules.extend(built_in.map(|name| Rule {
            name,
            source: Source::BuiltIn,
            runtime: None,
            is_for_findings: false,
        }));
        rules.extend(runtimes::ENTRIES.iter().filter(|_| has_built_in).map(|entry| Rule {
            name: format!("memory {}: {}", entry.name, entry.reason),
            source: Source::BuiltIn,
            runtime: Some(entry.name),
            is_for_findings: false,
        }));
        let matcher = (!conditions.is_empty()).then(|| Matcher::new(conditions));
        Self { rules, matcher, has_built_in }
    }

    pub(crate) fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// The indexes of all rules that match a stack, innermost frame first, in their order.
    pub(crate) fn matching(&self, frames: &[Frame], kind: Kind) -> Vec<usize> {
        let (mut found, written) = match &self.matcher {
            Some(matcher) => (matcher.matching(frames, Some(kind)), matcher.rule_count()),
            None => (Vec::new(), 0),
        };
        if self.has_built_in {
            found.extend(built_in::matching(frames, kind).into_iter().map(|index| written + index));
        }
        found
    }

    /// The index of the first rule that accepts a misuse by this stack.
    pub(crate) fn of_misuse(&self, frames: &[Frame]) -> Option<usize> {
        self.matcher.as_ref()?.matching(frames, None).first().copied()
    }

    /// The index of the rule that calls a stack a managed runtime's own.
    pub(crate) fn of_runtime(&self, frames: &[Frame], kind: Kind) -> Option<usize> {
        let mut entries = runtimes::ENTRIES.iter().filter(|_| self.has_built_in);
        let index = entries.position(|entry| (entry.matches)(frames, kind))?;
        Some(self.rules.len() - runtimes::ENTRIES.len() + index)
    }

    /// Whether it is a managed runtime's own affair if a stack's resources of this kind grow.
    pub(crate) fn is_runtimes_growth(&self, frames: &[Frame], resource: &str) -> bool {
        self.has_built_in
            && runtimes::ENTRIES.iter().any(|entry| (entry.may_grow)(frames, resource))
    }
}

fn rules_in(path: &Path, text: &str) -> Result<Vec<(Rule, Condition)>> {
    let written =
        read::file(text).map_err(|Problem(line, message)| input::error_at(path, line, &message))?;
    let placed = |Written { line, name, condition }| {
        let is_for_findings = matches!(condition, Condition::Misuse(_));
        (
            Rule { name, source: Source::File(path.into(), line), runtime: None, is_for_findings },
            condition,
        )
    };
    Ok(written.into_iter().map(placed).collect())
}
