//! Prepares for the loads that lead to libc's allocator directly, past the hooks (hazard 14).
//!
//! The real function is reached by a jump, and so sees the host as its caller (hazard 20).

use core::ffi::CStr;

use wire::Gap;
use wire::program::file_name;

use super::wide_hooks;
use crate::real::Next;
use crate::stack::modules;
use crate::{allocators, jvm};

wide_hooks! { jumps:
    DLOPEN = "dlopen" => |arguments| {
        let [name, flags, ..] = arguments.first();
        load(&DLOPEN, name, binds_deep(flags))
    };
    DLMOPEN = "dlmopen" => |arguments| {
        let [namespace, name, flags, ..] = arguments.first();
        let is_apart = namespace as libc::Lmid_t != libc::LM_ID_BASE;
        load(&DLMOPEN, name, is_apart.then_some(Gap::Namespace).or(binds_deep(flags)))
    };
}

fn binds_deep(flags: usize) -> Option<Gap> {
    (flags as i32 & libc::RTLD_DEEPBIND != 0).then_some(Gap::DeepBind)
}

fn load(next: &Next, name: usize, gap: Option<Gap>) -> usize {
    extern "C" fn fail() -> usize {
        0
    }

    if name != 0 {
        allocators::hook_for_handles();
        // SAFETY: the host's name for the library is a C string.
        let path = unsafe { CStr::from_ptr(name as *const _) }.to_bytes();
        modules::expect(path, gap);
        jvm::expect(file_name(path));
    }
    next.get().map_or(fail as *const () as usize, |_| next.address())
}
