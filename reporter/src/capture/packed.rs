//! Numbers in a few bytes each: zigzag-coded, as LEB128.

use unsigned_varint::{decode, encode};

#[inline]
pub(super) fn put(packed: &mut Vec<u8>, number: i64) {
    match (number << 1 ^ number >> 63) as u64 {
        small @ ..0x80 => packed.push(small as u8),
        large => packed.extend(encode::u64(large, &mut encode::u64_buffer())),
    }
}

/// `None` where the packing is broken.
#[inline]
pub(super) fn take(rest: &mut &[u8]) -> Option<i64> {
    let coded;
    (coded, *rest) = decode::u64(rest).ok()?;
    Some((coded >> 1 ^ (coded & 1).wrapping_neg()) as i64)
}
