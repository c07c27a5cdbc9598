//! The program's own mappings, and its moves of the break.
//!
//! libc's own calls do not come here, and those of other allocators are passed on unrecorded. An
//! allocator may hold its locks while it calls, so its calls never start the look-up, which allocates.

use wire::{Address, Bytes, Record, StackId};

use super::wide_hooks;
use crate::arch::{ADDRESS_LIMIT, Arguments, Caller, PAGE};
use crate::limits::{self, Demand};
use crate::process::Process;
use crate::real::{Function, Next};
use crate::recorder::{record, tell};
use crate::scan::parking::moving;
use crate::{allocators, guard, process};

wide_hooks! { returns:
    MMAP = "mmap" => |arguments| mmap(&MMAP, arguments);
    MMAP64 = "mmap64" => |arguments| mmap(&MMAP64, arguments);
    MUNMAP = "munmap" => |arguments| munmap(arguments);
    MREMAP = "mremap" => |arguments| moving(|| mremap(arguments));
    SBRK = "sbrk" => |arguments| sbrk(arguments);
    BRK = "brk" => |arguments| brk(arguments);
}

/// Those that `dripline attach` redirects.
pub(crate) static ATTACHED: [&Next; 4] = [&MUNMAP, &MREMAP, &MMAP, &MMAP64];

const FAILED: usize = usize::MAX;

unsafe extern "C" {
    fn __sbrk(change: isize) -> usize;
}

/// The next definition if it is known, else the system call that libc's would make.
fn real(next: &Next, number: libc::c_long, arguments: Arguments) -> usize {
    let all @ [a, b, c, d, e, f] = arguments.first();
    // SAFETY: the host's own call, to a function that stays loaded.
    unsafe {
        match Function::at(next.address()) {
            Some(real) => real.call_wide(all),
            None => libc::syscall(number, a, b, c, d, e, f) as usize,
        }
    }
}

fn is_programs(arguments: Arguments) -> bool {
    !guard::is_dripline() && !allocators::may_be(arguments.caller())
}

fn is_refused(bytes: usize, arguments: Arguments) -> bool {
    limits::are_enforced()
        && is_programs(arguments)
        && !limits::admit(Demand::Mapping, bytes, arguments.caller())
}

fn mmap(next: &Next, arguments: Arguments) -> usize {
    if is_refused(arguments.first()[1], arguments) {
        return guard::fail(libc::ENOMEM);
    }
    let (address, bytes) = (real(next, libc::SYS_mmap, arguments), arguments.first()[1]);
    if address != FAILED && is_programs(arguments) {
        record_map(address, bytes, arguments.caller());
    }
    address
}

fn munmap(arguments: Arguments) -> usize {
    let [address, bytes, ..] = arguments.first();
    let pages = whole_pages(address, bytes).filter(|_| is_programs(arguments));
    releasing(
        Release { address, bytes: pages, moves: false, caller: arguments.caller() },
        || real(&MUNMAP, libc::SYS_munmap, arguments),
        |status| status as i32 != 0,
    )
}

fn mremap(arguments: Arguments) -> usize {
    let [old, old_bytes, bytes, flags, ..] = arguments.first();
    if is_refused(bytes.saturating_sub(old_bytes), arguments) {
        return guard::fail(libc::ENOMEM);
    }
    let is_programs = is_programs(arguments);
    let pages = whole_pages(old, old_bytes)
        .filter(|_| is_programs && flags as i32 & libc::MREMAP_DONTUNMAP == 0);
    let release = Release { address: old, bytes: pages, moves: true, caller: arguments.caller() };
    let new =
        releasing(release, || real(&MREMAP, libc::SYS_mremap, arguments), |new| new == FAILED);
    if new != FAILED && is_programs {
        record_map(new, bytes, arguments.caller());
    }
    new
}

fn sbrk(arguments: Arguments) -> usize {
    let change = arguments.first()[0] as isize;
    // SAFETY: the host's own call, to a function that stays loaded.
    let real = || unsafe {
        Function::at(SBRK.address())
            .map_or_else(|| __sbrk(change), |real| real.call(change as usize, 0, 0))
    };
    if change == 0 || !is_programs(arguments) {
        return real();
    }
    if change < 0 {
        let end = current_break().wrapping_add_signed(change);
        let (bytes, caller) = (Some(change.unsigned_abs()), arguments.caller());
        return releasing(Release { address: end, bytes, moves: false, caller }, real, |old| {
            old == FAILED
        });
    }
    let old = real();
    if old != FAILED {
        record_map(old, change as usize, arguments.caller());
    }
    old
}

fn brk(arguments: Arguments) -> usize {
    // SAFETY: the host's own call.
    let real = || unsafe { BRK.call(arguments.first()) };
    let (old, end) = (current_break(), arguments.first()[0]);
    let is_programs = is_programs(arguments);
    // The kernel ignores a break that is too low, and libc reports that as success.
    let freed = old.checked_sub(end).filter(|&bytes| is_programs && bytes != 0);
    let release = Release { address: end, bytes: freed, moves: false, caller: arguments.caller() };
    let status = releasing(release, real, |_| current_break() != end);
    if is_programs && end > old && status as i32 == 0 {
        record_map(old, end - old, arguments.caller());
    }
    status
}

fn current_break() -> usize {
    // SAFETY: it only reads.
    unsafe { __sbrk(0) }
}

/// How many bytes the kernel would unmap, unless it refuses the range.
fn whole_pages(address: usize, bytes: usize) -> Option<usize> {
    let bytes = bytes.checked_next_multiple_of(PAGE)?;
    let is_valid =
        address.is_multiple_of(PAGE) && (address.checked_add(bytes)? as u64) <= ADDRESS_LIMIT;
    (is_valid && bytes != 0).then_some(bytes)
}

struct Release {
    address: usize,
    /// `None` if nothing of the program's ends.
    bytes: Option<usize>,
    moves: bool,
    caller: Caller,
}

/// Records the release, then calls `real`: after that, another thread may get the range.
fn releasing(
    Release { address, bytes, moves, caller }: Release,
    real: impl FnOnce() -> usize,
    has_failed: impl FnOnce(usize) -> bool,
) -> usize {
    let Some((bytes, process)) = bytes.and_then(|bytes| Some((bytes, tracker()?))) else {
        return real();
    };
    let address = Address(address as u64);
    let unmap = |stack| Record::Unmap { address, bytes: Bytes(bytes as u64), moves, stack };
    if process.is_caller() {
        record(|recorder| {
            let stack =
                if recorder.switches().is_paused() { None } else { Some(recorder.stack(caller)?) };
            recorder.note_cleaning(|| address, caller)?;
            recorder.write(unmap(stack))
        });
    } else {
        tell(process, unmap(Some(StackId::TRUNCATED)));
    }
    let result = real();
    if has_failed(result) {
        tell(process, Record::KeepMapped { address });
    }
    result
}

#[inline(never)]
fn record_map(address: usize, bytes: usize, caller: Caller) {
    let Some(process) = tracker() else { return };
    let map =
        |stack| Record::Map { address: Address(address as u64), bytes: Bytes(bytes as u64), stack };
    if process.is_caller() {
        record(|recorder| {
            // Even then it is recorded: it may end a tracked mapping, and a scan reads it.
            let is_paused = recorder.switches().is_paused();
            let stack =
                if is_paused { StackId::ROOT.unlisted() } else { recorder.stack(caller)? };
            recorder.write(map(stack))
        });
    } else {
        // A child that shares its parent's memory, which a walk would share its storage with.
        let is_paused = process.outbox.channel.switches().is_paused();
        tell(process, map(if is_paused { StackId::ROOT.unlisted() } else { StackId::TRUNCATED }));
    }
}

/// The running process, if its mappings are tracked.
fn tracker() -> Option<&'static Process> {
    process::start().filter(|process| process.outbox.channel.switches().has_heap())
}
