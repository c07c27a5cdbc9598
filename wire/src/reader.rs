//! The reading end of a ring. It trusts nothing that it reads.

use alloc::vec::Vec;
use core::sync::atomic::Ordering::{Acquire, Relaxed};

use crate::channel::{Chunk, label};
use crate::record::{self, LongHeader, MAX_FIELDS, MAX_TAIL, PART};
use crate::word::Word;
use crate::{Address, Channel, ChunkId, Record, RingId, Sink, Ticks, arch};

/// Something in shared memory that no writer would have put there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Corrupt(pub &'static str);

/// Where a ring has been read up to.
pub(crate) struct Reader {
    ring: RingId,
    chunk: ChunkId,
    sequence: u32,
    /// Words of the chunk's body that have been read, and that are known to be published.
    read: usize,
    published: usize,
    stamp: Ticks,
    tail: Vec<u8>,
    /// Whether chunks stay in the ring once they are read.
    leaves: bool,
}

impl Reader {
    pub(crate) fn new(ring: RingId, first: ChunkId, leaves: bool) -> Self {
        Self {
            ring,
            chunk: first,
            sequence: 0,
            read: 0,
            published: 0,
            stamp: Ticks(0),
            tail: Vec::new(),
            leaves,
        }
    }

    /// The chunk that it stands in, and the stamp that it has come to.
    pub(crate) fn place(&self) -> (ChunkId, Ticks) {
        (self.chunk, self.stamp)
    }

    /// Gives `sink` the records stamped before `limit`. Returns the stamp of the next one, or
    /// `None` when there is none yet.
    #[inline(always)]
    pub(crate) fn read_until(
        &mut self,
        channel: &Channel,
        limit: Ticks,
        sink: &mut impl Sink,
    ) -> Result<Option<Ticks>, Corrupt> {
        loop {
            let chunk = channel.chunk(self.chunk).ok_or(Corrupt("a link past the pool"))?;
            let body =
                chunk.body.get(..self.published).ok_or(Corrupt("a length past its chunk"))?;
            while let Some(first) = body.get(self.read) {
                // The writer's core has these lines.
                arch::expect_read(core::ptr::from_ref(first).addr() + 512);
                let first = first.load(Relaxed);
                if first & record::TAG_MASK == record::TAG_STAMP {
                    self.stamp = record::stamp_of(first);
                    self.read += 1;
                    continue;
                }
                if self.stamp >= limit {
                    return Ok(Some(self.stamp));
                }
                match first & record::TAG_MASK {
                    record::TAG_FREE => {
                        self.read += 1;
                        sink.record(self.ring, self.stamp, Record::short_free(first))?;
                    }
                    record::TAG_ALLOC => {
                        let rest = body.get(self.read + 1).ok_or(CUT)?.load(Relaxed);
                        self.read += 2;
                        sink.record(self.ring, self.stamp, Record::short_alloc(first, rest))?;
                    }
                    _ => self.read_long(LongHeader::of(first), body, sink)?,
                }
            }
            if !self.advance(channel, chunk, sink)? {
                return Ok(None);
            }
        }
    }

    /// Looks for more records, in this chunk or the next. False if there are none yet.
    fn advance(
        &mut self,
        channel: &Channel,
        chunk: Chunk,
        sink: &mut impl Sink,
    ) -> Result<bool, Corrupt> {
        let state = chunk.state.load(Acquire);
        if chunk.label.load(Relaxed) != label(self.ring, self.sequence) {
            return Err(Corrupt("a chunk out of its place"));
        }
        let published = state as u32 as usize;
        if published < self.published {
            return Err(Corrupt("a length that shrank"));
        }
        if published > self.published {
            sink.expect(addresses_in(
                chunk.body.get(self.published..published).unwrap_or_default(),
            ));
            self.published = published;
            return Ok(true);
        }
        let Some(next) = ChunkId::from_link(state >> 32) else { return Ok(false) };
        if !self.leaves {
            channel.give_back(self.chunk);
            sink.chunk_returned(channel);
        }
        (self.chunk, self.read, self.published) = (next, 0, 0);
        self.sequence = self.sequence.wrapping_add(1);
        Ok(true)
    }

    #[inline(never)]
    fn read_long(
        &mut self,
        header: LongHeader,
        body: &[Word],
        sink: &mut impl Sink,
    ) -> Result<(), Corrupt> {
        let words = header.fields + header.tail.div_ceil(8);
        let rest = body.get(self.read + 1..).and_then(|rest| rest.get(..words)).ok_or(CUT)?;
        let (field_words, tail_words) = rest.split_at_checked(header.fields).ok_or(CUT)?;
        self.read += 1 + words;

        let tail_len = self.tail.len() + header.tail;
        if tail_len > MAX_TAIL {
            return Err(Corrupt("a record past the longest"));
        }
        for word in tail_words {
            self.tail.extend_from_slice(&word.load(Relaxed).to_le_bytes());
        }
        self.tail.truncate(tail_len);
        if header.kind == PART {
            return Ok(());
        }

        let mut fields = [0; MAX_FIELDS];
        fields.iter_mut().zip(field_words).for_each(|(field, word)| *field = word.load(Relaxed));
        let fields = fields.get(..header.fields).unwrap_or(&fields);
        let record =
            Record::long(header.kind, fields, &self.tail).ok_or(Corrupt("an unknown record"))?;
        sink.record(self.ring, self.stamp, record)?;
        self.tail.clear();
        Ok(())
    }
}

/// Those of the short records. The words of any other give nonsense, which does no harm.
#[inline(always)]
fn addresses_in(words: &[Word]) -> impl Iterator<Item = Address> {
    let mut next = 0;
    core::iter::from_fn(
        #[inline(always)]
        move || {
            let word = words.get(next)?.load(Relaxed);
            next += 1 + usize::from(word & record::TAG_MASK == record::TAG_ALLOC);
            Some(record::address_of(word))
        },
    )
}

const CUT: Corrupt = Corrupt("a record past its chunk");
