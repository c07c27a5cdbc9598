//! The functions that a hooks file names. Nothing is known of their signatures, so a call gets a
//! copy of its caller's whole frame, and every register as it was.

use std::sync::OnceLock;

use ::hooks::{Function, Place, Resource, Role, Type, Value};
use wire::hook::{Hook, News};
use wire::sign::Sign;
use wire::{Address, Bytes, Record};

use super::tell;
use super::telling::ask;
use crate::arch::{self, Call, Caller};
use crate::divert::{self, Arrival, Entry, Order, Scope, Task, Then};
use crate::exports::Patcher;
use crate::recorder::{Pen, Recorder, record};
use crate::stack::Aside;
use crate::stack::modules::Module;
use crate::{os, settings};

/// Both the parser and the demangler recurse.
const STACK_BYTES: usize = 1 << 20;
/// What is copied of a frame that no unwind table describes, such as a JIT's.
const UNKNOWN_FRAME_BYTES: u64 = 512;
/// Any stack has room for a copy of this size. A larger one needs the margin too.
const SMALL_FRAME_BYTES: u64 = 1024;
const MARGIN_BYTES: u64 = 16 << 10;

static RESOURCES: OnceLock<Result<Vec<Resource>, String>> = OnceLock::new();

/// A thread's last call of a function that destroys.
#[derive(Default)]
pub(super) struct State {
    call: Scope,
    handle: usize,
    resource: usize,
    entry: usize,
}

impl State {
    /// Whether that call may have passed the handle on to this one, which is then no second release.
    fn is_passed_on(&mut self, handle: usize, entry: &Entry, caller: Caller) -> bool {
        let (resource, entry) = (entry.context_address(), core::ptr::from_ref(entry) as usize);
        let is_inside = self.call.holds(caller) || (self.call.is_at(caller) && self.entry != entry);
        let is_passed_on = (self.handle, self.resource) == (handle, resource) && is_inside;
        if !is_passed_on {
            *self = Self { call: Scope::default(), handle, resource, entry };
            self.call.enter(caller);
        }
        is_passed_on
    }
}

fn read() -> Result<Vec<Resource>, String> {
    let Some(path) = settings::get().and_then(|settings| settings.hooks.as_ref()) else {
        return Ok(Vec::new());
    };
    let bytes =
        os::read_file(path.as_c_str(), ::hooks::MOST_BYTES + 1).ok_or("it cannot be read")?;
    let parse = || Some(::hooks::parse(&String::from_utf8_lossy(&bytes)));
    let parsed = Aside::once_with(STACK_BYTES, parse).ok_or("memory ran out")?;
    parsed.map_err(|error| format!("line {}: {}", error.line, error.message))
}

fn functions() -> impl Iterator<Item = (&'static Resource, usize, &'static Function)> {
    let resources = RESOURCES.get_or_init(read).iter().flatten();
    resources.flat_map(|it| it.functions.iter().enumerate().map(move |(at, each)| (it, at, each)))
}

fn tell_of(pen: &mut Pen, news: News, resource: &Resource, function: &Function) -> Option<()> {
    tell(pen, news, resource.name.as_bytes(), function.symbol.text().as_bytes())
}

/// Tells a program's first channel what is declared. As dripline's own work.
pub(crate) fn introduce(pen: &mut Pen) -> Option<()> {
    if let Err(why) = RESOURCES.get_or_init(read) {
        tell(pen, News::Unusable, settings::get()?.hooks.as_ref()?.as_bytes(), why.as_bytes())?;
    }
    functions().try_for_each(|(resource, _, it)| tell_of(pen, News::Wanted, resource, it))
}

pub(super) fn notice_load(module: &Module, arrival: Arrival, pen: &mut Pen) -> Option<()> {
    static TASK: Task = Task {
        before: |call, entry| arch::keeping_wide_vectors(|| before(call, entry)),
        after: |call, entry| arch::keeping_wide_vectors(|| after(call, entry)),
    };
    let Some(exports) = functions().next().and_then(|_| module.functions()) else {
        return Some(());
    };
    let mut patcher = Patcher::new(module);
    Aside::once_with(STACK_BYTES, || {
        for export in exports {
            let name = export.name.to_str().unwrap_or_default();
            let is_diverted = divert::origin_of(export.address()) != export.address();
            let named = |role| functions().filter(move |it| it.2.role == role);
            // What a function such as `realloc` destroys must end before its result is born.
            for (resource, detail, function) in named(Role::Destroy).chain(named(Role::Create)) {
                if !function.symbol.matches(name) || (arrival == Arrival::Late && is_diverted) {
                    continue;
                }
                let context = core::ptr::from_ref(resource) as usize;
                let order = Order { task: &TASK, detail, context };
                let news = if module.is_executable() {
                    News::InExecutable
                } else if arrival == Arrival::Early && !module.is_dripline() {
                    divert::divert(&mut patcher, export, order)
                        .map_or(News::Missed, |()| News::Found)
                } else {
                    News::Missed
                };
                tell_of(pen, news, resource, function)?;
            }
        }
        Some(())
    })
}

/// Says that none of them can be counted on.
pub(crate) fn miss_all(pen: &mut Pen) -> Option<()> {
    functions().try_for_each(|(resource, _, it)| tell_of(pen, News::Missed, resource, it))
}

fn declaration(entry: &Entry) -> Option<(&'static Resource, &'static Function)> {
    // SAFETY: `notice_load` took it from `RESOURCES`.
    let resource: &Resource = unsafe { entry.context() };
    Some((resource, resource.functions.get(entry.detail())?))
}

/// `None` if a pointer leads nowhere, as one may that the file is wrong about.
fn value_in(call: &Call, Value { place, cast }: Value) -> Option<i64> {
    Some(cast.of(match place {
        Place::Constant(number) => number,
        Place::Result => call.result() as u64,
        Place::Word(index) => call.word(index) as u64,
        Place::Behind(index) => {
            let (first, page) = (call.word(index) as u64, arch::PAGE as u64);
            let last = first.checked_add(cast.bytes() as u64 - 1)?;
            let is_here = |at: u64| at / page == call.caller().sp().wrapping_sub(1) / page;
            let is_readable = |at| is_here(at) || os::is_readable(at);
            if !is_readable(first) || (first / page != last / page && !is_readable(last)) {
                return None;
            }
            // SAFETY: these bytes were just found readable.
            let byte = |at| unsafe { (at as *const u8).read_volatile() };
            (first..=last).rev().fold(0, |word, at| word << 8 | u64::from(byte(at)))
        }
    }))
}

/// `None` for what by custom is no handle: a null pointer, -1, or a negative number.
fn handle_in(call: &Call, function: &Function) -> Option<Address> {
    let handle = value_in(call, function.handle)?;
    let is_handle = match function.handle.cast {
        Type::Long => handle != 0 && handle != -1,
        _ => handle >= 0,
    };
    is_handle.then_some(Address(handle as u64))
}

/// How many words the frame of `caller` has, if the stack has room for a copy.
fn frame_words(caller: Caller, recorder: &mut Recorder) -> Option<Option<usize>> {
    let (sp, page) = (caller.sp(), arch::PAGE as u64);
    let bytes = recorder.frame_bytes(caller)?.unwrap_or_else(|| {
        let is_whole = os::is_readable(sp + UNKNOWN_FRAME_BYTES - 1);
        if is_whole { UNKNOWN_FRAME_BYTES } else { sp.next_multiple_of(page) - sp }
    });
    let below = |depth| os::is_readable(sp.wrapping_sub(depth));
    let has_room =
        bytes <= SMALL_FRAME_BYTES || (0..bytes + MARGIN_BYTES).step_by(arch::PAGE).all(below);
    Some(has_room.then_some(bytes as usize / 8))
}

fn before(call: &mut Call, entry: &Entry) -> Then {
    let Some((resource, function)) = declaration(entry) else { return Then::Leave };
    let (shared, caller) = (&*call, call.caller());
    let job = |recorder: &mut Recorder| {
        let switches = recorder.switches();
        let kept = match function.role {
            Role::Create if switches.is_paused() => return Some(None),
            Role::Create => recorder.libraries().births.count,
            Role::Destroy => match handle_in(shared, function) {
                Some(handle) if !switches.is_unstarted() => handle.0 as usize,
                _ => return Some(None),
            },
        };
        let must_return = function.role == Role::Create || function.success.is_some();
        let words = if must_return { frame_words(caller, recorder)? } else { None };
        if must_return && words.is_none() {
            tell_of(recorder.pen(), News::Missed, resource, function)?;
        }
        if function.role == Role::Destroy {
            let (resource, address) = (resource.name.as_bytes(), Address(kept as u64));
            let stack = recorder.free_stack(caller)?;
            if recorder.libraries().declared.is_passed_on(kept, entry, caller) {
                recorder.write(Record::Sign(Sign::Foreign { address, is_made: false }))?;
            }
            recorder.note_cleaning(|| address, caller)?;
            recorder.write(match words {
                Some(_) => Record::Hook(Hook::Releasing { resource, address, stack }),
                None => Record::Untrack { resource, address, stack },
            })?;
        }
        Some(words.map(|words| (words, kept)))
    };
    let Some((words, kept)) = ask(job).flatten() else {
        return Then::Leave;
    };
    call.kept[0] = kept;
    Then::Return(words)
}

fn after(call: &Call, entry: &Entry) {
    let Some((declared, function)) = declaration(entry) else { return };
    let ([kept, _], resource) = (call.kept, declared.name.as_bytes());
    let job = |recorder: &mut Recorder| {
        let has_failed = function.success.is_some_and(|it| !it.holds(call.result() as u64));
        if function.role == Role::Destroy {
            let address = Address(kept as u64);
            return recorder.write(Record::Hook(Hook::Released { resource, address, has_failed }));
        }
        let Some(address) = handle_in(call, function).filter(|_| !has_failed) else {
            return Some(());
        };
        let what = (address.0 as usize, resource.as_ptr() as usize);
        if !recorder.libraries().births.is_new(kept, what) {
            return Some(());
        }
        let factors =
            function.size.iter().map(|&factor| value_in(call, factor).unwrap_or(0).max(0));
        // A size that no memory has comes of a wrong declaration, and would spoil every sum.
        let bytes = factors.reduce(i64::saturating_mul).map_or(0, |bytes| bytes as u64);
        let bytes = Bytes(if bytes < arch::USUAL_ADDRESS_LIMIT { bytes } else { 0 });
        let stack = recorder.stack(call.caller())?;
        recorder.write(Record::Track { resource, address, bytes, stack })
    };
    record(job);
}
