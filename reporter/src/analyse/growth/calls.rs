//! Walks many stacks outwards side by side, a source frame at a time, in terms of small numbers.

use hashbrown::HashMap;

use crate::analyse::{Frame, Label, frames};
use crate::baseline::only_hands_out;
use crate::capture::{Place, Stack, Stacks};
use crate::text::file_name;

/// A source frame. Those of one function sort together.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Call {
    pub(super) function: u32,
    /// Its line, or else its offset.
    place: u64,
    /// Whether it is the language's own or an allocation wrapper, and so says little about who leaks.
    pub(super) is_plumbing: bool,
    /// Whether it is a line of the user's sources.
    is_users: bool,
}

/// How far a site's stack has been walked.
#[derive(Clone, Copy)]
pub(super) struct Walk {
    pub(super) site: usize,
    /// The most that the site can add to a rise, and that it ever had.
    pub(super) gain: f32,
    pub(super) height: f32,
    /// `None` before the first step and after the last.
    pub(super) call: Option<Call>,
    rest: Stack,
    /// How many frames of the innermost place of `rest` have been seen.
    seen: u32,
}

pub(super) struct Calls<'a> {
    stacks: &'a Stacks,
    /// Each one's number, and whether its name is a wrapper's.
    functions: HashMap<Label<'a>, (u32, bool)>,
    of_places: HashMap<u32, Vec<Call>>,
    /// For each stack, whether it has a line of the user's managed code.
    has_managed: Vec<bool>,
}

impl Walk {
    pub(super) fn new(site: usize, stack: Stack, gain: f64, height: f64) -> Self {
        Self { site, gain: gain as f32, height: height as f32, call: None, rest: stack, seen: 0 }
    }
}

impl<'a> Calls<'a> {
    pub(super) fn new(stacks: &'a Stacks) -> Self {
        let is_users = |place| {
            matches!(place, &Place::Source { .. })
                && frames::at(place, stacks).any(|it| is_users(&it))
        };
        let (places, mut has_managed) =
            (Vec::from_iter(stacks.places.iter().map(is_users)), vec![false]);
        for &(parent, place) in &stacks.nodes {
            has_managed.push(has_managed[parent.0 as usize] || places[place as usize]);
        }
        Self { stacks, functions: HashMap::new(), of_places: HashMap::new(), has_managed }
    }

    pub(super) fn step(&mut self, walk: &mut Walk) {
        let Some(node) = (walk.rest.0 as usize).checked_sub(1) else { return walk.call = None };
        let (parent, place) = self.stacks.nodes[node];
        let calls = self.of_places.entry(place).or_insert_with(|| {
            let frames = frames::at(&self.stacks.places[place as usize], self.stacks);
            Vec::from_iter(frames.map(|frame| {
                let number = self.functions.len() as u32;
                let &mut (function, is_wrapper) =
                    self.functions.entry(frame.label).or_insert_with(|| {
                        (
                            number,
                            matches!(frame.label, Label::Function(name) if only_hands_out(name)),
                        )
                    });
                let place = frame.line.map_or(frame.code.map_or(0, |code| code.1), u64::from);
                Call {
                    function,
                    place,
                    is_plumbing: is_wrapper || is_of_language(&frame),
                    is_users: is_users(&frame),
                }
            }))
        });
        let Some(mut call) = calls.get(walk.seen as usize).copied() else {
            // A mere mark has no frame.
            walk.rest = parent;
            return self.step(walk);
        };
        // Each line of managed code that leaves a library's objects open is a finding of its own.
        call.is_plumbing |= self.has_managed[parent.0 as usize] && !call.is_users;
        walk.call = Some(call);
        walk.seen += 1;
        if walk.seen as usize == calls.len() {
            (walk.rest, walk.seen) = (parent, 0);
        }
    }
}

fn is_users(frame: &Frame) -> bool {
    frame.line.is_some() && frame.is_own()
}

/// Other libraries can be at fault themselves.
fn is_of_language(frame: &Frame) -> bool {
    let name = frame.code.map_or("", |(module, _)| file_name(&module.path));
    let is_runtime = ["libc.so", "libc++", "libstdc++"].iter().any(|start| name.starts_with(start));
    !frame.is_own() && (is_runtime || !name.contains(".so"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_passes_over_a_mark() {
        let stacks = Stacks {
            places: vec![Place::Unknown, Place::Inside],
            nodes: vec![(Stack(0), 1), (Stack(1), 0), (Stack(2), 0), (Stack(3), 1)],
            ..Stacks::default()
        };
        let (mut calls, mut walk) = (Calls::new(&stacks), Walk::new(0, Stack(4), 0.0, 0.0));
        let steps = std::iter::from_fn(|| {
            calls.step(&mut walk);
            walk.call
        });
        assert_eq!(steps.count(), 2);
    }
}
