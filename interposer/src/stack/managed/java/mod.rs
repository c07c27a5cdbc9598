//! HotSpot's frames.

use core::ops::Range;

use wire::StackId;

use crate::arch::Caller;
use crate::recorder::Pen;
use crate::stack::modules::Module;

pub(super) fn notice_load(_: &Module, _: &mut Pen) -> Option<bool> {
    Some(false)
}

pub(super) fn notice_unload(_: &Range<u64>) {}

#[derive(Default)]
pub(super) struct Walker {}

impl Walker {
    pub(super) fn forget(&mut self) {}

    pub(super) fn walk(&mut self, _: Caller, _: &mut Pen) -> Option<StackId> {
        Some(StackId::ROOT)
    }

    pub(super) fn is_cleaning(&mut self, _: Caller, _: &mut Pen) -> Option<bool> {
        Some(false)
    }
}
