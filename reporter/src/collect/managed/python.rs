//! Puts Python frames where the interpreter's own were.
//!
//! The host marks where each call of the interpreter's loop begins, and the native stack has a frame
//! for each such call. All frames of the interpreter around that one go too: they change as it
//! specialises a line, and from one build to the next.

use crate::capture::Stack;
use crate::collect::modules::Modules;
use crate::collect::tree::{Spot, Tree};
use crate::symbols::{self, Part};
use crate::text;

pub(super) fn weave(native: &[Spot], python: Stack, modules: &Modules, tree: &mut Tree) -> Stack {
    let is_entry =
        |spot| tree.source_at(spot).is_some_and(|it| it.function.is_empty() && it.file.is_none());
    // Each entry is `None`.
    let python = Vec::from_iter(tree.spots(python).map(|spot| (!is_entry(spot)).then_some(spot)));
    if python.iter().all(Option::is_none) {
        return tree.inside(Stack::EMPTY, native.iter().rev().copied());
    }
    let mut woven = merge(native, &python, |spot| match spot {
        Spot::Code(module, offset) => modules.get(module).cpython()?.part(offset),
        _ => None,
    });

    // What starts the command or a thread says nothing, and its names depend on debug symbols.
    let is_start = |spot: &Spot| {
        let Spot::Code(module, _) = *spot else { return false };
        let path = modules.get(module).path();
        let name = text::file_name(&path);
        symbols::is_interpreter(&path)
            || ["libc.", "libc-", "libpthread"].iter().any(|it| name.starts_with(it))
    };
    let start = woven.iter().rev().take_while(|spot| is_start(spot)).count();
    if matches!(woven.iter().rev().nth(start), Some(Spot::Source(_))) {
        woven.truncate(woven.len() - start);
    }
    tree.inside(Stack::EMPTY, woven.into_iter().rev())
}

/// All three go from the innermost frame outwards.
fn merge(
    native: &[Spot],
    python: &[Option<Spot>],
    part: impl Fn(Spot) -> Option<Part>,
) -> Vec<Spot> {
    // A walk that ends in generated code has not come to the outer calls.
    let cut = native.strip_suffix(&[Spot::Truncated]);
    let parts = Vec::from_iter(cut.unwrap_or(native).iter().map(|&spot| (spot, part(spot))));
    let loops_in = |run: &[(Spot, _)]| run.iter().filter(|it| it.1 == Some(Part::Loop)).count();
    let mut loops = loops_in(&parts);
    let (mut calls, mut woven) = (python.split_inclusive(Option::is_none), Vec::new());
    for run in parts.chunk_by(|inner, outer| inner.1.is_some() && outer.1.is_some()) {
        match loops_in(run) {
            0 => woven.extend(run.iter().map(|&(spot, _)| spot)),
            count => {
                loops -= count;
                let count = if loops == 0 && cut.is_none() { usize::MAX } else { count };
                woven.extend(calls.by_ref().take(count).flatten().flatten());
            }
        }
    }
    woven.extend(calls.flatten().flatten());
    woven
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Natively, `*` is the loop, `-` more of the interpreter and `!` a failed walk. In Python, `|` is
    /// an entry.
    fn merged(native: &str, python: &str) -> String {
        let spot = |name| if name == '!' { Spot::Truncated } else { Spot::Source(name as u32) };
        let name = |spot| if let Spot::Source(it) = spot { it as u8 as char } else { '!' };
        let native = Vec::from_iter(native.chars().map(spot));
        let python = Vec::from_iter(python.chars().map(|it| (it != '|').then(|| spot(it))));
        let part = |spot| match name(spot) {
            '*' => Some(Part::Loop),
            other => (other == '-').then_some(Part::Other),
        };
        merge(&native, &python, part).into_iter().map(name).collect()
    }

    #[test]
    fn each_call_of_the_loop_becomes_its_frames() {
        assert_eq!(merged("-a-*--*-b*-m", "AB|C|D|"), "-aABCbDm");
    }

    #[test]
    fn frames_that_the_native_walk_did_not_reach_come_last() {
        assert_eq!(merged("a*b!", "A|B|C|"), "aAbBC");
        assert_eq!(merged("a*b!", "A|B!"), "aAbB!");
    }

    #[test]
    fn no_frame_is_lost_if_the_counts_differ() {
        assert_eq!(merged("a*b", "A|B|"), "aABb");
        assert_eq!(merged("a*b*c", "A|"), "aAbc");
    }
}
