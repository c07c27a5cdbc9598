//! HotSpot's attach mechanism, as `attachListener_linux.cpp` serves it: a socket in the JVM's `/tmp`,
//! which it opens when it gets SIGQUIT and finds a file there that asks for it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

use super::Places;
use crate::running::{Running, has_signal, path_of};
use crate::text;

const LISTENING: Duration = Duration::from_secs(10);
/// It may have to wait for a long collection of garbage.
const ANSWERING: Duration = Duration::from_secs(60);
const NAP: Duration = Duration::from_millis(10);
/// The longest argument that it takes.
const MOST_BYTES: usize = 1024;
const OTHER_WAY: &str = "--ptrace attaches it as any other process";

/// Has it load `library`, if it has not yet, and call its `Agent_OnAttach` with `options`.
pub(super) fn load_agent(
    process: &Running,
    places: &Places,
    library: &Path,
    options: &OsStr,
) -> Result<()> {
    let pid = process.pid;
    let failed = |error: io::Error| match process.is_alive() {
        true => anyhow!("cannot talk to the JVM {pid}: {}; {OTHER_WAY}", text::cause(&error)),
        false => anyhow!("process {pid} has ended"),
    };
    ensure!(
        library.as_os_str().len().max(options.len()) < MOST_BYTES,
        "--folder is too long for a JVM"
    );
    let folder = places.open("/tmp".as_ref()).map_err(failed)?;
    let mut stream = match connect(process, &folder) {
        Ok(stream) => stream,
        Err(_) => {
            may_be_woken(process)?;
            wake(process, &folder).map_err(failed)?
        }
    };
    let words =
        [b"1", &b"load"[..], library.as_os_str().as_bytes(), b"true", options.as_bytes(), b""];
    let mut answer = Vec::new();
    stream
        .set_read_timeout(Some(ANSWERING))
        .and_then(|()| stream.write_all(&words.join(&0)))
        .and_then(|()| stream.take(4096).read_to_end(&mut answer))
        .map_err(failed)?;
    // The status of the command, and then the agent's, with words before it from JDK 9 on.
    let answer = String::from_utf8_lossy(&answer);
    match Vec::from_iter(answer.lines().map(|line| line.trim_start_matches("return code: ")))[..] {
        ["0", "0", ..] => Ok(()),
        [] | [_] => bail!("the JVM {pid} did not load {}; {OTHER_WAY}", library.display()),
        [_, ref why @ ..] => {
            bail!("the JVM {pid} refused: {}; {OTHER_WAY}", why.join(" ").trim_end_matches('.'))
        }
    }
}

/// An old JVM serves only its own user and group, and not root.
fn connect(process: &Running, folder: &File) -> io::Result<UnixStream> {
    let path = path_of(folder).join(format!(".java_pid{}", process.who.pid));
    let socket =
        File::options().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(path)?;
    let stream = process.user.act(|| UnixStream::connect(path_of(&socket)))?;
    // Containers that share a `/tmp` each have a process 1.
    let peer = rustix::net::sockopt::socket_peercred(&stream)?.pid.as_raw_pid() as u32;
    if peer == process.pid {
        Ok(stream)
    } else {
        Err(io::Error::other("its socket is another process's"))
    }
}

/// Otherwise SIGQUIT would kill it, or have it print its threads.
fn may_be_woken(process: &Running) -> Result<()> {
    let (pid, read) = (process.pid, |name| process.read(name).unwrap_or_default());
    ensure!(
        !["cmdline", "environ"]
            .into_iter()
            .any(|name| read(name).contains("-XX:+DisableAttachMechanism")),
        "the JVM {pid} runs with -XX:+DisableAttachMechanism; {OTHER_WAY}"
    );
    ensure!(
        has_signal(&read("status"), "SigCgt", libc::SIGQUIT),
        "the JVM {pid} is still starting, or runs with -Xrs and has lost its socket in /tmp; try again, or: {OTHER_WAY}"
    );
    Ok(())
}

fn wake(process: &Running, folder: &File) -> io::Result<UnixStream> {
    let request = path_of(folder).join(format!(".attach_pid{}", process.who.pid));
    let mut options = File::options();
    options.write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    process.user.act(|| options.open(&request))?;
    let pid = Pid::from_raw(process.pid as i32).filter(|_| process.is_alive());
    let sent = pid.map_or(Err(rustix::io::Errno::SRCH), |pid| kill_process(pid, Signal::QUIT));
    let deadline = Instant::now() + LISTENING;
    let stream = sent.map_err(io::Error::from).and_then(|()| {
        loop {
            match connect(process, folder) {
                Err(_) if Instant::now() < deadline && process.is_alive() => thread::sleep(NAP),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    break Err(io::Error::other("it opens no socket in its /tmp"));
                }
                outcome => break outcome,
            }
        }
    });
    let _ = fs::remove_file(request);
    stream
}
