//! Tells what a JVM and its JDK take for themselves from what the program asks of them.
//!
//! All that they allocate is their own, but for a few entrances whose result the caller must release.
//! A stripped `libjvm.so` has no names for those, so there the Java frame and the depth decide.

use wire::Language;

use super::glibc;
use crate::analyse::{Frame, Label};
use crate::capture::Kind;

const PACKAGES: &str = "java. javax. jdk. sun. com.sun.";
const OTHERS_PACKAGES: &str = "com.sun.jna.";
const NATIVE_METHODS: &str = "Java_java_ Java_javax_ Java_jdk_ Java_sun_ Java_com_sun_";
/// These run the code of other libraries.
const OTHERS_METHODS: &str = "Java_com_sun_jna_ Java_jdk_internal_loader_ \
    Java_java_lang_ClassLoader_00024NativeLibrary_";

const LIBRARIES: &str = "libjvm.so libjli.so libjava.so libjimage.so libjdwp.so libdt_socket.so \
    libawt libjsvml.so";
/// Others have libraries of these names too.
const COMMON_NAMES: &str = "libzip.so libnio.so libnet.so libextnet.so libverify.so \
    libinstrument.so libmanagement libsunec.so";
/// What they allocate is their caller's.
const HELPERS: &str = "libstdc++.so libgcc_s.so libz.so libnss_";

/// The JDK's native methods that make something which has a `close`, an `end` or a cleaner.
const RESOURCES: &str = "Java_java_util_zip_ Java_sun_nio_ch_FileChannelImpl_map0 \
    Java_sun_nio_ch_UnixFileDispatcherImpl_map0 Java_sun_nio_fs_UnixNativeDispatcher_opendir \
    Java_sun_nio_fs_UnixNativeDispatcher_fdopendir Java_com_sun_imageio_plugins_jpeg_";
/// The frames under which the JDK opens jars and folders, or maps files, for itself.
const OPENERS: &str = "jdk.internal.loader. sun.misc.URLClassPath sun.misc.Resource. \
    sun.launcher. jdk.internal.module. java.lang.module. jdk.internal.jimage. java.util.ServiceLoader \
    java.util.ResourceBundle javax.crypto.JarVerifier sun.net.www.protocol.jar.JarFileFactory. \
    sun.font. sun.awt. sun.java2d. jdk.jfr.internal. jdk.internal.platform.";
/// Of those, the ones that hand the program a stream.
const STREAM_OPENERS: &str = "jdk.internal.loader.BuiltinClassLoader.findResourceAsStream";

const UNSAFE_ENTRANCES: &str = "Unsafe_AllocateMemory Unsafe_ReallocateMemory";
const UNSAFE_METHODS: &str = "jdk.internal.misc.Unsafe.allocateMemory sun.misc.Unsafe.allocateMemory \
    jdk.internal.misc.Unsafe.reallocateMemory sun.misc.Unsafe.reallocateMemory";
/// These only pass a request on to `Unsafe`.
const GO_BETWEENS: &str = "jdk.internal.misc.Unsafe. sun.misc.Unsafe. java.nio.DirectByteBuffer. \
    java.nio.ByteBuffer. jdk.internal.foreign. jdk.incubator.foreign. java.lang.foreign. \
    jdk.internal.reflect. sun.reflect. java.lang.reflect. java.lang.invoke.";
const BUFFER_CACHES: &str =
    "jdk.internal.foreign.BufferStack jdk.internal.foreign.CaptureStateUtil";

/// The functions of JNI and JVMTI that hand out a copy, and those that hand out a reference.
const COPIERS: &str = "GetStringUTFChars GetStringChars GetStringCritical GetBooleanArrayElements \
    GetByteArrayElements GetCharArrayElements GetShortArrayElements GetIntArrayElements \
    GetLongArrayElements GetFloatArrayElements GetDoubleArrayElements Allocate";
const REFERRERS: &str = "NewGlobalRef NewWeakGlobalRef";
/// The most frames that each of the three has in `libjvm.so`, from JDK 8 to 25.
const UNSAFE_DEPTH: usize = 3;
const COPIER_DEPTH: usize = 4;
const REFERRER_DEPTH: usize = 9;

/// Whose a block is, by the code that made it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Maker {
    Jvm,
    /// The JDK, as one resource of the program's.
    Jdk,
    /// The JVM, as room for many of the program's global references.
    References,
    /// Any other native code, or the JVM for it.
    Library,
}

pub(super) fn is_its_own(frames: &[Frame], kind: Kind) -> bool {
    maker(frames, kind) == Maker::Jvm
}

/// RocksDB 9 gives each database a `ReadOptions` that it never closes, and that no program can.
pub(super) fn is_rocksdbs_own(frames: &[Frame], _: Kind) -> bool {
    let is_it = |[inner, outer]: &[Frame; 2]| {
        name(inner) == "org.rocksdb.ReadOptions.<init>"
            && name(outer) == "org.rocksdb.RocksDB.<init>"
    };
    frames.array_windows().any(is_it)
}

pub(crate) fn maker(frames: &[Frame], kind: Kind) -> Maker {
    let (native, outer) = frames.split_at(frames.iter().take_while(|it| it.code.is_some()).count());
    let Some(first) = native.iter().position(|frame| !is_helper(frame)) else {
        return Maker::Library;
    };
    let native = &native[first..];
    if is_in_jvm(&native[0]) {
        return in_jvm(native, outer, kind);
    }
    let method = native.last().map_or("", name);
    // An agent's callback is no part of the method that it comes in.
    match is_jdks_method(native) && !native.iter().any(is_in_jvm) {
        true if starts(method, RESOURCES) && !is_opened_by_jdk(outer) => Maker::Jdk,
        true => Maker::Jvm,
        false if is_in_jdk(&native[0], outer) => Maker::Jvm,
        false => Maker::Library,
    }
}

fn in_jvm(native: &[Frame], outer: &[Frame], kind: Kind) -> Maker {
    let count = native.iter().take_while(|it| is_in_jvm(it) || is_helper(it)).count();
    let (inside, callers) = native.split_at(count);
    let entrance = inside.iter().rfind(|frame| is_in_jvm(frame)).map_or("", name);
    let is_within = |depth| entrance.is_empty() && inside.len() <= depth;
    let Some(caller) = callers.first() else {
        let may_be_unsafe = match outer.first() {
            Some(frame) if is_java(frame) => starts(name(frame), UNSAFE_METHODS),
            frame => frame.is_some_and(|frame| frame.label == Label::Unknown),
        };
        // In JDK 25 the entrance ends in a jump, and so has no frame.
        let has_jumped = starts(entrance, "os::malloc os::realloc");
        let is_unsafe = starts(entrance, UNSAFE_ENTRANCES)
            || (may_be_unsafe && (has_jumped || is_within(UNSAFE_DEPTH)));
        return if is_unsafe && !is_asked_by_jdk(outer) { Maker::Jdk } else { Maker::Jvm };
    };
    let function = entrance.trim_start_matches("checked_");
    let function = function.strip_prefix("jni_").or(function.strip_prefix("jvmti_"));
    let is_one_of = |all: &str| all.split(' ').any(|one| Some(one) == function);
    match () {
        () if is_in_jdk(caller, outer) || is_jdks_method(callers) => Maker::Jvm,
        () if is_one_of(COPIERS) || is_within(COPIER_DEPTH) => Maker::Library,
        () if is_one_of(REFERRERS) => Maker::References,
        // The JVM never loses the room for references.
        () if is_within(REFERRER_DEPTH) && kind >= Kind::Possible => Maker::References,
        () => Maker::Jvm,
    }
}

fn is_jdks_method(native: &[Frame]) -> bool {
    let method = native.last().map_or("", name);
    starts(method, NATIVE_METHODS) && !starts(method, OTHERS_METHODS)
}

/// Of a call of `Unsafe`. `java.util` and `java.lang` ask for none, but call method references.
fn is_asked_by_jdk(outer: &[Frame]) -> bool {
    let is_passing =
        |frame: &&Frame| starts(name(frame), GO_BETWEENS) && !starts(name(frame), BUFFER_CACHES);
    let asker = outer.iter().find(|frame| !is_passing(frame));
    let is_jdks = |it: &Frame| is_of_jdk(it) && !starts(name(it), "java.util. java.lang.");
    asker.is_some_and(is_jdks) || is_jdk_starting(outer)
}

fn is_opened_by_jdk(outer: &[Frame]) -> bool {
    let is_opener = |it: &Frame| starts(name(it), OPENERS) && !starts(name(it), STREAM_OPENERS);
    let is_loading = |it: &Frame| is_java(it) && name(it).ends_with("ClassLoader.loadClass");
    let in_jdk = outer.iter().take_while(|frame| is_of_jdk(frame));
    // All of its frames are, in `javac` and on the JDK's own threads.
    (!outer.is_empty() && in_jdk.clone().count() == outer.len())
        || in_jdk.clone().any(is_opener)
        || outer.iter().any(is_loading)
        || is_jdk_starting(outer)
}

fn is_jdk_starting(outer: &[Frame]) -> bool {
    outer.iter().take_while(|frame| is_of_jdk(frame)).any(|it| name(it).ends_with(".<clinit>"))
}

/// Empty if it has none.
pub(crate) fn name<'a>(frame: &Frame<'a>) -> &'a str {
    if let Label::Function(name) = frame.label { name } else { "" }
}

/// Whether `text` starts with one of the words of `list`.
pub(crate) fn starts(text: &str, list: &str) -> bool {
    // Every stack comes here, and splitting the list would take most of its time.
    let (text, list) = (text.as_bytes(), list.as_bytes());
    text.first().is_some_and(|&first| {
        memchr::memchr_iter(first, list).any(|at| {
            let word = list[at..].iter().take_while(|&&byte| byte != b' ');
            (at == 0 || list[at - 1] == b' ')
                && word.enumerate().all(|(index, byte)| text.get(index) == Some(byte))
        })
    })
}

fn is_java(frame: &Frame) -> bool {
    frame.language == Language::Java
}

/// Whether it is Java code of the JDK's.
pub(super) fn is_of_jdk(frame: &Frame) -> bool {
    is_java(frame) && starts(name(frame), PACKAGES) && !starts(name(frame), OTHERS_PACKAGES)
}

pub(crate) fn is_in_jvm(frame: &Frame) -> bool {
    glibc::module_name(frame) == "libjvm.so"
}

/// Whether it is native code of the JDK's, below these Java frames.
fn is_in_jdk(frame: &Frame, outer: &[Frame]) -> bool {
    let module = glibc::module_name(frame);
    let is_called_by_others = || outer.first().is_some_and(|it| is_java(it) && !is_of_jdk(it));
    starts(module, LIBRARIES)
        || (starts(module, COMMON_NAMES) && module.ends_with(".so") && !is_called_by_others())
}

fn is_helper(frame: &Frame) -> bool {
    glibc::has(frame) || starts(glibc::module_name(frame), HELPERS)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn a_text_starts_with_a_word_as_a_plain_search_finds(
            text in "[ab ]{0,4}",
            words in prop::collection::vec("[ab]{1,3}", 1..4),
        ) {
            let is_so = words.iter().any(|word| text.starts_with(word));
            prop_assert_eq!(super::starts(&text, &words.join(" ")), is_so);
        }
    }
}
