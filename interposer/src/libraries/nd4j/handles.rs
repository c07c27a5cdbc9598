//! The calls with which Java makes, changes and ends its handles of buffers.

use wire::buffer::{self, Change, Ownership};
use wire::tensor::{Description, Kind};
use wire::{Address, Bytes, Record, StackId};

use super::buffers::{self, Buffer, check_dtype};
use super::{enter, op_name_of};
use crate::arch::{Call, Caller};
use crate::divert::{Entry, Task, Then};
use crate::libraries::field;
use crate::libraries::telling::{self, Birth, tell_death};
use crate::recorder::{Recorder, record};

/// These work in any version.
pub(super) static TASKS: [(&str, &Task); 10] = [
    ("allocateDataBuffer", &MAKE),
    ("dbAllocateDataBuffer", &MAKE),
    ("dbCreateExternalDataBuffer", &MAKE),
    ("dbCreateView", &Task { before: take, after: made }),
    ("dbClose", &Task::before(close)),
    ("deleteDataBuffer", &Task::before(destroy)),
    ("getConstantShapeBufferPrimary", &LOOK_UP),
    ("getConstantDataBufferPrimary", &LOOK_UP),
    ("getPrimaryShapeInfo", &LOOK_UP),
    ("getPrimaryOffsets", &LOOK_UP),
];

pub(super) static CHANGES: [(&str, &Task); 4] = [
    ("dbSet*Buffer", &Task { before: take, after: |call, _| changed(call, Change::Pointed) }),
    ("dbAllocate*Buffer", &FILL),
    ("dbSetDeviceId", &FILL),
    ("dbExpand*", &Task { before: take, after: |call, _| changed(call, Change::Expanded) }),
];

static MAKE: Task = Task { before: make, after: made };
static FILL: Task = Task { before: take, after: |call, _| changed(call, Change::Filled) };
static LOOK_UP: Task = Task { before: |_, _| Then::Return(0), after: looked_up };

fn address(word: usize) -> Address {
    Address(word as u64)
}

/// A live handle starts with `make_shared`'s two pointers, and `free` writes over them.
fn seems_alive(handle: usize) -> bool {
    const COUNTS_BYTES: usize = 16;
    // SAFETY: the call is about to read the same, in a known version.
    let [object, counts]: [usize; 2] = unsafe { field(handle, 0) };
    object == counts.wrapping_add(COUNTS_BYTES)
}

/// A closed buffer has no length. Nor has one that never had any.
fn seems_sound(handle: usize) -> bool {
    // SAFETY: it seems alive, and the call is about to read the same.
    seems_alive(handle) && unsafe { Buffer::behind(handle) }.is_some_and(|it| it.bytes() != 0)
}

/// Has the collector look at a handle that a call takes, if there is any doubt. In a known version.
pub(super) fn check(
    handle: usize,
    closes: bool,
    caller: Caller,
    recorder: &mut Recorder,
) -> Option<()> {
    if handle == 0 || recorder.switches().is_unstarted() || seems_sound(handle) {
        return Some(());
    }
    let (handle, stack) = (address(handle), recorder.stack(caller)?);
    recorder.write(Record::Buffer(buffer::Buffer::Touched { handle, closes, stack }))
}

fn check_first(call: &Call, entry: &Entry, closes: bool) {
    if op_name_of(entry).is_some() {
        record(|recorder| check(call.word(0), closes, call.caller(), recorder));
    }
}

/// Its arguments start with a length and a dtype. ND4J refuses a wrong one before it has a buffer.
fn make(call: &mut Call, entry: &Entry) -> Then {
    let then = enter(call, |state| &mut state.handles);
    if matches!(then, Then::Return(_)) && call.word(0) != 0 && op_name_of(entry).is_some() {
        check_dtype(call.word(1) as u32, call.caller());
    }
    then
}

fn take(call: &mut Call, entry: &Entry) -> Then {
    let then = enter(call, |state| &mut state.handles);
    if let Then::Return(_) = then {
        check_first(call, entry, false);
    }
    then
}

fn made(call: &Call, entry: &Entry) {
    let (handle, is_view) = (call.result(), entry.name() == c"dbCreateView");
    let is_external = entry.name() == c"dbCreateExternalDataBuffer";
    let wrapped = Some(call.word(2)).filter(|&memory| is_external && memory != 0);
    // SAFETY: it was just made.
    let buffer =
        op_name_of(entry).filter(|_| handle != 0).and_then(|_| unsafe { Buffer::behind(handle) });
    record(|recorder| {
        let (switches, own) = (recorder.switches(), &mut recorder.libraries().nd4j);
        own.handles.leave();
        let is_constant = wrapped.is_some_and(|memory| own.constants.contains(&memory));
        if handle == 0 || switches.is_unstarted() {
            return Some(());
        }
        // Java wraps a shape for each array, and its stack would tell nothing new.
        let stack = match () {
            () if switches.is_paused() => None,
            () if is_constant => Some(StackId::ROOT),
            () => Some(recorder.stack(call.caller())?),
        };
        if let Some(buffer) = buffer.filter(|_| !is_view) {
            let mut state = buffer.state();
            if is_constant {
                state.sides[0].ownership = Ownership::Constant;
            }
            recorder.write(buffers::news(buffer.object, Change::Filled, state, stack))?;
        }
        if let Some(stack) = stack.filter(|_| !is_constant) {
            let storage = buffer.map(Buffer::storage).unwrap_or_default();
            Birth::tensor(handle, storage).tell_by(false, stack, recorder)?;
            if let Some(buffer) = buffer {
                let bytes = if is_view { call.word(1) } else { buffer.bytes() };
                describe(handle, buffer, (bytes, Some(is_view)), recorder)?;
            }
        }
        let (handle, object) = (address(handle), address(buffer.map_or(0, |it| it.object)));
        recorder.write(Record::Buffer(buffer::Buffer::Handle { handle, object }))
    });
}

fn looked_up(call: &Call, _: &Entry) {
    record(|recorder| {
        let constants = &mut recorder.libraries().nd4j.constants;
        constants.rotate_right(1);
        constants[0] = call.result();
        Some(())
    });
}

fn changed(call: &Call, change: Change) {
    let handle = call.word(0);
    // SAFETY: it is an argument of a call that has not returned.
    let buffer = unsafe { Buffer::behind(handle) };
    record(|recorder| {
        recorder.libraries().nd4j.handles.leave();
        let switches = recorder.switches();
        let Some(buffer) = buffer.filter(|_| !switches.is_unstarted()) else { return Some(()) };
        let stack = if switches.is_paused() { None } else { Some(recorder.stack(call.caller())?) };
        recorder.write(buffers::news(buffer.object, change, buffer.state(), stack))?;
        describe(handle, buffer, (buffer.bytes(), None), recorder)
    });
}

fn describe(
    handle: usize,
    buffer: Buffer,
    (bytes, is_view): (usize, Option<bool>),
    recorder: &mut Recorder,
) -> Option<()> {
    let (storage, bytes, (text, _)) = (buffer.storage(), Bytes(bytes as u64), buffer.attributes());
    let description =
        Description { storage, bytes, is_view, has_shape: false, text: text.as_bytes() };
    telling::describe(handle, description, recorder)
}

fn close(call: &mut Call, entry: &Entry) -> Then {
    check_first(call, entry, true);
    end_tensor(call, true)
}

fn destroy(call: &mut Call, entry: &Entry) -> Then {
    let (handle, caller) = (call.word(0), call.caller());
    end_tensor(call, false);
    record(|recorder| {
        if handle == 0 || recorder.switches().is_unstarted() {
            return Some(());
        }
        let is_doubtful = op_name_of(entry).is_some() && !seems_alive(handle);
        let stack = if is_doubtful {
            Some(recorder.stack(caller)?)
        } else {
            recorder.free_stack(caller)?
        };
        recorder
            .write(Record::Buffer(buffer::Buffer::HandleEnds { handle: address(handle), stack }))
    });
    Then::Leave
}

pub(super) fn end_tensor(call: &Call, is_closed: bool) -> Then {
    let (tensor, caller) = (call.word(0), call.caller());
    record(|recorder| tell_death((Kind::Tensor, tensor), is_closed, caller, recorder));
    Then::Leave
}
