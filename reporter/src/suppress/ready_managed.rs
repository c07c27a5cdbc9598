//! Writes a suppression for a stack that has the user's line in managed code.

use wire::Language;

use super::jvm;
use super::pattern::{Field, Pattern};
use super::ready::{literal, object};
use crate::analyse::{Frame, Label};
use crate::text::file_name;

/// The index of the frame that stands for the stack, if that is one of managed code.
pub(super) fn lead(frames: &[Frame]) -> Option<usize> {
    let own = frames.iter().position(Frame::is_own);
    // A rule for `Unsafe.allocateMemory` would hide the buffers of all its callers.
    let asker = || frames.iter().position(|frame| frame.is_managed() && !jvm::is_of_jdk(frame));
    let any = || frames.iter().position(Frame::is_managed);
    own.or_else(asker).or_else(any).filter(|&at| frames[at].is_managed())
}

/// As [`literal`], but `$` stays.
fn spelled(name: &str) -> String {
    Vec::from_iter(name[..name.floor_char_boundary(4096)].split('$').map(literal)).join("$")
}

/// The file of Python's `<module>`, `<lambda>` and the like, whose names every file has.
fn file_of_nameless<'a>(frame: &Frame<'a>) -> Option<&'a str> {
    let is_nameless = matches!(frame.label, Label::Function(name) if name.starts_with('<'));
    frame.file.filter(|_| is_nameless && frame.language == Language::Python)
}

pub(super) fn line(frame: &Frame) -> String {
    let (name, start) = match file_of_nameless(frame) {
        Some(file) if file.contains('/') => (file.into(), format!("/{}", spelled(file_name(file)))),
        Some(file) => (file.into(), format!("^{}", spelled(file))),
        None => (frame.label.to_string(), format!("^{}", spelled(&frame.steady_label()))),
    };
    // `$` holds only for the first occurrence of the last piece.
    let is_exact = Pattern::new(Field::Sanitizer, &format!("{start}$")).matches_managed(&name);
    format!("leak:{start}{}", if is_exact { "$" } else { "*" })
}

/// What its [`line`] names, if that would hide far more than one site.
pub(super) fn breadth(frame: &Frame) -> Option<&'static str> {
    let is_main = frame.steady_label().rsplit('.').next() == Some("main");
    file_of_nameless(frame).map(|_| "that file").or(is_main.then_some("main"))
}

/// The frame lines of an entry: what the frame at `lead` called, that frame, and its caller.
pub(super) fn frame_lines(frames: &[Frame], lead: usize) -> Vec<String> {
    let called = frames[..lead].iter().rposition(|frame| !frame.is_of_runtime());
    let caller =
        (lead + 1..frames.len()).find(|&at| frames[at].is_own() && frames[at].is_managed());
    let location = |at: usize| match (&frames[at], file_of_nameless(&frames[at])) {
        (frame, _) if !frame.is_managed() => object(frame),
        (frame, Some(file)) => {
            // Without its line, it would stand for every function of its file.
            let line = frame.line.filter(|_| at == lead).map(|line| format!(":{line}"));
            format!("src:{}{}", spelled(file_name(file)), line.unwrap_or_default())
        }
        (frame, None) => format!("fun:{}", spelled(&frame.steady_label())),
    };
    let (mut lines, mut inner) = (Vec::new(), None::<usize>);
    for at in called.into_iter().chain([lead]).chain(caller) {
        // The frames of a runtime, and of native code, differ from one build to the next.
        let is_next = inner.is_some_and(|inner| inner + 1 == at && frames[inner].is_managed());
        lines.extend((!is_next).then(|| "...".into()));
        lines.push(location(at));
        inner = Some(at);
    }
    lines
}
