//! For `--collect-garbage`: meets a JVM as it is made, and again at the last moment at which it can
//! collect.
//!
//! JVMTI's `VMDeath` is too late, since the collector's threads have stopped by then. There are three
//! ways to end instead: the shutdown hooks, `Runtime.halt`, which runs none, and a plain `exit`.

use core::cell::Cell;
use core::ffi::{c_int, c_void};
use core::ops::Range;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicU32, AtomicU64};
use core::time::Duration;

use wire::Record;
use wire::garbage::Garbage;

use super::diverted::Diverted;
use super::janitor;
use super::jni::{Env, Native, Vm};
use crate::recorder::{Pen, record};
use crate::stack::modules;
use crate::{arch, guard, os, settings};

static CREATE: Diverted = Diverted::new(c"JNI_CreateJavaVM");
static HALT: Diverted = Diverted::new(c"JVM_Halt");

/// Where the JVM's code lies.
static CODE: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
/// The process that has made a JVM, or 0.
static HOME: AtomicU32 = AtomicU32::new(0);
static STAGE: AtomicU32 = AtomicU32::new(LIVING);
const LIVING: u32 = 0;
const ENDING: u32 = 1;
const ENDED: u32 = 2;

/// The class file of `class dripline.LastHook implements Runnable { public native void run(); }`.
const LAST_HOOK: &[u8] = b"\xca\xfe\xba\xbe\0\0\0\x34\0\x09\
    \x01\0\x11dripline/LastHook\x07\0\x01\
    \x01\0\x10java/lang/Object\x07\0\x03\
    \x01\0\x12java/lang/Runnable\x07\0\x05\
    \x01\0\x03run\x01\0\x03()V\
    \0\x30\0\x02\0\x04\0\x01\0\x06\0\0\
    \0\x01\x01\x01\0\x07\0\x08\0\0\0\0";
/// The last of the JDK's own slots for hooks. All of the application's run in the second.
const LAST_SLOT: usize = 9;

/// Looks for a JVM in a module that is new to a channel. As dripline's own work.
pub(crate) fn notice_load(
    code: &Range<u64>,
    exports: impl Fn(&core::ffi::CStr) -> Option<Range<u64>>,
    pen: &mut Pen,
) -> Option<()> {
    let is_wanted = settings::get()?.collects_garbage;
    let Some(create) = is_wanted.then(|| exports(c"JNI_CreateJavaVM")).flatten() else {
        return Some(());
    };
    // Some libraries only pass the call on to a JVM. And a new channel meets one that is hooked already.
    if exports(c"JVM_Halt").is_none() || !code.contains(&create.start) {
        return Some(());
    }
    CODE.iter().zip([code.start, code.end]).for_each(|(place, at)| place.store(at, SeqCst));
    let is_jvm = |library: &findshlibs::TargetSharedLibrary| modules::holds(library, code.start);
    let halt = || HALT.divert(halt as *const (), is_jvm);
    match CREATE.divert(create_jvm as *const (), is_jvm).and_then(|()| halt()) {
        Some(()) => Some(()),
        None => pen.write(Record::Garbage(Garbage::Owed)),
    }
}

fn tell(news: Garbage) {
    record(|recorder| recorder.write(Record::Garbage(news)));
}

extern "C-unwind" fn create_jvm(vm: *mut Vm, env: *mut Env, arguments: usize) -> c_int {
    let is_first = HOME.load(SeqCst) == 0;
    if is_first {
        tell(Garbage::Owed);
    }
    // SAFETY: the host's own call.
    let code = unsafe { CREATE.call(vm as usize, env as usize, arguments) } as c_int;
    if code == 0 {
        // SAFETY: the call has filled both.
        let (vm, env) = unsafe { (vm.read(), env.read()) };
        let errno = guard::errno().get();
        attend(vm, env);
        guard::errno().set(errno);
    } else if is_first && HOME.load(SeqCst) == 0 {
        tell(Garbage::Void);
    }
    code
}

/// Whatever fails here shows as a collection that was owed and never came.
fn attend(vm: Vm, env: Env) {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    HOME.store(os::pid(), SeqCst);
    janitor::start(vm, true);
    if env.framed(|| add_last_hook(env)).flatten().is_some() {
        // SAFETY: the handler is a function of a library that is never unloaded. It runs before the
        // JVM's destructors, which were registered earlier.
        unsafe { on_exit(at_exit, core::ptr::null_mut()) };
    }
}

fn add_last_hook(env: Env) -> Option<()> {
    extern "C" fn run(_: Env, _: usize) {
        end();
    }
    let class = env.define(LAST_HOOK)?;
    // SAFETY: `run` takes nothing more.
    env.register(class, &[unsafe { Native::new(c"run", c"()V", run as *const ()) }])?;
    let add = [c"java/lang/Shutdown", c"add", c"(IZLjava/lang/Runnable;)V"];
    // SAFETY: a slot, `false` and a `Runnable`.
    unsafe { env.tell(add, &[LAST_SLOT, 0, env.allocate(class)?.raw()]) }
}

extern "C-unwind" fn halt(status: usize) {
    end();
    // SAFETY: the host's own call.
    unsafe { HALT.call(status, 0, 0) };
}

/// A JVM that itself calls `exit`, as it may when it is out of memory, can no longer collect.
extern "C" fn at_exit(_: c_int, _: *mut c_void) {
    if STAGE.load(SeqCst) != LIVING || HOME.load(SeqCst) != os::pid() {
        return;
    }
    let [start, end_of_code] = CODE.each_ref().map(|at| at.load(SeqCst));
    let (registers, is_jvms) = (arch::registers(), Cell::new(false));
    record(|recorder| {
        let is_in_jvm = |callee, _| (start..end_of_code).contains(&callee);
        is_jvms.set(recorder.unwind(registers, is_in_jvm).is_some());
        Some(())
    });
    if !is_jvms.get() {
        end();
    }
}

/// The first thread to come here has the garbage collected, and any other waits for that.
fn end() {
    if HOME.load(SeqCst) != os::pid() {
        return;
    }
    if STAGE.compare_exchange(LIVING, ENDING, SeqCst, SeqCst).is_ok() {
        janitor::ask_last();
        STAGE.store(ENDED, SeqCst);
        os::wake_all(&STAGE);
    }
    while STAGE.load(SeqCst) == ENDING {
        os::sleep_while(&STAGE, ENDING, Duration::from_secs(1));
    }
}
