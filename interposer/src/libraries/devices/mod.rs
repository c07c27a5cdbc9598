//! CUDA's runtime and driver, and HIP's runtime.
//!
//! A runtime that is linked statically has no symbols to divert. It gets the driver's functions from
//! `dlsym` and `cuGetProcAddress`, and both give stubs. A thread's outermost call is the one that counts.

mod table;

use core::ffi::CStr;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Release};

use wire::device::{Device, Memory, Sort, Vendor};
use wire::hook::News;
use wire::{Address, Bytes, Record, StackId};

use super::telling::{ask, check_size};
use super::{field, tell};
use crate::arch::{Call, Caller};
use crate::divert::{self, Entry, Order, Scope, Task, Then};
use crate::exports::Patcher;
use crate::limits::{self, Demand};
use crate::real::Function;
use crate::recorder::{Pen, Recorder, record};
use crate::stack::modules::Module;
use crate::{guard, os, private};
use table::{Action, FUNCTIONS, Size};

/// Each library's name and vendor, a function that only it has, and the one that gives the device.
const LIBRARIES: [(&str, Vendor, &CStr, &CStr); 3] = [
    ("CUDA", Vendor::Cuda, c"cudaMalloc", c"cudaGetDevice"),
    ("CUDA", Vendor::Cuda, c"cuMemAlloc_v2", c"cuCtxGetDevice"),
    ("HIP", Vendor::Hip, c"hipMalloc", c"hipGetDevice"),
];
/// The same number in all three.
const OUT_OF_MEMORY: usize = 2;
/// `cudaMalloc3D` has the most on the stack.
const WORDS: usize = 3;

static TASK: Task = Task { before, after };
/// The driver's `cuPointerGetAttribute`.
static GET_ATTRIBUTE: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub(super) struct State {
    call: Scope,
}

/// What is known of one library. Its functions are called only from its own hooks.
struct Library {
    vendor: Vendor,
    get_device: Option<Function>,
    get_context: Option<Function>,
}

pub(super) fn notice_load(module: &Module, can_divert: bool, pen: &mut Pen) -> Option<()> {
    // One that lies outside the module has been diverted: the module is met again.
    let own = |name| module.export(name).map(|it| it.start).filter(|&start| module.holds(start));
    let Some(&(name, vendor, _, get_device)) = LIBRARIES.iter().find(|it| own(it.2).is_some())
    else {
        return Some(());
    };
    // An executable's runtime is seen where it calls the driver.
    if module.is_executable() {
        return Some(());
    }
    // SAFETY: see `Library`.
    let function = |name| unsafe { Function::at(own(name)? as usize) };
    let library = Library {
        vendor,
        get_device: function(get_device),
        get_context: function(c"cuCtxGetCurrent"),
    };
    if let Some(start) = own(c"cuPointerGetAttribute") {
        GET_ATTRIBUTE.store(start as usize, Release);
    }
    match can_divert.then(|| hook(module, library)).flatten() {
        Some(()) => Some(()),
        None => tell(pen, News::Unhooked, name.as_bytes(), module.path()),
    }
}

/// The driver whose code this was is gone.
pub(crate) fn notice_unload(code: &core::ops::Range<u64>) {
    if code.contains(&(GET_ATTRIBUTE.load(Acquire) as u64)) {
        GET_ATTRIBUTE.store(0, Release);
    }
}

fn hook(module: &Module, library: Library) -> Option<()> {
    let context = core::ptr::from_ref(private::leak(library)?) as usize;
    let mut patcher = Patcher::new(module);
    for export in module.functions()? {
        if let Some(detail) = table::of_symbol(export.name.to_bytes()) {
            divert::divert(&mut patcher, export, Order { task: &TASK, detail, context })?;
        }
    }
    Some(())
}

fn library_of(entry: &Entry) -> &'static Library {
    // SAFETY: `hook` made it.
    unsafe { entry.context() }
}

/// What a getter writes to the place that is its first argument, unless it fails.
fn got<T: Default>(getter: Option<Function>, [second, third]: [usize; 2]) -> Option<T> {
    let (mut value, saved) = (T::default(), guard::errno().get());
    // SAFETY: each caller gives the type that its getter writes.
    let status = unsafe { getter?.call(&raw mut value as usize, second, third) };
    guard::errno().set(saved);
    (status as i32 == 0).then_some(value)
}

impl Library {
    fn device(&self) -> u32 {
        got(self.get_device, [0; 2]).unwrap_or(0)
    }

    /// What a call for this sort makes, or has made at `address`.
    fn memory(&self, sort: Sort, call: &Call, address: Option<usize>) -> Memory {
        /// `CU_MEM_LOCATION_TYPE_DEVICE`, and `CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL`.
        const ON_DEVICE: u32 = 1;
        const ORDINAL: usize = 9;
        let (vendor, properties) = (self.vendor, call.word(2));
        if sort == Sort::Virtual && os::is_readable(properties as u64 + 8) {
            // SAFETY: an allocation's properties have its location there, which was found readable.
            let [place, index]: [u32; 2] = unsafe { field(properties, 8) };
            let is_on_host = place != ON_DEVICE;
            return Memory { vendor, sort, device: if is_on_host { 0 } else { index }, is_on_host };
        }
        // A pool or a stream may be another device's.
        let pooled = address.filter(|_| sort == Sort::Pooled && vendor == Vendor::Cuda);
        // SAFETY: a driver that has just served this call is loaded.
        let getter = || unsafe { Function::at(GET_ATTRIBUTE.load(Acquire)) };
        let device = pooled.and_then(|address| got(getter(), [ORDINAL, address]));
        let device = device.unwrap_or_else(|| self.device());
        Memory { vendor, sort, device, is_on_host: sort == Sort::Pinned }
    }
}

impl Size {
    /// Before the call, rows are taken to have no padding.
    fn of(self, call: &Call, has_returned: bool) -> usize {
        let pitch = |place, offset, width| {
            // SAFETY: the call has written the pitch there.
            if has_returned { unsafe { field(place, offset) } } else { width }
        };
        match self {
            Self::Second => call.word(1),
            Self::Rows => pitch(call.word(1), 0, call.word(2)).saturating_mul(call.word(3)),
            Self::Slices => {
                let rows = call.word(7).saturating_mul(call.word(8));
                pitch(call.word(0), 8, call.word(6)).saturating_mul(rows)
            }
        }
    }
}

fn address(word: usize) -> Address {
    Address(word as u64)
}

/// Writes the event that `event` makes of the caller's stack.
fn tell_by(caller: Caller, event: impl Fn(StackId) -> Device + Copy) {
    record(move |recorder| {
        let stack = recorder.stack(caller)?;
        recorder.write(Record::Device(event(stack)))
    });
}

fn leave(recorder: &mut Recorder) -> Option<()> {
    recorder.libraries().devices.call.leave();
    Some(())
}

fn before(call: &mut Call, entry: &Entry) -> Then {
    extern "C" fn out_of_memory() -> usize {
        OUT_OF_MEMORY
    }
    let Some(&(_, action)) = FUNCTIONS.get(entry.detail()) else { return Then::Leave };
    let (library, caller, first) = (library_of(entry), call.caller(), call.word(0));
    let enter = || ask(|recorder| Some(recorder.libraries().devices.call.enter(caller)));
    match action {
        Action::LookUp => return Then::Return(0),
        Action::Release(_) if first == 0 => return Then::Leave,
        _ if enter() != Some(true) => return Then::Leave,
        Action::Make(sort, size) => {
            let bytes = size.of(call, false);
            check_size(bytes, true, caller);
            let demand = || match library.memory(sort, call, None) {
                Memory { is_on_host: true, .. } => Demand::Pinned,
                Memory { device, .. } => Demand::Device(device),
            };
            if limits::are_enforced() && !limits::admit(demand(), bytes, caller) {
                record(leave);
                return Then::Instead(out_of_memory);
            }
        }
        Action::Release(sort) => {
            tell_by(caller, |stack| Device::Releasing { address: address(first), sort, stack })
        }
        Action::Unmap => {
            let bytes = Bytes(call.word(1) as u64);
            tell_by(caller, |stack| Device::Unmapped { address: address(first), bytes, stack })
        }
        Action::ResetCurrent | Action::Reset => {
            let device = if let Action::Reset = action { first as u32 } else { library.device() };
            tell_by(caller, |stack| Device::Reset { device, context: 0, stack })
        }
        Action::DestroyContext if first != 0 => {
            tell_by(caller, |stack| Device::Reset { device: 0, context: first as u64, stack })
        }
        Action::Map | Action::Retain | Action::DestroyContext => {}
    }
    Then::Return(WORDS)
}

fn after(call: &Call, entry: &Entry) {
    let Some(&(_, action)) = FUNCTIONS.get(entry.detail()) else { return };
    let (library, first, has_failed) = (library_of(entry), call.word(0), call.result() as i32 != 0);
    // SAFETY: a call that has succeeded has written to the place that is its first argument.
    let written = || if first == 0 { 0 } else { unsafe { field::<usize>(first, 0) } };
    let event = match action {
        Action::LookUp if has_failed => return,
        Action::LookUp => return looked_up(call, entry),
        Action::Release(_) => Some(Device::Released { address: address(first), has_failed }),
        _ if has_failed => None,
        Action::Make(sort, size) if written() != 0 => Some(Device::Made {
            address: address(written()),
            bytes: Bytes(size.of(call, true) as u64),
            memory: library.memory(sort, call, Some(written())),
            context: got(library.get_context, [0; 2]).unwrap_or(0),
            stack: None,
        }),
        Action::Map => {
            let (bytes, handle) = (Bytes(call.word(1) as u64), address(call.word(3)));
            Some(Device::Mapped { address: address(first), bytes, handle })
        }
        Action::Retain => Some(Device::Retained { handle: address(written()) }),
        _ => None,
    };
    record(|recorder| {
        let mut event = event;
        if let Some(Device::Made { stack, .. }) = &mut event
            && !recorder.switches().is_paused()
        {
            *stack = Some(recorder.stack(call.caller())?);
        }
        event.map_or(Some(()), |event| recorder.write(Record::Device(event))).and(leave(recorder))
    });
}

/// Gives the caller a stub in place of the function that it has asked for.
fn looked_up(call: &Call, entry: &Entry) {
    let place = call.word(1) as *mut usize;
    // SAFETY: the call has read that C string, and has written to that place.
    let (name, function) = unsafe { (CStr::from_ptr(call.word(0) as *const _), place.read()) };
    let detail = table::of_request(name.to_bytes(), call.word(2) as i32).filter(|_| function != 0);
    let stub = detail.and_then(|detail| {
        let order = Order { task: &TASK, detail, context: entry.context_address() };
        divert::wrap(function, FUNCTIONS.get(detail)?.0, order)
    });
    // SAFETY: the stub stands in for that function.
    stub.inspect(|&stub| unsafe { place.write(stub) });
}
