//! How the live bytes of each site changed, kept so that the floor of any set of sites is cheap.

use crate::analyse::Past;

/// Of one site in one bucket.
#[derive(Clone, Copy, Default)]
struct Change {
    bucket: usize,
    net: f64,
    dip: f64,
}

pub(super) struct Levels {
    buckets: usize,
    /// By site, and then by bucket.
    changes: Vec<Change>,
    /// Where each site's begin, and where the last one's end.
    starts: Vec<usize>,
}

/// The net change and the dip of some sites in each bucket.
#[derive(Clone)]
pub(super) struct Sum(Vec<(f64, f64)>);

impl Sum {
    pub(super) fn add(&mut self, other: &Self) {
        for ((net, dip), other) in self.0.iter_mut().zip(&other.0) {
            (*net, *dip) = (*net + other.0, *dip + other.1);
        }
    }

    /// Their live bytes at the start of each bucket.
    pub(super) fn levels(&self) -> Vec<f64> {
        let mut level = 0.0;
        let start = |(net, _): &(f64, f64)| {
            level += net;
            level - net
        };
        self.0.iter().map(start).collect()
    }

    /// The floor of several sites is the sum of theirs.
    pub(super) fn floors(&self) -> Vec<f64> {
        let mut levels = self.levels();
        levels
            .iter_mut()
            .zip(&self.0)
            .for_each(|(level, (_, dip))| *level = (*level - dip).max(0.0));
        levels
    }
}

/// What a site's live bytes did from the start of one bucket to that of another.
#[derive(Clone, Copy, Default)]
pub(super) struct Swing {
    /// The sums of the buckets in which they rose, and of those in which they fell.
    pub(super) up: f64,
    pub(super) down: f64,
}

impl Swing {
    pub(super) fn net(self) -> f64 {
        self.up - self.down
    }
}

impl Levels {
    pub(super) fn of(past: &Past) -> Self {
        let buckets = past.edges.len() - 1;
        let all = || {
            let flows = (0..buckets).flat_map(|at| past.flows(at).map(move |flow| (at, flow)));
            flows.filter(|(_, (_, flow))| flow.net_bytes() != 0 || flow.dip != 0)
        };
        let mut starts = vec![0; past.sites.len() + 1];
        all().for_each(|(_, (site, _))| starts[site + 1] += 1);
        (1..starts.len()).for_each(|site| starts[site] += starts[site - 1]);
        let mut changes = vec![Change::default(); starts[past.sites.len()]];
        let mut ends = starts.clone();
        all().for_each(|(bucket, (site, flow))| {
            changes[ends[site]] =
                Change { bucket, net: flow.net_bytes() as f64, dip: flow.dip as f64 };
            ends[site] += 1;
        });
        Self { buckets, changes, starts }
    }

    fn changes(&self, site: usize) -> &[Change] {
        &self.changes[self.starts[site]..self.starts[site + 1]]
    }

    pub(super) fn sum(&self, sites: impl IntoIterator<Item = usize>) -> Sum {
        let mut sum = Sum(vec![(0.0, 0.0); self.buckets]);
        self.add(sites, 1.0, &mut sum);
        sum
    }

    /// With a `sign` of -1, takes them out.
    pub(super) fn add(&self, sites: impl IntoIterator<Item = usize>, sign: f64, sum: &mut Sum) {
        for change in sites.into_iter().flat_map(|site| self.changes(site)) {
            let (net, dip) = &mut sum.0[change.bucket];
            (*net, *dip) = (*net + sign * change.net, *dip + sign * change.dip);
        }
    }

    pub(super) fn floors(&self, sites: impl IntoIterator<Item = usize>) -> Vec<f64> {
        self.sum(sites).floors()
    }

    pub(super) fn swing(&self, site: usize, from: usize, to: usize) -> Swing {
        let changes = self.changes(site).iter().filter(|it| (from..to).contains(&it.bucket));
        changes.fold(Swing::default(), |Swing { up, down }, change| Swing {
            up: up + change.net.max(0.0),
            down: down - change.net.min(0.0),
        })
    }

    /// The most that it had at the end of any bucket.
    pub(super) fn highest(&self, site: usize) -> f64 {
        let climb = |(level, high): (f64, f64), change: &Change| {
            (level + change.net, high.max(level + change.net))
        };
        self.changes(site).iter().fold((0.0, 0.0), climb).1
    }
}
