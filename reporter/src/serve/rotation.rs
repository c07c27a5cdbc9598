//! Writes a capture now and then into a folder, and removes the oldest to stay within a budget.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, anyhow, ensure};
use wire::Bytes;

use crate::collect::{self, Collected};
use crate::keep::safe_name;
use crate::output::Output;
use crate::symbols::Search;
use crate::{Capture, progress, room, text};

/// How the name ends of one that was made because a cgroup came near its limit.
const NEAR_LIMIT: &str = "-near-limit";
/// The form of the time in a name, with 0 for any digit.
const STAMP: &str = "00000000T000000.000Z";

pub(crate) struct Rotation {
    shelf: Arc<Shelf>,
    every: Option<Duration>,
    due: Option<Instant>,
    is_near_limit: bool,
    writing: Option<JoinHandle<Result<()>>>,
}

struct Shelf {
    folder: PathBuf,
    budget: Bytes,
    search: Search,
}

/// This moment in UTC, for a file's name.
pub(crate) fn stamp() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string().replace(['-', ':'], "")
}

/// The time in the name of a file that a rotation has written.
fn stamp_in(name: &str) -> Option<&str> {
    let stem = name.strip_suffix(".drip")?.trim_end_matches(NEAR_LIMIT);
    let (host, stamp) = stem.rsplit_once('-')?;
    let fits = |(found, wanted): (u8, u8)| {
        if wanted == b'0' { found.is_ascii_digit() } else { found == wanted }
    };
    (host.starts_with("rotated-")
        && stamp.len() == STAMP.len()
        && stamp.bytes().zip(STAMP.bytes()).all(fits))
    .then_some(stamp)
}

impl Rotation {
    /// Makes the folder, and checks that it can be written. Without `every`, it writes only near a
    /// limit and at the end.
    pub(crate) fn new(
        folder: &Path,
        every: Option<Duration>,
        budget: Bytes,
        debug_dirs: &[PathBuf],
    ) -> Result<Self> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        made.map_err(|error| {
            anyhow!("cannot write in {}: {}", folder.display(), text::cause(&error))
        })?;
        let shelf = Shelf { folder: folder.into(), budget, search: Search::new(debug_dirs) };
        Output::check(&shelf.new_path(false))?;
        let due = every.and_then(|every| Instant::now().checked_add(every));
        Ok(Self { shelf: shelf.into(), every, due, is_near_limit: false, writing: None })
    }

    /// Has the next one made as soon as it can be, and named for that.
    pub(crate) fn notice_limit(&mut self) {
        self.is_near_limit = true;
    }

    /// Makes one from what `take` gives, if it is time. Fails if the last could not be written.
    pub(crate) fn tick(&mut self, take: impl FnOnce() -> Vec<Collected>) -> Result<()> {
        if self.writing.as_ref().is_some_and(JoinHandle::is_finished) {
            self.due = self.every.and_then(|every| Instant::now().checked_add(every));
            return self.join();
        }
        if self.writing.is_none()
            && (self.is_near_limit || self.due.is_some_and(|due| due <= Instant::now()))
        {
            let (is_near_limit, shelf) =
                (std::mem::take(&mut self.is_near_limit), self.shelf.clone());
            let collected = take();
            self.writing = Some(thread::spawn(move || {
                shelf.add(
                    &progress::unseen(|| Collected::name(collected, &shelf.search)),
                    is_near_limit,
                )
            }));
        }
        Ok(())
    }

    fn join(&mut self) -> Result<()> {
        self.writing.take().map_or(Ok(()), |thread| thread.join().expect("writing does not panic"))
    }

    /// Adds the run's last capture.
    pub(crate) fn finish(mut self, capture: &Capture) -> Result<()> {
        self.join().and(self.shelf.add(capture, false))
    }
}

impl Shelf {
    fn new_path(&self, is_near_limit: bool) -> PathBuf {
        let (host, why) =
            (safe_name(&room::host_name()), if is_near_limit { NEAR_LIMIT } else { "" });
        self.folder.join(format!("rotated-{host}-{}{why}.drip", stamp()))
    }

    /// Room is made first, so the budget holds at every moment.
    fn add(&self, capture: &Capture, is_near_limit: bool) -> Result<()> {
        if capture.processes.is_empty() {
            return Ok(());
        }
        let mut bytes = Vec::new();
        capture.write_to(&mut bytes)?;
        let size = bytes.len() as u64;
        ensure!(size <= self.budget.0, "it has {size} bytes, more than all of --disk-budget");
        let mut room = self.budget.0 - size;
        for (path, size) in self.newest_first() {
            room = room.checked_sub(size).unwrap_or_else(|| {
                let _ = fs::remove_file(path);
                0
            });
        }
        Output::check(&self.new_path(is_near_limit))?.write(|out| out.write_all(&bytes))
    }

    /// Those of earlier runs and of other hosts too, each with its size.
    fn newest_first(&self) -> Vec<(PathBuf, u64)> {
        let mut paths =
            collect::entries(&self.folder, |name| stamp_in(name).is_some()).unwrap_or_default();
        paths.sort_by_cached_key(|path| {
            stamp_in(text::file_name(&path.to_string_lossy())).map(String::from)
        });
        let sized = |path: PathBuf| {
            Some((fs::symlink_metadata(&path).ok()?.len(), path)).map(|(size, path)| (path, size))
        };
        paths.into_iter().rev().filter_map(sized).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rotations_own_names_are_taken_for_its_files() {
        let now = stamp();
        for own in [format!("rotated-web-7-{now}.drip"), format!("rotated-a-{now}-near-limit.drip")]
        {
            assert_eq!(stamp_in(&own), Some(&*now));
        }
        for other in [
            format!("server-12-{now}.drip"),
            format!("rotated-a-{now}.html"),
            "rotated-a-1.drip".into(),
        ] {
            assert_eq!(stamp_in(&other), None);
        }
    }
}
