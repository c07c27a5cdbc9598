//! The native library that asked for a resource.

use std::borrow::Cow;

use wire::Language;

use super::{java, steady_name};
use crate::analyse::{Frame, Label, frames};
use crate::capture::{Stack, Stacks};
use crate::text::file_name;

/// How the names start of those that allocate for their callers, or only pass a call on.
const PASSED_OVER: [&str; 13] = [
    "ld-linux",
    "ld-2.",
    "libc.so",
    "libc-2.",
    "libpthread",
    "libdl.so",
    "libc++",
    "libstdc++",
    "libgcc_s",
    "libjemalloc",
    "libtcmalloc",
    "libmimalloc",
    "libffi",
];
/// The calls by which a runtime hands memory to a library.
const HANDOUTS: [&str; 5] =
    ["PyMem_", "PyObject_Malloc", "PyObject_Calloc", "PyObject_Realloc", "jni_Get"];

fn module<'a>(frame: &Frame<'a>) -> Option<&'a str> {
    frame.code.map(|(module, _)| file_name(&module.path))
}

fn is_named(frame: &Frame, starts: &[&str]) -> bool {
    matches!(frame.label, Label::Function(name) if starts.iter().any(|it| name.starts_with(it)))
}

/// A file's name, or else the way by which managed code has reached the allocator itself.
pub(in crate::analyse) fn library(stack: Stack, stacks: &Stacks) -> Cow<'_, str> {
    let all = || stacks.places(stack).flat_map(|place| frames::at(place, stacks));
    let native = || all().take_while(|frame| !frame.is_managed());
    let is_passed = |name: &str| PASSED_OVER.iter().any(|start| name.starts_with(start));
    let callers = || native().filter(|frame| module(frame).is_some_and(|name| !is_passed(name)));
    let managed = || all().filter(Frame::is_managed);

    let Some(mut caller) = callers().next() else {
        return match (managed().next(), native().find_map(|frame| module(&frame))) {
            (Some(frame), _) if frame.language == Language::Java => straight_from_java(&frame),
            (Some(frame), None) if frame.language == Language::Python => "CPython".into(),
            (_, name) => name.unwrap_or("[unknown code]").into(),
        };
    };
    if caller.is_of_runtime() {
        if let Some(way) = through_unsafe(managed()) {
            return way;
        }
        let entrance = callers().take_while(Frame::is_of_runtime).last();
        if entrance.is_some_and(|entrance| is_named(&entrance, &HANDOUTS)) {
            caller = callers().find(|frame| !frame.is_of_runtime()).unwrap_or(caller);
        }
    }
    match steady_name(module(&caller).unwrap_or_default()) {
        name if name == "jna*.tmp" || name.starts_with("libjnidispatch") => "JNA".into(),
        name if name.starts_with("_ctypes.") => "ctypes".into(),
        name if name.starts_with("_cffi_backend.") => "cffi".into(),
        name if caller.is_of_runtime() && name.trim_start_matches("lib").starts_with("python") => {
            "CPython".into()
        }
        name => name,
    }
}

/// The first two parts of its class's name.
fn package<'a>(frame: &Frame<'a>) -> &'a str {
    let class = java::names(frame).0;
    &class[..class.match_indices('.').nth(1).map_or(class.len(), |(at, _)| at)]
}

/// A native method that ends in a tail call leaves no frame of its library.
fn straight_from_java<'a>(frame: &Frame<'a>) -> Cow<'a, str> {
    match frame.line {
        _ if is_named(frame, &["com.sun.jna."]) => "JNA".into(),
        None if !is_named(frame, &["java.", "jdk."]) => format!("JNI ({})", package(frame)).into(),
        _ => "foreign function API".into(),
    }
}

/// The JVM makes these calls, but for a buffer, an arena or a package.
fn through_unsafe<'a>(mut managed: impl Iterator<Item = Frame<'a>>) -> Option<Cow<'a, str>> {
    let is_unsafe = |frame: &Frame| java::names(frame).0.ends_with(".misc.Unsafe");
    managed
        .next()
        .filter(|frame| is_unsafe(frame) && java::names(frame).1.contains("allocateMemory"))?;
    Some(match managed.find(|frame| !is_unsafe(frame)) {
        Some(user) if is_named(&user, &["java.nio."]) => "Unsafe (direct buffers)".into(),
        Some(user) if is_named(&user, &["jdk.internal.foreign."]) => "Unsafe (arenas)".into(),
        Some(user) => format!("Unsafe ({})", package(&user)).into(),
        None => "Unsafe".into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::{Function, Module, Place};

    /// A word is `function@module`, or else a Java method, which with `!` is a native one.
    fn library_of(words: &str) -> String {
        let mut stacks = Stacks::default();
        for (index, word) in (0..).zip(words.split_whitespace().rev()) {
            let (name, module) = word.split_once('@').unwrap_or((word, ""));
            stacks.names.push(name.trim_end_matches('!').into());
            stacks.modules.push(Module { path: module.into(), build_id: None, problem: None });
            let line = (!name.ends_with('!')).then_some(1);
            let function = Function { name: Some(index), file: None, line, symbol: None };
            stacks.places.push(match module {
                "" => Place::Source { language: Language::Java, function },
                _ => {
                    let functions = vec![function];
                    Place::Code { module: index, offset: 0, functions, call: 0, callee: None }
                }
            });
            stacks.nodes.push((Stack(index), index));
        }
        library(Stack(stacks.nodes.len() as u32), &stacks).into()
    }

    #[test]
    fn it_is_the_first_that_did_more_than_pass_the_call_on() {
        let unsafe_call = "malloc@/jdk/libjvm.so jdk.internal.misc.Unsafe.allocateMemory0!";
        let cases = [
            ("strdup@/lib/libc.so.6 open@/lib/libz.so.1 main@/srv/shop", "libz.so.1"),
            ("fopen@/lib/libc.so.6", "libc.so.6"),
            ("new@/lib/libstdc++.so.6 open@/tmp/librocksdbjni1.so a.B.c!", "librocksdbjni*.so"),
            (
                "malloc@/jdk/libjvm.so jni_GetStringUTFChars@/jdk/libjvm.so get@/a/libb.so",
                "libb.so",
            ),
            ("malloc@/jdk/libjvm.so jni_FindClass@/jdk/libjvm.so get@/a/libb.so", "libjvm.so"),
            (&format!("{unsafe_call} java.nio.DirectByteBuffer.<init>"), "Unsafe (direct buffers)"),
            (&format!("{unsafe_call} io.netty.util.Memory.get"), "Unsafe (io.netty)"),
            ("com.sun.jna.Native.malloc! a.B.c", "JNA"),
            ("org.shop.db.Rows.open! a.B.c", "JNI (org.shop)"),
            ("a.B.c", "foreign function API"),
            ("call@/lib/libffi.so.8 proc@/v/lib-dynload/_ctypes.cpython-312.so", "ctypes"),
            ("PyMem_RawMalloc@/v/libpython3.12.so fill@/v/numpy/core.so", "core.so"),
            ("PyList_New@/v/libpython3.12.so fill@/v/numpy/core.so", "CPython"),
        ];
        for (words, expected) in cases {
            assert_eq!(library_of(words), expected, "{words}");
        }
    }
}
