//! The collector's end. Each client gets a thread, so a slow one delays no round.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, fchmod};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use wire::{Session, folder};

use super::{Depth, LINE_BYTES, Reply, Request, Verb};
use crate::collect::Collected;
use crate::progress;
use crate::running::{User, path_of};
use crate::symbols::Search;

/// Further clients wait in the socket's queue.
const MOST_CLIENTS: usize = 8;
const QUEUE: i32 = 128;
/// How long a client may take to send its request, or to read more of its answer.
const PATIENCE: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(4);

pub(crate) struct Server {
    listener: UnixListener,
    folder: File,
    /// Each client's thread has a share.
    shared: Arc<Shared>,
    commands: Receiver<Command>,
    next_look: Instant,
}

struct Shared {
    commands: Sender<Command>,
    session: Session<'static>,
    debug_dirs: Vec<PathBuf>,
}

pub(crate) struct Command {
    pub(crate) request: Request,
    answers: Sender<Answer>,
}

pub(crate) struct Answer {
    pub(crate) reply: Reply,
    pub(crate) capture: Option<Collected>,
}

impl From<Reply> for Answer {
    fn from(reply: Reply) -> Self {
        Self { reply, capture: None }
    }
}

impl Command {
    /// A client that has gone is no matter.
    pub(crate) fn answer(self, answer: impl Into<Answer>) {
        let _ = self.answers.send(answer.into());
    }
}

impl Server {
    /// Listens in the `folder` of `session`, whose one collector this process is.
    pub(crate) fn open(
        folder: &Path,
        session: Session<'static>,
        debug_dirs: &[PathBuf],
    ) -> io::Result<Self> {
        let folder = File::open(folder)?;
        // A socket's path is limited to 107 bytes, and the folder's is not.
        let path = path_of(&folder).join(folder::CONTROL);
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        // Its file gets these rights.
        fchmod(&socket, Mode::RUSR | Mode::WUSR)?;
        User::owner_of(&folder.metadata()?).act(|| {
            let _ = fs::remove_file(&path);
            Ok(net::bind(&socket, &SocketAddrUnix::new(&path)?)?)
        })?;
        net::listen(&socket, QUEUE)?;
        let (sender, commands) = mpsc::channel();
        let shared = Shared { commands: sender, session, debug_dirs: debug_dirs.into() }.into();
        Ok(Self { listener: socket.into(), folder, shared, commands, next_look: Instant::now() })
    }

    /// Those that have come since the last call. It never waits.
    pub(crate) fn commands(&mut self, now: Instant) -> Vec<Command> {
        if now >= self.next_look {
            self.next_look = now + LOOK_EVERY;
            while Arc::strong_count(&self.shared) <= MOST_CLIENTS
                && let Ok((stream, _)) = self.listener.accept()
            {
                let shared = self.shared.clone();
                let _ = thread::Builder::new().spawn(move || shared.serve(&stream));
            }
        }
        self.commands.try_iter().collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = fs::remove_file(path_of(&self.folder).join(folder::CONTROL));
    }
}

impl Shared {
    fn serve(&self, mut stream: &UnixStream) -> io::Result<()> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let mut line = Vec::new();
        BufReader::new(stream.take(LINE_BYTES)).read_until(b'\n', &mut line)?;
        let (answer, is_quick) = match serde_json::from_slice::<Request>(&line) {
            Ok(request) => {
                let is_quick = matches!(request.verb, Verb::Capture(Depth::Quick));
                let (answers, answer) = mpsc::channel();
                self.commands.send(Command { request, answers }).map_err(io::Error::other)?;
                self.session.ring_bell();
                (answer.recv().map_err(io::Error::other)?, is_quick)
            }
            Err(_) => {
                let clause =
                    "has a collector that does not know this command; use that one's dripline";
                (Reply::Refused(clause.into()).into(), false)
            }
        };
        let mut line = serde_json::to_vec(&answer.reply)?;
        line.push(b'\n');
        stream.write_all(&line)?;
        let Some(collected) = answer.capture else { return Ok(()) };
        let search = Search::new(&self.debug_dirs);
        let search = if is_quick { search.remembering() } else { search };
        progress::unseen(|| Collected::name([collected], &search)).write_to(&mut stream)
    }
}
