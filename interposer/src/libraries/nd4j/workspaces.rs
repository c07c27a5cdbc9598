//! The blocks of workspaces: Java's, which it gets by plain calls, and `sd::memory::Workspace`'s.

use wire::buffer::{Buffer, Role};
use wire::{Address, Bytes, Record};

use crate::arch::{Call, Caller};
use crate::divert::{Entry, Task, Then};
use crate::libraries::field;
use crate::limits::{self, Demand};
use crate::recorder::record;

pub(super) static TASKS: [(&str, &Task); 9] = [
    ("mallocHost", &Task { before: |call, _| ask_for(call.word(0), call), after: allocated }),
    ("freeHost", &Task::before(|call, _| end(call.word(0), call.caller()))),
    ("mmapFile", &Task { before: |_, _| Then::Return(0), after: mapped }),
    ("munmapFile", &Task::before(|call, _| end(mapping_in(call.word(1)), call.caller()))),
    (
        "_ZN2sd6memory9WorkspaceC?Exx",
        &Task { before: |call, _| ask_for(call.word(1), call), after: grown },
    ),
    ("_ZN2sd6memory9Workspace4initExx", &Task { before: grow, after: grown }),
    (
        "_ZN2sd6memory9Workspace13allocateBytesEx",
        &Task { before: |_, _| Then::Return(0), after: served },
    ),
    ("_ZN2sd6memory9Workspace10freeSpillsEv", &Task::before(|call, _| end_spills(call))),
    ("_ZN2sd6memory9WorkspaceD?Ev", &Task::before(destroy)),
];

/// What matters of an `sd::memory::Workspace`.
struct Workspace {
    block: usize,
    bytes: usize,
    is_own: bool,
    /// Where its list of spills starts and ends.
    spills: [usize; 2],
}

impl Workspace {
    fn of(call: &Call) -> Self {
        let object = call.word(0);
        // SAFETY: it is the object of a call that has not returned, in a known version.
        unsafe {
            let is_own = field::<u8>(object, 0x10) != 0 && field::<u8>(object, 0x98) == 0;
            let (block, bytes) = (field(object, 0), field(object, 0x38));
            Self { block, bytes, is_own, spills: field(object, 0xa0) }
        }
    }
}

fn begin(block: usize, bytes: usize, role: Role, caller: Caller) {
    limits::lift_doom();
    record(|recorder| {
        if block == 0 || recorder.switches().is_paused() {
            return Some(());
        }
        let (address, bytes) = (Address(block as u64), Bytes(bytes as u64));
        let stack = recorder.stack(caller)?;
        recorder.write(Record::Buffer(Buffer::Workspace { address, bytes, role, stack }))
    });
}

fn end(block: usize, caller: Caller) -> Then {
    record(|recorder| {
        if block == 0 || recorder.switches().is_unstarted() {
            return Some(());
        }
        let (address, stack) = (Address(block as u64), recorder.stack(caller)?);
        recorder.write(Record::Buffer(Buffer::WorkspaceEnds { address, stack }))
    });
    Then::Leave
}

fn ask_for(bytes: usize, call: &Call) -> Then {
    limits::doom_unless_admitted(Demand::Workspace, bytes, call.caller());
    Then::Return(0)
}

fn allocated(call: &Call, _: &Entry) {
    begin(call.result(), call.word(0), Role::Javas, call.caller());
}

/// A mapped file is known by a pair of its address and its descriptor.
fn mapping_in(pair: usize) -> usize {
    // SAFETY: ND4J has just written it, or is about to read it.
    if pair == 0 { 0 } else { unsafe { field(pair, 0) } }
}

fn mapped(call: &Call, _: &Entry) {
    begin(mapping_in(call.result()), call.word(2), Role::Arena, call.caller());
}

fn grow(call: &mut Call, _: &Entry) -> Then {
    let old = Workspace::of(call);
    if call.word(1) as i64 <= old.bytes as i64 {
        return Then::Leave;
    }
    if old.is_own {
        end(old.block, call.caller());
    }
    ask_for(call.word(1), call)
}

fn grown(call: &Call, _: &Entry) {
    let Workspace { block, bytes, is_own, .. } = Workspace::of(call);
    begin(if is_own { block } else { 0 }, bytes, Role::Arena, call.caller());
}

fn served(call: &Call, _: &Entry) {
    let Workspace { block, bytes, .. } = Workspace::of(call);
    if call.result().wrapping_sub(block) >= bytes {
        begin(call.result(), call.word(1), Role::Spill, call.caller());
    }
}

fn end_spills(call: &Call) -> Then {
    let [start, stop] = Workspace::of(call).spills;
    // SAFETY: the call is about to go through the same list.
    (start..stop).step_by(8).for_each(|place| _ = end(unsafe { field(place, 0) }, call.caller()));
    Then::Leave
}

/// The destructor goes on to free the spills.
fn destroy(call: &mut Call, _: &Entry) -> Then {
    let Workspace { block, is_own, .. } = Workspace::of(call);
    end(if is_own { block } else { 0 }, call.caller())
}
