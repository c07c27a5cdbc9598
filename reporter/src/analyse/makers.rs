//! What a trace says of each stack.

use wire::Language;

use super::site_id::StackKeys;
use super::{Filter, Frame, Sieve, frames, telling};
use crate::capture::Capture;

pub(crate) struct Maker<'a> {
    pub(crate) op: Option<&'a str>,
    pub(crate) owner: Language,
    /// The one that stands for the stack.
    pub(crate) frame: Option<Frame<'a>>,
}

impl<'a> Maker<'a> {
    /// One for each origin in `capture`, unless the filter leaves its site out.
    pub(crate) fn all(capture: &'a Capture, filter: &Filter) -> Vec<Option<Self>> {
        let (sieve, keys) = (Sieve::new(filter, &capture.stacks), StackKeys::of(capture));
        let origins = capture.processes.iter().flat_map(|process| {
            let origins = process.resources.iter().flat_map(|resource| &resource.origins);
            origins.map(|origin| (origin.stack, process.op(origin.op)))
        });
        let maker = |(stack, op)| {
            let (owner, frames) =
                (keys.owner(stack), Vec::from_iter(frames::of(stack, &capture.stacks)));
            let frame = telling(&frames).copied();
            sieve.takes_site(stack, op, owner).then_some(Self { op, owner, frame })
        };
        origins.map(maker).collect()
    }
}
