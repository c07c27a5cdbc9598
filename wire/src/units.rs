//! The quantities that travel on the wire, as distinct types.

/// An address in the host, or the handle of a declared resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

/// A size in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Bytes(pub u64);

// Sizes come from the host or from a file, so sums saturate.
impl core::ops::AddAssign for Bytes {
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}

impl core::ops::SubAssign for Bytes {
    fn sub_assign(&mut self, other: Self) {
        self.0 = self.0.saturating_sub(other.0);
    }
}

/// A reading of the session's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticks(pub u64);

/// The number of a ring within its channel, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RingId(pub u32);

/// A node in one address space's prefix tree of stacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackId(pub u32);

impl StackId {
    /// The empty stack: the parent of every outermost frame.
    pub const ROOT: Self = Self(0);
    /// The parent of the last frame that a failed walk reached.
    pub const TRUNCATED: Self = Self(1);
    /// The first id that a [`Record::Frame`](crate::Record::Frame) defines.
    pub const FIRST: Self = Self(2);
}

/// A frame's place in the code: a return address, or an instruction that a signal interrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pc(pub u64);

impl Pc {
    const EXACT: u64 = 1 << 63;

    /// The place of an instruction itself, rather than of a return from a call before it.
    pub const fn exact(address: u64) -> Self {
        Self(address | Self::EXACT)
    }

    /// The address as it stood on the stack.
    pub const fn address(self) -> u64 {
        self.0 & !Self::EXACT
    }

    /// An address inside the instruction that was running. A return address lies past its call,
    /// perhaps in the next line or function.
    pub const fn instruction(self) -> u64 {
        if self.0 & Self::EXACT == 0 { self.0.wrapping_sub(1) } else { self.address() }
    }
}
