//! What `dripline top` shows of one process: each site's and op's level, and its recent pace.
//!
//! A capture's stretches of time grow with the run, so a pace is taken between captures.

use std::collections::VecDeque;

use hashbrown::HashMap;
use indexmap::IndexMap;

use super::{Extent, Frame, Moment, NO_OP, Past, ProcessReport, SiteId};
use crate::capture::{Flow, Micros, Stack};

/// A pace is that of about so many seconds.
const WINDOW: f64 = 10.0;

/// What comes first.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Ranking {
    /// The sites that keep growing, then the fastest rise of live bytes
    Growth,
    /// The most live bytes
    Bytes,
    /// The most bytes allocated in a second
    Rate,
    /// The greatest rise since the snapshot
    #[value(skip)]
    Change,
}

/// A site, or all of one op's.
#[derive(Clone)]
pub(crate) struct Row<'a> {
    pub(crate) resource: &'a str,
    pub(crate) op: Option<&'a str>,
    /// Of an op, those of its largest site.
    pub(crate) id: SiteId,
    stack: Stack,
    pub(crate) alive: Extent,
    /// In bytes per second: the change of what is alive, and what is allocated.
    pub(crate) pace: f64,
    pub(crate) rate: f64,
    /// Whether the verdict on growth names it.
    pub(crate) grows: bool,
    /// In bytes, since the snapshot.
    pub(crate) change: i64,
}

/// The sums of each site at some recent moments, oldest first.
#[derive(Default)]
pub(crate) struct Memo(VecDeque<(Micros, HashMap<SiteId, Flow>)>);

pub(crate) struct Board<'r, 'a> {
    pub(crate) process: &'r ProcessReport<'a>,
    sites: Vec<Row<'a>>,
    /// The first kind of resource that it has used, with its live bytes at some seconds of its life.
    pub(crate) levels: Option<(&'a str, Vec<(f64, u64)>)>,
}

impl Memo {
    /// Before a second capture, the first one's past must do.
    fn seed(&mut self, pasts: &[Past], now: Micros) {
        let (mut sums, mut since) = (HashMap::<_, Flow>::new(), now);
        for past in pasts {
            let early = past
                .edges
                .partition_point(|&edge| now.seconds_since(edge) >= WINDOW)
                .saturating_sub(1);
            since = since.min(past.edges[early]);
            for (site, flow) in (0..early).flat_map(|bucket| past.flows(bucket)) {
                let sum = sums.entry(past.sites[site].id).or_default();
                *sum = sum.beside(flow);
            }
        }
        self.0.push_back((since, sums));
    }

    fn add(&mut self, pasts: &[Past], now: Micros) {
        // After an `exec` it is another process.
        if self.0.is_empty() || pasts.first().is_some_and(|past| self.0[0].0 < past.edges[0]) {
            self.0.clear();
            self.seed(pasts, now);
        }
        while self.0.get(1).is_some_and(|&(at, _)| now.seconds_since(at) >= WINDOW) {
            self.0.pop_front();
        }
        let sites = pasts.iter().flat_map(|past| &past.sites);
        self.0.push_back((now, sites.map(|site| (site.id, site.total)).collect()));
    }
}

impl<'r, 'a> Board<'r, 'a> {
    /// `snapshot` is the number of the one that changes count from.
    pub(crate) fn of(
        process: &'r ProcessReport<'a>,
        memo: &mut Memo,
        snapshot: Option<u64>,
    ) -> Self {
        let pasts =
            Vec::from_iter(process.resources().filter_map(|resource| process.past(resource)));
        let (now, rates) = (process.process.ended, process.site_rates());
        memo.add(&pasts, now);
        let (since, earlier) = &memo.0[0];
        let seconds = now.seconds_since(*since).max(1e-3);
        let from = snapshot.and_then(|number| process.moment(&format!("@{number}")));
        let mut sites = Vec::new();
        for past in &pasts {
            let changes = from.map(|from| past.change(from, Moment::End)).unwrap_or_default();
            sites.extend(past.sites.iter().enumerate().map(|(index, site)| {
                let before = earlier.get(&site.id).copied().unwrap_or_default();
                Row {
                    resource: &past.resource.name,
                    op: site.op,
                    id: site.id,
                    stack: site.stack,
                    alive: site.total.net().into(),
                    pace: site.total.net_bytes().wrapping_sub(before.net_bytes()) as f64 / seconds,
                    rate: site.total.allocated.wrapping_sub(before.allocated) as f64 / seconds,
                    grows: rates.contains_key(&site.id),
                    change: changes.get(index).map_or(0, |change| change.net().bytes),
                }
            }));
        }
        let used = pasts.iter().find(|past| !past.sites.is_empty());
        Self {
            process,
            sites,
            levels: used.map(|past| (&*past.resource.name, levels(past, process))),
        }
    }

    pub(crate) fn frames(&self, row: &Row) -> Vec<Frame<'a>> {
        self.process.frames_of(row.stack).collect()
    }

    /// The sites that have `search` in a frame, their op, their kind of resource or their id, whatever
    /// its case. If they are taken `by_op`, those of each are added up.
    pub(crate) fn rows(&self, ranking: Ranking, by_op: bool, search: &str) -> Vec<Row<'a>> {
        let search = search.to_lowercase();
        let has = |text: &str| text.to_lowercase().contains(&search);
        let is_found = |row: &&Row| {
            search.is_empty()
                || [row.resource, row.op.unwrap_or_default(), &row.id.to_string()]
                    .into_iter()
                    .any(has)
                || self
                    .frames(row)
                    .iter()
                    .any(|it| has(&it.label.to_string()) || it.file.is_some_and(has))
        };
        let is_idle = |row: &Row| {
            row.alive.blocks == 0 && row.rate == 0.0 && row.pace == 0.0 && row.change == 0
        };
        let mut rows =
            Vec::from_iter(self.sites.iter().filter(|row| !is_idle(row)).filter(is_found).cloned());
        rows.sort_by_key(|row| (std::cmp::Reverse(row.alive.bytes), row.id));
        if by_op {
            rows = of_ops(rows);
        }
        let key = |row: &Row| match ranking {
            Ranking::Growth => (row.grows, row.pace),
            Ranking::Bytes => (false, row.alive.bytes.0 as f64),
            Ranking::Rate => (false, row.rate),
            Ranking::Change => (false, row.change as f64),
        };
        rows.sort_by(|one, other| {
            key(other).partial_cmp(&key(one)).unwrap_or(std::cmp::Ordering::Equal)
        });
        rows
    }
}

fn of_ops(sites: Vec<Row>) -> Vec<Row> {
    let mut ops = IndexMap::<_, Row>::new();
    for site in sites {
        let op = Some(site.op.unwrap_or(NO_OP));
        ops.entry((site.resource, op))
            .and_modify(|sum| {
                sum.alive.add(site.alive.blocks, site.alive.bytes);
                (sum.pace, sum.rate) = (sum.pace + site.pace, sum.rate + site.rate);
                (sum.grows, sum.change) =
                    (sum.grows || site.grows, sum.change.wrapping_add(site.change));
            })
            .or_insert(Row { op, ..site });
    }
    ops.into_values().collect()
}

fn levels(past: &Past, process: &ProcessReport) -> Vec<(f64, u64)> {
    let mut level = 0i64;
    let ends = past.edges.iter().skip(1).enumerate().map(|(bucket, &end)| {
        level = level.wrapping_add(past.flow_in(bucket..bucket + 1).net_bytes());
        (process.seconds_at(end), level.max(0) as u64)
    });
    ends.collect()
}
