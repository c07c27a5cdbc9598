//! Writes a file whole or not at all, so that a failure never replaces a good one.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use rustix::fs::Access;
use tempfile::NamedTempFile;

use crate::text;

const STDOUT: &str = "/dev/stdout";

/// A path that was writable when it was checked.
pub(crate) struct Output {
    path: PathBuf,
    /// The file to replace, past any links; `None` for a device or pipe, which is written in place.
    target: Option<PathBuf>,
}

impl Output {
    /// Checks `path` before the work starts, and leaves nothing there. `-` is standard output.
    pub(crate) fn check(path: &Path) -> Result<Self> {
        let path = if path.as_os_str() == "-" { Path::new(STDOUT) } else { path };
        Self::try_check(path).map_err(|error| cannot_write(path, &error))
    }

    fn try_check(path: &Path) -> io::Result<Self> {
        let target = match fs::metadata(path) {
            Ok(found) if found.is_dir() => return Err(io::Error::from_raw_os_error(libc::EISDIR)),
            Ok(found) if found.is_file() && is_in_other_root(path) => Some(path.into()),
            Ok(found) => {
                rustix::fs::access(path, Access::WRITE_OK)?;
                // `/dev/stdout` may lead to a plain file that the shell holds open.
                let is_descriptor =
                    [STDOUT, "/dev/stderr", "/dev/fd", "/proc"].iter().any(|p| path.starts_with(p));
                (found.is_file() && !is_descriptor).then(|| path.canonicalize()).transpose()?
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound && !names_a_folder(path) => {
                Some(std::path::absolute(path)?)
            }
            Err(error) => return Err(error),
        };
        target.as_deref().map(draft_beside).transpose()?;
        Ok(Self { path: path.into(), target })
    }

    /// The plain file that it replaces, if it is one.
    pub(crate) fn target(&self) -> Option<&Path> {
        self.target.as_deref()
    }

    pub(crate) fn is_stdout(&self) -> bool {
        self.path == Path::new(STDOUT)
    }

    /// Whether writing this would replace `other`.
    pub(crate) fn replaces(&self, other: &Path) -> bool {
        let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
        self.target.as_deref().is_some_and(|target| match identity(target) {
            None => std::path::absolute(other).is_ok_and(|other| other == target),
            found => found == identity(other),
        })
    }

    /// Opens it for what must be readable while it is written.
    pub(crate) fn stream(&self) -> io::Result<File> {
        self.target
            .as_ref()
            .map_or_else(|| File::options().append(true).open(&self.path), File::create)
    }

    pub(crate) fn failure(&self, error: &io::Error) -> anyhow::Error {
        cannot_write(&self.path, error)
    }

    pub(crate) fn write(
        &self,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let fill = |file: &File| {
            let mut writer = BufWriter::new(file);
            content(&mut writer).and_then(|()| writer.flush())
        };
        let result = match &self.target {
            None => File::options().append(true).open(&self.path).and_then(|file| fill(&file)),
            Some(target) => draft_beside(target).and_then(|draft| {
                if let Ok(old) = fs::metadata(target) {
                    draft.as_file().set_permissions(old.permissions())?;
                }
                fill(draft.as_file())?;
                draft.as_file().sync_data()?;
                draft.persist(target).map(drop).map_err(|failure| failure.error)
            }),
        };
        result.map_err(|error| cannot_write(&self.path, &error))
    }
}

/// The text of such a link is no path to it.
fn is_in_other_root(path: &Path) -> bool {
    path.starts_with("/proc")
        && path.iter().nth(3).is_some_and(|link| link == "cwd" || link == "root")
}

fn names_a_folder(path: &Path) -> bool {
    path.file_name().is_none() || path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

fn draft_beside(target: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".dripline-").permissions(Permissions::from_mode(0o666));
    builder.tempfile_in(target.parent().unwrap_or(target))
}

fn cannot_write(path: &Path, error: &io::Error) -> anyhow::Error {
    anyhow!("cannot write {}: {}", path.display(), text::cause(error))
}
