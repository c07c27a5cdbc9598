//! What the hooks of a tensor library tell.

use crate::record::{Encoder, optional, stack_in};
use crate::{Address, Bytes, StackId};

const BORN: u8 = 43;
const DESCRIBED: u8 = 44;
const GRAPHED: u8 = 45;
const DIED: u8 = 46;
const ALL_DIED: u8 = 47;
const USED: u8 = 48;
const WRITTEN: u8 = 49;

/// The two kinds of resource that a tensor library has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An array, which may share its elements with others.
    Tensor,
    /// The memory that holds elements.
    Buffer,
}

/// Memory with elements. Tensors that have the same address here share it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Storage {
    /// 0 if there is none, or if it is somebody else's.
    pub address: Address,
    /// Its size.
    pub bytes: Bytes,
}

/// A tensor's attributes. What is not known is empty or `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Description<'a> {
    /// What it keeps alive.
    pub storage: Storage,
    /// What its own elements take.
    pub bytes: Bytes,
    /// What its library says of it.
    pub is_view: Option<bool>,
    /// Whether `text` ends with a shape. A scalar's has no dimension.
    pub has_shape: bool,
    /// Its dtype and its device, each ended by a NUL, then the [`dimensions`].
    pub text: &'a [u8],
}

/// One event of a tensor or a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's line explains its fields")]
pub enum Tensor<'a> {
    /// It was made during `op`, which may be empty. If it `is_inside`, the library made it for
    /// itself, whoever called. If it `may_repeat`, one that lives at this address is meant. A
    /// buffer that `is_on_device` takes none of the host's memory.
    Born {
        kind: Kind,
        address: Address,
        stack: StackId,
        storage: Storage,
        is_inside: bool,
        may_repeat: bool,
        is_on_device: bool,
        op: &'a [u8],
    },
    /// The tensor is like this now.
    Described { address: Address, description: Description<'a> },
    /// The tensor now keeps an autograd graph alive, or no longer.
    Graphed { address: Address, has_graph: bool },
    /// It is about to go, perhaps by a known stack. If it `is_closed`, its storage goes too,
    /// whoever shares it.
    Died { kind: Kind, address: Address, is_closed: bool, stack: Option<StackId> },
    /// So are all tensors in this range.
    AllDied { address: Address, bytes: Bytes },
    /// An op takes the tensor as one of these [`dimensions`].
    Used { address: Address, shape: &'a [u8] },
    /// An op writes its result to the tensor.
    Written { address: Address, op: &'a [u8] },
}

/// The lengths in a shape, which are native-endian 64-bit numbers.
pub fn dimensions(shape: &[u8]) -> impl Iterator<Item = u64> {
    shape.as_chunks().0.iter().map(|&bytes| u64::from_ne_bytes(bytes))
}

fn bits<const N: usize>(flags: [bool; N]) -> u64 {
    flags.iter().rev().fold(0, |word, &flag| word << 1 | u64::from(flag))
}

fn flags<const N: usize>(word: u64) -> [bool; N] {
    core::array::from_fn(|index| word >> index & 1 == 1)
}

impl<'a> Tensor<'a> {
    #[inline(always)]
    pub(crate) fn encode(self, out: &mut impl Encoder) -> Option<()> {
        match self {
            Self::Born {
                kind,
                address,
                stack,
                storage,
                is_inside,
                may_repeat,
                is_on_device,
                op,
            } => {
                let flags = bits([kind == Kind::Buffer, is_inside, may_repeat, is_on_device]);
                let fields = [address.0, stack.0.into(), storage.address.0, storage.bytes.0, flags];
                out.long(BORN, &fields, op)
            }
            Self::Described { address, description } => {
                let Description { storage, bytes, is_view, has_shape, text } = description;
                let flags = bits([is_view.is_some(), is_view == Some(true), has_shape]);
                let fields = [address.0, storage.address.0, storage.bytes.0, bytes.0, flags];
                out.long(DESCRIBED, &fields, text)
            }
            Self::Graphed { address, has_graph } => {
                out.long(GRAPHED, &[address.0, has_graph.into()], &[])
            }
            Self::Died { kind, address, is_closed, stack } => {
                let flags = bits([kind == Kind::Buffer, is_closed]);
                out.long(DIED, &[address.0, flags, optional(stack)], &[])
            }
            Self::AllDied { address, bytes } => out.long(ALL_DIED, &[address.0, bytes.0], &[]),
            Self::Used { address, shape } => out.long(USED, &[address.0], shape),
            Self::Written { address, op } => out.long(WRITTEN, &[address.0], op),
        }
    }

    pub(crate) fn decode(record: u8, fields: &[u64], tail: &'a [u8]) -> Option<Self> {
        let (&address, fields) = fields.split_first()?;
        let address = Address(address);
        let kind = |is_buffer| if is_buffer { Kind::Buffer } else { Kind::Tensor };
        let storage = |address, bytes| Storage { address: Address(address), bytes: Bytes(bytes) };
        Some(match (record, fields) {
            (BORN, &[id, start, bytes, word, ..]) => {
                let [is_buffer, is_inside, may_repeat, is_on_device] = flags(word);
                let (kind, stack, storage) =
                    (kind(is_buffer), stack_in(id)?, storage(start, bytes));
                Self::Born {
                    kind,
                    address,
                    stack,
                    storage,
                    is_inside,
                    may_repeat,
                    is_on_device,
                    op: tail,
                }
            }
            (DESCRIBED, &[start, size, bytes, word, ..]) => {
                let [knows_view, is_view, has_shape] = flags(word);
                let description = Description {
                    storage: storage(start, size),
                    bytes: Bytes(bytes),
                    is_view: knows_view.then_some(is_view),
                    has_shape,
                    text: tail,
                };
                Self::Described { address, description }
            }
            (GRAPHED, &[has_graph, ..]) => Self::Graphed { address, has_graph: has_graph != 0 },
            (DIED, &[word, id, ..]) => {
                let [is_buffer, is_closed] = flags(word);
                Self::Died { kind: kind(is_buffer), address, is_closed, stack: stack_in(id) }
            }
            (ALL_DIED, &[bytes, ..]) => Self::AllDied { address, bytes: Bytes(bytes) },
            (USED, _) => Self::Used { address, shape: tail },
            (WRITTEN, _) => Self::Written { address, op: tail },
            _ => return None,
        })
    }
}
