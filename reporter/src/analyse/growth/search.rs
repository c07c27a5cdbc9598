//! Finds the sets of sites that grow, so that no site is in two.
//!
//! The stacks form a tree from the allocation outwards. Each leaf is judged alone. Each branching
//! then judges together what its callers have left over, and joins their findings if most of them
//! grow: then the fault is the function's, not theirs. A wrapper's callers are never joined.

use super::calls::{Calls, Walk};
use super::levels::Sum;
use super::run::{Rising, Run};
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
    is_taken: Vec<bool>,
    found: Vec<Rising>,
}

pub(super) fn search<'a>(run: &Run, past: &Past<'a>, stacks: &'a Stacks) -> Vec<Rising> {
    let mut walks = Vec::from_iter(past.sites.iter().enumerate().filter_map(|(index, site)| {
        let height = run.levels.highest(index);
        (height > 0.0).then(|| Walk::new(index, site.stack, run.late_swing(index).up, height))
    }));
    let (calls, is_taken) = (Calls::new(stacks), vec![false; past.sites.len()]);
    let mut search = Search { run, past, calls, is_taken, found: Vec::new() };
    if search.can_grow(&walks) {
        search.callers(&mut walks, 0, true, &mut run.levels.sum([]));
    }
    search.found
}

/// `left` is always the sum of those walks so far that are in no finding.
impl Search<'_, '_> {
    fn can_grow(&self, walks: &[Walk]) -> bool {
        walks.iter().map(|walk| f64::from(walk.gain)).sum::<f64>() >= self.run.least
    }

    fn take(&mut self, rising: Rising, left: &mut Sum) {
        let new =
            rising.sites.iter().filter(|&&site| !std::mem::replace(&mut self.is_taken[site], true));
        self.run.levels.add(new.copied(), -1.0, left);
        self.found.push(rising);
    }

    /// Searches the calls one frame further out. Returns how many of `walks`, as it leaves them,
    /// each has. `in_plumbing` is whether all frames so far were plumbing.
    fn callers(
        &mut self,
        walks: &mut [Walk],
        depth: usize,
        in_plumbing: bool,
        left: &mut Sum,
    ) -> Vec<usize> {
        walks.iter_mut().for_each(|walk| self.calls.step(walk));
        walks.sort_unstable_by_key(|walk| walk.call);
        let call = |walk: &Walk| walk.call.filter(|_| depth < DEEPEST);
        let mut sizes = Vec::new();
        let in_one_function = |one: &Walk, other: &Walk| {
            call(one).zip(call(other)).is_some_and(|(one, other)| one.function == other.function)
        };
        for function in walks.chunk_by_mut(in_one_function) {
            let is_plumbing = in_plumbing && function[0].call.is_none_or(|call| call.is_plumbing);
            let (before, mut own) = (sizes.len(), self.run.levels.sum([]));
            for same in function.chunk_by_mut(|one, other| one.call == other.call) {
                sizes.push(same.len());
                self.call(same, depth, is_plumbing, &mut own);
            }
            if sizes.len() > before + 1 {
                self.together(function, is_plumbing, &mut own);
            }
            left.add(&own);
        }
        sizes
    }

    /// `walks` have had the same frames so far.
    fn call(&mut self, walks: &mut [Walk], depth: usize, is_plumbing: bool, left: &mut Sum) {
        let can_grow = self.can_grow(walks);
        if !can_grow || walks.len() == 1 {
            let sites = || walks.iter().map(|walk| walk.site);
            self.run.levels.add(sites(), 1.0, left);
            if let Some(trend) = can_grow.then(|| self.run.judge(sites())).flatten() {
                self.take(Rising { sites: sites().collect(), trend }, left);
            }
            return;
        }
        let (first, mut own) = (self.found.len(), self.run.levels.sum([]));
        let callers = self.callers(walks, depth + 1, is_plumbing, &mut own);
        if callers.len() > 1 {
            self.together(walks, is_plumbing, &mut own);
            if !is_plumbing {
                self.join(walks, &callers, first, &mut own);
            }
        }
        left.add(&own);
    }

    /// Judges together the sites that show nothing alone. They are not chosen by whether they
    /// rose, since the winners of any noise would add up to growth.
    fn together(&mut self, walks: &[Walk], is_plumbing: bool, left: &mut Sum) {
        let walks = Vec::from_iter(walks.iter().copied().filter(|it| !self.is_taken[it.site]));
        if walks.len() < 2 || !self.can_grow(&walks) {
            return;
        }
        let breadth = if is_plumbing { BREADTH_IN_PLUMBING } else { BREADTH };
        if let Some(rising) = self.moving(&walks, left).or_else(|| self.thin(&walks, breadth, left))
        {
            self.take(rising, left);
        }
    }

    /// One buffer belongs to whichever stack enlarged it last, so the floor of each falls to nothing.
    fn moving(&self, walks: &[Walk], sum: &Sum) -> Option<Rising> {
        let tallest = walks.iter().max_by(|one, other| one.height.total_cmp(&other.height))?;
        let largest = |walk: &Walk| self.past.sites[walk.site].largest.0 as f64;
        let levels = sum.levels();
        if largest(tallest) < (levels.iter().copied().fold(0.0, f64::max) / 4.0).max(self.run.least)
        {
            return None;
        }
        let trend =
            self.run.judge_floors(&levels).filter(|it| it.bytes <= 1.5 * largest(tallest))?;
        let has_held_it = |walk: &&Walk| {
            largest(walk) >= self.run.swing(walk.site, &trend).net().max(trend.bytes / 64.0)
        };
        let sites = Vec::from_iter(walks.iter().filter(has_held_it).map(|walk| walk.site));
        let trend = self.run.judge_floors(&self.run.levels.sum(sites.iter().copied()).levels())?;
        let has_moved = sites.iter().any(|&site| self.run.swing(site, &trend).down > 0.0);
        (sites.len() > 1 && has_moved).then_some(Rising { sites, trend })
    }

    /// A rise that many stacks share.
    fn thin(&self, walks: &[Walk], breadth: f64, sum: &Sum) -> Option<Rising> {
        let mut sites = Vec::from_iter(walks.iter().map(|walk| walk.site));
        if (sites.len() as f64) < breadth {
            return None;
        }
        let trend = self.run.judge_floors(&sum.floors()).or_else(|| {
            // A few large sites can drown the many.
            let mut heights = Vec::from_iter(walks.iter().map(|walk| walk.height));
            let median = *heights.select_nth_unstable_by(walks.len() / 2, f32::total_cmp).1;
            let (small, large): (Vec<&Walk>, Vec<_>) =
                walks.iter().partition(|it| it.height <= 16.0 * median);
            let mut rest = sum.clone();
            self.run.levels.add(large.iter().map(|walk| walk.site), -1.0, &mut rest);
            sites = small.iter().map(|walk| walk.site).collect();
            (!large.is_empty()).then(|| self.run.judge_floors(&rest.floors()))?
        })?;
        let rise = |site: usize| self.run.swing(site, &trend).net();
        sites.retain(|&site| rise(site) > 0.0);
        let sum = |power| sites.iter().map(|&site| rise(site).powi(power)).sum::<f64>();
        (!sites.is_empty() && sum(1).powi(2) >= breadth * sum(2)).then_some(Rising { sites, trend })
    }

    /// Makes one of the findings from `first` on, if most of the `callers` have risen.
    fn join(&mut self, walks: &[Walk], callers: &[usize], first: usize, left: &mut Sum) {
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
            self.take(Rising { sites, trend }, left);
        }
    }
}
