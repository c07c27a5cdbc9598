//! Finds the sets of sites that grow, so that no site is in two.
//!
//! The stacks form a tree from the allocation outwards. Each leaf is judged alone. Each branching
//! then judges together what its callers have left over, and joins their findings if most of them
//! grow: then the fault is the function's, not theirs. A wrapper's callers are never joined.

use super::calls::{Calls, Walk};
use super::run::{Rising, Run};
use super::trend::Trend;
use crate::analyse::Past;
use crate::capture::Stacks;

/// The fewest stacks that are joined into one finding.
const MANY: usize = 5;
/// Among how many stacks, in effect, a rise must be shared that none shows alone.
const BREADTH: f64 = 3.0;
const BREADTH_IN_PLUMBING: f64 = 8.0;
/// Stacks that differ only further out are judged one by one.
const DEEPEST: usize = 200;

struct Search<'r, 'a> {
    run: &'r Run,
    past: &'r Past<'a>,
    calls: Calls<'a>,
    /// The most that each site can add to a rise.
    gains: Vec<f64>,
    is_taken: Vec<bool>,
    found: Vec<Rising>,
}

pub(super) fn search<'a>(run: &Run, past: &Past<'a>, stacks: &'a Stacks) -> Vec<Rising> {
    let sites = || 0..past.sites.len();
    let gains = Vec::from_iter(sites().map(|site| run.late_swing(site).up));
    let lasting = sites().filter(|&site| run.levels.highest(site) > 0.0);
    let mut walks = Vec::from_iter(lasting.map(|site| Walk::new(site, past.sites[site].stack)));
    let (calls, is_taken) = (Calls::new(stacks), vec![false; past.sites.len()]);
    let mut search = Search { run, past, calls, gains, is_taken, found: Vec::new() };
    if search.can_grow(&walks) {
        search.callers(&mut walks, 0, true);
    }
    search.found
}

impl Search<'_, '_> {
    fn can_grow(&self, walks: &[Walk]) -> bool {
        walks.iter().map(|walk| self.gains[walk.site]).sum::<f64>() >= self.run.least
    }

    fn take(&mut self, sites: Vec<usize>, trend: Trend) {
        sites.iter().for_each(|&site| self.is_taken[site] = true);
        self.found.push(Rising { sites, trend });
    }

    /// Searches the calls one frame further out. Returns how many of `walks`, as it leaves them,
    /// each has. `in_plumbing` is whether all frames so far were plumbing.
    fn callers(&mut self, walks: &mut [Walk], depth: usize, in_plumbing: bool) -> Vec<usize> {
        walks.iter_mut().for_each(|walk| self.calls.step(walk));
        walks.sort_unstable_by_key(|walk| walk.call);
        let call = |walk: &Walk| walk.call.filter(|_| depth < DEEPEST);
        let mut sizes = Vec::new();
        let in_one_function = |one: &Walk, other: &Walk| {
            call(one).zip(call(other)).is_some_and(|(one, other)| one.function == other.function)
        };
        for function in walks.chunk_by_mut(in_one_function) {
            let is_plumbing = in_plumbing && function[0].call.is_none_or(|call| call.is_plumbing);
            let before = sizes.len();
            for same in function.chunk_by_mut(|one, other| one.call == other.call) {
                sizes.push(same.len());
                self.call(same, depth, is_plumbing);
            }
            if sizes.len() > before + 1 {
                self.take_thin(function, is_plumbing);
            }
        }
        sizes
    }

    /// `walks` have had the same frames so far.
    fn call(&mut self, walks: &mut [Walk], depth: usize, is_plumbing: bool) {
        if !self.can_grow(walks) {
            return;
        }
        if let [Walk { site, .. }] = *walks {
            return self
                .run
                .judge([site])
                .into_iter()
                .for_each(|trend| self.take(vec![site], trend));
        }
        let first = self.found.len();
        let callers = self.callers(walks, depth + 1, is_plumbing);
        if callers.len() > 1 {
            self.take_thin(walks, is_plumbing);
            if !is_plumbing {
                self.join(walks, &callers, first);
            }
        }
    }

    /// Judges together the sites that show nothing alone. They are not chosen by whether they
    /// rose, since the winners of any noise would add up to growth.
    fn take_thin(&mut self, walks: &[Walk], is_plumbing: bool) {
        let mut sites = self.left(walks);
        let breadth = if is_plumbing { BREADTH_IN_PLUMBING } else { BREADTH };
        let gain: f64 = sites.iter().map(|&site| self.gains[site]).sum();
        if (sites.len() as f64) < breadth || gain < self.run.least {
            return;
        }
        let trend = self.run.judge(sites.iter().copied()).or_else(|| {
            // A few large sites can drown the many.
            let mut heights = Vec::from_iter(sites.iter().map(|&it| self.run.levels.highest(it)));
            let (count, median) =
                (sites.len(), heights.select_nth_unstable_by(sites.len() / 2, f64::total_cmp).1);
            sites.retain(|&site| self.run.levels.highest(site) <= 16.0 * *median);
            (sites.len() < count).then(|| self.run.judge(sites.iter().copied()))?
        });
        let Some(trend) = trend else { return };
        let rise = |site: usize| self.run.swing(site, &trend).net();
        sites.retain(|&site| rise(site) > 0.0);
        let sum = |power| sites.iter().map(|&site| rise(site).powi(power)).sum::<f64>();
        if !sites.is_empty() && sum(1).powi(2) >= breadth * sum(2) {
            self.take(sites, trend);
        }
    }

    fn left(&self, walks: &[Walk]) -> Vec<usize> {
        walks.iter().map(|walk| walk.site).filter(|&site| !self.is_taken[site]).collect()
    }

    /// Makes one of the findings from `first` on, if at least half of the `callers` have risen.
    fn join(&mut self, walks: &[Walk], callers: &[usize], first: usize) {
        let found = &self.found[first..];
        let Some(earliest) = found.iter().min_by(|a, b| a.trend.from.total_cmp(&b.trend.from))
        else {
            return;
        };
        // Too small to be judged alone, but like the others.
        let is_straggler = |site: usize| {
            let swing = self.run.swing(site, &earliest.trend);
            swing.net() > swing.down && swing.net() <= 2.0 * earliest.trend.bytes
        };
        let has_risen = |walk: &&Walk| self.is_taken[walk.site] || is_straggler(walk.site);
        let (mut rest, mut risen, mut proven) = (walks, 0, 0);
        for &size in callers {
            let caller = rest.split_off(..size).unwrap_or_default();
            risen += usize::from(caller.iter().any(|walk| has_risen(&walk)));
            proven += usize::from(caller.iter().any(|walk| self.is_taken[walk.site]));
        }
        let sites = Vec::from_iter(walks.iter().filter(has_risen).map(|walk| walk.site));
        let op = |site: usize| self.past.sites[site].op;
        let has_one_op = found.iter().all(|it| op(it.sites[0]) == op(earliest.sites[0]));
        let is_most = 2 * risen > callers.len() && (proven > 1 || risen == callers.len());
        if sites.len() >= MANY
            && is_most
            && has_one_op
            && let Some(trend) = self.run.judge(sites.iter().copied())
        {
            self.found.truncate(first);
            self.take(sites, trend);
        }
    }
}
