//! A list that only grows, and that any thread or signal handler may read or extend without a lock.

use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::private;

pub(crate) struct List<T> {
    newest: AtomicPtr<Node<T>>,
}

struct Node<T> {
    value: T,
    older: AtomicPtr<Node<T>>,
}

/// Follows a link.
fn node<T>(link: &AtomicPtr<Node<T>>) -> Option<&'static Node<T>> {
    // SAFETY: a link is null or points to a node that `push` leaked and then published.
    unsafe { link.load(Acquire).as_ref() }
}

impl<T: Sync + 'static> List<T> {
    pub(crate) const fn new() -> Self {
        Self { newest: AtomicPtr::new(ptr::null_mut()) }
    }

    pub(crate) fn push(&self, value: T) -> Option<&'static T> {
        let new: &'static Node<T> = private::leak(Node { value, older: AtomicPtr::default() })?;
        let _ = self.newest.fetch_update(AcqRel, Acquire, |newest| {
            new.older.store(newest, Relaxed);
            Some(ptr::from_ref(new).cast_mut())
        });
        Some(&new.value)
    }

    /// The values, newest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &'static T> {
        core::iter::successors(node(&self.newest), |current| node(&current.older))
            .map(|node| &node.value)
    }

    /// The value after the one that the last call with `cursor` gave, going round and round.
    pub(crate) fn next_in_turn(&self, cursor: &Cursor<T>) -> Option<&'static T> {
        let current = node(&cursor.0).or_else(|| node(&self.newest))?;
        cursor.0.store(current.older.load(Acquire), Release);
        Some(&current.value)
    }
}

/// A place in a [`List`].
pub(crate) struct Cursor<T>(AtomicPtr<Node<T>>);

impl<T> Cursor<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }
}
