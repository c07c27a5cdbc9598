//! Puts a question to the collector, and waits for its answer. It makes only the system calls that
//! recording does.
//!
//! One thread has the booth at a time, with its signals blocked. So no handler can ask, fork or jump
//! away while it is there, and the others, who wait with signals allowed, hold nothing.

use core::ffi::CStr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};
use core::time::Duration;

use wire::{Booth, Code, Question, Record, Topic};

use super::names::Names;
use crate::process::{self, Process};
use crate::recorder::{record, tell};
use crate::scan::{NAP, Vigil};
use crate::{guard, os, private};

/// Its last byte is always a NUL.
pub(crate) type Message = [u8; 1024];

/// A process's questions.
#[derive(Default)]
pub(crate) struct Questions {
    is_busy: AtomicU32,
    count: AtomicU64,
}

/// Leaves `message` for `dripline_error`.
pub(super) fn fail(code: Code, message: &'static CStr) -> Code {
    guard::local().error.set(message.as_ptr().cast());
    code
}

/// The same for a text that does not last.
pub(super) fn fail_with(code: Code, message: impl Iterator<Item = u8>) -> Code {
    fail(code, c"dripline has no memory left to say why");
    let message = core::cell::Cell::new(Some(message));
    record(|recorder| {
        recorder.message = recorder.message.take().or_else(|| private::leak([0; _]));
        if let (Some(room), Some(message)) = (&mut recorder.message, message.take()) {
            let bytes = message.take(room.len() - 1).chain([0]);
            room.iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte);
            guard::local().error.set(room.as_ptr());
        }
        Some(())
    });
    code
}

/// Lets the other threads and the collector run.
pub(crate) fn doze(time: Duration) {
    os::sleep_while(&AtomicU32::new(0), 0, time);
}

/// Asks, and has `take` read the answer's value if one comes.
pub(super) fn ask(topic: Topic, number: u64, names: &Names, mut take: impl FnMut(&Booth)) -> Code {
    if guard::is_dripline() {
        return fail(Code::FAILED, c"dripline cannot answer while it scans the process");
    }
    loop {
        let Some(process) = process::start() else {
            return fail(Code::ABSENT, c"this process is not tracked, or no longer; run it with `dripline run`, and see that --only and --skip leave it in");
        };
        let (questions, session) = (&process.questions, process.outbox.session);
        if !process.is_caller() {
            return fail(Code::FAILED, c"a child that shares its parent's memory cannot ask");
        }
        if session.may_get_collector() {
            doze(NAP / 20);
            continue;
        }
        let code = os::without_signals(|| {
            // A signal handler may have forked since.
            (process.is_running() && questions.is_busy.swap(1, Acquire) == 0).then(|| {
                let serial = questions.count.fetch_add(1, Relaxed) + 1;
                let question = Question { serial, topic, number, names: names.as_bytes() };
                let code = visit(process, question, &mut take);
                questions.is_busy.store(0, Release);
                os::wake_one(&questions.is_busy);
                code
            })
        });
        match code {
            Some(code) => return code,
            None => os::sleep_while(&questions.is_busy, 1, NAP / 10),
        }
    }
}

fn visit(process: &'static Process, question: Question, take: &mut impl FnMut(&Booth)) -> Code {
    let (outbox, session) = (&process.outbox, process.outbox.session);
    let refusal = || {
        match () {
        () if session.collector().is_none() || outbox.is_orphaned() => Some(
            c"no collector is there to answer; use `dripline run`, or keep `dripline collect` running beside a bare preload",
        ),
        () if session.is_given_up_on() => Some(c"the collector stands still"),
        () if !outbox.is_open() => Some(c"this process has lost touch with the collector"),
        () => None,
    }
    };
    if let Some(refusal) = refusal() {
        return fail(Code::NO_COLLECTOR, refusal);
    }
    let Some(booth) = outbox.channel.booth() else {
        return fail(Code::FAILED, c"its channel has no room for answers");
    };
    let mut vigil = Vigil::begin(session);
    booth.open(question.serial);
    tell(process, Record::Question(question));
    session.ring_bell();
    let code = loop {
        if let Some(code) = booth.wait(question.serial, NAP) {
            take(&booth);
            break if code.0 < 0 { fail_with(code, booth.message()) } else { code };
        }
        vigil.count_nap();
        if let Some(refusal) = refusal() {
            break fail(Code::NO_COLLECTOR, refusal);
        }
    };
    booth.close();
    code
}

/// See [`Topic::Level`]. What `dripline_error` returns stays as it is.
pub(crate) fn level(limit: u8, without: usize) -> Option<u64> {
    let (error, name, mut level) = (guard::local().error.get(), [limit + 1, 0], None);
    // SAFETY: it is a C string.
    let names = unsafe { Names::of(&[name.as_ptr() as usize]) };
    let code = ask(Topic::Level, without as u64, &names, |booth| {
        let mut bytes = [0; 8];
        bytes.iter_mut().zip(booth.value()).for_each(|(place, byte)| *place = byte);
        level = Some(u64::from_le_bytes(bytes));
    });
    guard::local().error.set(error);
    level.filter(|_| code == Code::OK)
}
