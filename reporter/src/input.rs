//! Reads the text files that people write: suppressions, baselines and the configuration.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use crate::text;

/// A larger file is refused.
const MOST_BYTES: u64 = 64 << 20;

/// The file's text, without a byte order mark. UTF-16 needs one; anything else is taken for UTF-8.
pub(crate) fn read(path: &Path) -> Result<String> {
    let cannot_read = |cause: &str| anyhow!("cannot read {}: {cause}", path.display());
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| cannot_read(&text::cause(&error)))?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, cannot_read("it is larger than 64 MiB"));
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// An error about one line of a file, counted from 1.
pub(crate) fn error_at(path: &Path, line: usize, message: &str) -> anyhow::Error {
    anyhow!("{}:{line}: {message}", path.display())
}

/// The valid spelling that is nearest to `word`.
pub(crate) fn nearest<'a>(word: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = String::from_iter(word.chars().take(100)).to_lowercase();
    valid.into_iter().min_by_key(|valid| strsim::damerau_levenshtein(&word, &valid.to_lowercase()))
}

/// The start of a text, for a message.
pub(crate) fn quoted(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(60)];
    format!("`{start}{}`", if start.len() < text.len() { "…" } else { "" })
}
