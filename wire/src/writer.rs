//! The writing end of a ring. It never allocates or locks, and belongs to one thread at a time.

use core::hint::cold_path;
use core::sync::atomic::Ordering::{Relaxed, Release};

use crate::channel::{Chunk, label};
use crate::order::Stamper;
use crate::record::{Encoder, LongHeader, MAX_TAIL, PART, stamp_word};
use crate::word::{Word, pack};
use crate::{Channel, ChunkId, Clock, Record, RingId, Switches, arch};

/// What a writer needs from the process around it.
pub trait Supply: Clock {
    /// A chunk that nobody else holds. It may wait for one; `None` means that none will come.
    fn chunk(&self) -> Option<ChunkId>;
}

/// The writing end of a ring.
pub struct Writer<'a> {
    chunk: Chunk<'a>,
    /// Words of the chunk's body in use.
    used: usize,
    stamper: Stamper<'a>,
    ring: RingId,
    sequence: u32,
    channel: Channel<'a>,
}

impl<'a> Writer<'a> {
    /// Starts a ring. Its id must be new to the channel, and below the number of chunks
    /// and [`MAX_RINGS`](crate::MAX_RINGS).
    pub fn open(channel: Channel<'a>, ring: RingId, supply: &impl Supply) -> Option<Self> {
        let (id, chunk) = blank_chunk(channel, label(ring, 0), supply)?;
        channel.announce_ring(id, chunk);
        let stamper = Stamper::new(channel.turn(), ring);
        Some(Self { chunk, used: 0, stamper, ring, sequence: 0, channel })
    }

    /// Stamps and publishes `record`. `None` means that the supply ran dry, and it is lost.
    #[inline(always)]
    pub fn write(&mut self, record: Record, supply: &impl Supply) -> Option<()> {
        record.encode(&mut Supplied { writer: self, supply })
    }

    /// The same with no call, so that nothing is saved on the stack. `None` means that it would take
    /// one, and that nothing was written.
    #[inline(always)]
    pub fn write_at_once(&mut self, record: Record, clock: &impl Clock) -> Option<()> {
        record.encode(&mut AtOnce { writer: self, clock })
    }

    /// Gives the next record a stamp of its own, since its exact time matters.
    pub fn restamp(&mut self) {
        self.stamper.end_lease();
    }

    /// The switches of its channel, as they stand.
    #[inline(always)]
    pub fn switches(&self) -> Switches {
        self.channel.switches()
    }

    /// Stamps a record of `words` words and returns the place for it, after any stamp.
    #[inline(always)]
    fn begin(&mut self, words: usize, supply: &impl Supply) -> Option<&'a [Word]> {
        if self.used + 1 + words > self.chunk.body.len() {
            self.next_chunk(supply)?;
        }
        if let Some(stamp) = self.stamper.stamp(supply) {
            self.chunk.body.get(self.used)?.store(stamp_word(stamp), Relaxed);
            self.used += 1;
        }
        self.chunk.body.get(self.used..self.used + words)
    }

    /// Writes and publishes a record at `place`, which starts at the first word that is not in use.
    #[inline(always)]
    fn fill(&mut self, place: &[Word], words: impl IntoIterator<Item = u64>) {
        let (used, state) = (self.used + place.len(), self.chunk.state);
        // The collector's core has read these lines last, and a fence would wait for each.
        arch::expect_write(place.as_ptr().addr() + 256);
        self.used = used;
        for (slot, word) in place.iter().zip(words) {
            slot.store(word, Relaxed);
        }
        state.store(used as u64, Release);
    }

    #[inline(never)]
    fn write_short<const N: usize>(&mut self, words: [u64; N], supply: &impl Supply) -> Option<()> {
        let place = self.begin(N, supply)?.first_chunk::<N>()?;
        self.fill(place, words);
        Some(())
    }

    #[cold]
    #[inline(never)]
    fn next_chunk(&mut self, supply: &impl Supply) -> Option<()> {
        let sequence = self.sequence.wrapping_add(1);
        let (id, next) = blank_chunk(self.channel, label(self.ring, sequence), supply)?;
        self.chunk.state.store(id.link() << 32 | self.used as u64, Release);
        (self.chunk, self.used, self.sequence) = (next, 0, sequence);
        Some(())
    }

    fn write_piece(
        &mut self,
        kind: u8,
        fields: &[u64],
        tail: &[u8],
        supply: &impl Supply,
    ) -> Option<()> {
        let header = LongHeader { kind, fields: fields.len(), tail: tail.len() };
        let place = self.begin(1 + fields.len() + tail.len().div_ceil(8), supply)?;
        let words = [header.word()].into_iter().chain(fields.iter().copied()).chain(pack(tail));
        self.fill(place, words);
        Some(())
    }
}

fn blank_chunk<'a>(
    channel: Channel<'a>,
    label: u64,
    supply: &impl Supply,
) -> Option<(ChunkId, Chunk<'a>)> {
    let id = supply.chunk()?;
    let chunk = channel.chunk(id)?;
    chunk.state.store(0, Relaxed);
    chunk.label.store(label, Relaxed);
    Some((id, chunk))
}

struct AtOnce<'w, 'a, C> {
    writer: &'w mut Writer<'a>,
    clock: &'w C,
}

impl<C: Clock> Encoder for AtOnce<'_, '_, C> {
    #[inline(always)]
    fn short<const N: usize>(&mut self, words: [u64; N]) -> Option<()> {
        let writer = &mut *self.writer;
        let (body, used) = (writer.chunk.body, writer.used);
        if used + N >= body.len() {
            cold_path();
            return None;
        }
        // SAFETY: `used` is at most the body's length, so the sum has not wrapped.
        let room = unsafe { body.get_unchecked(used..used + N + 1) };
        if writer.stamper.shares() {
            writer.fill(room.get(..N)?, words);
        } else {
            // Not rare among threads, but the clock then takes far longer than a jump.
            cold_path();
            let (stamp, place) = room.split_first()?;
            stamp.store(stamp_word(writer.stamper.own_at_once(self.clock)?), Relaxed);
            writer.used = used + 1;
            writer.fill(place, words);
        }
        Some(())
    }

    #[inline(always)]
    fn long(&mut self, _: u8, _: &[u64], _: &[u8]) -> Option<()> {
        cold_path();
        None
    }
}

struct Supplied<'w, 'a, S> {
    writer: &'w mut Writer<'a>,
    supply: &'w S,
}

impl<S: Supply> Encoder for Supplied<'_, '_, S> {
    #[inline(always)]
    fn short<const N: usize>(&mut self, words: [u64; N]) -> Option<()> {
        // Else the plain address would be saved on the stack, where a scan could find it later.
        let words = words.map(arch::settled);
        match (AtOnce { writer: self.writer, clock: self.supply }).short(words) {
            Some(()) => Some(()),
            None => self.writer.write_short(words, self.supply),
        }
    }

    #[inline]
    fn long(&mut self, kind: u8, fields: &[u64], tail: &[u8]) -> Option<()> {
        write_long(self.writer, kind, fields, tail, self.supply)
    }
}

#[inline(never)]
fn write_long(
    writer: &mut Writer,
    kind: u8,
    fields: &[u64],
    tail: &[u8],
    supply: &impl Supply,
) -> Option<()> {
    let mut tail = tail.get(..MAX_TAIL).unwrap_or(tail);
    // What an empty chunk holds beside a stamp, the header and the fields.
    let room = writer.chunk.body.len().checked_sub(2 + fields.len())? * 8;
    while let Some((part, rest)) = tail.split_at_checked(room).filter(|(_, rest)| !rest.is_empty())
    {
        writer.write_piece(PART, &[], part, supply)?;
        tail = rest;
    }
    writer.write_piece(kind, fields, tail, supply)
}
