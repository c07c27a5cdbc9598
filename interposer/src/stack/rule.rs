//! The unwind rules that compilers emit, each packed in 32 bits, and the cache that holds them.

use core::num::NonZeroU32;
use core::ops::Range;

use gimli::{CfaRule, Operation, RegisterRule, UnwindExpression};
use wire::Pc;

use super::aside::Aside;
use super::cfi::{Context, Row};
use super::map::PcMap;
use super::modules;
use crate::arch::{FP, RA, RETURN_SLOT, SP};
use crate::recorder::Pen;

/// How a frame finds its caller's stack pointer (the CFA).
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// At a distance above the stack pointer.
    FromSp,
    /// At a distance above the frame pointer.
    FromFp,
    /// GCC's realigned frame: stored at a distance below the frame pointer, which points at the
    /// caller's frame pointer.
    Realigned,
    /// There is no caller.
    Outermost,
    /// The tables do not say.
    Unknown,
    /// Only the interpreter can follow the rule.
    Complex,
}

/// A [`Kind`] in 3 bits, the frame pointer's slot in 8, and the distance in 21, both in words.
#[derive(Clone, Copy)]
pub(super) struct Rule(u32);

static CACHE: PcMap = PcMap::new();

impl Rule {
    const fn plain(kind: Kind) -> Self {
        Self(kind as u32)
    }

    fn pack(kind: Kind, distance: i64, fp_slot: i64) -> Option<Self> {
        let words = |bytes: i64, bits: u32| {
            u32::try_from(bytes / 8).ok().filter(|words| bytes % 8 == 0 && words >> bits == 0)
        };
        Some(Self(kind as u32 | words(fp_slot, 8)? << 3 | words(distance, 21)? << 11))
    }

    #[inline(always)]
    pub(super) fn is(self, kind: Kind) -> bool {
        self.0 & 7 == kind as u32
    }

    /// Whether it is [`Kind::FromSp`] or [`Kind::FromFp`].
    #[inline(always)]
    pub(super) fn is_usual(self) -> bool {
        self.0 & 6 == 0
    }

    #[inline(always)]
    pub(super) fn distance(self) -> u64 {
        u64::from(self.0 >> 11) * 8
    }

    /// How far below the CFA the caller's frame pointer was saved; 0 if it is still in its register.
    #[inline(always)]
    pub(super) fn fp_slot(self) -> u64 {
        u64::from(self.0 >> 3 & 0xff) * 8
    }

    /// The rule at `pc`. Once this returns, the module that holds `pc` is published.
    #[inline(always)]
    pub(super) fn at(pc: Pc, aside: &mut Aside, pen: &mut Pen) -> Option<Self> {
        match CACHE.get(pc, 0) {
            Some(rule) => Some(Self(rule.get())),
            None => Self::learn(pc, aside, pen),
        }
    }

    #[cold]
    #[inline(never)]
    fn learn(pc: Pc, aside: &mut Aside, pen: &mut Pen) -> Option<Self> {
        // By convention a return address of 0 ends a stack.
        if pc.0 == 0 {
            return Some(Self::plain(Kind::Outermost));
        }
        // JIT code is not cached: a library may take its place without notice.
        let unknown = Self::plain(Kind::Unknown);
        if !modules::may_hold(pc.instruction()) {
            return Some(unknown);
        }
        aside.run(|| {
            let Some(module) = modules::find(pc.instruction(), pen)? else { return Some(unknown) };
            let mut context = Context::new_in();
            let row = module.tables.and_then(|tables| tables.row(pc.instruction(), &mut context));
            let rule = match row {
                // A rule of 0 would have the caller's frame start where this one does.
                Some(row) => {
                    Self::of(&row).filter(|it| it.0 != 0).unwrap_or(Self::plain(Kind::Complex))
                }
                None if module.starts_stacks() => Self::plain(Kind::Outermost),
                None => unknown,
            };
            CACHE.insert(pc, 0, NonZeroU32::new(rule.0)?);
            Some(rule)
        })
    }

    fn of(row: &Row) -> Option<Self> {
        let return_address = row.rules.register(RA)?;
        if return_address == RegisterRule::Undefined {
            return Some(Self::plain(Kind::Outermost));
        }
        let is_usual = return_address == RegisterRule::Offset(-(RETURN_SLOT as i64));
        if !is_usual || row.is_signal || row.rules.register(SP).is_some() {
            return None;
        }
        match (row.rules.cfa(), row.rules.register(FP)) {
            (&CfaRule::RegisterAndOffset { register, offset }, fp) => {
                let kind = [(SP, Kind::FromSp), (FP, Kind::FromFp)]
                    .into_iter()
                    .find(|base| base.0 == register)?
                    .1;
                match fp {
                    None | Some(RegisterRule::SameValue) => Self::pack(kind, offset, 0),
                    Some(RegisterRule::Offset(slot @ ..0)) => {
                        Self::pack(kind, offset, slot.checked_neg()?)
                    }
                    _ => None,
                }
            }
            (CfaRule::Expression(cfa), Some(RegisterRule::Expression(fp))) => {
                let distance = offset_from_fp(row, cfa, true)?.checked_neg()?;
                Self::pack(Kind::Realigned, distance, 0)
                    .filter(|_| offset_from_fp(row, &fp, false) == Some(0))
            }
            _ => None,
        }
    }
}

/// The offset of an expression that only adds one to the frame pointer, and loads from there or not.
fn offset_from_fp(row: &Row, expression: &UnwindExpression<usize>, loads: bool) -> Option<i64> {
    let mut operations = expression.get(&row.section).ok()?.operations(row.encoding);
    let Operation::RegisterOffset { register: FP, offset, .. } = operations.next().ok()?? else {
        return None;
    };
    if loads && !matches!(operations.next(), Ok(Some(Operation::Deref { size: 8, .. }))) {
        return None;
    }
    matches!(operations.next(), Ok(None)).then_some(offset)
}

pub(super) fn forget(code: &Range<u64>) {
    CACHE.remove(code);
}
