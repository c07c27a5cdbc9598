//! Answers the question that an image waits on, after the round that brought it.
//!
//! A report is made on another thread, and then fetched in pieces under its ticket.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use wire::{Address, Booth, Code, Language, Topic};

use super::Image;
use crate::capture::{Capture, Process, Runtime};
use crate::collect::answers::{Answer, Oracle, Refusal, names};
use crate::collect::events::{Asked, Common};
use crate::collect::folder::Folder;
use crate::collect::history::History;
use crate::collect::scanning::{aside, outcome};
use crate::collect::timeline::Timeline;
use crate::collect::{Collected, left, managed};

/// Renders a capture, or says what is wrong with the wish.
pub(crate) type Renderer = Arc<dyn Fn(Collected, Wish) -> Rendered + Send + Sync>;
type Rendered = Result<Vec<u8>, String>;

pub(crate) enum Wish {
    Report {
        format: String,
        views: String,
    },
    /// A `dripline_left`, of a capture that holds only what is left.
    Left {
        /// Whether it is asked for what was never closed.
        is_closable_only: bool,
    },
}

/// A process's further reports wait for one of so many to be fetched, or to be left alone this long.
const MOST_REPORTS: usize = 4;
const ABANDONED: Duration = Duration::from_secs(30);

/// By ticket, each with when it was last asked for.
#[derive(Default)]
pub(super) struct Reports(HashMap<u64, (Instant, Stage)>);

enum Stage {
    Rendering(Receiver<Rendered>),
    Fetching(std::vec::IntoIter<u8>),
}

fn later() -> Refusal {
    (Code::LATER, String::new())
}

fn failed(cause: String) -> Refusal {
    (Code::FAILED, cause)
}

impl Reports {
    fn has_room(&mut self) -> bool {
        if self.0.len() >= MOST_REPORTS {
            self.0.retain(|_, (asked, _)| asked.elapsed() < ABANDONED);
        }
        self.0.len() < MOST_REPORTS
    }

    fn piece(&mut self, ticket: u64) -> Answer {
        let gone = || failed("the report was not written in time, and has been dropped".into());
        let mut rest = match self.0.remove(&ticket).ok_or_else(gone)?.1 {
            Stage::Fetching(rest) => rest,
            Stage::Rendering(receiver) => match outcome(&receiver).map_err(failed)? {
                Some(rendered) => rendered.map_err(|cause| (Code::INVALID, cause))?.into_iter(),
                None => {
                    self.0.insert(ticket, (Instant::now(), Stage::Rendering(receiver)));
                    return Err(later());
                }
            },
        };
        let piece = Vec::from_iter(rest.by_ref().take(Booth::BYTES));
        if !piece.is_empty() {
            self.0.insert(ticket, (Instant::now(), Stage::Fetching(rest)));
        }
        Ok(piece)
    }
}

impl Image {
    pub(super) fn answer(&mut self, folder: &Folder, common: &Common) {
        let Some(asked) = self.state.asked.take() else { return };
        if !self.channel().booth().is_some_and(|booth| booth.is_asking(asked.serial)) {
            return;
        }
        let (answer, doubt) = match asked.topic {
            Topic::Report => (self.begin_report(&asked, folder, common), None),
            Topic::Left => (self.begin_left(&asked, folder, common), self.doubt(&asked, common)),
            Topic::Level => (self.level(&asked), None),
            Topic::Piece => (self.reports.piece(asked.number), None),
            _ => (self.look_up(&asked, folder, common), self.doubt(&asked, common)),
        };
        let (code, value, message) = match (answer, doubt) {
            (Ok(value), None) => (Code::OK, value, String::new()),
            (Ok(value), Some(doubt)) => (Code::INCOMPLETE, value, doubt),
            (Err((code, message)), _) => (code, Vec::new(), message),
        };
        if let Some(booth) = self.channel().booth() {
            booth.answer(asked.serial, code, &value, message.as_bytes());
        }
    }

    fn level(&self, asked: &Asked) -> Answer {
        let number = asked.names.first().copied().unwrap_or(0);
        let level = self.state.level_without(number, Address(asked.number));
        level
            .map(|bytes| bytes.0.to_le_bytes().into())
            .ok_or(failed("there is no such limit".into()))
    }

    fn look_up(&self, asked: &Asked, folder: &Folder, common: &Common) -> Answer {
        let (ledger, tree) = (&self.state.ledger, &common.tree);
        let oracle = Oracle { ledger, tree, timeline: Timeline::of(folder) };
        let [first, second, third] = names(&asked.names);
        match asked.topic {
            Topic::Totals => oracle.totals(&first, &second, &third),
            Topic::TotalsRow => oracle.totals_row(asked.number),
            Topic::Holder => oracle.holder(&first, Address(asked.number)),
            Topic::Change => oracle.change(&first, &second, &third),
            Topic::Alive => oracle.alive(&first),
            Topic::Snapshot => oracle.snapshot_row(asked.number),
            Topic::Report | Topic::Piece | Topic::Left | Topic::Level => {
                unreachable!("`answer` takes these")
            }
        }
    }

    /// Why a count may be too low or too high, if it may.
    fn doubt(&self, asked: &Asked, common: &Common) -> Option<String> {
        if matches!(asked.topic, Topic::Holder | Topic::Snapshot) {
            return None;
        }
        if self.state.switchboard.switches.is_unstarted() {
            return Some(
                "this process has been paused since its start; call dripline_resume".into(),
            );
        }
        if asked.topic == Topic::Left && self.state.switchboard.switches.is_paused() {
            return Some("this process is paused; call dripline_resume".into());
        }
        if self.state.ledger.heap.scale.is_some() {
            return Some(
                "only a sample of this process's heap is tracked; leave out --sample".into(),
            );
        }
        let gap = self.gaps(common).into_iter().find(|gap| gap.spoils_scan())?;
        Some(format!("this process {}", gap.describe()))
    }

    fn begin_report(&mut self, asked: &Asked, folder: &Folder, common: &Common) -> Answer {
        if !self.reports.has_room() {
            return Err(later());
        }
        let (frozen, timeline) = (self.freeze(folder, common), Timeline::of(folder));
        let mut history = History::default();
        (history.command, history.is_checkpoint) = (common.history.command, true);
        history.add_image(frozen.close(timeline, || folder.show_life()));
        let [format, views] = names(&asked.names).map(String::from);
        self.begin(
            asked,
            (history.finish(timeline), Wish::Report { format, views }),
            folder,
            common,
        )
    }

    fn begin_left(&mut self, asked: &Asked, folder: &Folder, common: &Common) -> Answer {
        if !self.reports.has_room() {
            return Err(later());
        }
        let (state, [snapshot]) = (&self.state, names(&asked.names));
        let oracle =
            Oracle { ledger: &state.ledger, tree: &common.tree, timeline: Timeline::of(folder) };
        let runtimes = managed::runtimes(state, common);
        // Without Java frames, the program's blocks cannot be told from the JVM's.
        let mut jvms = runtimes.iter().filter(|it| it.language == Language::Java);
        if let Some(shortfall) = jvms.find_map(Runtime::shortfall) {
            return Err((Code::FAILED, format!("it runs {shortfall}")));
        }
        let process = Process {
            resources: left::since(oracle.snapshot(&snapshot)?, asked.number, state)?,
            runtimes,
            ..Process::default()
        };
        let capture = Capture { processes: vec![process], ..Capture::default() };
        let wish = Wish::Left { is_closable_only: left::wants_cleaned(asked.number) };
        self.begin(asked, (capture, wish), folder, common)
    }

    fn begin(
        &mut self,
        asked: &Asked,
        (capture, wish): (Capture, Wish),
        folder: &Folder,
        common: &Common,
    ) -> Answer {
        let render =
            common.renderer.clone().ok_or(failed("this collector makes no reports".into()))?;
        let collected = Collected::new(capture, common);
        let receiver = aside(folder.session, move || render(collected, wish));
        self.reports
            .0
            .insert(asked.serial, (Instant::now(), Stage::Rendering(receiver.map_err(failed)?)));
        Ok(asked.serial.to_le_bytes().into())
    }
}
