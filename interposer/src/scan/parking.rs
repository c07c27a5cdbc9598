//! Stops the other threads for a scan, each where the ledger is true of it, and has each show its
//! registers (hazard 25).
//!
//! A thread inside a hook or an allocator holds stale pointers, so it is asked again for a while.
//! One that is moving a block holds the only copy of its pointers in a block that no record names
//! yet, so it never parks there, but when it is through.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, compiler_fence};
use core::time::Duration;

use rustix::fd::AsFd;
use rustix::fs::OFlags;
use wire::scan::{Census, Desk, Parked, Parking, SIGNAL, Summons, summon};

use crate::arch::{self, Context, Handler};
use crate::guard::{self, Mode};
use crate::nesting;
use crate::process::{self, Process};
use crate::stack::modules;
use crate::{allocators, os, private, profile};

/// How long the threads of a process that is ending stay parked after the scan, in case its last
/// steps need a lock of theirs; and how long if going on could harm them.
const LINGER: Duration = Duration::from_millis(50);
const LONG_LINGER: Duration = Duration::from_secs(2);

/// Odd while threads are to park.
static EPOCH: AtomicU32 = AtomicU32::new(0);
/// Whether the process ends after this scan.
static IS_ENDING: AtomicBool = AtomicBool::new(false);
/// Whether an earlier try has failed. Then a thread that runs in libc may hold an arena's lock, as in
/// `malloc_trim`, and is asked again too.
static IS_RETRY: AtomicBool = AtomicBool::new(false);
/// How often a thread has parked or declined to.
static ANSWERS: AtomicU32 = AtomicU32::new(0);
/// libc's handler of the signal, or 0.
static EARLIER: AtomicUsize = AtomicUsize::new(0);
/// Whether libc will not put its own back.
static IS_ARMED_FOR_GOOD: AtomicBool = AtomicBool::new(false);

/// Installs the handler, and leaves it there: a signal may come late.
pub(crate) fn arm() -> bool {
    let current = arch::handler_of(SIGNAL);
    current == handle as Handler as usize || {
        EARLIER.store(current, SeqCst);
        arch::set_handler(SIGNAL, handle, os::ALL_SIGNALS)
    }
}

/// The same again, in case libc has installed its own since.
pub(crate) fn arm_again() {
    if !has_displaced_libc() && !process::is_sandboxed() {
        arm();
    }
}

/// Whether it has taken the place of libc's handler, which libc installs only once.
fn has_displaced_libc() -> bool {
    EARLIER.load(SeqCst) != 0
}

/// Before a sandbox. libc installs its own handler with its first thread, so a process that has
/// none yet and makes one inside is allowed to install handlers there.
pub(crate) fn prepare_for_sandbox() {
    if ![0, handle as Handler as usize].contains(&arch::handler_of(SIGNAL)) || has_displaced_libc()
    {
        IS_ARMED_FOR_GOOD.store(arm(), Relaxed);
    }
}

/// For the collector, which sends the signals itself.
pub(super) fn arm_if_need_be() -> bool {
    IS_ARMED_FOR_GOOD.load(Relaxed) || arm()
}

pub(super) fn begin(is_ending: bool, is_retry: bool) {
    IS_RETRY.store(is_retry, SeqCst);
    IS_ENDING.store(is_ending, SeqCst);
    // A forked child may have inherited an odd one.
    EPOCH.store((EPOCH.load(SeqCst) | 1).wrapping_add(2), SeqCst);
}

pub(super) fn end(is_ending: bool) {
    IS_ENDING.store(is_ending, SeqCst);
    let next = |epoch: u32| (epoch & 1 == 1).then(|| epoch.wrapping_add(1));
    if EPOCH.fetch_update(SeqCst, SeqCst, next).is_ok() {
        os::wake_all(&EPOCH);
    }
}

/// Waits until no thread of the last scan could still link itself into the next one's list.
pub(super) fn await_stragglers(process: &Process) {
    while let parked @ 1.. = process.scans.parked.load(SeqCst) {
        os::sleep_while(&process.scans.parked, parked, Duration::from_micros(200));
    }
}

/// A thread that stands in a call, with only the registers that survive one.
pub(super) fn parked_at(registers: [u64; arch::REGISTERS], process: &Process) -> Parked {
    let (sp, registers) = arch::preserved(registers);
    Parked {
        born: process.identity.born.0,
        tp: arch::thread_pointer(),
        sp,
        registers,
        ..Parked::default()
    }
}

/// The asking thread's loop.
pub(super) fn park_others(process: &Process, desk: Desk) -> Parking {
    let Ok(tasks) = os::open(c"/proc/self/task", OFlags::RDONLY) else { return Parking::Left };
    let (mut still, mut seen, mut patience) = (Vec::new(), 0, wire::scan::Patience::begin());
    if private::push(&mut still, os::tid()).is_none() {
        return Parking::Left;
    }
    loop {
        let (newest, answers) = (desk.parked().load(SeqCst), ANSWERS.load(SeqCst));
        let mut next = newest;
        while next != seen && os::is_readable(next) {
            // SAFETY: a thread links its own, and keeps it as it is until the epoch ends.
            let parked = unsafe { (next as *const Parked).read_volatile() };
            if private::push(&mut still, parked.tid as u32).is_none() {
                return Parking::Left;
            }
            next = parked.next;
        }
        seen = newest;
        still.sort_unstable();
        let is_still = |tid| still.binary_search(&tid).is_ok();
        match summon(tasks.as_fd(), process.identity.pid, patience.insists(), is_still, arm) {
            Ok(Census::Parked) => return Parking::Done,
            Ok(Census::Awaiting(tid)) if patience.is_over(still.len()) => {
                return Parking::Stuck(tid);
            }
            Ok(Census::Awaiting(_)) => {}
            Err(_) => return Parking::Left,
        }
        os::sleep_while(&ANSWERS, answers, Duration::from_millis(1));
    }
}

/// Tells whoever sent the signal to look again.
fn answer(process: &Process) {
    ANSWERS.fetch_add(1, SeqCst);
    os::wake_all(&ANSWERS);
    if process::is_sandboxed() {
        process.outbox.session.ring_bell();
    }
}

unsafe extern "C" fn handle(signal: i32, info: *mut libc::siginfo_t, context: *mut Context) {
    // SAFETY: the kernel gives a handler both, on its own stack.
    let (code, value) = unsafe { ((*info).si_code, (*info).si_value().sival_ptr as u64) };
    // SAFETY: as above.
    if profile::take(code, value, unsafe { &mut *context }) {
        return;
    }
    if code != libc::SI_QUEUE {
        // SAFETY: it is 0 or libc's handler, which takes these arguments.
        let earlier: Option<Handler> = unsafe { core::mem::transmute(EARLIER.load(SeqCst)) };
        if let Some(earlier) = earlier {
            // SAFETY: the kernel's own call.
            unsafe { earlier(signal, info, context) };
        }
        return;
    }
    // SAFETY: as above.
    let (context, summons, local) = (unsafe { &mut *context }, Summons(value), guard::local());
    let call = context.repeatable_call(summons);
    if let Some(process) = process::running() {
        let is_in_hook = local.mode() != Mode::Host
            || modules::is_own_code(context.pc())
            || nesting::is_inside_allocator(context.sp())
            || (IS_RETRY.load(SeqCst) && allocators::holds(context.pc()) && !context.was_asleep());
        // To return from here takes a system call that a sandbox need not allow.
        let must_stay = process::is_sandboxed() && IS_ENDING.load(SeqCst);
        let parked = || {
            let own = parked_at([0; arch::REGISTERS], process);
            Parked { born: own.born, tp: own.tp, ..context.parked() }
        };
        if EPOCH.load(SeqCst) & 1 == 0 && super::door::is_knocked_at(process) {
            // In libc it may hold a lock that another thread needs before that can park.
            let is_in_libc = allocators::holds(context.pc()) && !context.was_asleep();
            if !is_in_hook && !is_in_libc && local.moving.get() == 0 {
                super::ask_for_dump(process, parked());
            }
        } else if local.moving.get() != 0 {
            local.summoned.set(summons.tid());
        } else if is_in_hook && !summons.insists() && !must_stay {
            answer(process);
        } else {
            let may_harm =
                process::is_sandboxed() || (context.is_cut_short(summons) && call.is_none());
            park(process, parked(), summons.tid(), if may_harm { LONG_LINGER } else { LINGER });
        }
    }
    // A call that a signal of the host's is about to interrupt must end as it would have.
    if let Some(number) =
        call.filter(|_| process::is_sandboxed() || !context.awaits_handler(SIGNAL))
    {
        context.repeat_call(number);
    }
}

/// With signals blocked.
fn park(process: &Process, parked: Parked, tid: u32, linger: Duration) {
    process.scans.parked.fetch_add(1, SeqCst);
    let epoch = EPOCH.load(SeqCst);
    let desk = process.outbox.channel.desk().filter(|_| epoch & 1 == 1);
    if let Some(desk) = desk {
        let mut parked = Parked { tid: tid.into(), ..parked };
        let place = &raw mut parked;
        let _ = desk.parked().fetch_update(SeqCst, SeqCst, |newest| {
            // SAFETY: nobody reads it before it is linked.
            unsafe { (&raw mut (*place).next).write_volatile(newest) };
            Some(place.expose_provenance() as u64)
        });
        answer(process);
        while EPOCH.load(SeqCst) == epoch {
            os::sleep_while(&EPOCH, epoch, LONG_LINGER);
        }
        core::hint::black_box(&parked);
    }
    let lingers = desk.is_some() && IS_ENDING.load(SeqCst);
    process.scans.parked.fetch_sub(1, SeqCst);
    if lingers {
        os::sleep_while(&EPOCH, epoch.wrapping_add(1), linger);
    }
}

/// Runs a hook that moves a block or a mapping.
#[inline(always)]
pub(crate) fn moving(hook: impl FnOnce() -> usize) -> usize {
    #[cold]
    #[inline(never)]
    fn park_here(result: usize) -> usize {
        if let (tid, Some(process)) = (guard::local().summoned.take(), process::running()) {
            let mut parked = parked_at(arch::registers(), process);
            parked.registers[0] = result as u64;
            os::without_signals(|| park(process, parked, tid, LINGER));
        }
        result
    }

    let local = guard::local();
    local.moving.set(local.moving.get().wrapping_add(1));
    compiler_fence(SeqCst);
    let result = hook();
    compiler_fence(SeqCst);
    local.moving.set(local.moving.get().wrapping_sub(1));
    compiler_fence(SeqCst);
    if local.summoned.get() != 0 && local.moving.get() == 0 { park_here(result) } else { result }
}
