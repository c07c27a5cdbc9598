//! What the preloaded library and the collector share: records, rings, their order, and the
//! control words around them. Internal to dripline: both ends always come from one build.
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
mod channel;
mod clock;
mod merge;
#[cfg(test)]
mod model;
mod order;
mod reader;
mod record;
mod session;
mod units;
mod word;
mod writer;

pub use channel::{Channel, ChunkId, Geometry, Identity, Loss};
pub use clock::{Clock, ClockKind, SessionClock};
pub use merge::{Merger, Sink};
pub use reader::Corrupt;
pub use record::{Family, MAX_TAIL, Module, Record};
pub use session::{Session, Settings};
pub use units::{Address, Bytes, Pc, RingId, StackId, Ticks};
pub use writer::{Supply, Writer};

/// The version of everything in shared memory. Both ends refuse any other.
pub const VERSION: u64 = 1;
