//! A process's `held_until_shutdown` (see `docs/python.md`).

use schemars::JsonSchema;
use serde::Serialize;

use super::views::{Site, site};
use crate::analyse::{Extent, ProcessReport};

#[derive(Serialize, JsonSchema)]
pub(super) struct Hoard<'a> {
    resource: &'a str,
    #[serde(flatten)]
    held: Extent,
}

pub(super) fn hoards<'a>(process: &ProcessReport<'a>) -> Vec<Site<'a, Hoard<'a>>> {
    Vec::from_iter(process.hoards.iter().map(|hoard| {
        site(process, hoard.site.name(), Hoard { resource: hoard.resource, held: hoard.held })
    }))
}
