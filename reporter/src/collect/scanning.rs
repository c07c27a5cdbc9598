//! Takes one process through a scan that it has asked for, a step in each round. The reading is done
//! on another thread, so that no other process has to wait.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::{io, thread};

use wire::scan::{Census, Desk, Order, Parked, Parking, Patience, Purpose, summon};
use wire::{Identity, Session, Ticks};

use super::Collected;
use super::events::{Common, State};
use super::folder::Folder;
use super::verdicts::{Survey, Verdicts};
use crate::scan::{Files, Findings, Inbox};
use crate::text;

/// Counts the sites that are lost and not suppressed, for a program that asks while it runs.
pub(crate) type Referee = Arc<dyn Fn(Collected) -> u64 + Send + Sync>;

/// No process has more threads: a longer list has been written over.
const MOST_THREADS: usize = 1 << 22;

/// A [`wire::Record::Scan`], and the thread that wrote it.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) serial: u64,
    pub(super) purpose: Purpose,
    pub(super) parking: Parking,
    pub(super) tid: u32,
    pub(super) at: Ticks,
}

pub(super) struct Scanning {
    pub(super) request: Request,
    stage: Stage,
    files: Option<Arc<Files>>,
    /// The asking thread first, then the others as they parked.
    threads: Vec<Parked>,
    /// The head of their list when it was last read.
    newest: u64,
}

enum Stage {
    New,
    Passing(Inbox),
    Parking(Patience, Arming),
    /// The next round applies the last records of the threads that have parked.
    Still,
    Reading(Survey, Receiver<io::Result<Findings>>),
    /// The process goes on, but for one thread, which answers LeakSanitizer's two questions.
    Asking(Box<Verdicts>, Question),
    Judging(Receiver<u64>),
}

#[derive(Clone, Copy, PartialEq)]
enum Arming {
    Unneeded,
    Ordered,
}

#[derive(Clone, Copy)]
enum Question {
    None,
    Suppressions,
    IsTurnedOff,
}

/// What a step has come to.
pub(super) enum Step {
    Waiting,
    /// The next round should come soon.
    Busy,
    Found(Box<Verdicts>),
    Judged(u64),
}

/// All that a step works on.
pub(super) struct Scene<'a> {
    pub(super) desk: Desk<'a>,
    pub(super) identity: Identity,
    pub(super) state: &'a State,
    pub(super) folder: &'a Folder,
    pub(super) common: &'a mut Common,
}

/// A clause about the process.
type Failure = String;

fn unreadable(error: io::Error) -> Failure {
    let advice = match error.kind() {
        io::ErrorKind::PermissionDenied => {
            "; after a change of user or root, or in a sandbox, that takes the right to trace it (CAP_SYS_PTRACE)"
        }
        _ => "",
    };
    format!("its memory could not be read: {}{advice}", text::cause(&error))
}

fn stuck(tid: u32) -> Failure {
    format!("its thread {tid} could not be stopped; end that thread before the process ends")
}

/// Runs `job` on a thread of its own, and rings the bell when it is done.
pub(super) fn aside<T: Send + 'static>(
    session: Session<'static>,
    job: impl FnOnce() -> T + Send + 'static,
) -> Result<Receiver<T>, Failure> {
    let (sender, receiver) = mpsc::channel();
    let spawned = thread::Builder::new().spawn(move || {
        let _ = sender.send(job());
        session.ring_bell();
    });
    spawned
        .map(|_| receiver)
        .map_err(|error| format!("dripline could not start a thread: {}", text::cause(&error)))
}

pub(super) fn outcome<T>(receiver: &Receiver<T>) -> Result<Option<T>, Failure> {
    match receiver.try_recv() {
        Ok(outcome) => Ok(Some(outcome)),
        Err(TryRecvError::Empty) => Ok(None),
        Err(TryRecvError::Disconnected) => Err("dripline failed, as its message above says".into()),
    }
}

impl Scanning {
    pub(super) fn new(request: Request) -> Self {
        Self { request, stage: Stage::New, files: None, threads: Vec::new(), newest: 0 }
    }

    pub(super) fn step(&mut self, scene: Scene) -> Result<Step, Failure> {
        match self.request.parking {
            Parking::Stuck(tid) => return Err(stuck(tid)),
            Parking::Moving => {
                return Err("it ended inside a call to realloc, from a signal handler".into());
            }
            Parking::Done | Parking::Left => {}
        }
        // Asked first, since only what was read before the process went on can be trusted.
        let read = match &self.stage {
            Stage::Reading(_, receiver) => outcome(receiver)?,
            _ => None,
        };
        if !scene.desk.is_asking(self.request.serial) {
            return Err(
                "dripline stood still for too long, and it did not wait; run it again".into()
            );
        }
        let Some(result) = scene.desk.result() else { return Ok(Step::Waiting) };
        let (stage, step) = match (std::mem::replace(&mut self.stage, Stage::New), read) {
            (Stage::New, _) if scene.state.ledger.heap.totals.live_blocks == 0 => {
                return Ok(Step::Found(Box::default()));
            }
            (Stage::New, _) => self.open(scene)?,
            (Stage::Passing(inbox), _) if result == 0 => {
                self.take(inbox.take().map_err(unreadable)?, &scene).map_err(unreadable)?;
                self.begin(scene)?
            }
            (Stage::Passing(_), _) => {
                return Err(unreadable(io::Error::from_raw_os_error(result as i32)));
            }
            (Stage::Parking(_, Arming::Ordered), _) if result == 0 => {
                return Err(
                    "its threads could not be stopped, since it may not handle a signal".into()
                );
            }
            (Stage::Parking(patience, arming), _) => {
                (self.park(patience, arming, &scene)?, Step::Busy)
            }
            (Stage::Still, _) => self.read(scene)?,
            (Stage::Reading(survey, _), Some(findings)) => {
                let verdicts = Box::new(
                    survey.conclude(findings.map_err(unreadable)?, &mut scene.common.tree),
                );
                if verdicts.lsan == [0, 0] && self.request.purpose != Purpose::Interim {
                    return Ok(Step::Found(verdicts));
                }
                scene.desk.give(Order::Resume);
                (Stage::Asking(verdicts, Question::None), Step::Waiting)
            }
            (Stage::Asking(verdicts, question), _) => {
                self.ask(verdicts, question, result, scene.desk)
            }
            (Stage::Judging(receiver), _) => {
                let step = outcome(&receiver)?.map_or(Step::Waiting, Step::Judged);
                (Stage::Judging(receiver), step)
            }
            (reading @ Stage::Reading(..), None) => (reading, Step::Waiting),
        };
        self.stage = stage;
        Ok(step)
    }

    /// After [`Step::Found`], has `referee` count what is lost.
    pub(super) fn judge(
        &mut self,
        collected: Collected,
        referee: Referee,
        session: Session<'static>,
    ) -> Result<Step, Failure> {
        self.stage = Stage::Judging(aside(session, move || referee(collected))?);
        Ok(Step::Waiting)
    }

    fn open(&mut self, scene: Scene) -> Result<(Stage, Step), Failure> {
        let is_near = scene.identity.pid_namespace == scene.common.own_namespace;
        let files =
            is_near.then(|| Files::open(scene.identity.pid, self.request.tid).ok()).flatten();
        if files.is_some_and(|files| self.take(files, &scene).is_ok()) {
            return self.begin(scene);
        }
        let inbox = Inbox::open(&scene.folder.path, scene.identity.born).map_err(unreadable)?;
        scene.desk.give(Order::PassFiles);
        Ok((Stage::Passing(inbox), Step::Waiting))
    }

    fn take(&mut self, files: Files, scene: &Scene) -> io::Result<()> {
        let asker = files.parked(scene.desk.facts().asker, scene.identity.born)?;
        self.threads.push(Parked { tid: self.request.tid.into(), ..asker });
        self.files = Some(files.into());
        Ok(())
    }

    fn files(&self) -> Arc<Files> {
        self.files.clone().expect("they are taken first")
    }

    fn begin(&mut self, scene: Scene) -> Result<(Stage, Step), Failure> {
        if self.request.parking == Parking::Done {
            return self.read(scene);
        }
        Ok((self.park(Patience::begin(), Arming::Unneeded, &scene)?, Step::Busy))
    }

    fn meet_parked(&mut self, scene: &Scene) -> Result<(), Failure> {
        let (files, mut next) = (self.files(), scene.desk.parked().load(SeqCst));
        let seen = std::mem::replace(&mut self.newest, next);
        while next != seen && self.threads.len() < MOST_THREADS {
            let parked = files.parked(next, scene.identity.born).map_err(unreadable)?;
            self.threads.push(parked);
            next = parked.next;
        }
        Ok(())
    }

    /// Signals the threads of a process that may not do that itself.
    fn park(
        &mut self,
        mut patience: Patience,
        arming: Arming,
        scene: &Scene,
    ) -> Result<Stage, Failure> {
        self.meet_parked(scene)?;
        let still =
            hashbrown::HashSet::<_>::from_iter(self.threads.iter().map(|thread| thread.tid as u32));
        // Its ids name other processes here.
        let is_near = scene.identity.pid_namespace == scene.common.own_namespace;
        let may_signal = || is_near && arming == Arming::Ordered;
        let is_still = |tid| still.contains(&tid);
        let census = summon(
            self.files().tasks(),
            scene.identity.pid,
            patience.insists(),
            is_still,
            may_signal,
        )
        .map_err(|errno| {
            format!("its threads could not be stopped: {}", text::cause(&errno.into()))
        })?;
        match census {
            Census::Parked => Ok(Stage::Still),
            _ if !is_near => Err("its threads could not be stopped, since it has no /proc".into()),
            Census::Awaiting(tid) if patience.is_over(still.len()) => {
                self.request.parking = Parking::Stuck(tid);
                Err(stuck(tid))
            }
            Census::Awaiting(_) => {
                if arming == Arming::Unneeded {
                    scene.desk.give(Order::Arm);
                }
                Ok(Stage::Parking(patience, Arming::Ordered))
            }
        }
    }

    fn read(&mut self, scene: Scene) -> Result<(Stage, Step), Failure> {
        self.meet_parked(&scene)?;
        let (survey, job) = Survey::take(&scene, self.files(), std::mem::take(&mut self.threads))?;
        Ok((Stage::Reading(survey, aside(scene.folder.session, || job.run())?), Step::Waiting))
    }

    /// `result` is the answer to `question`.
    fn ask(
        &self,
        mut verdicts: Box<Verdicts>,
        question: Question,
        result: u64,
        desk: Desk,
    ) -> (Stage, Step) {
        match question {
            Question::Suppressions if result != 0 => {
                verdicts.suppressions = self.files().text(result)
            }
            Question::IsTurnedOff => verdicts.is_turned_off = result as i32 != 0,
            _ => {}
        }
        let questions =
            verdicts.lsan.iter_mut().zip([Question::Suppressions, Question::IsTurnedOff]);
        let next = { questions }.find(|(function, _)| **function != 0);
        match next.map(|(function, question)| (std::mem::take(function), question)) {
            Some((function, question)) => {
                desk.give(Order::Call(function));
                (Stage::Asking(verdicts, question), Step::Waiting)
            }
            None => (Stage::New, Step::Found(verdicts)),
        }
    }
}
