//! The fast walk. It takes no lock, and maps memory only when a thread reaches a new depth.
//!
//! The walker remembers the thread's last stack, and every stack word that the walk of it depended
//! on. A new walk goes outwards by cached rules only until it stands where the last one stood: the
//! same stack pointer, return address and, if a later rule uses it, frame pointer. If the words
//! further out are unchanged too, the rest of the walk would give the same frames, so their id is
//! reused.

use wire::{Pc, StackId};

use super::aside::Aside;
use super::memory::Memory;
use super::rule::{Kind, Rule};
use super::{MAX_FRAMES, interpret, modules};
use crate::arch::{self, ADDRESS_LIMIT, Caller, RETURN_SLOT};
use crate::private::push;
use crate::recorder::Pen;

/// A stack may go on at a lower address, as a segmented one does, but not this often.
const MAX_DESCENTS: u32 = 64;

/// The registers at one frame.
#[derive(Clone, Copy)]
struct Position {
    sp: u64,
    fp: u64,
    pc: Pc,
}

/// A frame of the last stack.
#[derive(Clone, Copy)]
struct Known {
    at: Position,
    id: StackId,
    /// How many of the evidence words the frames outside this one rest on.
    evidence: u16,
    needs_fp: bool,
}

/// A stack word and what it held.
#[derive(Clone, Copy)]
struct Evidence {
    address: u64,
    value: u64,
}

/// A frame of this walk, and whether a later walk may reuse the step out of it.
#[derive(Clone, Copy)]
struct Fresh {
    at: Position,
    rule: Rule,
    is_reusable: bool,
}

pub(crate) struct Walker {
    /// Both run from the outermost frame inwards.
    known: Vec<Known>,
    evidence: Vec<Evidence>,
    /// Both run from the innermost frame outwards.
    fresh: Vec<Fresh>,
    interpreted: Vec<Pc>,
    unloads: u32,
    aside: Aside,
    memory: Memory,
}

impl Walker {
    pub(crate) fn new() -> Self {
        const { assert!(2 * MAX_FRAMES <= u16::MAX as usize) };
        Self {
            known: Vec::new(),
            evidence: Vec::new(),
            fresh: Vec::new(),
            interpreted: Vec::new(),
            unloads: 0,
            aside: Aside::new(),
            memory: Memory::default(),
        }
    }

    pub(crate) fn forget(&mut self) {
        self.known.clear();
        self.memory = Memory::default();
    }

    /// The id of the stack of `caller`. `None` means that memory or ring space ran out.
    #[inline(always)]
    pub(crate) fn walk(&mut self, caller: Caller, pen: &mut Pen) -> Option<StackId> {
        let unloads = modules::unloads();
        if !self.memory.begin(caller.sp()) || self.unloads != unloads {
            self.unloads = unloads;
            self.known.clear();
        }
        self.fresh.clear();
        let mut at = Position { sp: caller.sp(), fp: caller.fp, pc: Pc(caller.return_address()) };
        let mut candidates = self.known.len();
        let mut descents = 0;
        let outside = loop {
            if let Some(met) = self.meet(at, &mut candidates) {
                if self.fresh.is_empty() {
                    return Some(met);
                }
                break met;
            }
            let rule = Rule::at(at.pc, &mut self.aside, pen)?;
            match self.step(at, rule) {
                Some(outer) if outer.sp > at.sp && self.fresh.len() + 1 < MAX_FRAMES => {
                    let is_reusable = !rule.is(Kind::Realigned) && !self.memory.has_strayed();
                    push(&mut self.fresh, Fresh { at, rule, is_reusable })?;
                    at = outer;
                }
                Some(outer)
                    if outer.sp < at.sp
                        && self.fresh.len() + 1 < MAX_FRAMES
                        && descents < MAX_DESCENTS =>
                {
                    descents += 1;
                    push(&mut self.fresh, Fresh { at, rule, is_reusable: false })?;
                    at = outer;
                }
                _ if rule.is(Kind::Complex) => return self.interpret(caller, pen),
                _ => {
                    // Only these two end every walk that comes here, whatever the stack holds.
                    let is_reusable = rule.is(Kind::Outermost) || rule.is(Kind::Unknown);
                    push(&mut self.fresh, Fresh { at, rule, is_reusable })?;
                    candidates = 0;
                    break if rule.is(Kind::Outermost) {
                        StackId::ROOT
                    } else {
                        StackId::TRUNCATED
                    };
                }
            }
        };
        self.intern(outside, candidates, pen)
    }

    /// The stack of the known frame at `at`, if all outside it still stands. Only the first `candidates` known
    /// frames can still be met; when one is, it is the last of them.
    #[inline(always)]
    fn meet(&self, at: Position, candidates: &mut usize) -> Option<StackId> {
        let known = self.known.get(..*candidates)?;
        *candidates =
            known.iter().rposition(|frame| frame.at.sp >= at.sp).map_or(0, |index| index + 1);
        let frame = known.get(candidates.checked_sub(1)?)?;
        let is_same = frame.at.sp == at.sp
            && frame.at.pc == at.pc
            && (!frame.needs_fp || frame.at.fp == at.fp);
        if !is_same || *candidates + self.fresh.len() > MAX_FRAMES {
            return None;
        }
        let Some(changed) = innermost_change(self.evidence.get(..frame.evidence.into())?) else {
            return Some(frame.id);
        };
        *candidates = known.partition_point(|frame| usize::from(frame.evidence) <= changed);
        None
    }

    /// The caller of the frame at `at`, if `rule` leads to one.
    #[inline(always)]
    fn step(&mut self, at: Position, rule: Rule) -> Option<Position> {
        let (sp, mut fp) = if rule.is(Kind::FromSp) || rule.is(Kind::FromFp) {
            let base = if rule.is(Kind::FromSp) { at.sp } else { at.fp };
            (base.wrapping_add(rule.distance()), at.fp)
        } else if rule.is(Kind::Realigned) {
            (self.memory.read(at.fp.wrapping_sub(rule.distance()))?, self.memory.read(at.fp)?)
        } else {
            return None;
        };
        let pc = self.memory.read(sp.wrapping_sub(RETURN_SLOT))?;
        if rule.fp_slot() != 0 {
            fp = self.memory.read(sp.wrapping_sub(rule.fp_slot()))?;
        }
        (pc < ADDRESS_LIMIT).then_some(Position { sp, fp, pc: Pc(pc) })
    }

    /// Puts the fresh frames inside stack `id`, and remembers them inside the first `kept` known ones.
    #[inline(never)]
    fn intern(&mut self, mut id: StackId, kept: usize, pen: &mut Pen) -> Option<StackId> {
        self.known.truncate(kept);
        let mut outer = self.known.last().copied();
        self.evidence.truncate(outer.map_or(0, |outer| outer.evidence.into()));
        let tree = &pen.process.tree;
        let mut remembers = true;
        for &Fresh { at, rule, is_reusable } in self.fresh.iter().rev() {
            if at.pc.0 != 0 {
                id = tree.child(id, at.pc, pen)?;
            }
            remembers &= is_reusable;
            if !remembers {
                continue;
            }
            let mut needs_fp = rule.is(Kind::FromFp);
            if let Some(Known { at: outer, needs_fp: outer_needs_fp, .. }) = outer {
                push(
                    &mut self.evidence,
                    Evidence { address: outer.sp - RETURN_SLOT, value: outer.pc.0 },
                )?;
                match rule.fp_slot() {
                    _ if !outer_needs_fp => {}
                    0 => needs_fp = true,
                    slot => push(
                        &mut self.evidence,
                        Evidence { address: outer.sp - slot, value: outer.fp },
                    )?,
                }
            }
            let frame = Known { at, id, evidence: self.evidence.len() as u16, needs_fp };
            push(&mut self.known, frame)?;
            outer = Some(frame);
        }
        Some(id)
    }

    /// Walks the whole stack again with the interpreter. Nothing of it is remembered.
    #[cold]
    #[inline(never)]
    fn interpret(&mut self, caller: Caller, pen: &mut Pen) -> Option<StackId> {
        let registers = arch::registers();
        let Self { interpreted: pcs, aside, memory, .. } = self;
        pcs.clear();
        aside.run(|| {
            let is_whole = interpret::walk(registers, caller, memory, pen, |pc| push(pcs, pc))?;
            let outside = if is_whole { StackId::ROOT } else { StackId::TRUNCATED };
            pcs.iter().try_rfold(outside, |id, &pc| pen.process.tree.child(id, pc, pen))
        })
    }
}

/// The index of the innermost word that no longer holds its value.
#[inline(never)]
fn innermost_change(evidence: &[Evidence]) -> Option<usize> {
    let has_changed = |word: &Evidence| {
        // SAFETY: the check runs outwards and stops at the first change, so this is a word that a
        // walk would read next, in this thread's stack.
        word.value != unsafe { (word.address as *const u64).read_volatile() }
    };
    // In groups, which the compiler unrolls.
    let (outermost, groups) = evidence.as_rchunks::<8>();
    for (index, group) in groups.iter().enumerate().rev() {
        if let Some(within) = group.iter().rposition(has_changed) {
            return Some(outermost.len() + index * group.len() + within);
        }
    }
    outermost.iter().rposition(has_changed)
}
