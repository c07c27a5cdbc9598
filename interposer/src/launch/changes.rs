//! The changes that a child's environment needs, and how the child hides them again.
//!
//! Each changed variable comes with a note that says what the host had given. The library in the
//! child puts that back before `main`, so `env -i env` still prints nothing.

use wire::folder::{HOOKS, OUTPUT};
use wire::program::{self, file_name};

use crate::environment::{Environment, value_in};
use crate::scratch;
use crate::settings::{INHERITED, Settings};

pub(super) const PRELOAD: &str = "LD_PRELOAD";
/// A note's name is one of these, then the variable's. The rest of the first is the old entry.
const WAS: &[u8] = b"DRIPLINE_WAS_";
const ADDED: &[u8] = b"DRIPLINE_ADDED_";
/// `LD_PRELOAD`, the folder, and the inherited variables.
const MOST: usize = 2 + INHERITED;

#[derive(Clone, Copy)]
struct Change<'a> {
    name: &'static str,
    old: Option<&'a [u8]>,
    /// For `LD_PRELOAD`, the user's own libraries follow.
    new: &'a [u8],
}

pub(super) struct Changes<'a> {
    given: Environment,
    library: &'a [u8],
    list: [Option<Change<'a>>; MOST],
    has_notes: bool,
}

/// The libraries in a value of `LD_PRELOAD`, each with whether it is dripline's.
fn preloads<'a>(
    value: Option<&'a [u8]>,
    library: &'a [u8],
) -> impl Iterator<Item = (&'a [u8], bool)> {
    program::preloads(value.unwrap_or_default())
        .map(move |path| (path, file_name(path) == file_name(library)))
}

impl<'a> Changes<'a> {
    pub(super) fn none(given: Environment) -> Self {
        Self { given, library: b"", list: [None; MOST], has_notes: false }
    }

    /// For a program that will load the library.
    pub(super) fn with_library(settings: &'a Settings, given: Environment) -> Self {
        let (library, old) = (settings.library.as_bytes(), given.get(PRELOAD));
        // A relative path fails once the host has changed its folder, and an allocator before it
        // would take its calls.
        let has_it = preloads(old, library)
            .next()
            .is_some_and(|(path, is_ours)| is_ours && path.starts_with(b"/"));
        let preload = (!has_it).then_some(Change { name: PRELOAD, old, new: library });
        let output = settings.output.as_ref().map(|output| Change {
            name: OUTPUT,
            old: given.get(OUTPUT),
            new: output.as_bytes(),
        });
        let inherited = settings.inherited().map(|(name, value)| {
            let (old, new) = (given.get(name), value?);
            // A relative path fails once the host has changed its folder.
            let is_needed = old.is_none_or(|old| name == HOOKS && is_relative_form(old, new));
            is_needed.then_some(Change { name, old, new })
        });
        let output = output.filter(|output| output.old != Some(output.new));
        let mut all = [preload, output].into_iter().chain(inherited);
        let list = core::array::from_fn(|_| all.next().flatten());
        Self { given, library, list, has_notes: true }
    }

    /// For a program that cannot.
    pub(super) fn without_library(settings: &'a Settings, given: Environment) -> Self {
        let (library, old) = (settings.library.as_bytes(), given.get(PRELOAD));
        let mut changes = Self { library, ..Self::none(given) };
        if preloads(old, library).any(|(_, is_ours)| is_ours) {
            changes.list[0] = Some(Change { name: PRELOAD, old, new: b"" });
        }
        changes
    }

    pub(super) fn is_empty(&self) -> bool {
        self.list.iter().all(Option::is_none)
    }

    /// Whether the given `LD_PRELOAD` names the library in a way that may fail.
    pub(super) fn mends_preload(&self) -> bool {
        self.list[0]
            .is_some_and(|change| preloads(change.old, self.library).any(|(_, is_ours)| is_ours))
    }

    /// Gives `out` each new entry in pieces, and then a NUL. That of `LD_PRELOAD` comes first.
    pub(super) fn write(&self, mut out: impl FnMut(&[u8])) {
        for &Change { name, old, new } in self.list.iter().flatten() {
            [name.as_bytes(), b"=", new].into_iter().for_each(&mut out);
            let others = preloads(old.filter(|_| name == PRELOAD), self.library)
                .filter(|(_, is_ours)| !is_ours);
            for (index, (path, _)) in others.enumerate() {
                out(if index == 0 && new.is_empty() { b"" } else { b":" });
                out(path);
            }
            out(b"\0");
            if self.has_notes {
                let kind = if old.is_some() { WAS } else { ADDED };
                [kind, name.as_bytes(), b"=", old.unwrap_or_default(), b"\0"]
                    .into_iter()
                    .for_each(&mut out);
            }
        }
    }

    /// Calls `job` with the address of the changed environment; `None` if nothing changes.
    pub(super) fn applied<T>(&self, job: impl FnOnce(usize) -> T) -> Option<T> {
        if self.is_empty() {
            return None;
        }
        let (pointers, mut bytes) = (self.given.entries().count() + 2 * MOST + 1, 0);
        self.write(|piece| bytes += piece.len());
        scratch::with_words(pointers + bytes.div_ceil(size_of::<usize>()), |words| {
            let (array, text) = words.split_at_mut_checked(pointers)?;
            let text = scratch::bytes_of(text).get_mut(..bytes)?;
            self.write(scratch::filler(text));

            // An empty `LD_PRELOAD` is left out, and a replaced variable keeps its place.
            let new = text.split(|&byte| byte == 0).filter(|entry| !entry.is_empty());
            let is_kept =
                |entry: &&[u8]| value_in(entry, PRELOAD) != Some(b"") || self.list[0].is_none();
            let replaced =
                |old| new.clone().find(|new| name_of(new) == name_of(old)).unwrap_or(old);
            let is_added =
                |new: &&[u8]| self.given.entries().all(|old| name_of(old) != name_of(new));
            let all = self.given.entries().map(replaced).chain(new.clone().filter(is_added));
            array
                .iter_mut()
                .zip(all.filter(is_kept))
                .for_each(|(place, entry)| *place = entry.as_ptr() as usize);
            Some(job(array.as_ptr() as usize))
        })?
    }
}

fn is_relative_form(path: &[u8], absolute: &[u8]) -> bool {
    !path.is_empty() && absolute.strip_suffix(path).is_some_and(|folder| folder.ends_with(b"/"))
}

fn name_of(entry: &[u8]) -> &[u8] {
    entry.split(|&byte| byte == b'=').next().unwrap_or(entry)
}

/// The entry that the host had given, if `note` holds one.
pub(crate) fn original_in(note: &[u8]) -> Option<&[u8]> {
    note.strip_prefix(WAS)
}

/// Gives this process the environment that its parent meant it to have.
///
/// # Safety
/// No other thread uses the environment.
pub(crate) unsafe fn undo() {
    let is_note = |entry: &[u8]| entry.starts_with(WAS) || entry.starts_with(ADDED);
    let mut found = Environment::current().entries().filter(|entry| is_note(entry));
    let notes: [Option<&'static [u8]>; MOST] = core::array::from_fn(|_| found.next());
    let edit = |entry: &'static [u8]| {
        let is_about = |note: &&[u8], kind| {
            note.strip_prefix(kind).is_some_and(|rest| name_of(rest) == name_of(entry))
        };
        match notes.into_iter().flatten().find(|note| is_about(note, WAS) || is_about(note, ADDED))
        {
            Some(note) => original_in(note),
            None => Some(entry).filter(|entry| !is_note(entry)),
        }
    };
    if notes[0].is_some() {
        // SAFETY: the caller's promise. A replacement is the end of another entry.
        unsafe { Environment::edit_current(edit) };
    }
}
