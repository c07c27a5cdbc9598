//! As much of an HTTP server as a scraper needs. One thread serves all clients and waits for none.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};

/// Past this, the client that has been silent the longest is dropped, so slow ones keep no other out.
const MOST_CLIENTS: usize = 64;
const MOST_REQUEST_BYTES: usize = 8 << 10;
/// How long a client may take over its request, or over the next part of its answer.
const PATIENCE: Duration = Duration::from_secs(10);
/// How often an answer that is being made is looked for.
const LOOK_EVERY: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub(super) struct Response {
    pub(super) status: &'static str,
    pub(super) content_type: &'static str,
    pub(super) body: Arc<[u8]>,
}

impl Response {
    pub(super) fn text(status: &'static str, text: &str) -> Self {
        Self { status, content_type: "text/plain; charset=utf-8", body: text.as_bytes().into() }
    }
}

/// Gives the answer for a path, now or later. It must not wait.
pub(super) type Handler = dyn Fn(&str) -> Result<Response, Receiver<Response>> + Send;

enum Stage {
    Reading(Vec<u8>),
    /// With whether only the head is wanted.
    Waiting(Receiver<Response>, bool),
    /// The head, the body, and how much of both has gone.
    Writing(Vec<u8>, Arc<[u8]>, usize),
    /// What it sends is read and dropped, or the kernel would cut the answer short.
    Closing,
}

struct Client {
    stream: TcpStream,
    stage: Stage,
    since: Instant,
}

/// It does not return, unless the listener fails.
pub(super) fn serve(listener: &TcpListener, handler: &Handler) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let mut clients = Vec::<Client>::new();
    loop {
        let mut wanted = vec![PollFd::new(listener, PollFlags::IN)];
        wanted.extend(clients.iter().filter_map(|client| match client.stage {
            Stage::Waiting(..) => None,
            Stage::Writing(..) => Some(PollFd::new(&client.stream, PollFlags::OUT)),
            _ => Some(PollFd::new(&client.stream, PollFlags::IN)),
        }));
        let limit = if wanted.len() <= clients.len() { LOOK_EVERY } else { PATIENCE };
        let _ = poll(&mut wanted, limit.try_into().ok().as_ref());

        match listener.accept() {
            Ok((stream, _)) if stream.set_nonblocking(true).is_ok() => {
                let rank = |it: &Client| (matches!(it.stage, Stage::Waiting(..)), it.since);
                let idlest = (0..clients.len()).min_by_key(|&index| rank(&clients[index]));
                idlest
                    .filter(|_| clients.len() >= MOST_CLIENTS)
                    .map(|index| clients.swap_remove(index));
                clients.push(Client {
                    stream,
                    stage: Stage::Reading(Vec::new()),
                    since: Instant::now(),
                });
            }
            // It is out of descriptors, and would spin.
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => {
                std::thread::sleep(LOOK_EVERY)
            }
            _ => {}
        }
        clients.retain_mut(|client| match client.advance(handler) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                client.since.elapsed() < PATIENCE
            }
            outcome => outcome.is_ok(),
        });
    }
}

impl Client {
    /// Takes one step. It fails once the client is done with.
    fn advance(&mut self, handler: &Handler) -> io::Result<()> {
        let mut buffer = [0; 4096];
        let mut read = |stream: &mut TcpStream| match stream.read(&mut buffer)? {
            0 => Err(io::Error::from(io::ErrorKind::UnexpectedEof)),
            count => Ok(buffer[..count].to_vec()),
        };
        let next = match &mut self.stage {
            Stage::Reading(request) => {
                request.extend(read(&mut self.stream)?);
                answer(request, handler)
            }
            Stage::Waiting(receiver, is_head) => match receiver.try_recv() {
                Ok(response) => Some(writing(&response, *is_head)),
                Err(TryRecvError::Empty) => return Ok(()),
                Err(TryRecvError::Disconnected) => Some(writing(
                    &Response::text("503 Service Unavailable", "dripline is busy, or ending\n"),
                    *is_head,
                )),
            },
            Stage::Writing(head, body, sent) => {
                let rest = head
                    .get(*sent..)
                    .filter(|rest| !rest.is_empty())
                    .unwrap_or_else(|| &body[*sent - head.len()..]);
                *sent += self.stream.write(rest)?;
                self.since = Instant::now();
                let is_sent = *sent == head.len() + body.len();
                is_sent
                    .then(|| self.stream.shutdown(std::net::Shutdown::Write))
                    .transpose()?
                    .map(|()| Stage::Closing)
            }
            Stage::Closing => read(&mut self.stream).map(|_| None)?,
        };
        match next {
            Some(stage) => (self.stage, self.since) = (stage, Instant::now()),
            None if self.since.elapsed() > PATIENCE => return Err(io::ErrorKind::TimedOut.into()),
            None => {}
        }
        Ok(())
    }
}

/// `None` while the request is not whole.
fn answer(bytes: &[u8], handler: &Handler) -> Option<Stage> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut request = httparse::Request::new(&mut headers);
    let parsed = request.parse(bytes);
    let is_head = request.method == Some("HEAD");
    let response = match parsed {
        Ok(httparse::Status::Partial) if bytes.len() <= MOST_REQUEST_BYTES => return None,
        Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
            Ok(Response::text("431 Request Header Fields Too Large", "the request is too long\n"))
        }
        Err(error) => Ok(Response::text("400 Bad Request", &format!("{error}\n"))),
        Ok(_) if !is_head && request.method != Some("GET") => {
            Ok(Response::text("405 Method Not Allowed", "only GET and HEAD are served\n"))
        }
        Ok(_) => handler(request.path.and_then(|path| path.split('?').next()).unwrap_or_default()),
    };
    Some(response.map_or_else(|later| Stage::Waiting(later, is_head), |it| writing(&it, is_head)))
}

fn writing(Response { status, content_type, body }: &Response, is_head: bool) -> Stage {
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {length}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n"
    );
    Stage::Writing(head.into(), if is_head { Arc::default() } else { body.clone() }, 0)
}
