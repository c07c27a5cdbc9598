//! The built-in suppressions of managed runtimes' own memory.
//!
//! No program can mend that, so they cover every kind of block, mappings and growth, and a report
//! folds what they cover into one line.

use super::{jvm, nd4j, python};
use crate::analyse::Frame;
use crate::capture::Kind;

pub(super) struct Entry {
    /// As it follows an amount.
    pub(super) name: &'static str,
    pub(super) reason: &'static str,
    /// Takes a stack, innermost frame first.
    pub(super) matches: fn(&[Frame], Kind) -> bool,
    /// Takes a stack and the kind of its resources.
    pub(super) may_grow: fn(&[Frame], &str) -> bool,
}

pub(super) const ENTRIES: &[Entry] = &[
    Entry {
        name: "of the JVM's own",
        reason: "its heap, compilers, classes and threads, and the JDK's caches",
        matches: jvm::is_its_own,
        may_grow: |frames, _| jvm::is_its_own(frames, Kind::Reachable),
    },
    Entry {
        name: "of RocksDB's own",
        reason: "its Java binding never closes a database's default ReadOptions",
        matches: jvm::is_rocksdbs_own,
        may_grow: |_, _| false,
    },
    Entry {
        name: "of ND4J's own",
        reason: "its table of ops, its caches of shapes and constants, and each thread's random numbers",
        matches: nd4j::is_its_own,
        may_grow: |_, _| false,
    },
    Entry {
        name: "of Python's own",
        reason: "its imports, interned strings, arenas and objects",
        matches: python::is_its_own,
        may_grow: python::is_its_growth,
    },
];
