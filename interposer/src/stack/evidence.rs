//! What a stack that was walked before rests on, and the check that it still stands.

use wire::{Pc, StackId};

use crate::arch::{Caller, FP, RA, REGISTERS, SP};

/// The registers at one frame.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub(super) sp: u64,
    pub(super) fp: u64,
    pub(super) pc: Pc,
}

impl Position {
    #[inline(always)]
    pub(super) fn of_caller(caller: Caller) -> Self {
        Self { sp: caller.sp(), fp: caller.fp, pc: Pc(caller.return_address()) }
    }

    /// Where a signal has interrupted the thread.
    pub(super) fn of_registers(registers: &[u64; REGISTERS]) -> Self {
        let [sp, fp, pc] =
            [SP, FP, RA].map(|it| registers.get(usize::from(it.0)).copied().unwrap_or(0));
        Self { sp, fp, pc: Pc::exact(pc) }
    }
}

/// A frame that a walk went through.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub(super) at: Position,
    /// The stack from this frame outwards.
    pub(super) id: StackId,
    /// How many words of evidence the frames outside this one rest on.
    pub(super) evidence: u16,
    /// Whether a rule from here outwards uses this frame's frame pointer.
    pub(super) needs_fp: bool,
}

impl Known {
    /// Whether a walk from `at` starts as one from this frame did.
    #[inline(always)]
    pub(super) fn is_at(&self, at: Position) -> bool {
        let fp = (self.at.fp ^ at.fp) * u64::from(self.needs_fp);
        (self.at.sp ^ at.sp) | (self.at.pc.0 ^ at.pc.0) | fp == 0
    }
}

/// A word of the thread's stack, and what it held. Lists of these run from the outermost inwards.
#[derive(Clone, Copy)]
pub(super) struct Evidence {
    pub(super) address: u64,
    pub(super) value: u64,
}

/// The index of the innermost word that no longer holds its value.
#[inline(never)]
pub(super) fn innermost_change(evidence: &[Evidence]) -> Option<usize> {
    let has_changed = |word: &Evidence| {
        // SAFETY: the check runs outwards and stops at the first change, so this is a word that a
        // walk would read next, in this thread's stack.
        word.value != unsafe { (word.address as *const u64).read_volatile() }
    };
    const GROUP: usize = 8;
    let Some(outermost) = evidence.first_chunk::<GROUP>() else {
        return evidence.iter().rposition(has_changed);
    };
    // In groups, which the compiler unrolls. The last overlaps the one before it.
    let mut rest = evidence;
    while let Some((outer @ [_, ..], group)) = rest.split_last_chunk::<GROUP>() {
        if let Some(within) = group.iter().rposition(has_changed) {
            return Some(outer.len() + within);
        }
        rest = outer;
    }
    outermost.iter().rposition(has_changed)
}
