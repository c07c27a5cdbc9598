//! What each account did in one stretch of time.
//!
//! Sums wrap, since the sizes of declared resources can be anything. Their differences stay right.

use serde::{Deserialize, Serialize};
use wire::Bytes;

use super::packed::{put, take};

/// The counts are signed, since a failed `munmap` or a resource's new op takes earlier ones back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Flow {
    pub(crate) allocations: i64,
    pub(crate) frees: i64,
    pub(crate) allocated: i64,
    pub(crate) freed: i64,
    /// How far its live bytes fell below their level at the stretch's start.
    pub(crate) dip: i64,
}

impl Flow {
    #[inline]
    pub(crate) fn net_bytes(self) -> i64 {
        self.allocated.wrapping_sub(self.freed)
    }

    pub(crate) fn net(self) -> Amount {
        Amount { blocks: self.allocations.wrapping_sub(self.frees), bytes: self.net_bytes() }
    }

    /// This one and another of the same stretch, as if both had dipped at once.
    pub(crate) fn beside(self, other: Self) -> Self {
        Self {
            allocations: self.allocations.wrapping_add(other.allocations),
            frees: self.frees.wrapping_add(other.frees),
            allocated: self.allocated.wrapping_add(other.allocated),
            freed: self.freed.wrapping_add(other.freed),
            dip: self.dip.wrapping_add(other.dip),
        }
    }

    /// With a dip of no less than what it lost in all.
    pub(crate) fn settled(self) -> Self {
        Self { dip: self.dip.max(self.net_bytes().wrapping_neg()), ..self }
    }

    /// This one and the same account's in a later stretch.
    pub(crate) fn then(self, later: Self) -> Self {
        Self { dip: self.dip.max(later.dip.wrapping_sub(self.net_bytes())), ..self.beside(later) }
    }
}

/// Some resources, or a change in them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "[i64; 2]", into = "[i64; 2]")]
pub(crate) struct Amount {
    pub(crate) bytes: i64,
    pub(crate) blocks: i64,
}

impl Amount {
    /// No address space is larger. A declared resource that is counts as this size in an account.
    const LARGEST: u64 = 1 << 56;

    #[inline]
    pub(crate) fn one(Bytes(bytes): Bytes) -> Self {
        Self { blocks: 1, bytes: bytes.min(Self::LARGEST) as i64 }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.blocks <= 0 && self.bytes <= 0
    }

    pub(crate) fn size(self) -> Bytes {
        Bytes(self.bytes.max(0) as u64)
    }

    pub(crate) fn count(self) -> u64 {
        self.blocks.max(0) as u64
    }
}

impl From<[i64; 2]> for Amount {
    fn from([blocks, bytes]: [i64; 2]) -> Self {
        Self { blocks, bytes }
    }
}

impl From<Amount> for [i64; 2] {
    fn from(amount: Amount) -> Self {
        [amount.blocks, amount.bytes]
    }
}

impl std::ops::AddAssign for Amount {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.blocks = self.blocks.wrapping_add(other.blocks);
        self.bytes = self.bytes.wrapping_add(other.bytes);
    }
}

impl std::ops::Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let blocks = self.blocks.wrapping_sub(other.blocks);
        Self { blocks, bytes: self.bytes.wrapping_sub(other.bytes) }
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        let mut sum = Self::default();
        amounts.for_each(|amount| sum += amount);
        sum
    }
}

/// The flows of the accounts that changed, in their order. Each is seven packed numbers: the step
/// from the account before, allocations, net blocks, the mean size and the bytes that this leaves
/// over, net bytes, and the dip. Of a steady site, all but the allocations repeat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Flows(#[serde(with = "serde_bytes")] Box<[u8]>);

impl FromIterator<(u32, Flow)> for Flows {
    fn from_iter<I: IntoIterator<Item = (u32, Flow)>>(flows: I) -> Self {
        let (mut packed, mut last) = (Vec::new(), 0);
        for (account, flow) in flows {
            let step = i64::from(account) - std::mem::replace(&mut last, account.into());
            let Amount { blocks, bytes } = flow.net();
            let mean = flow.allocated.checked_div(flow.allocations).unwrap_or(0);
            let over = flow.allocated.wrapping_sub(mean.wrapping_mul(flow.allocations));
            for number in [step, flow.allocations, blocks, mean, over, bytes, flow.dip] {
                put(&mut packed, number);
            }
        }
        Self(packed.into())
    }
}

impl Flows {
    /// The flows, with `None` from where the packing is broken.
    pub(super) fn try_iter(&self) -> impl Iterator<Item = Option<(u32, Flow)>> {
        let (mut rest, mut account) = (&*self.0, 0i64);
        std::iter::from_fn(move || {
            (!rest.is_empty()).then(|| {
                let mut next = || take(&mut rest);
                account = account.wrapping_add(next()?);
                let [allocations, blocks, mean, over, bytes, dip] =
                    [next()?, next()?, next()?, next()?, next()?, next()?];
                let allocated = mean.wrapping_mul(allocations).wrapping_add(over);
                let (frees, freed) =
                    (allocations.wrapping_sub(blocks), allocated.wrapping_sub(bytes));
                Some((account.try_into().ok()?, Flow { allocations, frees, allocated, freed, dip }))
            })
        })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, Flow)> {
        self.try_iter().map_while(|flow| flow)
    }

    /// These and `others` as one. `unite` makes one flow of an account's two.
    pub(crate) fn with(
        &self,
        others: impl Iterator<Item = (u32, Flow)>,
        unite: impl Fn(Flow, Flow) -> Flow,
    ) -> Self {
        let (mut first, mut second) = (self.iter().peekable(), others.peekable());
        Self::from_iter(std::iter::from_fn(|| match (first.peek(), second.peek()) {
            (Some((one, _)), Some((other, _))) if one == other => {
                let ((account, flow), (_, other)) = first.next().zip(second.next())?;
                Some((account, unite(flow, other)))
            }
            (Some((one, _)), Some((other, _))) if one > other => second.next(),
            _ => first.next().or_else(|| second.next()),
        }))
    }
}
