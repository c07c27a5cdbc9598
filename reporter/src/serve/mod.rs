//! What keeps a collector of use for weeks: its endpoints and its rotating captures.
#![forbid(unsafe_code)]

mod endpoints;
mod http;
mod pressure;
mod rotation;

pub(crate) use endpoints::{Endpoints, Namer, Writer};
pub(crate) use pressure::Pressure;
pub(crate) use rotation::{Rotation, stamp};
