//! Reads as much of an executable as tells who loads it, a few bytes at a time.

use core::ffi::CStr;

use rustix::fd::BorrowedFd;

use super::{Obstacle, is_sanitizer};
use crate::file;

const CLASS_64: u64 = 2;
const PT_LOAD: u64 = 1;
const PT_DYNAMIC: u64 = 2;
const PT_INTERP: u64 = 3;
const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;

struct Elf<'a> {
    file: BorrowedFd<'a>,
    header: &'a [u8],
}

struct Segment {
    offset: u64,
    address: u64,
    bytes: u64,
}

fn number(bytes: &[u8], at: usize, length: usize) -> Option<u64> {
    Some(bytes.get(at..at + length)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
}

/// What keeps the library out of `file`, which starts with `header`.
pub(super) fn obstacle(file: BorrowedFd, header: &[u8]) -> Option<Obstacle> {
    header.strip_prefix(b"\x7fELF")?;
    if (number(header, 4, 1)?, number(header, 18, 2)?) != (CLASS_64, crate::arch::ELF_MACHINE) {
        return Some(Obstacle::Foreign);
    }
    let (elf, mut buffer) = (Elf { file, header }, [0; 256]);
    let Some(loader) = elf.segments(PT_INTERP)?.next() else { return Some(Obstacle::Static) };
    if elf.file_name(loader.offset, &mut buffer)?.starts_with(b"ld-musl") {
        return Some(Obstacle::Musl);
    }
    is_sanitizer(elf.file_name(elf.first_needed()?, &mut buffer)?).then_some(Obstacle::Sanitizer)
}

impl Elf<'_> {
    fn segments(&self, kind: u64) -> Option<impl Iterator<Item = Segment>> {
        let field = |at, length| number(self.header, at, length);
        let (first, size, count) = (field(32, 8)?, field(54, 2)?, field(56, 2)?);
        Some((0..count).filter_map(move |index| {
            let mut buffer = [0; 40];
            let entry = file::read_at(self.file, first.checked_add(index * size)?, &mut buffer)?;
            let field = |at| number(entry, at, 8);
            (number(entry, 0, 4)? == kind).then_some(Segment {
                offset: field(8)?,
                address: field(16)?,
                bytes: field(32)?,
            })
        }))
    }

    /// The last part of the path at `offset`.
    fn file_name<'b>(&self, offset: u64, buffer: &'b mut [u8]) -> Option<&'b [u8]> {
        let path = CStr::from_bytes_until_nul(file::read_at(self.file, offset, buffer)?).ok()?;
        Some(super::file_name(path.to_bytes()))
    }

    /// Where the name of the first library that it needs stands.
    fn first_needed(&self) -> Option<u64> {
        let dynamic = self.segments(PT_DYNAMIC)?.next()?;
        let value = |wanted| {
            let entries = (0..dynamic.bytes / 16).map_while(|index| {
                let mut buffer = [0; 16];
                let entry =
                    file::read_at(self.file, dynamic.offset.checked_add(index * 16)?, &mut buffer)?;
                number(entry, 0, 8).filter(|&tag| tag != 0).zip(number(entry, 8, 8))
            });
            { entries }.find(|&(tag, _)| tag == wanted).map(|(_, value)| value)
        };
        let address = value(DT_STRTAB)?.checked_add(value(DT_NEEDED)?)?;
        let within = |segment: &Segment| address.wrapping_sub(segment.address);
        let segment = self.segments(PT_LOAD)?.find(|segment| within(segment) < segment.bytes)?;
        segment.offset.checked_add(within(&segment))
    }
}
