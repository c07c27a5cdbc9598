//! What the path of a native module says in a JVM or in Python.

use std::borrow::Cow;
use std::ops::Range;

use crate::text::file_name;

/// `File.createTempFile` adds a random `long`, which has fewer digits once in 100,000 times.
const RANDOM_DIGITS: usize = 15;
/// After these, any number is random.
const ALWAYS_UNPACKED: [&str; 2] = ["jna", "librocksdbjni"];
const UUID: &[u8] = b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

/// Whether it is a part of a JDK or of CPython.
pub(crate) fn is_of_runtime(path: &str) -> bool {
    let name = file_name(path);
    let folder = &path[..path.len() - name.len()];
    let is_python = |rest: &str| {
        rest.trim_end_matches(['t', 'd']).bytes().all(|it| it.is_ascii_digit() || it == b'.')
    };
    match name {
        "libjvm.so" | "libjava.so" | "libjli.so" | "libjimage.so" => true,
        "java" => folder.ends_with("bin/"),
        // Others have libraries of these names too.
        "libzip.so" | "libnio.so" | "libnet.so" | "libverify.so" | "libmanagement.so"
        | "libinstrument.so" | "libsunec.so" | "libawt.so" | "libjsvml.so" => {
            ["jdk", "jre", "jvm", "java"].iter().any(|word| folder.contains(word))
        }
        _ => {
            name.starts_with("libpython3")
                || name.strip_prefix("python").is_some_and(is_python)
                || folder.ends_with("/lib-dynload/")
        }
    }
}

/// Whether a jar has written it to a file of a random name.
pub(super) fn is_unpacked(path: &str) -> bool {
    random_part(file_name(path)).is_some()
}

/// A module's file name, with `*` for a part that is another in each run.
pub(crate) fn steady_name(name: &str) -> Cow<'_, str> {
    match random_part(name) {
        Some(Range { start, end }) => format!("{}*{}", &name[..start], &name[end..]).into(),
        None => name.into(),
    }
}

fn random_part(name: &str) -> Option<Range<usize>> {
    let stem = name.strip_suffix(".so").or_else(|| name.strip_suffix(".tmp"))?;
    let start = stem.trim_end_matches(|c: char| c.is_ascii_digit()).len();
    let least = if ALWAYS_UNPACKED.contains(&&stem[..start]) { 1 } else { RANDOM_DIGITS };
    if stem.len() - start >= least {
        return Some(start..stem.len());
    }
    let fits = |(byte, form): (&u8, &u8)| match form {
        b'-' => byte == form,
        _ => byte.is_ascii_hexdigit(),
    };
    let start = stem.as_bytes().windows(UUID.len()).position(|it| it.iter().zip(UUID).all(fits))?;
    Some(start..start + UUID.len())
}
