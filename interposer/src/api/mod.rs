//! The calls of `dripline.h`. None takes memory from the host's heap, or changes `errno`.

mod asking;
mod booth;
mod names;
mod report;
mod telling;

pub(crate) use booth::{Message, Questions};
