//! Finds the calls in a function that go to the same callee, in x86-64 code.
//!
//! "The second call of `malloc` in `load`" tells two sites of one function apart, and unlike a line
//! or an offset it survives edits around them. No disassembler is needed: bytes that only look like
//! a call would have to give the very same target.

/// How a call with a 32-bit displacement starts: direct, and through a slot of the offset table.
const OPCODES: [&[u8]; 2] = [&[0xe8], &[0xff, 0x15]];

/// The callee, relative to `code`, of a call whose last byte is at `last`.
fn target(code: &[u8], last: usize, opcode: &[u8]) -> Option<i64> {
    let (start, displacement) = code.get(..=last)?.split_last_chunk()?;
    start.ends_with(opcode).then(|| last as i64 + 1 + i64::from(i32::from_le_bytes(*displacement)))
}

/// The last bytes of all calls in `code` to the callee of the one at `last`, that one included.
/// Empty if it is an indirect call, or none.
pub(super) fn to_same_callee(code: &[u8], last: usize) -> Vec<usize> {
    let found = OPCODES.into_iter().find_map(|opcode| Some((opcode, target(code, last, opcode)?)));
    let Some((opcode, callee)) = found else { return Vec::new() };
    let ends = memchr::memchr_iter(opcode[0], code).map(|start| start + opcode.len() + 3);
    ends.filter(|&other| target(code, other, opcode) == Some(callee)).collect()
}

/// The target, relative to `code`, of all that looks like a jump with a 32-bit displacement.
pub(super) fn jumps(code: &[u8]) -> impl Iterator<Item = i64> {
    (0..code.len()).filter_map(|at| match code[at..] {
        [0xe9, ..] => target(code, at + 4, &[]),
        [0x0f, 0x80..=0x8f, ..] => target(code, at + 5, &[]),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_to_another_callee_do_not_count() {
        // call 0x100; nop; call 0x200; call 0x100; call *%rax
        let code =
            [0xe8, 0xfb, 0, 0, 0, 0x90, 0xe8, 0xf5, 1, 0, 0, 0xe8, 0xf0, 0, 0, 0, 0xff, 0xd0];
        assert_eq!(to_same_callee(&code, 15), [4, 15]);
        assert_eq!(to_same_callee(&code, 10), [10]);
        assert_eq!(to_same_callee(&code, 17), [0usize; 0]);
    }
}
