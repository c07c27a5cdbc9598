//! The verdict on what Java code has made, which reachability cannot judge (see `docs/java.md`).

mod alive;
mod cleaned;
mod nature;

use schemars::JsonSchema;
use serde::Serialize;
use wire::Language;

use super::{ProcessReport, Report, Site, Sum};
use crate::capture::Kind;
pub(super) use alive::rulings;
pub(super) use cleaned::never_closed;
pub(super) use nature::is_unclosable;

/// Who must release the blocks of a site that Java code has made. The likeliest leak comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Custody {
    /// The program, and Java code has or had the pointers to them.
    Handle,
    /// The program, by releasing the handles that hold them.
    Part,
    /// The program, it seems: a library or a pool keeps more of them than it needs once.
    Kept,
    /// Nobody: it is a library's one-time state, or its pool.
    Once,
    /// A cleaner, since they have no `close`.
    Cleaner,
}

/// What a report makes of one origin.
#[derive(Clone, Copy)]
pub(super) struct Ruling {
    pub(super) kind: Kind,
    /// An index into the report's `rules`.
    pub(super) rule: Option<usize>,
    /// The index of the origin that its blocks stand under.
    pub(super) holder: Option<u32>,
    pub(super) custody: Option<Custody>,
    pub(super) excuse: Option<super::Excuse>,
}

impl Site<'_> {
    /// Whether the program's Java code must release it, and no rule accepts it.
    pub(crate) fn is_programs(&self) -> bool {
        self.suppressed_by.is_none() && self.custody.is_some_and(|it| it <= Custody::Kept)
    }

    /// Whether a gate on these kinds counts it, unless a rule accepts it.
    pub(crate) fn is_of(&self, kinds: &[Kind]) -> bool {
        self.custody != Some(Custody::Cleaner)
            && (kinds.contains(&self.kind) || kinds.contains(&self.reach))
    }

    /// Whether Java code holds it, so that only a collection of garbage can judge it.
    pub(crate) fn is_undecided(&self) -> bool {
        self.is_programs() && !self.kind.is_lost()
    }

    /// Whether the chain that holds it would only name the Java heap.
    pub(crate) fn hangs_on_java(&self) -> bool {
        self.custody.is_some_and(|it| it <= Custody::Part)
    }

    /// Lowest for many handles of one line. One that is still open, such as a database, may hold
    /// a far larger cache, which is no leak.
    pub(crate) fn rank(&self) -> u8 {
        match self.custody {
            Some(Custody::Handle) if self.blocks > 1 => 0,
            None | Some(Custody::Handle) => 1,
            Some(_) => 2,
        }
    }
}

impl<'a> ProcessReport<'a> {
    /// The sites that a gate judges: `sites`, and then `never_closed`.
    pub(crate) fn judged(&self) -> impl Iterator<Item = &Site<'a>> {
        self.sites.iter().chain(&self.never_closed)
    }

    /// The same by an index into those.
    pub(crate) fn judged_at(&mut self, index: usize) -> &mut Site<'a> {
        match index.checked_sub(self.sites.len()) {
            Some(index) => &mut self.never_closed[index],
            None => &mut self.sites[index],
        }
    }

    pub(crate) fn judged_mut(&mut self) -> impl Iterator<Item = &mut Site<'a>> {
        self.sites.iter_mut().chain(&mut self.never_closed)
    }

    pub(crate) fn has_jvm(&self) -> bool {
        self.process.runtimes.iter().any(|runtime| runtime.language == Language::Java)
    }
}

impl Report<'_> {
    /// What Java code still holds where no garbage was collected, and that is not lost.
    pub(crate) fn undecided(&self) -> Sum {
        let sites = self.lasting().flat_map(|process| &process.sites);
        Sum::of(sites.filter(|site| site.is_undecided()))
    }
}
