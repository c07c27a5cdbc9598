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

#[derive(Clone, Default)]
pub(super) struct Levels {
    pub(super) numbers: OpNumbers,
    indexes: HashMap<Option<u32>, u32>,
    all: Vec<Level>,
}

impl Levels {
    /// What stands for the op of `stack` in the other methods.
    pub(super) fn index(&mut self, stack: Stack) -> u32 {
        *self.indexes.entry(self.numbers.borrow().get(&stack).copied()).or_insert_with(|| {
            self.all.push(Level::default());
            self.all.len() as u32 - 1
        })
    }

    #[inline(always)]
    pub(super) fn add(&mut self, index: u32, bytes: i64) {
        let level = &mut self.all[index as usize];
        level.bytes = level.bytes.wrapping_add(bytes);
        level.peak = level.peak.max(level.bytes);
    }

    pub(super) fn peak(&self, index: u32) -> Bytes {
        Bytes(self.all[index as usize].peak as u64)
    }
}
