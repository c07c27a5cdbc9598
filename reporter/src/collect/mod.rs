//! The collector: finds the processes of a run, drains their rings, and ends with a capture.

mod events;
mod folder;
mod image;
mod modules;
mod naming;
mod pids;
mod timeline;
mod tree;
mod witness;

use std::cell::LazyCell;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use wire::{Identity, Session, Settings};

use crate::capture::{Capture, Ending, Process};
use crate::symbols::Search;
use crate::{progress, text};
use events::Common;
use folder::Folder;
use image::Image;
use timeline::Timeline;
pub(crate) use timeline::best_clock;

/// The pause between rounds. The longer one also bounds the error of a birth time.
const BUSY_PAUSE: Duration = Duration::from_millis(1);
const IDLE_PAUSE: Duration = Duration::from_millis(10);
/// Asking whether a process is gone takes a few system calls, so many are asked less often.
const ROLL_CALL_PAUSE_EACH: Duration = Duration::from_micros(200);
/// How long children that are just ending get after the command has.
const GRACE: Duration = Duration::from_millis(200);
/// A fork that has brought no child by then has failed.
const FORK_PATIENCE: Duration = Duration::from_secs(10);

/// The command that a run started.
pub(crate) struct Root<'a> {
    pub(crate) pid: u32,
    pub(crate) name: &'a str,
}

pub(crate) struct Collector {
    folder: Folder,
    timeline: Timeline,
    common: Common,
    /// Oldest first, so parents come before their children.
    images: Vec<Image>,
    retired: Vec<Process>,
    incomplete_reasons: Vec<String>,
    channels_seen: u64,
    pid_namespace: u64,
}

/// All of a run but its symbols.
pub(crate) struct Collected {
    capture: Capture,
    common: Common,
}

impl Collector {
    pub(crate) fn start(settings: Settings) -> Result<Self> {
        let folder = Folder::create(settings)?;
        Ok(Self {
            timeline: Timeline::start(folder.session.clock()),
            folder,
            common: Common::default(),
            images: Vec::new(),
            retired: Vec::new(),
            incomplete_reasons: Vec::new(),
            channels_seen: 0,
            pid_namespace: pids::own_namespace(),
        })
    }

    /// The folder that `DRIPLINE_OUTPUT` must name.
    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn session(&self) -> Session<'static> {
        self.folder.session
    }

    /// Collects until `ending` says how `root` ended. Ringing the session's bell has it asked at once.
    pub(crate) fn run(mut self, root: Root, ending: impl Fn() -> Option<Ending>) -> Collected {
        let session = self.session();
        let mut next_roll_call = Instant::now();
        let root_ending = loop {
            let (round, now) = (session.begin_round(), Instant::now());
            if let Some(ended) = ending() {
                break ended;
            }
            // Before the new channels are taken: a pid that is gone has made all of its own.
            if now >= next_roll_call {
                self.roll_call(false);
                next_roll_call =
                    now + IDLE_PAUSE.max(ROLL_CALL_PAUSE_EACH * self.images.len() as u32);
            }
            self.adopt(false);
            let is_busy = self.drain();
            session.sleep(round, if is_busy { BUSY_PAUSE } else { IDLE_PAUSE });
        };
        progress::with_bar("counting what is left", |_| self.wind_up());
        self.finish(root, root_ending)
    }

    /// Gives the remaining processes a moment to end, and takes the others as they stand.
    fn wind_up(&mut self) {
        let (session, deadline) = (self.session(), Instant::now() + GRACE);
        loop {
            let (round, is_last) = (session.begin_round(), Instant::now() > deadline);
            self.roll_call(true);
            self.adopt(true);
            self.drain();
            // A daemon's parent often ends before its child has made its channel.
            if is_last || (self.images.is_empty() && self.common.forks.is_empty()) {
                return self.retire(|_| true);
            }
            session.sleep(round, BUSY_PAUSE);
        }
    }

    /// A pid of another namespace means nothing here. Such a process is known to be gone only when
    /// its whole namespace is, which is costly to learn and is left `for_the_end`.
    fn roll_call(&mut self, for_the_end: bool) {
        let namespaces = LazyCell::new(pids::namespaces);
        for image in &mut self.images {
            let Identity { pid, pid_namespace, .. } = image.identity;
            let is_gone = if pid_namespace == self.pid_namespace {
                pids::is_gone(pid)
            } else {
                for_the_end && !namespaces.contains(&pid_namespace)
            };
            if is_gone {
                image.ending = Some(Ending::Ended);
            }
        }
        self.common.forks.retain(|_, (_, made)| made.elapsed() < FORK_PATIENCE);
    }

    /// Takes the new channels. Unless it must `look`, it trusts their count.
    fn adopt(&mut self, look: bool) {
        let announced = self.session().channels();
        if std::mem::replace(&mut self.channels_seen, announced) == announced && !look {
            return;
        }
        let channels = self
            .folder
            .take_channels()
            .unwrap_or_else(|error| vec![(self.folder().into(), Err(error))]);
        let mut new = Vec::new();
        for (path, mapping) in channels {
            let no_header = || io::Error::other("the process wrote over their header");
            match mapping
                .and_then(|mapping| Image::adopt(mapping, &mut self.common).ok_or_else(no_header))
            {
                Ok(image) => new.push(image),
                Err(error) => {
                    let reason = format!(
                        "the rings in {} could not be read: {}",
                        path.display(),
                        text::cause(&error)
                    );
                    if !self.incomplete_reasons.contains(&reason) {
                        self.incomplete_reasons.push(reason);
                    }
                }
            }
        }
        for mut image in new {
            for other in &mut self.images {
                other.yield_to(image.identity);
                image.yield_to(other.identity);
            }
            self.images.push(image);
        }
        self.images.sort_by_key(|image| image.identity.born);
    }

    /// Returns whether any process is busy.
    fn drain(&mut self) -> bool {
        let clock = self.session().clock();
        let busy = self.images.iter_mut().map(|image| image.drain(&clock, &mut self.common));
        let is_busy = busy.filter(|&is_busy| is_busy).count() > 0;
        self.retire(|image| image.ending.is_some());
        is_busy
    }

    fn retire(&mut self, is_due: impl Fn(&Image) -> bool) {
        for image in self.images.extract_if(.., |image| is_due(image)) {
            self.retired.extend(image.retire(
                &self.timeline,
                &self.common,
                &mut self.incomplete_reasons,
            ));
        }
    }

    fn finish(self, root: Root, ending: Ending) -> Collected {
        let session = self.session();
        let Self { retired: mut processes, mut incomplete_reasons, common, .. } = self;
        processes.sort_by_key(|process| process.started);
        let (refusals, refused_pid, errno) = session.refusals();
        if refusals > 0 {
            let cause = text::cause(&io::Error::from_raw_os_error(errno));
            let others = if refusals > 1 {
                format!(" (nor were {} more)", refusals - 1)
            } else {
                String::new()
            };
            incomplete_reasons.push(format!(
                "pid {refused_pid} was not tracked{others}: it could not make its rings: {cause}; check its limits and the room in /dev/shm"
            ));
        }
        match processes.iter_mut().rfind(|process| process.pid == root.pid) {
            Some(process) => process.ending = ending,
            None if refusals > 0 => {}
            None => incomplete_reasons.push(format!(
                "{} (pid {}) was not tracked: dripline needs a dynamically linked x86-64 glibc program that is not setuid",
                root.name, root.pid
            )),
        }
        let stack_check = session.settings().check_stacks.then(|| common.check.clone());
        Collected {
            capture: Capture { processes, incomplete_reasons, stack_check, ..Capture::default() },
            common,
        }
    }
}

impl Collected {
    /// Names the frames of the stacks that have something alive.
    pub(crate) fn into_capture(mut self, search: &Search) -> Capture {
        let resources =
            self.capture.processes.iter_mut().flat_map(|process| &mut process.resources);
        let used =
            resources.flat_map(|resource| &mut resource.origins).map(|origin| &mut origin.stack);
        self.capture.stacks = naming::name_stacks(used, &self.common, search);
        self.capture
    }
}
