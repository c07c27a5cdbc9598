//! What the collector does for those who ask while it runs: commands and scrapes.

use std::io;
use std::path::PathBuf;

use super::history::History;
use super::image::Frozen;
use super::timeline::Timeline;
use super::{Collected, Collector, Image};
use crate::control::{Answer, Command, Depth, Reply, Server, Verb};

impl Collector {
    /// Listens for `snapshot`, `dump` and their like.
    pub(crate) fn offer_commands(&mut self, debug_dirs: &[PathBuf]) -> io::Result<()> {
        self.server = Some(Server::open(&self.folder.path, self.session(), debug_dirs)?);
        Ok(())
    }

    /// Carries out commands that came before the last round, so that all which their senders have
    /// seen happen is in the ledgers. Those that make a capture run further rounds.
    pub(super) fn obey(&mut self, commands: Vec<Command>) {
        for command in commands {
            let is_meant = |image: &&mut Image| command.request.who.is(image.identity);
            let newest = self.images.iter_mut().rev().find(is_meant);
            let Some(image) = newest.filter(|image| !image.identity.is_left_out) else {
                command.answer(Reply::Unknown);
                continue;
            };
            let (folder, common) = (&self.folder, &mut self.common);
            match command.request.verb.clone() {
                Verb::Status => command.answer(Reply::Status(image.status(folder))),
                Verb::Snapshot { name } => {
                    command.answer(Reply::Snapshot { number: image.snapshot(name, folder) })
                }
                verb @ (Verb::Pause | Verb::Resume) => {
                    let has_changed = image.set_paused(matches!(verb, Verb::Pause), folder);
                    command.answer(Reply::Switched { has_changed });
                }
                Verb::Capture(Depth::Scanned) => image.begin_dump(command, folder, common),
                Verb::Capture(_) => {
                    common.dumps.push((command, image.freeze(folder, common), None))
                }
            }
        }
        // A round in the middle of one leaves the others to this loop.
        if !std::mem::replace(&mut self.is_dumping, true) {
            while let Some((command, frozen, stood_still)) = self.common.dumps.pop() {
                let capture = Some(self.as_they_stand(vec![frozen], History::default()));
                command.answer(Answer { reply: Reply::Capture { stood_still }, capture });
            }
            self.is_dumping = false;
        }
    }

    /// The processes that run, as they stand.
    pub(crate) fn running(&mut self) -> Collected {
        self.as_they_stand(self.freeze_all(), History::default())
    }

    pub(super) fn freeze_all(&self) -> Vec<Frozen> {
        self.images.iter().map(|image| image.freeze(&self.folder, &self.common)).collect()
    }

    /// Adds these to `history`. Rounds go on meanwhile, so that no process has to wait.
    pub(super) fn as_they_stand(&mut self, all: Vec<Frozen>, mut history: History) -> Collected {
        (history.command, history.is_checkpoint) = (self.common.history.command, true);
        let (timeline, _making) = (Timeline::of(&self.folder), Collected::begin_making());
        for frozen in all {
            history.add_image(frozen.close(timeline, || _ = self.round(false)));
        }
        self.collected(history)
    }

    /// The greatest share of its limit that a process's cgroup was last seen to hold.
    pub(crate) fn fullness(&self) -> f64 {
        self.images.iter().filter_map(Image::fullness).fold(0.0, f64::max)
    }
}
