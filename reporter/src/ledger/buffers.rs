//! ND4J's data buffers, Java's handles of them, and its workspaces.
//!
//! A buffer stands in its book under the address of its object, with the bytes that it owns. Each
//! change of its memory ends one entry there and begins another.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use wire::buffer::{Change, Ownership, State};
use wire::tensor::{Kind, Storage};
use wire::{Address, Ticks};

use super::attributes::life;
use super::freed::Recent;
use super::{BUFFER, Ledger, Live, Tensors, WORKSPACE};
use crate::capture::{Detail, Holding, Life, Stack};

#[derive(Clone, Default)]
pub(crate) struct Buffers {
    is_used: bool,
    /// Those that have memory or a handle.
    objects: HashMap<Address, Object>,
    /// The object of each handle.
    handles: HashMap<Address, Address>,
    /// By their births.
    gone: Recent<Ticks, Object>,
    /// By handle. One that is in `handles` has been made again.
    destroyed: Recent<Address, (Object, End)>,
    /// Where each block of a workspace ends.
    workspaces: BTreeMap<Address, u64>,
}

/// When, and by which stack.
type End = (Ticks, Option<Stack>);

#[derive(Clone, Copy, Default)]
pub(super) struct Object {
    /// Its last entry in the book, and the address of its memory.
    entry: Option<(Live, Address)>,
    holding: Holding,
    first_tensor: Option<Live>,
    has_owned: bool,
    closed: Option<End>,
    handles: u32,
}

/// What a buffer's new entry is to have.
#[derive(Clone, Copy)]
pub(crate) struct Newborn {
    pub(crate) live: Live,
    pub(crate) has_library_op: bool,
    /// Whether its stack fills a cache of constants.
    pub(crate) is_constant: bool,
}

impl Object {
    /// `bearer` is what a tensor that its bytes count for says of it.
    pub(super) fn shown(
        &self,
        bearer: Option<Detail>,
        tensors: &Tensors,
    ) -> (Address, Option<Detail>) {
        let buffer = Some(Holding { has_tensor: bearer.is_some(), ..self.holding });
        let of_first = || self.first_tensor.and_then(|tensor| tensors.last_detail(tensor));
        let detail =
            Detail { buffer, is_view: None, ..bearer.or_else(of_first).unwrap_or_default() };
        (self.entry.map(|(_, address)| address).unwrap_or_default(), Some(detail))
    }

    fn life(&self, (died, freer): End, tensors: &Tensors) -> Option<Life<Ticks>> {
        let alive = life(BUFFER, self.entry?.0, self.shown(None, tensors));
        Some(Life { died: Some(died), freer, ..alive })
    }
}

impl Buffers {
    /// The family of a workspace's block that is a spill.
    pub(crate) const SPILL: u32 = 1;

    pub(super) fn is_used(&self) -> bool {
        self.is_used
    }

    pub(super) fn object_of(&self, live: Live) -> Option<&Object> {
        let is_it = |object: &&Object| object.entry.is_some_and(|(own, _)| own.born == live.born);
        self.objects.get(&live.address).filter(is_it).or_else(|| self.gone.get(live.born))
    }

    /// Whose memory a handle's buffer has, if it has never had its own.
    pub(crate) fn borrowed_by(&self, handle: Address) -> Option<Ownership> {
        let object = self.objects.get(self.handles.get(&handle)?).filter(|it| !it.has_owned)?;
        object.holding.primary.or(object.holding.special)
    }

    pub(crate) fn destroy_handle(&mut self, handle: Address, end: End) {
        if let Some(object) = self.drop_handle(handle) {
            self.destroyed.insert(handle, (object, end));
        }
    }

    fn drop_handle(&mut self, handle: Address) -> Option<Object> {
        let key = self.handles.remove(&handle)?;
        let object = self.objects.get_mut(&key)?;
        object.handles = object.handles.saturating_sub(1);
        let is_over = object.handles == 0 && (object.closed.is_some() || object.entry.is_none());
        if is_over { self.objects.remove(&key) } else { Some(*object) }
    }

    fn ownerships(&self, state: State, is_constant: bool) -> [Option<Ownership>; 2] {
        state.sides.map(|side| {
            let last = self.workspaces.range(..=side.address).next_back();
            (side.address.0 != 0).then_some(match side.ownership {
                _ if is_constant => Ownership::Constant,
                Ownership::Borrowed if last.is_some_and(|(_, &end)| side.address.0 < end) => {
                    Ownership::Workspace
                }
                other => other,
            })
        })
    }
}

impl Ledger {
    pub(crate) fn add_handle(&mut self, handle: Address, key: Address) {
        let tensor = self.tensor_at(Kind::Tensor, handle);
        self.buffers.drop_handle(handle);
        self.buffers.is_used = true;
        self.buffers.handles.insert(handle, key);
        let object = self.buffers.objects.entry(key).or_default();
        (object.handles, object.first_tensor) =
            (object.handles + 1, object.first_tensor.or(tensor));
    }

    /// If a live handle's buffer is closed: all that is known of that.
    pub(crate) fn closed_buffer(&self, handle: Address) -> Option<Option<Life<Ticks>>> {
        let object = self.buffers.objects.get(self.buffers.handles.get(&handle)?)?;
        object.closed.map(|end| object.life(end, &self.tensors))
    }

    /// The same if the handle itself has been destroyed.
    pub(crate) fn destroyed_buffer(&self, handle: Address) -> Option<Option<Life<Ticks>>> {
        let is_gone = !self.buffers.handles.contains_key(&handle);
        let (object, end) = self.buffers.destroyed.get(handle).filter(|_| is_gone)?;
        Some(object.life(*end, &self.tensors))
    }

    /// The buffer has this state now. During a pause there is no `newborn`. `None` if there is no room
    /// for its kind.
    pub(crate) fn change_buffer(
        &mut self,
        (key, change, state): (Address, Change, State),
        newborn: Option<Newborn>,
        now: Ticks,
    ) -> Option<()> {
        let old = self.buffers.objects.get(&key).copied().unwrap_or_default();
        let [primary, special] =
            self.buffers.ownerships(state, newborn.is_some_and(|it| it.is_constant));
        let address = state.sides.iter().map(|side| side.address).find(|address| address.0 != 0);
        let before = old.entry.filter(|_| old.closed.is_none());
        let is_new_memory = before.map(|(_, address)| address) != address;
        let flags = if before.is_some() { old.holding } else { Holding::default() };
        let holding = Holding {
            primary,
            special,
            length: state.bytes,
            device: state.device,
            is_expanded: flags.is_expanded
                || (change == Change::Expanded && state.bytes > flags.length),
            is_repointed: flags.is_repointed
                || (change == Change::Pointed && before.is_some() && is_new_memory),
            is_moved: flags.is_moved || change == Change::MovedIn,
            ..Holding::default()
        };
        let mut new =
            Object { holding, has_owned: old.has_owned || holding.owns_any(), closed: None, ..old };
        let (bytes, freer) = (state.owned_bytes(), newborn.map(|it| it.live.stack));
        if is_new_memory || before.is_some_and(|(live, _)| live.bytes != bytes) {
            let is_moved = old.holding.is_moved || change == Change::MovedOut;
            self.end_entry(
                key,
                Object { holding: Holding { is_moved, ..old.holding }, ..old },
                (now, freer),
            );
            new.entry = None;
            if let Some((Newborn { live, has_library_op, .. }, address)) = newborn.zip(address) {
                self.tensor_born(
                    Kind::Buffer,
                    live,
                    Storage { address: key, bytes },
                    has_library_op,
                )?;
                new.entry = self.tensor_at(Kind::Buffer, key).map(|live| (live, address));
            }
        } else if address.is_none() {
            return Some(());
        }
        self.keep_object(key, new);
        Some(())
    }

    /// Returns its entry, if it had one.
    pub(crate) fn close_buffer(&mut self, key: Address, end: End) -> Option<Live> {
        let mut object = self.buffers.objects.get(&key).copied().unwrap_or_default();
        if object.closed.is_some() {
            return None;
        }
        // Without a handle, this is its destructor.
        (object.holding.is_closed, object.closed) = (object.handles > 0, Some(end));
        self.keep_object(key, object);
        self.end_entry(key, object, end)
    }

    fn keep_object(&mut self, key: Address, object: Object) {
        if object.handles > 0 || (object.entry.is_some() && object.closed.is_none()) {
            self.buffers.is_used = true;
            self.buffers.objects.insert(key, object);
        } else {
            self.buffers.objects.remove(&key);
        }
    }

    fn end_entry(&mut self, key: Address, object: Object, (now, freer): End) -> Option<Live> {
        self.buffers.gone.insert(self.tensor_at(Kind::Buffer, key)?.born, object);
        let (dead, book) = self.tensor_died((Kind::Buffer, key), false, now)?;
        book.set_freer(key, freer);
        Some(dead)
    }

    /// `None` if there is no room for its kind.
    pub(crate) fn add_workspace(&mut self, live: Live) -> Option<()> {
        self.open_book(WORKSPACE)?.birth(live);
        self.buffers.workspaces.insert(live.address, live.span().end);
        Some(())
    }

    pub(crate) fn end_workspace(&mut self, address: Address, (now, freer): End) -> Option<Live> {
        self.buffers.workspaces.remove(&address);
        let book = self.book(WORKSPACE).filter(|book| book.at(address).is_some())?;
        let dead = book.death(address, now)?;
        book.set_freer(address, freer);
        Some(dead)
    }
}
