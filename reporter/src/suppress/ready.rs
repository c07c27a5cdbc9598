//! Writes a suppression for a stack, which dripline and the other tool both match.

use std::fmt::Write;

use super::pattern::{Field, Pattern};
use super::{allocators, cxx, glibc, ready_managed};
use crate::analyse::{Frame, Label, steady_name};
use crate::capture::Kind;
use crate::{symbols, text};

/// Valgrind keeps 12 frames unless it is told otherwise, and up to two are the allocator's.
const MOST_CALLERS: usize = 10;
/// An entry for a deep recursion must stay within what a file may have.
const MOST_LINES: usize = 100;

/// A line for a LeakSanitizer file that suppresses this stack, if it has a name to go by.
pub(crate) fn ready_line(frames: &[Frame]) -> Option<String> {
    if let Some(lead) = ready_managed::lead(frames) {
        return Some(ready_managed::line(&frames[lead]));
    }
    let frames = above_start(frames);
    let in_module = || frames.iter().filter(|frame| frame.code.is_some());
    let innermost = in_module().find(|frame| frame.is_own());
    let innermost = innermost.or_else(|| in_module().find(|frame| !glibc::has(frame)));
    let (module, _) = innermost.or_else(|| in_module().next())?.code?;
    let named = in_module().find_map(|frame| match frame.label {
        Label::Function(name)
            if frame.code?.0 == module
                && frame.is_own() == innermost.is_some_and(Frame::is_own) =>
        {
            Some(function_template(frame, name))
        }
        _ => None,
    });
    Some(format!("leak:{}", named.unwrap_or_else(|| module_template(&module.path))))
}

fn function_template(frame: &Frame, name: &str) -> String {
    let symbol = frame.symbol.unwrap_or(name);
    let is_cxx = symbol.starts_with("_Z") && name.contains('(');
    let template = match frame.file {
        Some(_) if is_cxx && cxx::is_local(symbol) => format!("^{}$", literal(&cxx::base(name))),
        // Demanglers differ on what stands in brackets, and some put a return type first.
        _ if is_cxx && name.contains(['<', '[', '{']) => literal(&cxx::outline(name)),
        // Without debug information, the name of a compiler's copy has its suffix.
        None if symbols::original(symbol) != symbol => format!("^{}", literal(name)),
        _ if is_cxx => format!("^{}", literal(name)),
        _ => format!("^{}$", literal(name)),
    };
    let matches = |name: &str| Pattern::new(Field::Sanitizer, &template).matches(name);
    if matches(name) || matches(&cxx::base(name)) { template } else { literal(name) }
}

fn module_template(path: &str) -> String {
    let name = text::file_name(path);
    let slash = if name == path { "" } else { "/" };
    let name = &*steady_name(name);
    if let Some((library, _)) = name.split_once(".so") {
        return format!("{slash}{}.so", literal(library));
    }
    // Only the first occurrence is tried, which may be a folder's name.
    let candidates = [format!("{slash}{}$", literal(name)), format!("^{}$", literal(path))];
    let matching =
        candidates.into_iter().find(|it| Pattern::new(Field::Sanitizer, it).matches(path));
    matching.unwrap_or_else(|| format!("^{}*", literal(path)))
}

/// An entry for a Valgrind file that suppresses this stack and kind, and little else.
pub(crate) fn ready_entry(name: &str, frames: &[Frame], kind: Kind) -> String {
    let name = text::printable(name);
    let name = name.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '_').trim_end();
    let mut lines =
        vec![if name.is_empty() { "leak" } else { name }.into(), "Memcheck:Leak".into()];
    // Whether a dead object of managed code still points to a block is chance.
    let has_kind = Kind::SCANNED.contains(&kind) && ready_managed::lead(frames).is_none();
    lines.extend(has_kind.then(|| format!("match-leak-kinds: {}", kind.name())));
    lines.extend(allocator_lines(frames));
    lines.extend(frame_lines(frames));
    lines.dedup_by(|one, other| one == "..." && other == "...");
    let mut entry = String::from("{\n");
    lines.iter().for_each(|line| _ = writeln!(entry, "   {line}"));
    entry + "}\n"
}

fn allocator_lines(frames: &[Frame]) -> Vec<String> {
    // All calls on one line are one site, and the compiler may turn a `malloc` into a `calloc`.
    let has_line = frames.first().is_some_and(|frame| frame.line.is_some());
    match allocators::called_by(frames) {
        Some("malloc" | "calloc") if has_line => vec!["fun:*alloc".into()],
        Some(symbol) if has_line && symbol.starts_with("_Zn") => vec!["fun:_Zn*".into()],
        None => vec!["fun:*".into()],
        Some("realloc") => vec!["fun:*alloc".into()],
        // Valgrind shows one or two frames for these.
        Some("reallocarray" | "valloc" | "pvalloc") => vec!["fun:*al*".into(), "...".into()],
        Some("posix_memalign" | "aligned_alloc") => vec!["fun:*align*".into(), "...".into()],
        Some(symbol) => vec![format!("fun:{symbol}")],
    }
}

fn frame_lines(all: &[Frame]) -> Vec<String> {
    if let Some(lead) = ready_managed::lead(all) {
        return ready_managed::frame_lines(all, lead);
    }
    // The user's native code is at fault, and Valgrind sees no managed frames.
    let all = all.split(Frame::is_managed).next().unwrap_or(all);
    let frames = &all[..named_in_entry(all)];
    let (mut lines, mut end) = (Vec::new(), 0);
    for run in frames.chunk_by(|one, other| glibc::has(one) && glibc::has(other)) {
        let (last, is_innermost) = (&run[run.len() - 1], end == 0);
        end += run.len();
        if !glibc::has(last) {
            lines.push(location(last));
            continue;
        }
        // How many frames glibc has depends on its version and its debug symbols.
        lines.push("...".into());
        if is_innermost {
            let caller = all.get(end).filter(|caller| !glibc::has(caller));
            lines.push(entrance(last, caller.and_then(|caller| caller.callee)));
        }
    }
    if lines.len() > MOST_LINES {
        lines.splice(MOST_LINES / 2..lines.len() - MOST_LINES / 2, ["...".into()]);
    }
    // Frames without names differ only in how many there are, so say where they end.
    if let [.., Frame { label: Label::Offset(..), .. }] = frames
        && let Some(caller) = all.get(frames.len()).filter(|caller| glibc::has(caller))
    {
        lines.push(object(caller));
    }
    lines
}

/// How many frames an entry names: the user's own, as far out as Valgrind sees, and at least one.
fn named_in_entry(frames: &[Frame]) -> usize {
    let frames = above_start(frames);
    let mut callers = frames.iter().enumerate().filter(|(_, frame)| !frame.is_inlined);
    let in_sight = callers.nth(MOST_CALLERS - 1).map_or(frames.len(), |(index, _)| index + 1);
    let outermost = frames[..in_sight].iter().rposition(Frame::is_own);
    let Some(own) = outermost.or_else(|| frames.iter().position(Frame::is_own)) else {
        return in_sight;
    };
    // An inlined function has only its base name, such as `operator()`.
    frames[own..]
        .iter()
        .position(|frame| !frame.is_inlined)
        .map_or(frames.len(), |more| own + more + 1)
}

/// The frames without those that call `main`, unless there are no others.
fn above_start<'f, 'a>(frames: &'f [Frame<'a>]) -> &'f [Frame<'a>] {
    let end = frames.iter().position(|frame| {
        matches!(frame.label, Label::Function("__libc_start_call_main" | "__libc_start_main"))
    });
    &frames[..end.filter(|&end| end > 0).unwrap_or(frames.len())]
}

/// The line for the outermost of glibc's frames, which was called as `callee`.
fn entrance(frame: &Frame, callee: Option<&str>) -> String {
    match (frame.label, callee) {
        // Valgrind wraps these in frames of its own.
        (_, Some(name @ ("setenv" | "putenv"))) => format!("fun:{name}"),
        (Label::Function(name), Some(callee)) if glibc::stem(name) == glibc::stem(callee) => {
            format!("fun:*{}*", literal(glibc::stem(name)))
        }
        _ => object(frame),
    }
}

fn location(frame: &Frame) -> String {
    let Label::Function(name) = frame.label else { return object(frame) };
    let symbol = frame.symbol.unwrap_or(name);
    let (text, has_more) = match frame.is_inlined {
        true => (cxx::base(name), name.contains('<')),
        false => (symbols::original(symbol).into(), symbols::original(symbol) != symbol),
    };
    format!("fun:{}{}", literal(&text), if has_more || text.is_empty() { "*" } else { "" })
}

pub(super) fn object(frame: &Frame) -> String {
    let Some((module, _)) = frame.code else { return "obj:*".into() };
    let name = text::file_name(&module.path);
    let folder = if name == module.path { "*" } else { "*/" };
    let name = &*steady_name(name);
    match name.split_once(".so") {
        _ if glibc::is_loader(frame) => "obj:*/ld-*.so*".into(),
        Some((library, _)) if glibc::has(frame) => {
            format!("obj:{folder}{}*.so*", library.split('-').next().unwrap_or(library))
        }
        Some((library, _)) => format!("obj:{folder}{}.so*", literal(library)),
        None => format!("obj:{folder}{}", literal(name)),
    }
}

/// `name`, with `*` for what a line of either file cannot hold, or would lose at its ends.
pub(super) fn literal(name: &str) -> String {
    let is_plain = |c: char| {
        !"^$\u{fffd}\u{feff}".contains(c)
            && text::printable(c.encode_utf8(&mut [0; 4])).starts_with(c)
    };
    let kept = name[..name.floor_char_boundary(4096)].trim_end();
    let plain = kept.chars().map(|c| if is_plain(c) { c } else { '*' });
    let text = String::from_iter(plain.chain((kept.len() < name.len()).then_some('*')));
    // It would start a comment.
    text.replace(" #", "*#")
}

/// The lines that would hide far more than one site, each with the function that it names.
const BROAD_LINES: [(&str, &str); 2] = [("leak:^main$", "main"), ("leak:^operator()$", "a lambda")];

/// If a stack's [`ready_line`] would hide far more than one site, what it names.
pub(crate) fn breadth(line: &str, frames: &[Frame]) -> Option<&'static str> {
    let known = BROAD_LINES.iter().find(|(broad, _)| line == *broad).map(|(_, place)| *place);
    known.or_else(|| ready_managed::breadth(&frames[ready_managed::lead(frames)?]))
}

/// The short form, unless there is none or it is too broad.
pub(crate) fn ready_rule(name: &str, frames: &[Frame], kind: Kind) -> String {
    let line = ready_line(frames).filter(|line| breadth(line, frames).is_none());
    line.unwrap_or_else(|| ready_entry(name, frames, kind).trim_end().into())
}
