//! What each owner and each library has (see `docs/views.md`), and a process's runtimes.

use schemars::JsonSchema;
use serde::Serialize;
use wire::Language;

use super::lazy::ByResource;
use super::views::{Site, site};
use crate::analyse::{self, Extent, ProcessReport, Report, View};
use crate::capture::{self, Kind};

/// How many sites a part names, unless the view is asked for.
const TOP: usize = 5;

#[derive(Serialize, JsonSchema)]
pub(super) struct Runtime<'a> {
    language: Language,
    name: &'a str,
    walked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

pub(super) fn runtime(runtime: &capture::Runtime) -> Runtime<'_> {
    Runtime {
        language: runtime.language,
        name: &runtime.name,
        walked: runtime.is_walked,
        note: runtime.shortfall().map(|why| format!("native stacks only: {why}")),
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Owners<'a> {
    owners: Vec<Part<'a>>,
    libraries: Vec<Part<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Owner")]
struct Part<'a> {
    name: String,
    #[serde(flatten)]
    alive: Extent,
    application: Extent,
    runtime: Extent,
    suppressed: Extent,
    lost: Extent,
    top_sites: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allocated: Option<Extent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sites: Option<Vec<Site<'a, Figures>>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Owned")]
struct Figures {
    kind: Kind,
    #[serde(flatten)]
    alive: Extent,
}

pub(super) fn owners<'a>(
    report: &'a Report,
    process: &'a ProcessReport,
) -> ByResource<'a, Owners<'a>> {
    let in_full = move |each: &analyse::Site<'a>| {
        site(process, each.name(), Figures { kind: each.kind, alive: each.extent() })
    };
    let part = move |part: analyse::Part<'a, 'a>| Part {
        name: part.name.to_string(),
        alive: part.alive(),
        application: part.application,
        runtime: part.runtime,
        suppressed: part.suppressed,
        lost: part.lost,
        top_sites: part.sites.iter().take(TOP).map(|site| site.id.to_string()).collect(),
        allocated: part.allocated,
        sites: report
            .query
            .shows(View::Owners)
            .then(|| part.sites.into_iter().map(in_full).collect()),
    };
    ByResource::of(process, move |resource| {
        let analyse::Owners { owners, libraries } = report.owners(process, resource);
        let [owners, libraries] = [owners, libraries].map(|it| it.into_iter().map(part).collect());
        Owners { owners, libraries }
    })
}
