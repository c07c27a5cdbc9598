//! Says which of a filter's names match nothing in the captures, and what would.

use std::fmt;

use indexmap::IndexSet;
use wire::Language;

use super::sieve::{module_of, names_of};
use super::{Filter, Patterns};
use crate::analyse::{Label, NO_OP, frames};
use crate::capture::{Capture, Place};
use crate::input;
use crate::text::file_name;

/// If there are more names than this, only the nearest is named.
const LISTED: usize = 12;
/// A longer name is no hint.
const LONG: usize = 120;

/// A value of a filter that nothing has.
pub(crate) struct Miss {
    /// Such as "no op matches `x`".
    pub(crate) what: String,
    hint: Option<String>,
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.what)?;
        self.hint.iter().try_for_each(|hint| write!(f, "; {hint}"))
    }
}

impl Filter {
    pub(crate) fn misses(&self, captures: &[Capture]) -> Vec<Miss> {
        if self.is_empty() {
            return Vec::new();
        }
        let processes = || captures.iter().flat_map(|capture| &capture.processes);
        let stacks = || captures.iter().map(|capture| &capture.stacks);
        let mut misses = Vec::new();

        let resources = processes().flat_map(|process| &process.resources);
        misses.extend(unmatched("resource", &self.resources, resources.map(|it| vec![&*it.name])));
        let pids = Vec::from_iter(processes().map(|process| process.pid.to_string()));
        let programs = processes().zip(&pids).map(|(process, pid)| {
            vec![process.program(), pid, process.command.first().map_or("", String::as_str)]
        });
        misses.extend(unmatched("process", &self.processes, programs));
        misses.extend(self.unknown_threads(captures));
        let places = stacks().filter(|_| !self.modules.is_empty());
        let frames = places.flat_map(|all| all.places.iter().flat_map(|it| frames::at(it, all)));
        let modules = stacks().flat_map(|stacks| &stacks.modules).map(|module| &*module.path);
        let modules =
            IndexSet::<_>::from_iter(modules.chain(frames.filter_map(|it| module_of(&it))));
        let modules = modules.into_iter().map(|path| vec![file_name(path), path]);
        misses.extend(unmatched("module", &self.modules, modules));

        let places = stacks().filter(|_| !self.functions.is_empty());
        let frames = places.flat_map(|all| all.places.iter().flat_map(|it| frames::at(it, all)));
        let (named, unnamed): (Vec<_>, Vec<_>) =
            frames.partition(|frame| matches!(frame.label, Label::Function(_)));
        let labels = Vec::from_iter(unnamed.iter().map(|frame| frame.label.to_string()));
        let functions = named.iter().map(|frame| names_of(frame).collect());
        let functions = functions.chain(labels.iter().map(|label| vec![label.as_str()]));
        misses.extend(unmatched("function", &self.functions, functions));

        let ops = processes().flat_map(|process| &process.ops).map(String::as_str);
        misses.extend(unmatched("op", &self.ops, ops.chain([NO_OP]).map(|op| vec![op])));
        let owners = stacks().flat_map(|stacks| &stacks.places).map(Place::language);
        let owners = IndexSet::<_>::from_iter([Language::Native].into_iter().chain(owners));
        misses.extend(unmatched("owner", &self.owners, owners.iter().map(|it| vec![it.name()])));
        misses
    }

    fn unknown_threads(&self, captures: &[Capture]) -> Vec<Miss> {
        let processes = captures.iter().flat_map(|capture| &capture.processes);
        let mut known = IndexSet::new();
        for process in processes.filter(|_| !self.threads.is_empty()) {
            let blocks = process.resources.iter().flat_map(|resource| resource.live.iter());
            known.extend(process.threads.iter().copied().chain(blocks.map(|block| block.thread)));
        }
        let mut some = Vec::from_iter(known.iter().take(LISTED).map(u32::to_string));
        some.extend((known.len() > LISTED).then(|| "others".into()));
        let hint = (!some.is_empty()).then(|| format!("there are {}", some.join(", ")));
        let unknown = self.threads.iter().filter(|thread| !known.contains(*thread));
        let miss =
            |thread| Miss { what: format!("no thread {thread} is known"), hint: hint.clone() };
        unknown.map(miss).collect()
    }
}

/// `things` has the names that each goes by, the one to show first.
fn unmatched<'n>(
    what: &str,
    patterns: &Patterns,
    things: impl Iterator<Item = Vec<&'n str>>,
) -> Vec<Miss> {
    if patterns.is_empty() {
        return Vec::new();
    }
    let things = Vec::from_iter(things);
    let known = things.iter().map(|names| names[0]).filter(|name| name.len() <= LONG);
    let known = Vec::from_iter(IndexSet::<_>::from_iter(known));
    let miss = |pattern: &str| {
        let word = pattern.replace(['*', '?'], "").to_lowercase();
        let holders = known.iter().copied().filter(|name| name.to_lowercase().contains(&word));
        let is_close = |name: &&str| {
            strsim::damerau_levenshtein(&word, &name.to_lowercase()) * 3 <= word.len().max(3)
        };
        let nearest = holders.min_by_key(|name| name.len());
        let nearest =
            nearest.or_else(|| input::nearest(&word, known.iter().copied()).filter(is_close));
        let hint = match (nearest, &known[..]) {
            (Some(name), _) => Some(format!("did you mean `{name}`?")),
            (_, [only]) => Some(format!("there is only {only}")),
            (_, [_, ..]) if known.len() <= LISTED => {
                Some(format!("there are {}", known.join(", ")))
            }
            _ => None,
        };
        Miss { what: format!("no {what} matches `{pattern}`"), hint }
    };
    patterns.unmatched(things.concat()).map(miss).collect()
}
