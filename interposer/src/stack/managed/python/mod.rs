//! CPython's frames, from the calling thread's own state. The GIL is never taken, nor needed: only
//! a thread itself changes its frames, and they keep their code objects alive.
//!
//! After the outermost frame of each call of the interpreter's loop comes a source with no names.
//! That tells the collector where among the native frames each belongs.

mod code;
mod deaths;
mod frames;
mod interpreter;
mod layout;
mod lines;
mod names;
mod peek;
mod readers;

use wire::{Record, StackId};

pub(super) use interpreter::{holds, notice_load, notice_unload};

use crate::arch::Caller;
use crate::recorder::Pen;
use crate::stack::modules;
use crate::stack::tree::Marks;
use frames::Frames;
use interpreter::Interpreter;
use readers::Reader;

/// Whether `caller` is an interpreter that is ending, whose releases [`Walker::notice_release`] must see.
#[inline(always)]
pub(crate) fn is_finalizing(caller: Caller) -> bool {
    interpreter::current()
        .is_some_and(|it| it.holds(caller.return_address()) && it.finalizer() != 0)
}

#[derive(Default)]
pub(super) struct Walker {
    frames: Frames,
    reader: Reader,
    /// Whether the thread had a state when it was last asked.
    has_state: bool,
}

impl Walker {
    pub(super) fn forget(&mut self) {
        self.has_state = false;
    }

    /// Has the next walk take nothing on trust. The interpreter may be about to replace a pointer to a
    /// frame that it has unmapped, or that it has yet to fill.
    pub(super) fn distrust(&mut self) {
        peek::forget();
        self.frames.forget();
    }

    /// The Python frames of the thread, whose native stack is `native`, with its innermost frame `at`.
    #[inline(always)]
    pub(super) fn walk(&mut self, (native, at): (StackId, u64), pen: &mut Pen) -> Option<StackId> {
        let Some(python) = interpreter::current() else { return Some(StackId::ROOT) };
        // Nothing of the interpreter is touched unless the thread is in it, since it may be unloaded.
        let is_in_it = python.holds(at) || {
            let marks = pen.process.tree.marks(native);
            marks.has(Marks::PYTHON) || marks.has(Marks::TRUNCATED) && self.has_state
        };
        if !is_in_it {
            return Some(StackId::ROOT);
        }
        self.reader.begin(pen.process)?;
        let stack = self.walk_state(python, pen);
        self.reader.end();
        stack
    }

    /// Whether the interpreter may be read at a release. An extension's may be the first of
    /// finalization. After that, and in the loader, the interpreter may be gone.
    #[inline(always)]
    fn is_loaded(&self, python: &Interpreter, caller: Caller) -> bool {
        python.holds(caller.return_address())
            || self.has_state && !python.has_ended() && !modules::is_loader(caller)
    }

    /// False if [`Self::notice_release`] would do nothing.
    #[inline(always)]
    pub(super) fn heeds_release(&self, caller: Caller) -> bool {
        let Some(python) = interpreter::current() else { return false };
        self.is_loaded(python, caller) && {
            let is_finalizing = python.finalizer() != 0;
            is_finalizing != python.has_ended() || is_finalizing != self.reader.has_waited
        }
    }

    /// To be called before each release.
    #[inline(always)]
    pub(super) fn notice_release(&mut self, caller: Caller, pen: &mut Pen) -> Option<()> {
        let Some(python) = interpreter::current() else { return Some(()) };
        if self.is_loaded(python, caller) {
            let is_finalizing = python.finalizer() != 0;
            self.reader.outwait_others(is_finalizing, pen.process);
            if python.begins_to_end(is_finalizing) {
                pen.write(Record::Snapshot { name: wire::PYTHON_SHUTDOWN.as_bytes() })?;
            }
        }
        Some(())
    }

    #[inline(always)]
    fn walk_state(&mut self, python: &Interpreter, pen: &mut Pen) -> Option<StackId> {
        let state = python.thread_state();
        self.has_state = state != 0;
        let Some(innermost) = python.innermost_frame(state) else { return Some(StackId::ROOT) };
        self.frames.stack(innermost, python, pen)
    }
}
