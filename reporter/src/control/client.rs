//! A command's end. A bare preload that has no collector is given one.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use wire::folder;

use super::{Depth, LINE_BYTES, Reply, Request, Status, Verb};
use crate::running::{Running, Tracking, path_of};
use crate::{Capture, launch, text};

/// How long a new collector may take to listen, and a collector to meet a process.
const PATIENCE: Duration = Duration::from_secs(10);
const MEETING: Duration = Duration::from_secs(1);
const NAP: Duration = Duration::from_millis(10);
/// How often a client that waits looks whether the collector is stopped.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A tracked process, as its collector knows it.
pub(crate) struct Remote {
    pub(crate) process: Running,
    tracking: Tracking,
}

pub(crate) struct Dump {
    pub(crate) capture: Capture,
    /// In seconds, if it was scanned.
    pub(crate) stood_still: Option<f64>,
}

impl Remote {
    /// Fails unless the process is tracked, and this user may ask about it.
    pub(crate) fn find(process: Running) -> Result<Self> {
        let pid = process.pid;
        let tracking = process.tracking()?.filter(|tracking| match tracking.header {
            Some((identity, _)) => !identity.is_left_out,
            // The session's collector has the page mapped too.
            None => connect(tracking).ok().and_then(|it| peer(&it)) != Some(pid),
        });
        let tracking = tracking.ok_or_else(|| {
            anyhow!("process {pid} is not tracked, or its folder is gone or another user's; `dripline attach {pid}` tracks one without a restart, and `dripline ps` lists those that are")
        })?;
        Ok(Self { process, tracking })
    }

    pub(crate) fn tracking(&self) -> &Tracking {
        &self.tracking
    }

    /// Starts a collector if there is none. Returns its pid, and the folder that it collects.
    pub(crate) fn adopt(&self) -> Result<Option<(u32, PathBuf)>> {
        if self.tracking.has_collector() {
            return Ok(None);
        }
        let output = self.tracking.name.parent().unwrap_or(&self.tracking.name).to_owned();
        let failed =
            |cause: &str| anyhow!("cannot start `dripline collect {}`: {cause}", output.display());
        let mut child = launch::collector(&self.process, &self.tracking)
            .map_err(|error| failed(&text::cause(&error)))?;
        let has_ended = |child: &mut Child| !matches!(child.try_wait(), Ok(None));
        // One that ends at once may have lost a race with another, which then serves.
        let deadline = Instant::now() + PATIENCE;
        while !self.tracking.has_collector() {
            if Instant::now() > deadline
                || (has_ended(&mut child) && deadline - Instant::now() < PATIENCE - MEETING)
            {
                return Err(failed("it did not take the process over; run it yourself to see why"));
            }
            thread::sleep(NAP);
        }
        thread::sleep(NAP);
        Ok((!has_ended(&mut child)).then(|| (child.id(), output)))
    }

    /// `None` if the collector does not know it. It is asked only once.
    pub(crate) fn status(&self) -> Result<Option<Status>> {
        match self.exchange(Verb::Status)?.0 {
            Reply::Status(status) => Ok(Some(status)),
            Reply::Unknown => Ok(None),
            _ => Err(self.confused()),
        }
    }

    /// Returns its number.
    pub(crate) fn snapshot(&self, name: Option<String>) -> Result<u64> {
        match self.ask(Verb::Snapshot { name })?.0 {
            Reply::Snapshot { number } => Ok(number),
            _ => Err(self.confused()),
        }
    }

    /// Returns whether it was otherwise before.
    pub(crate) fn set_paused(&self, is_paused: bool) -> Result<bool> {
        match self.ask(if is_paused { Verb::Pause } else { Verb::Resume })?.0 {
            Reply::Switched { has_changed } => Ok(has_changed),
            _ => Err(self.confused()),
        }
    }

    pub(crate) fn capture(&self, depth: Depth) -> Result<Dump> {
        let (Reply::Capture { stood_still }, rest) = self.ask(Verb::Capture(depth))? else {
            return Err(self.confused());
        };
        let capture = Capture::read_from(rest).map_err(|error| {
            anyhow!(
                "the collector of process {} sent no whole capture, and may have ended: {error}",
                self.process.pid
            )
        })?;
        Ok(Dump { capture, stood_still })
    }

    fn confused(&self) -> anyhow::Error {
        anyhow!(
            "the collector of process {} is another release's; use that one's dripline",
            self.process.pid
        )
    }

    /// The reply, and what follows it.
    fn ask(&self, verb: Verb) -> Result<(Reply, impl Read + use<>)> {
        let (pid, began) = (self.process.pid, Instant::now());
        loop {
            match self.exchange(verb.clone()) {
                Ok((Reply::Refused(clause), _)) => bail!("process {pid} {clause}"),
                Ok((reply, rest)) if !matches!(reply, Reply::Unknown) => return Ok((reply, rest)),
                _ if !self.process.is_alive() => bail!("process {pid} has ended"),
                Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                    bail!(
                        "the collector of process {pid} is stopped; continue it with `kill -CONT`"
                    )
                }
                _ if began.elapsed() < MEETING => thread::sleep(NAP),
                Ok(_) => bail!(
                    "process {pid} is not known to its collector: it is left out by --only or --skip, or has had too few events since an earlier collector ended"
                ),
                Err(error) => {
                    bail!("cannot reach the collector of process {pid}: {}", text::cause(&error))
                }
            }
        }
    }

    fn exchange(&self, verb: Verb) -> io::Result<(Reply, BufReader<Patient>)> {
        let mut stream = connect(&self.tracking)?;
        let mut line = serde_json::to_vec(&Request { who: self.process.who, verb })?;
        line.push(b'\n');
        stream.write_all(&line)?;
        stream.set_read_timeout(Some(LOOK_EVERY))?;
        let (mut reader, mut line) = (BufReader::new(Patient(stream)), Vec::new());
        reader.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line)?;
        Ok((serde_json::from_slice(&line)?, reader))
    }
}

fn connect(tracking: &Tracking) -> io::Result<UnixStream> {
    // Root must not follow a link that the folder's owner has put there.
    let path = path_of(&tracking.folder).join(folder::CONTROL);
    let socket =
        File::options().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(path)?;
    UnixStream::connect(path_of(&socket))
}

/// The pid of the collector, if it has one in this namespace.
fn peer(stream: &UnixStream) -> Option<u32> {
    rustix::net::sockopt::socket_peercred(stream).ok()?.pid.as_raw_pid().try_into().ok()
}

/// Waits for a collector that is busy, however long, but not for one that is stopped.
struct Patient(UnixStream);

impl Patient {
    fn is_stopped(&self) -> Option<bool> {
        let pid = peer(&self.0)?;
        Some(matches!(
            wire::stat_field(&fs::read(format!("/proc/{pid}/stat")).ok()?, 3)?,
            "T" | "t"
        ))
    }
}

impl Read for Patient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                Err(_) if self.is_stopped() == Some(true) => {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                Err(_) => {}
                read => return read,
            }
        }
    }
}
