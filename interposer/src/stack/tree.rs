//! The prefix tree of one address space's stacks: gives each an id, and sends each node once.
//!
//! Ids are given in turn. A new stack mostly adds a chain of nodes, and a loop comes back to its
//! stacks in the order in which it first met them. So a node is mostly found in an array, right after
//! the last one or after its parent, and usually in the same cache line. Only the rest need the map.

use core::num::NonZeroU32;
use core::ops::Range;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use wire::{Pc, Record, StackId};

use super::managed;
use super::map::PcMap;
use crate::os;
use crate::recorder::Pen;

/// What a stack has among its frames.
#[derive(Clone, Copy)]
pub(super) struct Marks(u32);

impl Marks {
    pub(super) const NONE: Self = Self(0);
    pub(super) const TRUNCATED: Self = Self(1);
    /// Code of CPython's module.
    pub(super) const PYTHON: Self = Self(2);

    #[inline(always)]
    pub(super) fn has(self, mark: Self) -> bool {
        self.0 & mark.0 != 0
    }
}

/// All zero until it is published.
#[repr(C, align(16))]
struct Node {
    /// 0 again once its code is unloaded.
    pc: AtomicU64,
    parent: AtomicU32,
    marks: AtomicU32,
}

pub(crate) struct Tree {
    nodes: Nodes,
    /// The nodes that do not directly follow their parent.
    branches: PcMap,
    next: AtomicU32,
}

impl Tree {
    pub(crate) fn new() -> Self {
        Self { nodes: Nodes::default(), branches: PcMap::new(), next: StackId::FIRST.0.into() }
    }

    /// The frames of a stack, from the innermost.
    pub(super) fn frames(&self, id: StackId) -> impl Iterator<Item = Pc> + Clone {
        let node = |id: u32| self.nodes.get(id).filter(|_| id >= StackId::FIRST.0);
        core::iter::successors(node(id.0), move |inner| node(inner.parent.load(Relaxed)))
            .map(|node| Pc(node.pc.load(Relaxed)))
    }

    /// No stack has this id or a higher one yet.
    pub(super) fn next(&self) -> StackId {
        StackId(self.next.load(Relaxed))
    }

    #[inline(always)]
    pub(super) fn marks(&self, id: StackId) -> Marks {
        let marks = self.nodes.get(id.0).map_or(0, |node| node.marks.load(Relaxed));
        if id == StackId::TRUNCATED { Marks::TRUNCATED } else { Marks(marks) }
    }

    /// The node after `before`, if that is `parent` with a frame at `pc` inside it.
    #[inline(always)]
    pub(super) fn follower(&self, before: StackId, parent: StackId, pc: Pc) -> Option<StackId> {
        let id = before.0.wrapping_add(1);
        let node = self.nodes.get(id)?;
        (node.pc.load(Acquire) == pc.0 && node.parent.load(Relaxed) == parent.0)
            .then_some(StackId(id))
    }

    /// The stack that is `parent` with a frame at `pc`, which is not 0, inside it.
    #[inline(always)]
    pub(super) fn child(&self, parent: StackId, pc: Pc, pen: &mut Pen) -> Option<StackId> {
        self.follower(parent, parent, pc).or_else(|| self.branch(parent, pc, pen))
    }

    #[inline(never)]
    fn branch(&self, parent: StackId, pc: Pc, pen: &mut Pen) -> Option<StackId> {
        // The newest node has no children, and a probe for none is the surest to miss the cache.
        let is_newest = self.next.load(Relaxed) == parent.0.wrapping_add(1);
        match (!is_newest).then(|| self.branches.get(pc, parent.0)).flatten() {
            Some(id) => Some(StackId(id.get())),
            None => self.define(parent, pc, pen),
        }
    }

    /// Threads that race here give one node two ids, which the collector unites.
    #[cold]
    #[inline(never)]
    fn define(&self, parent: StackId, pc: Pc, pen: &mut Pen) -> Option<StackId> {
        let id = self.next.fetch_update(Relaxed, Relaxed, |id| id.checked_add(1)).ok()?;
        let node = self.nodes.get_or_map(id)?;
        node.marks.store(self.marks(parent).0 | managed::marks_of(pc).0, Relaxed);
        node.parent.store(parent.0, Relaxed);
        // Published first: another thread may use the id as soon as it can be found.
        pen.write(Record::Frame { id: StackId(id), parent, pc })?;
        node.pc.store(pc.0, Release);
        if id != parent.0 + 1 {
            self.branches.insert(pc, parent.0, NonZeroU32::new(id)?);
        }
        Some(StackId(id))
    }

    /// Gives its memory back, once its channel is gone.
    pub(crate) fn shed(&self) {
        self.nodes.shed();
        self.branches.shed();
    }

    /// Drops the nodes of code that was unloaded.
    pub(super) fn forget(&self, code: &Range<u64>) {
        let nodes = (0..self.next.load(Relaxed)).filter_map(|id| self.nodes.get(id));
        for node in nodes.filter(|node| code.contains(&Pc(node.pc.load(Relaxed)).instruction())) {
            node.pc.store(0, Relaxed);
        }
        self.branches.remove(code);
    }
}

/// An array that grows without moving: each part is twice the size of the one before.
#[derive(Default)]
struct Nodes([AtomicPtr<Node>; 23]);

impl Nodes {
    const FIRST_LOG_NODES: u32 = 10;

    /// The part that holds `id`, the part's nodes, and the index within it.
    #[inline(always)]
    fn locate(&self, id: u32) -> Option<(&AtomicPtr<Node>, usize, usize)> {
        let shifted = id as usize + (1 << Self::FIRST_LOG_NODES);
        let log_nodes = shifted.checked_ilog2()?;
        let part = self.0.get((log_nodes - Self::FIRST_LOG_NODES) as usize)?;
        Some((part, 1 << log_nodes, shifted - (1 << log_nodes)))
    }

    #[inline(always)]
    fn get(&self, id: u32) -> Option<&Node> {
        let (part, _, within) = self.locate(id)?;
        let start = core::ptr::NonNull::new(part.load(Acquire))?;
        // SAFETY: `get_or_map` mapped the part with more than `within` nodes, for good.
        Some(unsafe { start.add(within).as_ref() })
    }

    fn shed(&self) {
        for (part, log_nodes) in self.0.iter().zip(Self::FIRST_LOG_NODES..) {
            if let Some(start) = core::ptr::NonNull::new(part.load(Acquire)) {
                // SAFETY: the part was mapped with this size, and zero is its first state.
                unsafe { os::discard(start.as_ptr().cast(), size_of::<Node>() << log_nodes) };
            }
        }
    }

    fn get_or_map(&self, id: u32) -> Option<&Node> {
        let (part, nodes, _) = self.locate(id)?;
        if part.load(Acquire).is_null() {
            let new = os::map(nodes * size_of::<Node>())?.as_ptr();
            if part.compare_exchange(core::ptr::null_mut(), new.cast(), AcqRel, Acquire).is_err() {
                // SAFETY: no other thread has seen it.
                unsafe { os::unmap(new, nodes * size_of::<Node>()) };
            }
        }
        self.get(id)
    }
}
