//! A stack's source frames, and which of them are the user's own code.

use std::fmt;

use wire::Language;

use crate::capture::{Module, Place, Stack, Stacks};
use crate::text;

/// What a frame is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Label<'a> {
    Function(&'a str),
    /// A module's file name and an offset in it.
    Offset(&'a str, u64),
    Unknown,
    Truncated,
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Function(name) => f.write_str(name),
            Self::Offset(module, offset) => write!(f, "{module}+{offset:#x}"),
            Self::Unknown => f.write_str("[unknown code]"),
            Self::Truncated => f.write_str("[truncated]"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Frame<'a> {
    pub(crate) label: Label<'a>,
    pub(crate) language: Language,
    /// Its function's name as the linker has it, where that is another.
    pub(crate) symbol: Option<&'a str>,
    pub(crate) file: Option<&'a str>,
    pub(crate) line: Option<u32>,
    /// Its module, and the address in that module's file.
    pub(crate) code: Option<(&'a Module, u64)>,
    /// Whether the compiler inlined it into the next frame.
    pub(crate) is_inlined: bool,
    /// The imported symbol that it calls, such as `malloc` or `_Znwm`.
    pub(crate) callee: Option<&'a str>,
}

/// The frames of a stack, innermost first.
pub(super) fn of(stack: Stack, stacks: &Stacks) -> impl Iterator<Item = Frame<'_>> {
    let frames = stacks.places(stack).flat_map(move |place| at(place, stacks));
    // Where `new` is not hooked, its block is seen one call further in.
    frames.skip_while(
        |frame| matches!(frame.label, Label::Function(name) if name.starts_with("operator new")),
    )
}

/// The frames of one place, innermost first. There is at least one.
pub(super) fn at<'a>(place: &'a Place, stacks: &'a Stacks) -> impl Iterator<Item = Frame<'a>> {
    let (label, code) = match place {
        Place::Truncated => (Label::Truncated, None),
        Place::Unknown | Place::Source { .. } => (Label::Unknown, None),
        Place::Code { module, offset, .. } => {
            let module = &stacks.modules[*module as usize];
            (Label::Offset(text::file_name(&module.path), *offset), Some((module, *offset)))
        }
    };
    let (functions, language) = (place.functions(), place.language());
    let callee = if let Place::Code { callee, .. } = place { stacks.name(*callee) } else { None };
    (0..functions.len().max(1)).map(move |index| {
        let function = functions.get(index);
        Frame {
            label: function
                .and_then(|function| stacks.name(function.name))
                .map_or(label, Label::Function),
            language,
            symbol: function.and_then(|function| stacks.name(function.symbol)),
            file: function.and_then(|function| stacks.name(function.file)),
            line: function.and_then(|function| function.line),
            code,
            is_inlined: index + 1 < functions.len(),
            callee: callee.filter(|_| index == 0),
        }
    })
}

const SYSTEM_FOLDERS: [&str; 2] = ["/lib", "/usr/lib"];
const RUNTIMES: [&str; 6] =
    ["ld-linux", "libc.so", "libc++", "libgcc_s", "libpthread", "libstdc++"];
const FOREIGN_SOURCES: [&str; 7] = [
    "/usr/include/",
    "/usr/lib/",
    "/include/c++/",
    "/rustc/",
    "/rustlib/",
    "/rust/deps/",
    "/.cargo/",
];
const STANDARD_NAMESPACES: [&str; 5] = ["std::", "core::", "alloc::", "__gnu_cxx::", "__rustc::"];

impl Frame<'_> {
    /// A guess from paths and names: not a library of the system's, nor a language's own.
    pub(crate) fn is_own(&self) -> bool {
        let Some((module, _)) = self.code else { return false };
        let name = text::file_name(&module.path);
        let starts_with_any =
            |text: &str, starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        let is_system = starts_with_any(&module.path, &SYSTEM_FOLDERS) && name.contains(".so");
        let is_standard = match (self.file, self.label) {
            (_, Label::Function("_start")) => true,
            (Some(file), _) => FOREIGN_SOURCES.iter().any(|folder| file.contains(folder)),
            (None, Label::Function(name)) => {
                starts_with_any(name.trim_start_matches(['<', '&']), &STANDARD_NAMESPACES)
            }
            (None, _) => false,
        };
        !(is_system || starts_with_any(name, &RUNTIMES) || is_standard)
    }
}
