//! What the preloaded library and the collector share: records, rings, their order, and the
//! control words around them. Internal to dripline, but a spool is this format in a file.
//!
//! Shared memory is a slice of atomic words. The host can scribble on any of them, so the reading
//! side checks each before it trusts it, and nothing here may panic.
#![cfg_attr(not(test), no_std)]
#![cfg_attr(
    not(test),
    deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

extern crate alloc;

mod arch;
mod booth;
pub mod buffer;
mod channel;
mod choice;
mod clock;
pub mod device;
mod file;
pub mod folder;
pub mod garbage;
pub mod hook;
mod identity;
pub mod lab;
pub mod limits;
mod managed;
mod merge;
#[cfg(test)]
mod model;
mod order;
pub mod profile;
pub mod program;
mod reader;
mod record;
pub mod sample;
pub mod scan;
mod session;
pub mod sign;
mod switches;
pub mod tensor;
mod units;
mod word;
mod writer;

pub use arch::expect_read;
pub use booth::{Booth, Code, MAX_NAME, MAX_OPS, Question, Topic};
pub use channel::{Annex, Channel, ChunkId, Geometry, Loss};
pub use choice::{Choice, glob_matches};
pub use clock::{Clock, ClockKind, SessionClock, nanos};
pub use identity::{Identity, stat_field};
pub use managed::{Language, MAX_STACK_TEXT, PYTHON_SHUTDOWN, SourceFrame, SourceId, Step};
pub use merge::{MAX_RINGS, Merger, Sink};
pub use program::Obstacle;
pub use reader::Corrupt;
pub use record::{Family, Gap, MAX_TAIL, Module, Record};
pub use session::{Attachment, Refusal, Session, Settings};
pub use switches::Switches;
pub use units::{Address, Bytes, Pc, RingId, StackId, Ticks};
pub use writer::{Supply, Writer};

/// The version of everything in shared memory, and so of a spool. A released one stays readable:
/// records and fields may be added, and any other change needs a reader for the old form.
pub const VERSION: u64 = 1;
