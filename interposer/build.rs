//! Link options of `libdripline.so`, which loads on glibc 2.17 whichever glibc it is built on.
//! `src/portable.rs` does the other half, and `scripts/check-library` checks the result.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// What glibc 2.17 has in `libdl.so.2`, by version.
const LIBDL: [(&str, &[&str]); 3] = [
    ("GLIBC_2.2.5", &["dladdr", "dlclose", "dlerror", "dlopen", "dlsym", "dlvsym"]),
    ("GLIBC_2.3.3", &["dladdr1", "dlinfo"]),
    ("GLIBC_2.3.4", &["dlmopen"]),
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // A private copy of libgcc's unwinder. Linking `libgcc_s.so.1` would load the system's copy
    // into a host that brings a newer one of its own.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    // Its fork handlers and the pointers to its hooks last for the life of the process.
    link_with("-Wl,-z,nodelete");
    // Some linkers pack relocations by default, in a form that needs glibc 2.36.
    link_with("-Wl,-z,nopack-relative-relocs");

    // Rust's `std` names these libraries before libc, and the linker looks in this folder first.
    let stubs = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    link_with(&format!("-L{}", stubs.display()));
    write_libdl(&stubs);
    // Before glibc 2.34 libpthread defines `read` and the like too, and librt needs libpthread.
    // Loading it would make a single-threaded host take the locks of a threaded one.
    for name in ["libpthread.so", "librt.so"] {
        write(&stubs.join(name), "/* An empty linker script. */\n");
    }
}

/// Writes a library that is only ever linked against, so that imports get these versions and this
/// file name. glibc 2.34 moved the functions to libc, and still honours both. `.symver` would pair
/// the old version with `libc.so.6`, where a loader before 2.30 then insists on finding it.
fn write_libdl(folder: &Path) {
    let (mut source, mut versions) = (String::new(), String::new());
    for (version, names) in LIBDL {
        source.extend(names.iter().map(|name| format!("void {name}(void) {{}}\n")));
        versions += &format!("{version} {{ {}; }};\n", names.join("; "));
    }
    write(&folder.join("libdl.c"), &source);
    write(&folder.join("libdl.map"), &versions);
    let status = Command::new(env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into()))
        .args(["-shared", "-fPIC", "-nostdlib", "libdl.c", "-o", "libdl.so"])
        .args(["-Wl,-soname,libdl.so.2", "-Wl,--version-script,libdl.map"])
        .current_dir(folder)
        .status()
        .expect("the C compiler can be run");
    assert!(status.success(), "the stub of libdl did not build");
}

fn link_with(argument: &str) {
    println!("cargo::rustc-link-arg-cdylib={argument}");
}

fn write(path: &Path, text: &str) {
    fs::write(path, text).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
}
