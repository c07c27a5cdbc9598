//! Growth in words, for every format.

use std::fmt;

use wire::Bytes;

use super::sparkline::sparkline;
use super::units::{count, duration, percent, size};
use crate::analyse::{Finding, Unjudged};
use crate::capture::Kind;
use crate::suppress::{ready_entry, ready_rule};
use crate::text::printable;

/// In the shortest unit of time that makes it a kibibyte or more.
pub(super) fn rate(bytes_per_second: f64) -> String {
    let units = [("s", 1.0), ("min", 60.0), ("h", 3_600.0)];
    let unit = units.into_iter().find(|(_, seconds)| bytes_per_second * seconds >= 1024.0);
    let (unit, seconds) = unit.unwrap_or(("day", 86_400.0));
    match bytes_per_second * seconds {
        bytes @ 1024.0..100_000.0 => format!("{:.1} KiB/{unit}", bytes / 1024.0),
        bytes => format!("{}/{unit}", size(Bytes(bytes as u64))),
    }
}

/// "(96% of the heap growth), high confidence"
pub(super) fn weight(finding: &Finding) -> String {
    let (share, resource) = (percent(finding.share), printable(finding.resource));
    format!("({share} of the {resource} growth), {} confidence", finding.confidence())
}

pub(super) fn headline(finding: &Finding) -> String {
    format!("grows by {} {}", rate(finding.bytes_per_second), weight(finding))
}

/// What stands above its stack: its curve, its op, and how many stacks it is of.
pub(super) fn evidence(finding: &Finding) -> Vec<String> {
    let (curve, bytes) = (sparkline(&finding.floors), size(finding.bytes));
    let (from, to) = (duration(finding.from), duration(finding.to));
    let mut lines = vec![format!("{curve}  its floor rose by {bytes} from {from} to {to}")];
    lines.extend(finding.op.map(|op| format!("in op {}", printable(op))));
    let stacks = finding.sites.len() as u64;
    lines.extend((stacks > 1).then(|| format!("over {}, which share:", count(stacks, "stack"))));
    lines
}

pub(super) fn doubts(finding: &Finding) -> Option<String> {
    let clauses = Vec::from_iter(finding.doubts.iter().map(|doubt| doubt.clause()));
    (!clauses.is_empty()).then(|| format!("less sure, since {}", clauses.join("; ")))
}

/// It names no kind, since what grows may end as any.
pub(super) fn suppression(finding: &Finding) -> String {
    let name = format!("site {}", finding.id);
    match ready_rule(&name, finding.callers(), Kind::Unscanned) {
        line if line.starts_with("leak:") => line,
        // An entry must start at the allocation.
        _ => ready_entry(&name, &finding.frames, Kind::Unscanned).trim_end().into(),
    }
}

/// A clause about the process.
impl fmt::Display for Unjudged {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::TooShort { ran, warm_up, needed } => {
                write!(
                    f,
                    "the run was too short ({}, and it takes {}",
                    duration(ran),
                    duration(needed)
                )?;
                if warm_up > 0.0 {
                    write!(f, " with a warm-up of {}", duration(warm_up))?;
                }
                f.write_str(")")
            }
            Self::Paused(0.0) => f.write_str("it was paused throughout"),
            Self::Paused(tracked) => {
                write!(f, "it was paused for all but {}, which is too short", duration(tracked))
            }
            Self::NoPast => {
                f.write_str("its capture is of an older dripline, which kept no history")
            }
            Self::Replaced => f.write_str("exec replaced it"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_rate_gets_a_long_unit() {
        assert_eq!(
            [3_145_728.0, 2048.0, 512.0, 1.0, 0.125, 0.001].map(rate),
            ["3.0 MiB/s", "2.0 KiB/s", "30.0 KiB/min", "3.5 KiB/h", "10.5 KiB/day", "86 bytes/day"]
        );
    }
}
