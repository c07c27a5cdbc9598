//! The file that a run's checkpoints go to, and then its capture.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Result, anyhow};

use super::folder;
use crate::capture::{Capture, Ending, Process};
use crate::output::Output;
use crate::{launch, text};

/// The capture of a run that lasted this many seconds is too dear to replace.
const LONG_RUN: f64 = 60.0;

pub(crate) struct CaptureFile {
    /// What the user named, or the new file in the folder that they named.
    output: Option<Output>,
    /// The file in the cache, once that one has not served.
    stand_in: Option<Output>,
    program: String,
    /// Whether the run is one that cannot be made again, so that no earlier capture is replaced,
    /// and its own goes to the cache rather than nowhere.
    keeps_all: bool,
    has_written: bool,
    /// Whether dripline chose the name, and has put something there to hold the place.
    holds_place: bool,
    /// Whether the file that was there is dear, as found by [`Self::look_ahead`].
    earlier: Option<(Version, bool)>,
    /// What the user should hear about where captures are.
    pub(crate) notes: Vec<String>,
}

impl CaptureFile {
    pub(crate) fn new(output: Option<Output>, program: &str, keeps_all: bool) -> Self {
        let program = text::file_name(program).chars().take(50).collect();
        Self {
            output,
            stand_in: None,
            program,
            keeps_all,
            has_written: false,
            holds_place: false,
            earlier: None,
            notes: Vec::new(),
        }
    }

    /// A new file in `folder`, which is made if need be.
    pub(crate) fn in_folder(folder: &Path, program: &str, test: Option<&str>) -> Result<Self> {
        let output = Output::check(&folder::take_place(folder, program, test)?)?;
        Ok(Self { has_written: true, holds_place: true, ..Self::new(Some(output), program, false) })
    }

    pub(super) fn give_up_place(&mut self) {
        let output = self.output.take().filter(|_| self.holds_place);
        output.as_ref().and_then(Output::target).map(fs::remove_file);
    }

    /// Writes a checkpoint, or the capture if the user wants one.
    pub(crate) fn save(&mut self, capture: &Capture) -> Result<()> {
        if capture.is_checkpoint && self.output.as_ref().and_then(Output::target).is_none() {
            return self.save_to_cache(capture).map(drop);
        }
        let saved = self.save_as_named(capture);
        if saved.is_ok() {
            self.stand_in.take().as_ref().and_then(Output::target).map(fs::remove_file);
        } else if let Some(Ok(path)) = self.keeps_all.then(|| self.save_to_cache(capture)) {
            self.notes.extend(
                (!capture.is_checkpoint)
                    .then(|| format!("the capture is in {} instead", path.display())),
            );
        }
        saved
    }

    /// Has it write nothing at the end.
    pub(crate) fn discard(&mut self) {
        self.output = None;
    }

    fn save_as_named(&mut self, capture: &Capture) -> Result<()> {
        let Some(output) = &self.output else { return Ok(()) };
        if let Some(target) =
            output.target().filter(|target| !self.has_written && self.is_dear(target))
        {
            let kept = set_aside(target).map_err(|error| {
                anyhow!(
                    "cannot set the earlier {} aside: {}",
                    target.display(),
                    text::cause(&error)
                )
            })?;
            self.notes.push(format!("the earlier capture is kept as {}", kept.display()));
        }
        output.write(|out| capture.write_to(out))?;
        self.has_written = true;
        Ok(())
    }

    fn save_to_cache(&mut self, capture: &Capture) -> Result<PathBuf> {
        let stand_in = self.stand_in.take().map_or_else(|| stand_in(&self.program), Ok)?;
        let stand_in = self.stand_in.insert(stand_in);
        stand_in.write(|out| capture.write_to(out))?;
        Ok(stand_in.target().map(PathBuf::from).unwrap_or_default())
    }

    /// The file that the first save would have to read, if there is one.
    pub(super) fn earlier(&self) -> Option<&Path> {
        self.output.as_ref()?.target().filter(|target| !self.has_written && target.is_file())
    }

    /// Reads that now.
    pub(super) fn look_ahead(&mut self) {
        self.earlier = self.earlier().and_then(|path| Some((version(path)?, self.is_dear(path))));
    }

    /// Whether `path` holds what a restart must not overwrite.
    fn is_dear(&self, path: &Path) -> bool {
        if let Some((_, is_dear)) = self.earlier.filter(|&(seen, _)| version(path) == Some(seen)) {
            return is_dear;
        }
        // The second is what a script gives when its child is killed.
        let kills = [
            Ending::Killed { signal: libc::SIGKILL },
            Ending::Exited { status: 128 + libc::SIGKILL },
        ];
        let is_dear = |process: &Process| {
            process.seconds() >= LONG_RUN
                || (process.is_command() && kills.contains(&process.ending))
        };
        Capture::read(path).is_ok_and(|old| {
            self.keeps_all || old.is_checkpoint || old.processes.iter().any(is_dear)
        })
    }
}

/// What changes when a file is replaced or written to.
type Version = (u64, u64, i64, i64);

fn version(path: &Path) -> Option<Version> {
    fs::metadata(path).ok().map(|it| (it.ino(), it.size(), it.ctime(), it.ctime_nsec()))
}

/// Renames `a.drip` to the first of `a.1.drip`, `a.2.drip` and so on that is free.
fn set_aside(path: &Path) -> io::Result<PathBuf> {
    let numbered = |number: u64| {
        let mut extension = OsString::from(number.to_string());
        extension.extend(path.extension().into_iter().flat_map(|old| [".".as_ref(), old]));
        path.with_extension(extension)
    };
    let free = (1..)
        .map(numbered)
        .find(|path| fs::symlink_metadata(path).is_err())
        .expect("it has no end");
    fs::rename(path, &free).map(|()| free)
}

/// A new file in the user's cache.
fn stand_in(program: &str) -> Result<Output> {
    let folder =
        launch::cache_home().map_or_else(env::temp_dir, |cache| cache.join("dripline/checkpoints"));
    let make = || {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let file = tempfile::Builder::new()
            .prefix(&format!("{program}-"))
            .suffix(".drip")
            .tempfile_in(&folder)?;
        io::Result::Ok(file.keep()?.1)
    };
    Output::check(&make().map_err(|error| {
        anyhow!("cannot write in {}: {}", folder.display(), text::cause(&error))
    })?)
}
