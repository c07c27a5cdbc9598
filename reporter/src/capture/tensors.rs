//! What a capture knows of tensors, and of other resources that hooks follow.

use serde::{Deserialize, Serialize};
use wire::Bytes;

/// A live tensor's attributes, or those of the tensor that a buffer is for. `None` is not known.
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
}

/// Whose hooks have seen every birth and death of a kind of resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Hooks {
    /// Those of a hooks file.
    Declared,
    /// Those of a tensor library.
    Library,
}

/// A tensor library that is not followed in full.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Library {
    pub(crate) name: String,
    pub(crate) module: String,
    /// If so, its tensors are counted, and only lack attributes and ops.
    pub(crate) is_hooked: bool,
}
