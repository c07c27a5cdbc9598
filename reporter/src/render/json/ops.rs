//! The `ops` view.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use wire::Bytes;

use super::lazy::{ByResource, Lazy};
use super::site::{Attributes, Sample, sample};
use super::views::{Site, site};
use crate::analyse::{self, Extent, OpGroup, ProcessReport, Query};

#[derive(Serialize, JsonSchema)]
pub(super) struct Op<'a> {
    op: Option<&'a str>,
    made: Extent,
    freed: Extent,
    alive: Extent,
    peak_bytes: Option<Bytes>,
    surviving_share: f64,
    owners: IndexMap<&'static str, Owner>,
    groups: Lazy<'a, Site<'a, Group>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OpOwner")]
struct Owner {
    made: Extent,
    alive: Extent,
}

#[derive(Serialize, JsonSchema)]
struct Group {
    #[serde(flatten)]
    alive: Extent,
    #[serde(flatten)]
    attributes: Option<Attributes>,
    samples: Vec<Sample>,
}

pub(super) fn ops<'a>(
    process: &'a ProcessReport,
    query: &'a Query,
) -> ByResource<'a, Option<Vec<Op<'a>>>> {
    ByResource::of(process, move |resource| {
        let ops = process.ops(resource, query)?;
        Some(Vec::from_iter(ops.into_iter().map(|each| op(process, each))))
    })
}

fn op<'p>(process: &'p ProcessReport, op: analyse::Op<'p, 'p>) -> Op<'p> {
    let group = move |OpGroup { site: of, detail, alive, samples }: OpGroup<'p, 'p>| {
        let (attributes, samples) =
            (detail.map(Attributes::of), samples.iter().map(sample).collect());
        site(process, of.name(), Group { alive, attributes, samples })
    };
    let owners =
        op.owners.iter().map(|&(owner, made, alive)| (owner.name(), Owner { made, alive }));
    Op {
        op: op.name,
        made: op.made,
        freed: op.freed,
        alive: op.alive,
        peak_bytes: op.peak,
        surviving_share: op.surviving(),
        owners: owners.collect(),
        groups: Lazy::of(op.groups.into_iter().map(group)),
    }
}
