//! All that `run`, `collect` and `attach` do between their rounds, and the capture that they end with.

use std::rc::Rc;

use super::args::Collecting;
use super::delivery::Delivery;
use super::{Failure, note};
use crate::collect::{Collected, Collector, MemoryBudget};
use crate::keep::{CaptureFile, Checkpoints};
use crate::serve::{Endpoints, Pressure, Rotation};
use crate::symbols::{Ahead, Search};
use crate::{Capture, room};

pub(super) struct Upkeep {
    pub(super) checkpoints: Checkpoints,
    endpoints: Option<Endpoints>,
    rotation: Option<Rotation>,
    /// Each collector must be [given it](Collector::keep_to) before its first round.
    pub(super) budget: Option<Rc<MemoryBudget>>,
    pressure: Pressure,
    ahead: Option<Ahead>,
    /// What went wrong last with each of the checkpoints and the rotation, unless that has been told.
    troubles: [Option<String>; 2],
}

impl Upkeep {
    /// Checks the address and the folder, and starts nothing.
    pub(super) fn prepare(
        options: &Collecting,
        file: CaptureFile,
        is_for_production: bool,
    ) -> Result<Self, Failure> {
        let (serving, debug_dirs) = (&options.serving, &options.symbols.debug_dir);
        let budget = serving.memory_budget(is_for_production).map(MemoryBudget::new).map(Rc::new);
        // Names that are kept take memory for good.
        let search = Search::new(debug_dirs);
        let search = if budget.is_none() { search.remembering() } else { search };
        let checkpoints = Checkpoints::new(file, options.checkpoint.0, search);
        let rotation =
            |folder| Rotation::new(folder, serving.rotate_every.0, serving.disk_budget, debug_dirs);
        let endpoints = serving.listen.map(Endpoints::bind).transpose();
        let both =
            endpoints.and_then(|it| Ok((it, serving.rotate.as_deref().map(rotation).transpose()?)));
        let (endpoints, rotation) = both.inspect_err(|_| checkpoints.abandon())?;
        let (pressure, troubles, ahead) = Default::default();
        Ok(Self { checkpoints, endpoints, rotation, budget, pressure, troubles, ahead })
    }

    /// Starts to serve. The signals that dripline waits for must be blocked by now.
    pub(super) fn begin(&mut self, delivery: &Delivery) {
        if let Some(endpoints) = &mut self.endpoints {
            let (name, write) = delivery.for_endpoints();
            endpoints.serve(name, write);
            note(&format!("listening on http://{}", endpoints.address));
        }
    }

    /// Starts what can be done for the run's end while it goes on. The same goes for the signals.
    pub(super) fn work_ahead(&mut self, options: &Collecting) {
        // Both take memory while the host needs its own.
        if self.budget.is_none() && room::address_space().is_none() {
            self.checkpoints.look_ahead();
            self.ahead = Ahead::start(Search::new(&options.symbols.debug_dir).offline());
        }
    }

    /// After each round.
    pub(super) fn tick(&mut self, collectors: &mut [Collector]) {
        if let Some(ahead) = &self.ahead {
            collectors.iter_mut().for_each(|collector| ahead.tell(collector.new_places()));
        }
        self.budget.iter().for_each(|budget| budget.keep(collectors));
        self.endpoints
            .iter()
            .for_each(|it| it.tick(|| collectors.iter_mut().map(Collector::running).collect()));
        if !collectors.iter().any(Collector::has_met_any) {
            return;
        }
        if self.pressure.has_risen(collectors.iter().map(Collector::fullness).fold(0.0, f64::max)) {
            self.rotation
                .as_mut()
                .map_or_else(|| self.checkpoints.hasten(), Rotation::notice_limit);
        }
        let mut take = || collectors.iter_mut().map(Collector::checkpoint).collect();
        self.checkpoints.tick(&mut take);
        let rotated = self.rotation.as_mut().map(|rotation| rotation.tick(take));
        self.note_troubles(rotated);
    }

    fn note_troubles(&mut self, rotated: Option<anyhow::Result<()>>) {
        let new = [
            self.checkpoints.take_failure().map(|error| format!("a checkpoint failed: {error}")),
            rotated
                .and_then(Result::err)
                .map(|error| format!("a rotated capture is missing: {error}")),
        ];
        self.troubles.iter_mut().zip(new).for_each(|(old, new)| *old = new.or(old.take()));
    }

    pub(super) fn take_troubles(&mut self) -> impl Iterator<Item = String> + use<> {
        std::mem::take(&mut self.troubles).into_iter().flatten()
    }

    /// Names the run's last state, and gives the file for it, with what has not been told.
    pub(super) fn finish(
        mut self,
        collected: Vec<Collected>,
    ) -> (Capture, CaptureFile, Vec<String>) {
        let mut troubles = Vec::from_iter(self.take_troubles());
        self.ahead.iter().for_each(Ahead::halt);
        let (capture, file) = self.checkpoints.finish(collected);
        let rotated = self.rotation.map(|rotation| rotation.finish(&capture)).and_then(Result::err);
        troubles.extend(rotated.map(|error| format!("a rotated capture is missing: {error}")));
        (capture, file, troubles)
    }
}
