//! Finds `libdripline.so`, or unpacks the copy that the command carries.

use std::env;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::geteuid;

use crate::text;

pub(crate) const NAME: &str = "libdripline.so";
static CONTENT: &[u8] = include_bytes!(env!("DRIPLINE_BUILT_LIBRARY"));

pub(crate) fn write_library(out: &mut dyn Write) -> io::Result<()> {
    out.write_all(CONTENT)
}

/// The user's folder for caches.
pub(crate) fn cache_home() -> Option<PathBuf> {
    let absolute =
        |variable| env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))
}

/// The path of a library that is this command's own, byte for byte, and that the loader can use.
/// An unpacked one stays, since a daemon that outlives the run may still `exec`.
pub(crate) fn library() -> Result<PathBuf> {
    let command = env::current_exe().unwrap_or_default();
    let beside = command.parent().map(|bin| bin.join(NAME));
    let in_prefix = command.ancestors().nth(2).map(|prefix| prefix.join("lib").join(NAME));
    if let Some(installed) = beside
        .into_iter()
        .chain(in_prefix)
        .find(|path| is_ours(path) && check_loadable(path).is_ok())
    {
        return Ok(installed);
    }

    let shared = [env::temp_dir(), "/tmp".into()]
        .map(|folder| folder.join(format!("dripline-{}", geteuid().as_raw())));
    let mut failures = Vec::new();
    for folder in cache_home().map(|cache| cache.join("dripline")).into_iter().chain(shared) {
        match unpack(&folder) {
            Ok(path) => return Ok(path),
            Err(error) => failures.push(format!("{}: {}", folder.display(), text::cause(&error))),
        }
    }
    failures.dedup();
    Err(anyhow!(
        "cannot unpack {NAME} ({}); set XDG_CACHE_HOME to a writable folder",
        failures.join("; ")
    ))
}

fn is_ours(path: &Path) -> bool {
    fs::read(path).is_ok_and(|content| content == CONTENT)
}

fn check_loadable(path: &Path) -> io::Result<()> {
    if !path.is_absolute()
        || path.as_os_str().as_encoded_bytes().iter().any(|byte| b": $".contains(byte))
    {
        return Err(io::Error::other(
            "LD_PRELOAD needs an absolute path without spaces, colons or dollars",
        ));
    }
    if statvfs(path)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("its file system is mounted noexec"));
    }
    Ok(())
}

fn unpack(folder: &Path) -> io::Result<PathBuf> {
    let make_private = |folder: &Path| DirBuilder::new().recursive(true).mode(0o700).create(folder);
    make_private(folder)?;
    // In /tmp, someone else could have planted the name.
    let found = fs::symlink_metadata(folder)?;
    if !found.is_dir() || found.uid() != geteuid().as_raw() || found.mode() & 0o022 != 0 {
        return Err(io::Error::other("it is not this user's alone"));
    }
    check_loadable(folder)?;

    let folder = folder.join(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(CONTENT)));
    let path = folder.join(NAME);
    if !is_ours(&path) {
        make_private(&folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        write_library(&mut draft)?;
        draft.persist(&path)?;
    }
    Ok(path)
}
