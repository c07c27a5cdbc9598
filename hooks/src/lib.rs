//! The hooks file, which names the functions that create and destroy a library's resources.
//! Internal to dripline. The preloaded library reads it too, so nothing here may panic.
#![forbid(unsafe_code)]
#![cfg_attr(
    not(test),
    deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

mod file;
mod symbol;
mod value;

pub use file::{Error, MOST_BYTES, parse};
pub use symbol::{Symbol, demangled};
pub use value::{Condition, Place, Type, Value};

/// One kind of resource.
#[derive(Debug, PartialEq)]
pub struct Resource {
    /// What reports call it.
    pub name: String,
    /// At least one that creates, and one that destroys.
    pub functions: Vec<Function>,
}

/// What a function does to a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its handle is read when the call has returned.
    Create,
    /// Its handle is read before the call.
    Destroy,
}

/// One entry of a resource's `create` or `destroy`.
#[derive(Debug, PartialEq)]
pub struct Function {
    /// Its name.
    pub symbol: Symbol,
    /// Which of the two lists it is in.
    pub role: Role,
    /// Where a call has the resource.
    pub handle: Value,
    /// The factors of the resource's size. With none, that is 0.
    pub size: Vec<Value>,
    /// What a call returns that has done its work.
    pub success: Option<Condition>,
}
