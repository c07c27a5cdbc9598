//! `dripline top`.

mod keys;
mod terminal;

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::args::live::Top;
use super::{Failure, live, note};
use crate::analyse::{Board, Memo, Query, View};
use crate::control::{Depth, Remote};
use crate::launch::Stop;
use crate::render::top::{self, Choice};
use crate::suppress::Suppressions;
use crate::{Capture, Report, text};
use keys::Wish;
use terminal::Terminal;

/// The pause between two looks is at least so many times as long as one took.
const PAUSE_FACTOR: u32 = 4;
/// How often a screen with no news is looked at, for a new size or a signal.
const IDLE: Duration = Duration::from_millis(100);

enum Event {
    Look(Result<Box<Capture>>),
    Key(console::Key),
    /// What has come of a wish, with the number of the snapshot if it took one.
    Done(String, Option<u64>),
    /// The terminal is gone.
    Hangup,
}

struct Watch<'a> {
    args: &'a Top,
    remote: Arc<Remote>,
    rules: Arc<Suppressions>,
    stop: Stop,
    sender: Sender<Event>,
    events: Receiver<Event>,
    /// Asks for the next look: after the pause if it says `false`, and else at once.
    looks: Sender<bool>,
    choice: Choice,
    memo: Memo,
    snapshot: Option<u64>,
}

pub(super) fn top(args: &Top) -> Result<(), Failure> {
    let rules = Arc::new(args.suppressing.load().map_err(Failure::bad_input)?);
    let (remote, stop) = (Arc::new(live::reach(args.process.target)?), Stop::listen());
    let first = remote.capture(Depth::Quick).map_err(Failure::bad_input)?.capture;
    let ((sender, events), (looks, asked)) = (mpsc::channel(), mpsc::channel());
    let (looker, news, interval) = (remote.clone(), sender.clone(), args.interval.0);
    thread::spawn(move || look(&looker, interval, &asked, &news));

    let is_screen = io::stdin().is_terminal() && io::stdout().is_terminal() && !console::is_dumb();
    let cannot = |error: io::Error| anyhow!("cannot use the terminal: {}", text::cause(&error));
    let terminal = is_screen.then(|| Terminal::open(sender.clone())).transpose().map_err(cannot)?;
    let (search, is_typing, selected, message, memo) = Default::default();
    let choice = Choice { ranking: args.by, by_op: args.ops, search, is_typing, selected, message };
    let mut top =
        Watch { args, remote, rules, stop, sender, events, looks, choice, memo, snapshot: None };
    let ended = top.run(first, terminal);
    match ended {
        Err(_) if !top.remote.process.is_alive() => {
            note(&format!("process {} has ended", args.process.target))
        }
        ended => ended?,
    }
    Ok(())
}

/// Sends a capture each time that it is asked to, so that they never pile up.
fn look(
    remote: &Remote,
    interval: Option<Duration>,
    asked: &Receiver<bool>,
    news: &Sender<Event>,
) -> Option<()> {
    let mut took = Duration::ZERO;
    loop {
        if !asked.recv().ok()? {
            let _ = asked.recv_timeout(interval.unwrap_or(Duration::MAX).max(took * PAUSE_FACTOR));
        }
        let began = Instant::now();
        news.send(Event::Look(remote.capture(Depth::Quick).map(|it| it.capture.into()))).ok()?;
        took = began.elapsed();
    }
}

impl Watch<'_> {
    fn run(&mut self, mut capture: Capture, mut terminal: Option<Terminal>) -> Result<()> {
        let query = Query {
            views: vec![View::Growth],
            filter: self.args.filtering.filter(),
            ..Query::default()
        };
        for count in 1.. {
            let captures = [capture];
            let report = Report::answer(&captures, query.clone(), &self.rules);
            let process =
                report.lasting().next().ok_or_else(|| anyhow!("nothing matches the filter"))?;
            let board = Board::of(process, &mut self.memo, self.snapshot);
            let is_last = self.args.count == Some(count);
            if terminal.is_none() && (!self.print(&board, count == 1)? || is_last) {
                break;
            }
            let _ = self.looks.send(false);
            match self.attend(&board, terminal.as_mut())?.filter(|_| !is_last) {
                Some(next) => capture = next,
                None => break,
            }
        }
        Ok(())
    }

    /// Returns whether anybody still reads.
    fn print(&self, board: &Board, is_first: bool) -> Result<bool> {
        let rows = board.rows(self.choice.ranking, self.choice.by_op, "");
        let most = if self.args.top == 0 { usize::MAX } else { self.args.top };
        let lines = top::plain(board, &rows, &self.choice, most).join("\n");
        match writeln!(io::stdout(), "{}{lines}", if is_first { "" } else { "\n" }) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            Err(error) => Err(anyhow!("cannot write to standard output: {}", text::cause(&error))),
            Ok(()) => Ok(true),
        }
    }

    /// Shows `board` until the next capture comes. `None` if it is time to end.
    fn attend(
        &mut self,
        board: &Board,
        mut terminal: Option<&mut Terminal>,
    ) -> Result<Option<Capture>> {
        let rows_of = |choice: &Choice| board.rows(choice.ranking, choice.by_op, &choice.search);
        let mut rows = terminal.as_ref().map(|_| rows_of(&self.choice)).unwrap_or_default();
        while !self.stop.is_asked() {
            self.choice.selected = self.choice.selected.min(rows.len().saturating_sub(1));
            if let Some(terminal) = &mut terminal
                && terminal.show(|size| top::screen(board, &rows, &self.choice, size)).is_err()
            {
                break;
            }
            match self.events.recv_timeout(IDLE) {
                Ok(Event::Look(capture)) => return capture.map(|it| Some(*it)),
                Ok(Event::Key(key)) => {
                    match keys::press(key, &mut self.choice, self.snapshot.is_some()) {
                        Wish::None => {}
                        Wish::Quit => break,
                        Wish::Rows => rows = rows_of(&self.choice),
                        wish => self.fulfil(wish, board.process.process.is_paused()),
                    }
                }
                Ok(Event::Done(message, snapshot)) => {
                    (self.choice.message, self.snapshot) = (message, snapshot.or(self.snapshot));
                    let _ = self.looks.send(true);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Ok(Event::Hangup) | Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        Ok(None)
    }

    /// On a thread of its own, since a dump takes a while.
    fn fulfil(&mut self, wish: Wish, is_paused: bool) {
        let (remote, rules, news) = (self.remote.clone(), self.rules.clone(), self.sender.clone());
        self.choice.message = "waiting for the collector…".into();
        thread::spawn(move || {
            let done = match wish {
                Wish::Dump(depth) => remote
                    .capture(depth)
                    .and_then(|it| live::save(it, None, depth, &rules))
                    .map(|line| (line, None)),
                Wish::Snapshot => remote.snapshot(None).map(|number| {
                    (
                        format!("took snapshot {number}; d shows what has changed since"),
                        Some(number),
                    )
                }),
                _ => remote
                    .set_paused(!is_paused)
                    .map(|_| (if is_paused { "resumed" } else { "paused" }.into(), None)),
            };
            let (message, snapshot) = done.unwrap_or_else(|error| (error.to_string(), None));
            news.send(Event::Done(message, snapshot))
        });
    }
}
