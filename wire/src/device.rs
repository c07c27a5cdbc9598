//! What the hooks of CUDA and HIP tell.

use crate::record::{Encoder, optional, stack_in};
use crate::{Address, Bytes, StackId};

const DEVICE: u8 = 54;

/// Whose functions a call goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// NVIDIA's runtime or driver.
    Cuda,
    /// AMD's runtime.
    Hip,
}

/// How memory was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
pub enum Sort {
    /// As with `cudaMalloc`.
    Plain,
    /// In padded rows.
    Pitched,
    /// The driver moves it between the host and devices.
    Managed,
    /// It is the host's, and a device can reach it.
    Pinned,
    /// In a stream's order, from a pool.
    Pooled,
    /// It has a handle, and gets an address only when it is mapped.
    Virtual,
}

/// What a call hands out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    /// Whose it is.
    pub vendor: Vendor,
    /// How it was asked for.
    pub sort: Sort,
    /// The device's index. For pinned memory, that of the device whose context has it.
    pub device: u32,
    /// Whether it lies in the host's memory.
    pub is_on_host: bool,
}

/// One event. The `address` of [`Sort::Virtual`] memory is its handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's line explains its fields")]
pub enum Device {
    /// Memory was handed out, in a `context` if that is not 0. During a pause it has no stack.
    Made { address: Address, bytes: Bytes, memory: Memory, context: u64, stack: Option<StackId> },
    /// The ring's thread is in a call that releases it unless it fails. `sort` is what the call is for.
    Releasing { address: Address, sort: Sort, stack: StackId },
    /// That call has returned.
    Released { address: Address, has_failed: bool },
    /// This range now shows the memory of `handle`, and keeps it alive.
    Mapped { address: Address, bytes: Bytes, handle: Address },
    /// No longer.
    Unmapped { address: Address, bytes: Bytes, stack: StackId },
    /// This handle takes one more release.
    Retained { handle: Address },
    /// A device is being reset, or else a context that is not 0 destroyed.
    Reset { device: u32, context: u64, stack: StackId },
}

fn sort_of(number: u64) -> Option<Sort> {
    use Sort::*;
    [Plain, Pitched, Managed, Pinned, Pooled, Virtual].into_iter().find(|&it| it as u64 == number)
}

impl Memory {
    fn word(self) -> u64 {
        let flags = u64::from(self.is_on_host) << 1 | u64::from(self.vendor == Vendor::Hip);
        u64::from(self.device) << 32 | flags << 8 | self.sort as u64
    }

    fn of(word: u64) -> Option<Self> {
        let vendor = if word >> 8 & 1 == 1 { Vendor::Hip } else { Vendor::Cuda };
        let (device, is_on_host) = ((word >> 32) as u32, word >> 9 & 1 == 1);
        Some(Self { vendor, sort: sort_of(word & 0xff)?, device, is_on_host })
    }
}

impl Device {
    pub(crate) fn encode(self, out: &mut impl Encoder) -> Option<()> {
        let (mut write, id) =
            (|fields: &[u64]| out.long(DEVICE, fields, &[]), |stack| optional(Some(stack)));
        match self {
            Self::Made { address, bytes, memory, context, stack } => {
                write(&[0, address.0, bytes.0, memory.word(), context, optional(stack)])
            }
            Self::Releasing { address, sort, stack } => {
                write(&[1, address.0, sort as u64, id(stack)])
            }
            Self::Released { address, has_failed } => write(&[2, address.0, has_failed.into()]),
            Self::Mapped { address, bytes, handle } => write(&[3, address.0, bytes.0, handle.0]),
            Self::Unmapped { address, bytes, stack } => write(&[4, address.0, bytes.0, id(stack)]),
            Self::Retained { handle } => write(&[5, handle.0]),
            Self::Reset { device, context, stack } => {
                write(&[6, device.into(), context, id(stack)])
            }
        }
    }

    pub(crate) fn decode(record: u8, fields: &[u64]) -> Option<Self> {
        let (&[event, first], rest) = fields.split_first_chunk().filter(|_| record == DEVICE)?;
        let address = Address(first);
        Some(match (event, rest) {
            (0, &[bytes, memory, context, id, ..]) => {
                let (bytes, memory) = (Bytes(bytes), Memory::of(memory)?);
                Self::Made { address, bytes, memory, context, stack: stack_in(id) }
            }
            (1, &[sort, id, ..]) => {
                Self::Releasing { address, sort: sort_of(sort)?, stack: stack_in(id)? }
            }
            (2, &[failed, ..]) => Self::Released { address, has_failed: failed != 0 },
            (3, &[bytes, handle, ..]) => {
                Self::Mapped { address, bytes: Bytes(bytes), handle: Address(handle) }
            }
            (4, &[bytes, id, ..]) => {
                Self::Unmapped { address, bytes: Bytes(bytes), stack: stack_in(id)? }
            }
            (5, _) => Self::Retained { handle: address },
            (6, &[context, id, ..]) => {
                Self::Reset { device: first.try_into().ok()?, context, stack: stack_in(id)? }
            }
            _ => return None,
        })
    }
}
