//! What keeps a collector of use for weeks: its endpoints, its rotating captures and its budgets.
#![forbid(unsafe_code)]

mod budget;
mod endpoints;
mod http;
mod pressure;
mod rotation;

pub(crate) use budget::Budget;
pub(crate) use endpoints::{Endpoints, Namer, Writer};
pub(crate) use pressure::Pressure;
pub(crate) use rotation::{Rotation, stamp};
