//! Java frames, as Java's own stack traces have them.

use wire::{Language, SourceFrame};

use crate::collect::tree::{Source, Spot};

pub(super) fn source(frame: SourceFrame) -> Option<Source> {
    Some(super::plain_source(Language::Java, frame))
}

/// The native frames that lie inside the Java ones. A native walk ends at the JVM's generated code.
pub(super) fn inside(native: &[Spot]) -> &[Spot] {
    native.strip_suffix(&[Spot::Unknown, Spot::Truncated]).unwrap_or(native)
}
