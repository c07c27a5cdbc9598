//! What needs a JVM's help: `--collect-garbage`, and the native methods of `dripline.jar`.
//!
//! A JVM that uses neither has one export pointed at a hook, and nothing in it is ever called.

mod cleaners;
mod diverted;
mod garbage;
mod janitor;
mod jar;
mod jni;
mod jvmti;
mod life;
mod virtual_ops;

pub(crate) use janitor::before_snapshot;
pub(crate) use life::notice_load;

/// Prepares for the `dlopen` of a file of this name. A JVM loads `libjava.so` as it starts, and
/// that calls it back by name.
pub(crate) fn expect(file_name: &[u8]) {
    if file_name == b"libjava.so" {
        jar::open_door();
    }
}
