//! A frame, as every view has it.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use wire::Language;

use crate::analyse::{self, Label, ProcessReport};
use crate::capture::Stack;

/// A list of these runs from the innermost outwards.
#[derive(Serialize, JsonSchema)]
pub(super) struct Frame<'a> {
    /// Demangled, or `package.Class.method`, `module+0xoffset`, `[unknown code]` or `[truncated]`.
    #[serde(serialize_with = "as_text")]
    #[schemars(with = "String")]
    function: Label<'a>,
    file: Option<&'a str>,
    line: Option<u32>,
    module: Option<&'a str>,
    /// In hexadecimal: an address in the module's file, inside the call.
    offset: Option<String>,
    /// Whether the compiler inlined it into the next frame.
    inlined: bool,
    language: Language,
}

fn as_text<S: Serializer>(value: &impl Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

pub(super) fn frame(frame: analyse::Frame) -> Frame {
    Frame {
        function: frame.label,
        file: frame.file,
        line: frame.line,
        module: frame.code.map(|(module, _)| module.path.as_str()),
        offset: frame.code.map(|(_, offset)| format!("{offset:#x}")),
        inlined: frame.is_inlined,
        language: frame.language,
    }
}

pub(super) fn frames<'a>(process: &ProcessReport<'a>, stack: Stack) -> Vec<Frame<'a>> {
    process.frames_of(stack).map(frame).collect()
}
