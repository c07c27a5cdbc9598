//! Finds the patterns that a frame matches without trying them all, and once for each frame.

use std::ops::Range;

use aho_corasick::AhoCorasick;
use hashbrown::HashMap;
use indexmap::{IndexMap, IndexSet};
use parking_lot::{Mutex, MutexGuard};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::pattern::Pattern;
use super::spellings::Speller;
use crate::analyse::{Frame, Label};

/// A longer needle tells little more, and makes the search larger.
const NEEDLE_BYTES: usize = 32;

/// A pattern's place in the index.
pub(super) type Id = usize;

pub(super) struct Index {
    patterns: IndexSet<Pattern>,
    /// Finds the needles in a name.
    search: Option<AhoCorasick>,
    /// The patterns of each needle.
    by_needle: Vec<Vec<Id>>,
    /// Those that are tried on every name.
    without_needle: Vec<Id>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    speller: Speller,
    /// Each frame's part of `hits`, by a hash of its names.
    frames: HashMap<u64, Range<usize>>,
    hits: Vec<Id>,
}

/// The index, in use for one stack.
pub(super) struct Lookup<'a>(&'a Index, MutexGuard<'a, Known>);

impl Index {
    pub(super) fn new(patterns: IndexSet<Pattern>) -> Self {
        let mut needles = IndexMap::<_, Vec<Id>>::new();
        for (id, pattern) in patterns.iter().enumerate() {
            // Names that are alike differ most at their ends.
            let needle = pattern.needle().as_bytes();
            needles
                .entry(&needle[needle.len().saturating_sub(NEEDLE_BYTES)..])
                .or_default()
                .push(id);
        }
        let mut without_needle = needles.swap_remove(&[][..]).unwrap_or_default();
        let search = AhoCorasick::new(needles.keys()).ok();
        if search.is_none() {
            without_needle = (0..patterns.len()).collect();
        }
        let by_needle = needles.into_values().collect();
        Self { patterns, search, by_needle, without_needle, known: Mutex::default() }
    }

    pub(super) fn lookup(&self) -> Lookup<'_> {
        Lookup(self, self.known.lock())
    }

    fn matched_by(&self, frame: &Frame, speller: &mut Speller) -> Vec<Id> {
        let mut hits = Vec::new();
        let matches = if frame.is_managed() { Pattern::matches_managed } else { Pattern::matches };
        for (field, name) in speller.names(frame) {
            let found = self.search.iter().flat_map(|search| search.find_overlapping_iter(&name));
            let mut needles = Vec::from_iter(found.map(|found| found.pattern()));
            needles.sort_unstable();
            needles.dedup();
            let likely = needles.into_iter().flat_map(|needle| &self.by_needle[needle]);
            hits.extend(likely.chain(&self.without_needle).filter(|&&id| {
                self.patterns[id].field == field && matches(&self.patterns[id], &name)
            }));
        }
        hits.sort_unstable();
        hits.dedup();
        hits
    }
}

impl Lookup<'_> {
    /// The patterns that `frame` matches, as a part of [`Self::hits`] that is in order.
    pub(super) fn find(&mut self, frame: &Frame) -> Range<usize> {
        let Known { speller, frames, hits } = &mut *self.1;
        let found = frames.entry(hash(frame)).or_insert_with(|| {
            let start = hits.len();
            hits.extend(self.0.matched_by(frame, speller));
            start..hits.len()
        });
        found.clone()
    }

    pub(super) fn hits(&self) -> &[Id] {
        &self.1.hits
    }
}

fn hash(frame: &Frame) -> u64 {
    let name = if let Label::Function(name) = frame.label { Some(name) } else { None };
    let texts = [name, frame.symbol, frame.file, frame.code.map(|(module, _)| &*module.path)];
    let seed = u64::from(frame.line.unwrap_or(0)) << 1 | u64::from(frame.is_inlined);
    texts
        .iter()
        .fold(seed, |seed, text| xxh3_64_with_seed(text.unwrap_or_default().as_bytes(), seed))
}
