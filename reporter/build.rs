//! Builds `libdripline.so` for the command to embed, so that `cargo install` alone gives all of
//! dripline. Stable Cargo cannot depend on another package's `cdylib`, hence the nested run.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"));
    let root = PathBuf::from(variable("CARGO_MANIFEST_DIR")).join("..");
    let (out, target) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"));
    // The Makefile names one folder for all profiles and for clippy, so that it is built once.
    let folder = env::var_os("PRELOAD_BUILD_DIR").map_or(out.join("preload"), PathBuf::from);
    for input in ["hooks", "interposer", "wire", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }

    let status = Command::new(variable("CARGO"))
        .args([
            "build",
            "--package",
            "dripline-interposer",
            "--profile",
            "preload",
            "--target",
            &target,
        ])
        .arg("--target-dir")
        .arg(&folder)
        .current_dir(root)
        // The outer run's build folder is locked, and its wrapper may be clippy.
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("Cargo can be run");
    assert!(status.success(), "libdripline.so did not build");
    let library = out.join("libdripline.so");
    fs::copy(folder.join(target).join("preload/libdripline.so"), &library).expect("it was built");
    println!("cargo::rustc-env=DRIPLINE_BUILT_LIBRARY={}", library.display());
}
