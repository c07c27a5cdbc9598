//! `system` and `popen`, which start their shell inside libc, with the process's own environment.

use core::ffi::CStr;

use wire::Clock;

use super::Launch;
use super::changes::{Changes, PRELOAD};
use crate::environment::{Environment, value_in};
use crate::{guard, private, scratch};

const SHELL: &CStr = c"/bin/sh";

/// Calls `real` with the address of `command`, or of one that runs it with the variables that the
/// host has removed. Other threads may be reading the environment, so none is added to it.
pub(crate) fn run(command: &CStr, real: impl Fn(usize) -> usize) -> usize {
    let plan = || Launch::new(SHELL, SHELL.to_bytes(), None, Environment::current());
    let mut launch = plan();
    if launch.changes.mends_preload() {
        mend_preload(&launch.changes);
        launch = plan();
    }
    if let Some(process) = launch.process {
        launch.announce(process, 0, process.outbox.now());
    }
    let wrapped = || {
        let mut bytes = 0;
        wrap(&launch.changes, command, |piece| bytes += piece.len());
        scratch::with_words(bytes / size_of::<usize>() + 1, |words| {
            wrap(&launch.changes, command, scratch::filler(scratch::bytes_of(words)));
            real(words.as_ptr() as usize)
        })
    };
    (!launch.changes.is_empty())
        .then(wrapped)
        .flatten()
        .unwrap_or_else(|| real(command.as_ptr() as usize))
}

/// Gives `LD_PRELOAD` its new value for good, since even the first shell would complain of the old.
fn mend_preload(changes: &Changes) {
    guard::as_dripline(|| {
        let mut entries = Some(Vec::new());
        changes.write(|piece| {
            entries = entries.take().and_then(|start| private::concat(&[&start, piece]))
        });
        if let Some(value) = entries.as_deref().and_then(|first| value_in(first, PRELOAD)) {
            // SAFETY: both are C strings. The variable exists, so only a pointer changes.
            unsafe { libc::setenv(c"LD_PRELOAD".as_ptr(), value.as_ptr().cast(), 1) };
        }
    });
}

/// `export 'NAME=value' …; exec /bin/sh -c 'command' sh`
fn wrap(changes: &Changes, command: &CStr, mut out: impl FnMut(&[u8])) {
    fn quoted(text: &[u8], out: &mut impl FnMut(&[u8])) {
        for (index, part) in text.split(|&byte| byte == b'\'').enumerate() {
            out(if index == 0 { b"" } else { br"'\''" });
            out(part);
        }
    }

    out(b"export");
    let mut is_open = false;
    changes.write(|piece| {
        if !core::mem::replace(&mut is_open, piece != b"\0") {
            out(b" '");
        }
        if is_open { quoted(piece, &mut out) } else { out(b"'") }
    });
    [b"; exec ", SHELL.to_bytes(), b" -c '"].into_iter().for_each(&mut out);
    quoted(command.to_bytes(), &mut out);
    out(b"' sh");
}
