//! How much the shards hold, whoever made it, for the split of resident memory.

use std::ops::Range;
use std::rc::Rc;

use hashbrown::HashMap;
use wire::Address;

use super::{Book, Live};

/// From this size on, much of a block may never have been touched.
const LARGE: u64 = 32 << 10;

#[derive(Clone, Default)]
pub(super) struct Sizes {
    small_bytes: u64,
    /// Where each of the others ends.
    large: Rc<HashMap<Address, u64>>,
}

impl Sizes {
    #[inline]
    pub(super) fn add(&mut self, live: Live) {
        match live.bytes.0 {
            bytes @ ..LARGE => self.small_bytes += bytes,
            _ => self.set_large(live.address, Some(live.span().end)),
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, live: Live) {
        match live.bytes.0 {
            bytes @ ..LARGE => self.small_bytes -= bytes,
            _ => self.set_large(live.address, None),
        }
    }

    /// The bytes of the small resources and the places of the large, with `more` among them.
    pub(super) fn with(&self, more: impl Iterator<Item = Live>) -> (u64, Vec<Range<u64>>) {
        let mut small_bytes = self.small_bytes;
        let mut large = Vec::from_iter(self.large.iter().map(|(start, &end)| start.0..end));
        more.for_each(|live| match live.bytes.0 {
            bytes @ ..LARGE => small_bytes += bytes,
            _ => large.push(live.span()),
        });
        (small_bytes, large)
    }

    #[cold]
    fn set_large(&mut self, address: Address, end: Option<u64>) {
        let large = Rc::make_mut(&mut self.large);
        match end {
            Some(end) => large.insert(address, end),
            None => large.remove(&address),
        };
    }
}

impl Book {
    /// The bytes of its small resources, and where the others lie. Inherited ones count.
    pub(crate) fn extent(&self) -> (u64, Vec<Range<u64>>) {
        self.table.extent()
    }
}
