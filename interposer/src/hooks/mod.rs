//! The exported functions, one file per family, and the three shapes that a heap hook can have.

pub(crate) mod cxx;
pub(crate) mod ending;
mod exec;
mod express;
pub(crate) mod heap;
mod loader;
mod lsan;
pub(crate) mod mapping;
mod process;
mod sharing;
mod signals;

use core::hint::cold_path;

use wire::{Address, Bytes, Family, Record, StackId};

use crate::arch::Caller;
use crate::guard;
use crate::limits::{self, Demand};
use crate::nesting::{self, Nesting, Request};
use crate::real::Next;
use crate::recorder::{AsHost, Recorder, record};
use crate::scan::parking::moving;
use crate::stack::modules;
use crate::{allocators, foreign, large, sample};

/// Exports each symbol as a hook whose body can name its next definition, and lists those in `NEXT`.
macro_rules! hooks {
    ($($name:ident = $symbol:literal => |$a:pat_param, $b:pat_param, $c:pat_param, $caller:pat_param| $body:expr;)*) => {
        $(
            static $name: $crate::real::Next = $crate::real::Next::new(concat!($symbol, "\0"));
            $crate::arch::export!($symbol, |$a, $b, $c, $caller| $body);
        )*
        pub(crate) static NEXT: &[&$crate::real::Next] = &[$(&$name),*];
    };
}
use hooks;

/// The same for hooks that get all their [`Arguments`](crate::arch::Arguments). `$how` says whether
/// a body `returns` its result, or gives the function that the call `jumps` to.
macro_rules! wide_hooks {
    ($how:ident: $($name:ident = $symbol:literal => |$arguments:pat_param| $body:expr;)*) => {
        $(
            static $name: $crate::real::Next = $crate::real::Next::new(concat!($symbol, "\0"));
            $crate::arch::export_wide!($symbol, $how, |$arguments| $body);
        )*
        pub(crate) static NEXT: &[&$crate::real::Next] = &[$(&$name),*];
    };
}
use wide_hooks;

/// Has the host call its allocator directly, in a process that will never record the heap. The loader
/// keeps the hooks, since its calls tell of libraries. As dripline's own work, at start-up.
pub(crate) fn withdraw_from_heap() {
    // Only a hook can free an early block.
    if crate::early::is_used() {
        return;
    }
    let all = heap::NEXT.iter().chain(cxx::NEXT).filter(|next| next.address() != 0);
    crate::exports::withdraw(all.clone().map(|next| next.name()));
    crate::exports::rebind(0..=usize::MAX, |name, value| {
        let mut hooked = modules::is_own_code(value as u64).then(|| all.clone())?;
        Some(hooked.find(|next| next.name() == name)?.address())
    });
}

/// The next definitions of the families that are not the heap's.
pub(crate) static OTHERS: [&[&Next]; 8] = [
    ending::NEXT,
    exec::NEXT,
    loader::NEXT,
    mapping::NEXT,
    process::NEXT,
    sharing::NEXT,
    signals::NEXT,
    signals::abort::NEXT,
];

/// Calls `real`, then records the block that it returns.
#[inline(always)]
pub(crate) fn allocate(
    caller: Caller,
    request: Request,
    family: Family,
    real: impl FnOnce() -> usize,
) -> usize {
    let is_plain =
        nesting::is_outermost() && !limits::are_enforced() && sample::interval().is_none();
    let Some(host) = AsHost::check().filter(|_| is_plain) else {
        cold_path();
        return allocate_in_general(caller, request, family, real);
    };
    let (block, must_record) = Nesting::outermost(caller).allocate(request, real);
    if !must_record {
        cold_path();
        return block;
    }
    express::birth(host, block, request.bytes(), family, caller)
        .unwrap_or_else(|| record_if(true, block, request.bytes(), family, caller))
}

#[inline(never)]
fn allocate_in_general(
    caller: Caller,
    request: Request,
    family: Family,
    real: impl FnOnce() -> usize,
) -> usize {
    if guard::is_dripline() {
        return foreign::made_for_dripline(real());
    }
    // `new` fails where it calls `malloc`, and then does what C++ says.
    if limits::are_enforced() && family == Family::Malloc && is_refused(request.bytes(), 0, caller)
    {
        return 0;
    }
    // Before the real call, whose own calls to hooks draw too.
    let is_chosen = sample::chooses(request.bytes());
    let (block, must_record) = Nesting::of(caller).allocate(request, real);
    if must_record { record_if(is_chosen, block, request.bytes(), family, caller) } else { block }
}

/// Records the release, then calls `real`: after that, another thread may get the address (hazard 15).
#[inline(always)]
pub(crate) fn release(
    caller: Caller,
    block: usize,
    family: Family,
    real: impl FnOnce(usize),
) -> usize {
    #[inline(never)]
    fn record_held(family: Family, caller: Caller) {
        if !nesting::covers_release(guard::held(), caller) {
            record_held_death(family, caller);
        }
    }

    #[inline(never)]
    fn nested(block: usize, caller: Caller, real: impl FnOnce(usize)) {
        Nesting::of(caller).release(block, || real(block));
    }

    if block == 0 || guard::is_dripline() {
        cold_path();
        real(block);
        return 0;
    }
    let block = guard::holding(
        block,
        #[inline(always)]
        || {
            if !nesting::is_outermost() || express::death(family, caller).is_none() {
                cold_path();
                record_held(family, caller);
            }
        },
    );
    if nesting::is_outermost() {
        Nesting::outermost(caller).release(block, || real(block));
    } else {
        cold_path();
        nested(block, caller, real);
    }
    0
}

/// Records the release of `old`, calls `real`, then records the new block, or that `old` lives on.
#[inline(always)]
pub(crate) fn resize(
    caller: Caller,
    old: usize,
    bytes: usize,
    real: impl FnOnce() -> usize,
) -> usize {
    if guard::is_dripline() {
        return foreign::made_for_dripline(real());
    }
    if limits::are_enforced() && is_refused(bytes, old, caller) {
        return 0;
    }
    moving(
        #[inline(always)]
        || {
            let releases = old != 0 && !nesting::covers_release(old, caller);
            let family = family_of_resize(old, bytes);
            if releases {
                record_death(old, family, caller);
            }
            let is_chosen = sample::chooses(bytes);
            let (block, must_record) =
                Nesting::of(caller).allocate(Request::resize(old, bytes), real);
            if must_record {
                return record_if(is_chosen, block, bytes, family, caller);
            }
            if releases && block == 0 && bytes != 0 {
                record_failed_resize(old);
            }
            block
        },
    )
}

#[cold]
#[inline(never)]
fn is_refused(bytes: usize, old: usize, caller: Caller) -> bool {
    let is_refused =
        guard::local().is_doomed.take() || !limits::admit(Demand::Heap { old }, bytes, caller);
    if is_refused {
        guard::errno().set(libc::ENOMEM);
    }
    is_refused
}

/// With no old block it is a plain allocation, and with no new size a plain release.
#[inline(always)]
pub(crate) fn family_of_resize(old: usize, bytes: usize) -> Family {
    if old == 0 || bytes == 0 { Family::Malloc } else { Family::Realloc }
}

/// Gives `block` back, as do the next two.
#[inline(always)]
pub(crate) fn record_birth(block: usize, bytes: usize, family: Family, caller: Caller) -> usize {
    record_if(sample::chooses(bytes), block, bytes, family, caller)
}

#[inline(always)]
fn record_if(is_chosen: bool, block: usize, bytes: usize, family: Family, caller: Caller) -> usize {
    #[inline(never)]
    fn record_held(bytes: usize, family: Family, caller: Caller) {
        if modules::is_loader(caller) {
            modules::notice_allocation_by_loader();
        }
        record(
            #[inline(always)]
            move |recorder| {
                let switches = recorder.switches();
                let stack = if switches.has_plain_births() {
                    recorder.stack(caller)?
                } else if !switches.has_heap() {
                    return Some(());
                } else if switches.is_sampled() {
                    return sample::record_birth(recorder, bytes, family, caller);
                } else if !switches.is_blind() {
                    unlisted_stack(recorder, caller)?
                } else if family == Family::Realloc && !switches.is_idle() {
                    // The old block may be a tracked one.
                    StackId::ROOT.unlisted()
                } else {
                    return Some(());
                };
                large::note(guard::held(), bytes);
                let (address, bytes) = (Address(guard::held() as u64), Bytes(bytes as u64));
                recorder.write(Record::Alloc { address, bytes, stack, family })
            },
        );
    }
    if !is_chosen {
        sample::pass_over(family, caller);
        return block;
    }
    guard::holding(block, || record_held(bytes, family, caller))
}

#[inline(always)]
pub(crate) fn record_death(block: usize, family: Family, caller: Caller) -> usize {
    guard::holding(block, || record_held_death(family, caller))
}

#[inline(never)]
fn record_held_death(family: Family, caller: Caller) {
    if modules::is_loader(caller) {
        modules::notice_free_by_loader(guard::held());
    }
    record(
        #[inline(always)]
        move |recorder| {
            let switches = recorder.switches();
            if !switches.has_plain_frees() {
                if switches.ignores_heap() {
                    return Some(());
                }
                if switches.is_sampled() && !sample::release(recorder, family) {
                    return recorder.notice_release(caller);
                }
                if switches.has_free_stacks() && !switches.is_unstarted() {
                    return record_death_by(recorder, family, caller);
                }
            }
            if large::take(guard::held()) {
                return record_death_by(recorder, family, caller);
            }
            recorder.note_cleaning(|| Address(guard::held() as u64), caller)?;
            recorder.write(Record::Free { address: Address(guard::held() as u64), family })
        },
    );
}

/// A scan needs no stack of a block that is made during a pause, unless the runtime makes it.
#[cold]
#[inline(never)]
fn unlisted_stack(recorder: &mut Recorder, caller: Caller) -> Option<StackId> {
    let is_runtimes = modules::is_loader(caller) || allocators::may_be(caller);
    Some(if is_runtimes { recorder.stack(caller)? } else { StackId::ROOT }.unlisted())
}

#[cold]
#[inline(never)]
fn record_death_by(recorder: &mut Recorder, family: Family, caller: Caller) -> Option<()> {
    let stack = recorder.stack(caller)?;
    recorder.note_cleaning(|| Address(guard::held() as u64), caller)?;
    recorder.write(Record::FreeBy { address: Address(guard::held() as u64), family, stack })
}

#[cold]
#[inline(never)]
fn record_failed_resize(block: usize) {
    record(move |recorder| {
        if recorder.switches().is_sampled() && !sample::keep(recorder, block)? {
            return Some(());
        }
        recorder.write(Record::Keep { address: Address(block as u64) })
    });
}
