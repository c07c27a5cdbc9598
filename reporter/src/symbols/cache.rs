//! Keeps the names that debug information has given in the user's cache, for later runs.
//!
//! An entry's name is a hash of all that its answers depend on: the build id, the size and time of
//! each file, and those of this command. So none is ever out of date, and no other release reads it.
//! The cache only saves time: whatever goes wrong with it is passed over.

use std::fs::{self, DirBuilder};
use std::hash::Hash;
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hashbrown::HashMap;
use xxhash_rust::xxh3::Xxh3;

use super::elf::{self, Stamp};
use super::files::Files;
use super::{Binary, Named};
use crate::launch::cache_home;

/// Less debug information is read as quickly as an entry.
const LEAST_DWARF: u64 = 1 << 20;
/// The oldest entries go when the folder holds more, or when they are this old.
const MOST_BYTES: u64 = 64 << 20;
const MOST_AGE: Duration = Duration::from_secs(30 * 24 * 3600);
const MOST_UNPACKED: u64 = 256 << 20;

/// Where one module's names are kept.
#[derive(PartialEq)]
pub(super) struct Entry(PathBuf);

impl Entry {
    /// `None` if they are not to be kept.
    pub(super) fn of(binary: &Binary, files: &Files) -> Option<Self> {
        (files.problem.is_none() && files.dwarf_bytes() >= LEAST_DWARF).then_some(())?;
        let command = Stamp::of(&fs::metadata("/proc/self/exe").ok()?)?;
        let mut hasher = Xxh3::new();
        (binary.raw_build_id()?, files.stamps, command).hash(&mut hasher);
        Some(Self(cache_home()?.join(format!("dripline/symbols/{:032x}", hasher.digest128()))))
    }

    pub(super) fn read(&self) -> Option<Vec<(u64, Named)>> {
        let file = elf::open(&self.0).ok()?;
        // Names decide what is suppressed, so another user's are not taken.
        (file.metadata().ok()?.uid() == rustix::process::geteuid().as_raw()).then_some(())?;
        let mut body = Vec::new();
        zstd::Decoder::new(file).ok()?.take(MOST_UNPACKED).read_to_end(&mut body).ok()?;
        rmp_serde::from_slice(&body).ok()
    }

    pub(super) fn write(&self, names: &HashMap<u64, Named>) -> Option<()> {
        let folder = self.0.parent()?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder).ok()?;
        let mut packer = zstd::Encoder::new(Vec::new(), 1).ok()?;
        packer.include_checksum(true).ok()?;
        let mut buffered = BufWriter::new(packer);
        rmp_serde::encode::write(&mut buffered, &Vec::from_iter(names)).ok()?;
        let packed = buffered.into_inner().ok()?.finish().ok()?;
        // Past the limit on a file's size, the write would raise a signal.
        let limit = rustix::process::getrlimit(rustix::process::Resource::Fsize).current;
        limit.is_none_or(|limit| packed.len() as u64 <= limit).then_some(())?;
        let mut draft = tempfile::NamedTempFile::new_in(folder).ok()?;
        draft.write_all(&packed).ok()?;
        draft.persist(&self.0).ok()?;
        prune(folder, MOST_BYTES, SystemTime::now().checked_sub(MOST_AGE)?)
    }
}

fn prune(folder: &Path, most_bytes: u64, oldest: SystemTime) -> Option<()> {
    let described = fs::read_dir(folder).ok()?.flatten().filter_map(|entry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    });
    let (mut all, mut held) = (Vec::from_iter(described), 0u64);
    all.sort_unstable();
    for (written, bytes, path) in all.into_iter().rev() {
        held = held.saturating_add(bytes);
        if held > most_bytes || written < oldest {
            let _ = fs::remove_file(path);
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_entries_go_first_and_so_does_what_is_too_old() {
        let (folder, day) = (tempfile::tempdir().unwrap(), Duration::from_secs(86_400));
        let left = || {
            let names = fs::read_dir(&folder).unwrap().map(|it| it.unwrap().file_name());
            std::collections::BTreeSet::from_iter(names.map(|it| it.into_string().unwrap()))
        };
        for days in 1..=5 {
            let file = fs::File::create(folder.path().join(days.to_string())).unwrap();
            file.set_len(100).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + day * days).unwrap();
        }
        prune(folder.path(), 1000, SystemTime::UNIX_EPOCH + day * 2);
        assert_eq!(Vec::from_iter(left()), ["2", "3", "4", "5"]);
        prune(folder.path(), 299, SystemTime::UNIX_EPOCH);
        assert_eq!(Vec::from_iter(left()), ["4", "5"]);
    }
}
