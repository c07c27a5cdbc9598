//! Finds a module's separate debug file, in the places that gdb looks in.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

use super::binary::hex;
use super::debuginfod::Debuginfod;
use super::elf::Elf;

const SYSTEM_ROOT: &str = "/usr/lib/debug";

/// Where debug files may be.
pub(crate) struct Search {
    roots: Vec<PathBuf>,
    servers: Debuginfod,
    pub(super) remembers: bool,
}

impl Search {
    /// Looks in `roots`, then in the system's folder, then on the servers of `DEBUGINFOD_URLS`.
    pub(crate) fn new(roots: &[PathBuf]) -> Self {
        Self {
            roots: [roots, &[SYSTEM_ROOT.into()]].concat(),
            servers: Debuginfod::from_environment(),
            remembers: false,
        }
    }

    /// For questions that come again and again: a module is read only for an address that is new.
    pub(crate) fn remembering(self) -> Self {
        Self { remembers: true, ..self }
    }

    /// The same with no download. A module that would need one has a problem.
    pub(crate) fn offline(self) -> Self {
        Self { servers: self.servers.unasked(), ..self }
    }

    /// The debug file of a module. The error says why a server could not be asked.
    pub(super) fn debug_file(
        &self,
        module: Option<&Elf>,
        build_id: Option<&[u8]>,
    ) -> Result<Option<Elf>, String> {
        let local = build_id
            .and_then(|id| self.by_build_id(id))
            .or_else(|| self.by_link(module?, build_id));
        match (local, build_id) {
            (None, Some(id)) => self.servers.fetch(id),
            (local, _) => Ok(local),
        }
    }

    /// The file that `dwz` moved the shared parts of `debug` to.
    pub(super) fn supplement(&self, debug: &Elf) -> Option<Elf> {
        let parsed = debug.parsed();
        let (path, id) = parsed.gnu_debugaltlink().ok()??;
        let path = debug.path.canonicalize().ok()?.parent()?.join(OsStr::from_bytes(path));
        let local =
            Elf::at(&path).filter(|elf| elf.has_build_id(id)).or_else(|| self.by_build_id(id));
        local.or_else(|| self.servers.fetch(id).ok()?)
    }

    fn by_build_id(&self, id: &[u8]) -> Option<Elf> {
        let (first, rest) = id.split_at_checked(1)?;
        let name = format!(".build-id/{}/{}.debug", hex(first), hex(rest));
        self.roots
            .iter()
            .filter_map(|root| Elf::at(&root.join(&name)))
            .find(|elf| elf.has_build_id(id))
    }

    fn by_link(&self, module: &Elf, build_id: Option<&[u8]>) -> Option<Elf> {
        let parsed = module.parsed();
        let (name, checksum) = parsed.gnu_debuglink().ok()??;
        let name = Path::new(OsStr::from_bytes(name));
        let folder = module.path.parent()?;
        let mirrored = folder.strip_prefix("/").unwrap_or(folder);
        let in_roots = self.roots.iter().flat_map(|root| [root.join(mirrored), root.clone()]);
        let folders = [folder.into(), folder.join(".debug")].into_iter().chain(in_roots);
        folders
            .filter(|folder| folder.join(name) != module.path)
            .filter_map(|folder| Elf::at(&folder.join(name)))
            .find(|elf| {
                build_id.is_some_and(|id| elf.has_build_id(id))
                    || crc32fast::hash(elf.bytes()) == checksum
            })
    }
}
