//! Live resources, packed to a few bytes each, so that millions fit beside the ledger.

use serde::{Deserialize, Serialize};
use wire::{Address, Bytes};

use super::Micros;
use super::packed::{put, take};

/// One live resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Block {
    pub(crate) address: Address,
    pub(crate) bytes: Bytes,
    pub(crate) born: Micros,
    /// An index into its resource's `origins`.
    pub(crate) origin: u32,
    pub(crate) thread: u32,
}

type Fields = [u64; 5];

/// For each block, each field's difference from the block before, as a packed number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Blocks(#[serde(with = "serde_bytes")] Vec<u8>);

impl FromIterator<Block> for Blocks {
    fn from_iter<I: IntoIterator<Item = Block>>(blocks: I) -> Self {
        let (mut packed, mut last) = (Vec::new(), Fields::default());
        for Block { address, bytes, born, origin, thread } in blocks {
            let fields = [address.0, bytes.0, born.0, origin.into(), thread.into()];
            for (field, last) in fields.into_iter().zip(last) {
                put(&mut packed, field.wrapping_sub(last) as i64);
            }
            last = fields;
        }
        Self(packed)
    }
}

impl Blocks {
    /// The blocks, with `None` from where the packing is broken.
    pub(super) fn try_iter(&self) -> impl Iterator<Item = Option<Block>> {
        let (mut rest, mut fields) = (self.0.as_slice(), Fields::default());
        std::iter::from_fn(move || {
            (!rest.is_empty()).then(|| {
                for field in &mut fields {
                    *field = field.wrapping_add_signed(take(&mut rest)?);
                }
                let [address, bytes, born, origin, thread] = fields;
                Some(Block {
                    address: Address(address),
                    bytes: Bytes(bytes),
                    born: Micros(born),
                    origin: origin.try_into().ok()?,
                    thread: thread.try_into().ok()?,
                })
            })
        })
    }

    pub(super) fn packed_bytes(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Block> {
        self.try_iter().map_while(|block| block)
    }
}
