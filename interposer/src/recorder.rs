//! Gets an event into a ring, from any thread at any moment. The usual path makes no system call.

use wire::{Address, Record, RingId, StackId, Switches, Writer};

use crate::api::Message;
use crate::arch::{Caller, REGISTERS};
use crate::guard::{self, Mode};
use crate::process::{self, Process};
use crate::seats::{self, Held};
use crate::stack::managed::{self, Managed};
use crate::stack::{Walker, witness};
use crate::{libraries, os};

/// Runs `job` with a recorder, unless recording is off. If it fails, recording stops.
#[inline(always)]
pub(crate) fn record(job: impl Fn(&mut Recorder) -> Option<()> + Copy) {
    if let Some(host) = AsHost::check()
        && let Some(()) = host.with_own(
            #[inline(always)]
            |recorder| {
                recorder.run(job);
                Some(())
            },
        )
    {
        return;
    }
    record_without_seat(&{ job });
}

/// Shows that the thread is in [`Mode::Host`]. Whatever it calls leaves it so.
pub(crate) struct AsHost(());

impl AsHost {
    #[inline(always)]
    pub(crate) fn check() -> Option<Self> {
        (guard::local().mode() == Mode::Host).then_some(Self(()))
    }

    /// Runs `job` with the thread's own recorder, if it has one in the running process.
    #[inline(always)]
    pub(crate) fn with_own<T>(self, job: impl FnOnce(&mut Recorder) -> Option<T>) -> Option<T> {
        let local = guard::local();
        local.set_mode(Mode::Recording);
        // SAFETY: the mode was `Host`, and is `Recording` while the seat is in use.
        let result = if let Some(seat) = unsafe { Held::own() } {
            seat.with_care(job)
        } else {
            core::hint::cold_path();
            None
        };
        local.set_mode(Mode::Host);
        result
    }
}

/// A thread's or a process's first event, or one from a signal handler that interrupted a hook.
#[cold]
#[inline(never)]
fn record_without_seat(job: &dyn Fn(&mut Recorder) -> Option<()>) {
    if !guard::is_dripline() && process::start().is_some() {
        record_without_signals(job);
    }
}

/// It is a function of its own so that a cancelled thread can unwind through its caller.
#[inline(never)]
fn record_without_signals(job: &dyn Fn(&mut Recorder) -> Option<()>) {
    if guard::local().mode() == Mode::Recording {
        seats::notice_interruption();
    }
    let mode = guard::local().mode();
    guard::as_dripline(|| {
        // Asked again: a signal handler may have forked since.
        let Some(process) = process::start() else { return };
        let own = match mode {
            // SAFETY: the mode was `Host`, and is `Dripline` while the seat is in use.
            Mode::Host => unsafe { Held::own() }.or_else(|| process.seats.claim(process)),
            _ => None,
        };
        if let Some(mut seat) = own {
            seat.recorder().run(job);
        } else {
            record_in_spare(process, job);
        }
    });
}

/// With signals blocked.
fn record_in_spare(process: &'static Process, job: &dyn Fn(&mut Recorder) -> Option<()>) {
    if let Some(mut spare) = process.seats.borrow(process) {
        spare.recorder().run(job);
        spare.vacate();
    } else {
        process.stop();
    }
}

/// Writes a record that has no stack, even if the user left the process out. In a child that shares
/// its parent's memory, it does not touch the thread's storage, which the parent may be using.
#[inline(never)]
pub(crate) fn tell(process: &'static Process, news: Record) {
    if process.is_running() && process.is_caller() {
        record(|recorder| recorder.write(news));
    } else {
        tell_aside(process, news);
    }
}

/// The same in a spare ring, which works in any mode.
pub(crate) fn tell_aside(process: &'static Process, news: Record) {
    os::without_signals(|| record_in_spare(process, &|recorder| recorder.write(news)));
}

/// A ring's writer, with the process that supplies it.
pub(crate) struct Pen {
    pub(crate) process: &'static Process,
    writer: Writer<'static>,
}

impl Pen {
    #[inline(always)]
    pub(crate) fn write(&mut self, record: Record) -> Option<()> {
        self.writer.write(record, &self.process.outbox)
    }

    /// Writes a record whose exact time matters.
    pub(crate) fn write_timed(&mut self, record: Record) -> Option<()> {
        self.writer.restamp();
        self.write(record)
    }
}

/// All that one thread needs to record.
pub(crate) struct Recorder {
    pen: Pen,
    walker: Walker,
    managed: Managed,
    libraries: libraries::State,
    /// Room for what `dripline_error` returns to its thread, made when it is first needed.
    pub(crate) message: Option<&'static mut Message>,
    /// Whether its thread is in a `realloc` of a block of the sample.
    pub(crate) is_moving_sample: bool,
    checks_stacks: bool,
}

impl Recorder {
    pub(crate) fn new(process: &'static Process, ring: RingId) -> Option<Self> {
        let writer = Writer::open(process.outbox.channel, ring, &process.outbox)?;
        let (walker, (managed, libraries)) = (Walker::new(), Default::default());
        let pen = Pen { process, writer };
        let (message, is_moving_sample) = Default::default();
        let checks_stacks = process.outbox.session.settings().check_stacks;
        Some(Self { pen, walker, managed, libraries, message, is_moving_sample, checks_stacks })
    }

    /// Gives back the memory of its caches.
    pub(crate) fn shed(&mut self) {
        (self.walker, self.managed) = (Walker::new(), Managed::default());
    }

    #[inline(always)]
    fn run(&mut self, job: impl Fn(&mut Self) -> Option<()>) {
        if job(self).is_none() {
            self.pen.process.stop();
        }
    }

    /// The same in a function of its own, for what is rare.
    #[inline(never)]
    pub(crate) fn run_aside(&mut self, job: impl Fn(&mut Self) -> Option<()>) {
        self.run(job);
    }

    pub(crate) fn process(&self) -> &'static Process {
        self.pen.process
    }

    pub(crate) fn pen(&mut self) -> &mut Pen {
        &mut self.pen
    }

    pub(crate) fn libraries(&mut self) -> &mut libraries::State {
        &mut self.libraries
    }

    pub(crate) fn libraries_and_pen(&mut self) -> (&libraries::State, &mut Pen) {
        (&self.libraries, &mut self.pen)
    }

    pub(crate) fn change_thread(&mut self, tid: u32, is_spare: bool) -> Option<()> {
        self.walker.forget();
        self.managed.forget();
        self.libraries.forget();
        self.write(Record::Thread { tid, ops: guard::local().ops.get(), is_spare })?;
        if guard::local().disabled.get() == 0 {
            Some(())
        } else {
            self.write(Record::Ignoring(true))
        }
    }

    #[inline(always)]
    pub(crate) fn write(&mut self, record: Record) -> Option<()> {
        self.pen.write(record)
    }

    /// See [`Writer::write_at_once`].
    #[inline(always)]
    pub(crate) fn write_at_once(&mut self, record: Record) -> Option<()> {
        self.pen.writer.write_at_once(record, &self.pen.process.outbox)
    }

    pub(crate) fn write_timed(&mut self, record: Record) -> Option<()> {
        self.pen.write_timed(record)
    }

    #[inline(always)]
    pub(crate) fn switches(&self) -> Switches {
        self.pen.writer.switches()
    }

    /// The stack of a release, if the user wants those.
    pub(crate) fn free_stack(&mut self, caller: Caller) -> Option<Option<StackId>> {
        if self.switches().has_free_stacks() { self.stack(caller).map(Some) } else { Some(None) }
    }

    /// Says so if a cleaner makes the release that is written next.
    #[inline(always)]
    pub(crate) fn note_cleaning(
        &mut self,
        address: impl FnOnce() -> Address,
        caller: Caller,
    ) -> Option<()> {
        if managed::is_present() && self.managed.is_cleaning(caller, &mut self.pen)? {
            self.write(Record::Cleaning { address: address() })?;
        }
        Some(())
    }

    /// False if [`Self::note_cleaning`] would do nothing. It makes no call.
    #[inline(always)]
    pub(crate) fn heeds_release(&self, caller: Caller) -> bool {
        managed::is_present() && self.managed.heeds_release(caller)
    }

    /// Lets a managed runtime's walker see a release that is not recorded.
    pub(crate) fn notice_release(&mut self, caller: Caller) -> Option<()> {
        self.managed.notice_release(caller, &mut self.pen)
    }

    /// See [`Walker::frame_bytes`].
    pub(crate) fn frame_bytes(&mut self, caller: Caller) -> Option<Option<u64>> {
        self.walker.frame_bytes(caller, &mut self.pen)
    }

    /// See [`Walker::unwind`].
    pub(crate) fn unwind(
        &mut self,
        registers: [u64; REGISTERS],
        is_outside: impl Fn(u64, u64) -> bool,
    ) -> Option<[u64; REGISTERS]> {
        self.walker.unwind(registers, is_outside, &mut self.pen)
    }

    /// See [`Walker::signal_frames`].
    pub(crate) fn signal_frames(&mut self, found: impl FnMut(u64)) {
        self.walker.signal_frames(found, &mut self.pen);
    }

    /// The stack that a signal has interrupted with these registers.
    pub(crate) fn interrupted_stack(&mut self, registers: &[u64; REGISTERS]) -> Option<StackId> {
        let Self { walker, managed, pen, .. } = self;
        let stack = walker.walk_interrupted(registers, pen)?;
        if managed::is_woven() {
            return managed.weave_interrupted(stack, registers, walker, pen);
        }
        Some(stack)
    }

    /// The stack of a hook's caller. Its frames are published by the time this returns.
    #[inline(always)]
    pub(crate) fn stack(&mut self, caller: Caller) -> Option<StackId> {
        let guessed = self.guess_stack(caller);
        self.stack_after(guessed, caller)
    }

    /// Its native stack, if that can be told with no call.
    #[inline(always)]
    pub(crate) fn guess_stack(&mut self, caller: Caller) -> Option<StackId> {
        self.walker.guess(caller)
    }

    /// Whether there is more to do for a stack than to walk its native frames.
    #[inline(always)]
    pub(crate) fn adds_to_stacks(&self) -> bool {
        self.checks_stacks || managed::is_woven()
    }

    /// The rest of [`Self::stack`].
    #[inline(always)]
    pub(crate) fn stack_after(
        &mut self,
        guessed: Option<StackId>,
        caller: Caller,
    ) -> Option<StackId> {
        let stack = match guessed {
            Some(stack) => stack,
            None => self.walker.walk_unguessed(caller, &mut self.pen)?,
        };
        if self.checks_stacks {
            witness::write(stack, caller, &mut self.pen)?;
        }
        if managed::is_woven() {
            return self.managed.weave(stack, caller, &mut self.walker, &mut self.pen);
        }
        Some(stack)
    }
}
