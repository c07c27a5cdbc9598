//! Tells the user's own frames from those of runtimes and libraries, in a stack of managed code.
//!
//! The answer depends on that stack alone, so it is the same in every run and on every machine.

mod java;
mod library;
mod modules;
mod python;

use std::borrow::Cow;

use wire::Language;

use super::Frame;
pub(super) use java::is_written as is_written_in_java;
pub(super) use library::library;
pub(crate) use modules::{is_of_runtime, steady_name};
pub(super) use python::judge as judge_python;

/// What one frame of managed code says of itself.
pub(super) fn seems_own(frame: &Frame) -> bool {
    match frame.language {
        Language::Java => java::seems_own(frame),
        Language::Python => python::seems_own(frame),
        Language::Native => true,
    }
}

/// A function's name, with `*` for a part that may be another in the next run or build.
pub(crate) fn steady_function(language: Language, name: &str) -> Cow<'_, str> {
    if language == Language::Java { java::steady_method(name) } else { name.into() }
}

/// Equal for the frames of managed code that one maker has written.
pub(super) fn maker<'a>(frame: &Frame<'a>) -> &'a str {
    if frame.language == Language::Java { java::maker(frame) } else { "" }
}

/// Judges each of `frames` in the light of the others.
pub(super) fn judge(frames: &mut [Frame]) {
    if !frames.iter().any(Frame::is_managed) {
        return;
    }
    java::judge(frames);
    judge_python(frames);
    // A jar or a wheel brings its native code with it, and to any folder.
    for frame in frames.iter_mut() {
        let Some((module, _)) = frame.code else { continue };
        let has_sources = frame.line.is_some() && !modules::is_unpacked(&module.path);
        frame.judged_own = Some(has_sources && frame.is_own());
    }
}

#[cfg(test)]
mod tests;
