//! Puts the frames of managed runtimes into the run's tree.

mod attached;
mod java;
mod python;
mod runtimes;

use hashbrown::HashMap;
use wire::{Corrupt, Language, SourceFrame, SourceId};

use super::modules::Modules;
use super::tree::{Source, Spot, Tree};
use crate::capture::{Runtime, Stack};
pub(super) use runtimes::runtimes;

/// The most runtimes that are kept of those that one process tells of.
const MOST_RUNTIMES: usize = 16;

/// What one address space has told of its runtimes and their code.
#[derive(Default)]
pub(super) struct Managed {
    /// The frames of each, outermost first.
    sources: HashMap<SourceId, Box<[Spot]>>,
    runtimes: Vec<Runtime>,
    pub(super) is_left_out: bool,
}

impl Managed {
    pub(super) fn add_runtime(&mut self, language: Language, name: &[u8], is_walked: bool) {
        let (name, is_left_out) =
            (String::from_utf8_lossy(name).into(), is_walked && self.is_left_out);
        let runtime = Runtime { language, name, is_walked: is_walked && !is_left_out, is_left_out };
        if self.runtimes.len() < MOST_RUNTIMES && !self.runtimes.contains(&runtime) {
            self.runtimes.push(runtime);
        }
    }

    /// Gives its frames, outermost first.
    pub(super) fn define(
        &mut self,
        id: SourceId,
        language: Language,
        frames: &[u8],
        tree: &mut Tree,
    ) -> &[Spot] {
        let sources = SourceFrame::all(frames).filter_map(|frame| match language {
            Language::Java => java::source(frame),
            _ => Some(plain_source(language, frame)),
        });
        let mut spots = Vec::from_iter(sources.map(|source| tree.source(source)));
        spots.reverse();
        self.sources.entry(id).insert(spots.into()).into_mut()
    }

    /// `parent`, with the frames of a source inside it.
    pub(super) fn enter(
        &self,
        parent: Stack,
        id: SourceId,
        tree: &mut Tree,
    ) -> Result<Stack, Corrupt> {
        let spots = self.sources.get(&id).ok_or(Corrupt("a source that was never defined"))?;
        let first = spots.first().and_then(|&spot| tree.source_at(spot));
        if first.is_some_and(java::starts_stack) {
            return Ok(Stack::EMPTY);
        }
        Ok(tree.inside(parent, spots.iter().copied()))
    }

    /// One stack of the two that a thread was in at once.
    pub(super) fn weave(
        &self,
        native: Stack,
        language: Language,
        managed: Stack,
        modules: &Modules,
        tree: &mut Tree,
    ) -> Stack {
        let spots = Vec::from_iter(tree.spots(native));
        if language == Language::Python {
            return python::weave(&spots, managed, modules, tree);
        }
        tree.inside(managed, java::inside(&spots).iter().rev().copied())
    }
}

/// `stack` with the frames of `text` in place of any managed ones, and of all outside those.
pub(super) fn attach(stack: Stack, owner: Language, text: &str, tree: &mut Tree) -> Stack {
    let (stack, op) = tree.split(stack);
    let mut spots =
        Vec::from_iter(tree.spots(stack).take_while(|it| !matches!(it, Spot::Source(_))));
    // A native walk ends where a runtime's generated code begins.
    while spots.pop_if(|spot| matches!(spot, Spot::Unknown | Spot::Truncated)).is_some() {}
    let frames = attached::frames(text, owner);
    let cut = (frames.len() > attached::MOST_FRAMES).then_some(Spot::Truncated);
    spots.extend(
        frames.into_iter().take(attached::MOST_FRAMES).map(|it| tree.source(it)).chain(cut),
    );
    let stack = tree.inside(Stack::EMPTY, spots.into_iter().rev());
    tree.with_op(stack, op)
}

fn plain_source(language: Language, SourceFrame { line, function, file }: SourceFrame) -> Source {
    Source {
        language,
        function: String::from_utf8_lossy(function).into(),
        file: (!file.is_empty()).then(|| String::from_utf8_lossy(file).into()),
        line: (line != 0).then_some(line),
    }
}
