//! The sites that `dripline_left_since` holds against a program.

use std::cmp::Reverse;

use wire::Bytes;

use super::java::is_unclosable;
use super::{Custody, ProcessReport, Report, Site};
use crate::capture::Kind;
use crate::ledger::{HEAP, MAPPING};
use crate::suppress::Suppressions;

pub(crate) struct Left<'r, 'a> {
    /// Largest first.
    pub(crate) sites: Vec<(&'r ProcessReport<'a>, &'r Site<'a>)>,
    pub(crate) resources: u64,
    /// Those of other kinds may lie inside heap blocks, and are not added.
    pub(crate) bytes: Bytes,
}

impl<'r, 'a> Left<'r, 'a> {
    /// Nothing has been scanned, so a rule for what is reachable counts, and so does one for what is lost.
    pub(crate) fn of(report: &'r Report<'a>, rules: &Suppressions, is_closable_only: bool) -> Self {
        let all =
            report.processes.iter().flat_map(|it| it.sites.iter().map(move |site| (it, site)));
        let mut sites = Vec::from_iter(all.filter(|(process, site)| {
            site.suppressed_by.is_none() && site.custody != Some(Custody::Once) && {
                let frames = Vec::from_iter(process.frames(site));
                let is_unmatched = |kind| rules.matching(&frames, kind).is_empty();
                is_unmatched(Kind::Reachable)
                    && is_unmatched(Kind::Definite)
                    && !(is_closable_only && is_unclosable(&frames))
            }
        }));
        sites.sort_by_key(|(_, site)| Reverse((site.bytes, site.blocks)));
        let in_memory = sites.iter().filter(|(_, site)| [HEAP, MAPPING].contains(&site.resource));
        Self {
            resources: sites.iter().map(|(_, site)| site.blocks).sum(),
            bytes: Bytes(in_memory.map(|(_, site)| site.bytes.0).sum()),
            sites,
        }
    }
}
