//! `dripline collect`.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use hashbrown::HashSet;

use super::delivery::Delivery;
use super::{Failure, Status, args, ending, note};
use crate::collect::{self, Activity, Collected, Collector, Referee, Renderer};
use crate::keep::{CaptureFile, Checkpoints};
use crate::launch::Stop;
use crate::output::Output;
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
    snapshot_every: Option<Duration>,
    renderer: Renderer,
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
                        collector.take_snapshots(self.snapshot_every);
                        collector.offer_reports(self.renderer.clone());
                        collector.trace(self.delivery.tracer().ok().flatten());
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

    fn checkpoint(&mut self) -> Vec<Collected> {
        self.collectors.iter_mut().map(Collector::checkpoint).collect()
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
    let mut checkpoints = Checkpoints::new(file, options.checkpoint.0, &options.symbols.debug_dir);
    delivery.tracer()?;
    room::widen();

    let mut sidecar = Sidecar {
        folder,
        collectors: Vec::new(),
        sessions: HashSet::new(),
        refusals: Vec::new(),
        next_look: Instant::now(),
        referee: delivery.referee(),
        snapshot_every: options.snapshot_every.0,
        renderer: delivery.renderer(),
        delivery: &delivery,
    };
    sidecar.look();
    if let Some(refusal) = sidecar.refusals.first().filter(|_| sidecar.collectors.is_empty()) {
        return Err(Failure(Status::BadInput, anyhow!("{refusal}")));
    }
    sidecar.refusals.iter().for_each(|refusal| note(refusal));
    let until = if args.once { "its processes have ended" } else { "Ctrl-C or SIGTERM" };
    note(&format!("collecting {} until {until}", folder.display()));

    let mut has_met_any = false;
    while !stop.is_asked() {
        let activity = sidecar.round(false);
        if !has_met_any && sidecar.collectors.iter().any(Collector::has_met_any) {
            has_met_any = true;
            // The spools that it has just taken are gone from the folder.
            checkpoints.hasten();
        }
        if args.once && has_met_any && activity == Activity::None {
            break;
        }
        if has_met_any {
            checkpoints.tick(|| sidecar.checkpoint());
        }
        checkpoints.take_failure().inspect(|error| note(&format!("no checkpoint: {error}")));
    }
    ending::wait_for_the_rest(options.wait.0, None, |thorough| {
        checkpoints.tick(|| sidecar.checkpoint());
        sidecar.round(thorough)
    });

    let (mut capture, mut file) =
        checkpoints.finish(sidecar.collectors.into_iter().map(Collector::finish).collect());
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
