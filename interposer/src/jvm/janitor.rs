//! The thread that collects garbage for the others. It is the library's only one, and is started
//! only for `--collect-garbage` or for an assertion of the jar's.
//!
//! A thread that asks need not be the JVM's, calls nothing of it, and can give up waiting. The JVM
//! knows the janitor only while that works.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use core::time::Duration;

use findshlibs::{SharedLibrary, TargetSharedLibrary};
use wire::Record;
use wire::garbage::{Garbage, Occasion, Trouble};

use super::garbage::{self, now};
use super::jni::Vm;
use super::jvmti::{Capability, Jvmti};
use crate::guard::{self, Mode};
use crate::nesting;
use crate::real::Function;
use crate::recorder::record;
use crate::{arch, exports, os, process};

const PATIENCE: Duration = Duration::from_secs(30);
/// A collector that wants periodic snapshots may come at any time.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The process that has the thread, or 0. A forked child does not.
static HOME: AtomicU32 = AtomicU32::new(0);
/// How many collections have been asked for, and how many of those are served.
static ASKED: AtomicU32 = AtomicU32::new(0);
static SERVED: AtomicU32 = AtomicU32::new(0);
static OUTCOME: AtomicU64 = AtomicU64::new(0);
/// Whether snapshots get a collection. One that fails is the last.
static SERVES_SNAPSHOTS: AtomicBool = AtomicBool::new(false);
static IS_DISMISSED: AtomicBool = AtomicBool::new(false);

/// Starts it, unless that has been done.
pub(super) fn start(vm: Vm, serves_snapshots: bool) -> Option<()> {
    if HOME.swap(os::pid(), SeqCst) == os::pid() {
        return Some(());
    }
    SERVES_SNAPSHOTS.store(serves_snapshots, SeqCst);
    spawn(vm).or_else(|| {
        HOME.store(0, SeqCst);
        None
    })
}

/// Before glibc 2.34 the functions are in a library that only the JVM may see.
fn spawn(vm: Vm) -> Option<()> {
    let mut found = None;
    TargetSharedLibrary::each(|library| {
        let find = |name| exports::find(library, name);
        found = found.or_else(|| find(c"pthread_create").zip(find(c"pthread_detach")));
    });
    let ((create, detach), mut thread) = (found?, 0usize);
    // SAFETY: they are those functions, and `serve` takes a `Vm`.
    os::without_signals(|| unsafe {
        let arguments = [&raw mut thread as usize, 0, serve as *const () as usize, vm.raw(), 0, 0];
        (Function::at(create)?.call_wide(arguments) as i32 == 0).then_some(())?;
        Function::at(detach)?.call(thread, 0, 0);
        Some(())
    })
}

extern "C" fn serve(vm: Vm) -> usize {
    // glibc's own two. All threads must take them, for `setuid` and for a scan.
    let glibcs = 0b11u64 << 31;
    // SAFETY: nothing is written.
    unsafe { arch::sigprocmask(libc::SIG_UNBLOCK, &raw const glibcs as usize, 0) };
    let (mut jvmti, mut last_period) = (None, now());
    let mut collect = || {
        let outcome = vm.attached(c"dripline", |env| {
            jvmti = jvmti.or_else(|| Jvmti::with(vm, Capability::ThreadCpuTime));
            env.framed(|| Some(garbage::collect(env, jvmti?)))?
        });
        outcome.flatten().unwrap_or(Err(Trouble::Unable))
    };
    loop {
        let asked = ASKED.load(SeqCst);
        if IS_DISMISSED.load(SeqCst) {
            return 0;
        }
        if asked != SERVED.load(SeqCst) {
            OUTCOME.store(Trouble::number(collect()), SeqCst);
            SERVED.store(asked, SeqCst);
            os::wake_all(&SERVED);
            continue;
        }
        match period().map(|period| (last_period + period).saturating_sub(now())) {
            Some(Duration::ZERO) => {
                tell(Occasion::Period, collect());
                last_period = now();
            }
            rest => os::sleep_while(&ASKED, asked, rest.unwrap_or(LOOK_EVERY).min(LOOK_EVERY)),
        }
    }
}

fn period() -> Option<Duration> {
    let process = process::running().filter(|_| SERVES_SNAPSHOTS.load(SeqCst))?;
    process.outbox.session.snapshot_period()
}

/// Has garbage collected, and waits for that.
pub(super) fn ask() -> Result<(), Trouble> {
    if HOME.load(SeqCst) != os::pid() {
        return Err(Trouble::Unable);
    }
    let (ticket, deadline) = (ASKED.fetch_add(1, SeqCst).wrapping_add(1), now() + PATIENCE);
    os::wake_one(&ASKED);
    loop {
        let served = SERVED.load(SeqCst);
        if served.wrapping_sub(ticket) as i32 >= 0 {
            return Trouble::from_number(OUTCOME.load(SeqCst));
        }
        if IS_DISMISSED.load(SeqCst) {
            return Err(Trouble::Unable);
        }
        let rest = deadline.checked_sub(now()).ok_or(Trouble::SlowJvm)?;
        os::sleep_while(&SERVED, served, rest.min(LOOK_EVERY));
    }
}

/// The last collection. The JVM may be gone once this returns.
pub(super) fn ask_last() {
    SERVES_SNAPSHOTS.store(false, SeqCst);
    tell(Occasion::End, ask());
    IS_DISMISSED.store(true, SeqCst);
    ASKED.fetch_add(1, SeqCst);
    os::wake_one(&ASKED);
}

/// Collects if the user wants that. A signal handler that has interrupted a hook must not wait: the
/// JVM's threads may need what its own holds.
pub(crate) fn before_snapshot(caller: arch::Caller) {
    let is_wanted = SERVES_SNAPSHOTS.load(SeqCst) && HOME.load(SeqCst) == os::pid();
    if is_wanted
        && guard::local().mode() == Mode::Host
        && !nesting::is_inside_allocator(caller.sp())
    {
        collect_for_snapshot();
    }
}

pub(super) fn collect_for_snapshot() {
    if SERVES_SNAPSHOTS.load(SeqCst) {
        let outcome = ask();
        if !IS_DISMISSED.load(SeqCst) {
            tell(Occasion::Snapshot, outcome);
        }
    }
}

fn tell(occasion: Occasion, outcome: Result<(), Trouble>) {
    if outcome.is_err() {
        SERVES_SNAPSHOTS.store(false, SeqCst);
    }
    record(|recorder| recorder.write_timed(Record::Garbage(Garbage::Tried(occasion, outcome))));
}
