//! Samples a running process's resident memory from outside, through `/proc` (see `docs/memory.md`).
//!
//! The process takes no part in it, and does not stand still.
#![forbid(unsafe_code)]

mod cgroup;
mod hotspot;
mod record;
mod smaps;
mod spare;
mod split;
mod target;
mod worker;

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::capture::Part;
use crate::symbols::Binary;
use cgroup::Usage;
use hotspot::JavaHeap;
pub(crate) use record::unreadable;
pub(crate) use spare::spare_memory;
use split::Split;
use target::Status;
pub(crate) use target::Target;
pub(crate) use worker::{Depth, Worker};

/// How long a cgroup that has no limit is left unread.
const UNLIMITED_PAUSE: Duration = Duration::from_secs(2);

/// What the ledger knows of a process.
#[derive(Default)]
pub(crate) struct Claims {
    /// The bytes of the heap blocks that are not listed.
    pub(crate) small_bytes: u64,
    pub(crate) large_blocks: Vec<Range<u64>>,
    /// What it has mapped, in order, each as [`Part::Mappings`] or [`Part::Jvm`].
    pub(crate) mappings: Vec<(Range<u64>, Part)>,
    /// Its `libjvm.so`, and the bias with which that is loaded.
    pub(crate) jvm: Option<(Arc<Binary>, u64)>,
}

/// What is kept of one address space from one sample to the next.
pub(crate) struct Probe {
    target: Target,
    java_heap: JavaHeap,
    cgroup_due: Instant,
}

pub(crate) struct Sample {
    status: Status,
    /// These come only with claims.
    split: Option<io::Result<Split>>,
    cgroup: Option<Usage>,
    /// How far its Java heap may grow, or why that heap cannot be found.
    java_heap: Option<io::Result<u64>>,
}

impl Probe {
    pub(crate) fn new(target: Target) -> Self {
        Self { target, java_heap: JavaHeap::default(), cgroup_due: Instant::now() }
    }

    /// Whether the process has ever been found in `/proc`.
    pub(crate) fn is_found(&self) -> bool {
        self.target.pid.is_some()
    }

    fn sample(&mut self, claims: Option<Claims>, is_last: bool) -> io::Result<Sample> {
        let (folder, status) = self.target.open()?;
        let mut sample = Sample { status, split: None, cgroup: None, java_heap: None };
        if let Some(claims) = claims {
            let mut heap = 0..0;
            if let Some((library, bias)) = &claims.jvm {
                let found = self.java_heap.find(&folder, library, *bias);
                sample.java_heap = Some(found.map(|found| {
                    heap = found;
                    heap.end - heap.start
                }));
            }
            sample.split = Some(split::read(&folder, claims, heap, sample.status.resident));
            if is_last || Instant::now() >= self.cgroup_due {
                sample.cgroup = cgroup::read(&folder);
                if sample.cgroup.as_ref().is_none_or(|usage| usage.limit.is_none()) {
                    self.cgroup_due = Instant::now() + UNLIMITED_PAUSE;
                }
            }
        }
        // The files of a process that ends or calls `exec` meanwhile just stop short.
        self.target.confirm(&folder)?;
        Ok(sample)
    }
}
