//! Meets a library while `dlopen` loads it, when its file is surely there and its code has not run.
//!
//! The loader makes each library's `link_map` with `calloc(size, 1)`, a form that it uses for nothing
//! else so large. It then maps the library and allocates again, all under its lock. So the thread
//! that made the map may read it at its next allocations, and takes no lock for that (hazard 18).

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU64, AtomicUsize};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use wire::program::file_name;
use wire::{Gap, Record};

use super::describe::LinkMap;
use super::{IS_LIST_STALE, add, keep, known};
use crate::divert::Arrival;
use crate::recorder::record;
use crate::{arch, guard, os, scan};

/// No `link_map` is smaller.
const MAP_BYTES: usize = 512;

/// The newest map that has not been met, and the storage of the thread that made it.
static MAP: AtomicUsize = AtomicUsize::new(0);
static THREAD: AtomicUsize = AtomicUsize::new(0);
/// For each gap that a load can leave, the hash of the last file name that was asked for that way.
static EXPECTED: [(Gap, AtomicU64); 2] =
    [(Gap::DeepBind, AtomicU64::new(0)), (Gap::Namespace, AtomicU64::new(0))];

fn hash(path: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(file_name(path))
}

/// Notes the gap that the library at `path` will leave, if it does get loaded.
pub(crate) fn expect(path: &[u8], gap: Option<Gap>) {
    for (kind, name) in &EXPECTED {
        if gap == Some(*kind) {
            name.store(hash(path), Relaxed);
        } else {
            let _ = name.compare_exchange(hash(path), 0, Relaxed, Relaxed);
        }
    }
}

#[cold]
pub(crate) fn notice_zeros_for_loader(block: usize, bytes: usize) {
    if bytes >= MAP_BYTES && !guard::is_dripline() {
        THREAD.store(arch::local_storage() as usize, Relaxed);
        MAP.store(block, Relaxed);
    }
}

pub(super) fn notice_free(block: usize) {
    let _ = MAP.compare_exchange(block, 0, Relaxed, Relaxed);
}

#[cold]
#[inline(never)]
pub(crate) fn notice_allocation_by_loader() {
    scan::door::keep_open();
    let is_own = THREAD.load(Relaxed) == arch::local_storage() as usize;
    // SAFETY: this thread made the block, which is large enough, and the loader has not freed it.
    let map = is_own.then(|| unsafe { (MAP.load(Relaxed) as *const LinkMap).as_ref() }).flatten();
    let Some(map) = map.filter(|map| map.bias != 0 || os::is_readable(map.dynamic)) else { return };
    MAP.store(0, Relaxed);
    record(|recorder| {
        guard::as_dripline(|| {
            if known(map.bias).next().is_some() {
                return Some(());
            }
            let Some(module) = map.describe_new() else {
                IS_LIST_STALE.store(true, Relaxed);
                return Some(());
            };
            let module = add(module, Arrival::Early, recorder.pen())?;
            for (gap, _) in
                EXPECTED.iter().filter(|(_, name)| name.load(Relaxed) == hash(map.name()))
            {
                recorder.write(Record::Gap { gap: *gap, subject: module.path() })?;
            }
            keep::loaded(module, &recorder.process().outbox);
            Some(())
        })
    });
}
