//! The history of frees, which is bounded: the latest resources of one kind that have ended.

use std::collections::VecDeque;
use std::hash::Hash;

use hashbrown::HashMap;
use wire::Ticks;
use wire::sign::LARGE_BYTES;

use super::Live;
use crate::capture::Stack;

/// Large ones are kept apart, so that a flood of small ones does not push them out.
const MOST_SMALL: usize = 16_384;
const MOST_LARGE: usize = 1024;
/// How many keep their attributes too.
const MOST_RECENT: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Dead {
    pub(crate) live: Live,
    pub(crate) died: Ticks,
    pub(crate) freer: Option<Stack>,
}

impl Dead {
    /// Events can share a stamp while each birth gets a later time, so it may seem to have died first.
    pub(super) fn in_order(self) -> Self {
        Self { died: self.died.max(self.live.born), ..self }
    }
}

#[derive(Clone, Default)]
pub(super) struct History {
    small: Ring<MOST_SMALL>,
    large: Ring<MOST_LARGE>,
}

#[derive(Clone, Default)]
struct Ring<const N: usize> {
    all: Vec<Dead>,
    count: usize,
}

impl<const N: usize> Ring<N> {
    #[inline(always)]
    fn push(&mut self, dead: Dead) {
        match self.all.get_mut(self.count % N) {
            Some(place) => *place = dead,
            None => self.all.push(dead),
        }
        self.count += 1;
    }
}

impl History {
    #[inline(always)]
    pub(super) fn push(&mut self, dead: Dead) {
        if dead.live.bytes.0 < LARGE_BYTES { self.small.push(dead) } else { self.large.push(dead) }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Dead> {
        self.small.all.iter().chain(&self.large.all).copied()
    }
}

/// A map that forgets its oldest entries.
#[derive(Clone)]
pub(super) struct Recent<K, V> {
    values: HashMap<K, V>,
    order: VecDeque<K>,
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self { values: HashMap::new(), order: VecDeque::new() }
    }
}

impl<K: Copy + Eq + Hash, V> Recent<K, V> {
    pub(super) fn insert(&mut self, key: K, value: V) {
        if self.values.insert(key, value).is_none() {
            self.order.push_back(key);
        }
        if self.order.len() > MOST_RECENT
            && let Some(oldest) = self.order.pop_front()
        {
            self.values.remove(&oldest);
        }
    }

    pub(super) fn get(&self, key: K) -> Option<&V> {
        self.values.get(&key)
    }
}
