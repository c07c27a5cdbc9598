//! The `ages` view.

use serde::{Serialize, Serializer};

use super::Lazy;
use super::site::sample;
use super::views::{ByResource, Of, site};
use crate::analyse::{self, Extent, ProcessReport, Query, Spread};
use crate::capture::Micros;

#[derive(Serialize)]
struct Ages<'a, S, O> {
    bounds_seconds: Vec<f64>,
    #[serde(flatten)]
    all: Figures<'a>,
    ops: Vec<Named<'a>>,
    owners: Vec<Named<'a>>,
    sites: S,
    oldest: O,
}

#[derive(Serialize)]
struct Figures<'a> {
    #[serde(flatten)]
    total: Extent,
    by_age: &'a [Extent],
}

#[derive(Serialize)]
struct Named<'a> {
    name: &'a str,
    #[serde(flatten)]
    figures: Figures<'a>,
}

pub(super) fn ages(process: &ProcessReport, query: &Query) -> impl Serialize {
    ByResource(process, move |it| Of(process, (process.ages(it, query), query)))
}

impl Serialize for Of<'_, '_, (analyse::Ages<'_, '_>, &Query)> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(process, (ages, query)) = self;
        Ages {
            bounds_seconds: query.ages.iter().map(|it| it.seconds_since(Micros(0))).collect(),
            all: figures(&ages.all),
            ops: named(&ages.ops),
            owners: named(&ages.owners),
            sites: Lazy(|| {
                ages.sites.iter().map(|(it, spread)| site(process, it.name(), figures(spread)))
            }),
            oldest: Lazy(|| {
                ages.oldest.iter().map(|(it, old)| site(process, it.name(), sample(old)))
            }),
        }
        .serialize(serializer)
    }
}

fn figures(spread: &Spread) -> Figures<'_> {
    Figures { total: spread.total(), by_age: &spread.0 }
}

fn named<'a>(rows: &'a [(&str, Spread)]) -> Vec<Named<'a>> {
    rows.iter().map(|(name, spread)| Named { name, figures: figures(spread) }).collect()
}
