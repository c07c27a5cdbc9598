//! The file that a run's checkpoints go to, and then its capture.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Result, anyhow};

use crate::capture::{Capture, Ending};
use crate::output::Output;
use crate::{launch, text};

/// The capture of a run that lasted this many seconds is too dear to replace.
const LONG_RUN: f64 = 60.0;

pub(crate) struct CaptureFile {
    /// What the user named.
    output: Option<Output>,
    /// Where checkpoints go if that is no plain file, once there is one.
    stand_in: Option<Output>,
    program: String,
    /// Whether the run is one that cannot be made again, so that no earlier capture is replaced.
    keeps_all: bool,
    has_written: bool,
    /// Where the file's earlier content is now.
    pub(crate) set_aside: Option<PathBuf>,
}

impl CaptureFile {
    pub(crate) fn new(output: Option<Output>, program: &str, keeps_all: bool) -> Self {
        let program = text::file_name(program).chars().take(50).collect();
        Self { output, stand_in: None, program, keeps_all, has_written: false, set_aside: None }
    }

    /// Writes a checkpoint, or the capture if the user wants one.
    pub(crate) fn save(&mut self, capture: &Capture) -> Result<()> {
        let target = self.output.as_ref().and_then(Output::target);
        if capture.is_checkpoint && target.is_none() {
            let stand_in = self.stand_in.take().map_or_else(|| stand_in(&self.program), Ok)?;
            return self.stand_in.insert(stand_in).write(|out| capture.write_to(out));
        }
        if let Some(target) = target
            .filter(|target| !self.has_written && self.set_aside.is_none() && self.is_dear(target))
        {
            let cannot = |error| {
                anyhow!(
                    "cannot set the earlier {} aside: {}",
                    target.display(),
                    text::cause(&error)
                )
            };
            self.set_aside = Some(set_aside(target).map_err(cannot)?);
        }
        self.output.iter().try_for_each(|output| output.write(|out| capture.write_to(out)))?;
        self.has_written = true;
        if let Some(checkpoint) = self.stand_in.as_ref().and_then(Output::target) {
            let _ = fs::remove_file(checkpoint);
        }
        Ok(())
    }

    /// Whether `path` holds what a restart must not overwrite.
    fn is_dear(&self, path: &Path) -> bool {
        Capture::read(path).is_ok_and(|old| {
            let was_killed = Ending::Killed { signal: libc::SIGKILL };
            self.keeps_all
                || old.is_checkpoint
                || old.processes.iter().any(|process| {
                    process.seconds() >= LONG_RUN
                        || (process.is_command() && process.ending == was_killed)
                })
        })
    }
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
