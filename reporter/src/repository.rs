//! The user's checkout, and where a source file lies in it.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// The most files and folders that are looked at for sources.
const MOST_ENTRIES: usize = 500_000;
const JVM_SOURCES: [&str; 5] = ["java", "kt", "scala", "groovy", "clj"];
/// Where builds keep copies of sources.
const BUILD_FOLDERS: [&str; 3] = ["target", "build", "out"];

/// The sources of JVM languages in a checkout, by their file names.
#[derive(Default)]
pub(crate) struct Sources(HashMap<OsString, Vec<PathBuf>>);

impl Sources {
    /// Follows no links, and enters no hidden folders. In too large a tree it finds nothing.
    pub(crate) fn under(root: &Path) -> Self {
        let (mut sources, mut seen) = (Self::default(), 0);
        let mut folders = VecDeque::from_iter(root.parent().map(|_| PathBuf::new()));
        while let Some(folder) = folders.pop_front() {
            for entry in fs::read_dir(root.join(&folder)).into_iter().flatten().flatten() {
                seen += 1;
                if seen > MOST_ENTRIES {
                    return Self::default();
                }
                let name = entry.file_name();
                let path = folder.join(&name);
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    let is_passed =
                        name.as_encoded_bytes().starts_with(b".") || name == "node_modules";
                    folders.extend((!is_passed).then_some(path));
                } else if path
                    .extension()
                    .is_some_and(|end| JVM_SOURCES.iter().any(|it| end == *it))
                {
                    sources.0.entry(name).or_default().push(path);
                }
            }
        }
        sources
    }

    /// The one whose path ends in `file`, unless there are several. A build's copy does not count.
    pub(crate) fn ending_in(&self, file: &str) -> Option<&Path> {
        let file = Path::new(file);
        let all = self.0.get(file.file_name()?)?.iter().filter(|path| path.ends_with(file));
        let (copies, originals): (Vec<_>, Vec<_>) = all.partition(|path| {
            let mut outside = path.iter().rev().skip(file.iter().count());
            outside.any(|folder| BUILD_FOLDERS.iter().any(|it| folder == *it))
        });
        match (&originals[..], &copies[..]) {
            ([only], _) | ([], [only]) => Some(only),
            _ => None,
        }
    }
}

/// The top of the git checkout that holds `folder`. In a worktree or a submodule, `.git` is a file.
pub(crate) fn top(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// The top of the checkout that holds the working folder, or else that folder.
pub(crate) fn root() -> Option<PathBuf> {
    let folder = std::env::current_dir().ok()?;
    Some(top(&folder).unwrap_or(&folder).into())
}

/// A path from debug information: relative if it lies under `root`, and else absolute. A build
/// that maps its prefix away has made it relative to `root` already.
pub(crate) fn locate(file: &str, root: Option<&Path>) -> PathBuf {
    let Some(root) = root else { return tidy(file.as_ref()) };
    let path = root.join(file);
    // Code scanning does not follow links, but one may also lead out of the checkout.
    let (resolved, written) = (path.canonicalize().ok(), tidy(&path));
    let inside = resolved.iter().chain([&written]).find_map(|path| path.strip_prefix(root).ok());
    inside.unwrap_or(&written).into()
}

/// Without `.` and `..`.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.pop() => {}
            part => tidy.push(part),
        }
    }
    tidy
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_is_relative_only_if_it_lies_in_the_checkout() {
        let cases = [
            ("/srv/shop/build/../src/./a.c", "src/a.c"),
            ("./src/a.c", "src/a.c"),
            ("../other/a.c", "/srv/other/a.c"),
            ("/srv/shop-old/a.c", "/srv/shop-old/a.c"),
        ];
        for (file, expected) in cases {
            assert_eq!(locate(file, Some("/srv/shop".as_ref())), Path::new(expected));
        }
    }
}
