//! A fork that runs no handlers, and the calls that may put the session's folder out of reach.

use super::hooks;
use crate::real::Next;
use crate::{fork, process};

hooks! {
    // It is the fork for signal handlers, so its child may return into an interrupted hook, and must
    // be cut off from its parent's rings before that.
    FORK = "_Fork" => |_, _, _, _| {
        fork::before();
        // SAFETY: the host's own call.
        let pid = unsafe { FORK.call([0; 6]) };
        if pid as i32 == 0 { fork::in_child() } else { fork::in_parent() }
        pid
    };
    SETUID = "setuid" => |user, _, _, _| confine(&SETUID, [user, 0, 0], is_new(user));
    SETEUID = "seteuid" => |user, _, _, _| confine(&SETEUID, [user, 0, 0], is_new(user));
    SETREUID = "setreuid" => |real, user, _, _| confine(&SETREUID, [real, user, 0], is_new(user));
    SETRESUID = "setresuid" => |real, user, saved, _| confine(&SETRESUID, [real, user, saved], is_new(user));
    CHROOT = "chroot" => |path, _, _, _| confine(&CHROOT, [path, 0, 0], true);
}

fn is_new(user: usize) -> bool {
    ![u32::MAX, rustix::process::geteuid().as_raw()].contains(&(user as u32))
}

fn confine(next: &Next, [a, b, c]: [usize; 3], is_change: bool) -> usize {
    if let Some(process) = is_change.then(process::with_channel).flatten() {
        process.outbox.extend_fully();
    }
    // SAFETY: the host's own call.
    unsafe { next.call([a, b, c, 0, 0, 0]) }
}
