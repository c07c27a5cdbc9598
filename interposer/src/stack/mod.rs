//! Exact stacks from `.eh_frame`, with or without frame pointers.

mod aside;
mod cfi;
mod children;
mod evidence;
mod interpret;
mod label;
pub(crate) mod managed;
mod map;
mod memory;
pub(crate) mod modules;
mod recent;
mod rule;
mod tree;
mod walker;
pub(crate) mod witness;

pub(crate) use aside::{Aside, HandlerStack};
pub(crate) use label::label;
pub(crate) use tree::Tree;
pub(crate) use walker::Walker;

/// The innermost frames that a stack keeps. A deeper one ends in `[truncated]`.
const MAX_FRAMES: usize = 16_384;
