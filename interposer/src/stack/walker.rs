//! The fast walk. It takes no lock, and maps memory only when a thread reaches a new depth.
//!
//! The walker remembers the thread's last stack, and every stack word that the walk of it depended
//! on. A new walk goes outwards by cached rules only until it stands where the last one stood: the
//! same stack pointer, return address and, if a later rule uses it, frame pointer. If the words
//! further out are unchanged too, the rest of the walk would give the same frames, so their id is
//! reused.

use core::hint::{cold_path, select_unpredictable};

use wire::{Pc, StackId};

use super::aside::Aside;
use super::children::Children;
use super::evidence::{Evidence, Known, Position, innermost_change};
use super::memory::Memory;
use super::recent::Recent;
use super::rule::{Kind, Rule};
use super::{MAX_FRAMES, interpret, managed, modules};
use crate::arch::{self, ADDRESS_LIMIT, Caller, RETURN_SLOT};
use crate::os;
use crate::private::{push, reserve};
use crate::recorder::Pen;

/// A stack may go on at a lower address, as a segmented one does, but not this often.
const MAX_DESCENTS: u32 = 64;

const HINTS: usize = 2048;

#[inline(always)]
fn hint(sp: u64) -> usize {
    (sp / 16) as usize % HINTS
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
    /// By its stack pointer, where in `known` a frame may be.
    hints: Vec<u16>,
    /// Both run from the innermost frame outwards.
    fresh: Vec<Fresh>,
    interpreted: Vec<Pc>,
    recent: Recent,
    children: Children,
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
            recent: Recent::new(),
            children: Children::new(),
            hints: Vec::new(),
            unloads: 0,
            aside: Aside::new(),
            memory: Memory::default(),
        }
    }

    /// Makes the next walk find itself on a new stack.
    pub(crate) fn forget(&mut self) {
        self.memory = Memory::default();
        self.recent.clear();
    }

    /// The id of the stack of `caller`. `None` means that memory or ring space ran out.
    #[inline(always)]
    pub(crate) fn walk(&mut self, caller: Caller, pen: &mut Pen) -> Option<StackId> {
        self.guess(caller).or_else(|| self.walk_unguessed(caller, pen))
    }

    /// The same if it is the one that came next the last time. It makes no call.
    #[inline(always)]
    pub(crate) fn guess(&mut self, caller: Caller) -> Option<StackId> {
        // An entry that the caller matches lies on the known stack, or it would have been cleared.
        (self.unloads == modules::unloads()).then_some(())?;
        self.recent.guess(Position::of_caller(caller))
    }

    #[inline(always)]
    fn begin(&mut self, sp: u64) {
        let unloads = modules::unloads();
        if !self.memory.begin(sp) || self.unloads != unloads {
            cold_path();
            if core::mem::replace(&mut self.unloads, unloads) != unloads {
                self.children.clear();
            }
            self.known.clear();
            self.recent.clear();
        }
    }

    /// The rest of [`Self::walk`].
    #[inline(never)]
    pub(crate) fn walk_unguessed(&mut self, caller: Caller, pen: &mut Pen) -> Option<StackId> {
        self.begin(caller.sp());
        let at = Position::of_caller(caller);
        if let Some(id) = self.recent.find(at) {
            return Some(id);
        }
        self.walk_from(at, pen, |walker, pen| walker.interpret_caller(caller, pen))
    }

    /// The id of the stack that a signal has interrupted with these registers.
    pub(crate) fn walk_interrupted(
        &mut self,
        registers: &[u64; arch::REGISTERS],
        pen: &mut Pen,
    ) -> Option<StackId> {
        let at = Position::of_registers(registers);
        // On an alternate stack the handler has not shown that the thread's own can be read.
        if !self.memory.knows(at.sp) && !os::is_readable(at.sp) {
            return pen.process.tree.child(StackId::TRUNCATED, at.pc, pen);
        }
        self.begin(at.sp);
        self.walk_from(at, pen, |walker, pen| walker.interpret(*registers, None, pen))
    }

    #[inline(always)]
    fn walk_from(
        &mut self,
        mut at: Position,
        pen: &mut Pen,
        interpret: impl FnOnce(&mut Self, &mut Pen) -> Option<StackId>,
    ) -> Option<StackId> {
        self.fresh.clear();
        self.memory.begin_reading();
        let mut candidates = self.known.len();
        let mut descents = 0;
        let outside = loop {
            if let Some(met) = self.meet(at, &mut candidates) {
                break met;
            }
            let rule = Rule::at(at.pc, &mut self.aside, pen)?;
            let outer = self.step(at, rule).filter(|_| self.fresh.len() + 1 < MAX_FRAMES);
            if let Some(outer) = outer
                && outer.sp > at.sp
            {
                let is_reusable = !rule.is(Kind::Realigned) && !self.memory.has_strayed();
                push(&mut self.fresh, Fresh { at, rule, is_reusable })?;
                at = outer;
                continue;
            }
            cold_path();
            match outer {
                Some(outer) if outer.sp < at.sp && descents < MAX_DESCENTS => {
                    descents += 1;
                    push(&mut self.fresh, Fresh { at, rule, is_reusable: false })?;
                    at = outer;
                }
                _ if rule.is(Kind::Complex) => return interpret(self, pen),
                _ => {
                    // Only these two end every walk that comes here, whatever the stack holds.
                    let is_reusable = rule.is(Kind::Outermost) || rule.is(Kind::Unknown);
                    push(&mut self.fresh, Fresh { at, rule, is_reusable })?;
                    if rule.is(Kind::Unknown) {
                        managed::notice_generated(at, pen)?;
                    }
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

    /// The stack of the known frame at `at`, if all outside it still stands. Only the first
    /// `candidates` known frames can still be met; when one is, it is the last of them.
    #[inline(always)]
    fn meet(&self, at: Position, candidates: &mut usize) -> Option<StackId> {
        let index = usize::from(*self.hints.get(hint(at.sp))?);
        let frame = self.known.get(index)?;
        // One test for all, since the processor cannot foresee any of them.
        if !(frame.is_at(at) & (index < *candidates) & (index + self.fresh.len() < MAX_FRAMES)) {
            return None;
        }
        let Some(changed) = innermost_change(self.evidence.get(..frame.evidence.into())?) else {
            *candidates = index + 1;
            return Some(frame.id);
        };
        cold_path();
        *candidates = self.known.partition_point(|frame| usize::from(frame.evidence) <= changed);
        None
    }

    /// The caller of the frame at `at`, if `rule` leads to one.
    #[inline(always)]
    fn step(&mut self, at: Position, rule: Rule) -> Option<Position> {
        let (sp, mut fp) = if rule.is_usual() {
            let base = select_unpredictable(rule.is(Kind::FromSp), at.sp, at.fp);
            (base.wrapping_add(rule.distance()), at.fp)
        } else if rule.is(Kind::Realigned) {
            cold_path();
            (self.memory.read(at.fp.wrapping_sub(rule.distance()))?, self.memory.read(at.fp)?)
        } else {
            return None;
        };
        let pc = self.memory.read(sp.wrapping_sub(RETURN_SLOT))?;
        // With no slot it reads the return address again, which is cheaper than a wrong guess.
        let saved = self.memory.read(sp.wrapping_sub(rule.fp_slot().max(RETURN_SLOT)))?;
        fp = select_unpredictable(rule.fp_slot() != 0, saved, fp);
        (pc < ADDRESS_LIMIT).then_some(Position { sp, fp, pc: Pc(pc) })
    }

    /// Puts the fresh frames inside stack `id`, and remembers them inside the first `kept` known ones.
    #[inline(always)]
    fn intern(&mut self, mut id: StackId, kept: usize, pen: &mut Pen) -> Option<StackId> {
        let Self { known, evidence, fresh, hints, recent, children, .. } = self;
        known.truncate(kept);
        let mut outer = known.last().copied();
        evidence.truncate(outer.map_or(0, |outer| outer.evidence.into()));
        if hints.is_empty() {
            cold_path();
            reserve(hints, HINTS)?;
            hints.resize(HINTS, 0);
        }
        reserve(known, fresh.len())?;
        reserve(evidence, 2 * fresh.len())?;
        let (mut frames, mut words) = (known.len(), evidence.len());
        let (known_start, evidence_start) = (known.as_mut_ptr(), evidence.as_mut_ptr());
        let (mut remembers, first_new) = (true, pen.process.tree.next());
        for &Fresh { at, rule, is_reusable } in fresh.iter().rev() {
            if at.pc.0 != 0 {
                id = children.get(id, at.pc, pen)?;
            }
            remembers &= is_reusable;
            if !remembers {
                continue;
            }
            let mut needs_fp = rule.is(Kind::FromFp);
            if let Some(Known { at: outer, needs_fp: outer_needs_fp, .. }) = outer {
                let mut add = |below: u64, value: u64| {
                    let word = Evidence { address: outer.sp - below, value };
                    // SAFETY: there is room for two words for each fresh frame.
                    unsafe { evidence_start.add(words).write(word) };
                    words += 1;
                };
                add(RETURN_SLOT, outer.pc.0);
                match rule.fp_slot() {
                    _ if !outer_needs_fp => {}
                    0 => needs_fp = true,
                    slot => add(slot, outer.fp),
                }
            }
            let frame = Known { at, id, evidence: words as u16, needs_fp };
            // SAFETY: there is room for each fresh frame.
            unsafe { known_start.add(frames).write(frame) };
            *hints.get_mut(hint(at.sp))? = frames as u16;
            (frames, outer) = (frames + 1, Some(frame));
        }
        // SAFETY: so many have been written.
        unsafe {
            known.set_len(frames);
            evidence.set_len(words);
        }
        // Most stacks that are new never come again.
        if !recent.is_resting()
            && let Some(innermost) = known.last()
            && remembers
            && id.0 < first_new.0
        {
            recent.keep(innermost, evidence);
        }
        Some(id)
    }

    /// [`Tree::child`](super::Tree::child), which is faster for what the thread has met before.
    #[inline(always)]
    pub(super) fn child(&mut self, parent: StackId, pc: Pc, pen: &mut Pen) -> Option<StackId> {
        self.recent.child(parent, pc, || self.children.get(parent, pc, pen))
    }

    /// The size of the frame that `caller` calls from, without its return address, if a cached rule
    /// tells. The outer `None` means that memory or ring space ran out.
    pub(crate) fn frame_bytes(&mut self, caller: Caller, pen: &mut Pen) -> Option<Option<u64>> {
        self.walk(caller, pen)?;
        let at = Position::of_caller(caller);
        let rule = Rule::at(at.pc, &mut self.aside, pen)?;
        Some(self.step(at, rule).and_then(|outer| outer.sp.checked_sub(at.sp + RETURN_SLOT)))
    }

    /// The outermost frame that cached rules lead to from `at`, whose stack was just walked.
    pub(super) fn end_of(&mut self, mut at: Position, pen: &mut Pen) -> Option<Position> {
        loop {
            let rule = Rule::at(at.pc, &mut self.aside, pen)?;
            match self.step(at, rule) {
                Some(outer) if outer.sp > at.sp => at = outer,
                _ => return Some(at),
            }
        }
    }

    /// Goes outwards from `registers`, which a function took that has not returned, and gives those of
    /// the first frame that `is_outside`, asked with its callee's place and its own stack pointer.
    pub(crate) fn unwind(
        &mut self,
        registers: [u64; arch::REGISTERS],
        is_outside: impl Fn(u64, u64) -> bool,
        pen: &mut Pen,
    ) -> Option<[u64; arch::REGISTERS]> {
        self.aside.run(|| interpret::unwind(registers, is_outside, pen))
    }

    /// Gives `found` the address of the context of each signal that the thread is handling,
    /// innermost first.
    pub(crate) fn signal_frames(&mut self, found: impl FnMut(u64), pen: &mut Pen) {
        let registers = arch::registers();
        self.aside.run(|| interpret::signal_frames(registers, found, pen));
    }

    #[cold]
    #[inline(never)]
    fn interpret_caller(&mut self, caller: Caller, pen: &mut Pen) -> Option<StackId> {
        self.interpret(arch::registers(), Some(caller), pen)
    }

    /// Walks the whole stack again with the interpreter. Nothing of it is remembered. It is inlined,
    /// since the function that took the registers must not have returned.
    #[inline(always)]
    fn interpret(
        &mut self,
        registers: [u64; arch::REGISTERS],
        caller: Option<Caller>,
        pen: &mut Pen,
    ) -> Option<StackId> {
        let Self { interpreted: pcs, aside, memory, .. } = self;
        pcs.clear();
        aside.run(|| {
            let is_whole = interpret::walk(registers, caller, memory, pen, |pc| push(pcs, pc))?;
            let outside = if is_whole { StackId::ROOT } else { StackId::TRUNCATED };
            pcs.iter().try_rfold(outside, |id, &pc| pen.process.tree.child(id, pc, pen))
        })
    }
}
