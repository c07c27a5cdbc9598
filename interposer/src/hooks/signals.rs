//! The calls that set or read a signal's action. The host never sees the [`crash`] handler.

use super::wide_hooks;
use crate::arch::Arguments;
use crate::crash;
use crate::real::Next;

wide_hooks! { returns:
    SIGACTION = "sigaction" => |arguments| {
        let result = pass(&SIGACTION, arguments);
        let [signal, new, ..] = arguments.first();
        if result as i32 == 0 && new != 0 {
            crash::notice_action(signal as i32);
        }
        result
    };
    SIGNAL = "signal" => |arguments| pass(&SIGNAL, arguments);
    BSD_SIGNAL = "bsd_signal" => |arguments| pass(&BSD_SIGNAL, arguments);
    SSIGNAL = "ssignal" => |arguments| pass(&SSIGNAL, arguments);
    SYSV_SIGNAL = "sysv_signal" => |arguments| pass(&SYSV_SIGNAL, arguments);
    STRICT_SIGNAL = "__sysv_signal" => |arguments| pass(&STRICT_SIGNAL, arguments);
    SIGSET = "sigset" => |arguments| pass(&SIGSET, arguments);
}

fn pass(next: &Next, arguments: Arguments) -> usize {
    // SAFETY: the host's own call.
    crash::unseen(arguments.first()[0] as i32, || unsafe { next.call(arguments.first()) })
}

pub(super) mod abort {
    use super::{crash, wide_hooks};

    wide_hooks! { jumps:
        ABORT = "abort" => |_| {
            crash::look_for_fault();
            match ABORT.get() {
                Some(_) => ABORT.address(),
                None => crash::abort_early as *const () as usize,
            }
        };
    }
}
