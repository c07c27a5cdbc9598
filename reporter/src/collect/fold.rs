//! Adds up the accounts that nobody will miss, to save their memory and the naming of their stacks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, btree_map};
use std::hash::{DefaultHasher, Hash, Hasher};

use hashbrown::HashSet;
use indexmap::IndexMap;

use super::tree::{Spot, Tree};
use crate::analyse::steady_function;
use crate::capture::{Account, Amount, Flow, Freed, Freer, Gone, Past, Process, Resource, Stack};

/// No process that is shorter gets a verdict on growth.
const BRIEF_SECONDS: f64 = 1.0;

/// How many accounts ended children keep in full, and how many top ones each keeps after that.
const MOST_ACCOUNTS: usize = 250_000;
const TOP_ACCOUNTS: usize = 100;
/// How much their histories of frees may take.
const MOST_FREED_BYTES: usize = 16 << 20;

/// Bounds what a run of many processes keeps of their pasts.
#[derive(Default)]
pub(super) struct Budget {
    accounts: usize,
    freed_bytes: usize,
    longest_seconds: f64,
}

impl Budget {
    /// Folds an ended child if need be. One that lasted far longer than any before may be the
    /// program that the run is about.
    pub(super) fn admit(&mut self, process: &mut Process, tree: &mut Tree) {
        let pasts = process.resources.iter().flat_map(|resource| &resource.past);
        let accounts: usize = pasts.map(|past| past.accounts.len()).sum();
        let stands_out = process.seconds() > 1.5 * self.longest_seconds;
        self.longest_seconds = self.longest_seconds.max(process.seconds());
        for Resource { freed, .. } in &mut process.resources {
            if !stands_out && self.freed_bytes >= MOST_FREED_BYTES {
                *freed = Freed::default();
            }
            self.freed_bytes += freed.weight();
        }
        if stands_out || self.accounts < MOST_ACCOUNTS || accounts <= 2 * TOP_ACCOUNTS {
            self.accounts += accounts;
        } else {
            fold(process, TOP_ACCOUNTS, tree);
        }
    }
}

/// Keeps the accounts that have something alive, may have grown or may have held much at Python's
/// shutdown, and the `top` ones by count and by bytes. For each op, the others become one whose stack
/// is a truncated frame.
pub(super) fn fold(process: &mut Process, top: usize, tree: &mut Tree) {
    let may_grow = process.seconds() >= BRIEF_SECONDS;
    let may_hoard = process.python_shutdown().is_some();
    process.is_folded = true;
    let truncated = tree.child(Stack::EMPTY, Spot::Truncated);
    for Resource { origins, past, freed, .. } in &mut process.resources {
        *freed = Freed::default();
        let Some(past) = past else { continue };
        let alive = HashSet::<_>::from_iter(origins.iter().map(|origin| origin.stack));
        let mut is_kept = worth_keeping(past, may_grow, top);
        let outlasting = past.gone.iter().filter(|_| may_hoard).map(|it| (it.account, it.amount));
        for (account, amount) in sums(outlasting) {
            is_kept[account as usize] |= amount.size().0 >= Process::LEAST_HOARD;
        }
        for (account, is_kept) in past.accounts.iter().zip(&mut is_kept) {
            *is_kept |= alive.contains(&account.stack);
        }
        keep_other_lines(&past.accounts, &mut is_kept, tree);
        let mut stand_in = |stack| tree.with_op(truncated, tree.split(stack).1);
        let stacks = past.accounts.iter().zip(is_kept).map(|(account, is_kept)| {
            if is_kept { account.stack } else { stand_in(account.stack) }
        });
        let stacks = Vec::from_iter(stacks);
        regroup(past, &stacks, truncated);
    }
}

fn worth_keeping(past: &Past, may_grow: bool, top: usize) -> Vec<bool> {
    let count = past.accounts.len();
    let (mut is_kept, mut totals) = (vec![false; count], vec![Flow::default(); count]);
    for (account, flow) in past.buckets.iter().flat_map(|bucket| bucket.flows.iter()) {
        let total = &mut totals[account as usize];
        // It has had a floor, if only in the buckets between its changes.
        is_kept[account as usize] |= may_grow && total.net_bytes() > 0;
        *total = total.beside(flow);
    }
    let mut order = Vec::from_iter(0..count);
    for measure in [|total: Flow| total.allocations, |total: Flow| total.allocated] {
        if top < count {
            order.select_nth_unstable_by_key(top, |&account| Reverse(measure(totals[account])));
        }
        order.iter().take(top).for_each(|&account| is_kept[account] = true);
    }
    is_kept
}

/// A site's id counts the stacks that differ from its own only in lines of managed code.
fn keep_other_lines(accounts: &[Account], is_kept: &mut [bool], tree: &Tree) {
    if !tree.has_sources() {
        return;
    }
    let shapes = Vec::from_iter(accounts.iter().map(|account| {
        let mut hasher = DefaultHasher::new();
        for spot in tree.spots(tree.split(account.stack).0) {
            match tree.source_at(spot) {
                Some(source) => {
                    steady_function(source.language, &source.function).hash(&mut hasher)
                }
                None => spot.hash(&mut hasher),
            }
        }
        hasher.finish()
    }));
    let kept = shapes.iter().zip(&*is_kept).filter_map(|(shape, is_kept)| is_kept.then_some(shape));
    let kept = HashSet::<_>::from_iter(kept);
    shapes.iter().zip(is_kept).for_each(|(shape, is_kept)| *is_kept |= kept.contains(shape));
}

/// Gives each account its new stack, and makes one of those that then have the same.
fn regroup(past: &mut Past, stacks: &[Stack], truncated: Stack) {
    let mut accounts = IndexMap::<Stack, Account>::new();
    let indexes = Vec::from_iter(past.accounts.iter().zip(stacks).map(|(&account, &stack)| {
        let entry = accounts.entry(stack).and_modify(|first| first.absorb(account));
        let index = entry.index() as u32;
        entry.or_insert(Account { stack, ..account });
        index
    }));
    for bucket in &mut past.buckets {
        let mut flows = BTreeMap::<_, Flow>::new();
        for (account, flow) in bucket.flows.iter() {
            let sum = flows.entry(indexes[account as usize]).or_default();
            *sum = sum.beside(flow);
        }
        bucket.flows = flows.into_iter().collect();
    }
    let gone =
        past.gone.iter().map(|it| ((indexes[it.account as usize], it.born, it.died), it.amount));
    let gone =
        sums(gone).map(|((account, born, died), amount)| Gone { account, born, died, amount });
    past.gone = gone.collect();
    let freers = past.freers.iter().map(|&Freer { account, stack, amount }| {
        let is_kept = stacks[account as usize] == past.accounts[account as usize].stack;
        ((indexes[account as usize], if is_kept { stack } else { truncated }.0), amount)
    });
    let freer = |((account, stack), amount)| Freer { account, stack: Stack(stack), amount };
    past.freers = sums(freers).map(freer).collect();
    past.accounts = accounts.into_values().collect();
}

fn sums<K: Ord>(all: impl Iterator<Item = (K, Amount)>) -> btree_map::IntoIter<K, Amount> {
    let mut sums = BTreeMap::<_, Amount>::new();
    all.for_each(|(key, amount)| *sums.entry(key).or_default() += amount);
    sums.into_iter()
}

#[cfg(test)]
mod tests {
    use wire::{Address, Bytes, Ticks};

    use super::*;
    use crate::capture::Micros;
    use crate::collect::Closing;
    use crate::collect::tree::ModuleId;
    use crate::ledger::{Ledger, Live};

    #[test]
    fn the_lesser_accounts_become_one_for_each_op_and_every_sum_stays() {
        let (mut tree, mut ledger) = (Tree::default(), Ledger::new(Ticks(1), 1));
        let op = Some(tree.op("parse"));
        // Stack `n` makes `n` blocks, all alive at the peak. The first keeps its own.
        let stacks = Vec::from_iter((1..=6).map(|n| {
            let frames = tree.child(Stack::EMPTY, Spot::Code(ModuleId(0), n));
            tree.with_op(frames, op.filter(|_| n % 2 == 0))
        }));
        let made = || (1..).zip(&stacks).flat_map(|(n, &stack)| std::iter::repeat_n(stack, n));
        for (address, stack) in (0..).map(Address).zip(made()) {
            ledger.heap.birth(Live { address, bytes: Bytes(10), born: Ticks(1), stack, thread: 1 });
        }
        (1..21).for_each(|address| _ = ledger.heap.death(Address(address), Ticks(50)));
        let mut process = Process::default();
        Closing { end: Ticks(60), time: &|at| Micros(at.0) }.pack_unscanned(ledger, &mut process);

        let mut spent = Budget { accounts: MOST_ACCOUNTS, ..Budget::default() };
        let mut large = Process { ended: Micros(10), ..process.clone() };
        let accounts = &mut large.resources[0].past.as_mut().unwrap().accounts;
        *accounts = accounts.repeat(TOP_ACCOUNTS);
        for (mut child, is_folded) in
            [(large.clone(), false), (large, true), (process.clone(), false)]
        {
            spent.admit(&mut child, &mut tree);
            assert_eq!(child.is_folded, is_folded);
        }

        fold(&mut process, 1, &mut tree);
        let past = process.resources[0].past.as_ref().unwrap();
        let truncated = tree.child(Stack::EMPTY, Spot::Truncated);
        let expected = [
            (stacks[0], 1),
            (tree.with_op(truncated, op), 2 + 4),
            (truncated, 3 + 5),
            (stacks[5], 6),
        ];
        assert_eq!(past.accounts.len(), expected.len());
        for (index, (stack, blocks)) in (0..).zip(expected) {
            let flows = past.buckets.iter().flat_map(|bucket| bucket.flows.iter());
            let made: i64 = flows.filter(|it| it.0 == index).map(|it| it.1.allocations).sum();
            let gone = past.gone.iter().filter(|it| it.account == index).map(|it| it.amount);
            let found = (past.accounts[index as usize].stack, made, gone.sum::<Amount>().blocks);
            assert_eq!(found, (stack, blocks, if index == 0 { 0 } else { blocks }));
        }
    }
}
