//! The latest resources of one kind that have ended, for `dripline lookup`.

use serde::{Deserialize, Serialize};

use super::packed::{put, take};
use super::{Block, Blocks, Detail, Micros, Stack};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Freed {
    pub(crate) fates: Vec<Fate>,
    /// Their origins are indexes into `fates`.
    blocks: Blocks,
    /// How long each has lived, as a packed number.
    #[serde(with = "serde_bytes")]
    spans: Vec<u8>,
}

/// What some of them have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Fate {
    pub(crate) stack: Stack,
    /// An index into its process's `ops`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) op: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) freer: Option<Stack>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) detail: Option<Box<Detail>>,
}

impl Freed {
    /// `blocks` gives each with its end.
    pub(crate) fn new(fates: Vec<Fate>, blocks: &[(Block, Micros)]) -> Self {
        let mut spans = Vec::new();
        for (block, died) in blocks {
            put(&mut spans, died.0.saturating_sub(block.born.0) as i64);
        }
        Self { fates, blocks: blocks.iter().map(|&(block, _)| block).collect(), spans }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.fates.is_empty()
    }

    /// About how much memory it takes.
    pub(crate) fn weight(&self) -> usize {
        self.blocks.packed_bytes() + self.spans.len() + self.fates.len() * size_of::<Fate>()
    }

    /// Each with its end, and `None` from where the packing is broken.
    pub(crate) fn try_iter(&self) -> impl Iterator<Item = Option<(Block, &Fate, Micros)>> {
        let mut spans = self.spans.as_slice();
        self.blocks.try_iter().map(move |block| {
            let (block, span) = (block?, take(&mut spans)?);
            let died = Micros(block.born.0.saturating_add_signed(span));
            Some((block, self.fates.get(block.origin as usize)?, died))
        })
    }
}
