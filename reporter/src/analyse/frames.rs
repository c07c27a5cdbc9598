//! A stack's source frames, and which of them are the user's own code.

use std::borrow::Cow;
use std::fmt;

use wire::Language;

use super::whose;
use crate::baseline::only_hands_out;
use crate::capture::{Module, Place, Stack, Stacks};
use crate::text;

/// What a frame is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Label<'a> {
    Function(&'a str),
    /// A module's file name and an offset in it.
    Offset(&'a str, u64),
    /// The same without the offset, for the instruction that a sample of time has met.
    Module(&'a str),
    Unknown,
    Truncated,
}

impl Label<'_> {
    /// The same for all code without a name in one module.
    pub(crate) fn blurred(self) -> Self {
        if let Self::Offset(module, _) = self { Self::Module(module) } else { self }
    }
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Function(name) => f.write_str(name),
            Self::Offset(module, offset) => write!(f, "{module}+{offset:#x}"),
            Self::Module(module) => write!(f, "[{module}]"),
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
    /// Whether it is the user's, where the rest of its stack has a say in that.
    pub(crate) judged_own: Option<bool>,
}

/// Equal for one frame of one of a capture's places. It goes by where the capture keeps the texts,
/// so it is quick to hash, and means nothing once that is dropped.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FrameKey([u64; 5]);

/// The frames of a stack, innermost first.
pub(super) fn of(stack: Stack, stacks: &Stacks) -> impl Iterator<Item = Frame<'_>> {
    let mut frames = unjudged(stack, stacks);
    whose::judge(&mut frames);
    frames.into_iter()
}

/// The same with a leading `operator new`, which in a sample of time is what was running.
pub(super) fn whole(stack: Stack, stacks: &Stacks) -> Vec<Frame<'_>> {
    let mut frames = Vec::from_iter(stacks.places(stack).flat_map(move |place| at(place, stacks)));
    whose::judge(&mut frames);
    blur_innermost(&mut frames);
    frames
}

/// Code without a name would make a stack of its own for each instruction that a sample meets.
pub(super) fn blur_innermost(frames: &mut [Frame]) {
    if let Some(frame) = frames.first_mut() {
        frame.label = frame.label.blurred();
    }
}

/// The same for matching rules, which is done for every stack of a JVM's own. No rule asks whose a
/// Java frame is.
pub(super) fn for_rules(stack: Stack, stacks: &Stacks) -> Vec<Frame<'_>> {
    let mut frames = unjudged(stack, stacks);
    whose::judge_python(&mut frames);
    frames
}

fn unjudged(stack: Stack, stacks: &Stacks) -> Vec<Frame<'_>> {
    const USUAL_DEPTH: usize = 64;
    let mut frames = Vec::with_capacity(USUAL_DEPTH);
    stacks.places(stack).for_each(|place| frames.extend(at(place, stacks)));
    frames.drain(..frames.iter().take_while(|frame| is_new(frame)).count());
    frames
}

/// Where `new` is not hooked, its block is seen one call further in. No stack starts with that frame.
pub(super) fn is_new(frame: &Frame) -> bool {
    matches!(frame.label, Label::Function(name) if name.starts_with("operator new"))
}

/// The frames of one place, innermost first. There is at least one, unless it is a mere mark.
#[inline]
pub(super) fn at<'a>(place: &'a Place, stacks: &'a Stacks) -> impl Iterator<Item = Frame<'a>> {
    let code = match *place {
        Place::Code { module, offset, .. } => Some((&stacks.modules[module as usize], offset)),
        _ => None,
    };
    let nameless = move || match code {
        Some((module, offset)) => Label::Offset(text::file_name(&module.path), offset),
        None if matches!(place, Place::Truncated) => Label::Truncated,
        None => Label::Unknown,
    };
    let (functions, language) = (place.functions(), place.language());
    let callee = if let Place::Code { callee, .. } = place { stacks.name(*callee) } else { None };
    (0..functions.len().max(usize::from(!matches!(place, Place::Inside)))).map(move |index| {
        let function = functions.get(index);
        Frame {
            label: function
                .and_then(|function| stacks.name(function.name))
                .map_or_else(nameless, Label::Function),
            language,
            symbol: function.and_then(|function| stacks.name(function.symbol)),
            file: function.and_then(|function| stacks.name(function.file)),
            line: function.and_then(|function| function.line),
            code,
            is_inlined: index + 1 < functions.len(),
            callee: callee.filter(|_| index == 0),
            judged_own: None,
        }
    })
}

const SYSTEM_FOLDERS: [&str; 2] = ["/lib", "/usr/lib"];
const RUNTIMES: [&str; 7] =
    ["ld-linux", "linux-vdso", "libc.so", "libc++", "libgcc_s", "libpthread", "libstdc++"];
/// They are the user's own only if they were built with lines.
const TENSOR_LIBRARIES: [&str; 4] = ["libc10", "libggml", "libnd4j", "libtorch"];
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

impl<'a> Frame<'a> {
    pub(crate) const UNKNOWN: Self = Self {
        label: Label::Unknown,
        language: Language::Native,
        symbol: None,
        file: None,
        line: None,
        code: None,
        is_inlined: false,
        callee: None,
        judged_own: None,
    };

    pub(crate) fn key(&self) -> FrameKey {
        let at = |text: &str| text.as_ptr().addr() as u64 ^ (text.len() as u64) << 48;
        let name = match self.label {
            Label::Function(name) | Label::Offset(name, _) => at(name),
            Label::Module(name) => !at(name),
            label => u64::from(label == Label::Truncated),
        };
        let (module, offset) =
            self.code.map_or((0, 0), |(module, offset)| (at(&module.path), offset));
        let line = self.line.map_or(0, |line| u64::from(line) + 1);
        let rest = line << 3 | (self.language as u64) << 1 | u64::from(self.is_inlined);
        FrameKey([name, self.file.map_or(0, at), module, offset, rest])
    }

    /// Also a frame that the program has attached, whatever its language.
    pub(crate) fn is_managed(&self) -> bool {
        self.code.is_none() && matches!(self.label, Label::Function(_))
    }

    /// Whether it is native code of a JDK or of CPython.
    pub(crate) fn is_of_runtime(&self) -> bool {
        self.code.is_some_and(|(module, _)| whose::is_of_runtime(&module.path))
    }

    /// Its label, with `*` for what may be another in the next run or build.
    pub(crate) fn steady_label(&self) -> Cow<'a, str> {
        match self.label {
            Label::Function(name) => whose::steady_function(self.language, name),
            Label::Offset(name, offset) => {
                Label::Offset(&whose::steady_name(name), offset).to_string().into()
            }
            label => label.to_string().into(),
        }
    }

    /// A guess from paths and names: not a library of the system's, nor a language's own.
    pub(crate) fn is_own(&self) -> bool {
        if let Some(is_own) = self.judged_own {
            return is_own;
        }
        let Some((module, _)) = self.code else {
            return self.is_managed() && whose::seems_own(self);
        };
        let name = text::file_name(&module.path);
        let starts_with_any =
            |text: &str, starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        let is_system = (starts_with_any(&module.path, &SYSTEM_FOLDERS) && name.contains(".so"))
            || (starts_with_any(name, &TENSOR_LIBRARIES) && self.line.is_none());
        let is_standard = match (self.file, self.label) {
            (_, Label::Function("_start")) => true,
            (Some(file), _) => FOREIGN_SOURCES.iter().any(|folder| file.contains(folder)),
            (None, Label::Function(name)) => {
                starts_with_any(name.trim_start_matches(['<', '&']), &STANDARD_NAMESPACES)
            }
            (None, _) => false,
        };
        !(is_system || starts_with_any(name, &RUNTIMES) || is_standard || self.is_of_runtime())
    }
}

/// If the user's innermost frame is native, the user's line of managed code that led to it.
pub(crate) fn managed_caller<'f, 'a>(frames: &'f [Frame<'a>]) -> Option<&'f Frame<'a>> {
    let mut own = frames.iter().filter(|frame| frame.is_own());
    own.next().filter(|innermost| !innermost.is_managed())?;
    own.find(|frame| frame.is_managed())
}

/// The frame that stands for a stack: the innermost of the user's, of managed code, or of all.
pub(crate) fn telling<'f, 'a>(frames: &'f [Frame<'a>]) -> Option<&'f Frame<'a>> {
    let managed = || frames.iter().find(|frame| frame.is_managed());
    frames.iter().find(|frame| frame.is_own()).or_else(managed).or(frames.first())
}

/// The frames from the first that is no allocation wrapper's, if there is one.
pub(crate) fn callers<'f, 'a>(frames: &'f [Frame<'a>]) -> &'f [Frame<'a>] {
    let is_wrapper =
        |frame: &Frame| matches!(frame.label, Label::Function(name) if only_hands_out(name));
    &frames[frames.iter().position(|frame| !is_wrapper(frame)).unwrap_or(0)..]
}
