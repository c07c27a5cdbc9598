//! Finds a thread that may safely call the loader, and has it make one call.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Result, anyhow, bail, ensure};
use hashbrown::HashMap;

use super::modules::{Memory, Modules, Role};
use super::places::{Library, file_of, is_attached_copy};
use super::refusal;
use super::thread::{MARK, SIGRETURNS, Stopped};
use super::unwind::{IN_LIBC, Objection, frames_in_libc};
use crate::running::{Running, has_signal, words};

/// How long it looks for a thread, and waits for a call to return.
const SEARCHING: Duration = Duration::from_secs(10);
const CALLING: Duration = Duration::from_secs(60);
const NAP: Duration = Duration::from_micros(300);
/// What a thread must have left of its stack, for the frame and the loader.
const STACK_BYTES: u64 = 48 << 10;
/// glibc's `__RTLD_DLOPEN`, which its private `dlopen` needs.
const AS_DLOPEN: u64 = 1 << 31;
/// Calls that libc passes straight on, and that its allocator does not make that way.
const PLAIN_CALLS: [i64; 16] = {
    use libc::*;
    [
        SYS_read,
        SYS_write,
        SYS_readv,
        SYS_writev,
        SYS_pread64,
        SYS_pwrite64,
        SYS_recvfrom,
        SYS_sendto,
        SYS_recvmsg,
        SYS_sendmsg,
        SYS_poll,
        SYS_ppoll,
        SYS_pselect6,
        SYS_epoll_wait,
        SYS_epoll_pwait,
        SYS_clock_nanosleep,
    ]
};

pub(super) struct Injector<'a> {
    process: &'a Running,
    modules: Modules,
    sigreturn: u64,
    /// For each thread, where it was last found asleep, and in which call.
    sleeps: HashMap<u32, (super::unwind::Registers, i64)>,
}

/// A function, its text, and its number.
type Call<'c> = (u64, &'c [u8], u64);

impl<'a> Injector<'a> {
    pub(super) fn new(process: &'a Running) -> Result<Self> {
        let (pid, status) =
            (process.pid, process.read("status").map_err(|it| process.unreadable(&it))?);
        ensure!(
            !words(&status, "x86_Thread_features").any(|feature| feature == "shstk"),
            "process {pid} has a shadow stack, which forbids a call from outside; start it under dripline"
        );
        let memory = File::options().read(true).write(true).open(process.living_path("mem"));
        let memory = Memory(memory.map_err(|error| refusal::of_tracing(process, &error))?);
        let mut modules = Modules::new(memory, process.areas()?);
        let executable = fs::read_link(process.living_path("exe")).unwrap_or_default();
        let executable = modules.find(|area| executable == OsStr::new(&area.name));
        ensure!(
            executable.is_none_or(|module| module.role != Role::Allocator),
            "process {pid} has an allocator linked into its executable, whose calls cannot be redirected"
        );
        let libc = modules.find(|area| refusal::is_libc(file_of(area)));
        let sigreturn = libc.and_then(|libc| {
            SIGRETURNS.iter().find_map(|code| libc.find_code(code, &modules.memory))
        });
        let sigreturn =
            sigreturn.ok_or_else(|| anyhow!("the C library of process {pid} cannot be read"))?;
        Ok(Self { process, modules, sigreturn, sleeps: HashMap::new() })
    }

    /// Has the process load `library`, if it has not yet, and gives that `order`.
    pub(super) fn give(&mut self, library: &Library, order: &OsStr) -> Result<()> {
        let (pid, path) = (self.process.pid, library.path.as_os_str().as_bytes());
        if !library.is_loaded() {
            let libc = self.modules.find(|area| refusal::is_libc(file_of(area)));
            let export = |name| libc.as_ref()?.export(name);
            // Before glibc 2.34, `dlopen` is in a library that need not be there.
            let public = export("dlopen").map(|function| (function, 0));
            let found =
                public.or(export("__libc_dlopen_mode").map(|function| (function, AS_DLOPEN)));
            let (dlopen, mode) =
                found.ok_or_else(|| anyhow!("the C library of process {pid} has no dlopen"))?;
            self.call((dlopen, path, mode | libc::RTLD_NOW as u64))?;
        }
        self.modules.areas = self.process.areas()?;
        let entry = self.modules.find(is_attached_copy).and_then(|it| it.export("dripline_attach"));
        let entry = entry.ok_or_else(|| {
            anyhow!(
                "process {pid} could not load {}; a security module may forbid code there, so name another folder with --folder",
                library.path.display()
            )
        })?;
        self.call((entry, order.as_bytes(), 0))
    }

    fn call(&mut self, call: Call) -> Result<()> {
        let (pid, tid) = (self.process.pid, self.inject(call)?);
        let (status, deadline) = (format!("task/{tid}/status"), Instant::now() + CALLING);
        while self.process.read(&status).is_ok_and(|status| has_signal(&status, "SigBlk", MARK)) {
            ensure!(self.process.is_alive(), "process {pid} has ended");
            ensure!(
                Instant::now() < deadline,
                "thread {tid} of process {pid} still waits for the loader's lock"
            );
            thread::sleep(NAP);
        }
        Ok(())
    }

    /// Returns the thread that makes the call.
    fn inject(&mut self, call: Call) -> Result<u32> {
        let (pid, deadline) = (self.process.pid, Instant::now() + SEARCHING);
        let mut objections = HashMap::<Objection, u32>::new();
        while Instant::now() < deadline {
            ensure!(self.process.is_alive(), "process {pid} has ended");
            self.modules.areas = self.process.areas()?;
            for tid in self.process.threads() {
                // The tracer is a thread, whose end lets go of whatever it still traces.
                let tried =
                    thread::scope(|scope| scope.spawn(|| self.try_thread(tid, call)).join());
                match tried.expect("it does not panic") {
                    Ok(Ok(())) => return Ok(tid),
                    Ok(Err(objection)) => *objections.entry(objection).or_default() += 1,
                    Err(_) if !self.is_running(tid) => {}
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                    Err(error) => return Err(refusal::of_tracing(self.process, &error)),
                }
            }
            thread::sleep(NAP);
        }
        let usual =
            objections.into_iter().max_by_key(|&(_, count)| count).map_or("gone", |it| it.0);
        bail!(
            "no thread of process {pid} came to a safe place in {SEARCHING:?}: they were mostly {usual}"
        )
    }

    /// A thread that is ending cannot be traced either.
    fn is_running(&self, tid: u32) -> bool {
        let status = self.process.read(&format!("task/{tid}/status"));
        status.is_ok_and(|status| words(&status, "VmRSS").next().is_some())
    }

    fn try_thread(&mut self, tid: u32, call: Call) -> io::Result<Result<(), Objection>> {
        let Some(thread) = Stopped::stop(tid)? else {
            return Ok(Err("stopped, or waiting for a disk"));
        };
        if thread.blocked()? >> (MARK - 1) & 1 == 1 {
            return Ok(Err("running with all signals blocked"));
        }
        match self.check(tid, &thread) {
            Ok(repeats) => {
                thread.inject(call, (self.sigreturn, repeats), &self.modules.memory).map(Ok)
            }
            Err(objection) => Ok(Err(objection)),
        }
    }

    /// Whether it is safe. Returns the system call that it must make again afterwards.
    fn check(&mut self, tid: u32, thread: &Stopped) -> Result<Option<i64>, Objection> {
        let registers = thread.for_unwinding();
        let repeats = thread.is_asleep().then(|| {
            // This very search may have made it a `restart_syscall`.
            let earlier = self.sleeps.get(&tid).filter(|(known, _)| known[1..] == registers[1..]);
            let call = thread.original_call(&self.modules.memory).or(earlier.map(|it| it.1));
            call.inspect(|&call| _ = self.sleeps.insert(tid, (registers, call)))
                .ok_or("in a wait that cannot be repeated")
        });
        let repeats = repeats.transpose()?;
        let depth = frames_in_libc(registers, &mut self.modules)?;
        let is_passed_on =
            depth <= 2 && thread.call().is_some_and(|call| PLAIN_CALLS.contains(&call));
        if !(depth == 0 || is_passed_on || (thread.is_asleep() && !thread.awaits_lock())) {
            return Err(IN_LIBC);
        }
        // A thread's own stack ends in its descriptor. Any other, such as a coroutine's, has no known end.
        let (sp, tp) = thread.pointers();
        let stack = self.modules.area_at(sp).map(|index| &self.modules.areas[index]);
        let stack = stack.filter(|area| {
            area.name == "[stack]" || (sp..area.range.end).contains(&tp) && area.name != "[heap]"
        });
        match stack {
            Some(area) if area.name == "[stack]" || sp - area.range.start >= STACK_BYTES => {
                Ok(repeats)
            }
            _ => Err("on a small stack, or a coroutine's"),
        }
    }
}
