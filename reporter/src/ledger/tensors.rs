//! The tensors of a library's hooks: their attributes, and the storages that they share.
//!
//! A storage's bytes count once, for the tensor that had it first. When that dies they go to
//! another that keeps the storage alive.

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::IndexSet;
use wire::tensor::{self, Description, Kind, dimensions};
use wire::{Address, Bytes, Ticks};

use super::freed::Recent;
use super::{BUFFER, Book, Ledger, Live, TENSOR};
use crate::capture::{Detail, Stack};

/// Views are small if together they have no more than this part of their storage, and leave at
/// least so much of it unused.
const SMALL_PART: u64 = 4;
const LEAST_UNUSED: u64 = 4096;

#[derive(Clone, Default)]
struct Member {
    born: Ticks,
    /// 0 if it has none.
    storage: Address,
    /// What its own elements take.
    bytes: Bytes,
    /// As in a [`Description`].
    text: Vec<u8>,
    has_shape: bool,
    is_view: Option<bool>,
    has_graph: bool,
    has_library_op: bool,
}

#[derive(Clone)]
struct Storage {
    bytes: Bytes,
    /// The tensor that they count for, unless a parent process made the storage.
    bearer: Address,
    is_inherited: bool,
    others: IndexSet<Address, DefaultHashBuilder>,
    /// The sum of the tensors that are smaller than it.
    parts: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Tensors {
    members: HashMap<Address, Member>,
    storages: HashMap<Address, Storage>,
    /// By their births.
    gone: Recent<Ticks, Member>,
    /// What the live buffers on devices add up to.
    pub(super) on_devices: Bytes,
    /// Whether a hook has told of any.
    pub(crate) is_used: bool,
    /// What is gone, and is still shown as alive. Each with whether it is a buffer.
    spared: HashSet<(bool, Address)>,
}

pub(crate) fn name_of(kind: Kind) -> &'static str {
    if kind == Kind::Buffer { BUFFER } else { TENSOR }
}

impl Member {
    /// Its dtype, its device and its shape.
    fn parts(&self) -> [&[u8]; 3] {
        let mut parts = self.text.splitn(3, |&byte| byte == 0);
        std::array::from_fn(|_| parts.next().unwrap_or_default())
    }

    fn plain_detail(&self) -> Detail {
        let [dtype, device, shape] = self.parts();
        let text = |text: &[u8]| (!text.is_empty()).then(|| String::from_utf8_lossy(text).into());
        let shape = self.has_shape.then(|| dimensions(shape).collect());
        Detail { shape, dtype: text(dtype), device: text(device), ..Detail::default() }
    }

    fn part_of(&self, storage: Bytes) -> u64 {
        if self.bytes < storage { self.bytes.0 } else { 0 }
    }
}

impl Tensors {
    /// Of a resource of the kind `name`. A buffer has one while a tensor uses it.
    pub(super) fn detail(&self, name: &str, address: Address) -> Option<Detail> {
        let member = match name {
            TENSOR => self.members.get(&address)?,
            BUFFER => self.members.get(&self.storages.get(&address)?.bearer)?,
            _ => return None,
        };
        let (plain, whole) = (member.plain_detail(), self.storages.get(&member.storage));
        if name == BUFFER {
            let is_whole = whole.is_some_and(|whole| member.bytes == whole.bytes);
            return Some(Detail { shape: plain.shape.filter(|_| is_whole), ..plain });
        }
        let is_small = |whole: &&Storage| {
            (1..=whole.bytes.0 / SMALL_PART).contains(&whole.parts)
                && whole.bytes.0 - whole.parts >= LEAST_UNUSED
        };
        let whole = whole.filter(is_small).map(|whole| whole.bytes);
        let small_view = whole.filter(|&it| member.part_of(it) > 0).map(|it| [member.bytes, it]);
        let Member { is_view, has_graph, bytes, .. } = *member;
        Some(Detail {
            is_view,
            has_graph,
            small_view,
            has_small_views: whole == Some(bytes),
            ..plain
        })
    }

    /// What does not depend on others, of a tensor that is alive or has ended lately.
    pub(super) fn last_detail(&self, tensor: Live) -> Option<Detail> {
        let alive =
            || self.members.get(&tensor.address).filter(|member| member.born == tensor.born);
        let member = self.gone.get(tensor.born).or_else(alive)?;
        Some(Detail { is_view: member.is_view, ..member.plain_detail() })
    }

    fn is_spared(&self, kind: Kind, address: Address) -> bool {
        !self.spared.is_empty() && self.spared.contains(&(kind == Kind::Buffer, address))
    }

    fn member(&mut self, address: Address) -> Option<&mut Member> {
        let is_spared = self.is_spared(Kind::Tensor, address);
        self.members.get_mut(&address).filter(|_| !is_spared)
    }

    /// Returns the bytes that count for the tensor.
    fn join(&mut self, address: Address, storage: tensor::Storage, is_inherited: bool) -> Bytes {
        let Some(member) = self.members.get_mut(&address).filter(|_| storage.address.0 != 0) else {
            return Bytes(0);
        };
        let (bytes, others) = (storage.bytes, IndexSet::default());
        let new = Storage { bytes, bearer: address, is_inherited, others, parts: 0 };
        let whole = self.storages.entry(storage.address).or_insert(new);
        member.storage = storage.address;
        whole.parts = whole.parts.saturating_add(member.part_of(whole.bytes));
        if whole.bearer != address {
            whole.others.insert(address);
        }
        if whole.bearer == address && !whole.is_inherited { whole.bytes } else { Bytes(0) }
    }

    /// If the storage's bytes have counted for the tensor, another takes them over.
    fn leave(&mut self, address: Address, book: &mut Book, now: Ticks) {
        let Some(member) = self.members.get_mut(&address) else { return };
        let key = std::mem::take(&mut member.storage);
        let Some(whole) = self.storages.get_mut(&key) else { return };
        whole.parts = whole.parts.saturating_sub(member.part_of(whole.bytes));
        if whole.bearer != address {
            whole.others.swap_remove(&address);
        } else if let Some(heir) = whole.others.swap_remove_index(0) {
            whole.bearer = heir;
            if !whole.is_inherited {
                book.resize(address, Bytes(0), now);
                book.resize(heir, whole.bytes, now);
            }
        } else {
            self.storages.remove(&key);
        }
    }

    /// The storage is gone. Returns the tensor that its bytes have counted for.
    fn void(&mut self, key: Address) -> Option<Address> {
        let whole = self.storages.remove(&key)?;
        for address in whole.others.iter().chain([&whole.bearer]) {
            self.members.entry(*address).and_modify(|member| member.storage = Address(0));
        }
        Some(whole.bearer)
    }
}

impl Ledger {
    fn tensors_and_book(&mut self, kind: Kind) -> Option<(&mut Tensors, &mut Book)> {
        let book = self.others.iter_mut().find(|book| book.name == name_of(kind))?;
        Some((&mut self.tensors, book))
    }

    fn is_inherited(&self, storage: tensor::Storage) -> bool {
        let buffers = self.others.iter().filter(|_| self.is_child).find(|it| it.name == BUFFER);
        buffers.is_some_and(|book| book.at(storage.address).is_some_and(|it| !book.is_own(it)))
    }

    pub(crate) fn tensor_at(&self, kind: Kind, address: Address) -> Option<Live> {
        self.others.iter().find(|book| book.name == name_of(kind))?.at(address)
    }

    /// `None` if there is no room for its kind. `live` need not have its bytes.
    pub(crate) fn tensor_born(
        &mut self,
        kind: Kind,
        live: Live,
        storage: tensor::Storage,
        has_library_op: bool,
    ) -> Option<()> {
        self.open_book(name_of(kind))?;
        self.tensors.is_used = true;
        if self.tensors.is_spared(kind, live.address) {
            return Some(());
        }
        // Whatever had the address has ended, though no hook has seen that.
        self.tensor_died((kind, live.address), false, live.born);
        let is_inherited = self.is_inherited(storage);
        let (tensors, book) = self.tensors_and_book(kind)?;
        let mut bytes = storage.bytes;
        if kind == Kind::Tensor {
            tensors.members.insert(live.address, Member { has_library_op, ..Member::default() });
            bytes = tensors.join(live.address, storage, is_inherited);
        }
        if live.family() == Live::ON_DEVICE {
            tensors.on_devices += bytes;
        }
        book.birth(Live { bytes, ..live });
        if kind == Kind::Tensor {
            tensors.members.entry(live.address).and_modify(|member| member.born = book.newest());
        }
        Some(())
    }

    /// Returns it and its book, unless it is not known.
    pub(crate) fn tensor_died(
        &mut self,
        (kind, address): (Kind, Address),
        is_closed: bool,
        now: Ticks,
    ) -> Option<(Live, &mut Book)> {
        let (tensors, book) = self.tensors_and_book(kind)?;
        let live = book.at(address).filter(|_| !tensors.is_spared(kind, address))?;
        let detail = book.journal.as_ref().and_then(|_| tensors.detail(&book.name, address));
        let storage = match kind {
            Kind::Tensor => tensors.members.get(&address).map(|member| member.storage),
            Kind::Buffer => Some(address),
        };
        let bearer = storage.filter(|_| is_closed || kind == Kind::Buffer);
        let bearer = bearer.and_then(|storage| tensors.void(storage));
        if kind == Kind::Tensor {
            tensors.leave(address, book, now);
            if let Some(member) = tensors.members.remove(&address) {
                tensors.gone.insert(live.born, member);
            }
        } else if live.family() == Live::ON_DEVICE && book.is_own(live) {
            tensors.on_devices -= live.bytes;
        }
        let dead = book.death(address, now)?;
        if let Some(event) = book.journal.iter_mut().flatten().last().filter(|it| it.live == dead) {
            event.detail = detail.map(Box::new);
        }
        if let Some(bearer) = bearer {
            self.book(TENSOR)?.empty(bearer, now);
        }
        Some((dead, self.book(name_of(kind))?))
    }

    /// Keeps it in the books, and takes no more news of its address.
    pub(crate) fn spare_tensor(&mut self, kind: Kind, address: Address) {
        self.tensors.spared.insert((kind == Kind::Buffer, address));
    }

    /// Those that start in a range.
    pub(crate) fn tensors_in(&mut self, start: Address, bytes: Bytes) -> Vec<Address> {
        let range = start.0..start.0.saturating_add(bytes.0);
        self.book(TENSOR).map(|book| book.table.addresses_in(range)).unwrap_or_default()
    }

    pub(crate) fn describe_tensor(&mut self, address: Address, new: Description, now: Ticks) {
        let is_inherited = self.is_inherited(new.storage);
        let Some((tensors, book)) = self.tensors_and_book(Kind::Tensor) else { return };
        let Some(old) = tensors.member(address).map(|member| member.storage) else { return };
        let whole = tensors.storages.get_mut(&old);
        let stays = match whole {
            Some(whole) if old == new.storage.address => {
                let Some(member) = tensors.members.get_mut(&address) else { return };
                whole.parts = whole.parts.saturating_sub(member.part_of(whole.bytes));
                member.bytes = new.bytes;
                whole.parts = whole.parts.saturating_add(member.part_of(whole.bytes));
                true
            }
            _ => false,
        };
        if !stays {
            tensors.leave(address, book, now);
            book.empty(address, now);
            tensors.members.entry(address).and_modify(|member| member.bytes = new.bytes);
            let bytes = tensors.join(address, new.storage, is_inherited);
            book.resize(address, bytes, now);
        }
        if let Some(member) = tensors.members.get_mut(&address) {
            (member.has_shape, member.is_view) = (new.has_shape, new.is_view.or(member.is_view));
            new.text.clone_into(&mut member.text);
        }
    }

    pub(crate) fn set_graph(&mut self, address: Address, has_graph: bool) {
        self.tensors.member(address).into_iter().for_each(|member| member.has_graph = has_graph);
    }

    /// Of the shapes that ops take a tensor as, it keeps the first that has the most elements.
    pub(crate) fn use_tensor(&mut self, address: Address, shape: &[u8]) {
        let Some(member) = self.tensors.member(address) else { return };
        let elements = |shape| dimensions(shape).fold(1, u64::saturating_mul);
        let old = member.parts()[2];
        if !member.text.is_empty() && (!member.has_shape || elements(shape) > elements(old)) {
            member.text.truncate(member.text.len() - old.len());
            member.text.extend(shape);
            member.has_shape = true;
        }
    }

    /// Gives a tensor, its storage's bearer and its buffer the stack that `change` gives for their
    /// own, unless an op has written to them before.
    pub(crate) fn write_tensor(
        &mut self,
        address: Address,
        mut change: impl FnMut(Stack) -> Stack,
    ) {
        let Some(storage) = self.tensors.member(address).map(|member| member.storage) else {
            return;
        };
        let bearer = self.tensors.storages.get(&storage).map(|whole| whole.bearer);
        for tensor in [Some(address), bearer].into_iter().flatten() {
            let member = self.tensors.member(tensor);
            if member.is_some_and(|member| !std::mem::replace(&mut member.has_library_op, true)) {
                self.book(TENSOR).map(|book| book.relabel(tensor, &mut change));
                if bearer == Some(tensor) {
                    self.book(BUFFER).map(|book| book.relabel(storage, &mut change));
                }
            }
        }
    }

    /// False for what no program could close: a view, or what has no memory of its own.
    pub(super) fn is_closable(&self, address: Address) -> bool {
        match self.tensors.members.get(&address) {
            Some(member) => member.is_view != Some(true) && member.storage.0 != 0,
            None => self.tensor_at(Kind::Buffer, address).is_none_or(|it| it.bytes.0 != 0),
        }
    }
}
