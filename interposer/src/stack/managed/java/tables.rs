//! The tables in which HotSpot describes its own structures, for debuggers (`vmStructs.cpp`).

use core::ffi::CStr;

use super::peek::read;
use crate::stack::modules::Module;

/// What HotSpot exports of each table: its start, the size of an entry, and where an entry's parts lie.
const FIELDS: [&CStr; 6] = [
    c"gHotSpotVMStructs",
    c"gHotSpotVMStructEntryArrayStride",
    c"gHotSpotVMStructEntryTypeNameOffset",
    c"gHotSpotVMStructEntryFieldNameOffset",
    c"gHotSpotVMStructEntryOffsetOffset",
    c"gHotSpotVMStructEntryAddressOffset",
];
const TYPES: [&CStr; 4] = [
    c"gHotSpotVMTypes",
    c"gHotSpotVMTypeEntryArrayStride",
    c"gHotSpotVMTypeEntryTypeNameOffset",
    c"gHotSpotVMTypeEntrySizeOffset",
];

/// The addresses of those variables.
#[derive(Clone, Copy)]
pub(super) struct Exports {
    fields: [u64; FIELDS.len()],
    types: [u64; TYPES.len()],
}

impl Exports {
    pub(super) fn of(module: &Module) -> Option<Self> {
        let mut found = Self { fields: [0; _], types: [0; _] };
        let places = found.fields.iter_mut().chain(&mut found.types);
        for (place, name) in places.zip(FIELDS.iter().chain(&TYPES)) {
            *place = module.export(name)?.start;
        }
        Some(found)
    }

    /// An address in the library's writable data, which follows its tables of virtual functions.
    pub(super) fn data(&self) -> u64 {
        self.fields[0]
    }

    /// # Safety
    /// The library's constructors have run, and it stays loaded while the result is in use.
    pub(super) unsafe fn tables(&self) -> Tables {
        // SAFETY: each is a variable of eight bytes.
        let value = |address| unsafe { read(address) };
        Tables { fields: self.fields.map(value), types: self.types.map(value) }
    }
}

/// Their values.
pub(super) struct Tables {
    fields: [u64; FIELDS.len()],
    types: [u64; TYPES.len()],
}

impl Tables {
    fn word(&self, entry: u64, offset: u64) -> u64 {
        // SAFETY: it is a part of an entry, where the library says that it lies.
        unsafe { read(entry + offset) }
    }

    fn is_named(&self, entry: u64, offset: u64, name: &str) -> bool {
        let text = self.word(entry, offset);
        // SAFETY: a name is null or a C string, and no byte past a difference is read.
        let byte = |index| unsafe { read::<u8>(text + index) };
        text != 0 && name.bytes().chain([0]).zip(0..).all(|(wanted, index)| byte(index) == wanted)
    }

    /// A table ends with an entry that names no type.
    fn entries(&self, start: u64, stride: u64, type_name: u64) -> impl Iterator<Item = u64> {
        let all = (0..1 << 16).map(move |index| start + index * stride);
        all.take_while(move |&entry| self.word(entry, type_name) != 0)
    }

    fn field(&self, path: &str) -> Option<u64> {
        let ([start, stride, type_name, field_name, ..], (owner, field)) =
            (self.fields, path.split_once(' ')?);
        self.entries(start, stride, type_name).find(|&entry| {
            self.is_named(entry, type_name, owner) && self.is_named(entry, field_name, field)
        })
    }

    /// The offset of a field, given as its type, a space, and its name.
    pub(super) fn offset(&self, path: &str) -> Option<u64> {
        Some(self.word(self.field(path)?, self.fields[4]))
    }

    /// The value of a static field.
    pub(super) fn value<T: super::peek::Plain>(&self, path: &str) -> Option<T> {
        let address = self.word(self.field(path)?, self.fields[5]);
        // SAFETY: it is a variable of the library's, with others after it.
        (address != 0).then(|| unsafe { read(address) })
    }

    pub(super) fn size(&self, name: &str) -> Option<u64> {
        let [start, stride, type_name, size] = self.types;
        let mut entries = self.entries(start, stride, type_name);
        Some(self.word(entries.find(|&entry| self.is_named(entry, type_name, name))?, size))
    }
}
