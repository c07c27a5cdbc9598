//! CPython's frames, from the calling thread's own state. The GIL is never taken, nor needed: only
//! a thread itself changes its frames, and they keep their code objects alive.
//!
//! After the outermost frame of each call of the interpreter's loop comes a source with no names.
//! That tells the collector where among the native frames each belongs.

mod code;
mod deaths;
mod interpreter;
mod layout;
mod lines;
mod names;
mod peek;
mod readers;

use wire::{Pc, Record, StackId};

pub(super) use interpreter::{holds, notice_load, notice_unload};

use crate::arch::Caller;
use crate::private::push;
use crate::recorder::Pen;
use crate::stack::tree::Marks;
use crate::stack::{MAX_FRAMES, modules};
use interpreter::Interpreter;
use layout::Layout;
use names::Names;
use readers::Reader;

/// What decides how one of the interpreter's frames reads.
#[derive(Clone, Copy, PartialEq)]
struct Frame {
    address: u64,
    code: u64,
    /// An instruction's address, or before 3.11 its index.
    at: u64,
    flags: u16,
}

#[derive(Default)]
pub(super) struct Walker {
    /// From the innermost frame outwards.
    fresh: Vec<Frame>,
    /// The last walk's from the outermost inwards, each with the stack from it outwards.
    known: Vec<(Frame, StackId)>,
    /// What lay outside those, and how many code objects had died by then.
    basis: Option<(StackId, u64)>,
    names: Names,
    reader: Reader,
    /// Whether the thread had a state when it was last asked.
    has_state: bool,
}

impl Walker {
    pub(super) fn forget(&mut self) {
        self.has_state = false;
    }

    /// The Python frames of the thread, whose native stack is `native`.
    #[inline(always)]
    pub(super) fn walk(&mut self, native: StackId, pen: &mut Pen) -> Option<StackId> {
        let Some(python) = interpreter::current() else { return Some(StackId::ROOT) };
        // Nothing of the interpreter is touched unless the thread is in it, since it may be unloaded.
        let marks = pen.process.tree.marks(native);
        if !(marks.has(Marks::PYTHON) || marks.has(Marks::TRUNCATED) && self.has_state) {
            return Some(StackId::ROOT);
        }
        self.reader.begin(pen.process)?;
        let stack = self.walk_state(python, pen);
        self.reader.end();
        stack
    }

    /// To be called before each release.
    #[inline(always)]
    pub(super) fn notice_release(&mut self, caller: Caller, pen: &mut Pen) -> Option<()> {
        let Some(python) = interpreter::current() else { return Some(()) };
        // An extension's release may be the first of finalization. After that, and in the loader,
        // the interpreter may be gone.
        let is_loaded = python.holds(caller.return_address())
            || self.has_state && !python.has_ended() && !modules::is_loader(caller);
        if is_loaded {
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
        let is_whole = self.list(innermost, python.layout)?;
        self.intern(if is_whole { StackId::ROOT } else { StackId::TRUNCATED }, python, pen)
    }

    /// Returns whether it came to the outermost frame.
    #[inline(always)]
    fn list(&mut self, mut address: u64, layout: &Layout) -> Option<bool> {
        let fields = layout.frame;
        self.fresh.clear();
        while address != 0 {
            let frame = peek::Struct::at(address, fields.bytes);
            let Some(frame) = frame.filter(|_| self.fresh.len() < MAX_FRAMES) else {
                return Some(false);
            };
            // SAFETY: `bytes` covers each of the fields.
            let (code, at, flags, previous) = unsafe {
                let word = |offset| frame.get::<u64>(offset);
                (word(fields.code), word(fields.at), frame.get(fields.flags), word(fields.previous))
            };
            let (at, flags) = (at & fields.at_mask, fields.flags_mask & u16::from_le_bytes(flags));
            push(&mut self.fresh, Frame { address, code, at, flags })?;
            address = previous;
        }
        Some(true)
    }

    /// Only the frames that differ from the last walk's are looked up.
    #[inline(always)]
    fn intern(&mut self, outside: StackId, python: &Interpreter, pen: &mut Pen) -> Option<StackId> {
        let basis = Some((outside, deaths::count()));
        if self.basis != basis {
            self.basis = basis;
            self.known.clear();
        }
        let pairs = self.fresh.iter().rev().zip(&self.known);
        let same = pairs.take_while(|(fresh, (known, _))| *fresh == known).count();
        self.known.truncate(same);
        let mut id = self.known.last().map_or(outside, |&(_, id)| id);
        let inside = |id, pc: Pc, pen: &mut Pen| pen.process.tree.child(id, pc, pen);
        for frame in self.fresh.iter().rev().skip(same) {
            let role = python.layout.role(frame.flags);
            if role.is_entry {
                id = inside(id, self.names.entry(pen)?, pen)?;
            }
            if role.has_code
                && let Some(source) = self.names.of(frame, python, pen)?
            {
                id = inside(id, source, pen)?;
            }
            push(&mut self.known, (*frame, id))?;
        }
        Some(id)
    }
}
