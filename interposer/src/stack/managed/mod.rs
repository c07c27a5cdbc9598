//! The frames of managed runtimes. Each runtime's own structures are read where they lie, so a walk
//! takes none of its locks and needs no help from it.

mod chain;
mod java;
mod python;
mod sources;

use core::ops::Range;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};

use wire::{Language, Pc, StackId};

pub(crate) use python::is_finalizing;
pub(crate) use sources::Sources;

use super::Walker;
use super::evidence::Position;
use super::modules::Module;
use super::tree::Marks;
use crate::arch::{Caller, REGISTERS};
use crate::recorder::Pen;

/// Whether a runtime has ever been loaded. Any other process pays for this test alone.
static IS_PRESENT: AtomicBool = AtomicBool::new(false);
/// The same, unless the user wants no frames of theirs.
static IS_WOVEN: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(crate) fn is_present() -> bool {
    IS_PRESENT.load(Acquire)
}

#[inline(always)]
pub(crate) fn is_woven() -> bool {
    IS_WOVEN.load(Acquire)
}

/// Looks for a runtime in a module that is new to a channel. Its code may not have run yet, nor its
/// relocations been applied. As dripline's own work.
pub(super) fn notice_load(module: &Module, pen: &mut Pen) -> Option<()> {
    if java::notice_load(module, pen)? | python::notice_load(module, pen)? {
        IS_WOVEN.store(crate::settings::get()?.walks_managed, Release);
        IS_PRESENT.store(true, Release);
    }
    Some(())
}

/// Notes that the module whose code this was is gone.
pub(super) fn notice_unload(code: &Range<u64>) {
    java::notice_unload(code);
    python::notice_unload(code);
}

/// What a frame at `pc` says of the stacks that it is in.
pub(super) fn marks_of(pc: Pc) -> Marks {
    if python::holds(pc.instruction()) { Marks::PYTHON } else { Marks::NONE }
}

/// Notes that a native walk has come to code that no module holds.
#[inline(always)]
pub(super) fn notice_generated(at: Position, pen: &mut Pen) -> Option<()> {
    if is_present() { java::notice_generated(at.pc, at.sp, pen) } else { Some(()) }
}

/// Whether an instruction is Python's, so that the Python frames lie inside those outside it.
pub(super) fn is_interpreter(instruction: u64) -> bool {
    python::holds(instruction)
}

#[inline(always)]
fn join(
    native: StackId,
    java: StackId,
    python: StackId,
    walker: &mut Walker,
    pen: &mut Pen,
) -> Option<StackId> {
    let mut with = |stack, language, managed| match managed {
        StackId::ROOT => Some(stack),
        _ => walker.child(stack, Pc::weave(language, managed), pen),
    };
    let with_java = with(native, Language::Java, java)?;
    with(with_java, Language::Python, python)
}

/// What one thread remembers of its managed stacks.
#[derive(Default)]
pub(crate) struct Managed {
    java: java::Walker,
    python: python::Walker,
}

impl Managed {
    /// Another thread takes it over.
    pub(crate) fn forget(&mut self) {
        self.java.forget();
        self.python.forget();
    }

    /// The `native` stack of `caller`, with the managed frames that its thread is in.
    #[inline(never)]
    pub(crate) fn weave(
        &mut self,
        native: StackId,
        caller: Caller,
        walker: &mut Walker,
        pen: &mut Pen,
    ) -> Option<StackId> {
        let java = self.java.walk(caller, walker, pen)?;
        let python = self.python.walk((native, caller.return_address()), pen)?;
        join(native, java, python, walker, pen)
    }

    /// The same for a thread that a signal has interrupted, perhaps while a frame was half built.
    pub(crate) fn weave_interrupted(
        &mut self,
        native: StackId,
        registers: &[u64; REGISTERS],
        walker: &mut Walker,
        pen: &mut Pen,
    ) -> Option<StackId> {
        let java = self.java.walk_interrupted(registers, walker, pen)?;
        self.python.distrust();
        let python =
            self.python.walk((native, Position::of_registers(registers).pc.address()), pen)?;
        join(native, java, python, walker, pen)
    }

    /// To be called before a release, unless [`Self::is_cleaning`] is.
    pub(crate) fn notice_release(&mut self, caller: Caller, pen: &mut Pen) -> Option<()> {
        self.python.notice_release(caller, pen)
    }

    /// False if [`Self::is_cleaning`] would say no, and do nothing.
    #[inline(always)]
    pub(crate) fn heeds_release(&self, caller: Caller) -> bool {
        (java::is_running() && is_woven()) || self.python.heeds_release(caller)
    }

    /// Whether the thread is one that releases what dead objects have left behind.
    #[inline(never)]
    pub(crate) fn is_cleaning(&mut self, caller: Caller, pen: &mut Pen) -> Option<bool> {
        self.python.notice_release(caller, pen)?;
        if is_woven() { self.java.is_cleaning(pen) } else { Some(false) }
    }
}
