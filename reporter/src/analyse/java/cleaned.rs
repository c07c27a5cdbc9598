//! The sites whose blocks the program never closed, so that a cleaner or a finalizer freed them.

use std::cmp::Reverse;

use hashbrown::HashSet;
use indexmap::IndexMap;
use wire::Bytes;

use super::Custody;
use super::nature::{self, Nature};
use crate::analyse::suppressed::Suppressor;
use crate::analyse::{Extent, ProcessReport, Site, Standing, is_nd4js};
use crate::capture::{Cleaned, Kind, Resource};
use crate::ledger::TENSOR;

/// Those that the program could have closed come first, and of those the highest peak.
pub(in crate::analyse) fn never_closed<'a>(
    report: &ProcessReport<'a>,
    rules: &mut Suppressor,
) -> Vec<Site<'a>> {
    let (process, stacks) = (report.process, &report.capture.stacks);
    let mut sites = IndexMap::new();
    for resource in &process.resources {
        for cleaned @ &Cleaned { stack, op, .. } in &resource.cleaned {
            let frames = Vec::from_iter(report.frames_of(stack));
            // ND4J has a `close()` only for its arrays.
            if resource.name != TENSOR
                && (frames.iter().any(is_nd4js) || nature::is_nd4js_pointer(&frames))
            {
                continue;
            }
            let nature = Nature::of(&frames);
            let is_its_own = |it: &Nature| !matches!(it, Nature::Once | Nature::Pooled(_));
            let Some(nature) = nature.filter(is_its_own) else { continue };
            let suppressed_by = rules.rule_for_growth(process, stack, stacks);
            let custody =
                if nature::is_unclosable(&frames) { Custody::Cleaner } else { Custody::Handle };
            let key = (&resource.name, report.keys.sameness(stack), op);
            let new = || Site { suppressed_by, ..empty(report, resource, cleaned, custody) };
            add(&mut sites.entry(key).or_insert_with(|| (nature, new())).1, cleaned);
        }
    }
    // The window of a class loader's `Inflater` may have any stack, and one of the program's follows it.
    let inflaters = sites.values().filter(|(nature, _)| *nature == Nature::Inflater);
    let inflaters = inflaters.map(|(_, site)| site.suppressed_by).min();
    let mut sites = Vec::from_iter(sites.into_values().filter_map(|(nature, site)| {
        match nature {
            Nature::Window => Some(Site {
                suppressed_by: site.suppressed_by.or(inflaters?),
                custody: inflaters.and(Some(Custody::Part)),
                ..site
            })
            .filter(|_| inflaters.is_some()),
            _ => Some(site),
        }
    }));
    sites.sort_by_key(|site| {
        (site.suppressed_by.is_some(), site.custody, Reverse(site.peak.map(|it| it.bytes)), site.id)
    });
    let mut taken = HashSet::new();
    for site in &mut sites {
        while !taken.insert(site.id) {
            site.id = site.id.next();
        }
    }
    sites.retain(|site| {
        report.sieve.filter.takes_resource(site.resource)
            && report.sieve.takes_site(site.stack, site.op, site.owner)
    });
    sites
}

fn empty<'a>(
    report: &ProcessReport<'a>,
    resource: &'a Resource,
    &Cleaned { stack, op, .. }: &Cleaned,
    custody: Custody,
) -> Site<'a> {
    let op = report.process.op(op);
    Site {
        id: report.keys.id(stack, &resource.name, op),
        resource: &resource.name,
        op,
        owner: report.keys.owner(stack),
        kind: Kind::NeverClosed,
        reach: Kind::Unscanned,
        custody: Some(custody),
        blocks: 0,
        bytes: Bytes(0),
        peak: None,
        error: None,
        threads: 1,
        share: 0.0,
        samples: Vec::new(),
        details: Vec::new(),
        excuse: None,
        suppressed_by: None,
        holders: Vec::new(),
        held: Vec::new(),
        chain: None,
        standing: Standing::Fine,
        stack,
    }
}

fn add(site: &mut Site, cleaned: &Cleaned) {
    let Extent { blocks, bytes } = site.peak.get_or_insert_default();
    *blocks = blocks.saturating_add(cleaned.peak_blocks);
    *bytes += cleaned.peak_bytes;
    site.blocks = site.blocks.saturating_add(cleaned.blocks);
    site.bytes += cleaned.bytes;
}
