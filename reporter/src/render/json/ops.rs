//! The `ops` view.

use indexmap::IndexMap;
use serde::Serialize;
use wire::Bytes;

use super::site::{Attributes, Sample, sample};
use super::views::{ByResource, site};
use crate::analyse::{self, Extent, OpGroup, ProcessReport, Query};

#[derive(Serialize)]
struct Op<'a, G> {
    op: Option<&'a str>,
    made: Extent,
    freed: Extent,
    alive: Extent,
    peak_bytes: Option<Bytes>,
    surviving_share: f64,
    owners: IndexMap<&'static str, Owner>,
    groups: Vec<G>,
}

#[derive(Serialize)]
struct Owner {
    made: Extent,
    alive: Extent,
}

#[derive(Serialize)]
struct Group {
    #[serde(flatten)]
    alive: Extent,
    #[serde(flatten)]
    attributes: Option<Attributes>,
    samples: Vec<Sample>,
}

pub(super) fn ops(process: &ProcessReport, query: &Query) -> impl Serialize {
    ByResource(process, move |resource| {
        let ops = process.ops(resource, query)?;
        Some(Vec::from_iter(ops.into_iter().map(|each| op(process, each))))
    })
}

fn op<'p>(process: &'p ProcessReport, op: analyse::Op<'p, 'p>) -> impl Serialize {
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
        groups: op.groups.into_iter().map(group).collect(),
    }
}
