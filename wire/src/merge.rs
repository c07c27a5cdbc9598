//! Merges a channel's rings into one stream in which causes come before their effects.
//!
//! A round reads the clock, then every ring, and delivers what is older than that reading. An event
//! is published before anything that depends on it is stamped, so whatever a round delivers has
//! all its causes in view. A round never waits for an idle or descheduled thread: an event that is
//! stamped but not yet published has no effects yet, and comes in a later round.

use alloc::collections::binary_heap::{BinaryHeap, PeekMut};
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::sync::atomic::Ordering::Relaxed;

use crate::reader::Reader;
use crate::{Address, Channel, ChunkId, Clock, Corrupt, Record, RingId, Ticks, order};

/// How far a stamp may lie past the clock before it counts as corrupt: a few seconds. Without a
/// bound, a scribbled stamp would block its ring for good.
const FUTURE: u64 = 1 << 33;

/// The most rings in a channel.
pub const MAX_RINGS: u32 = 1 << 14;

/// What takes the merged stream.
pub trait Sink {
    /// Takes the next record. An error ends the round.
    fn record(&mut self, ring: RingId, stamp: Ticks, record: Record) -> Result<(), Corrupt>;

    /// Hears of the heap blocks that a ring's next records are likely to be about, so that it can
    /// have their places fetched meanwhile.
    fn expect(&mut self, _addresses: impl Iterator<Item = Address>) {}

    /// Hears that a chunk went back to the pool, where a writer may be waiting for it.
    fn chunk_returned(&mut self, _channel: &Channel) {}
}

/// The collector's state for one channel.
#[derive(Default)]
pub struct Merger {
    readers: Vec<Reader>,
    /// The readers that have records for this round, by the stamp of their next one.
    due: BinaryHeap<Reverse<(Ticks, usize)>>,
}

impl Merger {
    /// Runs one round. After an error the channel is of no more use.
    pub fn round(
        &mut self,
        channel: &Channel,
        clock: &impl Clock,
        sink: &mut impl Sink,
    ) -> Result<(), Corrupt> {
        let watermark = order::read_and_revoke(channel.turn(), clock);
        self.meet_new_rings(channel, false)?;
        let is_sane = |stamp: Ticks| {
            stamp.0 - watermark.0 <= FUTURE || stamp.0.saturating_sub(clock.now().0) <= FUTURE
        };
        self.deliver(channel, watermark, is_sane, sink)?;
        channel.set_read_until(watermark);
        Ok(())
    }

    /// In place of any round: delivers all that is stamped before `end`, and writes nothing.
    pub fn replay(
        &mut self,
        channel: &Channel,
        end: Ticks,
        sink: &mut impl Sink,
    ) -> Result<(), Corrupt> {
        self.meet_new_rings(channel, true)?;
        self.deliver(channel, end, |_| true, sink)
    }

    /// The newest stamp that it has come to.
    pub fn latest(&self) -> Option<Ticks> {
        self.readers.iter().map(|reader| reader.place().1).max()
    }

    /// Gives back the last chunk of each ring, once their writers are gone.
    pub fn close(self, channel: &Channel) {
        self.readers.iter().for_each(|reader| channel.give_back(reader.place().0));
    }

    #[inline(always)]
    fn deliver(
        &mut self,
        channel: &Channel,
        watermark: Ticks,
        is_sane: impl Fn(Ticks) -> bool,
        sink: &mut impl Sink,
    ) -> Result<(), Corrupt> {
        let is_due = |next: Option<Ticks>| match next {
            Some(stamp) if stamp < watermark => Ok(Some(stamp)),
            Some(stamp) if !is_sane(stamp) => Err(Corrupt("a stamp in the future")),
            _ => Ok(None),
        };
        for (index, reader) in self.readers.iter_mut().enumerate() {
            if let Some(stamp) = is_due(reader.read_until(channel, Ticks(0), sink)?)? {
                self.due.push(Reverse((stamp, index)));
            }
        }

        let Some(Reverse((_, mut index))) = self.due.pop() else { return Ok(()) };
        while let Some(reader) = self.readers.get_mut(index) {
            let rival = self.due.peek_mut();
            let limit = rival.as_ref().map_or(watermark, |rival| Ticks(rival.0.0.0 + 1));
            let next = is_due(reader.read_until(channel, limit, sink)?)?;
            let Some(mut rival) = rival else { break };
            Reverse((_, index)) = match next {
                Some(stamp) => core::mem::replace(&mut *rival, Reverse((stamp, index))),
                None => PeekMut::pop(rival),
            };
        }
        Ok(())
    }

    fn meet_new_rings(&mut self, channel: &Channel, leaves: bool) -> Result<(), Corrupt> {
        let most = channel.geometry().chunks.min(MAX_RINGS);
        let mut next = channel.take_opened(leaves);
        while let Some(id) = next {
            let chunk = channel.chunk(id).ok_or(Corrupt("a ring past the pool"))?;
            let ring = (chunk.label.load(Relaxed) >> 32) as u32;
            if ring >= most || self.readers.len() >= most as usize {
                return Err(Corrupt("more rings than chunks"));
            }
            self.readers.push(Reader::new(RingId(ring), id, leaves));
            next = ChunkId::from_link(chunk.below.load(Relaxed));
        }
        Ok(())
    }
}
