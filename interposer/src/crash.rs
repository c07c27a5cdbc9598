//! Tells where a process has faulted, and which release glibc has aborted it in.
//!
//! The handler stands only where the action is the default, and then lets that action happen. A
//! handler of the host's is never wrapped. One that gives up is noticed when it aborts, exits
//! or raises the signal anew: the fault's context is still on the stack then.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU64};

use libc::{SIGABRT, SIGBUS, SIGSEGV};
use wire::sign::Sign;
use wire::{Address, Pc, Record};

use crate::arch::{self, Action, Arguments, Caller, Context, Fault};
use crate::nesting;
use crate::recorder::record;
use crate::stack::Aside;
use crate::{guard, os, process, profile, settings};

/// One of the signals.
struct Post {
    signal: i32,
    is_wanted: AtomicBool,
    /// The flags, the restorer and the mask of the default action that the handler stands in for.
    default: [AtomicU64; 3],
}

static POSTS: [Post; 3] = [Post::of(SIGSEGV), Post::of(SIGBUS), Post::of(SIGABRT)];
/// Whether the host has had a handler for faults.
static HAS_HANDLER: AtomicBool = AtomicBool::new(false);
static IS_ON: AtomicBool = AtomicBool::new(false);
static IS_CHANGING: AtomicBool = AtomicBool::new(false);

impl Post {
    const fn of(signal: i32) -> Self {
        Self { signal, is_wanted: AtomicBool::new(true), default: [const { AtomicU64::new(0) }; 3] }
    }

    fn find(signal: i32) -> Option<&'static Self> {
        POSTS.iter().find(|post| post.signal == signal)
    }

    fn arm(&self) {
        // A child that shares its parent's memory has actions of its own.
        let is_own = process::running().is_some_and(process::Process::is_caller);
        let old = Action::of(self.signal);
        if old.handler > libc::SIG_IGN && self.signal != SIGABRT {
            HAS_HANDLER.store(true, Relaxed);
        }
        if is_own && self.is_wanted.load(Relaxed) && old.handler == libc::SIG_DFL {
            let words = [old.flags, old.restorer as u64, old.mask];
            self.default.iter().zip(words).for_each(|(place, word)| place.store(word, Relaxed));
            arch::set_handler_by_libc(self.signal, handler as *const () as usize);
        }
    }

    fn disarm(&self) {
        if Action::of(self.signal).handler == handler as *const () as usize {
            self.restore();
        }
    }

    fn restore(&self) {
        let [flags, restorer, mask] = self.default.each_ref().map(|word| word.load(Relaxed));
        Action { handler: libc::SIG_DFL, flags, restorer: restorer as usize, mask }
            .set(self.signal);
    }

    fn give_up(&self) {
        if self.is_wanted.swap(false, Relaxed) {
            exclusively(|| self.disarm());
        }
    }
}

/// The wait is short and ends by itself: the other may be the code that this thread has interrupted,
/// or a thread that a fork has left behind.
fn exclusively<T>(job: impl FnOnce() -> T) -> T {
    const NAPS: usize = 200;
    (0..NAPS).take_while(|_| IS_CHANGING.swap(true, Acquire)).for_each(|_| os::nap());
    let result = job();
    IS_CHANGING.store(false, Release);
    result
}

pub(crate) fn begin() {
    let is_wanted = process::running().is_some() && !process::is_sandboxed() && !profile::is_on();
    if is_wanted && settings::get().is_some_and(|settings| settings.handles_crashes) {
        IS_ON.store(true, Relaxed);
        exclusively(|| POSTS.iter().for_each(Post::arm));
    }
}

/// A sandbox may forbid the handler's calls.
pub(crate) fn stand_down() {
    if IS_ON.swap(false, Relaxed) {
        POSTS.iter().for_each(Post::give_up);
    }
}

/// Makes a call of the host's about the action of `signal`, while the handler is out of sight.
pub(crate) fn unseen(signal: i32, real: impl FnOnce() -> usize) -> usize {
    let Some(post) = Post::find(signal).filter(|_| IS_ON.load(Relaxed)) else { return real() };
    exclusively(|| {
        post.disarm();
        let result = real();
        post.arm();
        result
    })
}

/// The host has set the action of `signal`. An alternate stack may lack room for a second signal, so
/// an abort in a handler there would become a fault.
pub(crate) fn notice_action(signal: i32) {
    let Some(post) = Post::find(SIGABRT) else { return };
    let is_at_stake = IS_ON.load(Relaxed) && post.is_wanted.load(Relaxed);
    if is_at_stake && Action::of(signal).flags & libc::SA_ONSTACK as u64 != 0 {
        post.give_up();
    }
}

/// The process is about to end. Tells of the fault that a handler of the host's is running for, if one is.
pub(crate) fn look_for_fault() {
    #[unsafe(naked)]
    extern "C" fn with_caller() {
        arch::wide_stub!(look, returns)
    }
    extern "C" fn look(arguments: Arguments) {
        tell(None, arguments.caller());
    }
    if IS_ON.load(Relaxed) && HAS_HANDLER.load(Relaxed) {
        with_caller();
    }
}

/// `abort`, for a call that comes before libc's is known.
pub(crate) extern "C" fn abort_early() -> ! {
    loop {
        Action::default().set(SIGABRT);
        // SAFETY: it has no precondition.
        unsafe { libc::raise(SIGABRT) };
        // SAFETY: nothing is written.
        unsafe { arch::sigprocmask(libc::SIG_SETMASK, core::ptr::from_ref(&0u64) as usize, 0) };
    }
}

#[unsafe(naked)]
extern "C" fn handler() {
    arch::wide_stub!(handle, returns)
}

extern "C" fn handle(arguments: Arguments) {
    let [signal, info, context, ..] = arguments.first();
    let (signal, context) = (signal as i32, context as *const Context);
    // Only the kernel's own call has the context right above its return address. Another comes from
    // a handler that chains to this one, perhaps with one argument.
    let is_kernels = context as u64 == arguments.caller().sp();
    // SAFETY: the kernel has written both.
    let own = is_kernels.then(|| unsafe { (&*(info as *const libc::siginfo_t), &*context) });
    let fault = own.and_then(|(info, context)| context.fault_in(info));
    tell(fault, arguments.caller());
    // Not sooner: another thread that faults meanwhile would end the process before the record.
    Post::find(signal).inspect(|post| post.restore());
    // An access that faults again gives the same core dump, and the kernel's usual message.
    if fault.is_none_or(|fault| fault.address.is_none()) {
        arch::send_again(signal, own.map(|(info, _)| info));
    }
}

fn tell(own: Option<Fault>, caller: Caller) {
    let mode = guard::local().mode();
    if guard::is_dripline() || !process::running().is_some_and(process::Process::is_caller) {
        return;
    }
    let release = nesting::release_under_way();
    // The host's stack may be all but used up.
    Aside::once(|| {
        guard::as_before(mode, || {
            record(|recorder| {
                // The outermost is the cause of the others.
                let mut fault = own;
                recorder.signal_frames(|context| {
                    // SAFETY: the unwinder has just read this signal frame.
                    fault = unsafe { Context::fault_at(context) }.or(fault);
                });
                if fault.is_none() && release.is_none() {
                    return Some(());
                }
                let stack = recorder.stack(caller)?;
                if let Some((block, return_address)) = release {
                    let (address, pc) = (Address(block as u64), Pc(return_address));
                    recorder.write(Record::Sign(Sign::Releasing { address, pc, stack }))?;
                }
                let Some(Fault { signal, address, pc }) = fault else { return Some(()) };
                let (signal, address, pc) = (signal as u8, address.map(Address), Pc::exact(pc));
                recorder.write_timed(Record::Sign(Sign::Fault { signal, address, pc, stack }))
            });
        });
        Some(())
    });
}
