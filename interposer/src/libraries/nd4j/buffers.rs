//! `sd::DataBuffer`: its fields, and the methods that change them.
//!
//! Inside a call that makes or changes a handle, that call tells of the outcome.

use wire::buffer::{self, Change, Ownership, Side, State};
use wire::sign::Sign;
use wire::tensor::Storage;
use wire::{Address, Bytes, Record, StackId};

use super::WORDS;
use crate::arch::{Call, Caller};
use crate::divert::{Entry, Task, Then};
use crate::libraries::field;
use crate::libraries::telling::{self, Attributes};
use crate::limits::{self, Demand};
use crate::recorder::{Recorder, record};

pub(super) static TASKS: [(&str, &Task); 9] = [
    ("_ZN2sd10DataBuffer15allocatePrimaryEv", &Task { before: allocate, after: filled }),
    ("_ZN2sd10DataBufferC?EPvS1_m*", &Task { before: follow, after: filled }),
    ("_ZN2sd10DataBuffer11setDeviceIdEi", &Task { before: follow, after: filled }),
    ("_ZN2sd10DataBuffer6expandEm", &Task { before: expand, after: expanded }),
    ("_ZN2sd10DataBuffer16set???????BufferEPvm", &Task { before: follow, after: pointed }),
    ("_ZN2sd10DataBufferC?EOS0_", &Task { before: follow, after: moved }),
    ("_ZN2sd10DataBufferaSEOS0_", &Task { before: follow, after: moved }),
    ("_ZN2sd10DataBuffer5closeEv", &Task::before(close)),
    // The destructor, `close` and both assignments come here.
    ("_ZN2sd10DataBuffer13deleteBuffersEv", &Task::before(delete)),
];

/// By `DataType`, each with the size of an element. Those of size 0 have no fixed one.
#[rustfmt::skip]
const DTYPES: [(u32, &str, u64); 20] = [
    (1, "bool", 1), (2, "float8", 1), (3, "float16", 2), (4, "half2", 4), (5, "float32", 4),
    (6, "float64", 8), (7, "int8", 1), (8, "int16", 2), (9, "int32", 4), (10, "int64", 8),
    (11, "uint8", 1), (12, "uint16", 2), (13, "uint32", 4), (14, "uint64", 8), (15, "qint8", 1),
    (16, "qint16", 2), (17, "bfloat16", 2), (50, "utf8", 0), (51, "utf16", 0), (52, "utf32", 0),
];

#[derive(Clone, Copy)]
#[repr(C)]
struct Fields {
    /// The primary one, then the special one, as in `owns`.
    sides: [usize; 2],
    bytes: usize,
    dtype: u32,
    workspace: usize,
    owns: [u8; 2],
    device: i32,
}

/// One at one moment.
#[derive(Clone, Copy)]
pub(super) struct Buffer {
    pub(super) object: usize,
    fields: Fields,
}

impl Buffer {
    /// # Safety
    /// It is alive, in a known version.
    unsafe fn at(object: usize) -> Self {
        // SAFETY: the caller's promise.
        Self { object, fields: unsafe { field(object, 0) } }
    }

    /// That of a `shared_ptr`, which is also how a handle starts.
    ///
    /// # Safety
    /// The pointer is alive, in a known version.
    pub(super) unsafe fn behind(pointer: usize) -> Option<Self> {
        // SAFETY: the caller's promise. The pointer keeps its buffer alive.
        unsafe { Some(field::<usize>(pointer, 0)).filter(|&it| it != 0).map(|it| Self::at(it)) }
    }

    /// The one in an argument of one of its methods.
    fn of(call: &Call, argument: usize) -> Self {
        // SAFETY: the call has not returned, and only a known version has these hooks.
        unsafe { Self::at(call.word(argument)) }
    }

    pub(super) fn bytes(self) -> usize {
        self.fields.bytes
    }

    pub(super) fn state(self) -> State {
        let Fields { sides: [primary, special], owns, bytes, workspace, device, .. } = self.fields;
        let side = |address: usize, owns: u8| Side {
            address: Address(address as u64),
            ownership: match (owns, workspace) {
                (0, _) => Ownership::Borrowed,
                (_, 0) => Ownership::Owned,
                _ => Ownership::Workspace,
            },
        };
        let sides = [side(primary, owns[0]), side(special, owns[1])];
        State { sides, bytes: Bytes(bytes as u64), device }
    }

    /// What it has to free. A workspace's memory, and Java's, is not that.
    pub(super) fn storage(self) -> Storage {
        let bytes = self.state().owned_bytes().0 as usize;
        telling::storage(if bytes == 0 { 0 } else { self.object }, bytes)
    }

    /// The start of a description, and the size of an element.
    pub(super) fn attributes(self) -> (Attributes, u64) {
        let dtype = DTYPES.iter().find(|(number, ..)| *number == self.fields.dtype);
        let (_, name, bytes) = dtype.copied().unwrap_or_default();
        let mut text = Attributes::of(name.as_bytes());
        text.push(b"\0cpu\0");
        (text, bytes)
    }
}

/// Tells of a dtype that ND4J does not have.
pub(super) fn check_dtype(number: u32, caller: Caller) {
    if DTYPES.iter().all(|(known, ..)| *known != number) {
        record(|recorder| {
            let stack = recorder.stack(caller)?;
            recorder.write(Record::Sign(Sign::UnknownDtype { number, stack }))
        });
    }
}

/// Of a change that the program has asked for.
pub(super) fn news(
    object: usize,
    change: Change,
    state: State,
    stack: Option<StackId>,
) -> Record<'static> {
    let (object, is_inside, op) = (Address(object as u64), false, &[]);
    Record::Buffer(buffer::Buffer::Changed { object, change, state, stack, is_inside, op })
}

fn tell(buffer: Buffer, change: Change, caller: Caller, recorder: &mut Recorder) -> Option<()> {
    let switches = recorder.switches();
    if switches.is_unstarted() || recorder.libraries().nd4j.handles.holds(caller) {
        return Some(());
    }
    let (object, state) = (Address(buffer.object as u64), buffer.state());
    let is_blank = switches.is_paused() || state.is_empty();
    let stack = if is_blank { None } else { Some(recorder.stack(caller)?) };
    let (all, pen) = recorder.libraries_and_pen();
    let op = if all.nd4j.op.holds(caller) { all.op.as_bytes() } else { b"" };
    let changed = buffer::Buffer::Changed { object, change, state, stack, is_inside: true, op };
    pen.write(Record::Buffer(changed))
}

fn follow(_: &mut Call, _: &Entry) -> Then {
    Then::Return(WORDS)
}

fn changed(call: &Call, change: Change) {
    limits::lift_doom();
    record(|recorder| tell(Buffer::of(call, 0), change, call.caller(), recorder));
}

fn filled(call: &Call, _: &Entry) {
    changed(call, Change::Filled);
}

fn expanded(call: &Call, _: &Entry) {
    changed(call, Change::Expanded);
}

fn pointed(call: &Call, _: &Entry) {
    changed(call, Change::Pointed);
}

fn moved(call: &Call, _: &Entry) {
    if call.word(0) != call.word(1) {
        record(|recorder| tell(Buffer::of(call, 1), Change::MovedOut, call.caller(), recorder));
        changed(call, Change::MovedIn);
    }
}

/// The buffer is about to ask for so many bytes.
fn ask_for(bytes: usize, call: &Call) -> Then {
    telling::check_size(bytes, false, call.caller());
    if Buffer::of(call, 0).fields.workspace == 0 {
        limits::doom_unless_admitted(Demand::Buffer, bytes, call.caller());
    }
    Then::Return(0)
}

fn allocate(call: &mut Call, _: &Entry) -> Then {
    let Fields { sides: [0, _], bytes: bytes @ 1.., dtype, .. } = Buffer::of(call, 0).fields else {
        return Then::Leave;
    };
    check_dtype(dtype, call.caller());
    ask_for(bytes, call)
}

fn expand(call: &mut Call, _: &Entry) -> Then {
    if call.word(1) > Buffer::of(call, 0).bytes() {
        ask_for(call.word(1), call)
    } else {
        Then::Leave
    }
}

fn close(_: &mut Call, _: &Entry) -> Then {
    record(|recorder| {
        recorder.libraries().nd4j.is_closing = true;
        Some(())
    });
    Then::Leave
}

fn delete(call: &mut Call, _: &Entry) -> Then {
    let (buffer, caller) = (Buffer::of(call, 0), call.caller());
    record(|recorder| {
        let is_closing = core::mem::take(&mut recorder.libraries().nd4j.is_closing);
        if buffer.state().is_empty() || recorder.switches().is_unstarted() {
            return Some(());
        }
        let stack =
            if is_closing { Some(recorder.stack(caller)?) } else { recorder.free_stack(caller)? };
        recorder.note_cleaning(|| Address(buffer.object as u64), caller)?;
        recorder.write(news(buffer.object, Change::Closed, State::default(), stack))
    });
    Then::Leave
}
