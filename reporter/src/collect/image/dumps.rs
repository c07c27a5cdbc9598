//! Has a process that runs on scanned for `dripline dump`, by a [knock](wire::scan::Door).

use std::fs::{self, File};
use std::rc::Rc;
use std::time::{Duration, Instant};

use wire::Clock;
use wire::scan::knock;

use super::Image;
use crate::capture::Scan;
use crate::collect::events::Common;
use crate::collect::folder::Folder;
use crate::collect::timeline::Timeline;
use crate::collect::verdicts::Verdicts;
use crate::control::{Command, Reply};
use crate::resident::Target;
use crate::running::path_of;
use crate::text;

/// How long a thread gets to answer before another is asked, and how long they all get.
const TURN: Duration = Duration::from_millis(2);
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Dumping {
    command: Command,
    /// The process's id here, and its `task` folder.
    pid: u32,
    tasks: File,
    began: Instant,
    next_knock: Instant,
    knocks: usize,
}

impl Image {
    pub(in crate::collect) fn begin_dump(
        &mut self,
        command: Command,
        folder: &Folder,
        common: &mut Common,
    ) {
        if self.dumping.is_some() {
            return command
                .answer(Reply::Refused("is being scanned for another dump; try again".into()));
        }
        match self.find_threads(common) {
            Ok((pid, tasks)) => {
                self.channel().door().map(|door| door.set_knocking(true));
                let now = Instant::now();
                self.dumping =
                    Some(Dumping { command, pid, tasks, began: now, next_knock: now, knocks: 0 });
            }
            Err(clause) => self.dump(command, Err(clause.into()), folder, common),
        }
    }

    /// Fails with a clause that says why it cannot be scanned.
    fn find_threads(&self, common: &Common) -> Result<(u32, File), &'static str> {
        self.hindrance(common).map_or(Ok(()), Err)?;
        if !self.channel().door().is_some_and(|door| door.is_open()) {
            return Err(
                "it is in a sandbox, which may forbid the signal that stops it, or has an older library",
            );
        }
        let is_near = self.identity.pid_namespace == common.own_namespace;
        let found = Target::new(self.identity, is_near).tasks();
        found.map_err(
            |_| "it is in a pid namespace that the collector cannot look into; share that with it",
        )
    }

    /// After a round's records. Returns whether another is due soon.
    pub(super) fn knock(&mut self, folder: &Folder, common: &mut Common) -> bool {
        let store = self.store.clone();
        let door = super::channel(&store, self.lodging).and_then(|channel| channel.door());
        let (Some(dumping), Some(door), now) = (&mut self.dumping, door, Instant::now()) else {
            return false;
        };
        let is_going = self.ending.is_some()
            || self.state.exit.is_some()
            || common.history.is_leaving(self.identity);
        let is_lost = self.scanning.is_none() && now - dumping.began > 4 * PATIENCE;
        let clause = match () {
            () if is_going => "it ended or ran another program".into(),
            () if is_lost => "it took the signal, and then did not stop".into(),
            () if !door.is_knocked_at() => return false,
            () if !door.is_open() => "it has entered a sandbox".into(),
            () if now - dumping.began > PATIENCE => {
                "none of its threads took the signal outside the allocator; if it is stopped, continue it".into()
            }
            () if now < dumping.next_knock => return true,
            () => match dumping.knock_once() {
                Ok(()) => {
                    dumping.next_knock = now + TURN;
                    return true;
                }
                Err(error) => format!("it could not be signalled: {}", text::cause(&error)),
            },
        };
        // It may have answered just now.
        if door.set_knocking(false) || is_going || is_lost {
            self.end_dump(Err(clause), folder, common);
        }
        false
    }

    /// `outcome` is that of the scan, if one was made. The process still waits.
    pub(super) fn end_dump(
        &mut self,
        outcome: Result<Rc<Verdicts>, String>,
        folder: &Folder,
        common: &mut Common,
    ) {
        if let Some(Dumping { command, .. }) = self.dumping.take() {
            self.dump(command, outcome, folder, common);
        }
    }

    fn dump(
        &self,
        command: Command,
        outcome: Result<Rc<Verdicts>, String>,
        folder: &Folder,
        common: &mut Common,
    ) {
        let mut frozen = self.freeze(folder, common);
        let since = self.channel().door().filter(|_| outcome.is_ok()).map(|door| door.answered());
        let now = folder.session.clock().now();
        let stood_still = since.map(|since| Timeline::of(folder).seconds_between(since, now));
        match outcome {
            Ok(verdicts) => frozen.set_verdicts(verdicts),
            Err(clause) => {
                (frozen.verdicts, frozen.closed.process.scan) = (None, Scan::Missing(clause))
            }
        }
        common.dumps.push((command, frozen, stood_still));
    }
}

impl Dumping {
    /// At the next thread that can take the signal.
    fn knock_once(&mut self) -> std::io::Result<()> {
        let entries = fs::read_dir(path_of(&self.tasks))?.flatten();
        let threads =
            Vec::from_iter(entries.filter_map(|it| it.file_name().to_str()?.parse::<u32>().ok()));
        for _ in 0..threads.len() {
            let thread = threads[self.knocks % threads.len()];
            self.knocks += 1;
            if knock(std::os::fd::AsFd::as_fd(&self.tasks), self.pid, thread)? {
                break;
            }
        }
        Ok(())
    }
}
