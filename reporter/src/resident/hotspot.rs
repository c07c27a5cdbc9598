//! Asks a HotSpot JVM where its heap is.
//!
//! `libjvm.so` exports a table of its own structures for debuggers, `gHotSpotVMStructs`. That leads
//! to `Universe::_collectedHeap`, and to the range that this has reserved.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use hashbrown::HashMap;

use super::target::Folder;
use crate::symbols::Binary;

/// The table, the size of an entry, and where an entry has each of four fields.
const SYMBOLS: [&str; 6] = [
    "gHotSpotVMStructs",
    "gHotSpotVMStructEntryArrayStride",
    "gHotSpotVMStructEntryTypeNameOffset",
    "gHotSpotVMStructEntryFieldNameOffset",
    "gHotSpotVMStructEntryAddressOffset",
    "gHotSpotVMStructEntryOffsetOffset",
];
/// The address of the first, and the offsets of the others.
const FIELDS: [(&str, &str); 4] = [
    ("Universe", "_collectedHeap"),
    ("CollectedHeap", "_reserved"),
    ("MemRegion", "_start"),
    ("MemRegion", "_word_size"),
];
/// The table has about a thousand.
const MOST_ENTRIES: u64 = 4096;

#[derive(Default)]
pub(super) enum JavaHeap {
    #[default]
    Unasked,
    /// With where [`SYMBOLS`] are. The library may not have filled them in yet.
    Starting([u64; SYMBOLS.len()]),
    /// With the numbers of [`FIELDS`].
    Described([u64; FIELDS.len()]),
    Unknown,
}

fn word(memory: &File, address: u64) -> io::Result<u64> {
    let mut word = [0; 8];
    memory.read_exact_at(&mut word, address).map(|()| u64::from_ne_bytes(word))
}

fn name(memory: &File, address: u64) -> io::Result<String> {
    let mut name = [0; 32];
    let length = memory.read_at(&mut name, address)?;
    Ok(String::from_utf8_lossy(&name[..memchr::memchr(0, &name).unwrap_or(length)]).into())
}

impl JavaHeap {
    /// The range is empty until the heap is made, and with ZGC.
    pub(super) fn find(
        &mut self,
        folder: &Folder,
        jvm: &Binary,
        bias: u64,
    ) -> io::Result<Range<u64>> {
        let memory = folder.open("mem")?;
        if let Self::Unasked = self {
            let found = jvm.exports(SYMBOLS).map(|all| all.map(|own| own.wrapping_add(bias)));
            *self = found.map_or(Self::Unknown, Self::Starting);
        }
        if let Self::Starting(symbols) = *self {
            let values = Result::<Vec<_>, _>::from_iter(symbols.map(|at| word(&memory, at)))?;
            // The stride is the last to be set, and only the type's name is at offset 0.
            if let [table @ (1..), stride @ (1..), of_type, of_field, address, offset] = values[..]
            {
                let fields = describe(&memory, table, stride, [of_type, of_field, address, offset]);
                *self = fields?.map_or(Self::Unknown, Self::Described);
            }
        }
        let [variable, reserved, start, words] = match *self {
            Self::Described(fields) => fields,
            Self::Unknown => return Err(io::Error::other("it is no HotSpot that dripline knows")),
            _ => return Ok(0..0),
        };
        let heap @ 1.. = word(&memory, variable)? else { return Ok(0..0) };
        let field = |offset| word(&memory, heap.wrapping_add(reserved).wrapping_add(offset));
        let (start, words) = (field(start)?, field(words)?);
        Ok(start..start.saturating_add(words.saturating_mul(8)))
    }
}

fn describe(
    memory: &File,
    table: u64,
    stride: u64,
    [of_type, of_field, address, offset]: [u64; 4],
) -> io::Result<Option<[u64; FIELDS.len()]>> {
    let (mut found, mut types) = ([None; FIELDS.len()], HashMap::new());
    for entry in (0..MOST_ENTRIES).map(|index| table.wrapping_add(index.wrapping_mul(stride))) {
        let get = |offset| word(memory, entry.wrapping_add(offset));
        let place @ 1.. = get(of_type)? else { break };
        if !types.contains_key(&place) {
            types.insert(place, name(memory, place)?);
        }
        for (index, (owner, field)) in FIELDS.into_iter().enumerate() {
            if types[&place] == owner && name(memory, get(of_field)?)? == field {
                found[index] = Some(get(if index == 0 { address } else { offset })?);
            }
        }
        if let [Some(variable), Some(reserved), Some(start), Some(words)] = found {
            return Ok(Some([variable, reserved, start, words]));
        }
    }
    Ok(None)
}
