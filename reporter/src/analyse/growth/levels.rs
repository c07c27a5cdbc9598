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

    /// The floor of several sites is the sum of theirs.
    pub(super) fn floors(&self, sites: impl IntoIterator<Item = usize>) -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0); self.buckets];
        for change in sites.into_iter().flat_map(|site| self.changes(site)) {
            let (net, dip) = &mut sums[change.bucket];
            (*net, *dip) = (*net + change.net, *dip + change.dip);
        }
        let mut level = 0.0;
        let floor = |(net, dip): (f64, f64)| {
            level += net;
            f64::max(level - net - dip, 0.0)
        };
        sums.into_iter().map(floor).collect()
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
