//! Answers a program's questions from its ledger, in the structures of `dripline.h`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use wire::{Address, Code, Language, MAX_NAME, Ticks};

use super::timeline::Timeline;
use super::tree::{Op, Tree};
use crate::analyse::NO_OP;
use crate::capture::{Amount, Flow, Snapshot, Stack, Totals};
use crate::ledger::{self, Book, Ledger, Live};
use crate::text::printable;

/// A list in a message has so many bytes at most, and says how much it leaves out.
const LIST_BYTES: usize = 600;

/// A code other than [`Code::OK`], and what `dripline_error` says.
pub(super) type Refusal = (Code, String);
pub(super) type Answer = Result<Vec<u8>, Refusal>;

/// The names of a record. Those that it lacks are empty.
pub(super) fn names<const N: usize>(joined: &[u8]) -> [Cow<'_, str>; N] {
    let mut names = joined.split(|&byte| byte == 0);
    std::array::from_fn(|_| String::from_utf8_lossy(names.next().unwrap_or_default()))
}

/// A structure of words, and then of C strings in arrays of these sizes.
fn lay_out(words: &[u64], texts: &[(&str, usize)]) -> Vec<u8> {
    let mut bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    for &(text, size) in texts {
        let end = bytes.len() + size;
        bytes.extend(text[..text.floor_char_boundary(size - 1)].bytes());
        bytes.resize(end, 0);
    }
    bytes
}

/// The same, ending in a resource's kind, op and owner.
fn labelled(words: &[u64], [resource, op, owner]: [&str; 3]) -> Vec<u8> {
    lay_out(words, &[(resource, MAX_NAME + 1), (op, MAX_NAME + 1), (owner, 16)])
}

/// The last of `all` that fit in a message.
fn listing(all: Vec<String>) -> String {
    let mut bytes = 0;
    let fits = |item: &&String| {
        bytes += item.len() + 2;
        bytes <= LIST_BYTES
    };
    let left_out = all.len() - all.iter().rev().take_while(fits).count();
    let shown = printable(&all[left_out..].join(", ")).into_owned();
    if left_out == 0 { shown } else { format!("{shown}, and {left_out} earlier") }
}

fn unknown(code: Code, noun: &str, name: &str, known: Vec<String>) -> Refusal {
    let name = printable(&name[..name.floor_char_boundary(100)]);
    (code, format!("there is no {noun} `{name}`; the known ones are {}", listing(known)))
}

/// Which stacks a question is about.
#[derive(Clone, Copy)]
enum Scope {
    All,
    In(Option<Op>),
}

impl Scope {
    fn has(self, op: Option<Op>) -> bool {
        !matches!(self, Self::In(own) if own != op)
    }
}

pub(super) struct Oracle<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) tree: &'a Tree,
    pub(super) timeline: Timeline,
}

impl Oracle<'_> {
    pub(super) fn totals(&self, resource: &str, op: &str, owner: &str) -> Answer {
        let (book, scope) = (self.book(resource)?, self.scope(op)?);
        let language = Language::ALL.into_iter().find(|language| language.name() == owner);
        let totals = match (scope, language) {
            (_, None) if !owner.is_empty() => {
                let known = Language::ALL.map(|language| language.name().into());
                return Err(unknown(Code::INVALID, "owner", owner, known.into()));
            }
            (Scope::All, None) => book.totals,
            _ => {
                let mut parts = self.parts(book);
                parts.retain(|&(op, owner), _| {
                    scope.has(op) && language.is_none_or(|it| it == owner)
                });
                part_of(book, parts.into_values().fold(Flow::default(), Flow::beside))
            }
        };
        Ok(of_totals(totals, [&book.name, op, owner]))
    }

    pub(super) fn totals_row(&self, index: u64) -> Answer {
        let rows = |book| self.parts(book).into_iter().map(move |(key, flow)| (book, key, flow));
        let rows = self.ledger.books().flat_map(rows);
        let row = rows.filter(|(_, _, flow)| flow.allocations > 0).nth(index as usize);
        let (book, (op, owner), flow) =
            row.ok_or((Code::NOT_FOUND, "there are no more totals".into()))?;
        Ok(of_totals(part_of(book, flow), [&book.name, self.op_name(op), owner.name()]))
    }

    pub(super) fn holder(&self, resource: &str, address: Address) -> Answer {
        let books = match resource {
            "" => self.ledger.books().collect(),
            name => vec![self.book(name)?],
        };
        let holders = books
            .into_iter()
            .filter_map(|book| Some((book, self.ledger.holder_in(book, address)?)));
        let listed = holders.filter(|(_, live)| !live.is_unlisted());
        // A pool's slot lies inside a block, and may fill it.
        let Some((book, live)) = listed.rev().min_by_key(|(_, live)| live.bytes) else {
            let message = format!("no tracked resource that is alive holds {:#x}", address.0);
            return Err((Code::NOT_FOUND, message));
        };
        let thread = Live::tid(live.thread).into();
        let words = [live.address.0, live.bytes.0, self.age(live.born), thread];
        let (op, owner) = (self.tree.split(live.stack).1, self.tree.owner(live.stack));
        Ok(labelled(&words, [&book.name, self.op_name(op), owner.name()]))
    }

    pub(super) fn change(&self, snapshot: &str, resource: &str, op: &str) -> Answer {
        let (snapshot, book) = (self.snapshot(snapshot)?, self.book(resource)?);
        let amounts = self.change_in(book, snapshot, self.scope(op)?);
        Ok(lay_out(amounts.map(|amount| [amount.count(), amount.size().0]).as_flattened(), &[]))
    }

    pub(super) fn alive(&self, snapshot: &str) -> Answer {
        let snapshot = self.snapshot(snapshot)?;
        let added = |book| self.change_in(book, snapshot, Scope::All)[0].count();
        Ok(lay_out(&[self.ledger.books().map(added).sum()], &[]))
    }

    pub(super) fn snapshot_row(&self, index: u64) -> Answer {
        let snapshot = self.ledger.snapshots().get(index as usize);
        let Snapshot { number, name, at, .. } =
            snapshot.ok_or((Code::NOT_FOUND, "there are no more snapshots".into()))?;
        let name = name.as_deref().unwrap_or_default();
        Ok(lay_out(&[*number, self.age(*at)], &[(name, MAX_NAME + 1)]))
    }

    fn book(&self, name: &str) -> Result<&Book, Refusal> {
        let name = if name.is_empty() { ledger::HEAP } else { name };
        self.ledger.named(name).ok_or_else(|| {
            let known = self.ledger.books().map(|book| book.name.clone());
            unknown(Code::NOT_FOUND, "kind of resource", name, known.collect())
        })
    }

    fn scope(&self, op: &str) -> Result<Scope, Refusal> {
        match op {
            "" => Ok(Scope::All),
            NO_OP => Ok(Scope::In(None)),
            name => self.tree.known_op(name).map(|op| Scope::In(Some(op))).ok_or_else(|| {
                let known = self.tree.op_names().chain([NO_OP]).map(String::from);
                unknown(Code::NOT_FOUND, "op", name, known.collect())
            }),
        }
    }

    /// Its index, or `None` for the start.
    pub(super) fn snapshot(&self, name: &str) -> Result<Option<usize>, Refusal> {
        let all = self.ledger.snapshots();
        let found = match name {
            "" => all.iter().rposition(|snapshot| !snapshot.is_periodic),
            name => Snapshot::find(all, name),
        };
        if found.is_some() || matches!(name, "start" | "@start") {
            return Ok(found);
        }
        if name.is_empty() {
            let message = "there is no snapshot yet; take one with dripline_snapshot";
            return Err((Code::UNKNOWN_SNAPSHOT, message.into()));
        }
        let title = |each: &Snapshot<Ticks>| each.name.clone().unwrap_or(each.number.to_string());
        let known = indexmap::IndexSet::<_>::from_iter(
            ["start".into()].into_iter().chain(all.iter().map(title)),
        );
        Err(unknown(Code::UNKNOWN_SNAPSHOT, "snapshot", name, known.into_iter().collect()))
    }

    /// What has been added, and what has been removed.
    fn change_in(&self, book: &Book, snapshot: Option<usize>, scope: Scope) -> [Amount; 2] {
        let Some(snapshot) = snapshot else {
            let flows = book.sums().map(|(stack, flow)| (stack, flow.net()));
            return [self.sum(flows, scope), Amount::default()];
        };
        let added = book.born_since(snapshot).map(|live| (live.stack, book.amount(live)));
        [self.sum(added, scope), self.sum(book.died_since(snapshot), scope)]
    }

    fn sum(&self, amounts: impl Iterator<Item = (Stack, Amount)>, scope: Scope) -> Amount {
        let is_in = |stack| scope.has(self.tree.split(stack).1);
        amounts.filter(|&(stack, _)| is_in(stack)).map(|(_, amount)| amount).sum()
    }

    fn parts(&self, book: &Book) -> BTreeMap<(Option<Op>, Language), Flow> {
        let mut sums = BTreeMap::<_, Flow>::new();
        for (stack, flow) in book.sums() {
            let sum = sums.entry((self.tree.split(stack).1, self.tree.owner(stack))).or_default();
            *sum = sum.beside(flow);
        }
        sums
    }

    fn op_name(&self, op: Option<Op>) -> &str {
        op.map_or(NO_OP, |op| self.tree.op_name(op))
    }

    /// As the bits of a `double`.
    fn age(&self, at: Ticks) -> u64 {
        self.timeline.seconds_between(at, self.timeline.now.unwrap_or(at)).to_bits()
    }
}

fn part_of(book: &Book, flow: Flow) -> Totals {
    let amount = |blocks, bytes| Amount { blocks, bytes };
    let (made, freed) = (amount(flow.allocations, flow.allocated), amount(flow.frees, flow.freed));
    Totals {
        allocations: made.count(),
        frees: freed.count(),
        allocated_bytes: made.size(),
        freed_bytes: freed.size(),
        live_blocks: flow.net().count(),
        live_bytes: flow.net().size(),
        ..book.totals
    }
}

fn of_totals(totals: Totals, labels: [&str; 3]) -> Vec<u8> {
    let words = [
        totals.allocations,
        totals.frees,
        totals.allocated_bytes.0,
        totals.freed_bytes.0,
        totals.live_blocks,
        totals.live_bytes.0,
        totals.peak_blocks,
        totals.peak_bytes.0,
    ];
    labelled(&words, labels)
}
