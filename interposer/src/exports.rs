//! Finds the functions that a loaded library exports, in that library's own tables. Cold work.
//!
//! `dlsym` would do, but it wipes a `dlerror` that the host has yet to read, and cannot see a
//! library outside the global scope unless `dlopen` is called too.

use core::ffi::CStr;
use core::mem::offset_of;

use findshlibs::{Avma, Segment, SharedLibrary, TargetSharedLibrary};
use libc::Elf64_Sym;
use rustix::mm::{MprotectFlags, mprotect};

use crate::arch;
use crate::stack::modules;

const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_HASH: usize = 4;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const STT_FUNC: u8 = 2;

/// The address of the function `name`, if `library` itself defines it.
pub(crate) fn find(library: &TargetSharedLibrary, name: &CStr) -> Option<usize> {
    // SAFETY: `entry` found it in the library's table.
    let value = unsafe { (*entry(library, name)?).st_value };
    Some(library.virtual_memory_bias().0.wrapping_add(value as usize))
}

/// Takes hooks out of this library's exports, so that whatever is bound from now on is bound as it
/// would be without dripline. The loader passes over a symbol whose value is 0.
pub(crate) fn withdraw(names: impl Iterator<Item = &'static CStr> + Clone) {
    TargetSharedLibrary::each(|library| {
        if !modules::is_dripline(library) {
            return;
        }
        let values = names
            .clone()
            .filter_map(|name| entry(library, name))
            .map(|entry| entry as usize + offset_of!(Elf64_Sym, st_value));
        let (Some(first), Some(last)) = (values.clone().min(), values.clone().max()) else {
            return;
        };
        let is_code = library
            .segments()
            .any(|segment| segment.is_code() && segment.contains_avma(library, Avma(first)));
        let usual =
            if is_code { MprotectFlags::READ | MprotectFlags::EXEC } else { MprotectFlags::READ };
        let start = first / arch::PAGE * arch::PAGE;
        // SAFETY: the pages are this library's, and end with the rights that they had. No thread
        // but this one runs yet.
        unsafe {
            let protect = |rights| mprotect(start as *mut _, last + 8 - start, rights);
            if protect(usual | MprotectFlags::WRITE).is_ok() {
                values.for_each(|value| (value as *mut u64).write_volatile(0));
                let _ = protect(usual);
            }
        }
    });
}

fn entry(library: &TargetSharedLibrary, name: &CStr) -> Option<*const Elf64_Sym> {
    let bias = library.virtual_memory_bias().0;
    let dynamic = library.segments().find(|segment| segment.name() == "DYNAMIC")?;
    let start = dynamic.actual_virtual_memory_address(library).0 as *const [usize; 2];
    // SAFETY: the loader's lock keeps the library mapped, and the loader itself follows these same
    // tables for every look-up.
    unsafe {
        let entries = core::slice::from_raw_parts(start, dynamic.len() / size_of::<[usize; 2]>());
        let table = |wanted: usize| {
            let &[_, address] =
                entries.iter().take_while(|[tag, _]| *tag != 0).find(|[tag, _]| *tag == wanted)?;
            // The loader adds the bias, unless the segment is read-only.
            Some(if address < bias { address + bias } else { address })
        };
        let (strings, symbols) = (table(DT_STRTAB)?, table(DT_SYMTAB)? as *const Elf64_Sym);
        let mut candidates = match table(DT_GNU_HASH) {
            Some(hashes) => gnu_bucket(hashes as *const u32, name)?,
            // The old table's second word is the number of symbols.
            None => 0..*(table(DT_HASH)? as *const u32).add(1) as usize,
        };
        candidates.find_map(|index| {
            let symbol = &*symbols.add(index);
            let is_defined_function = symbol.st_shndx != 0 && symbol.st_info & 0xf == STT_FUNC;
            let own_name = CStr::from_ptr((strings + symbol.st_name as usize) as *const _);
            (is_defined_function && own_name == name).then(|| symbols.add(index))
        })
    }
}

/// The indexes of the symbols whose names fall into the same bucket as `name`.
///
/// # Safety
/// `table` is a mapped `DT_GNU_HASH` table.
unsafe fn gnu_bucket(table: *const u32, name: &CStr) -> Option<core::ops::Range<usize>> {
    let hash = name
        .to_bytes()
        .iter()
        .fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
    // SAFETY: after its header come the filter, the buckets, and a word for each hashed symbol,
    // whose lowest bit ends a bucket.
    unsafe {
        let [bucket_count, first_hashed, filter_words, _] =
            table.cast::<[u32; 4]>().read().map(|word| word as usize);
        let buckets = table.add(4 + 2 * filter_words);
        let first = *buckets.add((hash as usize).checked_rem(bucket_count)?) as usize;
        let words =
            buckets.add(bucket_count + first.checked_sub(first_hashed).filter(|_| first != 0)?);
        let last = (0..).find(|&index| *words.add(index) & 1 == 1)?;
        Some(first..first + last + 1)
    }
}
