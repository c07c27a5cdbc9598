//! Stacks as folded lines: the names of their frames from the outermost on, between semicolons.

use hashbrown::HashMap;
use indexmap::IndexMap;
use wire::Language;

use crate::analyse::{Frame, Glossary, Label, ProcessReport};
use crate::capture::Stack;
use crate::render::names;
use crate::text::{file_name, printable};

/// What a frame's colour goes by.
#[derive(Clone, Copy)]
pub(super) enum Look {
    /// It stands for no code.
    Pseudo,
    /// With whether it is the user's own.
    Code(Language, bool),
}

/// The indexes of some names.
pub(super) type Path = Vec<u32>;
/// Before and after. Only a diff has the first.
pub(super) type Weights = [u64; 2];

#[derive(Default)]
pub(super) struct Names(pub(super) IndexMap<String, Look>);

pub(super) struct Lines {
    is_short: bool,
    names: Names,
    glossary: Glossary<u32>,
    weights: HashMap<Path, Weights>,
}

/// Text as a line can have it, and XML too.
pub(super) fn plain(text: &str) -> String {
    printable(text.trim()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// A name as no reader of folded lines takes it for something else: a divider, a comment, a weight,
/// or one of flamegraph.pl's marks.
fn literal(name: &str) -> String {
    let mut name = plain(name).replace(';', "；");
    let is_number = |word: &str| word.chars().all(|c| c.is_ascii_digit() || c == '.');
    let is_marked = ["_[k]", "_[w]", "_[i]", "_[j]"].iter().any(|mark| name.ends_with(mark));
    if name.starts_with('#') || is_marked || name.rsplit(' ').next().is_some_and(is_number) {
        name = format!("\"{name}\"");
    }
    name
}

impl Names {
    pub(super) fn index(&mut self, name: &str, look: Look) -> u32 {
        let entry = self.0.entry(literal(name));
        let index = entry.index();
        entry.or_insert(look);
        index as u32
    }

    fn of_frame(&mut self, frame: &Frame, is_short: bool) -> u32 {
        let name = frame.label.to_string();
        let name = if is_short { names::function(&name) } else { name };
        // Every module has its `<module>`, and many a `forward`.
        let name = match frame.file.filter(|_| frame.language == Language::Python) {
            Some(file) => format!("{name} ({})", file_name(file)),
            None => name,
        };
        let look = match frame.label {
            Label::Unknown | Label::Truncated => Look::Pseudo,
            _ => Look::Code(frame.language, frame.is_own()),
        };
        self.index(&name, look)
    }

    pub(super) fn join(&self, path: &[u32]) -> String {
        let name = |&index: &u32| self.0.get_index(index as usize).map_or("", |(name, _)| name);
        Vec::from_iter(path.iter().map(name)).join(";")
    }
}

pub(super) fn add_to(sums: &mut Weights, more: Weights) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum = sum.saturating_add(more));
}

impl Lines {
    pub(super) fn new(is_short: bool) -> Self {
        let (names, glossary, weights) = Default::default();
        Self { is_short, names, glossary, weights }
    }

    /// The stack that has freed something goes on from the one that has made it.
    pub(super) fn add<'n>(
        &mut self,
        roots: impl Iterator<Item = &'n String>,
        process: &ProcessReport,
        (stack, freer): (Stack, Option<Stack>),
        weights: Weights,
    ) {
        if weights == [0; 2] {
            return;
        }
        let mut path = Path::from_iter(roots.map(|root| self.names.index(root, Look::Pseudo)));
        self.push(&mut path, process, stack);
        if let Some(freer) = freer {
            path.push(self.names.index("[freed by]", Look::Pseudo));
            self.push(&mut path, process, freer);
        }
        add_to(self.weights.entry(path).or_default(), weights);
    }

    fn push(&mut self, path: &mut Path, process: &ProcessReport, stack: Stack) {
        let define = |frames: &[Frame]| {
            Vec::from_iter(frames.iter().map(|frame| self.names.of_frame(frame, self.is_short)))
        };
        path.extend(self.glossary.translate(process, stack, define).into_iter().rev());
    }

    /// In the order of their names, which is the same in every run.
    pub(super) fn sorted(self) -> (Names, Vec<(Path, Weights)>) {
        let mut sorted = self.names.0.clone();
        sorted.sort_unstable_keys();
        let ranks = self.names.0.keys().filter_map(|name| sorted.get_index_of(name));
        let (ranks, mut lines) = (Vec::from_iter(ranks), Vec::from_iter(self.weights));
        let indexes = lines.iter_mut().flat_map(|(path, _)| path);
        indexes.for_each(|index| *index = ranks[*index as usize] as u32);
        lines.sort_unstable();
        (Names(sorted), lines)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_no_divider_comment_weight_or_mark() {
        let names = ["f(int, char)", "[u8; 4]", "a\nb", "# c", "step 2", "7", "", "run_[j]"];
        assert_eq!(
            names.map(literal),
            [
                "f(int, char)",
                "[u8； 4]",
                r"a\nb",
                r##""# c""##,
                r#""step 2""#,
                r#""7""#,
                r#""""#,
                r#""run_[j]""#
            ]
        );
    }
}
