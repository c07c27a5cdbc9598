//! The options for a collector that stays on for long.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, ValueHint};
use wire::Bytes;

use super::values::{Time, listen_address, memory_budget, period, size};
use crate::collect::MemoryBudget;

const PRODUCTION: &str = "Production";

#[derive(Args)]
pub(crate) struct Serving {
    /// Serve /metrics and /debug/pprof/heap here; a bare port is on loopback only
    #[arg(long, value_name = "ADDRESS", value_parser = listen_address, help_heading = PRODUCTION)]
    pub(crate) listen: Option<SocketAddr>,
    /// Keep captures in this folder: now and then, when a cgroup nears its limit, and at the end
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = PRODUCTION)]
    pub(crate) rotate: Option<PathBuf>,
    /// The time between two of those, or `never`
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = period, help_heading = PRODUCTION)]
    pub(crate) rotate_every: Time,
    /// The most that they take together; the oldest are removed
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = size, help_heading = PRODUCTION)]
    pub(crate) disk_budget: Bytes,
    /// The collector's own memory, or 0 for any; near it, it samples and then pauses [default: 256MiB
    /// with --listen, --rotate, --sample or attach; else 0]
    #[arg(long, value_name = "SIZE", value_parser = memory_budget, help_heading = PRODUCTION)]
    memory_budget: Option<Bytes>,
}

impl Serving {
    /// Without one from the user, there is one only where it `is_for_production` by other signs too.
    pub(crate) fn memory_budget(&self, is_for_production: bool) -> Option<Bytes> {
        let is_due = is_for_production || self.listen.is_some() || self.rotate.is_some();
        self.memory_budget.or(is_due.then_some(MemoryBudget::USUAL)).filter(|budget| budget.0 != 0)
    }
}
