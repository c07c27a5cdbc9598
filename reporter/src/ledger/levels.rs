//! The live bytes of each op, and the most that those have been.

use std::cell::RefCell;
use std::rc::Rc;

use hashbrown::HashMap;
use wire::Bytes;

use crate::capture::Stack;

/// The number of the op of each of the run's stacks that has one.
pub(crate) type OpNumbers = Rc<RefCell<HashMap<Stack, u32>>>;

#[derive(Clone, Copy, Default)]
struct Level {
    bytes: i64,
    peak: i64,
}

impl Level {
    #[inline(always)]
    fn add(&mut self, bytes: i64) {
        self.bytes = self.bytes.wrapping_add(bytes);
        self.peak = self.peak.max(self.bytes);
    }
}

#[derive(Clone, Default)]
pub(super) struct Levels {
    pub(super) numbers: OpNumbers,
    indexes: HashMap<u32, u32>,
    /// That of no op, whose index is 0. At a fixed place, an event need not wait for its index.
    plain: Level,
    others: Vec<Level>,
}

impl Levels {
    /// What stands for the op of `stack` in the other methods.
    pub(super) fn index(&mut self, stack: Stack) -> u32 {
        let Some(&number) = self.numbers.borrow().get(&stack) else { return 0 };
        *self.indexes.entry(number).or_insert_with(|| {
            self.others.push(Level::default());
            self.others.len() as u32
        })
    }

    #[inline(always)]
    pub(super) fn add(&mut self, index: u32, bytes: i64) {
        if index == 0 { self.plain.add(bytes) } else { self.add_to_op(index, bytes) }
    }

    #[inline(never)]
    fn add_to_op(&mut self, index: u32, bytes: i64) {
        self.others[index as usize - 1].add(bytes);
    }

    pub(super) fn peak(&self, index: u32) -> Bytes {
        Bytes(index.checked_sub(1).map_or(self.plain, |op| self.others[op as usize]).peak as u64)
    }
}
