//! Ops on virtual threads. An op is kept by the thread of the system's, so it is entered each time
//! that the virtual thread gets one, and left when it lets that go. Nothing is pinned.

use std::sync::OnceLock;

use super::jni::{Env, Object};
use super::jvmti::{Capability, Jvmti};
use crate::api::{pop_op, push_op};

/// The name of an op, which is never freed.
pub(super) type Name = [u8; wire::MAX_NAME + 2];

/// Each virtual thread's word in it is its innermost op, or 0.
static JVMTI: OnceLock<Option<Jvmti>> = OnceLock::new();

/// Has this virtual thread be in that op alone, or in none.
pub(super) fn set(env: Env, name: Option<&'static Name>) -> Option<()> {
    let jvmti = (*JVMTI.get_or_init(|| listen(env)))?;
    let (old, new) = (jvmti.storage(None)?, name.map_or(0, |name| name.as_ptr() as usize));
    jvmti.set_storage(new)?;
    leave(old);
    enter(new);
    Some(())
}

fn listen(env: Env) -> Option<Jvmti> {
    extern "C" fn mount(jvmti: Jvmti, _: Env, thread: Option<Object>) {
        enter(jvmti.storage(thread).unwrap_or(0));
    }
    extern "C" fn unmount(jvmti: Jvmti, _: Env, thread: Option<Object>) {
        leave(jvmti.storage(thread).unwrap_or(0));
    }
    let jvmti = Jvmti::with(env.vm()?, Capability::VirtualThreads)?;
    // SAFETY: both events give a `JNIEnv` and the thread.
    unsafe {
        jvmti.listen(b"com.sun.hotspot.events.VirtualThreadUnmount", unmount as *const ())?;
        jvmti.listen(b"com.sun.hotspot.events.VirtualThreadMount", mount as *const ())?;
    }
    Some(jvmti)
}

fn enter(name: usize) {
    if name != 0 {
        // SAFETY: it is a `Name`, whose last byte is a NUL.
        unsafe { push_op(name) };
    }
}

fn leave(name: usize) {
    if name != 0 {
        pop_op();
    }
}
