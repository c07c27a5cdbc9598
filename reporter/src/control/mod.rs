//! How a command on a running process reaches that process's collector.
//!
//! The collector listens at a socket in the session's folder, which only the folder's owner and root
//! can open. A client sends one line of JSON. It gets one back, and then perhaps a capture.
#![forbid(unsafe_code)]

mod client;
mod server;

use serde::{Deserialize, Serialize};
use wire::Bytes;

use crate::running::Who;
pub(crate) use client::{Dump, Remote};
pub(crate) use server::{Answer, Command, Server};

/// No line is longer.
const LINE_BYTES: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) who: Who,
    pub(crate) verb: Verb,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Verb {
    Status,
    Snapshot { name: Option<String> },
    Pause,
    Resume,
    Capture(Depth),
}

/// How much trouble a capture is worth.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Depth {
    /// One of many, so names are remembered from the last.
    Quick,
    Plain,
    Scanned,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Status(Status),
    Snapshot {
        number: u64,
    },
    /// Whether it was otherwise before.
    Switched {
        has_changed: bool,
    },
    /// The capture follows. With the seconds that the process stood still for its scan.
    Capture {
        stood_still: Option<f64>,
    },
    /// The collector has no such process.
    Unknown,
    /// With a clause about the process.
    Refused(String),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Status {
    pub(crate) is_paused: bool,
    pub(crate) is_attached: bool,
    pub(crate) is_sampled: bool,
    /// For how long it has been tracked.
    pub(crate) seconds: f64,
    pub(crate) heap_bytes: Bytes,
    pub(crate) heap_blocks: u64,
}
