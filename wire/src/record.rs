//! The records that a ring carries, and their encoding in 64-bit words. It never allocates.
//!
//! The low two bits of a record's first word say what follows:
//!
//! | tag | record | words |
//! |---|---|---|
//! | 1 | the stamp of the records after it | ticks |
//! | 2 | a heap block under 4 GiB is born | address and family; size and stack |
//! | 3 | a heap block dies | address and family |
//! | 0 | any other | kind and both lengths; fields; a tail of bytes |
//!
//! A long record states how many fields it has, and a reader ignores those that it does not know.
//! A tail that does not fit its chunk starts in `PART` records.

use crate::buffer::Buffer;
use crate::device::Device;
use crate::garbage::Garbage;
use crate::hook::Hook;
use crate::profile::Profile;
use crate::scan::{Parking, Purpose};
use crate::sign::Sign;
use crate::tensor::Tensor;
use crate::{
    Address, Bytes, Language, Obstacle, Pc, Question, SourceId, StackId, Switches, Ticks, Topic,
};

pub(crate) const TAG_MASK: u64 = 3;
pub(crate) const TAG_STAMP: u64 = 1;
pub(crate) const TAG_ALLOC: u64 = 2;
pub(crate) const TAG_FREE: u64 = 3;

/// The most fields that a reader keeps of one record.
pub(crate) const MAX_FIELDS: usize = 6;
/// The longest tail of a record, in bytes. A writer cuts a longer one.
pub const MAX_TAIL: usize = 1 << 20;

pub(crate) const PART: u8 = 1;
const ALLOC: u8 = 2;
const FREE: u8 = 3;
const KEEP: u8 = 4;
const TRACK: u8 = 5;
const UNTRACK: u8 = 6;
const FRAME: u8 = 7;
const THREAD: u8 = 8;
const FORK: u8 = 9;
const COMMAND: u8 = 10;
const LOAD: u8 = 11;
const UNLOAD: u8 = 12;
const WITNESS: u8 = 13;
const MAP: u8 = 14;
const UNMAP: u8 = 15;
const KEEP_MAPPED: u8 = 16;
const FREE_ALL: u8 = 17;
const LAUNCH: u8 = 18;
const LAUNCH_FAILED: u8 = 19;
const EXIT: u8 = 20;
const REAPED: u8 = 21;
const GAP: u8 = 22;
const SCAN: u8 = 23;
const IGNORE: u8 = 24;
const IGNORING: u8 = 25;
const REGION: u8 = 26;
const OP: u8 = 27;
const RELABEL: u8 = 28;
const SNAPSHOT: u8 = 29;
const CLEAR_SNAPSHOTS: u8 = 30;
const SWITCHED: u8 = 31;
const QUESTION: u8 = 32;
const SOURCE: u8 = 33;
const RUNTIME: u8 = 34;
const CLEANING: u8 = 35;
const GARBAGE: u8 = 38;
const STACK_TEXT: u8 = 41;
const ATTACH: u8 = 42;
// 43 to 49 are in `tensor.rs`, 50 to 52 in `hook.rs`, 53 in `sign.rs`, 54 in `device.rs` and 55 in
// `buffer.rs`.
const SAMPLING: u8 = 56;
const MOVED: u8 = 57;
// 58 is in `profile.rs`.
const NO_MANAGED_FRAMES: u8 = 59;

/// The group of functions that made or released a heap block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// `malloc`, its aligned relatives, and `free`.
    Malloc,
    /// `realloc`. Its release stands unless a [`Record::Keep`] follows.
    Realloc,
    /// `new` and `delete`.
    New,
    /// `new[]` and `delete[]`.
    NewArray,
}

impl Family {
    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        match bits & 3 {
            0 => Self::Malloc,
            1 => Self::Realloc,
            2 => Self::New,
            _ => Self::NewArray,
        }
    }
}

/// An executable or library in the host's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Module<'a> {
    /// Its lowest address.
    pub start: Address,
    /// The address past its highest.
    pub end: Address,
    /// What the loader added to the addresses in its file.
    pub bias: u64,
    /// Whether this is `libdripline.so`, whose frames no stack shows.
    pub is_dripline: bool,
    /// The [`fingerprint`](crate::folder::fingerprint) of its file, or 0. It stands in for a
    /// missing build id.
    pub fingerprint: u64,
    /// How many bytes of `build_id_and_path` are the build id.
    pub build_id_len: u8,
    /// The GNU build id, then the path.
    pub build_id_and_path: &'a [u8],
}

/// Something that the host did, and that keeps dripline from seeing all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// A library was loaded with `RTLD_DEEPBIND`.
    DeepBind,
    /// A library was loaded into a namespace of its own.
    Namespace,
    /// A variable of dripline's has a value that makes no sense.
    BadSetting,
    /// The entry points of an allocator could not be hooked.
    Unhooked,
    /// A library that defines `malloc` comes before dripline's.
    Shadowed,
    /// The variable with the limits has a mistake in it.
    BadLimit,
    /// The variable that asks for a sample has no size that can be used.
    BadSample,
}

impl Gap {
    /// Whether blocks may come and go unseen by it.
    pub fn hides_blocks(self) -> bool {
        !matches!(self, Self::BadSetting | Self::BadLimit | Self::BadSample)
    }
}

/// One event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's line explains its fields")]
pub enum Record<'a> {
    /// A heap block was handed out. Published after the real call. During a pause its stack is
    /// [`StackId::unlisted`], as is a mapping's.
    Alloc { address: Address, bytes: Bytes, stack: StackId, family: Family },
    /// A heap block is being released. Published before the real call.
    Free { address: Address, family: Family },
    /// The same, with the stack that releases it.
    FreeBy { address: Address, family: Family, stack: StackId },
    /// The `realloc` that just released this block failed, so the block lives on.
    Keep { address: Address },
    /// That `realloc` is over, and its new block is not in the sample.
    Moved,
    /// A heap block is recorded only if it is [chosen](crate::sample), about once in so many bytes.
    Sampling { interval: Bytes },
    /// A resource of the named kind was born.
    Track { resource: &'a [u8], address: Address, bytes: Bytes, stack: StackId },
    /// A resource of the named kind died, perhaps by a known stack.
    Untrack { resource: &'a [u8], address: Address, stack: Option<StackId> },
    /// Stack `id` is stack `parent` with one more frame inside it. Published before any use.
    Frame { id: StackId, parent: StackId, pc: Pc },
    /// The ring's next records come from this thread, which is `ops` deep in ops. Unless the ring
    /// `is_spare`, its earlier thread has ended.
    Thread { tid: u32, ops: u32, is_spare: bool },
    /// The process is about to fork a child that will name `serial` in its identity.
    Fork { serial: u64 },
    /// The process's arguments, each ended by a NUL.
    Command(&'a [u8]),
    /// A module is loaded. Published before any frame in it.
    Load(Module<'a>),
    /// The module that starts here is gone.
    Unload { start: Address },
    /// Checking mode: the plain unwinder's view of `stack`, as native-endian 64-bit addresses,
    /// innermost first.
    Witness { stack: StackId, addresses: &'a [u8] },
    /// The program mapped this range, or moved its break over it. Published after the real call.
    Map { address: Address, bytes: Bytes, stack: StackId },
    /// This range is being unmapped, perhaps by a known stack. Published before the real call. If
    /// it `moves`, a [`Record::Map`] or a [`Record::KeepMapped`] follows.
    Unmap { address: Address, bytes: Bytes, moves: bool, stack: Option<StackId> },
    /// The call that just unmapped a range from here failed, so the range lives on.
    KeepMapped { address: Address },
    /// All heap blocks that start in this range are being released.
    FreeAll { address: Address, bytes: Bytes },
    /// From `at` on, process `pid` runs `program`. A `pid` of 0 is a child whose id libc keeps to
    /// itself. Like the next three, it carries its own time, which orders it among other channels'.
    Launch { pid: u32, at: Ticks, obstacle: Option<Obstacle>, program: &'a [u8] },
    /// The last launch in `pid` did not happen.
    LaunchFailed { pid: u32, at: Ticks },
    /// This process is exiting with `status`.
    Exit { at: Ticks, status: u8 },
    /// Child `pid` has ended with this status of `wait`'s.
    Reaped { pid: u32, at: Ticks, status: i32 },
    /// Something is not seen, on account of `subject`.
    Gap { gap: Gap, subject: &'a [u8] },
    /// The process waits for its scan number `serial`, unless `parking` has failed.
    Scan { serial: u64, purpose: Purpose, parking: Parking },
    /// The heap block that holds this address is no leak, and neither is what it points to.
    Ignore { address: Address },
    /// Whether that goes for the next heap blocks of the ring's thread.
    Ignoring(bool),
    /// Pointers in this range keep blocks alive from now on, or no longer.
    Region { address: Address, bytes: Bytes, is_root: bool },
    /// The ring's thread is now `depth` deep in ops. If it has just entered one, that has a `name`,
    /// and an empty one stands for the op around it.
    Op { depth: u32, name: Option<&'a [u8]> },
    /// The resource at this address belongs to an op. `names` are the resource's kind and
    /// the op, each ended by a NUL.
    Relabel { address: Address, names: &'a [u8] },
    /// The stack of the ring's next [`Record::Attach`], as the program has written it.
    StackText { text: &'a [u8] },
    /// The resource of the named kind at this address was made by that stack, in `owner`'s code.
    Attach { address: Address, owner: Language, resource: &'a [u8] },
    /// This moment is marked with a name, or if that is empty with a number alone.
    Snapshot { name: &'a [u8] },
    /// The snapshots so far are forgotten.
    ClearSnapshots,
    /// What the process records has changed, or was so from its start.
    Switched(Switches),
    /// News of the collections of garbage that the user has asked for.
    Garbage(Garbage),
    /// A thread waits for an answer.
    Question(Question<'a>),
    /// A place in managed code, with its [frames](crate::SourceFrame::all) from the innermost: more than
    /// one where calls were inlined. Published before any use.
    Source { id: SourceId, language: Language, frames: &'a [u8] },
    /// The user wants no frames of managed runtimes. Published before any runtime.
    NoManagedFrames,
    /// The process runs this managed runtime. Unless it `is_walked`, stacks lack its frames.
    Runtime { language: Language, is_walked: bool, name: &'a [u8] },
    /// The ring's next record releases what is at this address on behalf of a dead object: its thread
    /// runs cleaners or finalizers.
    Cleaning { address: Address },
    /// An event of a tensor library.
    Tensor(Tensor<'a>),
    /// News of diverted functions.
    Hook(Hook<'a>),
    /// Something that bears on findings.
    Sign(Sign<'a>),
    /// An event of a device's memory.
    Device(Device),
    /// An event of a data buffer or a workspace.
    Buffer(Buffer<'a>),
    /// A sample of where the time goes, or news about those.
    Profile(Profile<'a>),
}

/// The field of a stack that a record may lack.
pub(crate) fn optional(stack: Option<StackId>) -> u64 {
    stack.map_or(u64::MAX, |stack| stack.0.into())
}

/// The stack that a field names, if any: the inverse of [`optional`].
pub(crate) fn stack_in(field: u64) -> Option<StackId> {
    u32::try_from(field).ok().map(StackId)
}

pub(crate) fn stamp_word(stamp: Ticks) -> u64 {
    stamp.0 << 2 | TAG_STAMP
}

#[inline(always)]
pub(crate) fn stamp_of(word: u64) -> Ticks {
    Ticks(word >> 2)
}

/// That in the first word of a short record.
#[inline(always)]
pub(crate) fn address_of(head: u64) -> Address {
    Address(head >> 8)
}

/// The first word of a long record.
#[derive(Clone, Copy)]
pub(crate) struct LongHeader {
    pub(crate) kind: u8,
    pub(crate) fields: usize,
    pub(crate) tail: usize,
}

impl LongHeader {
    pub(crate) fn word(self) -> u64 {
        u64::from(self.kind) << 2 | (self.fields as u64) << 8 | (self.tail as u64) << 16
    }

    pub(crate) fn of(word: u64) -> Self {
        Self {
            kind: word as u8 >> 2,
            fields: usize::from((word >> 8) as u8),
            tail: (word >> 16) as usize,
        }
    }
}

/// What takes a record's encoding.
pub(crate) trait Encoder {
    fn short<const N: usize>(&mut self, words: [u64; N]) -> Option<()>;
    fn long(&mut self, kind: u8, fields: &[u64], tail: &[u8]) -> Option<()>;
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub(crate) fn encode(self, out: &mut impl Encoder) -> Option<()> {
        let head = |address: Address, family, tag| address.0 << 8 | (family as u64) << 2 | tag;
        match self {
            Self::Alloc { address, bytes, stack, family } => {
                if address.0 >> 56 == 0 && bytes.0 >> 32 == 0 {
                    out.short([
                        head(address, family, TAG_ALLOC),
                        bytes.0 << 32 | u64::from(stack.0),
                    ])
                } else {
                    out.long(ALLOC, &[address.0, bytes.0, stack.0.into(), family as u64], &[])
                }
            }
            Self::Free { address, family } => {
                if address.0 >> 56 == 0 {
                    out.short([head(address, family, TAG_FREE)])
                } else {
                    out.long(FREE, &[address.0, family as u64], &[])
                }
            }
            Self::FreeBy { address, family, stack } => {
                out.long(FREE, &[address.0, family as u64, stack.0.into()], &[])
            }
            Self::Keep { address } => out.long(KEEP, &[address.0], &[]),
            Self::Moved => out.long(MOVED, &[], &[]),
            Self::Sampling { interval } => out.long(SAMPLING, &[interval.0], &[]),
            Self::Track { resource, address, bytes, stack } => {
                out.long(TRACK, &[address.0, bytes.0, stack.0.into()], resource)
            }
            Self::Untrack { resource, address, stack } => {
                out.long(UNTRACK, &[address.0, optional(stack)], resource)
            }
            Self::Frame { id, parent, pc } => {
                out.long(FRAME, &[id.0.into(), parent.0.into(), pc.0], &[])
            }
            Self::Thread { tid, ops, is_spare } => {
                out.long(THREAD, &[tid.into(), ops.into(), is_spare.into()], &[])
            }
            Self::Fork { serial } => out.long(FORK, &[serial], &[]),
            Self::Command(arguments) => out.long(COMMAND, &[], arguments),
            Self::Load(module) => {
                let flags = u64::from(module.build_id_len) | u64::from(module.is_dripline) << 8;
                let fields = [module.start.0, module.end.0, module.bias, module.fingerprint, flags];
                out.long(LOAD, &fields, module.build_id_and_path)
            }
            Self::Unload { start } => out.long(UNLOAD, &[start.0], &[]),
            Self::Witness { stack, addresses } => out.long(WITNESS, &[stack.0.into()], addresses),
            Self::Map { address, bytes, stack } => {
                out.long(MAP, &[address.0, bytes.0, stack.0.into()], &[])
            }
            Self::Unmap { address, bytes, moves, stack } => {
                out.long(UNMAP, &[address.0, bytes.0, moves.into(), optional(stack)], &[])
            }
            Self::KeepMapped { address } => out.long(KEEP_MAPPED, &[address.0], &[]),
            Self::FreeAll { address, bytes } => out.long(FREE_ALL, &[address.0, bytes.0], &[]),
            Self::Launch { pid, at, obstacle, program } => {
                let obstacle = obstacle.map_or(0, |obstacle| obstacle as u64);
                out.long(LAUNCH, &[pid.into(), at.0, obstacle], program)
            }
            Self::LaunchFailed { pid, at } => out.long(LAUNCH_FAILED, &[pid.into(), at.0], &[]),
            Self::Exit { at, status } => out.long(EXIT, &[at.0, status.into()], &[]),
            Self::Reaped { pid, at, status } => {
                out.long(REAPED, &[pid.into(), at.0, status as u64], &[])
            }
            Self::Gap { gap, subject } => out.long(GAP, &[gap as u64], subject),
            Self::Scan { serial, purpose, parking } => {
                out.long(SCAN, &[serial, purpose as u64, parking.encode()], &[])
            }
            Self::Ignore { address } => out.long(IGNORE, &[address.0], &[]),
            Self::Ignoring(is_ignoring) => out.long(IGNORING, &[is_ignoring.into()], &[]),
            Self::Region { address, bytes, is_root } => {
                out.long(REGION, &[address.0, bytes.0, is_root.into()], &[])
            }
            Self::Op { depth, name } => {
                out.long(OP, &[depth.into(), name.is_some().into()], name.unwrap_or_default())
            }
            Self::Relabel { address, names } => out.long(RELABEL, &[address.0], names),
            Self::StackText { text } => out.long(STACK_TEXT, &[], text),
            Self::Attach { address, owner, resource } => {
                out.long(ATTACH, &[address.0, owner as u64], resource)
            }
            Self::Snapshot { name } => out.long(SNAPSHOT, &[], name),
            Self::ClearSnapshots => out.long(CLEAR_SNAPSHOTS, &[], &[]),
            Self::Switched(switches) => out.long(SWITCHED, &[switches.0], &[]),
            Self::Garbage(garbage) => out.long(GARBAGE, &garbage.encode(), &[]),
            Self::Question(Question { serial, topic, number, names }) => {
                out.long(QUESTION, &[serial, topic as u64, number], names)
            }
            Self::Source { id, language, frames } => {
                out.long(SOURCE, &[id.0.into(), language as u64], frames)
            }
            Self::NoManagedFrames => out.long(NO_MANAGED_FRAMES, &[], &[]),
            Self::Runtime { language, is_walked, name } => {
                out.long(RUNTIME, &[language as u64, is_walked.into()], name)
            }
            Self::Cleaning { address } => out.long(CLEANING, &[address.0], &[]),
            Self::Tensor(event) => event.encode(out),
            Self::Hook(event) => event.encode(out),
            Self::Sign(event) => event.encode(out),
            Self::Device(event) => event.encode(out),
            Self::Buffer(event) => event.encode(out),
            Self::Profile(event) => event.encode(out),
        }
    }

    #[inline(always)]
    pub(crate) fn short_alloc(head: u64, rest: u64) -> Self {
        Self::Alloc {
            address: address_of(head),
            bytes: Bytes(rest >> 32),
            stack: StackId(rest as u32),
            family: Family::from_bits(head >> 2),
        }
    }

    #[inline(always)]
    pub(crate) fn short_free(head: u64) -> Self {
        Self::Free { address: address_of(head), family: Family::from_bits(head >> 2) }
    }

    /// Decodes a long record; `None` if its kind is unknown or it lacks a field.
    pub(crate) fn long(kind: u8, fields: &[u64], tail: &'a [u8]) -> Option<Self> {
        // Of the fields that older spools lack.
        let added = |index: usize| fields.get(index).copied();
        let is_set = |index| added(index).is_some_and(|flag| flag != 0);
        Some(match (kind, fields) {
            (ALLOC, &[address, bytes, id, family, ..]) => Self::Alloc {
                address: Address(address),
                bytes: Bytes(bytes),
                stack: stack_in(id)?,
                family: Family::from_bits(family),
            },
            (FREE, &[address, family, id, ..]) => Self::FreeBy {
                address: Address(address),
                family: Family::from_bits(family),
                stack: stack_in(id)?,
            },
            (FREE, &[address, family]) => {
                Self::Free { address: Address(address), family: Family::from_bits(family) }
            }
            (KEEP, &[address, ..]) => Self::Keep { address: Address(address) },
            (MOVED, _) => Self::Moved,
            (SAMPLING, &[interval @ 1..=crate::sample::LARGEST, ..]) => {
                Self::Sampling { interval: Bytes(interval) }
            }
            (TRACK, &[address, bytes, id, ..]) => Self::Track {
                resource: tail,
                address: Address(address),
                bytes: Bytes(bytes),
                stack: stack_in(id)?,
            },
            (UNTRACK, &[address, ..]) => Self::Untrack {
                resource: tail,
                address: Address(address),
                stack: added(1).and_then(stack_in),
            },
            (FRAME, &[id, parent, pc, ..]) => {
                Self::Frame { id: stack_in(id)?, parent: stack_in(parent)?, pc: Pc(pc) }
            }
            (THREAD, &[tid, ..]) => Self::Thread {
                tid: tid.try_into().ok()?,
                ops: added(1).unwrap_or(0).try_into().ok()?,
                is_spare: is_set(2),
            },
            (FORK, &[serial, ..]) => Self::Fork { serial },
            (COMMAND, _) => Self::Command(tail),
            (LOAD, &[start, end, bias, fingerprint, flags, ..]) => Self::Load(Module {
                start: Address(start),
                end: Address(end),
                bias,
                is_dripline: flags >> 8 & 1 == 1,
                fingerprint,
                build_id_len: flags as u8,
                build_id_and_path: tail,
            }),
            (UNLOAD, &[start, ..]) => Self::Unload { start: Address(start) },
            (WITNESS, &[id, ..]) => Self::Witness { stack: stack_in(id)?, addresses: tail },
            (MAP, &[address, bytes, id, ..]) => {
                Self::Map { address: Address(address), bytes: Bytes(bytes), stack: stack_in(id)? }
            }
            (UNMAP, &[address, bytes, ..]) => Self::Unmap {
                address: Address(address),
                bytes: Bytes(bytes),
                moves: is_set(2),
                stack: added(3).and_then(stack_in),
            },
            (KEEP_MAPPED, &[address, ..]) => Self::KeepMapped { address: Address(address) },
            (FREE_ALL, &[address, bytes, ..]) => {
                Self::FreeAll { address: Address(address), bytes: Bytes(bytes) }
            }
            (LAUNCH, &[pid, at, obstacle, ..]) => Self::Launch {
                pid: pid.try_into().ok()?,
                at: Ticks(at),
                obstacle: Obstacle::from_number(obstacle),
                program: tail,
            },
            (LAUNCH_FAILED, &[pid, at, ..]) => {
                Self::LaunchFailed { pid: pid.try_into().ok()?, at: Ticks(at) }
            }
            (EXIT, &[at, status, ..]) => Self::Exit { at: Ticks(at), status: status as u8 },
            (REAPED, &[pid, at, status, ..]) => {
                Self::Reaped { pid: pid.try_into().ok()?, at: Ticks(at), status: status as i32 }
            }
            (GAP, &[gap, ..]) => {
                let all = [
                    Gap::DeepBind,
                    Gap::Namespace,
                    Gap::BadSetting,
                    Gap::Unhooked,
                    Gap::Shadowed,
                    Gap::BadLimit,
                    Gap::BadSample,
                ];
                Self::Gap { gap: all.into_iter().find(|&each| each as u64 == gap)?, subject: tail }
            }
            (SCAN, &[serial, purpose, parking, ..]) => Self::Scan {
                serial,
                purpose: match purpose {
                    0 => Purpose::Last,
                    2 => Purpose::Dump,
                    _ => Purpose::Interim,
                },
                parking: Parking::decode(parking),
            },
            (IGNORE, &[address, ..]) => Self::Ignore { address: Address(address) },
            (IGNORING, &[is_ignoring, ..]) => Self::Ignoring(is_ignoring != 0),
            (REGION, &[address, bytes, is_root, ..]) => Self::Region {
                address: Address(address),
                bytes: Bytes(bytes),
                is_root: is_root != 0,
            },
            (OP, &[depth, enters, ..]) => {
                Self::Op { depth: depth.try_into().ok()?, name: (enters != 0).then_some(tail) }
            }
            (RELABEL, &[address, ..]) => Self::Relabel { address: Address(address), names: tail },
            (STACK_TEXT, _) => Self::StackText { text: tail },
            (ATTACH, &[address, owner, ..]) => Self::Attach {
                address: Address(address),
                owner: Language::from_number(owner)?,
                resource: tail,
            },
            (SNAPSHOT, _) => Self::Snapshot { name: tail },
            (CLEAR_SNAPSHOTS, _) => Self::ClearSnapshots,
            (SWITCHED, &[switches, ..]) => Self::Switched(Switches(switches)),
            (GARBAGE, &[kind, trouble, ..]) => Self::Garbage(Garbage::decode([kind, trouble])?),
            (QUESTION, &[serial, topic, number, ..]) => {
                let topic = Topic::from_number(topic)?;
                Self::Question(Question { serial, topic, number, names: tail })
            }
            (SOURCE, &[id, language, ..]) => Self::Source {
                id: SourceId(id.try_into().ok()?),
                language: Language::from_number(language)?,
                frames: tail,
            },
            (NO_MANAGED_FRAMES, _) => Self::NoManagedFrames,
            (RUNTIME, &[language, is_walked, ..]) => Self::Runtime {
                language: Language::from_number(language)?,
                is_walked: is_walked != 0,
                name: tail,
            },
            (CLEANING, &[address, ..]) => Self::Cleaning { address: Address(address) },
            _ => Tensor::decode(kind, fields, tail)
                .map(Self::Tensor)
                .or_else(|| Buffer::decode(kind, fields, tail).map(Self::Buffer))
                .or_else(|| Hook::decode(kind, fields, tail).map(Self::Hook))
                .or_else(|| Device::decode(kind, fields).map(Self::Device))
                .or_else(|| Profile::decode(kind, fields, tail).map(Self::Profile))
                .or_else(|| Sign::decode(kind, fields, tail).map(Self::Sign))?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_ignores_fields_that_it_does_not_know() {
        let expected = Record::Alloc {
            address: Address(16),
            bytes: Bytes(7),
            stack: StackId(3),
            family: Family::New,
        };
        assert_eq!(Record::long(ALLOC, &[16, 7, 3, 2, 4096], &[]), Some(expected));
        assert_eq!(Record::long(ALLOC, &[16, 7, 3], &[]), None);
    }
}
