//! Starts the command with the library preloaded, and otherwise as it would have started alone.

mod inherited;
mod library;
mod signals;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;
use std::{env, thread};

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use wire::Session;

use crate::capture::Ending;
pub(crate) use library::{cache_home, library, write_library};
pub(crate) use signals::{Relay, end_as};

/// The running command.
pub(crate) struct Host {
    pub(crate) pid: u32,
    ending: Arc<Mutex<Option<Ending>>>,
}

impl Host {
    /// Starts `command`, which is not empty, and calls `on_end` when it has ended.
    pub(crate) fn spawn(
        command: &[OsString],
        library: &Path,
        folder: &Path,
        relay: &Relay,
        on_end: impl FnOnce() + Send + 'static,
    ) -> io::Result<Self> {
        let mut process = Command::new(&command[0]);
        process
            .args(&command[1..])
            .env("LD_PRELOAD", preload_list(library))
            .env(Session::VARIABLE, folder);
        // SAFETY: `restore` makes only async-signal-safe calls.
        unsafe { process.pre_exec(inherited::restore) };
        let child = process.spawn()?;

        // The collector keeps each module's file open. The command has its own limit by now.
        let most = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });

        let host = Self { pid: child.id(), ending: Arc::default() };
        let (ending, signals) = (host.ending.clone(), relay.signals());
        thread::spawn(move || {
            let ended = watch(child, signals);
            *ending.lock() = Some(ended);
            on_end();
        });
        Ok(host)
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        *self.ending.lock()
    }
}

/// Only this thread reaps the child, so no signal can go to a pid that was reused.
fn watch(mut child: Child, signals: signals::Set) -> Ending {
    loop {
        match child.try_wait() {
            Ok(None) => signals.pass_next_to(child.id()),
            Ok(Some(end)) => match (end.code(), end.signal()) {
                (Some(status), _) => return Ending::Exited { status },
                (_, signal) => {
                    return signal.map_or(Ending::Ended, |signal| Ending::Killed { signal });
                }
            },
            Err(_) => return Ending::Ended,
        }
    }
}

/// The library, then the user's own preloads, without the library of an outer `dripline run`.
fn preload_list(library: &Path) -> OsString {
    use std::os::unix::ffi::OsStrExt;
    let mut list = OsString::from(library);
    let others = env::var_os("LD_PRELOAD").unwrap_or_default();
    for other in
        others.as_bytes().split(|byte| b": ".contains(byte)).map(std::ffi::OsStr::from_bytes)
    {
        if Path::new(other).file_name().is_some_and(|name| name != library::NAME) {
            list.extend([":".as_ref(), other]);
        }
    }
    list
}
