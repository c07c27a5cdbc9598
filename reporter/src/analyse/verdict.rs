//! What the gate decided, as the renderers show it.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use wire::Bytes;

use super::Sum;
use crate::capture::{Ending, Kind};

/// The gate's answer for a whole report.
pub(crate) struct Verdict {
    pub(crate) outcome: Outcome,
    /// The kinds that it fails on.
    pub(crate) fail_on: Vec<Kind>,
    /// If it fails on growth.
    pub(crate) growth: Option<GrowthVerdict>,
    /// If it fails on findings: how many there are.
    pub(crate) findings: Option<u64>,
    /// The sites that count against it, whether or not they pass the thresholds.
    pub(crate) counted: Sum,
    /// Those that the baseline accepts.
    pub(crate) known: Sum,
    /// What was not tracked or scanned.
    pub(crate) gaps: Vec<Gap>,
    /// The baseline's entries that no site matched, each as a line for people.
    pub(crate) gone: Vec<String>,
}

impl Verdict {
    /// The gaps that are waived, or else the others, each as a line for people.
    pub(crate) fn gap_lines(&self, is_waived: bool) -> Vec<String> {
        self.gaps.iter().filter(|gap| gap.is_waived == is_waived).map(Gap::to_string).collect()
    }
}

#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub(crate) struct GrowthVerdict {
    /// How many fail.
    pub(crate) findings: u64,
    /// How many were judged.
    pub(crate) processes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    Passed,
    /// Or growth, or findings.
    Leaks,
    /// Nothing to fail on was found, but something was not seen.
    Incomplete,
    /// The command itself failed, which comes before all else.
    CommandFailed(Ending),
}

/// Something that was not tracked or scanned.
pub(crate) struct Gap {
    /// The name of its capture's test.
    pub(crate) test: Option<String>,
    /// A sentence, with what to do about it.
    pub(crate) reason: String,
    pub(crate) is_waived: bool,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.test.iter().try_for_each(|test| write!(f, "{test}: "))?;
        f.write_str(&self.reason)
    }
}

/// What the gate makes of one site.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Standing {
    /// There is no gate, or the site is suppressed or of a kind that it does not fail on.
    #[default]
    Fine,
    /// It fails the gate.
    New,
    /// It fails the gate, since it is larger than the baseline's entry allows. An indirect site
    /// that only follows its holder has no growth of its own.
    Grown(Option<Growth>),
    /// The baseline accepts it.
    Known,
    /// It counts, but all that count stay within the thresholds.
    Tolerated,
}

/// What the baseline has of a leak and what the run has, both with the blocks that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub(crate) struct Growth {
    pub(crate) from: Extent,
    pub(crate) to: Extent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub(crate) struct Extent {
    pub(crate) blocks: u64,
    pub(crate) bytes: Bytes,
}

impl Standing {
    pub(crate) fn growth(self) -> Option<Growth> {
        if let Self::Grown(growth) = self { growth } else { None }
    }

    pub(crate) fn fails(self) -> bool {
        matches!(self, Self::New | Self::Grown(_))
    }

    pub(crate) fn name(self) -> Option<&'static str> {
        match self {
            Self::Fine => None,
            Self::New => Some("new"),
            Self::Grown(_) => Some("grown"),
            Self::Known => Some("known"),
            Self::Tolerated => Some("tolerated"),
        }
    }
}
