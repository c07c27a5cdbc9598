//! Frames of Java and Python code, as they travel. Nothing here allocates.
//!
//! A managed stack is a chain in the same tree as the native ones, whose frames are [`SourceId`]s. One
//! more frame on a native stack names that chain, and the collector weaves the two.

use crate::{Pc, StackId};

/// The snapshot that is taken as CPython begins to finalize, and so to free what its modules hold.
pub const PYTHON_SHUTDOWN: &str = "python-shutdown";

/// The most bytes in the text of a stack that a program attaches, as in `dripline.h`.
pub const MAX_STACK_TEXT: usize = 1 << 16;

/// Whose code a frame is. A resource's owner is that of its innermost frame that is not native.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "lowercase")
)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub enum Language {
    /// Machine code in a module.
    #[default]
    Native,
    /// Any language of the JVM.
    Java,
    /// CPython's.
    Python,
}

impl Language {
    /// In the order of their numbers.
    pub const ALL: [Self; 3] = [Self::Native, Self::Java, Self::Python];

    /// As in JSON, in `--owner` and in the C API.
    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Java => "java",
            Self::Python => "python",
        }
    }

    pub(crate) fn from_number(number: u64) -> Option<Self> {
        Self::ALL.get(usize::try_from(number).ok()?).copied()
    }
}

/// The number of a [`Record::Source`](crate::Record::Source) in its address space, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceId(pub u32);

/// What a frame of the host's tree stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Machine code: an address inside the instruction that was running.
    Code(u64),
    /// The frames of a source.
    Source(SourceId),
    /// No frame: this managed stack was running when the stack around it was taken.
    Weave(Language, StackId),
}

/// No address has these bits, even as [`Pc::exact`].
const SOURCE: u64 = 1 << 62;
const WEAVE: u64 = 1 << 61;

impl Pc {
    /// See [`Step::Source`].
    pub const fn source(id: SourceId) -> Self {
        Self(SOURCE | id.0 as u64)
    }

    /// See [`Step::Weave`].
    pub const fn weave(language: Language, managed: StackId) -> Self {
        Self(WEAVE | (language as u64) << 32 | managed.0 as u64)
    }

    /// `None` if it is none of them.
    pub fn step(self) -> Option<Step> {
        let (number, language) = (self.0 as u32, (self.0 & !WEAVE) >> 32);
        match self.0 & (SOURCE | WEAVE) {
            0 => Some(Step::Code(self.instruction())),
            SOURCE => Some(Step::Source(SourceId(number))),
            _ => Some(Step::Weave(Language::from_number(language)?, StackId(number))),
        }
    }
}

/// One frame of a source. A name holds no NUL, and one that is not known is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceFrame<'a> {
    /// 0 if it is not known.
    pub line: u32,
    /// In Java, the class as the JVM names it, a dot, and the method.
    pub function: &'a [u8],
    /// As the runtime has it.
    pub file: &'a [u8],
}

impl<'a> SourceFrame<'a> {
    /// The frames of a record: each is its line in four little-endian bytes, and both names, each
    /// ended by a NUL.
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        core::iter::from_fn(move || {
            let (line, names) = bytes.split_first_chunk()?;
            let mut parts = names.splitn(3, |&byte| byte == 0);
            let (function, file) = (parts.next()?, parts.next()?);
            bytes = parts.next()?;
            Some(Self { line: u32::from_le_bytes(*line), function, file })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_comes_back_from_its_place() {
        let (source, stack) = (SourceId(u32::MAX), StackId(u32::MAX));
        assert_eq!(Pc::source(source).step(), Some(Step::Source(source)));
        for language in Language::ALL {
            assert_eq!(Pc::weave(language, stack).step(), Some(Step::Weave(language, stack)));
        }
        assert_eq!(Pc::exact((1 << 56) - 1).step(), Some(Step::Code((1 << 56) - 1)));
        assert_eq!(Pc(SOURCE | WEAVE).step(), None);
    }

    #[test]
    fn frames_end_where_one_is_cut() {
        let frames =
            Vec::from_iter(SourceFrame::all(b"\x07\0\0\0f\0\0\0\x01\0\0g\0b.py\0\x01\0\0\0h"));
        let frame = |line, function, file| SourceFrame { line, function, file };
        assert_eq!(frames, [frame(7, b"f", b""), frame(256, b"g", b"b.py")]);
    }
}
