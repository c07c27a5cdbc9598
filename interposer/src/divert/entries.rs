//! The table of diverted functions, each with a stub of its own, and the way of a call through it.

use core::ffi::CStr;
use core::ops::Range;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::Order;
use crate::arch::{Call, Course, around_stub, numbered_stubs};
use crate::guard;

const MOST: usize = 2048;

/// What a hook does before a call, and after it.
pub(crate) struct Task {
    pub(crate) before: fn(&mut Call, &Entry) -> Then,
    pub(crate) after: fn(&Call, &Entry),
}

impl Task {
    /// One that has nothing to do after the call.
    pub(crate) const fn before(before: fn(&mut Call, &Entry) -> Then) -> Self {
        Self { before, after: |_, _| {} }
    }
}

/// What follows the first part of a hook.
#[derive(Clone, Copy)]
pub(crate) enum Then {
    /// The function alone.
    Leave,
    /// The function, whose arguments take at most so many words of the stack, then the second part.
    Return(usize),
    /// This function in its place.
    Instead(extern "C" fn() -> usize),
}

/// One diverted function. Its fields are set before any call can come to its stub.
#[derive(Default)]
pub(crate) struct Entry {
    /// The function, or 0 while the entry is free.
    origin: AtomicUsize,
    /// The same, or the stub of an earlier hook of it.
    next: AtomicUsize,
    name: AtomicUsize,
    task: AtomicUsize,
    detail: AtomicUsize,
    context: AtomicUsize,
}

// SAFETY: all zero is a valid, free entry.
static ENTRIES: [Entry; MOST] = unsafe { core::mem::zeroed() };
/// No later entry has ever been used.
static USED: AtomicUsize = AtomicUsize::new(0);

numbered_stubs!(stub, MOST, { around_stub!(before, after) });

impl Entry {
    pub(super) fn origin(&self) -> usize {
        self.origin.load(Relaxed)
    }

    /// The function's symbol.
    pub(crate) fn name(&self) -> &CStr {
        // SAFETY: it lies in the table of strings of a library that is loaded.
        unsafe { CStr::from_ptr(self.name.load(Relaxed) as *const _) }
    }

    pub(crate) fn detail(&self) -> usize {
        self.detail.load(Relaxed)
    }

    pub(crate) fn context_address(&self) -> usize {
        self.context.load(Relaxed)
    }

    /// # Safety
    /// Its order's context is the address of a `T` that lives for good.
    pub(crate) unsafe fn context<T>(&self) -> &'static T {
        // SAFETY: the caller's promise.
        unsafe { &*(self.context.load(Relaxed) as *const T) }
    }

    fn task(&self) -> &'static Task {
        // SAFETY: `open` stored a reference here before the stub was given out.
        unsafe { &*(self.task.load(Acquire) as *const Task) }
    }
}

/// The stub of a new entry, whose calls go on to `next`.
pub(super) fn open(next: usize, name: &CStr, order: Order) -> Option<usize> {
    let origin = super::origin_of(next);
    let is_taken =
        |entry: &Entry| entry.origin.compare_exchange(0, origin, AcqRel, Relaxed).is_ok();
    let (number, entry) = ENTRIES.iter().enumerate().find(|(_, entry)| is_taken(entry))?;
    entry.next.store(next, Relaxed);
    entry.name.store(name.as_ptr() as usize, Relaxed);
    entry.detail.store(order.detail, Relaxed);
    entry.context.store(order.context, Relaxed);
    entry.task.store(core::ptr::from_ref(order.task) as usize, Release);
    USED.fetch_max(number + 1, Release);
    Some(stub(number))
}

/// A stub for a function that the host has asked its library for. `name` lives for good.
pub(crate) fn wrap(function: usize, name: &'static CStr, order: Order) -> Option<usize> {
    let is_same = |entry: &Entry| {
        entry.origin() == function
            && entry.detail() == order.detail
            && entry.task.load(Acquire) == core::ptr::from_ref(order.task) as usize
    };
    let known = || all().find(|(_, entry)| is_same(entry)).map(|(stub, _)| stub);
    of_stub(function).map(|_| function).or_else(known).or_else(|| open(function, name, order))
}

/// Those in use, each with its stub.
pub(super) fn all() -> impl Iterator<Item = (usize, &'static Entry)> {
    let used = ENTRIES.iter().take(USED.load(Acquire)).enumerate();
    used.filter(|(_, entry)| entry.origin() != 0).map(|(number, entry)| (stub(number), entry))
}

pub(super) fn of_stub(address: usize) -> Option<&'static Entry> {
    ENTRIES.get(address.checked_sub(stub(0))? / (stub(1) - stub(0)))
}

/// Frees the entries of the module whose code this was.
pub(crate) fn notice_unload(code: &Range<u64>) {
    let gone = all().filter(|(_, entry)| code.contains(&(entry.origin() as u64)));
    gone.for_each(|(_, entry)| entry.origin.store(0, Release));
}

fn entry_of(call: &Call) -> &'static Entry {
    let [first, ..] = &ENTRIES;
    ENTRIES.get(call.stub_number()).unwrap_or(first)
}

extern "C-unwind" fn before(call: &mut Call) -> Course {
    let entry = entry_of(call);
    let then = if guard::is_dripline() { Then::Leave } else { (entry.task().before)(call, entry) };
    let words = if let Then::Return(words) = then { words as isize } else { -1 };
    let function =
        if let Then::Instead(other) = then { other as usize } else { entry.next.load(Relaxed) };
    Course { function, words }
}

extern "C-unwind" fn after(call: &Call) {
    let entry = entry_of(call);
    (entry.task().after)(call, entry);
}
