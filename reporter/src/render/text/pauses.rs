//! The line that says that a process was paused.

use std::io;

use super::Page;
use crate::capture::Pauses;
use crate::render::units::{duration, number};

impl Page<'_, '_> {
    pub(super) fn pauses(&mut self, pauses: &Pauses) -> io::Result<()> {
        let times = match pauses.count {
            0 => return Ok(()),
            _ if pauses.is_throughout => {
                return writeln!(self.out, "paused: from start to end, so nothing was tracked");
            }
            1 => "once".into(),
            count => format!("{} times", number(count)),
        };
        let length = duration(pauses.seconds());
        writeln!(self.out, "paused: {times}, for {length}; what it made then is not counted")
    }
}
