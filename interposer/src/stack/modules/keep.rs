//! Keeps a module's names within reach, in case the host deletes its file (hazard 19). Cold work.

use rustix::fs::{self, OFlags};
use rustix::process::Resource;
use rustix::time::{ClockId, clock_gettime};
use wire::folder;

use super::Module;
use crate::channel::Outbox;
use crate::os;
use crate::path::Path;

/// A library that is older was not unpacked for this load.
const YOUNG_SECONDS: i64 = 600;

/// Whether its file could be gone in a moment. A package manager is never that quick.
pub(super) fn may_vanish(module: &Module) -> bool {
    let path = module.path();
    path.starts_with(b"/")
        && !path.starts_with(b"/usr/")
        && !path.starts_with(b"/lib")
        && !module.is_dripline()
}

/// Lets the collector open the file of a library that is being loaded, or copies it into the spool.
pub(super) fn loaded(module: &Module, outbox: &Outbox) {
    if !may_vanish(module) {
        return;
    }
    if outbox.session.collector().is_some() {
        outbox.let_collector_catch_up();
    } else if !outbox.joined.is_over() {
        copy(module, outbox);
    }
}

fn copy(module: &Module, outbox: &Outbox) -> Option<()> {
    let (joined, name) = (outbox.joined, module.name_of_copy());
    let (source, target) =
        (Path::new(&[module.path()])?, joined.folder.join(&name, folder::MODULE_SUFFIX)?);
    let found = fs::stat(source.as_c_str()).ok()?;
    let bytes = found.st_size as u64;
    let is_wanted = clock_gettime(ClockId::Realtime).tv_sec - found.st_ctime < YOUNG_SECONDS
        && fs::stat(target.as_c_str()).is_err()
        && bytes <= os::limit(Resource::Fsize);
    // Events matter more, so copies stop at half the limit.
    (is_wanted && outbox.session.store(bytes, joined.spool_limit / 2)).then_some(())?;

    let draft = joined.folder.join(&name, &format!(".{}.new", os::pid()))?;
    let fill = || {
        let (from, to) =
            (os::open(source.as_c_str(), OFlags::RDONLY).ok()?, os::create(draft.as_c_str()).ok()?);
        let mut done = 0;
        while done < bytes {
            let rest = (bytes - done) as usize;
            fs::sendfile(&to, &from, Some(&mut done), rest).ok().filter(|&sent| sent != 0)?;
        }
        fs::rename(draft.as_c_str(), target.as_c_str()).ok()
    };
    fill().or_else(|| {
        outbox.session.release(bytes);
        fs::unlink(draft.as_c_str()).ok()
    })
}
