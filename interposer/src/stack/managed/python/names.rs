//! The sources of the places that one thread has been at lately.
//!
//! A program may compile code without end, so this is a cache of a fixed size.

use core::ptr::NonNull;

use wire::{Language, Pc};

use super::frames::Frame;
use super::interpreter::Interpreter;
use super::{code, deaths};
use crate::os;
use crate::recorder::Pen;
use crate::stack::managed::sources::Text;

const SLOTS: usize = 2048;

struct Slot {
    /// The code object, the instruction, and the object's generation beside the frame's flags.
    key: [u64; 3],
    /// 0 for a frame that is left out.
    source: u64,
}

#[derive(Default)]
pub(super) struct Names {
    slots: Option<NonNull<[Slot; SLOTS]>>,
    entry: Option<Pc>,
    text: Text,
}

impl Drop for Names {
    fn drop(&mut self) {
        let bytes = size_of::<[Slot; SLOTS]>();
        // SAFETY: they were mapped with this size, for this cache alone.
        self.slots.inspect(|slots| unsafe { os::unmap(slots.as_ptr().cast(), bytes) });
    }
}

impl Names {
    /// The source with no names.
    #[inline(always)]
    pub(super) fn entry(&mut self, pen: &mut Pen) -> Option<Pc> {
        if self.entry.is_none() {
            self.text.clear();
            self.text.add([], [], 0)?;
            self.entry = pen.process.sources.define(None, Language::Python, &self.text, pen);
        }
        self.entry
    }

    /// The inner `None` is for a frame that Python's own tracebacks leave out.
    #[inline(always)]
    pub(super) fn of(
        &mut self,
        frame: &Frame,
        python: &Interpreter,
        pen: &mut Pen,
    ) -> Option<Option<Pc>> {
        // From 3.14 on, the low bits say how the reference is counted.
        let code = frame.code & !7;
        let key = [code, frame.at, u64::from(deaths::generation(code)) << 16 | frame.flags as u64];
        if self.slots.is_none() {
            self.slots = os::map(size_of::<[Slot; SLOTS]>()).map(NonNull::cast);
        }
        let hash = (code << 20 ^ frame.at).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        // SAFETY: the slots were mapped for this cache alone, and zero is a valid slot.
        let slot =
            unsafe { self.slots?.as_mut() }.get_mut((hash >> (64 - SLOTS.ilog2())) as usize)?;
        if slot.key != key {
            *slot = Slot { source: self.define(code, frame, python, pen)?, key };
        }
        Some((slot.source != 0).then_some(Pc(slot.source)))
    }

    #[cold]
    #[inline(never)]
    fn define(
        &mut self,
        code: u64,
        frame: &Frame,
        python: &Interpreter,
        pen: &mut Pen,
    ) -> Option<u64> {
        let Some(place) = code::Place::of(code, frame, python) else { return Some(0) };
        deaths::watch(python);
        self.text.clear();
        self.text.add(place.function.utf8(), place.file.utf8(), place.line)?;
        Some(pen.process.sources.define(None, Language::Python, &self.text, pen)?.0)
    }
}
