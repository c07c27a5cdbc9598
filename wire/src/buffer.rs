//! What ND4J's hooks tell of its data buffers, their handles and its workspaces.
//!
//! A buffer goes by the address of its object, since its memory may change, or be another's.

use crate::record::{Encoder, optional, stack_in};
use crate::{Address, Bytes, StackId};

const BUFFER: u8 = 55;

/// Who frees the memory of a buffer's side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
pub enum Ownership {
    /// Somebody else.
    #[default]
    Borrowed,
    /// The buffer.
    Owned,
    /// Its workspace, all at once.
    Workspace,
    /// Nobody: it lies in a cache of constants.
    Constant,
}

/// A buffer's memory on the host, or on its device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Side {
    /// 0 if it has none.
    pub address: Address,
    /// Whose it is.
    pub ownership: Ownership,
}

/// A buffer at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State {
    /// The primary one, and the special one.
    pub sides: [Side; 2],
    /// Of each side that it has.
    pub bytes: Bytes,
    /// As its library numbers them.
    pub device: i32,
}

/// What has happened to a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It has got memory, or another device.
    Filled,
    /// It has moved to larger memory.
    Expanded,
    /// It has been given a pointer.
    Pointed,
    /// It has taken over another buffer's memory.
    MovedIn,
    /// Another has taken over its own.
    MovedOut,
    /// It is about to give its memory up.
    Closed,
}

/// What a workspace's block is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The workspace itself.
    Arena,
    /// What did not fit in that.
    Spill,
    /// Java has asked for it, and its frames tell why.
    Javas,
}

/// One event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's line explains its fields")]
pub enum Buffer<'a> {
    /// The buffer is like this now, perhaps by a known stack. `op` may be empty. If it `is_inside`,
    /// the library has done that for itself.
    Changed {
        object: Address,
        change: Change,
        state: State,
        stack: Option<StackId>,
        is_inside: bool,
        op: &'a [u8],
    },
    /// Java has got a handle of a buffer, which is 0 if it is not known.
    Handle { handle: Address, object: Address },
    /// A handle is about to be destroyed.
    HandleEnds { handle: Address, stack: Option<StackId> },
    /// A call, perhaps one that `closes`, takes a handle that may be destroyed or closed.
    Touched { handle: Address, closes: bool, stack: StackId },
    /// A workspace has got a block.
    Workspace { address: Address, bytes: Bytes, role: Role, stack: StackId },
    /// It is about to give one back.
    WorkspaceEnds { address: Address, stack: StackId },
}

impl State {
    /// What it has to free.
    pub fn owned_bytes(&self) -> Bytes {
        let is_owned = |side: &&Side| side.address.0 != 0 && side.ownership == Ownership::Owned;
        Bytes(self.bytes.0.saturating_mul(self.sides.iter().filter(is_owned).count() as u64))
    }

    /// Whether it has no memory at all.
    pub fn is_empty(&self) -> bool {
        self.sides.iter().all(|side| side.address.0 == 0)
    }
}

impl<'a> Buffer<'a> {
    #[inline(always)]
    pub(crate) fn encode(self, out: &mut impl Encoder) -> Option<()> {
        let tail = if let Self::Changed { op, .. } = self { op } else { &[] };
        let (mut write, id) =
            (|fields: &[u64]| out.long(BUFFER, fields, tail), |stack| optional(Some(stack)));
        match self {
            Self::Changed {
                object,
                change,
                state: State { sides, bytes, device },
                stack,
                is_inside,
                ..
            } => {
                let [primary, special] = sides;
                let small = [
                    0,
                    u8::from(is_inside) << 7 | change as u8,
                    primary.ownership as u8,
                    special.ownership as u8,
                ];
                let head = u64::from(device as u32) << 32 | u64::from(u32::from_le_bytes(small));
                let [primary, special] = sides.map(|side| side.address.0);
                write(&[head, object.0, primary, special, bytes.0, optional(stack)])
            }
            Self::Handle { handle, object } => write(&[1, handle.0, object.0]),
            Self::HandleEnds { handle, stack } => write(&[2, handle.0, optional(stack)]),
            Self::Touched { handle, closes, stack } => {
                write(&[3, handle.0, closes.into(), id(stack)])
            }
            Self::Workspace { address, bytes, role, stack } => {
                write(&[4, address.0, bytes.0, role as u64, id(stack)])
            }
            Self::WorkspaceEnds { address, stack } => write(&[5, address.0, id(stack)]),
        }
    }

    pub(crate) fn decode(record: u8, fields: &[u64], op: &'a [u8]) -> Option<Self> {
        use {Change::*, Ownership::*};
        let (&[head, first], rest) = fields.split_first_chunk().filter(|_| record == BUFFER)?;
        let (address, [event, change, primarys, specials, ..]) =
            (Address(first), head.to_le_bytes());
        let side = |address, number: u8| {
            let mut all = [Borrowed, Owned, Workspace, Constant].into_iter();
            Some(Side { address: Address(address), ownership: all.find(|&it| it as u8 == number)? })
        };
        Some(match (event, rest) {
            (0, &[primary, special, bytes, id, ..]) => {
                let mut all = [Filled, Expanded, Pointed, MovedIn, MovedOut, Closed].into_iter();
                let sides = [side(primary, primarys)?, side(special, specials)?];
                let state = State { sides, bytes: Bytes(bytes), device: (head >> 32) as i32 };
                let (change, is_inside) =
                    (all.find(|&it| it as u8 == change & 0x7f)?, change >> 7 == 1);
                Self::Changed { object: address, change, state, stack: stack_in(id), is_inside, op }
            }
            (1, &[object, ..]) => Self::Handle { handle: address, object: Address(object) },
            (2, &[id, ..]) => Self::HandleEnds { handle: address, stack: stack_in(id) },
            (3, &[closes, id, ..]) => {
                Self::Touched { handle: address, closes: closes != 0, stack: stack_in(id)? }
            }
            (4, &[bytes, role, id, ..]) => {
                let mut all = [Role::Arena, Role::Spill, Role::Javas].into_iter();
                let role = all.find(|&it| it as u64 == role)?;
                Self::Workspace { address, bytes: Bytes(bytes), role, stack: stack_in(id)? }
            }
            (5, &[id, ..]) => Self::WorkspaceEnds { address, stack: stack_in(id)? },
            _ => return None,
        })
    }
}
