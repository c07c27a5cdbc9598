//! All the names that LeakSanitizer or Valgrind may have for a frame.

use std::fs;

use hashbrown::HashMap;

use super::pattern::Field;
use super::{cxx, glibc};
use crate::analyse::{Frame, Label};
use crate::symbols;

/// What glibc and the sanitizers put before the name of a public function.
const ALIAS_PREFIXES: [&str; 5] = ["__", "__GI_", "__GI___", "__libc_", "__interceptor_"];

#[derive(Default)]
pub(super) struct Speller {
    /// The paths that each module goes by.
    paths: HashMap<String, Vec<String>>,
}

impl Speller {
    pub(super) fn names(&mut self, frame: &Frame) -> Vec<(Field, String)> {
        let mut names = Vec::new();
        let mut add = |fields: &[Field], name: &str| {
            names.extend(fields.iter().map(|&field| (field, name.to_owned())));
        };
        match frame.label {
            Label::Function(name) if frame.is_managed() => {
                add(&[Field::Sanitizer, Field::Function], name)
            }
            Label::Function(name) => function_names(frame, name, &mut add),
            _ => add(&[Field::Function], "???"),
        }
        if let Some(file) = frame.file {
            add(&[Field::Sanitizer], file);
            for file in [file, crate::text::file_name(file)] {
                add(&[Field::Source], file);
                frame.line.inspect(|line| add(&[Field::Source], &format!("{file}:{line}")));
            }
        }
        match frame.code {
            Some((module, _)) => {
                let known = self.paths.entry_ref(&module.path);
                for path in known.or_insert_with(|| paths(&module.path)) {
                    add(&[Field::Sanitizer, Field::Object], path);
                }
            }
            None => add(&[Field::Object], "???"),
        }
        names
    }
}

fn function_names(frame: &Frame, name: &str, add: &mut impl FnMut(&[Field], &str)) {
    let symbol = frame.symbol.unwrap_or(name);
    let original = symbols::original(symbol);
    let is_cxx = symbol.starts_with("_Z");
    add(&[Field::Sanitizer], name);
    add(&[Field::Function], symbol);
    if original != symbol {
        add(&[Field::Function], original);
    }
    if !is_cxx && symbol != name {
        add(&[Field::Function], name);
        add(&[Field::Sanitizer], symbol);
    }
    if is_cxx && frame.file.is_some() && cxx::is_local(symbol) {
        add(&[Field::Sanitizer], &cxx::base(name));
    }
    // A sanitizer's report has a template's return type, and people copy from that.
    if is_cxx && name.contains('<') {
        let parsed = cpp_demangle::Symbol::new(original).ok();
        parsed
            .and_then(|parsed| parsed.demangle().ok())
            .inspect(|full| add(&[Field::Sanitizer], full));
    }
    if frame.is_inlined {
        add(&[Field::Function], "UnknownInlinedFun");
        add(&[Field::Inlined], &cxx::base(name));
    }
    if glibc::has(frame) {
        add(&[Field::Glibc], glibc::stem(name));
        add(&[Field::Glibc], glibc::stem(symbol));
        ALIAS_PREFIXES
            .iter()
            .for_each(|prefix| add(&[Field::Sanitizer], &format!("{prefix}{name}")));
    }
}

/// A capture has the path that the loader opened, and Valgrind the file that it leads to.
fn paths(path: &str) -> Vec<String> {
    let mut paths = vec![path.to_owned()];
    paths.extend(path.starts_with("/lib").then(|| format!("/usr{path}")));
    paths.extend(path.strip_prefix("/usr").filter(|rest| rest.starts_with("/lib")).map(Into::into));
    let target = path.starts_with('/').then(|| fs::canonicalize(path).ok()).flatten();
    paths.extend(
        target.map(|target| target.to_string_lossy().into()).filter(|it| !paths.contains(it)),
    );
    paths
}
