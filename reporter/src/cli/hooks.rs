//! Checks the hooks file before the command starts, and gives its processes a copy.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use crate::{input, text};

/// Its text, which is UTF-8 however it was saved.
pub(super) struct HooksFile(String);

impl HooksFile {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = input::read(path)?;
        match ::hooks::parse(&text) {
            Ok(_) => Ok(Self(text)),
            Err(error) => Err(input::error_at(path, error.line, &text::printable(&error.message))),
        }
    }

    /// Every process of the run reads the same, whatever becomes of the user's file.
    pub(super) fn copy_to(&self, folder: &Path) -> Result<PathBuf> {
        let path = folder.join("hooks.toml");
        match fs::write(&path, &self.0) {
            Ok(()) => Ok(path),
            Err(error) => Err(anyhow!("cannot write {}: {}", path.display(), text::cause(&error))),
        }
    }
}
