//! The `windows` view.

use schemars::JsonSchema;
use serde::Serialize;
use wire::Bytes;

use super::lazy::ByResource;
use crate::analyse::{self, ProcessReport, Query};

#[derive(Serialize, JsonSchema)]
pub(super) struct Windows {
    step_seconds: f64,
    coarse: bool,
    windows: Vec<Window>,
}

#[derive(Serialize, JsonSchema)]
struct Window {
    from_seconds: f64,
    to_seconds: f64,
    allocations: u64,
    allocated_bytes: Bytes,
    frees: u64,
    freed_bytes: Bytes,
    net_bytes: i64,
    live_blocks: u64,
    live_bytes: Bytes,
    leak_bytes_per_second: f64,
    surviving_share: Option<f64>,
    top_site: Option<Leader>,
}

#[derive(Serialize, JsonSchema)]
struct Leader {
    id: String,
    blocks: u64,
    bytes: Bytes,
}

pub(super) fn windows<'a>(
    process: &'a ProcessReport,
    query: &'a Query,
) -> ByResource<'a, Option<Windows>> {
    ByResource::of(process, |resource| {
        process.windows(resource, query.windows).map(|all| Windows {
            step_seconds: all.step_seconds,
            coarse: all.is_coarse,
            windows: all.windows.iter().map(window).collect(),
        })
    })
}

fn window(window: &analyse::Window) -> Window {
    let analyse::Window { from_seconds, to_seconds, made, freed, net_bytes, alive, .. } = *window;
    Window {
        from_seconds,
        to_seconds,
        allocations: made.blocks,
        allocated_bytes: made.bytes,
        frees: freed.blocks,
        freed_bytes: freed.bytes,
        net_bytes,
        live_blocks: alive.blocks,
        live_bytes: alive.bytes,
        leak_bytes_per_second: window.leak_rate(),
        surviving_share: window.surviving_share(),
        top_site: window.leader().map(|(id, _, part)| Leader {
            id: id.to_string(),
            blocks: part.blocks,
            bytes: part.bytes,
        }),
    }
}
