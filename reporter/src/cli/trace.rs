//! Writes the event trace while the run goes on, in a thread that may wait for symbols.

use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use anyhow::Result;

use crate::analyse::Filter;
use crate::collect::{Batch, Collected, Tracer};
use crate::output::Output;
use crate::progress;
use crate::render::Trace;
use crate::symbols::Search;

/// How many batches may wait before the collector does.
const QUEUED: usize = 64;

pub(super) struct Writer {
    sender: SyncSender<Batch>,
    filter: Filter,
    thread: JoinHandle<Result<()>>,
}

impl Writer {
    pub(super) fn start(file: Output, filter: Filter, debug_dirs: &[PathBuf]) -> Result<Self> {
        let (sender, batches) = sync_channel::<Batch>(QUEUED);
        let search = Search::new(debug_dirs).remembering();
        let trace = file.stream().and_then(|out| Trace::begin(BufWriter::new(out), filter.clone()));
        let mut trace = trace.map_err(|error| file.failure(&error))?;
        let thread = thread::spawn(move || {
            let written = batches.into_iter().try_for_each(|Batch { new, process, events }| {
                if let Some((stacks, collected)) = new {
                    trace
                        .learn(stacks, &progress::unseen(|| Collected::name([collected], &search)));
                }
                trace.write(&process, &events)
            });
            // A reader such as `head` has seen enough.
            let failure =
                written.err().filter(|error| error.kind() != std::io::ErrorKind::BrokenPipe);
            failure.map_or(Ok(()), |error| Err(file.failure(&error)))
        });
        Ok(Self { sender, filter, thread })
    }

    pub(super) fn tracer(&self) -> Tracer {
        let filter = self.filter.clone();
        Tracer::new(self.sender.clone(), move |resource| filter.takes_resource(resource))
    }

    /// Once the collectors are gone.
    pub(super) fn finish(self) -> Result<()> {
        drop(self.sender);
        self.thread.join().expect("writing does not panic")
    }
}
