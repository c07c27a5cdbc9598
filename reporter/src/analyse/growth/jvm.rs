//! What a JVM takes for itself. It compiles and tunes for minutes, which no program can mend.

use super::Finding;
use crate::analyse::{Frame, Label};
use crate::ledger::MAPPING;
use crate::text::file_name;

/// How far its own blocks must rise to be worth a finding.
const LEAST_BYTES: u64 = 16 << 20;

/// Its mappings are its heap and its code cache, which it commits up to limits of their own. What
/// it allocates through `Unsafe` or a JNI call is the program's.
pub(super) fn is_its_own(finding: &Finding) -> bool {
    let is_inside =
        |frame: &&Frame| frame.code.is_some_and(|(it, _)| file_name(&it.path) == "libjvm.so");
    let is_entrance = |frame: &Frame| match frame.label {
        Label::Function(name) => name.starts_with("Unsafe_") || name.starts_with("jni_"),
        _ => false,
    };
    let mut inside = finding.frames.iter().take_while(is_inside).peekable();
    inside.peek().is_some()
        && !inside.any(is_entrance)
        && (finding.resource == MAPPING || finding.bytes.0 < LEAST_BYTES)
}
