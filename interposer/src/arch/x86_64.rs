//! x86-64, System V ABI.

use core::arch::{asm, global_asm, naked_asm};

use gimli::{Register, X86_64};

pub(crate) const PAGE: usize = 4096;

/// A value with a page to itself.
#[repr(align(4096))]
pub(crate) struct OwnPage<T>(pub(crate) T);

/// No address of the host's reaches this, even with five-level page tables.
pub(crate) const ADDRESS_LIMIT: u64 = 1 << 56;

/// The kernel puts at least this much between a function's stack pointer and that of a signal
/// handler which interrupts it: the red zone, the `rt_sigframe` and the FPU state.
pub(crate) const MIN_SIGNAL_FRAME: u64 = 1024;

pub(crate) const SP: Register = X86_64::RSP;
pub(crate) const FP: Register = X86_64::RBP;
pub(crate) const RA: Register = X86_64::RA;
/// The DWARF registers that an unwinder follows are numbered below this.
pub(crate) const REGISTERS: usize = 17;
/// How far below its caller's stack pointer a frame's return address lies.
pub(crate) const RETURN_SLOT: u64 = 8;

/// The registers with which a hook was entered.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Caller {
    entry_sp: u64,
    pub(crate) fp: u64,
}

impl Caller {
    /// The caller's stack pointer, as it will be after the hook returns.
    #[inline(always)]
    pub(crate) fn sp(self) -> u64 {
        self.entry_sp + RETURN_SLOT
    }

    #[inline(always)]
    pub(crate) fn return_address(self) -> u64 {
        // SAFETY: only `export!` makes a `Caller`, for a hook that has not returned yet, and the
        // call into that hook wrote this slot.
        unsafe { (self.entry_sp as *const u64).read() }
    }
}

/// Exports `$symbol` as a stub that hands its first three integer arguments and its [`Caller`] to
/// `$body`. The stub jumps, so the body returns straight to the host, and exceptions pass through.
macro_rules! export {
    ($symbol:literal, |$a:pat_param, $b:pat_param, $c:pat_param, $caller:pat_param| $body:expr) => {
        const _: () = {
            extern "C-unwind" fn hook(
                $a: usize,
                $b: usize,
                $c: usize,
                $caller: $crate::arch::Caller,
            ) -> usize {
                $body
            }

            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            extern "C" fn stub() {
                core::arch::naked_asm!(
                    ".cfi_startproc", "mov rcx, rsp", "mov r8, rbp", "jmp {}", ".cfi_endproc",
                    sym hook
                )
            }
        };
    };
}
pub(crate) use export;

/// The frame of a stub that saves all integer arguments, up to its return address.
#[repr(C)]
pub(crate) struct Frame {
    registers: [usize; 6],
    fp: u64,
    /// Which of the [`numbered_stubs`] was called.
    number: usize,
    alignment: usize,
    return_address: u64,
}

/// The arguments of a call that came through such a stub, and that has not returned.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Arguments(*const Frame);

impl Arguments {
    fn frame(&self) -> &Frame {
        // SAFETY: only a stub makes `Arguments`, from its own frame.
        unsafe { &*self.0 }
    }

    /// The first six. Those that the function does not have hold anything.
    pub(crate) fn first(self) -> [usize; 6] {
        self.frame().registers
    }

    /// # Safety
    /// The caller passed more than `index` arguments.
    pub(crate) unsafe fn nth(self, index: usize) -> usize {
        // SAFETY: from the seventh on, they follow the return address.
        let on_stack = || unsafe { self.0.add(1).cast::<usize>().add(index - 6).read() };
        self.first().get(index).copied().unwrap_or_else(on_stack)
    }

    pub(crate) fn stub_number(self) -> usize {
        self.frame().number
    }

    pub(crate) fn caller(self) -> Caller {
        Caller { entry_sp: &raw const self.frame().return_address as u64, fp: self.frame().fp }
    }
}

/// The code of a stub that calls `$hook` with its [`Arguments`]. Then it either `returns` the
/// result, or `jumps` to it with the arguments, as if the host had called that address itself.
macro_rules! wide_stub {
    ($hook:path, returns) => {
        $crate::arch::wide_stub!($hook, "", "ret")
    };
    ($hook:path, jumps) => {
        $crate::arch::wide_stub!(
            $hook,
            "mov rdi, [rsp]; mov rsi, [rsp + 8]; mov rdx, [rsp + 16]
             mov rcx, [rsp + 24]; mov r8, [rsp + 32]; mov r9, [rsp + 40]",
            "jmp rax"
        )
    };
    ($hook:path, $restore:literal, $leave:literal) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "sub rsp, 72",
            ".cfi_adjust_cfa_offset 72",
            "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx; mov [rsp + 24], rcx",
            "mov [rsp + 32], r8; mov [rsp + 40], r9; mov [rsp + 48], rbp; mov [rsp + 56], r11",
            "mov rdi, rsp",
            "call {}",
            $restore,
            "add rsp, 72",
            ".cfi_adjust_cfa_offset -72",
            $leave,
            ".cfi_endproc",
            sym $hook
        )
    };
}
pub(crate) use wide_stub;

/// Exports `$symbol` as a [`wide_stub`] of `$body`.
macro_rules! export_wide {
    ($symbol:literal, $how:ident, |$arguments:pat_param| $body:expr) => {
        const _: () = {
            extern "C-unwind" fn hook($arguments: $crate::arch::Arguments) -> usize {
                $body
            }

            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            extern "C" fn stub() {
                $crate::arch::wide_stub!(hook, $how)
            }
        };
    };
}
pub(crate) use export_wide;

/// Defines `fn $stub(number) -> usize`: the address of one of `$count` functions that are exported
/// nowhere, and that all lead to `$hook`.
macro_rules! numbered_stubs {
    ($stub:ident, $count:expr, $hook:path) => {
        fn $stub(number: usize) -> usize {
            #[unsafe(naked)]
            extern "C" fn common() {
                $crate::arch::wide_stub!($hook, returns)
            }

            #[unsafe(naked)]
            extern "C" fn all() {
                core::arch::naked_asm!(
                    ".cfi_startproc",
                    ".set .Ldripline_stub, 0",
                    ".rept {}",
                    ".balign 16",
                    "mov r11d, offset .Ldripline_stub",
                    "jmp {}",
                    ".set .Ldripline_stub, .Ldripline_stub + 1",
                    ".endr",
                    ".cfi_endproc",
                    const $count, sym common
                )
            }

            (all as *const () as usize).next_multiple_of(16) + 16 * number
        }
    };
}
pub(crate) use numbered_stubs;

/// Whether a relocation of this type stores a symbol's address: `R_X86_64_64`, `GLOB_DAT` and `JUMP_SLOT`.
pub(crate) fn stores_address(relocation: u32) -> bool {
    matches!(relocation, 1 | 6 | 7)
}

/// Calls what any library's call to `$symbol` is bound to: the executable's definition if it has
/// one, else the hook. It is as unsafe as that call.
macro_rules! call_global {
    ($symbol:literal, $a:expr, $b:expr) => {{
        let function: unsafe extern "C-unwind" fn(usize, usize) -> usize;
        core::arch::asm!(
            concat!("mov {}, qword ptr [rip + ", $symbol, "@GOTPCREL]"),
            out(reg) function, options(pure, nomem, nostack, preserves_flags)
        );
        function($a, $b)
    }};
}
pub(crate) use call_global;

/// Bytes of thread-local storage.
pub(crate) const LOCAL_BYTES: usize = 80;

// Initial-exec TLS. Rust's `thread_local!` would go through `__tls_get_addr`, which can allocate.
global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".balign 16",
    ".globl dripline_local",
    ".hidden dripline_local",
    ".type dripline_local, @tls_object",
    "dripline_local: .zero {}",
    ".popsection",
    const LOCAL_BYTES
);

/// This thread's storage: zero at first, and aligned to 16.
#[inline(always)]
pub(crate) fn local_storage() -> *const u8 {
    let address;
    // SAFETY: it reads the thread pointer and a constant of the loader's. Neither changes.
    unsafe {
        asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + dripline_local@GOTTPOFF]",
            out(reg) address, options(pure, nomem, nostack)
        );
    }
    address
}

/// The `rt_sigprocmask` system call, with any addresses. Returns 0 or a negative `errno`.
///
/// # Safety
/// The kernel writes eight bytes at `old`, unless that is 0.
pub(crate) unsafe fn sigprocmask(how: i32, new: usize, old: usize) -> i64 {
    let result;
    // SAFETY: the kernel checks both addresses, and the caller answers for the write.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") libc::SYS_rt_sigprocmask => result,
            in("rdi") i64::from(how), in("rsi") new, in("rdx") old, in("r10") 8usize,
            lateout("rcx") _, lateout("r11") _, options(nostack)
        );
    }
    result
}

/// The registers that survive calls, by DWARF number, with the place of this very code in `RA`.
#[inline(always)]
pub(crate) fn registers() -> [u64; REGISTERS] {
    let mut values = [0; REGISTERS];
    // SAFETY: every store lies within `values`.
    unsafe {
        asm!(
            "mov [rdi + 8 * 3], rbx", "mov [rdi + 8 * 6], rbp", "mov [rdi + 8 * 7], rsp",
            "mov [rdi + 8 * 12], r12", "mov [rdi + 8 * 13], r13",
            "mov [rdi + 8 * 14], r14", "mov [rdi + 8 * 15], r15",
            "lea rax, [rip]", "mov [rdi + 8 * 16], rax",
            in("rdi") values.as_mut_ptr(), out("rax") _, options(nostack, preserves_flags)
        );
    }
    values
}

/// Calls `function(argument)` on the stack that ends at `top`.
///
/// # Safety
/// `top` is aligned to 16 and ends enough memory that nothing else uses.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn call_on_stack(
    argument: usize,
    function: extern "C" fn(usize),
    top: usize,
) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

/// Calls `function(argument, room)`, with `bytes` of room on this stack, aligned to 16.
///
/// # Safety
/// The stack has that much left.
#[unsafe(naked)]
pub(crate) unsafe extern "C-unwind" fn call_with_room(
    argument: usize,
    function: extern "C-unwind" fn(usize, *mut u8),
    bytes: usize,
) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "sub rsp, rdx",
        "and rsp, -16",
        "mov rax, rsi",
        "mov rsi, rsp",
        "call rax",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

/// The `truncate` system call. Returns 0 or a negative `errno`.
///
/// # Safety
/// `path` is a C string, and nobody uses what the call may cut off.
pub(crate) unsafe fn truncate(path: usize, bytes: u64) -> i64 {
    let result;
    // SAFETY: the kernel only reads the path.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") libc::SYS_truncate => result, in("rdi") path, in("rsi") bytes,
            lateout("rcx") _, lateout("r11") _, options(nostack)
        );
    }
    result
}
