//! The run in stretches of time: what each made and freed, and what of it is still alive.

use std::cmp::Reverse;

use hashbrown::HashMap;
use wire::Bytes;

use super::{Extent, Past, ProcessReport, SiteId};
use crate::capture::{Micros, Resource, Stack};

/// How to cut the run. Neither is 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cutting {
    Count(u64),
    Every(Micros),
}

pub(crate) struct Windows {
    pub(crate) windows: Vec<Window>,
    /// The widest of the capture's buckets, whose edges are the only ones that a window can have.
    pub(crate) step_seconds: f64,
    /// Whether that makes the windows fewer than were asked for, or clearly uneven.
    pub(crate) is_coarse: bool,
}

#[derive(Default)]
pub(crate) struct Window {
    /// Since the process began.
    pub(crate) from_seconds: f64,
    pub(crate) to_seconds: f64,
    pub(crate) made: Extent,
    pub(crate) freed: Extent,
    pub(crate) net_bytes: i64,
    /// What was born in it, and is alive at the end.
    pub(crate) alive: Extent,
    /// Each site's part of that, in no order.
    pub(super) survivors: Vec<(SiteId, Stack, Extent)>,
}

impl Window {
    /// The site that has the most of the bytes that it left alive, and its part.
    pub(crate) fn leader(&self) -> Option<(SiteId, Stack, Extent)> {
        self.survivors.iter().copied().min_by_key(|&(id, _, part)| (Reverse(part.bytes), id))
    }

    /// The bytes that it left alive, for each of its seconds.
    pub(crate) fn leak_rate(&self) -> f64 {
        self.alive.bytes.0 as f64 / (self.to_seconds - self.from_seconds).max(1e-6)
    }

    /// Their part of the bytes that it allocated, if it allocated any.
    pub(crate) fn surviving_share(&self) -> Option<f64> {
        (self.made.bytes > Bytes(0)).then(|| super::share(self.alive.bytes.0, self.made.bytes.0))
    }
}

impl<'a> ProcessReport<'a> {
    pub(crate) fn windows(&self, resource: &'a Resource, cutting: Cutting) -> Option<Windows> {
        let past = self.past(resource)?;
        let times = Vec::from_iter(past.edges.iter().map(|it| it.seconds_since(past.edges[0])));
        let length = match cutting {
            Cutting::Count(count) => times[times.len() - 1] / count as f64,
            Cutting::Every(length) => length.seconds_since(Micros(0)),
        };
        let cuts = cuts(&times, length);
        let mut windows = Vec::from_iter(cuts.windows(2).map(|cut| {
            let flow = past.flow_in(cut[0]..cut[1]);
            Window {
                from_seconds: times[cut[0]],
                to_seconds: times[cut[1]],
                made: Extent::of(flow.allocations, flow.allocated),
                freed: Extent::of(flow.frees, flow.freed),
                net_bytes: flow.net_bytes(),
                ..Window::default()
            }
        }));
        self.add_survivors(&past, &cuts, &mut windows);

        let step_seconds = times.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
        Some(Windows {
            windows,
            step_seconds,
            is_coarse: step_seconds > length / 4.0 && cutting != Cutting::Count(1),
        })
    }

    fn add_survivors(&self, past: &Past, cuts: &[usize], windows: &mut [Window]) {
        let Some(inner) = cuts.get(1..windows.len()) else { return };
        let inner = Vec::from_iter(inner.iter().map(|&cut| past.edges[cut]));
        let mut parts = HashMap::<_, Extent>::new();
        for (site, block) in past.live().filter(|(_, block)| self.takes(block)) {
            let window = inner.partition_point(|&edge| edge < block.born);
            parts.entry((window, site)).or_default().count(past.resource, block);
        }
        for ((window, site), part) in parts {
            let (window, site) = (&mut windows[window], &past.sites[site]);
            window.alive.add(part.blocks, part.bytes);
            window.survivors.push((site.id, site.stack, part));
        }
    }
}

/// The indexes of the first and the last of `times`, and of the nearest to each multiple of `length`.
fn cuts(times: &[f64], length: f64) -> Vec<usize> {
    let last = times.len() - 1;
    let is_nearest = |&index: &usize| {
        let [before, after] = [index - 1, index].map(|at| times[at].midpoint(times[at + 1]));
        let multiple = (before / length).ceil().max(1.0) * length;
        multiple < after && times[index] < times[last]
    };
    let mut cuts = Vec::from_iter([0].into_iter().chain((1..last).filter(is_nearest)));
    cuts.dedup_by_key(|cut| times[*cut]);
    cuts.extend((last > 0).then_some(last));
    cuts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_go_to_the_nearest_edges_and_leave_no_window_empty() {
        let times = [0.0, 2.0, 4.0, 5.0, 6.0, 7.0, 7.25];
        assert_eq!(cuts(&times, 7.25), [0, 6]);
        assert_eq!(cuts(&times, 3.625), [0, 2, 6]);
        assert_eq!(cuts(&times, 2.4), [0, 1, 3, 6]);
        assert_eq!(cuts(&times, 1e-9), [0, 1, 2, 3, 4, 5, 6]);
        assert_eq!(cuts(&[0.0, 0.0, 1.0, 1.0], 0.1), [0, 3]);
        assert_eq!([cuts(&[0.0, 0.0, 0.0], 0.0), cuts(&[0.0], 0.0)], [vec![0, 2], vec![0]]);
    }
}
