//! The methods under which a JVM releases what dead objects have left behind. A `close()` that calls
//! the same cleaner has none of them in its stack.

use core::num::NonZeroU32;
use core::ptr;

use wire::Pc;

use super::methods::Named;
use crate::process::Process;
use crate::stack::map::PcMap;

/// Each a class and a method, as globs.
const METHODS: [(&str, &str); 7] = [
    ("jdk/internal/ref/CleanerImpl", "run"),
    ("java/lang/ref/Finalizer", "runFinalizer"),
    ("java/lang/ref/Reference", "processPendingReferences"),
    ("java/lang/ref/Reference", "tryHandlePending"),
    ("com/sun/jna/internal/Cleaner$*", "run"),
    ("org/bytedeco/javacpp/Pointer$DeallocatorThread", "run"),
    ("org/nd4j/*/DeallocatorService$DeallocatorServiceThread", "run"),
];

/// The places in them, by their process and their id.
static PLACES: PcMap = PcMap::new();

pub(super) fn is_one(frame: &Named) -> bool {
    METHODS.iter().any(|(class, method)| {
        method.as_bytes() == frame.method && wire::glob_matches(class.as_bytes(), frame.class)
    })
}

pub(super) fn mark(process: &Process, place: Pc) {
    if !is_marked(process, place) {
        PLACES.insert(Pc(ptr::from_ref(process) as u64), place.0 as u32, NonZeroU32::MIN);
    }
}

pub(super) fn is_marked(process: &Process, place: Pc) -> bool {
    PLACES.get(Pc(ptr::from_ref(process) as u64), place.0 as u32).is_some()
}
