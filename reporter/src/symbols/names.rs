//! What is known of one module's addresses, and the reading of more.

use hashbrown::HashMap;

use super::cache::Entry;
use super::files::Files;
use super::{Binary, Named, Reader, Resolved, Search};

#[derive(Default)]
pub(super) struct Names {
    known: HashMap<u64, Named>,
    problem: Option<String>,
    reader: Option<Reader>,
    /// The outer `None` stands until the files have been found.
    entry: Option<Option<Entry>>,
    is_entry_stale: bool,
}

impl Names {
    pub(super) fn has(&self, offset: u64) -> bool {
        self.known.contains_key(&offset)
    }

    /// Leaves the module open only if it was.
    pub(super) fn resolve(
        &mut self,
        binary: &Binary,
        offsets: &[u64],
        search: &Search,
        tick: impl Fn(),
    ) -> Resolved {
        let was_open = self.is_open();
        self.learn(binary, offsets, || Some(Files::of(binary, search)), tick);
        self.save();
        if !was_open {
            self.close();
        }
        let addresses = offsets.iter().map(|offset| self.known[offset].clone()).collect();
        Resolved { addresses, problem: self.problem.clone() }
    }

    /// Finds the names that it lacks, unless it must `open` the files and that declines.
    pub(super) fn learn(
        &mut self,
        binary: &Binary,
        offsets: &[u64],
        open: impl FnOnce() -> Option<Files>,
        tick: impl Fn(),
    ) -> Option<()> {
        let lacks_any = |names: &Self| !offsets.iter().all(|&offset| names.has(offset));
        if !lacks_any(self) {
            return Some(());
        }
        self.reader.take_if(|reader| reader.files().have_changed());
        if self.reader.is_none() {
            let files = open()?;
            if self.entry.is_none() {
                let entry = self.entry.insert(Entry::of(binary, &files));
                self.known.extend(entry.as_ref().and_then(Entry::read).unwrap_or_default());
            } else {
                // The answers would be of two sets of files.
                self.entry.iter_mut().for_each(|it| {
                    _ = it.take_if(|it| Entry::of(binary, &files).as_ref() != Some(it))
                });
            }
            if !lacks_any(self) {
                return Some(());
            }
            self.reader = Some(Reader::of(files));
        }
        let reader = self.reader.as_mut()?;
        for &offset in offsets {
            self.known.entry(offset).or_insert_with(|| reader.named(offset));
            tick();
        }
        self.problem = reader.problem().or(self.problem.take());
        self.is_entry_stale = true;
        Some(())
    }

    /// Puts what is new in the cache.
    pub(super) fn save(&mut self) {
        if std::mem::take(&mut self.is_entry_stale)
            && self.problem.is_none()
            && let (Some(Some(entry)), Some(reader)) = (&self.entry, &self.reader)
            && !reader.files().have_changed()
            && !reader.files().may_be_split()
        {
            entry.write(&self.known);
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.reader.is_some()
    }

    /// Gives the reader away, so that it can be dropped with no lock held.
    pub(super) fn close(&mut self) -> Option<Reader> {
        self.reader.take()
    }
}
