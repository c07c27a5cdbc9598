//! Private stand-ins for functions that `std`, crates and libgcc's unwinder import, and for which
//! the libc of glibc 2.17 will not do. The linker prefers them to libc's; the host never sees them.

use core::ffi::{c_char, c_int, c_long, c_uint, c_void};
use core::sync::atomic::AtomicI32;
use core::sync::atomic::Ordering::{Acquire, Release};
use core::{ptr, slice};

use libc::{Elf64_Phdr, dl_phdr_info};

use crate::real;
use crate::stack::modules;

/// Gives each function its own name as a hidden symbol; `no_mangle` would export it. The symbol is
/// weak because `std` declares some of them so, and the assembler allows only one binding.
macro_rules! stand_in {
    ($($name:ident),*) => {$(
        core::arch::global_asm!(
            concat!(".weak ", stringify!($name)),
            concat!(".hidden ", stringify!($name)),
            concat!(".set ", stringify!($name), ", {}"),
            sym $name
        );
    )*};
}

stand_in!(gettid, stat64, fstat64, statx, getrandom);
stand_in!(pthread_atfork, pthread_once, __pthread_key_create, _dl_find_object, dladdr);

// `std` calls these four only to print a panic.

extern "C" fn gettid() -> libc::pid_t {
    rustix::thread::gettid().as_raw_pid()
}

unsafe extern "C" fn stat64(path: *const c_char, status: *mut libc::stat64) -> c_int {
    let (folder, flags) = (c_long::from(libc::AT_FDCWD), 0 as c_long);
    // SAFETY: the caller vouches for the pointers, and glibc's structure is the kernel's.
    unsafe { libc::syscall(libc::SYS_newfstatat, folder, path, status, flags) as c_int }
}

unsafe extern "C" fn fstat64(file: c_int, status: *mut libc::stat64) -> c_int {
    // SAFETY: the caller vouches for the pointer, and glibc's structure is the kernel's.
    unsafe { libc::syscall(libc::SYS_fstat, file, status) as c_int }
}

unsafe extern "C" fn statx(
    folder: c_int,
    path: *const c_char,
    flags: c_int,
    mask: c_uint,
    status: *mut c_void,
) -> c_int {
    // SAFETY: the caller vouches for the pointers, and glibc's structure is the kernel's.
    unsafe { libc::syscall(libc::SYS_statx, folder, path, flags, mask, status) as c_int }
}

/// `std` seeds a hash table with it, as the parser of a hooks file has one.
unsafe extern "C" fn getrandom(bytes: *mut c_void, length: usize, flags: c_uint) -> isize {
    // SAFETY: the caller vouches for the room.
    unsafe { libc::syscall(libc::SYS_getrandom, bytes, length, flags) as isize }
}

type Handler = Option<unsafe extern "C" fn()>;

/// Before glibc 2.28 it comes only with libpthread, though libc does the work.
unsafe extern "C" fn pthread_atfork(before: Handler, parent: Handler, child: Handler) -> c_int {
    unsafe extern "C" {
        fn __register_atfork(_: Handler, _: Handler, _: Handler, library: *mut c_void) -> c_int;
    }
    // SAFETY: the caller vouches for the handlers. With no library named, they are never removed.
    unsafe { __register_atfork(before, parent, child, ptr::null_mut()) }
}

/// For libgcc alone, whose `routine` fills a table with constants. Threads that race all run it, so
/// none waits for a thread that a fork left behind.
extern "C" fn pthread_once(is_done: &AtomicI32, routine: extern "C" fn()) -> c_int {
    if is_done.load(Acquire) == 0 {
        routine();
        is_done.store(1, Release);
    }
    0
}

/// libgcc never calls it, but takes its presence to mean that there may be threads.
extern "C" fn __pthread_key_create(_key: *mut c_void, _destructor: *mut c_void) -> c_int {
    libc::EAGAIN
}

/// Finds nothing. Only `findshlibs` calls it, for the vDSO, which an old glibc leaves without a name.
/// The real one would take the loader's two locks in the opposite order to `dlopen`, and deadlock.
extern "C" fn dladdr(_address: *const c_void, _info: *mut libc::Dl_info) -> c_int {
    0
}

/// The start of glibc's `struct dl_find_object`, up to the one field that libgcc reads.
#[repr(C)]
struct Found {
    unread: [u64; 4],
    eh_frame_hdr: u64,
}

/// A libgcc built for glibc 2.35 or later finds unwind tables only through this. On an older glibc
/// the loader's list is the last resort, since a forked child may find its lock held for good.
unsafe extern "C" fn _dl_find_object(address: usize, found: *mut Found) -> c_int {
    if let Some(real) = real::find_object() {
        // SAFETY: the caller's own call.
        return unsafe { real.call(address, found as usize, 0) } as c_int;
    }
    let mut search =
        Search { address: address as u64, eh_frame_hdr: modules::known_index(address as u64) };
    if search.eh_frame_hdr.is_none() {
        // SAFETY: `visit` is given the `Search` that it expects, which outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    }
    let Some(eh_frame_hdr) = search.eh_frame_hdr else { return -1 };
    // SAFETY: the caller gave room for the whole structure.
    unsafe { found.write(Found { unread: [0; 4], eh_frame_hdr }) };
    0
}

struct Search {
    address: u64,
    eh_frame_hdr: Option<u64>,
}

/// Ends the search at the module that holds its address. This may run for every stack, so it
/// does without `findshlibs`, which reads the executable's path on each pass.
unsafe extern "C" fn visit(module: *mut dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
    // SAFETY: the loader describes a mapped module, and passes on the pointer to the `Search`.
    let (module, search) = unsafe { (&*module, &mut *search.cast::<Search>()) };
    if module.dlpi_phdr.is_null() {
        return 0;
    }
    // SAFETY: the module has that many headers there, and the loader's lock keeps them mapped.
    let headers = unsafe { slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into()) };
    let of_type = |wanted| headers.iter().filter(move |header| header.p_type == wanted);
    let start = |header: &Elf64_Phdr| module.dlpi_addr.wrapping_add(header.p_vaddr);
    let holds = of_type(libc::PT_LOAD)
        .any(|segment| search.address.wrapping_sub(start(segment)) < segment.p_memsz);
    if holds {
        search.eh_frame_hdr = of_type(libc::PT_GNU_EH_FRAME).next().map(start);
    }
    holds.into()
}
