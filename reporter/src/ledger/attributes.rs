//! What reports show of a resource beside its size: the address that a program knows, and its detail.

use wire::{Address, Ticks};

use super::{BUFFER, Book, Buffers, DEVICE, Dead, Devices, HEAP, Ledger, Live, MAPPING};
use super::{TENSOR, Tensors, WORKSPACE};
use crate::capture::{Detail, Life, covers};

#[derive(Clone, Copy)]
pub(crate) struct Attributes<'a> {
    pub(crate) tensors: &'a Tensors,
    pub(crate) buffers: &'a Buffers,
    pub(crate) devices: &'a Devices,
}

impl Attributes<'_> {
    /// Of a resource of the kind `name`. `None` if it has ended so long ago that its address is lost.
    pub(crate) fn of(
        self,
        name: &str,
        live: Live,
        is_alive: bool,
    ) -> Option<(Address, Option<Detail>)> {
        let Self { tensors, buffers, devices } = self;
        let (address, of_tensor) = (live.address, || tensors.detail(name, live.address));
        Some(match name {
            TENSOR if is_alive => {
                let borrows = buffers.borrowed_by(address);
                (address, of_tensor().map(|detail| Detail { borrows, ..detail }))
            }
            TENSOR => (address, tensors.last_detail(live)),
            BUFFER => match buffers.object_of(live) {
                Some(object) => object.shown(is_alive.then(of_tensor).flatten(), tensors),
                None if !is_alive && buffers.is_used() => return None,
                None => (address, is_alive.then(of_tensor).flatten()),
            },
            WORKSPACE => {
                let is_spill = live.family() == Buffers::SPILL;
                (address, is_spill.then(|| Detail { is_spill, ..Detail::default() }))
            }
            DEVICE => devices.shown(live, is_alive),
            _ => (address, None),
        })
    }
}

pub(super) fn life(
    name: &str,
    live: Live,
    (address, detail): (Address, Option<Detail>),
) -> Life<Ticks> {
    let Live { bytes, born, stack, .. } = live;
    let (resource, thread, detail) = (name.into(), Live::tid(live.thread), detail.map(Box::new));
    Life {
        resource,
        address,
        bytes,
        born,
        thread,
        stack,
        op: None,
        died: None,
        freer: None,
        detail,
    }
}

impl Ledger {
    pub(crate) fn attributes(&self) -> Attributes<'_> {
        Attributes { tensors: &self.tensors, buffers: &self.buffers, devices: &self.devices }
    }

    /// Of a live resource, unless it was made during a pause.
    pub(crate) fn life(&self, name: &str, live: Live) -> Option<Life<Ticks>> {
        let shown = self.attributes().of(name, live, true).filter(|_| !live.is_unlisted())?;
        Some(life(name, live, shown))
    }

    /// The same of one that has ended.
    pub(crate) fn past_life(&self, name: &str, dead: Dead) -> Option<Life<Ticks>> {
        let Dead { live, died, freer } = dead;
        let shown = self.attributes().of(name, live, false).filter(|_| !live.is_unlisted())?;
        Some(Life { died: Some(died), freer, ..life(name, live, shown) })
    }

    /// The live resource of one kind that holds `address`, with the address that a program knows.
    pub(crate) fn holder_in(&self, book: &Book, address: Address) -> Option<Live> {
        if !(book.name == DEVICE || (book.name == BUFFER && self.buffers.is_used())) {
            return book.holder_of(address);
        }
        let known = book.all().filter_map(|live| {
            Some(Live { address: self.attributes().of(&book.name, live, true)?.0, ..live })
        });
        { known }.find(|live| live.span().contains(&address.0))
    }

    /// What holds `address`, or has held it last, innermost first. It reads every book in full.
    pub(crate) fn lives_at(&self, address: Address) -> Vec<Life<Ticks>> {
        let mut all = Vec::new();
        for book @ Book { name, .. } in self.books() {
            let is_plain = [HEAP, MAPPING].contains(&name.as_str());
            let may_cover = |live: Live| !is_plain || live.span().contains(&address.0);
            let alive = book.all().filter(|&it| may_cover(it)).filter_map(|it| self.life(name, it));
            let gone = book.freed().filter(|dead| may_cover(dead.live));
            let lives = alive.chain(gone.filter_map(|dead| self.past_life(name, dead)));
            all.extend(lives.filter(|life| {
                covers((name, life.detail.as_deref()), (life.address, life.bytes), address)
            }));
        }
        Life::narrow(&mut all);
        all
    }
}
