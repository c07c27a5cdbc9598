//! A process's `held_until_shutdown` (see `docs/python.md`).

use serde::Serialize;

use super::views::site;
use crate::analyse::{Extent, ProcessReport};

#[derive(Serialize)]
struct Figures<'a> {
    resource: &'a str,
    #[serde(flatten)]
    held: Extent,
}

pub(super) fn hoards(process: &ProcessReport) -> impl Serialize {
    Vec::from_iter(process.hoards.iter().map(|hoard| {
        site(process, hoard.site.name(), Figures { resource: hoard.resource, held: hoard.held })
    }))
}
