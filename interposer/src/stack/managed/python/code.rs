//! Reads a function's name, its file and a line from a code object. Cold work.

use super::frames::Frame;
use super::interpreter::Interpreter;
use super::layout::{CONTENT, Layout, SIZE, STATE};
use super::{lines, peek};

/// No name is read further.
const MOST_CHARACTERS: u64 = 1024;

pub(super) struct Place<'a> {
    pub(super) function: Str<'a>,
    pub(super) file: Str<'a>,
    /// 0 if the instruction has none.
    pub(super) line: u32,
}

impl Place<'_> {
    /// `None` if that is no live code object, or if the frame is still being set up.
    pub(super) fn of(code: u64, frame: &Frame, python: &Interpreter) -> Option<Self> {
        let layout @ &Layout { header, minor, code: fields, .. } = python.layout;
        let body = code.checked_add(header)?;
        // 3.11.0 releases a frame's code before it unlinks the frame.
        let is_dead = minor == 11 && peek::word(code, 0)? == 0;
        if is_dead || peek::word(code, header - 8)? != python.code_type {
            return None;
        }
        let table = peek::word(body, fields.lines)?.checked_add(header)?;
        let table = peek::bytes(table.checked_add(CONTENT)?, peek::word(table, SIZE)?)?;
        let first = peek::int(body, fields.first_line)?;
        let line = match minor {
            9 => lines::in_3_9(table, first, frame.at as i32),
            10 => lines::in_3_10(table, first, frame.at as i32),
            _ => {
                let index = (frame.at.wrapping_sub(start(body, frame, layout)?) as i64) >> 1;
                let has_begun = index >= peek::int(body, fields.first_traceable)?.into();
                (has_begun || layout.role(frame.flags).is_generator).then_some(())?;
                lines::since_3_11(table, first, index)
            }
        };
        Some(Self {
            function: Str::at(peek::word(body, fields.name)?, layout)?,
            file: Str::at(peek::word(body, fields.file)?, layout)?,
            line: line.and_then(|line| line.try_into().ok()).unwrap_or(0),
        })
    }
}

/// The first of the instructions that the frame runs.
fn start(body: u64, frame: &Frame, layout: &Layout) -> Option<u64> {
    let Some((copies, index)) = layout.code.copies else { return Some(body + layout.code.bytes) };
    let index = u32::try_from(peek::int(frame.address, index)?).ok()?;
    peek::word(peek::word(body, copies)?, 8 + 8 * u64::from(index))
}

/// The characters of a `str`.
pub(super) struct Str<'a> {
    bytes: &'a [u8],
    /// Of each: 1, 2 or 4.
    width: usize,
}

impl Str<'_> {
    fn at(object: u64, layout: &Layout) -> Option<Self> {
        let body = object.checked_add(layout.header)?;
        let state = peek::int(body, STATE)? as u32 >> layout.kind_bit;
        let (width, is_compact, is_ascii) = (state & 7, state & 8 != 0, state & 16 != 0);
        let [ascii, compact] = layout.strings;
        let start = match (is_compact, is_ascii) {
            (true, true) => body + ascii,
            (true, false) => body + compact,
            (false, _) => peek::word(body, compact)?,
        };
        let length = peek::word(body, SIZE)?.min(MOST_CHARACTERS);
        let bytes = peek::bytes(start, length * u64::from(width))?;
        width.is_power_of_two().then_some(Self { bytes, width: width as usize })
    }

    pub(super) fn utf8(&self) -> impl Iterator<Item = u8> {
        self.bytes.chunks_exact(self.width.max(1)).flat_map(|unit| {
            let point = unit.iter().rfold(0, |point, &byte| point << 8 | u32::from(byte));
            let mut bytes = [0; 4];
            let character = char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER);
            let length = character.encode_utf8(&mut bytes).len();
            bytes.into_iter().take(length)
        })
    }
}
