//! `dripline collect`.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use hashbrown::HashSet;

use super::delivery::Delivery;
use super::upkeep::Upkeep;
use super::{Failure, Status, args, ending, note};
use crate::collect::{self, Activity, Collector, MemoryBudget, Referee};
use crate::keep::CaptureFile;
use crate::launch::Stop;
use crate::output::Output;
use crate::symbols::Home;
use crate::{room, text};

/// Where the capture goes in the folder, unless the user says otherwise.
const CAPTURE: &str = "collected.drip";
/// How often it looks for new sessions. Until it finds one, its processes spool.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// The collectors of all the sessions in one folder.
struct Sidecar<'a> {
    folder: &'a Path,
    collectors: Vec<Collector>,
    /// With their inodes, since a folder may be emptied and filled again.
    sessions: HashSet<(PathBuf, u64)>,
    /// Why the others are not collected.
    refusals: Vec<String>,
    next_look: Instant,
    referee: Referee,
    budget: Option<Rc<MemoryBudget>>,
    root: Option<File>,
    delivery: &'a Delivery<'a>,
}

impl Sidecar<'_> {
    fn look(&mut self) {
        self.next_look = Instant::now() + LOOK_EVERY;
        for path in collect::sessions_in(self.folder).unwrap_or_default() {
            let inode = fs::metadata(path.join(wire::folder::SESSION)).map_or(0, |page| page.ino());
            if self.sessions.insert((path.clone(), inode)) {
                match Collector::take_over(&path) {
                    Ok(mut collector) => {
                        collector.offer_scans(self.referee.clone());
                        collector.keep_to(self.budget.clone());
                        // Only the first opening of the trace can fail, and that is past.
                        let _ = self.delivery.equip(&mut collector);
                        if let Some(root) = self.root.as_ref().and_then(|it| it.try_clone().ok()) {
                            collector.set_home(Home { root, pid: None });
                        }
                        self.collectors.push(collector);
                    }
                    Err(error) => {
                        self.refusals.push(format!("cannot collect {}: {error}", path.display()))
                    }
                }
            }
        }
    }

    fn round(&mut self, thorough: bool) -> Activity {
        if thorough || Instant::now() >= self.next_look {
            let told = self.refusals.len();
            self.look();
            self.refusals[told..].iter().for_each(|refusal| note(refusal));
        }
        // Only one bell can be heard, so it is that of the session with the most going on.
        let rounds = self
            .collectors
            .iter_mut()
            .map(|collector| (collector.round(thorough), collector.activity()));
        let busiest = rounds.max_by_key(|&(round, activity)| (activity, round.is_busy));
        busiest.map_or_else(|| thread::sleep(LOOK_EVERY / 5), |(round, _)| round.pause());
        busiest.map_or(Activity::None, |(_, activity)| activity)
    }
}

pub(super) fn collect(args: &args::Collect) -> Result<ExitCode, Failure> {
    let (folder, options) = (args.folder.as_path(), &args.collecting);
    let stop = Stop::listen();
    let opened = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .and_then(|()| fs::read_dir(folder).and(File::open(folder)));
    let lock = opened.map_err(|error| {
        let cause = if folder.is_file() { "it is no folder".into() } else { text::cause(&error) };
        Failure(Status::BadInput, anyhow!("cannot collect {}: {cause}", folder.display()))
    })?;
    if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
        let refusal = anyhow!(
            "cannot collect {}: another `dripline collect` is reading it",
            folder.display()
        );
        return Err(Failure(Status::BadInput, refusal));
    }
    let output = options.output.as_deref().map(Output::check).transpose()?;
    let delivery = Delivery::prepare(options, options.query(args.filtering.filter()), &[])?;
    let output = output.map_or_else(|| Output::check(&folder.join(CAPTURE)), Ok)?;
    let file = CaptureFile::new(Some(output), "collect", true);
    let mut upkeep = Upkeep::prepare(options, file, false)?;
    let open_root = |root: &PathBuf| {
        let cause = |error| anyhow!("cannot open {}: {}", root.display(), text::cause(&error));
        File::open(root).map_err(cause).map_err(Failure::bad_input)
    };
    delivery.tracer()?;
    room::widen();

    let mut sidecar = Sidecar {
        folder,
        collectors: Vec::new(),
        sessions: HashSet::new(),
        refusals: Vec::new(),
        next_look: Instant::now(),
        referee: delivery.referee(),
        budget: upkeep.budget.clone(),
        root: args.root.as_ref().map(open_root).transpose()?,
        delivery: &delivery,
    };
    sidecar.look();
    if let Some(refusal) = sidecar.refusals.first().filter(|_| sidecar.collectors.is_empty()) {
        return Err(Failure(Status::BadInput, anyhow!("{refusal}")));
    }
    sidecar.refusals.iter().for_each(|refusal| note(refusal));
    let until = if args.once { "its processes have ended" } else { "Ctrl-C or SIGTERM" };
    note(&format!("collecting {} until {until}", folder.display()));
    upkeep.begin(&delivery);

    let mut has_met_any = false;
    while !stop.is_asked() {
        let activity = sidecar.round(false);
        if !has_met_any && sidecar.collectors.iter().any(Collector::has_met_any) {
            has_met_any = true;
            // The spools that it has just taken are gone from the folder.
            upkeep.checkpoints.hasten();
        }
        if args.once && has_met_any && activity == Activity::None {
            break;
        }
        upkeep.tick(&mut sidecar.collectors);
        upkeep.take_troubles().for_each(|line| note(&line));
    }
    ending::wait_for_the_rest(options.wait.0, None, |thorough| {
        upkeep.tick(&mut sidecar.collectors);
        sidecar.round(thorough)
    });

    let (mut capture, mut file, troubles) =
        upkeep.finish(sidecar.collectors.into_iter().map(Collector::finish).collect());
    troubles.iter().for_each(|line| note(line));
    capture.incomplete_reasons.append(&mut sidecar.refusals);
    // In the folder, it would mar every later report.
    if capture.processes.is_empty()
        && capture.incomplete_reasons.is_empty()
        && options.output.is_none()
    {
        file.discard();
    }
    capture.note_if_empty();
    Ok(if delivery.end_run(capture, file, |_| {}) {
        ExitCode::SUCCESS
    } else {
        Status::Failed.into()
    })
}
