//! A filter made ready for the stacks of one capture, so that a site costs one look.

use super::Filter;
use crate::analyse::{Frame, Label, NO_OP, OWNER, frames};
use crate::capture::{Place, Stack, Stacks};
use crate::text::file_name;

const MODULE: u8 = 1;
const FUNCTION: u8 = 2;

pub(crate) struct Sieve {
    pub(crate) filter: Filter,
    /// For each stack, which of the two it meets. Empty if neither is asked for.
    met: Vec<u8>,
}

impl Sieve {
    pub(crate) fn new(filter: &Filter, stacks: &Stacks) -> Self {
        let bit = |is_set: bool, bit: u8| if is_set { bit } else { 0 };
        let (modules, functions) = (&filter.modules, &filter.functions);
        let given = bit(modules.is_empty(), MODULE) | bit(functions.is_empty(), FUNCTION);
        let meets = |place: &Place| {
            frames::at(place, stacks).fold(0, |met, frame| {
                let path = frame.code.map(|(module, _)| module.path.as_str());
                let paths = path.into_iter().flat_map(|path| [path, file_name(path)]);
                met | bit(modules.take(paths), MODULE) | bit(is_named(filter, &frame), FUNCTION)
            })
        };
        let mut met = Vec::new();
        if given != MODULE | FUNCTION {
            let places = Vec::from_iter(stacks.places.iter().map(meets));
            met.push(given);
            for &(parent, place) in &stacks.nodes {
                met.push(met[parent.0 as usize] | places[place as usize]);
            }
        }
        Self { filter: filter.clone(), met }
    }

    /// By its modules, functions, op and owner.
    pub(crate) fn takes_site(&self, stack: Stack, op: Option<&str>) -> bool {
        self.met.get(stack.0 as usize).is_none_or(|&met| met == MODULE | FUNCTION)
            && self.filter.ops.take([op.unwrap_or(NO_OP)])
            && self.filter.owners.take([OWNER])
    }
}

fn is_named(filter: &Filter, frame: &Frame) -> bool {
    let Label::Function(name) = frame.label else {
        return filter.functions.take([frame.label.to_string().as_str()]);
    };
    filter.functions.take([name].into_iter().chain(frame.symbol))
}
