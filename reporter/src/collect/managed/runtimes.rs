//! The runtimes of a process: those that it has told of, and a JVM that it could not learn about.

use wire::Language;

use crate::capture::Runtime;
use crate::collect::events::{Common, State};
use crate::collect::tree::Spot;
use crate::text::file_name;

/// The host meets HotSpot in the code that it generates, and the Zero VM generates none.
pub(in crate::collect) fn runtimes(state: &State, common: &Common) -> Vec<Runtime> {
    let mut runtimes = state.managed.runtimes.clone();
    if runtimes.iter().all(|it| it.language != Language::Java) && has_jvm_heap(state, common) {
        let name = "a JVM that has generated no code, such as Zero".into();
        runtimes.push(Runtime {
            language: Language::Java,
            name,
            is_walked: false,
            is_left_out: false,
        });
    }
    runtimes
}

fn has_jvm_heap(state: &State, Common { modules, tree, .. }: &Common) -> bool {
    let mut loaded = state.layout.loaded().filter_map(|(_, _, id)| id);
    loaded.find(|&id| file_name(&modules.get(id).path()) == "libjvm.so").is_some_and(|libjvm| {
        let mut makers =
            state.ledger.mappings.all().map(|live| tree.spots(tree.split(live.stack).0).next());
        makers.any(|maker| matches!(maker, Some(Spot::Code(id, _)) if id == libjvm))
    })
}
