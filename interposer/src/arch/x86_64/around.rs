//! The stub that stands in for a function of any signature, and runs hooks before and after it.

use core::arch::asm;
use core::arch::x86_64::__cpuid;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use super::Caller;

/// The stub's frame, up to its return address. The arguments on the stack follow.
#[repr(C)]
pub(crate) struct Call {
    vectors: [[u64; 2]; 8],
    registers: [usize; 6],
    /// `rax`, which counts the vectors of a variadic call, and `r10`, a nested function's link.
    hidden: [usize; 2],
    number: usize,
    padding: usize,
    /// `rax`, `rdx`, `xmm0` and `xmm1`, once the function has returned.
    results: [usize; 6],
    /// For what the hook before the call has to tell the hook after it.
    pub(crate) kept: [usize; 2],
    fp: u64,
    return_address: u64,
}

/// How the stub goes on.
#[repr(C)]
pub(crate) struct Course {
    pub(crate) function: usize,
    /// How many words of the stack the function gets a copy of. If this is negative, the stub jumps
    /// to the function, which returns straight to the host.
    pub(crate) words: isize,
}

impl Call {
    /// A word of the arguments: the integer registers, then the stack. It is as the host passed it,
    /// even after the call. One that the function does not have holds anything.
    #[inline(always)]
    pub(crate) fn word(&self, index: usize) -> usize {
        let stack = (self.caller().sp() as *const usize).wrapping_sub(self.registers.len());
        // SAFETY: no index is above a few dozen, and the callers' frames lie there.
        let on_stack = || unsafe { stack.wrapping_add(index).read_volatile() };
        self.registers.get(index).copied().unwrap_or_else(on_stack)
    }

    pub(crate) fn result(&self) -> usize {
        self.results[0]
    }

    pub(crate) fn stub_number(&self) -> usize {
        self.number
    }

    #[inline(always)]
    pub(crate) fn caller(&self) -> Caller {
        Caller::new(&raw const self.return_address as u64, self.fp)
    }
}

/// The code of the stub. `$before` takes the [`Call`] and gives a [`Course`]; `$after` takes it again.
///
/// The copy of the stack's arguments is aligned as the original, to 64. An exception or a `longjmp`
/// passes through, and leaves `$after` out. Neither hook uses the x87 registers.
macro_rules! around_stub {
    (@load) => {
        "movups xmm0, [rbp - 272]; movups xmm1, [rbp - 256]; movups xmm2, [rbp - 240]
         movups xmm3, [rbp - 224]; movups xmm4, [rbp - 208]; movups xmm5, [rbp - 192]
         movups xmm6, [rbp - 176]; movups xmm7, [rbp - 160]
         mov rdi, [rbp - 144]; mov rsi, [rbp - 136]; mov rdx, [rbp - 128]; mov rcx, [rbp - 120]
         mov r8, [rbp - 112]; mov r9, [rbp - 104]; mov rax, [rbp - 96]; mov r10, [rbp - 88]"
    };
    ($before:path, $after:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "sub rsp, 272",
            "movups [rsp], xmm0; movups [rsp + 16], xmm1; movups [rsp + 32], xmm2",
            "movups [rsp + 48], xmm3; movups [rsp + 64], xmm4; movups [rsp + 80], xmm5",
            "movups [rsp + 96], xmm6; movups [rsp + 112], xmm7",
            "mov [rsp + 128], rdi; mov [rsp + 136], rsi; mov [rsp + 144], rdx",
            "mov [rsp + 152], rcx; mov [rsp + 160], r8; mov [rsp + 168], r9",
            "mov [rsp + 176], rax; mov [rsp + 184], r10; mov [rsp + 192], r11",
            "mov rdi, rsp",
            "and rsp, -16",
            "call {before}",
            "mov r11, rax",
            "test rdx, rdx",
            "js 4f",
            "lea rax, [8 * rdx + 288 + 63]",
            "and rax, -64",
            "lea rsp, [rbp + 16]",
            "sub rsp, rax",
            "jmp 3f",
            "2: mov rax, [rbp + 8 * rdx + 16]",
            "mov [rsp + 8 * rdx], rax",
            "3: dec rdx",
            "jns 2b",
            $crate::arch::around_stub!(@load),
            "call r11",
            "mov [rbp - 64], rax; mov [rbp - 56], rdx",
            "movups [rbp - 48], xmm0; movups [rbp - 32], xmm1",
            "lea rdi, [rbp - 272]",
            "and rsp, -16",
            "call {after}",
            "mov rax, [rbp - 64]; mov rdx, [rbp - 56]",
            "movups xmm0, [rbp - 48]; movups xmm1, [rbp - 32]",
            // A copy of the result that stays behind could hide its leak.
            "mov qword ptr [rbp - 64], 0",
            ".cfi_remember_state",
            "leave",
            ".cfi_def_cfa rsp, 8",
            ".cfi_restore rbp",
            "ret",
            ".cfi_restore_state",
            "4:",
            $crate::arch::around_stub!(@load),
            "leave",
            ".cfi_def_cfa rsp, 8",
            ".cfi_restore rbp",
            "jmp r11",
            ".cfi_endproc",
            before = sym $before, after = sym $after
        )
    };
}
pub(crate) use around_stub;

const _: () = assert!(core::mem::offset_of!(Call, fp) == 272);

/// Runs `job`, and leaves the upper halves of the vector registers as they were. They may hold an
/// argument or a result, and libc's string functions clear them. The compiler calls those for any
/// large value, so none may be built or moved outside `job`.
#[inline(always)]
pub(crate) fn keeping_wide_vectors<T>(job: impl FnOnce() -> T) -> T {
    /// The upper halves of `ymm0` to `ymm15`, and of `zmm0` to `zmm15`.
    const PARTS: u32 = 0x44;
    /// The standard form of a saved state, up to the end of those.
    #[repr(C, align(64))]
    struct Area([u8; 1664]);

    #[inline(never)]
    fn apart<T>(job: impl FnOnce() -> T) -> T {
        job()
    }

    let mut area = MaybeUninit::<Area>::uninit();
    let can_save = xsave();
    if can_save {
        // SAFETY: the area is aligned and large enough, and its header is cleared first.
        unsafe {
            asm!(
                ".irp offset, 512, 520, 528, 536, 544, 552, 560, 568",
                "mov qword ptr [{area} + \\offset], 0",
                ".endr",
                "xsave [{area}]",
                area = in(reg) &raw mut area, in("eax") PARTS, in("edx") 0
            );
        }
    }
    let result = apart(job);
    if can_save {
        // SAFETY: it was saved above. This library keeps nothing in those halves.
        unsafe { asm!("xrstor [{}]", in(reg) &raw const area, in("eax") PARTS, in("edx") 0) };
    }
    result
}

/// Whether the kernel has switched that instruction on.
fn xsave() -> bool {
    const UNKNOWN: u8 = 2;
    static ANSWER: AtomicU8 = AtomicU8::new(UNKNOWN);
    if ANSWER.load(Relaxed) == UNKNOWN {
        ANSWER.store((__cpuid(1).ecx >> 27 & 1) as u8, Relaxed);
    }
    ANSWER.load(Relaxed) == 1
}
