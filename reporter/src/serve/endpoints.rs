//! What `--listen` serves. However many clients ask, and however often, the collector is asked for
//! its ledgers for only a small share of its time.

use std::net::{SocketAddr, TcpListener};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::http::{self, Response};
use crate::collect::Collected;
use crate::{Capture, Format, progress, text};

/// An answer serves at least this long, and so many times as long as it took to make.
const FRESH: Duration = Duration::from_millis(500);
const FRESH_FACTOR: u32 = 10;
/// Further requests are refused while so many wait.
const MOST_WAITING: usize = 256;

const INDEX: &str = "dripline\n\n/metrics           for Prometheus\n/debug/pprof/heap  for go tool pprof, Pyroscope and Parca\n";

/// Names the frames of what was collected.
pub(crate) type Namer = Box<dyn Fn(Vec<Collected>) -> Capture + Send>;
/// Renders a capture.
pub(crate) type Writer = Box<dyn Fn(&[Capture], Format) -> Vec<u8> + Send>;

pub(crate) struct Endpoints {
    pub(crate) address: SocketAddr,
    /// Until it serves.
    listener: Option<TcpListener>,
    /// Each asks for the running processes.
    wishes: Option<Receiver<Sender<Vec<Collected>>>>,
}

impl Endpoints {
    pub(crate) fn bind(address: SocketAddr) -> Result<Self> {
        let bound = TcpListener::bind(address).and_then(|it| Ok((it.local_addr()?, it)));
        let (address, listener) = bound
            .map_err(|error| anyhow!("cannot listen on {address}: {}", text::cause(&error)))?;
        Ok(Self { address, listener: Some(listener), wishes: None })
    }

    /// Starts its threads, which inherit this one's blocked signals.
    pub(crate) fn serve(&mut self, name: Namer, write: Writer) {
        let Some(listener) = self.listener.take() else { return };
        let ((wisher, wishes), (asker, requests)) =
            (mpsc::channel(), mpsc::sync_channel(MOST_WAITING));
        self.wishes = Some(wishes);
        thread::spawn(move || http::serve(&listener, &move |path| route(path, &asker)));
        thread::spawn(move || progress::unseen(|| render(&requests, &wisher, &name, &write)));
    }

    /// Gives what `take` makes to a scrape that waits, if one does.
    pub(crate) fn tick(&self, take: impl FnOnce() -> Vec<Collected>) {
        if let Some(wish) = self.wishes.as_ref().and_then(|wishes| wishes.try_recv().ok()) {
            let _ = wish.send(take());
        }
    }
}

type Request = (Format, Sender<Response>);

fn route(path: &str, requests: &SyncSender<Request>) -> Result<Response, Receiver<Response>> {
    let format = match path {
        "/" => return Ok(Response::text("200 OK", INDEX)),
        "/metrics" => Format::Prometheus,
        // Fleet profilers ask Go programs for their memory under the second name.
        "/debug/pprof/heap" | "/debug/pprof/allocs" => Format::Pprof,
        _ => return Ok(Response::text("404 Not Found", INDEX)),
    };
    let (sender, receiver) = mpsc::channel();
    let _ = requests.try_send((format, sender));
    Err(receiver)
}

/// Until the collector ends.
fn render(
    requests: &Receiver<Request>,
    wisher: &Sender<Sender<Vec<Collected>>>,
    name: &Namer,
    write: &Writer,
) -> Option<()> {
    let mut made = Vec::<(Format, Instant, Response)>::new();
    for (format, client) in requests {
        let began = Instant::now();
        made.retain(|&(_, stale_at, _)| began < stale_at);
        if made.iter().all(|it| it.0 != format) {
            let (sender, receiver) = mpsc::channel();
            wisher.send(sender).ok()?;
            let body = write(&[name(receiver.recv().ok()?)], format).into();
            let content_type = match format {
                Format::Pprof => "application/octet-stream",
                _ => "text/plain; version=0.0.4; charset=utf-8",
            };
            let stale_at = Instant::now() + FRESH.max(began.elapsed() * FRESH_FACTOR);
            made.push((format, stale_at, Response { status: "200 OK", content_type, body }));
        }
        let _ = client.send(made.iter().find(|it| it.0 == format)?.2.clone());
    }
    None
}
