//! Matches a stack against many rules, and tries only those that one of its frames calls for.

use indexmap::IndexSet;

use super::allocators::{self, Allocators};
use super::entry::{Aligner, Location, Seen, Step};
use super::glibc;
use super::index::{Id, Index};
use super::pattern::{Field, Pattern};
use crate::analyse::{Frame, Label};
use crate::capture::Kind;

/// What a rule asks of a stack.
#[derive(Debug, PartialEq)]
pub(super) enum Condition {
    /// LeakSanitizer's pattern, for any frame.
    Anywhere(String),
    /// Valgrind's kinds and frame lines.
    Entry(Vec<Kind>, Vec<Location>),
    /// The frame lines of a `Memcheck:Free` entry, which is for findings.
    Misuse(Vec<Location>),
}

enum Test {
    /// With the allocation functions that the pattern matches.
    Anywhere(Id, Allocators),
    /// With whether it names more than the allocation function.
    Entry(Target, Vec<Step>, bool),
}

enum Target {
    Leaks(Vec<Kind>),
    /// With the pattern for the function that was misused, if it has one.
    Misuse(Option<String>),
}

pub(super) struct Matcher {
    tests: Vec<Test>,
    index: Index,
    /// For each pattern, the rules to try if a frame matches it.
    called_for: Vec<Vec<usize>>,
    /// The rules that the allocation function alone may match.
    always_tried: Vec<usize>,
}

impl Matcher {
    pub(super) fn new(conditions: Vec<Condition>) -> Self {
        let mut patterns = IndexSet::new();
        let mut tests =
            Vec::from_iter(conditions.into_iter().map(|it| Test::of(it, &mut patterns)));
        let mut uses = vec![0usize; patterns.len()];
        for test in &tests {
            let Test::Entry(_, steps, _) = test else { continue };
            steps.iter().flat_map(|step| &step.patterns).for_each(|&id| uses[id] += 1);
        }

        let (mut called_for, mut always_tried) = (vec![Vec::new(); patterns.len()], Vec::new());
        for (rule, test) in tests.iter_mut().enumerate() {
            match test {
                Test::Anywhere(id, allocators) => {
                    called_for[*id].push(rule);
                    always_tried.extend((*allocators != Allocators::NONE).then_some(rule));
                }
                Test::Entry(_, steps, has_keys) => {
                    let keys = keys(steps, &uses);
                    keys.iter().for_each(|&id| called_for[id].push(rule));
                    *has_keys = !keys.is_empty();
                    always_tried.extend(keys.is_empty().then_some(rule));
                }
            }
        }
        Self { tests, index: Index::new(patterns), called_for, always_tried }
    }

    pub(super) fn rule_count(&self) -> usize {
        self.tests.len()
    }

    /// Without a kind, the stack is that of a finding.
    pub(super) fn matching(&self, frames: &[Frame], kind: Option<Kind>) -> Vec<usize> {
        let (mut lookup, mut found) = (self.index.lookup(), Vec::with_capacity(frames.len() + 1));
        for (index, frame) in frames.iter().enumerate() {
            let entered =
                index.checked_sub(1).and_then(|inner| glibc::entered(&frames[inner], frame));
            found.extend(entered.iter().chain([frame]).map(|frame| (*frame, lookup.find(frame))));
        }
        let hits = found.iter().flat_map(|(_, range)| &lookup.hits()[range.clone()]);
        let hits = sorted(hits.filter(|&&id| !self.called_for[id].is_empty()));
        let called_for = hits.iter().flat_map(|&id| &self.called_for[id]);
        let mut rules = sorted(called_for.chain(&self.always_tried));
        if rules.is_empty() {
            return rules;
        }

        let seen = Vec::from_iter(found.iter().enumerate().map(|(index, (frame, range))| {
            seen(
                frame,
                found.get(index + 1).map(|next| next.0.label),
                &lookup.hits()[range.clone()],
            )
        }));
        let called = allocators::called_by(frames);
        let allocator = Allocators::that(|symbol, _| Some(symbol) == called);
        let mut aligner = Aligner::new(&seen, called.map(Allocators::shown_for));
        rules.retain(|&rule| match &self.tests[rule] {
            Test::Anywhere(id, allocators) => {
                kind.is_some() && (allocators.meets(allocator) || hits.binary_search(id).is_ok())
            }
            Test::Entry(target, steps, has_keys) => {
                let is_for_it = match (target, frames.first().and_then(|frame| frame.callee)) {
                    (Target::Leaks(kinds), _) => kind.is_some_and(|kind| kinds.contains(&kind)),
                    (Target::Misuse(Some(glob)), Some(callee))
                        if !wire::glob_matches(glob.as_bytes(), callee.as_bytes()) =>
                    {
                        false
                    }
                    (Target::Misuse(_), _) => kind.is_none(),
                };
                is_for_it && aligner.matches(steps, *has_keys)
            }
        });
        rules
    }
}

impl Test {
    fn of(condition: Condition, patterns: &mut IndexSet<Pattern>) -> Self {
        match condition {
            Condition::Anywhere(text) => {
                let pattern = Pattern { field: Field::Sanitizer, text };
                let allocators = Allocators::that(|symbol, name| {
                    let is_c = symbol == name;
                    pattern.matches(name)
                        || (is_c && pattern.matches(&format!("__interceptor_{name}")))
                });
                Self::Anywhere(patterns.insert_full(pattern).0, allocators)
            }
            Condition::Entry(kinds, locations) => {
                let steps = locations.iter().map(|location| Step::new(location, patterns));
                Self::Entry(Target::Leaks(kinds), steps.collect(), false)
            }
            Condition::Misuse(mut locations) => {
                // The function stands where a leak's allocation function does.
                let function = match locations.first_mut() {
                    Some(Location::Function(name)) => Some(std::mem::replace(name, "*".into())),
                    _ => None,
                };
                let steps = locations.iter().map(|location| Step::new(location, patterns));
                Self::Entry(Target::Misuse(function), steps.collect(), false)
            }
        }
    }
}

/// Patterns of which a stack must match one to match the entry: those of its rarest step.
fn keys(steps: &[Step], uses: &[usize]) -> Vec<Id> {
    let needed = steps.iter().filter(|step| step.is_needed());
    match needed.min_by_key(|step| uses[step.patterns[0]]) {
        Some(rarest) => rarest.patterns.clone(),
        None => sorted(steps.iter().filter(|step| step.is_private()).flat_map(|it| &it.patterns)),
    }
}

fn seen<'a>(frame: &Frame, caller: Option<Label>, hits: &'a [Id]) -> Seen<'a> {
    let (is_glibc, start) = (glibc::has(frame), "__libc_start_main");
    let (has_name, is_below_main) = match frame.label {
        Label::Function(name) => {
            (true, [start, "__libc_start_call_main", "_start"].contains(&name))
        }
        _ => (false, caller == Some(Label::Function(start))),
    };
    Seen {
        hits,
        is_optional: is_glibc && frame.is_inlined,
        is_blind: is_glibc && frame.file.is_none(),
        has_name,
        is_below_main,
    }
}

fn sorted<'a>(numbers: impl Iterator<Item = &'a usize>) -> Vec<usize> {
    let mut numbers = Vec::from_iter(numbers.copied());
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}
