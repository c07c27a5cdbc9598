//! Finds the session of a running process, by the page that it has mapped.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use anyhow::Result;
use wire::{Channel, Geometry, Identity, Session, Switches, folder};

use super::{Running, path_of};
use crate::scan::maps::Area;

pub(crate) struct Tracking {
    /// The session's folder, and its path as the kernel lists it.
    pub(crate) folder: File,
    pub(crate) name: PathBuf,
    /// Whether that path leads to it from here too.
    pub(crate) is_near: bool,
    /// Whether it is that of a `run` or an `attach`, which no other collector can take over.
    pub(crate) is_temporary: bool,
    /// The control block of its channel, while that has a name.
    pub(crate) header: Option<(Identity, Switches)>,
}

/// The first page of a file, as the words that it holds now.
fn first_page(path: &Path) -> Option<Vec<AtomicU64>> {
    const { assert!(Session::WORDS == Geometry::CONTROL_WORDS) };
    let (flags, mut bytes) = (libc::O_NOFOLLOW | libc::O_NONBLOCK, [0; Session::WORDS * 8]);
    File::options().read(true).custom_flags(flags).open(path).ok()?.read_exact(&mut bytes).ok()?;
    Some(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word).into()).collect())
}

impl Tracking {
    pub(crate) fn has_collector(&self) -> bool {
        let page = first_page(&path_of(&self.folder).join(folder::SESSION));
        page.is_some_and(|page| Session::join(&page).is_some_and(|it| it.collector().is_some()))
    }
}

impl Running {
    /// `None` if it has no session, or only one that is over.
    pub(crate) fn tracking(&self) -> Result<Option<Tracking>> {
        let areas = Vec::from_iter(self.areas()?.into_iter().filter(|area| area.is_shared));
        let mut found = areas.iter().filter_map(|page| self.session_at(page, &areas));
        Ok(found.find(|tracking| !tracking.is_temporary || tracking.has_collector()))
    }

    fn session_at(&self, page: &Area, areas: &[Area]) -> Option<Tracking> {
        let name = page.name.strip_suffix(folder::SESSION)?.strip_suffix('/')?;
        let inside = self.living_path("root").join(self.own_name(name).strip_prefix("/").ok()?);
        let (is_near, folder) = [(true, Path::new(name)), (false, &inside)].into_iter().find_map(
            |(is_near, path)| {
                let folder =
                    File::options().read(true).custom_flags(libc::O_DIRECTORY).open(path).ok()?;
                let found = fs::symlink_metadata(path_of(&folder).join(folder::SESSION)).ok()?;
                (found.ino() == page.inode).then_some((is_near, folder))
            },
        )?;
        let words = first_page(&path_of(&folder).join(folder::SESSION))?;
        let is_temporary = Session::join(&words)?.settings().is_temporary;
        let channels =
            areas.iter().filter_map(|area| area.name.strip_prefix(name)?.strip_prefix('/'));
        let header =
            channels.filter(|file| file.ends_with(folder::CHANNEL_SUFFIX)).find_map(|file| {
                let words = first_page(&path_of(&folder).join(file))?;
                let channel = Channel::new(&words, Channel::geometry_in(&words)?)?;
                Some((channel.identity().filter(|&it| self.who.is(it))?, channel.switches()))
            });
        Some(Tracking { folder, name: name.into(), is_near, is_temporary, header })
    }
}
