//! Keeps a long run's capture on disk while the run goes on, since an OOM kill of its container
//! takes dripline too.

mod file;
mod folder;

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use crate::capture::Capture;
use crate::collect::Collected;
use crate::progress;
use crate::symbols::Search;
pub(crate) use file::CaptureFile;
pub(crate) use folder::safe_name;

/// The first checkpoint comes sooner than the others.
const FIRST: Duration = Duration::from_secs(10);
/// The pause after a checkpoint is at least so many times as long as it took.
const PAUSE_FACTOR: u32 = 20;

pub(crate) struct Checkpoints {
    file: Arc<Mutex<CaptureFile>>,
    search: Arc<Search>,
    /// `None` for no checkpoints.
    interval: Option<Duration>,
    due: Option<Instant>,
    is_hastened: bool,
    /// It gives the time that the checkpoint took.
    writing: Option<JoinHandle<Result<Duration>>>,
    looking: Option<JoinHandle<()>>,
    failure: Option<anyhow::Error>,
    /// The name of the test that the run is.
    pub(crate) test: Option<String>,
    pub(crate) is_name_made_up: bool,
}

impl Checkpoints {
    pub(crate) fn new(file: CaptureFile, interval: Option<Duration>, search: Search) -> Self {
        Self {
            file: Arc::new(file.into()),
            search: search.into(),
            interval,
            due: interval.map(|interval| Instant::now() + interval.min(FIRST)),
            is_hastened: false,
            writing: None,
            looking: None,
            failure: None,
            test: None,
            is_name_made_up: false,
        }
    }

    /// Has the capture that is to be replaced read on another thread, rather than at the end.
    pub(crate) fn look_ahead(&mut self) {
        if self.file.lock().earlier().is_some() {
            let file = self.file.clone();
            self.looking = thread::Builder::new().spawn(move || file.lock().look_ahead()).ok();
        }
    }

    /// Has the next one made as soon as it can be.
    pub(crate) fn hasten(&mut self) {
        self.is_hastened = true;
    }

    /// Makes one from what `take` gives, if it is time. The names are found on another thread.
    pub(crate) fn tick(&mut self, take: impl FnOnce() -> Vec<Collected>) {
        if self.writing.as_ref().is_some_and(JoinHandle::is_finished) {
            let (took, interval) = (self.join(), self.interval);
            self.due = interval
                .and_then(|interval| Instant::now().checked_add(interval.max(took * PAUSE_FACTOR)));
        }
        let began = Instant::now();
        if self.writing.is_some() || self.due.is_none_or(|due| began < due && !self.is_hastened) {
            return;
        }
        self.is_hastened = false;
        let (collected, file, search) = (take(), self.file.clone(), self.search.clone());
        let name = (self.test.clone(), self.is_name_made_up);
        self.writing = Some(thread::spawn(move || {
            let mut capture = progress::unseen(|| Collected::name(collected, &search));
            capture.is_checkpoint = true;
            (capture.test, capture.is_name_made_up) = name;
            let reason =
                "this is a checkpoint: the run had not ended, and what came later is missing";
            capture.incomplete_reasons.insert(0, reason.into());
            file.lock().save(&capture).map(|()| began.elapsed())
        }));
    }

    fn join(&mut self) -> Duration {
        let outcome =
            self.writing.take().map(|thread| thread.join().expect("a checkpoint does not panic"));
        outcome
            .transpose()
            .unwrap_or_else(|error| self.failure.replace(error).and(None))
            .unwrap_or_default()
    }

    /// Why the last checkpoint that failed did, if that has not been told.
    pub(crate) fn take_failure(&mut self) -> Option<anyhow::Error> {
        self.failure.take()
    }

    /// For a run that never began.
    pub(crate) fn abandon(&self) {
        self.file.lock().give_up_place();
    }

    /// Names the run's last state, and gives the file for it.
    pub(crate) fn finish(mut self, collected: Vec<Collected>) -> (Capture, CaptureFile) {
        let mut capture = Collected::name(collected, &self.search);
        (capture.test, capture.is_name_made_up) = (self.test.take(), self.is_name_made_up);
        self.join();
        self.looking.take().map(JoinHandle::join);
        (capture, Arc::into_inner(self.file).expect("its other users have ended").into_inner())
    }
}
