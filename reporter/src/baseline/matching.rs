//! Pairs a run's leaking calls with a baseline's entries, and tells which have grown.

use std::collections::{BTreeSet, VecDeque};

use hashbrown::HashMap;
use indexmap::IndexMap;
use wire::Bytes;

use super::leaks::{CALLERS, Leaks, Lost, hash};
use super::names::{self, Name};
use super::reshaped::Spare;
use super::{Amount, Baseline, Count, Entry, Tolerance};
use crate::analyse::{Extent, Growth, Standing};
use crate::capture::Kind;

type Way = Vec<Name>;

/// The marks of a call, of which a like one has at least one.
type Likeness = fn(&Entry) -> Vec<u64>;

const BY_SIZE: [Likeness; 5] = [
    |entry| vec![hash((&entry.function, &entry.file, &entry.ways))],
    |entry| entry.ways.iter().map(hash).collect(),
    |entry| entry.ways.iter().map(|(way, amount)| hash((way, amount.size()))).collect(),
    |entry| entry.ways.values().map(hash).collect(),
    |entry| entry.ways.values().map(|amount| amount.size()).collect(),
];
const BY_FUNCTION: [Likeness; 2] = [|entry| entry.ways.keys().map(hash).collect(), |_| vec![0]];

pub(super) struct Comparison<'a> {
    pub(super) baseline: &'a Baseline,
    pub(super) leaks: &'a Leaks,
    pub(super) tolerance: Tolerance,
    /// The entry of each call.
    pub(super) entry_of: Vec<Option<usize>>,
    /// That of each site.
    pub(super) standings: Vec<Standing>,
    /// For each entry, whether anything has matched it.
    pub(super) is_matched: Vec<bool>,
    /// The entries, by their kind and the last part of their function's name.
    by_function: HashMap<(Kind, &'a str), Vec<usize>>,
}

/// The standing of each site, and whether each entry was matched.
pub(super) fn compare(
    baseline: &Baseline,
    leaks: &Leaks,
    tolerance: Tolerance,
) -> (Vec<Standing>, Vec<bool>) {
    let mut by_function = HashMap::<_, Vec<_>>::new();
    for (index, entry) in baseline.entries.iter().enumerate() {
        by_function.entry(function_key(entry)).or_default().push(index);
    }
    let mut comparison = Comparison {
        baseline,
        leaks,
        tolerance,
        entry_of: vec![None; leaks.calls.len()],
        standings: vec![Standing::New; leaks.lost.len()],
        is_matched: vec![false; baseline.entries.len()],
        by_function,
    };
    comparison.pair_calls(&BY_SIZE);
    // Before the guesses, which would pair a call that was inlined with one that no longer is.
    let mut spare = Spare::of(&comparison);
    spare.match_sizes(&mut comparison);
    comparison.pair_calls(&BY_FUNCTION);
    spare.drop_taken(&comparison);
    comparison.pair_copies();
    comparison.measure();
    spare.match_rings(&mut comparison);
    // Both before and after, since it would spoil a total, and may rest on one.
    comparison.match_doubted();
    spare.match_totals(&mut comparison);
    comparison.match_doubted();
    super::unwalked::accept(&mut comparison);
    (comparison.standings, comparison.is_matched)
}

pub(super) fn standing_of(known: Amount, found: Amount, tolerance: Tolerance) -> Standing {
    if tolerance.allows(known, found) {
        return Standing::Known;
    }
    let [from, to] = [known, found]
        .map(Amount::total)
        .map(|Count { blocks, bytes }| Extent { blocks, bytes: Bytes(bytes) });
    Standing::Grown(Some(Growth { from, to }))
}

fn function_key(entry: &Entry) -> (Kind, &str) {
    (entry.kind, names::last(&entry.function))
}

/// Whether two ways may be the same one, with other frames lost to inlining or tail calls.
pub(super) fn are_alike(one: &[Name], other: &[Name]) -> bool {
    let has = |way: &[Name], name: &Name| way.iter().any(|each| names::same(each, name));
    let (short, long) = if one.len() <= other.len() { (one, other) } else { (other, one) };
    let mut rest = long.iter();
    if short.iter().all(|name| rest.any(|each| names::same(each, name))) {
        return true;
    }
    // A way that was cut short has other frames at its end in each build.
    let mut unshared = short.iter().filter(|name| !has(long, name));
    long.len() >= CALLERS
        && short.len() - unshared.clone().count() >= 2
        && !unshared.any(|name| names::is_test(name))
}

impl<'a> Comparison<'a> {
    /// The entries of the function that makes `call`.
    pub(super) fn namesakes(&self, call: &'a Entry) -> impl Iterator<Item = usize> {
        let all = self.by_function.get(&function_key(call)).into_iter().flatten().copied();
        all.filter(|&index| self.baseline.entries[index].is_in_same_function(call))
    }

    /// Gives each call an entry of its function, and none twice. The likest go first.
    fn pair_calls(&mut self, likenesses: &[Likeness]) {
        let sites = self.leaks.lost.iter().zip(&self.standings);
        let open = sites.filter(|(lost, it)| it.fails() && self.entry_of[lost.call].is_none());
        let open = BTreeSet::from_iter(open.map(|(lost, _)| lost.call));
        let mut calls = Vec::from_iter(open.into_iter().map(|at| (at, &self.leaks.calls[at])));
        // One without a file can share an entry later.
        calls.sort_by_key(|(_, call)| call.file.is_none());
        let entries = &self.baseline.entries;
        for marks in likenesses {
            let mut free = HashMap::<_, VecDeque<_>>::new();
            for (index, entry) in entries.iter().enumerate().filter(|(at, _)| !self.is_matched[*at])
            {
                for mark in marks(entry) {
                    free.entry((function_key(entry), mark)).or_default().push_back(index);
                }
            }
            calls.retain(|&(index, call)| {
                let found = marks(call).into_iter().find_map(|mark| {
                    let free = free.get_mut(&(function_key(call), mark))?;
                    let fits = |&entry: &usize| {
                        !self.is_matched[entry] && entries[entry].is_in_same_function(call)
                    };
                    free.remove(free.iter().position(fits)?)
                });
                found.inspect(|&entry| self.is_matched[entry] = true);
                self.entry_of[index] = found;
                found.is_none()
            });
        }
    }

    /// Without lines, the copies of an unrolled or cloned call look like several. They share the
    /// entry that has their size, or that of another copy.
    fn pair_copies(&mut self) {
        let paired = self.leaks.originals.iter().zip(&self.entry_of);
        let of_copies = HashMap::<_, _>::from_iter(
            paired.filter_map(|(first, entry)| Some((first, (*entry)?))),
        );
        for (index, call) in self.leaks.calls.iter().enumerate() {
            let is_like = |&entry: &usize| {
                call.ways
                    .values()
                    .all(|amount| self.baseline.entries[entry].has_size(amount.size()))
            };
            if self.entry_of[index].is_none() && call.file.is_none() {
                let found = self.namesakes(call).find(is_like);
                self.entry_of[index] =
                    found.or(of_copies.get(&self.leaks.originals[index]).copied());
            }
        }
    }

    /// Judges what each process lost through each entry from each line of its callers.
    fn measure(&mut self) {
        let mut groups = IndexMap::<_, Vec<usize>>::new();
        for (index, lost) in self.leaks.lost.iter().enumerate() {
            if let Some(entry) = self.entry_of[lost.call].filter(|_| self.standings[index].fails())
            {
                groups.entry((entry, lost.process, lost.context)).or_default().push(index);
            }
        }
        let takers = self.takers();
        let mut allowances = HashMap::new();
        let is_taken = self.is_matched.clone();
        for ((entry, ..), sites) in groups {
            let lost = &self.leaks.lost[sites[0]];
            let allowance = |entry: usize| {
                let is_it = |&(way, _): &(&Way, _)| {
                    takers
                        .get(&(entry, way))
                        .map_or_else(|| are_alike(way, &lost.way), |all| all.contains(&&lost.way))
                };
                let ways = self.baseline.entries[entry].ways.iter();
                ways.filter(is_it).map(|(_, &amount)| amount).reduce(|all, more| all + more)
            };
            let known = *allowances.entry((entry, &lost.way)).or_insert_with(|| allowance(entry));
            let found: Amount = sites.iter().map(|&site| self.leaks.lost[site].amount).sum();
            // What looks like a copy may be a second call, which no tolerance covers.
            let is_one_call = sites.iter().all(|&site| self.leaks.lost[site].call == lost.call);
            let tolerance = if is_one_call { self.tolerance } else { Tolerance::default() };

            let standing = match known {
                None if self.may_be_wrapper(&self.baseline.entries[entry], lost) => Standing::New,
                Some(known) if is_in_more_threads(known, found, lost.threads, tolerance) => {
                    Standing::Known
                }
                Some(known) if !tolerance.allows(known, found) && !self.is_in_new_test(lost) => {
                    // The baseline may have had the copies.
                    let is_copy = |&other: &usize| {
                        let copy = &self.baseline.entries[other];
                        !is_taken[other] && copy.file.is_none() && copy.has_size(found.size())
                    };
                    let call = &self.leaks.calls[lost.call];
                    let copies = Vec::from_iter(self.namesakes(call).filter(is_copy));
                    let known = known + copies.iter().filter_map(|&copy| allowance(copy)).sum();
                    copies.into_iter().for_each(|copy| self.is_matched[copy] = true);
                    standing_of(known, found, tolerance)
                }
                _ => Standing::Known,
            };
            sites.into_iter().for_each(|site| self.standings[site] = standing);
        }
    }

    /// The ways of the run that are surely those of an entry: they have the same callers, or like
    /// ones and the same amount. Such a way of the entry is no limit for any other.
    fn takers(&self) -> HashMap<(usize, &'a Way), Vec<&'a Way>> {
        let mut takers = HashMap::<_, Vec<_>>::new();
        for (call, &entry) in self.leaks.calls.iter().zip(&self.entry_of) {
            let Some(entry) = entry else { continue };
            for (known, amount) in &self.baseline.entries[entry].ways {
                let like = call
                    .ways
                    .iter()
                    .filter(|&(way, found)| found == amount && are_alike(known, way));
                let same = call.ways.get_key_value(known);
                let found = same.map_or_else(|| Vec::from_iter(like), |same| vec![same]);
                found
                    .into_iter()
                    .for_each(|(way, _)| takers.entry((entry, known)).or_default().push(way));
            }
        }
        takers
    }

    fn is_in_new_test(&self, lost: &Lost) -> bool {
        let tests = &self.baseline.tests;
        !tests.is_empty() && lost.test.as_ref().is_some_and(|test| !tests.contains(test))
    }

    /// A function that takes another size when other code calls it may only be handing memory out,
    /// whatever its name. Then the leak is that caller's.
    fn may_be_wrapper(&self, entry: &Entry, lost: &Lost) -> bool {
        let is_known = |caller: &Name| {
            entry.ways.keys().flat_map(|way| way.first()).any(|known| names::same(known, caller))
        };
        lost.is_direct
            && !entry.has_size(lost.amount.size())
            && lost
                .callers
                .first()
                .is_some_and(|caller| !names::is_test(caller) && !is_known(caller))
            && self.baseline.wrappers.says(&entry.function) != Some(false)
    }

    /// The reverse: a function that only sounds like a wrapper, and loses one size whoever calls it,
    /// has a leak of its own. If that is known through one caller, it is through a new one.
    fn match_doubted(&mut self) {
        let mut groups = HashMap::<_, Vec<usize>>::new();
        for (site, lost) in self.leaks.lost.iter().enumerate() {
            if let Some(doubted) = &lost.doubted {
                groups.entry((doubted, self.leaks.calls[lost.call].kind)).or_default().push(site);
            }
        }
        for mut sites in groups.into_values() {
            let size = |site: usize| self.leaks.lost[site].amount.size();
            if sites.iter().all(|&site| size(site) == size(sites[0]))
                && sites.iter().any(|&site| self.standings[site] == Standing::Known)
            {
                sites.retain(|&site| self.standings[site] == Standing::New);
                sites.into_iter().for_each(|site| self.standings[site] = Standing::Known);
            }
        }
    }
}

/// A thread's stack does not show who started it, so a new caller shows only as more threads that
/// each lose what one did. The threads of a pool share their work, and so do not pass for that.
pub(super) fn is_in_more_threads(
    known: Amount,
    found: Amount,
    threads: u64,
    tolerance: Tolerance,
) -> bool {
    let blocks = found.own.blocks;
    threads > 1
        && [threads, threads.saturating_mul(known.own.blocks)].contains(&blocks)
        && tolerance.allows(known.scaled_to(blocks), found)
}
