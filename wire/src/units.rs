//! The quantities that travel on the wire, as distinct types.

/// An address in the host, or the handle of a declared resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Address(pub u64);

/// A size in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Bytes(pub u64);

impl Bytes {
    /// Reads a size such as `4096`, `64M` or `1.5GiB`. K, M, G and T are powers of 1,024.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (number, unit) =
            text.split_at_checked(text.find(char::is_alphabetic).unwrap_or(text.len()))?;
        let (&prefix, rest) = unit.as_bytes().split_first().unwrap_or((&b'B', b""));
        let power = b"BKMGT".iter().position(|known| known.eq_ignore_ascii_case(&prefix))?;
        let is_unit = |known: &&[u8]| power != 0 && known.eq_ignore_ascii_case(rest);
        if !rest.is_empty() && ![&b"B"[..], b"iB"].iter().any(is_unit) {
            return None;
        }
        let (whole, fraction) =
            number.trim_end().split_once('.').unwrap_or((number.trim_end(), "0"));
        let scaled = |digits: &str| digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power));
        let part = scaled(fraction)? / 10u64.checked_pow(fraction.len().try_into().ok()?)?;
        scaled(whole)?.checked_add(part).map(Self)
    }
}

// Sizes come from the host or from a file, so sums saturate.
impl core::ops::AddAssign for Bytes {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}

impl core::ops::SubAssign for Bytes {
    #[inline]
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
    const UNLISTED: u32 = 1 << 31;

    /// The form that says that a resource was made while tracking was paused.
    #[inline(always)]
    pub fn unlisted(self) -> Self {
        Self(self.0 | Self::UNLISTED)
    }

    /// The plain id, if this is that form.
    pub fn as_unlisted(self) -> Option<Self> {
        (self.0 & Self::UNLISTED != 0).then_some(Self(self.0 & !Self::UNLISTED))
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        let sizes =
            [("4096", 4096), ("7B", 7), ("64k", 65_536), ("2 MB", 2 << 20), (" 1.5GiB\r", 3 << 29)];
        sizes.iter().for_each(|&(text, bytes)| assert_eq!(Bytes::parse(text), Some(Bytes(bytes))));
        for text in ["", "M", "-1", "1X", "1Bb", "1.2.3", "1Mé", "99999999999T"] {
            assert_eq!(Bytes::parse(text), None, "{text}");
        }
    }
}
