//! The line of an instruction, from the three forms that a code object's table of lines has had.

/// Each pair of bytes is a step in the offset, and the step in the line that holds from there.
pub(super) fn in_3_9(table: &[u8], first: i32, offset: i32) -> Option<i64> {
    let (mut reached, mut line) = (0, i64::from(first));
    for &[bytes, lines] in table.as_chunks().0 {
        reached += i64::from(bytes);
        if reached > offset.into() {
            break;
        }
        line += i64::from(lines as i8);
    }
    Some(line)
}

/// Each pair is the length of a range in bytes, and its step in the line.
pub(super) fn in_3_10(table: &[u8], first: i32, index: i32) -> Option<i64> {
    let (mut end, mut line) = (0, i64::from(first));
    if index < 0 {
        return Some(line);
    }
    for &[bytes, lines] in table.as_chunks().0 {
        let step = Some(lines as i8).filter(|&step| step != i8::MIN);
        line += step.map_or(0, i64::from);
        end += i64::from(bytes);
        if end > 2 * i64::from(index) {
            return step.map(|_| line);
        }
    }
    None
}

/// Only the first byte of an entry has its top bit set. It holds the entry's form, and how many
/// instructions that covers.
pub(super) fn since_3_11(table: &[u8], first: i32, index: i64) -> Option<i64> {
    let (mut end, mut line) = (0, i64::from(first));
    if index < 0 {
        return Some(line);
    }
    for (at, &head) in table.iter().enumerate().filter(|(_, byte)| **byte >= 0x80) {
        let step = match head >> 3 & 15 {
            15 => None,
            13 | 14 => Some(signed(table.get(at + 1..)?)),
            form => Some(form.saturating_sub(10).into()),
        };
        line += step.unwrap_or(0);
        end += i64::from(head & 7) + 1;
        if end > index {
            return step.map(|_| line);
        }
    }
    None
}

/// Six bits in each byte, the lowest first, and a seventh if more follow. The very lowest is the sign.
fn signed(bytes: &[u8]) -> i64 {
    let mut number = 0;
    for (&byte, shift) in bytes.iter().zip([0, 6, 12, 18, 24, 30]) {
        number |= i64::from(byte & 63) << shift;
        if byte & 64 == 0 {
            break;
        }
    }
    if number & 1 == 0 { number >> 1 } else { -(number >> 1) }
}
