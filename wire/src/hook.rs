//! What a process tells of the functions that it diverts: a tensor library's, and declared ones.

use crate::record::{Encoder, optional, stack_in};
use crate::{Address, StackId};

const NEWS: u8 = 50;
const RELEASING: u8 = 51;
const RELEASED: u8 = 52;

/// Each comes with two names, the first ended by a NUL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    /// A resource and one of its symbols are declared.
    Wanted,
    /// That symbol is diverted.
    Found,
    /// Some calls to that symbol are not seen.
    Missed,
    /// The executable defines that symbol, so the loader has no part in calls to it.
    InExecutable,
    /// The hooks file of this path cannot be used, for this reason.
    Unusable,
    /// This tensor library, in this module, lays its tensors out in a way that is not known.
    UnknownVersion,
    /// This tensor library, in this module, could not be hooked.
    Unhooked,
}

/// One event of that sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's line explains its fields")]
pub enum Hook<'a> {
    /// See [`News`].
    News { news: News, names: &'a [u8] },
    /// The ring's thread is in a call that releases this resource unless it fails.
    Releasing { resource: &'a [u8], address: Address, stack: Option<StackId> },
    /// That call has returned.
    Released { resource: &'a [u8], address: Address, has_failed: bool },
}

impl<'a> Hook<'a> {
    pub(crate) fn encode(self, out: &mut impl Encoder) -> Option<()> {
        match self {
            Self::News { news, names } => out.long(NEWS, &[news as u64], names),
            Self::Releasing { resource, address, stack } => {
                out.long(RELEASING, &[address.0, optional(stack)], resource)
            }
            Self::Released { resource, address, has_failed } => {
                out.long(RELEASED, &[address.0, has_failed.into()], resource)
            }
        }
    }

    pub(crate) fn decode(record: u8, fields: &[u64], tail: &'a [u8]) -> Option<Self> {
        use News::*;
        Some(match (record, fields) {
            (NEWS, &[number, ..]) => {
                let all = [Wanted, Found, Missed, InExecutable, Unusable, UnknownVersion, Unhooked];
                Self::News { news: all.into_iter().find(|&it| it as u64 == number)?, names: tail }
            }
            (RELEASING, &[address, stack, ..]) => Self::Releasing {
                resource: tail,
                address: Address(address),
                stack: stack_in(stack),
            },
            (RELEASED, &[address, failed, ..]) => Self::Released {
                resource: tail,
                address: Address(address),
                has_failed: failed != 0,
            },
            _ => return None,
        })
    }
}
