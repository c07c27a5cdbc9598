//! Gets the library into a process that was started without it, and gives it its orders (see
//! `docs/attach.md`). The other half is in `interposer/src/attach`.

mod inject;
mod jvm;
mod modules;
mod places;
mod refusal;
mod thread;
mod unwind;

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use wire::{Attachment, Session};

use crate::running::Running;
use inject::Injector;
pub(crate) use places::Places;

/// What the user allows beyond the usual.
#[derive(Clone, Copy)]
pub(crate) struct Consent {
    /// To use `ptrace` on a JVM.
    pub(crate) traces_jvm: bool,
    /// To go on in a process that has a seccomp filter of its own.
    pub(crate) ignores_seccomp: bool,
}

/// A process that can be given orders.
pub(crate) struct Guest<'a> {
    process: &'a Running,
    places: &'a Places<'a>,
    /// `None` for a JVM, which has a mechanism of its own.
    injector: Option<Injector<'a>>,
}

impl<'a> Guest<'a> {
    /// Fails with the reason if it cannot be attached. The process is not touched yet.
    pub(crate) fn new(process: &'a Running, places: &'a Places, consent: Consent) -> Result<Self> {
        let areas = process.areas()?;
        refusal::check(process, &areas, consent)?;
        let is_jvm = areas.iter().any(|area| places::file_of(area) == "libjvm.so");
        let injector =
            (!is_jvm || consent.traces_jvm).then(|| Injector::new(process)).transpose()?;
        Ok(Self { process, places, injector })
    }

    /// Has it record for the session whose folder it knows as `folder`.
    pub(crate) fn attach(&mut self, folder: &Path, session: Session) -> Result<()> {
        let pid = self.process.pid;
        match self.order("+", folder, session)? {
            Attachment::Attached => Ok(()),
            Attachment::Taken => bail!("process {pid} is attached by another dripline"),
            Attachment::NoChannel => bail!(
                "process {pid} could not make its rings in {}; check its limits and the room there, or name another folder with --folder",
                folder.display()
            ),
            _ => bail!(
                "process {pid} could not redirect its calls: it may not call mprotect, or keeps loading libraries"
            ),
        }
    }

    /// Has it stop, and put its calls back.
    pub(crate) fn leave(&mut self, folder: &Path, session: Session) -> Result<()> {
        match self.order("-", folder, session)? {
            Attachment::Left => Ok(()),
            _ => bail!("it did not put them back"),
        }
    }

    fn order(&mut self, sign: &str, folder: &Path, session: Session) -> Result<Attachment> {
        let (library, pid) = (self.places.library()?, self.process.pid);
        let order = [OsStr::new(sign), folder.as_os_str()].join(OsStr::new(""));
        match &mut self.injector {
            Some(injector) => injector.give(&library, &order),
            None => jvm::load_agent(self.process, self.places, &library.path, &order),
        }?;
        session.attachment().ok_or_else(|| {
            anyhow!(
                "process {pid} is still busy with an earlier attach, or could not open {}; if a sandbox or a security module hides that, name another folder with --folder",
                folder.display()
            )
        })
    }
}
