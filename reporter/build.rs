//! Builds `libdripline.so` for the command to embed, so that `cargo install` alone gives all of
//! dripline. Stable Cargo cannot depend on another package's `cdylib`, hence the nested run.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"));
    let root = PathBuf::from(variable("CARGO_MANIFEST_DIR")).join("..");
    let (out, target) = (PathBuf::from(variable("OUT_DIR")).join("preload"), variable("TARGET"));
    for input in ["interposer", "wire", "Cargo.toml", "Cargo.lock"] {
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
        .arg(&out)
        .current_dir(root)
        // The outer run's build folder is locked, and its wrapper may be clippy.
        .env("CARGO_BUILD_BUILD_DIR", &out)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("Cargo can be run");
    assert!(status.success(), "libdripline.so did not build");
    let library = out.join(target).join("preload/libdripline.so");
    println!("cargo::rustc-env=DRIPLINE_BUILT_LIBRARY={}", library.display());
}
