//! What a process tells for the sake of findings, beside the births and deaths that they come from.

use crate::record::{Encoder, optional, stack_in};
use crate::{Address, Bytes, Pc, StackId};

const SIGN: u8 = 53;

/// No buffer that a program means to have is larger.
pub const ABSURD_BYTES: u64 = 1_000_000_000_000;
/// The release of a heap block of this size comes with its stack, as a rule. glibc gives such a
/// block back to the kernel, so a later use of it faults.
pub const LARGE_BYTES: u64 = 128 << 10;

/// One event of that sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's line explains its fields")]
pub enum Sign<'a> {
    /// The process tells of every [`Sign::Foreign`] block, and has these [`limits`](crate::limits).
    Watching { limits: &'a [u8] },
    /// A heap block that no other record tells of `is_made`. Or else the ring's next release is
    /// made inside another, and is no finding.
    Foreign { address: Address, is_made: bool },
    /// The instruction at `pc`, which is a frame of `stack`, has faulted, and the process ends. The processor does not name
    /// an `address` that cannot be one.
    Fault { signal: u8, address: Option<Address>, pc: Pc, stack: StackId },
    /// The process is dying inside the release of this heap block, which the frame at `pc` has called.
    Releasing { address: Address, pc: Pc, stack: StackId },
    /// A call for so many bytes was made to fail, for the sake of the limit with this index.
    Refused { limit: u8, bytes: Bytes, stack: StackId },
    /// A buffer, or else a device's memory, is asked for with more than [`ABSURD_BYTES`].
    AbsurdSize { bytes: Bytes, is_device: bool, stack: StackId },
    /// A buffer is asked for with a dtype that its library does not have.
    UnknownDtype { number: u32, stack: StackId },
}

impl<'a> Sign<'a> {
    pub(crate) fn encode(self, out: &mut impl Encoder) -> Option<()> {
        let id = |stack| optional(Some(stack));
        match self {
            Self::Watching { limits } => out.long(SIGN, &[0], limits),
            Self::Foreign { address, is_made } => {
                out.long(SIGN, &[1, address.0, is_made.into()], &[])
            }
            Self::Fault { signal, address, pc, stack } => {
                let flags = address.is_some().into();
                let address = address.unwrap_or_default().0;
                out.long(SIGN, &[2, signal.into(), address, pc.0, id(stack), flags], &[])
            }
            Self::Releasing { address, pc, stack } => {
                out.long(SIGN, &[3, address.0, pc.0, id(stack)], &[])
            }
            Self::Refused { limit, bytes, stack } => {
                out.long(SIGN, &[4, limit.into(), bytes.0, id(stack)], &[])
            }
            Self::AbsurdSize { bytes, is_device, stack } => {
                out.long(SIGN, &[5, bytes.0, is_device.into(), id(stack)], &[])
            }
            Self::UnknownDtype { number, stack } => {
                out.long(SIGN, &[6, number.into(), id(stack)], &[])
            }
        }
    }

    pub(crate) fn decode(record: u8, fields: &[u64], tail: &'a [u8]) -> Option<Self> {
        Some(match *Some(fields).filter(|_| record == SIGN)? {
            [0, ..] => Self::Watching { limits: tail },
            [1, address, is_made, ..] => {
                Self::Foreign { address: Address(address), is_made: is_made != 0 }
            }
            [2, signal, address, pc, id, flags, ..] => Self::Fault {
                signal: signal.try_into().ok()?,
                address: (flags & 1 == 1).then_some(Address(address)),
                pc: Pc(pc),
                stack: stack_in(id)?,
            },
            [3, address, pc, id, ..] => {
                Self::Releasing { address: Address(address), pc: Pc(pc), stack: stack_in(id)? }
            }
            [4, limit, bytes, id, ..] => {
                let limit = limit.try_into().ok()?;
                Self::Refused { limit, bytes: Bytes(bytes), stack: stack_in(id)? }
            }
            [5, bytes, is_device, id, ..] => Self::AbsurdSize {
                bytes: Bytes(bytes),
                is_device: is_device != 0,
                stack: stack_in(id)?,
            },
            [6, number, id, ..] => {
                Self::UnknownDtype { number: number.try_into().ok()?, stack: stack_in(id)? }
            }
            _ => return None,
        })
    }
}
