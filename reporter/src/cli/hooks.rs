//! Checks the hooks file before the command starts, and gives its processes a copy.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use crate::{input, text};

pub(super) struct HooksFile {
    /// UTF-8, however it was saved.
    text: String,
    resources: Vec<String>,
}

impl HooksFile {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = input::read(path)?;
        match ::hooks::parse(&text) {
            Ok(all) => Ok(Self { text, resources: all.into_iter().map(|it| it.name).collect() }),
            Err(error) => Err(input::error_at(path, error.line, &text::printable(&error.message))),
        }
    }

    /// The names of the kinds that it declares.
    pub(super) fn resources(&self) -> &[String] {
        &self.resources
    }

    /// Every process of the run reads the same, whatever becomes of the user's file.
    pub(super) fn copy_to(&self, folder: &Path) -> Result<PathBuf> {
        let path = folder.join("hooks.toml");
        match fs::write(&path, &self.text) {
            Ok(()) => Ok(path),
            Err(error) => Err(anyhow!("cannot write {}: {}", path.display(), text::cause(&error))),
        }
    }
}
