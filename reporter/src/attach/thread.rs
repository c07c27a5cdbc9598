//! One thread of another process, stopped with `ptrace`, on x86-64.
//!
//! A call is set up as the kernel sets up a signal handler's: all of the thread's state goes into a
//! frame on its stack, and the function returns to `rt_sigreturn`, which restores it. So the thread is
//! let go before the call begins, and comes to no harm whenever dripline is killed.

use std::arch::x86_64::__cpuid_count;
use std::time::{Duration, Instant};
use std::{io, ptr, thread};

use libc::{c_void, user_regs_struct};

use super::modules::Memory;
use super::unwind::Registers;

/// `mov $15, %rax; syscall`, as glibc's signal handlers return, in both of its encodings.
pub(super) const SIGRETURNS: [&[u8]; 2] =
    [b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", b"\xb8\x0f\0\0\0\x0f\x05"];
/// glibc's signal for cancelling. No program blocks it, so while it is blocked the call is running.
pub(super) const MARK: i32 = 32;

/// A thread that does not stop within this time waits for a disk or the like.
const PATIENCE: Duration = Duration::from_millis(200);
const SYSCALL_BYTES: u64 = 2;
const RED_ZONE: u64 = 128;
const NT_X86_XSTATE: usize = 0x202;
/// The kernel's results for a call that it will restart: `ERESTARTSYS`, `ERESTARTNOINTR`,
/// `ERESTARTNOHAND` and `ERESTART_RESTARTBLOCK`.
const RESTARTS: [i64; 4] = [-512, -513, RESTART_UNLESS_HANDLED, -516];
const RESTART_UNLESS_HANDLED: i64 = -514;

pub(super) struct Stopped {
    tid: i32,
    registers: user_regs_struct,
}

/// # Safety
/// The kernel may write to `data` what `request` says.
unsafe fn ptrace(request: u32, tid: i32, address: usize, data: *mut c_void) -> io::Result<()> {
    // SAFETY: the caller's promise.
    match unsafe { libc::ptrace(request as _, tid, address, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

fn order(request: u32, tid: i32, signal: i32) -> io::Result<()> {
    // SAFETY: these requests take a number, and write nothing.
    unsafe { ptrace(request, tid, 0, ptr::without_provenance_mut(signal as usize)) }
}

impl Stopped {
    /// `None` if it did not stop for this. The calling thread should end soon: that alone lets go of
    /// a thread that has yet to stop.
    pub(super) fn stop(tid: u32) -> io::Result<Option<Self>> {
        let (tid, deadline, mut status) = (tid as i32, Instant::now() + PATIENCE, 0);
        order(libc::PTRACE_SEIZE, tid, 0)?;
        order(libc::PTRACE_INTERRUPT, tid, 0)?;
        // SAFETY: the kernel writes to `status` alone.
        while unsafe { libc::waitpid(tid, &raw mut status, libc::__WALL | libc::WNOHANG) } == 0 {
            if Instant::now() > deadline {
                return Ok(None);
            }
            thread::sleep(Duration::from_micros(20));
        }
        let (is_event, signal) = (status >> 16 != 0, libc::WSTOPSIG(status));
        if !(libc::WIFSTOPPED(status) && is_event && signal == libc::SIGTRAP) {
            // A signal that it was about to take is its own.
            let _ = order(libc::PTRACE_DETACH, tid, if is_event { 0 } else { signal });
            return Ok(None);
        }
        // SAFETY: zero is valid for each register, and the request fills in that structure.
        let registers = unsafe {
            let mut registers: user_regs_struct = std::mem::zeroed();
            ptrace(libc::PTRACE_GETREGS, tid, 0, (&raw mut registers).cast())?;
            registers
        };
        let mut stopped = Self { tid, registers };
        // Such calls as `epoll_wait` fail at any stop. They are to go on, as the others do.
        let can_repeat = stopped
            .call()
            .is_some_and(|call| ![libc::SYS_close, libc::SYS_connect].contains(&call));
        if can_repeat && registers.rax as i64 == -i64::from(libc::EINTR) {
            stopped.registers.rax = RESTART_UNLESS_HANDLED as u64;
            stopped.set(stopped.registers)?;
        }
        Ok(Some(stopped))
    }

    fn set(&self, mut registers: user_regs_struct) -> io::Result<()> {
        // SAFETY: the kernel only reads them.
        unsafe { ptrace(libc::PTRACE_SETREGS, self.tid, 0, (&raw mut registers).cast()) }
    }

    pub(super) fn for_unwinding(&self) -> Registers {
        let r = &self.registers;
        [
            r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11,
            r.r12, r.r13, r.r14, r.r15, r.rip,
        ]
    }

    /// Its stack pointer and its thread pointer.
    pub(super) fn pointers(&self) -> (u64, u64) {
        (self.registers.rsp, self.registers.fs_base)
    }

    /// The system call that it is in, or has just made.
    pub(super) fn call(&self) -> Option<i64> {
        Some(self.registers.orig_rax as i64).filter(|&call| call >= 0)
    }

    pub(super) fn is_asleep(&self) -> bool {
        self.call().is_some() && RESTARTS.contains(&(self.registers.rax as i64))
    }

    /// Whether that is the wait for one of glibc's locks, which have the value 2 then.
    pub(super) fn awaits_lock(&self) -> bool {
        let user_regs_struct { rsi, rdx, .. } = self.registers;
        self.call() == Some(libc::SYS_futex)
            && rsi & 0x7f == libc::FUTEX_WAIT as u64
            && rdx as u32 == 2
    }

    /// The call that it is asleep in. After any earlier stop the kernel knows a timed one only as
    /// `restart_syscall`, and cannot go on with that after a `rt_sigreturn`. Then the code must tell.
    pub(super) fn original_call(&self, memory: &Memory) -> Option<i64> {
        if self.call()? != libc::SYS_restart_syscall {
            return self.call();
        }
        match memory.read(self.registers.rip.checked_sub(7)?..self.registers.rip)?[..] {
            [0xb8, a, b, c, d, 0x0f, 0x05] => Some(u32::from_le_bytes([a, b, c, d]).into()),
            _ => None,
        }
    }

    pub(super) fn blocked(&self) -> io::Result<u64> {
        let mut mask = 0u64;
        // SAFETY: the kernel writes as many bytes as the address says.
        unsafe { ptrace(libc::PTRACE_GETSIGMASK, self.tid, 8, (&raw mut mask).cast())? };
        Ok(mask)
    }

    /// Its floating-point and vector registers, in the form of a signal's frame.
    fn vectors(&self) -> io::Result<Vec<u8>> {
        const OWN_BYTES: usize = 464;
        const HEADER: usize = 512;
        const MAGIC: [u32; 2] = [0x4650_5853, 0x4650_5845];
        /// AMX's tiles. A thread has room for them only once it has used them.
        const TILES: u64 = 1 << 18;
        let mut bytes = vec![0u8; 64 << 10];
        let mut room = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        // SAFETY: the kernel writes no more than `room` says, and then says how much.
        unsafe { ptrace(libc::PTRACE_GETREGSET, self.tid, NT_X86_XSTATE, (&raw mut room).cast())? };
        let word =
            |at: usize| u64::from_le_bytes(*bytes[at..].first_chunk().expect("there is room"));
        let features = word(OWN_BYTES) & (!TILES | word(HEADER));
        let ends =
            (2..64).filter(|bit| features >> bit & 1 == 1).map(|bit| __cpuid_count(0xd, bit));
        let size = ends.map(|place| place.ebx + place.eax).fold(HEADER as u32 + 64, u32::max);
        let own = [
            &MAGIC[0].to_le_bytes()[..],
            &(size + 4).to_le_bytes(),
            &features.to_le_bytes(),
            &size.to_le_bytes(),
        ];
        bytes[OWN_BYTES..HEADER].fill(0);
        bytes[OWN_BYTES..][..20].copy_from_slice(&own.concat());
        // Kernels differ in whether they look for it after the size that is stated, or the thread's own.
        for end in [size as usize, room.iov_len] {
            bytes[end..][..4].copy_from_slice(&MAGIC[1].to_le_bytes());
        }
        bytes.truncate(room.iov_len + 4);
        Ok(bytes)
    }

    /// Has it call `function(text, number)` when it goes on, and then make the system call `repeats`
    /// again, if it was asleep in one. `sigreturn` is where its code has one of [`SIGRETURNS`].
    pub(super) fn inject(
        &self,
        (function, text, number): (u64, &[u8], u64),
        (sigreturn, repeats): (u64, Option<i64>),
        memory: &Memory,
    ) -> io::Result<()> {
        /// `UC_FP_XSTATE`, `UC_SIGCONTEXT_SS` and `UC_STRICT_RESTORE_SS`.
        const FLAGS: u64 = 7;
        /// No mode of an alternate stack, so that the thread's own stays as it is.
        const NO_MODE: u64 = 3;
        const DIRECTION_FLAG: u64 = 1 << 10;
        const SIGINFO_WORDS: usize = 16;
        let (r, vectors) = (self.registers, self.vectors()?);
        let (rax, rip) =
            repeats.map_or((r.rax, r.rip), |call| (call as u64, r.rip - SYSCALL_BYTES));
        let text_at = r.rsp - RED_ZONE - text.len() as u64 - 1;
        let vectors_at = (text_at - vectors.len() as u64) & !63;
        let frame = [
            &[sigreturn, FLAGS, 0, 0, NO_MODE, 0][..],
            &[r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15],
            &[r.rdi, r.rsi, r.rbp, r.rbx, r.rdx, rax, r.rcx, r.rsp, rip, r.eflags],
            &[r.cs | r.ss << 48, 0, 0, 0, 0, vectors_at],
            &[0; 8],
            &[self.blocked()?],
            &[0; SIGINFO_WORDS],
        ]
        .concat();
        let frame_at = ((vectors_at - 8 * frame.len() as u64) & !15) - 8;
        memory.write(text_at, &[text, b"\0"].concat())?;
        memory.write(vectors_at, &vectors)?;
        memory.write(frame_at, bytemuck::cast_slice(&frame))?;
        let (orig_rax, eflags) = (u64::MAX, r.eflags & !DIRECTION_FLAG);
        self.set(user_regs_struct {
            rip: function,
            rsp: frame_at,
            rdi: text_at,
            rsi: number,
            rax: 0,
            orig_rax,
            eflags,
            ..r
        })?;

        // A handler must not run inside the loader. A fault cannot wait, nor can glibc's `setuid`.
        let open = [
            libc::SIGSEGV,
            libc::SIGBUS,
            libc::SIGILL,
            libc::SIGFPE,
            libc::SIGTRAP,
            libc::SIGSYS,
            wire::scan::SIGNAL,
        ];
        let mut mask = open.iter().fold(u64::MAX, |mask, signal| mask & !(1 << (signal - 1)));
        // SAFETY: the kernel only reads it.
        unsafe { ptrace(libc::PTRACE_SETSIGMASK, self.tid, 8, (&raw mut mask).cast()) }
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = order(libc::PTRACE_DETACH, self.tid, 0);
    }
}
