//! A frame, as every view has it.

use std::fmt::Display;

use serde::{Serialize, Serializer};

use crate::analyse::{self, Label};

#[derive(Serialize)]
pub(super) struct Frame<'a> {
    #[serde(serialize_with = "as_text")]
    function: Label<'a>,
    file: Option<&'a str>,
    line: Option<u32>,
    module: Option<&'a str>,
    offset: Option<String>,
    inlined: bool,
    language: &'static str,
}

pub(super) fn as_text<S: Serializer>(
    value: &impl Display,
    serializer: S,
) -> Result<S::Ok, S::Error> {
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
        language: frame.language.name(),
    }
}
