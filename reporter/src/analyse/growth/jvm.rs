//! What a JVM takes for itself. It compiles and tunes for minutes, which no program can mend.

use wire::Bytes;

use crate::analyse::{Frame, Label};
use crate::ledger::MAPPING;
use crate::text::file_name;

/// How far its own blocks must rise to be worth a finding.
const LEAST_BYTES: u64 = 16 << 20;

/// Its mappings are its heap and its code cache, which it commits up to limits of their own. What
/// it allocates through `Unsafe` or a JNI call is the program's.
pub(super) fn is_its_own(frames: &[Frame], resource: &str, rise: Bytes) -> bool {
    let is_inside =
        |frame: &&Frame| frame.code.is_some_and(|(it, _)| file_name(&it.path) == "libjvm.so");
    let is_entrance = |frame: &Frame| match frame.label {
        Label::Function(name) => name.starts_with("Unsafe_") || name.starts_with("jni_"),
        _ => false,
    };
    let mut inside = frames.iter().take_while(is_inside).peekable();
    inside.peek().is_some()
        && !inside.any(is_entrance)
        && (resource == MAPPING || rise.0 < LEAST_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::Module;

    fn is_own(path: &str, names: &[&str], resource: &str, mebibytes: u64) -> bool {
        let module = Module { path: path.into(), build_id: None, problem: None };
        let frames = Vec::from_iter(names.iter().map(|&name| Frame {
            label: Label::Function(name),
            language: wire::Language::Native,
            symbol: None,
            file: None,
            line: None,
            code: Some((&module, 0)),
            is_inlined: false,
            callee: None,
            judged_own: None,
        }));
        is_its_own(&frames, resource, Bytes(mebibytes << 20))
    }

    #[test]
    fn its_heap_and_a_little_of_its_own_pass_and_what_the_program_asks_for_does_not() {
        let jvm = "/opt/jdk/lib/server/libjvm.so";
        assert!(is_own(jvm, &["os::pd_commit_memory"], MAPPING, 4096));
        assert!(is_own(jvm, &["os::malloc", "AllocateHeap"], "heap", 1));
        assert!(!is_own(jvm, &["os::malloc", "AllocateHeap"], "heap", 64));
        assert!(!is_own(jvm, &["os::malloc", "Unsafe_AllocateMemory0"], "heap", 1));
        assert!(!is_own("/opt/jdk/lib/libnio.so", &["map0"], MAPPING, 1));
    }
}
