//! Java frames, as Java's own stack traces have them, and with names that are the same in each run.

use wire::{Language, SourceFrame};

use crate::collect::tree::{Source, Spot};

/// `None` for the glue of lambdas, method handles and reflection. The JVM makes that as it goes, and
/// replaces it once it is hot, so it would split one line's blocks among several sites.
pub(super) fn source(frame: SourceFrame) -> Option<Source> {
    let (function, file) = (text(frame.function), text(frame.file));
    let line = (frame.line != 0).then_some(frame.line);
    let Some((class, method)) = function.rsplit_once('.') else {
        return Some(Source {
            language: Language::Java,
            function: function.into(),
            file: None,
            line,
        });
    };
    // A hidden class has its address after its name.
    let (class, is_hidden) = class.split_once("+0x").map_or((class, false), |it| (it.0, true));
    let (package, name) = class.split_at(class.rfind('/').map_or(0, |at| at + 1));
    let is_glue = match package {
        "java/lang/" => method == "runWith",
        "java/lang/invoke/" => name.starts_with("LambdaForm$") || name.ends_with("$Holder"),
        "sun/reflect/" | "jdk/internal/reflect/" => {
            name.contains("MethodAccessor")
                || name.contains("ConstructorAccessor")
                || name.contains("HandleAccessor")
        }
        _ => false,
    };
    if is_glue || line.is_none() && (is_hidden || name.contains("$$Lambda")) {
        return None;
    }
    // Proxies, and the packages that they are put in, are numbered as they are made.
    let class = if name.starts_with("$Proxy") && file.is_empty() { "$Proxy" } else { class };
    let folder = if file.contains('/') { "" } else { package };
    Some(Source {
        language: Language::Java,
        function: format!("{}.{method}", class.replace('/', ".")).into(),
        file: (!file.is_empty()).then(|| format!("{folder}{file}").into()),
        line,
    })
}

/// Whether what lies outside it is a virtual thread's carrier, which changes.
pub(super) fn starts_stack(source: &Source) -> bool {
    &*source.function == "jdk.internal.vm.Continuation.enterSpecial"
}

/// The native frames that lie inside the Java ones. A native walk ends at the JVM's generated code.
pub(super) fn inside(native: &[Spot]) -> &[Spot] {
    native.strip_suffix(&[Spot::Unknown, Spot::Truncated]).unwrap_or(native)
}

/// A class file writes a character past U+FFFF as two surrogates.
fn text(bytes: &[u8]) -> String {
    simd_cesu8::mutf8::decode_lossy(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(function: &[u8], file: &str, line: u32) -> Option<String> {
        let source = source(SourceFrame { line, function, file: file.as_bytes() })?;
        Some(format!("{} {}", source.function, source.file.unwrap_or_default()))
    }

    #[test]
    fn names_are_those_of_the_source_and_hold_nothing_of_the_run() {
        let kept: [(&[u8], _, _, _); 5] = [
            (b"a/b/C$D.<init>", "C.java", 3, "a.b.C$D.<init> a/b/C.java"),
            (b"Main.\xed\xa0\xb5\xed\xb1\xa5", "Main.java", 3, "Main.\u{1d465} Main.java"),
            (b"a/Script+0x00007f12.run", "/s/x.groovy", 3, "a.Script.run /s/x.groovy"),
            (b"jdk/proxy2/$Proxy17.call", "", 0, "$Proxy.call "),
            (b"[deoptimizing]", "", 0, "[deoptimizing] "),
        ];
        for (function, file, line, expected) in kept {
            assert_eq!(shown(function, file, line).as_deref(), Some(expected));
        }
        for glue in [
            "a/B$$Lambda$7.run",
            "a/B$$Lambda+0x7f.run",
            "sun/reflect/GeneratedMethodAccessor9.invoke",
        ] {
            assert_eq!(shown(glue.as_bytes(), "", 0), None);
        }
    }
}
