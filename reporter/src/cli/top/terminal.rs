//! The terminal while `top` has it: its other screen, and its keys one by one.

use std::io::{self, Write};
use std::sync::mpsc::Sender;
use std::thread;

use console::Term;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

use super::Event;

/// To the other screen, with no cursor and no wrapping of lines, and back.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";
const CLEAR_LINE: &str = "\x1b[0m\x1b[2K";

pub(super) struct Terminal {
    /// Its settings as they were.
    original: Termios,
    /// What the screen holds, and its size then.
    shown: Vec<String>,
    size: (u16, u16),
}

impl Terminal {
    pub(super) fn open(events: Sender<Event>) -> io::Result<Self> {
        let original = tcgetattr(io::stdin())?;
        let mut raw = original.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        let terminal = Self { original, shown: Vec::new(), size: (0, 0) };
        write(ENTER)?;
        thread::spawn(move || {
            let term = Term::stdout();
            while events.send(term.read_key_raw().map_or(Event::Hangup, Event::Key)).is_ok() {}
        });
        Ok(terminal)
    }

    /// Writes those of the lines that have changed. `lines` is given the height and the width.
    pub(super) fn show(
        &mut self,
        lines: impl FnOnce((usize, usize)) -> Vec<String>,
    ) -> io::Result<()> {
        let size = Term::stdout().size();
        if std::mem::replace(&mut self.size, size) != size {
            self.shown.clear();
        }
        let lines = lines((size.0.into(), size.1.into()));
        let changed =
            lines.iter().enumerate().filter(|&(row, line)| self.shown.get(row) != Some(line));
        let text = String::from_iter(
            changed.map(|(row, line)| format!("\x1b[{};1H{CLEAR_LINE}{line}", row + 1)),
        );
        self.shown = lines;
        write(&text)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = write(&format!("\x1b[0m{LEAVE}"));
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.original);
    }
}

fn write(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush())
}
