//! The collector: finds the processes of a session, drains their rings, and makes captures of them.

mod adopt;
mod answers;
mod commands;
mod declared;
mod events;
mod fold;
mod folder;
mod forever;
mod gaps;
mod garbage;
mod history;
mod image;
mod incidents;
mod left;
mod lifeline;
mod managed;
mod memory_budget;
mod modules;
mod naming;
mod nd4j_ops;
mod pack;
mod pauses;
mod scanning;
mod sightings;
mod store;
mod threads;
mod time;
mod timeline;
mod trace;
mod tree;
mod verdicts;
mod watch;
mod witness;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use hashbrown::{HashMap, HashSet};
use wire::lab::{Lab, Plan};
use wire::{Clock, Obstacle, Session, Settings, Ticks};

use crate::capture::{Capture, Ending, Stack};
use crate::control::Server;
use crate::symbols::{Home, Places};
use events::Common;
use folder::Folder;
pub(crate) use folder::{entries, sessions_in};
use history::{Event, History, Launch, key_of};
use image::Image;
pub(crate) use image::{Renderer, Wish};
pub(crate) use memory_budget::MemoryBudget;
pub(crate) use naming::Collected;
#[cfg(test)]
pub(crate) use pack::Closing;
pub(crate) use scanning::Referee;
pub(crate) use sightings::{Sight, Sightings};
use store::Store;
use timeline::Timeline;
pub(crate) use trace::{Batch, Traced, Tracer};
use tree::Spot;

/// The pause between rounds. The longer one also bounds the error of a birth time.
const BUSY_PAUSE: Duration = Duration::from_millis(1);
const IDLE_PAUSE: Duration = Duration::from_millis(10);
/// Asking whether a process is gone takes a system call or two, so many are asked less often.
const ROLL_CALL_PAUSE_EACH: Duration = Duration::from_micros(200);
/// How long processes that are just starting or ending get at the end of a run.
pub(crate) const GRACE: Duration = Duration::from_secs(2);
/// A child that has not reported in by then never will.
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Collector {
    /// Oldest first, so parents come before their children.
    images: Vec<Image>,
    common: Common,
    /// Before the folder, since it must leave that before another collector can come.
    server: Option<Server>,
    is_dumping: bool,
    folder: Folder,
    channels_seen: Option<u64>,
    files_seen: HashSet<PathBuf>,
    /// Files that another collector has read, and that their processes have not left yet.
    husks: Vec<Rc<Store>>,
    /// That of the newest image that is no fork.
    newest_birth: Option<Ticks>,
    has_met_any: bool,
    /// See [`Self::new_places`].
    stacks_told: usize,
    /// Whether only what is alive or may have grown will be read.
    pub(crate) spares_past: bool,
    budget: fold::Budget,
    next_roll_call: Instant,
    next_tidying: Instant,
}

/// A round that has been run, and may be followed by a pause.
#[derive(Clone, Copy)]
pub(crate) struct Round {
    session: Session<'static>,
    bell: u64,
    pub(crate) is_busy: bool,
}

impl Round {
    /// Sleeps, unless the session's bell rings or has rung since the round began.
    pub(crate) fn pause(self) {
        self.session.sleep(self.bell, if self.is_busy { BUSY_PAUSE } else { IDLE_PAUSE });
    }

    /// The same for `time`.
    pub(crate) fn pause_for(self, time: Duration) {
        self.session.sleep(self.bell, time);
    }
}

/// What is still going on in a session.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Activity {
    None,
    /// Only processes that the user has skipped run. They may still start another.
    Skipped,
    Tracked,
    /// A child is on its way.
    Arriving,
}

impl Collector {
    /// Starts the session of a `dripline run`.
    pub(crate) fn start(settings: Settings) -> Result<Self> {
        Folder::create(settings).map(Self::new)
    }

    /// Starts that of a `dripline attach` in `parent`, and gives the name of its folder.
    pub(crate) fn start_in(parent: &Path, settings: Settings) -> io::Result<(Self, OsString)> {
        Folder::create_abroad(parent, settings).map(|(folder, name)| (Self::new(folder), name))
    }

    /// Says where the files are of the processes that it has yet to meet.
    pub(crate) fn set_home(&mut self, home: Home) {
        self.common.modules.home = Some(home);
    }

    /// Becomes the collector of a session that bare preloads have started.
    pub(crate) fn take_over(session: &Path) -> Result<Self> {
        Folder::open(session, true).map(Self::new)
    }

    /// Reads such a session as it stands, and changes nothing.
    pub(crate) fn replay(session: &Path) -> Result<Collected> {
        let mut collector = Self::new(Folder::open(session, false)?);
        loop {
            let has_more = collector.adopt(true);
            collector.images.iter_mut().for_each(Image::roll_call);
            collector.drain(true);
            if !has_more {
                return Ok(collector.finish());
            }
        }
    }

    fn new(folder: Folder) -> Self {
        let now = Instant::now();
        Self {
            images: Vec::new(),
            common: Common::new(&folder.path, watch::own_namespace()),
            server: None,
            is_dumping: false,
            folder,
            channels_seen: None,
            files_seen: HashSet::new(),
            husks: Vec::new(),
            newest_birth: None,
            has_met_any: false,
            stacks_told: 0,
            spares_past: false,
            budget: fold::Budget::default(),
            next_roll_call: now,
            next_tidying: now + PATIENCE,
        }
    }

    /// Has each process scanned as it ends, and when it asks.
    pub(crate) fn offer_scans(&mut self, referee: Referee) {
        self.common.referee = Some(referee);
        self.session().offer_scans();
    }

    /// Has the processes sample their time, and track nothing. Before any starts.
    pub(crate) fn profile(&mut self, plan: Plan) -> io::Result<Lab<'static>> {
        let lab = self.folder.add_lab()?;
        lab.set_plan(plan);
        self.session().announce_lab();
        self.common.lookout = plan.is_causal.then(Default::default);
        Ok(lab)
    }

    /// What experiments need of the rounds since the last call.
    pub(crate) fn sightings(&mut self) -> Sightings {
        self.common.lookout.as_mut().map(|it| std::mem::take(&mut it.new)).unwrap_or_default()
    }

    /// The code that stacks have gone through since the last call.
    pub(crate) fn new_places(&mut self) -> Places {
        let Common { tree, modules, .. } = &self.common;
        let mut places = HashMap::<_, Vec<u64>>::new();
        for stack in std::mem::replace(&mut self.stacks_told, tree.len())..tree.len() {
            if let Some((_, Spot::Code(module, offset))) = tree.node(Stack(stack as u32)) {
                places.entry(module).or_default().push(offset);
            }
        }
        places.into_iter().map(|(module, offsets)| (modules.get(module).clone(), offsets)).collect()
    }

    /// Has a snapshot taken of each process so often, counted from its start.
    pub(crate) fn take_snapshots(&mut self, every: Option<Duration>) {
        self.common.snapshot_every = every;
        self.session().set_snapshot_period(every);
    }

    /// Has it make the reports that programs ask for.
    pub(crate) fn offer_reports(&mut self, renderer: Renderer) {
        self.common.renderer = Some(renderer);
    }

    /// Has each birth and death traced, in the processes that it has yet to meet.
    pub(crate) fn trace(&mut self, tracer: Option<Tracer>) {
        self.common.tracer = tracer;
    }

    /// Has it keep to this budget within its rounds. Between them, [`MemoryBudget::keep`] does.
    pub(crate) fn keep_to(&mut self, budget: Option<Rc<MemoryBudget>>) {
        self.common.memory_budget = budget;
    }

    /// The folder that `DRIPLINE_OUTPUT` must name.
    pub(crate) fn folder(&self) -> &Path {
        &self.folder.path
    }

    pub(crate) fn session(&self) -> Session<'static> {
        self.folder.session
    }

    /// Notes that `pid` is the command, which was started at `at`.
    pub(crate) fn set_command(
        &mut self,
        pid: u32,
        at: Ticks,
        program: String,
        obstacle: Option<Obstacle>,
    ) {
        let key = (self.common.own_namespace, pid);
        self.common.history.command = Some(key);
        self.common.history.add(
            key,
            at,
            Event::Launch(Launch { program, obstacle, is_exec: false }),
        );
    }

    /// Notes how a child of this process ended.
    pub(crate) fn set_ending(&mut self, pid: u32, ending: Ending) {
        let now = self.session().clock().now();
        self.common.history.add((self.common.own_namespace, pid), now, Event::Reaped(ending));
    }

    /// Applies what has happened since the last round. A `thorough` one takes nothing on trust.
    pub(crate) fn round(&mut self, thorough: bool) -> Round {
        let (session, now) = (self.session(), Instant::now());
        let bell = session.begin_round();
        let commands = self.server.as_mut().map(|server| server.commands(now)).unwrap_or_default();
        // Before the new channels are taken: a pid that is gone has made all of its own.
        if thorough || now >= self.next_roll_call {
            self.images.iter_mut().for_each(Image::roll_call);
            self.next_roll_call =
                now + IDLE_PAUSE.max(ROLL_CALL_PAUSE_EACH * self.images.len() as u32);
        }
        let has_more = self.adopt(thorough);
        let is_busy = self.drain(false) || has_more || thorough || !commands.is_empty();
        self.obey(commands);
        image::sample_one(&mut self.images, &mut self.common);
        if now >= self.next_tidying && !has_more {
            self.tidy();
            self.next_tidying = now + PATIENCE;
        }
        Round { session, bell, is_busy }
    }

    /// Retires the images that have ended, or `all`. Returns whether any is busy.
    fn drain(&mut self, all: bool) -> bool {
        let busy = self.images.iter_mut().map(|image| image.drain(&self.folder, &mut self.common));
        let is_busy = busy.filter(|&is_busy| is_busy).count() > 0;
        for image in self.images.extract_if(.., |image| all || image.ending.is_some()) {
            let mut closed = image.retire(&self.folder, &mut self.common);
            if self.common.history.command != Some(key_of(closed.identity)) {
                self.budget.admit(&mut closed.process, &mut self.common.tree);
            }
            self.common.history.add_image(closed);
        }
        is_busy
    }

    /// Lets go of what is over, so that a run can last for days.
    fn tidy(&mut self) {
        let timeline = Timeline::of(&self.folder);
        let live = HashSet::<_>::from_iter(self.images.iter().map(|image| key_of(image.identity)));
        self.common.forks.retain(|_, fork| timeline.is_within(fork.at, PATIENCE));
        self.husks.retain(|store| store.is_mapped());
        // The command's end is still to come, whatever runs under its pid.
        let command = self.common.history.command;
        self.common.history.settle(timeline, |key, at| {
            !live.contains(&key) && !timeline.is_within(at, PATIENCE) && Some(key) != command
        });
    }

    pub(crate) fn activity(&self) -> Activity {
        let (timeline, common) = (Timeline::of(&self.folder), &self.common);
        let has_come = |key, at| {
            self.images
                .iter()
                .any(|image| key_of(image.identity) == key && image.identity.born > at)
        };
        let is_recent = |&at: &Ticks| timeline.is_within(at, GRACE);
        let mut launches = common.history.awaited().filter(|(_, at)| is_recent(at));
        let shell = common.last_shell.filter(|&at| self.newest_birth < Some(at));
        let mut others = common.forks.values().map(|fork| fork.at).chain(shell);
        if self.channels_seen.is_none()
            || others.any(|at| is_recent(&at))
            || launches.any(|(key, at)| !has_come(key, at))
        {
            return Activity::Arriving;
        }
        let of_image = |image: &Image| {
            if image.identity.is_skipped { Activity::Skipped } else { Activity::Tracked }
        };
        self.images.iter().map(of_image).max().unwrap_or(Activity::None)
    }

    /// Whether any process has reported in.
    pub(crate) fn has_met_any(&self) -> bool {
        self.has_met_any
    }

    /// The session as it stands.
    pub(crate) fn checkpoint(&mut self) -> Collected {
        self.as_they_stand(self.freeze_all(), self.common.history.clone())
    }

    /// Takes the processes that remain as they stand.
    pub(crate) fn finish(mut self) -> Collected {
        while self.adopt(false) {
            self.drain(false);
        }
        // Their files tell the next collector that something is missing.
        self.husks.iter().filter(|store| store.is_mapped()).for_each(|store| store.leave());
        self.images
            .iter()
            .filter(|image| image.ending.is_none())
            .for_each(|image| image.store.leave());
        self.drain(true);
        let history = std::mem::take(&mut self.common.history);
        self.collected(history)
    }

    fn collected(&mut self, history: History) -> Collected {
        let (timeline, tree) = (Timeline::of(&self.folder), &mut self.common.tree);
        let mut capture = history.finish(timeline);
        if self.spares_past {
            capture.processes.iter_mut().for_each(|process| fold::fold(process, 0, tree));
        }
        self.common.declared.judge(&mut capture, &self.common.modules);
        let stack_check = self.session().settings().check_stacks.then(|| self.common.check.clone());
        let now = SystemTime::UNIX_EPOCH.elapsed().ok().filter(|_| self.folder.collector.is_some());
        let taken_at = now.map(|now| now.as_nanos() as u64);
        Collected::new(Capture { stack_check, taken_at, ..capture }, &self.common)
    }
}
