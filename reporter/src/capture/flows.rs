//! What each account did in one stretch of time.
//!
//! Sums wrap, since the sizes of declared resources can be anything. Their differences stay right.

use serde::{Deserialize, Serialize};
use wire::Bytes;

use super::packed::{put_all, take_all};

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

    #[inline]
    pub(crate) fn net(self) -> Amount {
        Amount { blocks: self.allocations.wrapping_sub(self.frees), bytes: self.net_bytes() }
    }

    /// This one and another of the same stretch, as if both had dipped at once.
    #[inline]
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
    #[inline]
    pub(crate) fn settled(self) -> Self {
        Self { dip: self.dip.max(self.net_bytes().wrapping_neg()), ..self }
    }

    /// This one and the same account's in a later stretch.
    #[inline]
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

/// A flow as it is packed, without its step.
type Numbers = [i64; 6];

impl Flow {
    #[inline(always)]
    fn numbers(self) -> Numbers {
        let (Self { allocations, allocated, dip, .. }, net) = (self, self.net());
        // A division takes longer than all the rest.
        let mean = match allocations {
            0 | 1 => allocations * allocated,
            _ => allocated.checked_div(allocations).unwrap_or(0),
        };
        let over = allocated.wrapping_sub(mean.wrapping_mul(allocations));
        [allocations, net.blocks, mean, over, net.bytes, dip]
    }

    #[inline(always)]
    fn of([allocations, blocks, mean, over, bytes, dip]: Numbers) -> Self {
        let allocated = mean.wrapping_mul(allocations).wrapping_add(over);
        let (frees, freed) = (allocations.wrapping_sub(blocks), allocated.wrapping_sub(bytes));
        Self { allocations, frees, allocated, freed, dip }
    }
}

/// Packs flows in the order of their accounts.
#[derive(Default)]
pub(crate) struct Packer {
    packed: Vec<u8>,
    last: i64,
}

impl Packer {
    #[inline(always)]
    pub(crate) fn push(&mut self, account: u32, flow: Flow) {
        self.put(account.into(), flow.numbers());
    }

    #[inline(always)]
    fn put(&mut self, account: i64, [a, b, c, d, e, f]: Numbers) {
        let step = account - std::mem::replace(&mut self.last, account);
        put_all(&mut self.packed, [step, a, b, c, d, e, f]);
    }

    pub(crate) fn finish(self) -> Flows {
        Flows(self.packed.into())
    }
}

/// Stops where the packing is broken.
struct Unpacker<'a> {
    rest: &'a [u8],
    account: u32,
}

impl Iterator for Unpacker<'_> {
    type Item = (u32, Numbers);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let mut rest = self.rest;
        let [step, numbers @ ..] = take_all::<7>(&mut rest)?;
        self.account = i64::from(self.account).wrapping_add(step).try_into().ok()?;
        self.rest = rest;
        Some((self.account, numbers))
    }
}

impl FromIterator<(u32, Flow)> for Flows {
    fn from_iter<I: IntoIterator<Item = (u32, Flow)>>(flows: I) -> Self {
        let mut packer = Packer::default();
        flows.into_iter().for_each(|(account, flow)| packer.push(account, flow));
        packer.finish()
    }
}

impl Flows {
    #[inline(always)]
    fn unpacker(&self) -> Unpacker<'_> {
        Unpacker { rest: &self.0, account: 0 }
    }

    /// One more than its highest account, or `None` if the packing is broken.
    pub(super) fn accounts(&self) -> Option<u64> {
        let mut all = self.unpacker();
        let highest = all.by_ref().map(|(account, _)| u64::from(account) + 1).max();
        all.rest.is_empty().then_some(highest.unwrap_or(0))
    }

    #[inline(always)]
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, Flow)> {
        self.unpacker().map(
            #[inline(always)]
            |(account, numbers)| (account, Flow::of(numbers)),
        )
    }

    /// These and `others` as one. `unite` makes one flow of an account's two.
    pub(crate) fn with(&self, others: &Self, unite: impl Fn(Flow, Flow) -> Flow) -> Self {
        let packed = Vec::with_capacity(self.0.len() + others.0.len() + 8);
        let (mut packer, mut second) = (Packer { packed, last: 0 }, others.unpacker());
        let mut waiting = second.next();
        for (account, numbers) in self.unpacker() {
            while let Some((earlier, others)) = waiting
                && earlier < account
            {
                packer.put(earlier.into(), others);
                waiting = second.next();
            }
            match waiting {
                Some((same, others)) if same == account => {
                    packer.push(account, unite(Flow::of(numbers), Flow::of(others)));
                    waiting = second.next();
                }
                _ => packer.put(account.into(), numbers),
            }
        }
        for (account, numbers) in waiting.into_iter().chain(second) {
            packer.put(account.into(), numbers);
        }
        packer.finish()
    }
}
