//! Picks out what is left since a snapshot, for `dripline_left_since`.

use std::collections::VecDeque;

use indexmap::IndexSet;
use wire::{Address, Code, Ticks};

use super::answers::Refusal;
use super::events::State;
use crate::capture::{Block, Kind, Origin, Resource};
use crate::ledger::{BUFFER, Ledger, Live, TENSOR, WORKSPACE};

/// The flags of `dripline.h`.
const THIS_THREAD: u32 = 1;
const NEVER_CLOSED: u32 = 2;
const MOST_CLEANED: usize = 50_000;

/// The latest resources that cleaners have freed, of those born since a snapshot of the program's.
#[derive(Default)]
pub(super) struct Cleaned {
    /// Each with the place of its book.
    latest: VecDeque<(usize, Live)>,
    /// The last birth among those that have made room.
    forgotten: Option<Ticks>,
}

impl Cleaned {
    /// Before the resource at `address` dies.
    pub(super) fn note(&mut self, ledger: &Ledger, address: Address) {
        let Some(first) = ledger.snapshots().iter().position(|it| !it.is_periodic) else { return };
        let mut found = ledger.books().enumerate().filter_map(|(index, book)| {
            Some((index, book.at(address).filter(|live| live.born > book.mark(first))?))
        });
        self.latest.extend(found.next());
        if self.latest.len() > MOST_CLEANED {
            self.forgotten = self.forgotten.max(self.latest.pop_front().map(|(_, live)| live.born));
        }
    }
}

pub(super) fn wants_cleaned(wishes: u64) -> bool {
    wishes as u32 & NEVER_CLOSED != 0
}

/// What is alive counts as reachable, since nothing is scanned. What a cleaner had to free was lost.
/// `wishes` is the number of a [`wire::Topic::Left`].
pub(super) fn since(
    snapshot: Option<usize>,
    wishes: u64,
    State { ledger, cleaned, .. }: &State,
) -> Result<Vec<Resource>, Refusal> {
    let (flags, tid) = (wishes as u32, Live::tid((wishes >> 32) as u32));
    if flags & !(THIS_THREAD | NEVER_CLOSED) != 0 {
        return Err((Code::INVALID, format!("{flags:#x} has a flag that is not known")));
    }
    let wants_cleaned = wants_cleaned(wishes);
    if wants_cleaned && snapshot.is_none_or(|index| ledger.snapshots()[index].is_periodic) {
        let message = "DRIPLINE_NEVER_CLOSED needs a snapshot that the program has taken";
        return Err((Code::INVALID, message.into()));
    }
    let is_meant = |&(live, _): &(Live, Kind)| {
        !(live.is_ignored() || ledger.is_ignored_within(live))
            && (flags & THIS_THREAD == 0 || Live::tid(live.thread) == tid)
    };
    let books = ledger.books().enumerate().map(|(index, book)| {
        let mark = snapshot.map_or(book.start(), |snapshot| book.mark(snapshot));
        if wants_cleaned && index == 0 && cleaned.forgotten > Some(mark) {
            let message = format!(
                "cleaners have freed more than {MOST_CLEANED} resources since the snapshot, which is too many to list"
            );
            return Err((Code::FAILED, message));
        }
        let gone = cleaned.latest.iter().filter(|_| wants_cleaned);
        let gone = gone.filter(|(place, live)| *place == index && live.born > mark);
        let alive = book.born_after(mark).map(|live| (live, Kind::Reachable));
        let mut origins = IndexSet::new();
        let block = |(live, kind): (Live, Kind)| Block {
            bytes: live.bytes,
            origin: origins.insert_full((live.stack, kind)).0 as u32,
            thread: Live::tid(live.thread),
            ..Block::default()
        };
        let all = alive.chain(gone.map(|&(_, live)| (live, Kind::Definite)));
        let is_owned = |&(live, _): &(Live, Kind)| match book.name.as_str() {
            BUFFER => live.bytes.0 != 0,
            TENSOR => ledger.buffers.borrowed_by(live.address).is_none(),
            name => name != WORKSPACE,
        };
        let live = all.filter(is_meant).filter(is_owned).map(block).collect();
        let origin = |(stack, kind)| Origin { stack, kind, ..Origin::default() };
        let origins = origins.into_iter().map(origin).collect();
        Ok(Resource { name: book.name.clone(), origins, live, ..Resource::default() })
    });
    books.collect()
}
