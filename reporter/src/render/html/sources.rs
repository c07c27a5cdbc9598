//! The lines around a frame's own, from the source files that are at hand.

use std::fs;
use std::path::{Path, PathBuf};

use hashbrown::HashMap;

use super::model::{Source, encode};
use super::shown;
use crate::capture::Module;

/// How many lines stand on each side of a frame's.
const AROUND: u32 = 3;
const LONG_LINE: usize = 200;
const MOST_FILE_BYTES: u64 = 8 << 20;
/// What all lines may take of a page.
const MOST_BYTES: usize = 1_000_000;
/// A capture may come from anybody, and name any file. A page is passed on, so only these are quoted.
const EXTENSIONS: &str = "c cc cpp cxx c++ h hh hpp hxx h++ inc inl ipp tcc cu cuh hip m mm s asm y l \
    rs go zig d swift nim f f77 f90 f95 f03 for adb pas java kt kts scala groovy clj py pyx pxi";

struct File {
    /// Into `quoted`.
    index: u32,
    lines: Vec<String>,
}

#[derive(Default)]
pub(super) struct Sources {
    files: HashMap<PathBuf, Option<File>>,
    pub(super) quoted: Vec<Source>,
    pub(super) bytes: usize,
}

impl Sources {
    /// The index of the source that has `line` now, if the file has it. `module` was built from that.
    pub(super) fn quote(
        &mut self,
        path: PathBuf,
        line: u32,
        module: Option<&Module>,
    ) -> Option<u32> {
        (self.bytes < MOST_BYTES).then_some(())?;
        let file = self.files.entry(path).or_insert_with_key(|path| {
            let lines = read(path)?;
            let stale = module.is_some_and(|module| is_newer(path, module.path.as_ref()));
            self.quoted.push(Source { stale, ..Source::default() });
            self.bytes += encode(&Source::default()).len() + 1;
            Some(File { index: self.quoted.len() as u32 - 1, lines })
        });
        let File { index, lines } = file.as_ref()?;
        lines.get(line.checked_sub(1)? as usize)?;
        let around = (1..).zip(lines).skip((line - 1).saturating_sub(AROUND) as usize);
        for (number, text) in around.take_while(|&(number, _)| number <= line + AROUND) {
            self.quoted[*index as usize].lines.entry(number).or_insert_with(|| {
                let text = shown(&text.trim_end().replace('\t', "    "), LONG_LINE);
                self.bytes += encode(&(number, &text)).len() + 1;
                text
            });
        }
        Some(*index)
    }
}

fn read(path: &Path) -> Option<Vec<String>> {
    let path = path.canonicalize().ok()?;
    let extension = path.extension()?.to_str()?.to_lowercase();
    let is_source = EXTENSIONS.split_whitespace().any(|known| known == extension);
    path.metadata().ok().filter(|it| is_source && it.is_file() && it.len() <= MOST_FILE_BYTES)?;
    let bytes = fs::read(path).ok()?;
    // A BOM says which encoding it is, and is no part of the text.
    Some(encoding_rs::UTF_8.decode(&bytes).0.lines().map(String::from).collect())
}

fn is_newer(source: &Path, binary: &Path) -> bool {
    let time = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    time(source).zip(time(binary)).is_some_and(|(source, binary)| source > binary)
}
