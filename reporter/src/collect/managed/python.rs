//! Puts Python frames where the interpreter's own were.
//!
//! The host marks where each call of the interpreter's loop begins, and the native stack has a frame
//! for each such call. All frames of the interpreter around that one go too: they change as it
//! specialises a line, and from one build to the next.

use crate::capture::Stack;
use crate::collect::modules::Modules;
use crate::collect::tree::{Spot, Tree};
use crate::symbols::{self, Cpython};
use crate::text;

pub(super) fn weave(native: &[Spot], python: Stack, modules: &Modules, tree: &mut Tree) -> Stack {
    let python = Vec::from_iter(tree.spots(python));
    let is_entry = |spot: &Spot| {
        tree.source_at(*spot).is_some_and(|it| it.function.is_empty() && it.file.is_none())
    };
    if python.iter().all(is_entry) {
        return tree.inside(Stack::EMPTY, native.iter().rev().copied());
    }
    let is = |test: fn(&Cpython, u64) -> bool, spot: &Spot| match *spot {
        Spot::Code(module, offset) => {
            modules.get(module).cpython().is_some_and(|it| test(it, offset))
        }
        _ => false,
    };
    // A walk that ends in generated code has not come to the outer calls.
    let is_cut = native.last() == Some(&Spot::Truncated);
    let mut loops = native.iter().filter(|spot| is(Cpython::is_loop, spot)).count();
    let (mut calls, mut woven) = (python.split_inclusive(is_entry), Vec::new());
    for run in
        native.chunk_by(|inner, outer| is(Cpython::holds, inner) && is(Cpython::holds, outer))
    {
        match run.iter().filter(|spot| is(Cpython::is_loop, spot)).count() {
            0 => woven.extend(run),
            count => {
                loops -= count;
                let count = if loops == 0 && !is_cut { usize::MAX } else { count };
                woven.extend(calls.by_ref().take(count).flatten());
            }
        }
    }
    if is_cut {
        woven.pop();
    }
    woven.extend(calls.flatten());
    woven.retain(|spot| !is_entry(spot));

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
