//! What a capture knows of tensors, and of other resources that hooks follow.

use serde::{Deserialize, Serialize};
use wire::Bytes;
use wire::buffer::Ownership;
use wire::device::Sort;

/// A resource's attributes. A buffer also has those of the tensor that it is for. `None` is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Detail {
    pub(crate) shape: Option<Vec<u64>>,
    pub(crate) dtype: Option<String>,
    pub(crate) device: Option<String>,
    pub(crate) is_view: Option<bool>,
    /// Whether it keeps an autograd graph alive.
    pub(crate) has_graph: bool,
    /// If it is a small part of its storage, and others use little more: the sizes of both.
    pub(crate) small_view: Option<[Bytes; 2]>,
    /// Whether it is all of such a storage.
    pub(crate) has_small_views: bool,
    /// Of a tensor whose buffer has never owned memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) borrows: Option<Ownership>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) buffer: Option<Holding>,
    /// Of a device's memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sort: Option<Sort>,
    /// Whether it is what did not fit in its workspace.
    pub(crate) is_spill: bool,
}

/// The state of one of ND4J's buffers.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(default)]
pub(crate) struct Holding {
    /// Its two sides, if it has them.
    pub(crate) primary: Option<Ownership>,
    pub(crate) special: Option<Ownership>,
    /// The size of each.
    pub(crate) length: Bytes,
    pub(crate) device: i32,
    pub(crate) has_tensor: bool,
    pub(crate) is_expanded: bool,
    pub(crate) is_repointed: bool,
    pub(crate) is_moved: bool,
    pub(crate) is_closed: bool,
}

impl Holding {
    pub(crate) fn owns_any(&self) -> bool {
        [self.primary, self.special].contains(&Some(Ownership::Owned))
    }
}

/// Whose hooks have seen every birth and death of a kind of resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Hooks {
    /// Those of a hooks file.
    Declared,
    /// Those of a tensor library.
    Library,
    /// Those of CUDA and HIP.
    Device,
}

/// A tensor library, or a device's, that is not followed in full.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Library {
    pub(crate) name: String,
    pub(crate) module: String,
    /// If so, its tensors are counted, and only lack attributes and ops.
    pub(crate) is_hooked: bool,
}
