//! The symbols of a hooks file, and which of them the whole run has hooked.

use indexmap::{IndexMap, IndexSet};
use wire::hook::News;

use super::modules::Modules;
use crate::capture::{Capture, Hooks};

/// More than any hooks file has. A damaged ring can tell of any number.
const MOST_SYMBOLS: usize = 10_000;
const MOST_MATCHES: usize = 3;

#[derive(Clone, Copy, Default)]
struct Fate {
    is_found: bool,
    is_missed: bool,
    is_in_executable: bool,
}

#[derive(Default)]
pub(super) struct Declared {
    /// By resource and symbol.
    symbols: IndexMap<(String, String), Fate>,
    resources: IndexSet<String>,
    problems: IndexSet<String>,
}

impl Declared {
    pub(super) fn take(&mut self, news: News, first: String, second: String) {
        if self.symbols.len().max(self.problems.len()) >= MOST_SYMBOLS {
            return;
        }
        if news == News::Unusable {
            self.problems.insert(format!("the hooks file {first} was not used: {second}"));
            return;
        }
        self.resources.insert(first.clone());
        let fate = self.symbols.entry((first, second)).or_default();
        fate.is_found |= news == News::Found;
        fate.is_missed |= news == News::Missed;
        fate.is_in_executable |= news == News::InExecutable;
    }

    pub(super) fn has(&self, resource: &str) -> bool {
        self.resources.contains(resource)
    }

    /// Adds the reasons. A resource that lacks a hook gets no verdict, since it may well be gone.
    pub(super) fn judge(&self, capture: &mut Capture, modules: &Modules) {
        capture.incomplete_reasons.extend(self.problems.iter().cloned());
        let mut exported = None;
        for ((resource, symbol), fate) in &self.symbols {
            let why = match fate {
                Fate { is_in_executable: true, .. } => "is defined in an executable, where calls to it cannot be hooked; move it to a shared library, or call dripline_track".into(),
                Fate { is_missed: true, .. } => "could not be hooked in all its calls: dripline hooks it itself, its library's tables could not be changed in time, or a stack had no room".into(),
                Fate { is_found: true, .. } => continue,
                _ if capture.is_checkpoint => "is defined by no library so far".into(),
                _ => match near(symbol, exported.get_or_insert_with(|| modules.functions())) {
                    near if near.contains(symbol) => "is no plain function: its library chooses its code as it loads, so it cannot be hooked; name one that calls it".into(),
                    near if near.is_empty() => "is defined by no library of the whole run; `nm -DC LIBRARY` lists the names that one has".into(),
                    near => format!("is defined by no library of the whole run; did you mean `{}`?", near.join("`, `")),
                },
            };
            capture.incomplete_reasons.push(format!("`{symbol}`, declared for {resource}, {why}"));
            for process in &mut capture.processes {
                process.incidents.retain(|it| {
                    !it.what.is_of_release() || it.resource.as_ref() != Some(resource)
                });
            }
            let all = capture.processes.iter_mut().flat_map(|process| &mut process.resources);
            all.filter(|it| it.name == *resource && it.hooks == Some(Hooks::Declared))
                .for_each(|it| it.hooks = None);
        }
    }
}

/// The names among `exported` that are most like `wanted`, in the form that it has.
fn near(wanted: &str, exported: &IndexSet<String>) -> Vec<String> {
    let name = wanted.split('(').next().unwrap_or(wanted).trim();
    let last = |name: &'_ str| name.rsplit("::").next().unwrap_or_default().to_lowercase();
    let (own_last, is_mangled) = (last(name), name.starts_with("_Z"));
    let most = (own_last.len() / 3).clamp(1, 4);
    let score = |symbol: &String| {
        let plain = hooks::demangled(symbol, false).filter(|_| !is_mangled);
        let (other, other_last) =
            (plain.as_ref().unwrap_or(symbol), last(plain.as_ref().unwrap_or(symbol)));
        if other_last.len().abs_diff(own_last.len()) > most {
            return None;
        }
        let distance =
            Some(strsim::osa_distance(&own_last, &other_last)).filter(|&it| it <= most)?;
        let shown = hooks::demangled(symbol, wanted.contains('(')).filter(|_| !is_mangled);
        Some((distance, strsim::osa_distance(name, other), shown.unwrap_or_else(|| symbol.clone())))
    };
    let mut found = Vec::from_iter(exported.iter().filter_map(score));
    found.sort_unstable();
    found.dedup();
    found.into_iter().take(MOST_MATCHES).map(|(.., name)| name).collect()
}
