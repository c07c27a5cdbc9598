//! Stock `redis-server` under a load of new keys: it grows, unless `maxmemory` bounds it.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use crate::json::Report;
use crate::support::{Run, Scratch, finish, needed, text, until};

const BATCHES: u32 = 250;
const KEYS_IN_BATCH: u32 = 60;
const PAUSE: Duration = Duration::from_millis(20);
const VALUE_BYTES: usize = 1000;

/// Returns the gate's status, its two reports, and the seconds that the load took.
fn gate(options: &[&str]) -> (Option<i32>, String, Report, f64) {
    let (scratch, server) = (Scratch::new(), needed("usr/bin/redis-server"));
    let check = ["check", "--fail-on", "growth", "--report", "json=report.json", "--", &server];
    let local = ["--port", "0", "--unixsocket", "socket", "--save", "", "--logfile", "log"];
    let mut child = scratch.dripline(&[&check[..], &local, options].concat()).start();
    let mut socket = None;
    until(|| {
        socket = UnixStream::connect(scratch.path("socket")).ok();
        socket.is_some() || child.try_wait().unwrap().is_some()
    });
    let Some(socket) = socket else { panic!("{}", text(&finish(child).stderr)) };
    let (mut replies, value) = (BufReader::new(&socket).lines(), "v".repeat(VALUE_BYTES));

    let (start, mut refusals) = (Instant::now(), 0);
    for batch in 0..BATCHES {
        let sets = (0..KEYS_IN_BATCH).map(|key| format!("SET key:{batch}:{key} {value}\r\n"));
        (&socket).write_all(String::from_iter(sets).as_bytes()).unwrap();
        let replies = replies.by_ref().take(KEYS_IN_BATCH as usize);
        refusals += replies.filter(|reply| reply.as_ref().unwrap() != "+OK").count();
        thread::sleep((PAUSE * batch).saturating_sub(start.elapsed()));
    }
    let seconds = start.elapsed().as_secs_f64();
    (&socket).write_all(b"SHUTDOWN NOSAVE\r\n").unwrap();
    let output = finish(child);
    assert_eq!(refusals, 0);
    (output.status.code(), text(&output.stderr), scratch.report(), seconds)
}

#[test]
fn without_maxmemory_it_grows_by_its_values() {
    let (status, page, report, seconds) = gate(&[]);
    assert_eq!(status, Some(23), "{page}");
    let top = &report.of("redis-server")[0].growth[0];
    let stored = f64::from(BATCHES * KEYS_IN_BATCH) * VALUE_BYTES as f64;
    let ratio = top["bytes_per_second"].as_f64().unwrap() * seconds / stored;
    let mut frames = top["frames"].as_array().unwrap().iter();
    assert!((0.6..1.6).contains(&ratio), "{ratio}\n{page}");
    assert!(frames.any(|frame| frame["function"] == "processInputBuffer"), "{page}");
}

#[test]
fn with_maxmemory_it_does_not() {
    let (status, page, report, _) =
        gate(&["--maxmemory", "5mb", "--maxmemory-policy", "allkeys-lru"]);
    assert_eq!(status, Some(0), "{page}");
    assert!(report.of("redis-server")[0].heap().peak_bytes > 3 << 20, "it never filled");
}
