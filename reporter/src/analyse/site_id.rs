//! What makes two stacks one site, and the id that names a site from one build to the next.
//!
//! The id hashes the resource, any op and, for each frame from `main` inwards, the function's name
//! and which of its calls to that callee this is. So it holds no line, path or address, except the
//! offset of a frame that has no name. Calls in managed code have no numbers, so stacks that differ only
//! in those are numbered in the order of their lines. Users keep ids: a change here renames every site.

use std::fmt;

use wire::Language;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::frames::{self, Frame, Label};
use crate::capture::{Capture, Place, Stack, Stacks};
use crate::huge;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SiteId(u64);

impl SiteId {
    /// That of several sites together, by the innermost frames that they share.
    pub(super) fn of_shared(frames: &[Frame], resource: &str, op: Option<&str>) -> Self {
        let hash = frames.iter().fold(0, |hash, frame| mix_text(hash, &frame.steady_label()));
        Self([resource].into_iter().chain(op).fold(hash, mix_text))
    }

    /// Another id, for a site that would have the same as an earlier one.
    pub(super) fn next(self) -> Self {
        Self(mix(self.0, 1))
    }
}

impl fmt::Display for SiteId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

fn mix(hash: u64, number: u64) -> u64 {
    xxh3_64_with_seed(&number.to_le_bytes(), hash)
}

fn mix_text(hash: u64, text: &str) -> u64 {
    xxh3_64_with_seed(text.as_bytes(), hash)
}

#[derive(Clone, Copy, Default)]
struct Keys {
    stable: u64,
    /// A hash of the frames as they are shown.
    shown: u64,
    /// As `stable`, of its managed frames alone. Those that a program attaches may lie outside `main`.
    managed: u64,
    has_main: bool,
    owner: Language,
    /// The lines of its managed frames: their sum, and a hash.
    lines: (u32, u64),
}

/// The keys of every stack of a capture.
pub(super) struct StackKeys(Vec<Keys>);

impl StackKeys {
    pub(super) fn of(capture: &Capture) -> Self {
        let stacks = &capture.stacks;
        let places = Vec::from_iter(stacks.places.iter().map(|place| keys_of(place, stacks)));
        let mut keys = huge::with_capacity(stacks.nodes.len() + 1);
        keys.push(Keys::default());
        for &(parent, place) in &stacks.nodes {
            let is_inside = matches!(stacks.places[place as usize], Place::Inside);
            let (outer, place) = (keys[parent.0 as usize], places[place as usize]);
            // What lies outside `main` depends on the C library and its debug symbols.
            let outside =
                if place.has_main && !outer.has_main { outer.managed } else { outer.stable };
            keys.push(Keys {
                stable: mix(outside, place.stable),
                shown: mix(outer.shown, place.shown),
                managed: if place.managed == 0 {
                    outer.managed
                } else {
                    mix(outer.managed, place.managed)
                },
                has_main: outer.has_main || place.has_main,
                owner: match place.owner {
                    Language::Native if !is_inside => outer.owner,
                    owner => owner,
                },
                lines: match (outer.lines, place.lines.0) {
                    (lines, 0) => lines,
                    ((sum, hash), line) => (sum.wrapping_add(line), mix(hash, line.into())),
                },
            });
        }
        let mut keys = Self(keys);
        keys.number_lines(capture);
        keys
    }

    /// Stacks whose resources are all gone count too, so that a fix leaves the other ids alone.
    fn number_lines(&mut self, capture: &Capture) {
        let resources = capture.processes.iter().flat_map(|process| &process.resources);
        let used = resources.flat_map(|resource| {
            let accounts = resource.past.iter().flat_map(|past| &past.accounts);
            resource.origins.iter().map(|it| it.stack).chain(accounts.map(|it| it.stack))
        });
        let used = used.map(|stack| (&self.0[stack.0 as usize], stack.0 as usize));
        let used = used.filter(|(keys, _)| keys.lines.0 != 0);
        let mut used = Vec::from_iter(used.map(|(keys, stack)| (keys.stable, keys.lines, stack)));
        used.sort_unstable();
        for alike in used.chunk_by(|one, other| one.0 == other.0) {
            for (number, same) in (0..).zip(alike.chunk_by(|one, other| one.1 == other.1)).skip(1) {
                for &(stable, _, stack) in same {
                    self.0[stack].stable = mix(stable, number);
                }
            }
        }
    }

    /// Equal for stacks that read the same, such as the copies of a call in an unrolled loop.
    pub(super) fn sameness(&self, stack: Stack) -> u64 {
        self.0[stack.0 as usize].shown
    }

    /// The language of its innermost frame that is not native.
    pub(super) fn owner(&self, stack: Stack) -> Language {
        self.0[stack.0 as usize].owner
    }

    pub(super) fn id(&self, stack: Stack, resource: &str, op: Option<&str>) -> SiteId {
        SiteId([resource].into_iter().chain(op).fold(self.0[stack.0 as usize].stable, mix_text))
    }
}

fn keys_of(place: &Place, stacks: &Stacks) -> Keys {
    let call = if let Place::Code { call, .. } = place { *call } else { 0 };
    frames::at(place, stacks).fold(
        Keys { stable: call.into(), ..Keys::default() },
        |keys, frame| {
            let label = frame.steady_label();
            let (module, offset) =
                frame.code.map_or(("", 0), |(module, offset)| (&module.path, offset));
            let texts = [&*label, frame.file.unwrap_or_default(), module];
            Keys {
                stable: mix_text(keys.stable, &label),
                shown: mix(
                    texts.into_iter().fold(keys.shown, mix_text),
                    frame.line.map_or(offset, u64::from),
                ),
                managed: if frame.is_managed() { mix_text(0, &label) } else { 0 },
                has_main: frame.label == Label::Function("main"),
                owner: frame.language,
                lines: (frame.line.filter(|_| frame.is_managed()).unwrap_or(0), 0),
            }
        },
    )
}
