//! The folders, among the process's own, for the library and the rings.
//!
//! All is made as the process's user, and no link is followed, since that user may have planted it.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, anyhow};
use rustix::fs::{Mode, OFlags, StatVfsMountFlags, fstatvfs, openat};
use tempfile::TempDir;
use wire::folder::ATTACHED_SUFFIX;

use crate::running::{Running, path_of};
use crate::scan::maps::Area;
use crate::{launch, text};

/// In the order in which they are tried. Docker's `/dev/shm` allows no code.
const FOR_RINGS: [&str; 4] = ["/dev/shm", "/tmp", "/var/tmp", "/run"];
const FOR_LIBRARY: [&str; 4] = ["/tmp", "/var/tmp", "/dev/shm", "/run"];

pub(crate) struct Places<'a> {
    process: &'a Running,
    root: File,
    /// The folder that the user has named.
    chosen: Option<&'a Path>,
}

/// The library, as the process knows it.
pub(super) struct Library {
    pub(super) path: PathBuf,
    /// The file that it has yet to load, and the folder that this lies in.
    copy: Option<(TempDir, File)>,
}

impl Library {
    pub(super) fn is_loaded(&self) -> bool {
        self.copy.is_none()
    }
}

/// The path of a mapping's file, even if that has been removed.
fn name_of(area: &Area) -> &str {
    area.name.trim_end_matches(" (deleted)")
}

pub(super) fn file_of(area: &Area) -> &str {
    text::file_name(name_of(area))
}

/// Whether it is of the library as an attach has loaded it.
pub(super) fn is_attached_copy(area: &Area) -> bool {
    let folder = name_of(area).strip_suffix(launch::LIBRARY).and_then(|it| it.strip_suffix('/'));
    folder.is_some_and(|folder| folder.ends_with(ATTACHED_SUFFIX))
}

impl<'a> Places<'a> {
    pub(crate) fn new(process: &'a Running, chosen: Option<&'a Path>) -> Result<Self> {
        Ok(Self { process, root: process.root()?, chosen })
    }

    pub(super) fn open(&self, path: &Path) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        path.components().try_fold(self.root.try_clone()?, |folder, part| match part {
            Component::RootDir => Ok(folder),
            Component::Normal(name) => Ok(openat(&folder, name, flags, Mode::empty())?.into()),
            _ => Err(io::Error::other("its path is not a plain one")),
        })
    }

    /// Has `make` put something in the first of the folders that allows it. Returns that, the folder as
    /// the process knows it, and the open folder, through which `make` was given its path.
    fn first<T>(
        &self,
        usual: [&str; 4],
        what: &str,
        mut make: impl FnMut(&File) -> io::Result<T>,
    ) -> Result<(T, PathBuf, File)> {
        let paths = self.chosen.map_or_else(|| usual.map(Path::new).into(), |path| vec![path]);
        let mut failures = Vec::new();
        for path in paths {
            let made =
                self.open(path).and_then(|it| Ok((self.process.user.act(|| make(&it))?, it)));
            match made {
                Ok((made, folder)) => return Ok((made, path.into(), folder)),
                Err(error) => failures.push(format!("{}: {}", path.display(), text::cause(&error))),
            }
        }
        Err(anyhow!(
            "process {} has no folder for {what} ({}); name one that it may write to with --folder",
            self.process.pid,
            failures.join("; ")
        ))
    }

    /// The same for the rings. The open folder must outlive what `make` has made.
    pub(crate) fn for_rings<T>(
        &self,
        make: impl Fn(&Path) -> io::Result<T>,
    ) -> Result<(T, PathBuf, File)> {
        self.first(FOR_RINGS, "the rings", |folder| make(&path_of(folder)))
    }

    /// The one that the process has, or else a new copy, which is removed when this is dropped. The
    /// loader knows a library by the path that it was loaded from, whether or not the file is there.
    pub(super) fn library(&self) -> Result<Library> {
        if let Some(area) = self.process.areas()?.iter().find(|area| is_attached_copy(area)) {
            return Ok(Library { path: self.process.own_name(name_of(area)), copy: None });
        }
        let (directory, parent, opened) = self.first(FOR_LIBRARY, "the library", |folder| {
            if fstatvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
                return Err(io::Error::other("it is mounted noexec"));
            }
            let directory = tempfile::Builder::new()
                .prefix("")
                .rand_bytes(12)
                .suffix(ATTACHED_SUFFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(path_of(folder))?;
            let path = directory.path().join(launch::LIBRARY);
            let mut file = BufWriter::new(
                File::options().write(true).create_new(true).mode(0o500).open(path)?,
            );
            launch::write_library(&mut file).and_then(|()| file.flush())?;
            Ok(directory)
        })?;
        let path =
            parent.join(directory.path().file_name().unwrap_or_default()).join(launch::LIBRARY);
        Ok(Library { path, copy: Some((directory, opened)) })
    }
}
