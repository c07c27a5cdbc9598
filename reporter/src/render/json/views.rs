//! What the views of time share (see `docs/views.md`).

use serde::{Serialize, Serializer};

use super::Lazy;
use super::frame::frame;
use crate::analyse::{ProcessReport, SiteId};
use crate::capture::{Resource, Stack};

/// An object with a key for each kind of resource. Each value is made as it is written.
pub(super) struct ByResource<'p, 'a, F>(pub(super) &'p ProcessReport<'a>, pub(super) F);

impl<'a, T: Serialize, F: Fn(&'a Resource) -> T> Serialize for ByResource<'_, 'a, F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.resources().map(|it| (&it.name, self.1(it))))
    }
}

/// An answer of the analysis, and the process that its sites are of.
pub(super) struct Of<'p, 'a, T>(pub(super) &'p ProcessReport<'a>, pub(super) T);

#[derive(Serialize)]
struct Site<'a, T, F> {
    id: String,
    op: Option<&'a str>,
    owner: &'static str,
    #[serde(flatten)]
    figures: T,
    frames: F,
}

/// A site with a view's own `figures`.
pub(super) fn site<'p>(
    process: &'p ProcessReport,
    (id, op, stack): (SiteId, Option<&'p str>, Stack),
    figures: impl Serialize,
) -> impl Serialize {
    let owner = process.owner(stack).name();
    Site { id: id.to_string(), op, owner, figures, frames: frames(process, stack) }
}

pub(super) fn frames(process: &ProcessReport, stack: Stack) -> impl Serialize {
    Lazy(move || process.frames_of(stack).map(frame))
}
