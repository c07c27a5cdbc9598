//! Opens the files of a process that has another root, as one in a container has.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;

use super::elf;
use crate::running::path_of;
use crate::scan::maps::Area;

pub(crate) struct Home {
    pub(crate) root: File,
    /// The pid, in this namespace, of the session's only process.
    pub(crate) pid: Option<u32>,
}

impl Home {
    /// The file that the process knows as `path`, and has mapped from `start` on.
    pub(crate) fn open(&self, path: &Path, start: u64) -> Option<File> {
        self.mapped(start).or_else(|| self.named(path).ok())
    }

    /// It is there even if an upgrade has replaced it. Only root may open a library that way.
    fn mapped(&self, start: u64) -> Option<File> {
        let folder = Path::new("/proc").join(self.pid?.to_string());
        let maps = fs::read_to_string(folder.join("maps")).ok()?;
        let area = maps.lines().filter_map(Area::parse).find(|area| area.range.contains(&start))?;
        let link = folder.join(format!("map_files/{:x}-{:x}", area.range.start, area.range.end));
        let is_executable =
            fs::read_link(folder.join("exe")).is_ok_and(|it| it == Path::new(&area.name));
        elf::open(&if is_executable { folder.join("exe") } else { link }).ok()
    }

    fn named(&self, path: &Path) -> io::Result<File> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        match openat2(&self.root, path, flags, Mode::empty(), ResolveFlags::IN_ROOT) {
            // Before Linux 5.6, an absolute link leads out of the root. The build id tells.
            Err(Errno::NOSYS | Errno::PERM) => {
                elf::open(&path_of(&self.root).join(path.strip_prefix("/").unwrap_or(path)))
            }
            found => elf::open(&path_of(&found?)),
        }
    }
}
