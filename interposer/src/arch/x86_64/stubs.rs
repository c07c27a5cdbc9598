//! The code through which the host enters a hook, and what that tells the hook of its caller.

use super::RETURN_SLOT;

/// The registers with which a hook was entered.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Caller {
    entry_sp: u64,
    pub(crate) fp: u64,
}

impl Caller {
    /// Only for the frame of a stub.
    #[inline(always)]
    pub(super) fn new(entry_sp: u64, fp: u64) -> Self {
        Self { entry_sp, fp }
    }

    /// The caller's stack pointer, as it will be after the hook returns.
    #[inline(always)]
    pub(crate) fn sp(self) -> u64 {
        self.entry_sp + RETURN_SLOT
    }

    #[inline(always)]
    pub(crate) fn return_address(self) -> u64 {
        // SAFETY: only a stub makes a `Caller`, for a hook that has not returned yet, and the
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
/// nowhere, and that all lead to the code of `$common`, with their number in `r11`.
macro_rules! numbered_stubs {
    ($stub:ident, $count:expr, { $($common:tt)* }) => {
        fn $stub(number: usize) -> usize {
            #[unsafe(naked)]
            extern "C" fn common() {
                $($common)*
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
