//! The births and deaths that a trace has yet to show.

use std::rc::Rc;

use hashbrown::HashMap;
use wire::Ticks;

use super::{Attributes, Book, Ledger, Live};
use crate::capture::Detail;

#[derive(Clone)]
pub(crate) struct Event {
    pub(crate) live: Live,
    /// `None` for a birth.
    pub(crate) died: Option<Ticks>,
    pub(crate) detail: Option<Box<Detail>>,
}

impl Event {
    pub(crate) fn at(&self) -> Ticks {
        self.died.unwrap_or(self.live.born).max(self.live.born)
    }
}

impl Ledger {
    /// Takes out those up to `end`, in their order, each with the name of its kind.
    pub(crate) fn take_events(&mut self, end: Ticks) -> Vec<(Rc<str>, Event)> {
        let due = Vec::from_iter(self.books().map(|book| due(book, self.attributes(), end)));
        let mut all = Vec::new();
        for (book, due) in self.books_mut().zip(due).filter(|(_, due)| !due.is_empty()) {
            book.journal.iter_mut().for_each(|journal| _ = journal.drain(..due.len()));
            let name = Rc::<str>::from(book.name.as_str());
            all.extend(due.into_iter().map(|event| (name.clone(), event)));
        }
        all.sort_by_key(|(_, event)| event.at());
        all
    }
}

/// A birth is told with what has become known of it since: its op, and a tensor's shape.
fn due(book: &Book, attributes: Attributes, end: Ticks) -> Vec<Event> {
    let events = book.journal.as_deref().unwrap_or_default();
    let due = &events[..events.iter().take_while(|event| event.at() <= end).count()];
    let deaths = events.iter().filter(|event| !due.is_empty() && event.died.is_some());
    let deaths = HashMap::<_, _>::from_iter(deaths.map(|death| (death.live.born, death)));
    let complete = |event: &Event| {
        let Live { address, born, bytes, .. } = event.live;
        let alive = book.at(address).filter(|live| live.born == born);
        let (now, at_death) = match (event.died, deaths.get(&born), alive) {
            (None, Some(dead), _) => (dead.live, dead.detail.clone()),
            (None, None, Some(live)) => (live, None),
            _ => (event.live, event.detail.clone()),
        };
        let shown = attributes.of(&book.name, event.live, alive.is_some());
        let (address, detail) = shown.unwrap_or((address, None));
        let live = Live { address, bytes: now.bytes.max(bytes), stack: now.stack, ..event.live };
        let detail = match (at_death, detail) {
            (Some(last), Some(Detail { buffer, .. })) => Some(Box::new(Detail { buffer, ..*last })),
            (last, detail) => last.or(detail.map(Box::new)),
        };
        Event { live, died: event.died, detail }
    };
    due.iter().map(complete).collect()
}
