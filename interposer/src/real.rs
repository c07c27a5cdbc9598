//! The next definitions of the hooked functions: those that the host would call without dripline.
//!
//! All are looked up at once, on the first call of any hook. A later `dlsym` would wait for the
//! loader's lock, and would wipe a `dlerror` that the host has yet to read.

use core::ffi::CStr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use crate::{allocators, attach, exports, guard, hooks, scan};

/// A function that takes up to six integers or pointers, and returns one or nothing. The ABI lets
/// all of those be called alike.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Function(unsafe extern "C-unwind" fn(usize, usize, usize) -> usize);

impl Function {
    /// # Safety
    /// `address` is 0, or that of such a function, which stays loaded.
    pub(crate) unsafe fn at(address: usize) -> Option<Self> {
        type Raw = unsafe extern "C-unwind" fn(usize, usize, usize) -> usize;
        // SAFETY: 0 is `None`, and the caller vouches for anything else.
        unsafe { core::mem::transmute::<usize, Option<Raw>>(address) }.map(Self)
    }

    /// # Safety
    /// The arguments are right for the function, or are those that the host meant for it.
    #[inline(always)]
    pub(crate) unsafe fn call(self, a: usize, b: usize, c: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe { self.0(a, b, c) }
    }

    /// # Safety
    /// As for [`Self::call`].
    pub(crate) unsafe fn call_wide(self, [a, b, c, d, e, f]: [usize; 6]) -> usize {
        // Variadic, as `mremap` is: a function that is not takes its arguments the same way.
        type Wide = unsafe extern "C-unwind" fn(usize, ...) -> usize;
        // SAFETY: the caller's promise.
        unsafe { core::mem::transmute::<Self, Wide>(self)(a, b, c, d, e, f) }
    }
}

/// One function's next definition.
pub(crate) struct Next {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Next {
    pub(crate) const fn new(name_with_nul: &'static str) -> Self {
        let name = match CStr::from_bytes_with_nul(name_with_nul.as_bytes()) {
            Ok(name) => name,
            Err(_) => c"",
        };
        Self { name, address: AtomicUsize::new(0) }
    }

    pub(crate) fn name(&self) -> &'static CStr {
        self.name
    }

    /// `None` if there is none, or if this call comes from inside the look-up.
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<Function> {
        let mut address = self.address.load(Relaxed);
        if address == 0 {
            core::hint::cold_path();
            resolve();
            address = self.address.load(Relaxed);
        }
        // SAFETY: `dlsym` found it under a hooked name, among the libraries loaded at the start.
        unsafe { Function::at(address) }
    }

    /// The same for a hook that has a block, which it gives back. That is [held](guard::holding) during
    /// the look-up, so that it need not move to a register which the real call would save.
    #[inline(always)]
    pub(crate) fn get_with(&self, mut block: usize) -> (Option<Function>, usize) {
        let mut address = self.address();
        if address == 0 {
            core::hint::cold_path();
            block = guard::holding(block, resolve);
            address = self.address();
        }
        // SAFETY: as in `get`.
        (unsafe { Function::at(address) }, block)
    }

    /// Calls it, or fails as a function that the system lacks.
    ///
    /// # Safety
    /// As for [`Function::call`].
    pub(crate) unsafe fn call(&self, arguments: [usize; 6]) -> usize {
        let Some(real) = self.get() else { return guard::fail(libc::ENOSYS) };
        // SAFETY: the caller's promise.
        unsafe { real.call_wide(arguments) }
    }

    /// 0 if there is none, or if it has not been looked up.
    pub(crate) fn address(&self) -> usize {
        self.address.load(Relaxed)
    }

    pub(crate) fn look_up(&self) -> bool {
        if attach::is_attached_copy() {
            let address = attach::first_definition(self.name).unwrap_or(0);
            self.address.store(address, Relaxed);
            return address != 0;
        }
        let name = self.name.as_ptr();
        // SAFETY: the names are C strings.
        let address = unsafe {
            let found = libc::dlsym(libc::RTLD_NEXT, name);
            let of_version = |version: &CStr| libc::dlvsym(libc::RTLD_NEXT, name, version.as_ptr());
            // An old glibc finds the old version of these, which runs scripts another way.
            let is_spawn = self.name.to_bytes().starts_with(b"posix_spawn");
            if is_spawn && found == of_version(c"GLIBC_2.2.5") {
                of_version(c"GLIBC_2.15")
            } else {
                found
            }
        } as usize;
        self.address.store(address, Relaxed);
        address != 0
    }
}

static RESOLVED: AtomicBool = AtomicBool::new(false);
static FIND_OBJECT: Next = Next::new("_dl_find_object\0");

/// glibc's lock-free `_dl_find_object`, from 2.35 on.
pub(crate) fn find_object() -> Option<Function> {
    FIND_OBJECT.get()
}

pub(crate) fn is_resolved() -> bool {
    RESOLVED.load(Acquire)
}

/// Looks every definition up, unless that is done or under way. Threads that race all find the same.
#[inline]
pub(crate) fn resolve() {
    #[cold]
    #[inline(never)]
    fn look_up_all() {
        guard::as_dripline(|| {
            let others = hooks::OTHERS.iter().copied().flatten();
            hooks::heap::NEXT.iter().chain(others.clone()).for_each(|next| _ = next.look_up());
            FIND_OBJECT.look_up();
            scan::WANTED.iter().for_each(|next| _ = next.look_up());
            hooks::cxx::resolve();
            // rustix looks `getauxval` up as it first reads a clock.
            wire::nanos();
            let missing = others.chain(hooks::cxx::NEXT).filter(|next| next.address() == 0);
            if !attach::is_attached_copy() {
                exports::withdraw(missing.map(|next| next.name));
                allocators::hook();
                clear_dlerror();
            }
        });
        RESOLVED.store(true, Release);
    }

    if !is_resolved() && !guard::is_dripline() {
        look_up_all();
    }
}

/// Leaves no error of dripline's for the host's `dlerror`: a look-up that succeeds takes its place.
/// `dlerror` itself translates the message, under a lock that `newlocale` holds while it allocates.
fn clear_dlerror() {
    // SAFETY: the name is a C string.
    unsafe { libc::dlsym(libc::RTLD_NEXT, c"exit".as_ptr()) };
}
