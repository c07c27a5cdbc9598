//! Finds known leaks in a baseline that was written without the frames of managed code.
//!
//! An older dripline wrote it, or the runtime was one that is not walked. It has such a leak under a
//! native function, for all the lines of Java or Python that lead there together.

use indexmap::IndexMap;

use super::matching::{Comparison, standing_of};
use super::{Amount, Entry, names};
use crate::analyse::Standing;

/// How the names of CPython's own functions start. Python's frames stand in their place.
const INTERPRETER: [&str; 5] = ["_Py", "Py", "cfunction_", "[python", "[libpython"];

/// Gives the new sites of managed code to the entries that nothing has matched.
pub(super) fn accept(comparison: &mut Comparison) {
    let Comparison { baseline, leaks, tolerance, standings, is_matched, .. } = comparison;
    let spare = baseline.entries.iter().enumerate().filter(|&(index, _)| !is_matched[index]);
    let spare = Vec::from_iter(spare);
    let is_interpreters = |entry: &Entry| {
        entry.file.as_ref().is_none_or(|file| file.ends_with(".c") || file.ends_with(".h"))
            && INTERPRETER.iter().any(|start| entry.function.starts_with(start))
    };
    let mut groups = IndexMap::<_, Vec<usize>>::new();
    for (site, lost) in leaks.lost.iter().enumerate() {
        let Some(native) = lost.native.as_ref().filter(|_| standings[site] == Standing::New) else {
            continue;
        };
        let is_lost = leaks.calls[lost.call].kind.is_lost();
        let entries = |is_it: &dyn Fn(&Entry) -> bool| {
            let covering = spare.iter().filter(|(_, entry)| entry.kind.is_lost() || !is_lost);
            let found = Vec::from_iter(covering.filter(|it| is_it(it.1)).map(|it| it.0));
            (!found.is_empty()).then_some(found)
        };
        let named = native.iter().find_map(|name| entries(&|it| names::same(&it.function, name)));
        let found = named.or_else(|| entries(&|it| lost.is_pythons && is_interpreters(it)));
        if let Some(entries) = found {
            groups.entry((entries, lost.process)).or_default().push(site);
        }
    }
    for ((entries, _), sites) in groups {
        let ways = entries.iter().flat_map(|&entry| baseline.entries[entry].ways.values());
        let found: Amount = sites.iter().map(|&site| leaks.lost[site].amount).sum();
        let standing = standing_of(ways.copied().sum(), found, *tolerance);
        sites.into_iter().for_each(|site| standings[site] = standing);
        entries.into_iter().for_each(|entry| is_matched[entry] = true);
    }
}
