//! Numbers in a few bytes each: zigzag-coded, as LEB128.

use unsigned_varint::{decode, encode};

/// The bit that says that another byte follows, in each byte of a word.
const MORE: u64 = 0x8080_8080_8080_8080;

#[inline(always)]
fn code(number: i64) -> u64 {
    (number << 1 ^ number >> 63) as u64
}

#[inline(always)]
fn uncode(coded: u64) -> i64 {
    (coded >> 1 ^ (coded & 1).wrapping_neg()) as i64
}

#[inline(always)]
pub(super) fn put(packed: &mut Vec<u8>, number: i64) {
    match code(number) {
        small @ ..0x80 => packed.push(small as u8),
        two @ ..0x4000 => packed.extend_from_slice(&[two as u8 | 0x80, (two >> 7) as u8]),
        large => packed.extend(encode::u64(large, &mut encode::u64_buffer())),
    }
}

/// `None` where the packing is broken.
#[inline(always)]
pub(super) fn take(rest: &mut &[u8]) -> Option<i64> {
    let coded;
    (coded, *rest) = match **rest {
        [small @ ..0x80, ref after @ ..] => (small.into(), after),
        [low, high @ 1..0x80, ref after @ ..] => {
            (u64::from(low & 0x7f) | u64::from(high) << 7, after)
        }
        _ => decode::u64(rest).ok()?,
    };
    Some(uncode(coded))
}

/// Puts fewer than eight, with one test where each takes a byte.
#[inline(always)]
pub(super) fn put_all<const N: usize>(packed: &mut Vec<u8>, numbers: [i64; N]) {
    let (mut word, mut bits) = (0, 0);
    for (index, &number) in numbers.iter().enumerate() {
        (word, bits) = (word | code(number) << (8 * index), bits | code(number));
    }
    if bits < 0x80 {
        let length = packed.len() + N;
        packed.extend_from_slice(&word.to_le_bytes());
        packed.truncate(length);
    } else {
        for number in numbers {
            put(packed, number);
        }
    }
}

/// Takes them in the same way.
#[inline(always)]
pub(super) fn take_all<const N: usize>(rest: &mut &[u8]) -> Option<[i64; N]> {
    let mut numbers = [0; N];
    match rest.first_chunk() {
        Some(&bytes) if u64::from_le_bytes(bytes) & MORE >> (64 - 8 * N) == 0 => {
            for index in 0..N {
                numbers[index] = uncode(bytes[index].into());
            }
            *rest = &rest[N..];
        }
        _ => {
            for number in &mut numbers {
                *number = take(rest)?;
            }
        }
    }
    Some(numbers)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn numbers_of_any_size_are_packed_as_the_library_would_and_come_back(
            rows in prop::collection::vec((any::<[i64; 7]>(), prop_oneof![0..64u32, 48..64u32]), 0..20),
        ) {
            let rows = Vec::from_iter(rows.into_iter().map(|(row, shift)| row.map(|it| it >> shift)));
            let (mut packed, mut plain) = (Vec::new(), Vec::new());
            rows.iter().for_each(|&row| put_all(&mut packed, row));
            for &number in rows.as_flattened() {
                plain.extend_from_slice(encode::u64(code(number), &mut encode::u64_buffer()));
            }
            prop_assert_eq!(&packed, &plain);
            let mut rest = packed.as_slice();
            prop_assert_eq!(Vec::from_iter(std::iter::from_fn(|| take_all(&mut rest))), rows);
        }
    }
}
