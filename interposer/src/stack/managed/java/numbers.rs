//! HotSpot's packed integers (`compressedStream.hpp`, and since JDK 20 `unsigned5.hpp`).

pub(super) struct Numbers<I> {
    bytes: I,
    /// Since JDK 20 a number has no zero byte: each is one higher.
    bias: u8,
}

impl<I: Iterator<Item = u8>> Numbers<I> {
    pub(super) fn new(bytes: I, version: u32) -> Self {
        Self { bytes, bias: (version >= 20).into() }
    }

    pub(super) fn byte(&mut self) -> Option<u8> {
        self.bytes.next()
    }

    /// Up to five digits to the base of 64, the lowest first. A byte under 192 is the last.
    pub(super) fn unsigned(&mut self) -> Option<u32> {
        let mut sum = 0u32;
        for shift in [0, 6, 12, 18, 24] {
            let byte = self.byte()?;
            sum = sum.wrapping_add(u32::from(byte.checked_sub(self.bias)?) << shift);
            if byte < 192 {
                break;
            }
        }
        Some(sum)
    }

    /// Its lowest bit is the sign.
    pub(super) fn signed(&mut self) -> Option<i32> {
        self.unsigned().map(|folded| (folded >> 1) as i32 ^ -((folded & 1) as i32))
    }
}
