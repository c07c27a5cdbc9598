//! The lines that say how much of a process was tracked: its pauses, its sample, a late start.

use crate::capture::{Pauses, Process, Sampling};
use crate::render::units::{duration, number, size};

/// One for each that applies.
pub(in crate::render) fn coverage(process: &Process) -> impl Iterator<Item = String> + use<> {
    const ATTACHED: &str = "attached: older blocks are unknown, and a free through a saved pointer is missed, so this shows growth and changes, and not what is lost";
    let attached = process.is_attached.then(|| ATTACHED.into());
    let sample = process.sampling.map(|sampling| sample(sampling, process));
    [attached, sample, pauses(&process.pauses)].into_iter().flatten()
}

fn sample(sampling: Sampling, process: &Process) -> String {
    let since = sampling.since.map(|since| {
        let age = duration(since.seconds_since(process.started));
        format!(" from {age} on, to keep to --memory-budget")
    });
    format!(
        "sampled: a block in every {}{}; the heap's figures are estimates, and ± is their standard error",
        size(sampling.interval),
        since.unwrap_or_default()
    )
}

fn pauses(pauses: &Pauses) -> Option<String> {
    let times = match pauses.count {
        0 => return None,
        _ if pauses.is_throughout => {
            return Some("paused: from start to end, so nothing was tracked".into());
        }
        1 => "once".into(),
        count => format!("{} times", number(count)),
    };
    let length = duration(pauses.seconds());
    Some(format!("paused: {times}, for {length}; what it made then is not counted"))
}
