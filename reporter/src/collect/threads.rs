//! Which thread writes to each ring of a process, and the ops that it is in.
//!
//! The host keeps only each thread's depth, and states it in every record about ops or a change of
//! thread. So a new thread with an old id starts outside any, and one lost push spoils no other.

use hashbrown::HashMap;
use wire::{Address, Corrupt, MAX_OPS, RingId};

use super::incidents::Receipt;
use super::tree::Op;
use crate::capture::Stack;
use crate::ledger::{Cut, Live};

/// The op at each depth, outermost first.
pub(super) type Ops = Vec<Option<Op>>;

#[derive(Clone, Default)]
pub(super) struct Ring {
    /// As in [`Live`].
    pub(super) thread: u32,
    /// The thread's innermost op.
    pub(super) op: Option<Op>,
    /// The thread's last unmapping, and whether that is the first half of a move.
    pub(super) unmapped: Cut,
    pub(super) is_remapping: bool,
    /// The stack of the `realloc` or `mremap` that is under way. It has freed nothing if it fails.
    pub(super) mover: Option<Stack>,
    /// The same of a declared function that destroys, or of a device's.
    pub(super) releaser: Option<Stack>,
    /// The finding that such a call is, unless it succeeds.
    pub(super) doubt: Option<Receipt>,
    /// That of its last release of a heap block that was in doubt.
    pub(super) misuse: Option<Receipt>,
    /// What it is about to release inside another release.
    pub(super) excused: Option<Address>,
    /// That of the stack that the thread is about to attach.
    pub(super) stack_text: String,
}

#[derive(Default)]
struct Thread {
    ops: Ops,
    /// Its own, and the spares that it has used last.
    rings: Vec<RingId>,
}

#[derive(Default)]
pub(super) struct Threads {
    rings: Vec<Ring>,
    by_id: HashMap<u32, Thread>,
    /// In a forked child: the ops of the thread that forked, which is the child's first.
    pub(super) inherited: Ops,
}

impl Threads {
    #[inline]
    pub(super) fn ring(&mut self, id: RingId) -> Result<&mut Ring, Corrupt> {
        self.rings.get_mut(id.0 as usize).ok_or(Corrupt("an event of no thread"))
    }

    /// Gives a ring to `thread`, which is as in [`Live`]. See [`wire::Record::Thread`].
    pub(super) fn seat(&mut self, id: RingId, thread: u32, depth: u32, is_spare: bool) {
        let (index, tid) = (id.0 as usize, Live::tid(thread));
        self.rings.resize(self.rings.len().max(index + 1), Ring::default());
        let earlier = Live::tid(std::mem::replace(&mut self.rings[index].thread, thread));
        if let Some(left) = self.by_id.get_mut(&earlier) {
            left.rings.retain(|&ring| ring != id);
            if earlier != tid && left.rings.is_empty() && (left.ops.is_empty() || !is_spare) {
                self.by_id.remove(&earlier);
            }
        }
        let ops = std::mem::take(&mut self.inherited);
        self.by_id.entry(tid).or_insert(Thread { ops, rings: Vec::new() }).rings.push(id);
        self.change(tid, |ops| ops.truncate(depth as usize));
    }

    /// The ring's thread enters an op at `depth`. `op` makes it of the one around it.
    pub(super) fn enter(
        &mut self,
        ring: RingId,
        depth: u32,
        op: impl FnOnce(Option<Op>) -> Option<Op>,
    ) -> Result<(), Corrupt> {
        let outside = depth.checked_sub(1).filter(|&outside| outside < MAX_OPS);
        let outside = outside.ok_or(Corrupt("an op too deep"))? as usize;
        let tid = Live::tid(self.ring(ring)?.thread);
        self.change(tid, |ops| {
            ops.resize(outside, innermost(ops));
            ops.push(op(innermost(ops)));
        });
        Ok(())
    }

    /// The ring's thread is back at `depth`.
    pub(super) fn leave(&mut self, ring: RingId, depth: u32) -> Result<(), Corrupt> {
        let tid = Live::tid(self.ring(ring)?.thread);
        self.change(tid, |ops| ops.truncate(depth as usize));
        Ok(())
    }

    pub(super) fn ops(&mut self, ring: RingId) -> Result<Ops, Corrupt> {
        let tid = Live::tid(self.ring(ring)?.thread);
        Ok(self.by_id.get(&tid).map(|thread| thread.ops.clone()).unwrap_or_default())
    }

    fn change(&mut self, tid: u32, change: impl FnOnce(&mut Ops)) {
        if let Some(Thread { ops, rings }) = self.by_id.get_mut(&tid) {
            change(ops);
            rings.iter().for_each(|ring| self.rings[ring.0 as usize].op = innermost(ops));
        }
    }
}

fn innermost(ops: &Ops) -> Option<Op> {
    ops.last().copied().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collect::tree::Tree;

    #[test]
    fn a_spare_ring_has_its_threads_ops_and_a_new_thread_with_an_old_id_has_none() {
        let (own, spare, other) = (RingId(0), RingId(1), RingId(2));
        let (mut tree, mut threads) = (Tree::default(), Threads::default());
        let [outer, inner] = ["outer", "inner"].map(|name| Some(tree.op(name)));
        threads.seat(own, 7, 0, false);
        threads.enter(own, 1, |_| outer).unwrap();
        threads.seat(spare, 7, 1, true);
        assert_eq!(threads.ring(spare).unwrap().op, outer);
        threads.enter(spare, 2, |_| inner).unwrap();
        assert_eq!(threads.ring(own).unwrap().op, inner);
        threads.seat(spare, 8, 0, true);
        assert_eq!((threads.rings[0].op, threads.rings[1].op), (inner, None));
        threads.seat(other, 7, 0, false);
        assert_eq!(threads.ring(other).unwrap().op, None);
    }

    #[test]
    fn threads_that_end_inside_an_op_are_forgotten() {
        let (op, mut threads) = (Some(Tree::default().op("left open")), Threads::default());
        for tid in 1..1000 {
            threads.seat(RingId(0), tid, 0, false);
            threads.enter(RingId(0), 1, |_| op).unwrap();
        }
        assert_eq!(threads.by_id.len(), 1);
    }
}
