//! Ways to make a process that do not run the fork handlers.

use super::hooks;
use crate::{fork, guard};

hooks! {
    // It is the fork for signal handlers, so its child may return into an interrupted hook, and must
    // be cut off from its parent's rings before that.
    FORK = "_Fork" => |_, _, _, _| {
        let Some(real) = FORK.get() else {
            guard::errno().set(libc::ENOSYS);
            return usize::MAX;
        };
        fork::before();
        // SAFETY: the host's own call.
        let pid = unsafe { real.call(0, 0, 0) };
        if pid as i32 == 0 { fork::in_child() } else { fork::in_parent() }
        pid
    };
}
