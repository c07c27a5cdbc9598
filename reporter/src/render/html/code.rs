//! The texts, frames and stacks of a page, each once, and what they take of it.

use hashbrown::HashMap;
use indexmap::IndexSet;

use super::model::{self, encode};
use super::shown;
use super::sources::Sources;
use crate::analyse::{Frame, FrameKey, Label};
use crate::render::describe::Describer;
use crate::render::{Style, names};
use crate::text::file_name;

/// The most characters of a name or a path. A template's can have a million.
const LONG: usize = 1000;
/// The most that one node takes.
const NODE_BYTES: usize = 17;

pub(super) struct Code<'d, 'r, 'a> {
    pub(super) describer: &'d Describer<'r, 'a>,
    has_full_names: bool,
    texts: IndexSet<String>,
    frames: Vec<model::Frame>,
    /// By whether it is the user's own too, which may depend on its stack.
    known: HashMap<(FrameKey, Option<bool>), u32>,
    /// Stack `n + 1`, as its callers and its innermost frame.
    nodes: IndexSet<(u32, u32), hashbrown::DefaultHashBuilder>,
    sources: Option<Sources>,
    bytes: usize,
}

impl<'d, 'r, 'a> Code<'d, 'r, 'a> {
    pub(super) fn new(describer: &'d Describer<'r, 'a>, style: &Style) -> Self {
        let (texts, frames, known, nodes, bytes) = Default::default();
        let (has_full_names, sources) =
            (style.full_stacks, (!style.no_source).then(Sources::default));
        Self { describer, has_full_names, texts, frames, known, nodes, sources, bytes }
    }

    /// No less than what it adds to the page.
    pub(super) fn bytes(&self) -> usize {
        self.bytes + self.nodes.len() * NODE_BYTES + self.sources.as_ref().map_or(0, |it| it.bytes)
    }

    pub(super) fn text(&mut self, text: String) -> u32 {
        let (index, is_new) = self.texts.insert_full(text);
        if is_new {
            self.bytes += encode(&self.texts[index]).len() + 1;
        }
        index as u32
    }

    /// Of frames from the innermost outwards.
    pub(super) fn stack(&mut self, frames: &[Frame<'a>]) -> u32 {
        frames.iter().rev().fold(0, |callers, frame| {
            let frame = self.frame(frame);
            self.nodes.insert_full((callers, frame)).0 as u32 + 1
        })
    }

    pub(super) fn frame(&mut self, frame: &Frame<'a>) -> u32 {
        let key = (frame.key(), frame.judged_own);
        if let Some(&index) = self.known.get(&key) {
            return index;
        }
        let (full, own) = (frame.label.to_string(), frame.is_own());
        let name = if self.has_full_names { full.clone() } else { names::function(&full) };
        let path = self.describer.source(frame);
        let file = path.as_ref().map(|path| path.to_string_lossy()).or(frame.file.map(Into::into));
        let source = path.as_ref().zip(frame.line).filter(|_| own).and_then(|(path, line)| {
            let path = self.describer.root.as_ref().map_or(path.clone(), |root| root.join(path));
            self.sources.as_mut()?.quote(path, line, frame.code.map(|(module, _)| module))
        });
        // A frame without a name has its module in its label.
        let module = frame.code.filter(|_| matches!(frame.label, Label::Function(_)));
        let new = model::Frame {
            name: self.text(shown(&name, LONG)),
            full: self.text(shown(&full, LONG)),
            file: file.map(|file| self.text(shown(&file, LONG))),
            line: frame.line,
            module: module.map(|(module, _)| self.text(shown(file_name(&module.path), LONG))),
            language: frame.language,
            own,
            inlined: frame.is_inlined,
            source,
        };
        self.bytes += encode(&new).len() + 1;
        self.known.insert(key, self.frames.len() as u32);
        self.frames.push(new);
        self.frames.len() as u32 - 1
    }

    pub(super) fn finish(self) -> model::Code {
        model::Code {
            texts: self.texts.into_iter().collect(),
            frames: self.frames,
            nodes: self.nodes.into_iter().collect(),
            sources: self.sources.map(|sources| sources.quoted).unwrap_or_default(),
        }
    }
}
