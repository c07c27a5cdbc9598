//! A block's way from a root, with one frame to stand for each stack on it.

use super::frames::{self, Frame};
use crate::capture::{self, Stack, Stacks};

pub(crate) struct Chain<'a> {
    pub(crate) root: Root<'a>,
    /// Where the blocks between were made, from the root on, and how many follow one another.
    pub(crate) through: Vec<(Frame<'a>, u64)>,
    /// How many more blocks lie between.
    pub(crate) more: u64,
}

/// See [`capture::Root`].
pub(crate) enum Root<'a> {
    /// Its label is the variable's.
    Global(Option<Frame<'a>>),
    Register(u32),
    Stack(u32),
    Tls(u32),
    Mapping(Option<Frame<'a>>),
    Region,
    Runtime,
    Ignored,
}

fn telling(stack: Stack, stacks: &Stacks) -> Option<Frame<'_>> {
    frames::telling(&Vec::from_iter(frames::of(stack, stacks))).copied()
}

impl<'a> Chain<'a> {
    pub(super) fn of(chain: &capture::Chain, stacks: &'a Stacks) -> Self {
        let root = match chain.root {
            capture::Root::Global(variable) => Root::Global(telling(variable, stacks)),
            capture::Root::Register(thread) => Root::Register(thread),
            capture::Root::Stack(thread) => Root::Stack(thread),
            capture::Root::Tls(thread) => Root::Tls(thread),
            capture::Root::Mapping(stack) => Root::Mapping(telling(stack, stacks)),
            capture::Root::Region => Root::Region,
            capture::Root::Runtime => Root::Runtime,
            capture::Root::Ignored => Root::Ignored,
        };
        let hops = chain.through.iter();
        let through =
            Vec::from_iter(hops.map_while(|&(stack, run)| Some((telling(stack, stacks)?, run))));
        let more = through.iter().fold(chain.length, |more, (_, run)| more.saturating_sub(*run));
        Self { root, through, more }
    }
}
