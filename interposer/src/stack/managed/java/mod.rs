//! HotSpot's frames: interpreted, compiled and inlined.

mod cleaners;
mod code;
mod frames;
mod guess;
mod jvm;
mod methods;
mod numbers;
mod peek;
mod tables;
mod threads;

use wire::StackId;

pub(super) use jvm::{notice_generated, notice_load, notice_unload};

use super::chain::Chain;
use super::sources::Text;
use crate::arch::{Caller, REGISTERS};
use crate::recorder::Pen;
use crate::stack::Walker as NativeWalker;
use crate::stack::evidence::Position;
use code::Kind;
use frames::Walk;
use jvm::Jvm;
use peek::Peek;
use threads::{Anchor, Thread};

#[derive(Default)]
pub(super) struct Walker {
    chain: Chain,
    text: Text,
    /// For the last places where Java code called out and something was released: the anchor's `sp`
    /// and `pc`, and whether that was a cleaner's doing. Most releases so need no walk.
    releases: [(u64, u64, bool); 16],
}

impl Walker {
    pub(super) fn forget(&mut self) {
        self.releases = Default::default();
    }

    /// The root, if the thread has no Java frames that can be walked.
    #[inline(always)]
    pub(super) fn walk(
        &mut self,
        caller: Caller,
        native: &mut NativeWalker,
        pen: &mut Pen,
    ) -> Option<StackId> {
        let Some((jvm, thread)) = current() else { return Some(StackId::ROOT) };
        let mut anchor = jvm.threads.anchor(thread);
        if anchor.sp == 0 && jvm.threads.is_in_java(thread) {
            anchor = critical_call(jvm, caller, native, pen).unwrap_or(anchor);
        }
        let outside = self.fill(jvm, thread, anchor, pen)?;
        if self.chain.len() == 0 { Some(StackId::ROOT) } else { self.chain.end(outside, pen) }
    }

    fn fill(&mut self, jvm: &Jvm, thread: Thread, from: Anchor, pen: &mut Pen) -> Option<StackId> {
        let stack = from.sp.wrapping_sub(8)..jvm.threads.stack_top(thread);
        Walk::new(jvm, stack, &mut self.chain, &mut self.text, pen).run(from)
    }

    /// The same for a thread that a signal has interrupted.
    pub(super) fn walk_interrupted(
        &mut self,
        registers: &[u64; REGISTERS],
        native: &mut NativeWalker,
        pen: &mut Pen,
    ) -> Option<StackId> {
        let Some((jvm, thread)) = current() else { return Some(StackId::ROOT) };
        let end = || native.end_of(Position::of_registers(registers), pen);
        let Some(guess) = guess::guess(jvm, thread, registers, end) else {
            return Some(StackId::ROOT);
        };
        let walk = Walk::new(jvm, guess.stack.clone(), &mut self.chain, &mut self.text, pen);
        let outside = walk.run_from_guess(&guess)?;
        if self.chain.len() == 0 { Some(StackId::ROOT) } else { self.chain.end(outside, pen) }
    }

    #[inline(always)]
    pub(super) fn is_cleaning(&mut self, pen: &mut Pen) -> Option<bool> {
        let Some((jvm, thread)) = current() else { return Some(false) };
        let anchor = jvm.threads.anchor(thread);
        let index = ((anchor.sp ^ anchor.pc).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 60) as usize;
        match *self.releases.get(index)? {
            _ if anchor.sp == 0 => Some(false),
            (sp, pc, is_cleaning) if (sp, pc) == (anchor.sp, anchor.pc) => Some(is_cleaning),
            _ => {
                self.fill(jvm, thread, anchor, pen)?;
                let is_cleaning =
                    self.chain.places().any(|it| cleaners::is_marked(pen.process, it));
                *self.releases.get_mut(index)? = (anchor.sp, anchor.pc, is_cleaning);
                Some(is_cleaning)
            }
        }
    }
}

#[inline(always)]
pub(super) fn is_running() -> bool {
    jvm::running().is_some()
}

#[inline(always)]
fn current() -> Option<(&'static Jvm, Thread)> {
    let jvm = jvm::running()?;
    Some((jvm, jvm.threads.current()?))
}

/// A foreign function that is linked as `critical` gets no anchor, but is called from a whole frame.
/// The JVM's own calls without an anchor come from the middle of anything.
#[cold]
#[inline(never)]
fn critical_call(
    jvm: &Jvm,
    caller: Caller,
    native: &mut NativeWalker,
    pen: &mut Pen,
) -> Option<Anchor> {
    let at = native.end_of(Position::of_caller(caller), pen)?;
    let kind = jvm.code.kind(&Peek::default(), jvm.code.blob_at(at.pc.0)?);
    matches!(kind, Kind::Downcall).then_some(Anchor { sp: at.sp, fp: at.fp, pc: at.pc.0 })
}
