//! Cuts the run's tree down to the stacks in use, and names their frames.

use std::sync::{Arc, LazyLock};

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexSet;

use super::events::Common;
use super::tree::{ModuleId, Source, Spot, Tree};
use crate::capture::{Capture, Function, Module, Place, Process, Resource, Stack, Stacks};
use crate::symbols::{self, Binary, Search};

type Spots = IndexSet<Spot, DefaultHashBuilder>;

/// All of a capture but its names. It needs the collector no more.
pub(crate) struct Collected {
    capture: Capture,
    spots: Spots,
    binaries: HashMap<ModuleId, Arc<Binary>>,
    /// Those of `spots`, in their order.
    sources: Vec<Source>,
}

/// Each thread that is packing a capture or finding its names has a share.
static MAKING: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

impl Collected {
    /// Whether any is being packed or named, which takes memory for a moment.
    pub(super) fn is_any_in_the_making() -> bool {
        Arc::strong_count(&MAKING) > 1
    }

    /// One is, until the result is dropped.
    pub(super) fn begin_making() -> Arc<()> {
        MAKING.clone()
    }

    /// Gives `capture` a tree of its own, with only the stacks that it uses.
    pub(super) fn new(mut capture: Capture, common: &Common) -> Self {
        capture.processes.iter_mut().for_each(|process| name_ops(process, &common.tree));
        // The new number of each stack that is kept. Only the empty stack keeps 0.
        let mut numbers = vec![Stack::EMPTY; common.tree.len()];
        let (mut spots, mut nodes, mut new) = (Spots::default(), Vec::new(), Vec::new());
        for stack in capture.used_stacks() {
            *stack = common.tree.split(*stack).0;
            let mut outer = *stack;
            while let Some(node) =
                common.tree.node(outer).filter(|_| numbers[outer.0 as usize] == Stack::EMPTY)
            {
                new.push((outer, node));
                outer = node.0;
            }
            while let Some((old, (parent, spot))) = new.pop() {
                nodes.push((numbers[parent.0 as usize], spots.insert_full(spot).0 as u32));
                numbers[old.0 as usize] = Stack(nodes.len() as u32);
            }
            *stack = numbers[stack.0 as usize];
        }
        capture.stacks.nodes = nodes;
        let mut binaries = HashMap::new();
        for &spot in &spots {
            if let Spot::Code(module, _) = spot {
                binaries.entry(module).or_insert_with(|| common.modules.get(module).clone());
            }
        }
        let sources = spots.iter().filter_map(|&spot| common.tree.source_at(spot));
        Self { capture, sources: sources.cloned().collect(), spots, binaries }
    }

    /// Names the frames of each, and makes one capture of them all.
    pub(crate) fn name(all: impl IntoIterator<Item = Self>, search: &Search) -> Capture {
        let _making = Self::begin_making();
        let named = all.into_iter().map(|Self { mut capture, spots, binaries, sources }| {
            let nodes = std::mem::take(&mut capture.stacks.nodes);
            capture.stacks = name_spots(nodes, spots, sources, &binaries, search);
            capture
        });
        let absorb = |mut all: Capture, more| {
            all.absorb(more);
            all
        };
        named.reduce(absorb).unwrap_or_default()
    }
}

fn name_ops(process: &mut Process, tree: &Tree) {
    let mut ops = IndexSet::new();
    let mut op_of = |stack| tree.split(stack).1.map(|op| ops.insert_full(op).0 as u32);
    let subjects = process.incidents.iter_mut().flat_map(|incident| &mut incident.subject);
    subjects.for_each(|life| life.op = op_of(life.stack));
    process.time.iter_mut().flat_map(|it| &mut it.spent).for_each(|it| it.op = op_of(it.stack));
    for Resource { origins, past, cleaned, freed, .. } in &mut process.resources {
        freed.fates.iter_mut().for_each(|fate| fate.op = op_of(fate.stack));
        origins.iter_mut().for_each(|origin| origin.op = op_of(origin.stack));
        cleaned.iter_mut().for_each(|sum| sum.op = op_of(sum.stack));
        let accounts = past.iter_mut().flat_map(|past| &mut past.accounts);
        accounts.for_each(|account| account.op = op_of(account.stack));
    }
    process.ops = ops.into_iter().map(|op| tree.op_name(op).into()).collect();
}

fn name_spots(
    nodes: Vec<(Stack, u32)>,
    spots: Spots,
    sources: Vec<Source>,
    binaries: &HashMap<ModuleId, Arc<Binary>>,
    search: &Search,
) -> Stacks {
    let mut wanted = indexmap::IndexMap::<ModuleId, Vec<u64>>::new();
    for &spot in &spots {
        if let Spot::Code(module, offset) = spot {
            wanted.entry(module).or_default().push(offset);
        }
    }
    let jobs = Vec::from_iter(
        wanted.iter().map(|(module, offsets)| (&*binaries[module], offsets.as_slice())),
    );
    let (mut modules, mut answers) = (Vec::new(), Vec::new());
    for ((binary, _), resolved) in jobs.iter().zip(symbols::resolve_all(&jobs, search)) {
        modules.push(Module {
            path: binary.path(),
            build_id: binary.build_id(),
            problem: resolved.problem,
        });
        answers.push(resolved.addresses.into_iter());
    }

    let (mut names, mut sources) =
        (IndexSet::<String, DefaultHashBuilder>::default(), sources.into_iter());
    let mut intern = |name: Option<&str>| {
        let known = names.get_index_of(name?);
        Some(known.or_else(|| Some(names.insert_full(String::from(name?)).0))? as u32)
    };
    let places = Vec::from_iter(spots.into_iter().map(|spot| match spot {
        Spot::Truncated => Place::Truncated,
        Spot::Unknown | Spot::Op(_) => Place::Unknown,
        Spot::Inside => Place::Inside,
        Spot::Source(_) => {
            let Source { language, function, file, line } =
                sources.next().expect("each source was kept");
            let (name, file) = (intern(Some(&function)), intern(file.as_deref()));
            Place::Source { language, function: Function { name, file, line, symbol: None } }
        }
        Spot::Code(module, offset) => {
            let module = wanted.get_index_of(&module).expect("each module was asked for");
            let symbols::Named { frames, call, callee } =
                answers[module].next().expect("each offset has its answer");
            let function = |frame: &symbols::Frame| Function {
                name: intern(frame.name.as_deref()),
                file: intern(frame.file.as_deref()),
                line: frame.line,
                symbol: intern(frame.symbol.as_deref()),
            };
            Place::Code {
                module: module as u32,
                offset,
                functions: frames.iter().map(function).collect(),
                call,
                callee: intern(callee.as_deref()),
            }
        }
    }));
    Stacks { nodes, places, modules, names: names.into_iter().collect() }
}
