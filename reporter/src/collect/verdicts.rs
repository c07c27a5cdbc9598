//! Puts a process's ledger in the scan's terms, and the scan's findings in a capture's.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use wire::scan::Parked;
use wire::{Clock, Ticks};

use super::scanning::Scene;
use super::tree::{ModuleId, Spot, Tree};
use crate::capture::{Chain, Kind, Root, Stack, Tie};
use crate::ledger::Live;
use crate::scan::ranges::PAGE;
use crate::scan::{self, Class, Files, Findings, Inventory, Job, Jvm, Role, Source, Traits};
use crate::{room, text};

/// What is kept of a process while it is being read.
pub(super) struct Survey {
    at: Ticks,
    /// Each module and its bias, by its start.
    modules: BTreeMap<u64, (ModuleId, u64)>,
    lsan: [u64; 2],
}

/// By default, those of a process that has no blocks.
#[derive(Default)]
pub(super) struct Verdicts {
    at: Ticks,
    findings: Findings,
    chains: HashMap<Class, Chain>,
    /// Where the functions are that give the next two, until they have been called.
    pub(super) lsan: [u64; 2],
    pub(super) suppressions: String,
    pub(super) is_turned_off: bool,
}

impl Survey {
    /// Fails with a clause about the process.
    pub(super) fn take(
        scene: &Scene,
        files: Arc<Files>,
        threads: Vec<Parked>,
    ) -> Result<(Self, Job), String> {
        let (state, common, facts) = (scene.state, &*scene.common, scene.desk.facts());
        let (mut modules, mut known, mut runtimes) = (Vec::new(), BTreeMap::new(), Vec::new());
        let (mut lsan, mut libjvm) = (facts.lsan, None);
        for (code, bias, id) in state.layout.loaded() {
            let binary = id.map(|id| common.modules.get(id));
            let role =
                binary.map_or(Role::Dripline, |binary| Role::of(text::file_name(&binary.path())));
            runtimes.extend(id.filter(|_| matches!(role, Role::Loader | Role::Allocator)));
            if binary.is_some_and(|binary| text::file_name(&binary.path()) == "libjvm.so") {
                libjvm = id.map(|id| (id, code.start / PAGE * PAGE));
            }
            known.extend(id.map(|id| (code.start, (id, bias))));
            // An executable seldom exports them.
            if let Some(executable) = binary.filter(|_| code.contains(&facts.entry)) {
                for (function, own) in lsan.iter_mut().zip(executable.lsan_functions()) {
                    let own =
                        own.map(|own| own.wrapping_add(bias)).filter(|own| code.contains(own));
                    *function = own.unwrap_or(*function);
                }
            }
            modules.push(scan::Module { code, role });
        }

        let (heap, ledger) = (&state.ledger.heap, &state.ledger);
        let needed = heap.len() as u64 * scan::BYTES_PER_BLOCK;
        if heap.len() >= Inventory::MOST || room::address_space().is_some_and(|left| left < needed)
        {
            return Err(
                "dripline has no room for its blocks; raise the limit on address space".into()
            );
        }
        let mut inventory = Inventory::with_capacity(heap.len());
        let maker_of = |stack| match common.tree.spots(common.tree.split(stack).0).next() {
            Some(Spot::Code(id, _)) => Some(id),
            _ => None,
        };
        for live in heap.all() {
            let maker = maker_of(live.stack);
            let traits = Traits {
                is_inherited: !heap.is_own(live),
                is_ignored: live.is_ignored() || ledger.is_ignored_within(live),
                is_runtimes: maker.is_some_and(|id| runtimes.contains(&id)),
                is_jvms: libjvm.is_some_and(|(id, _)| maker == Some(id)),
            };
            inventory.add(live.address.0, live.bytes.0, live.stack, traits);
        }
        let jvm = libjvm.map(|(id, module)| {
            let stacks = ledger.mappings.all().map(|live| live.stack);
            Jvm { module, mappings: stacks.filter(|&stack| maker_of(stack) == Some(id)).collect() }
        });
        let job = Job {
            jvm,
            files,
            pid: scene.identity.pid,
            is_fork: scene.identity.forked_from.is_some(),
            facts,
            threads,
            inventory,
            modules,
            mappings: ledger.mappings.all().map(|live| (live.span(), live.stack)).collect(),
            regions: ledger.regions(),
        };
        Ok((Self { at: scene.folder.session.clock().now(), modules: known, lsan }, job))
    }

    pub(super) fn conclude(self, mut findings: Findings, tree: &mut Tree) -> Verdicts {
        let mut root = |(source, address): (Source, u64)| match source {
            Source::Global(start) => {
                let module =
                    self.modules.range(start..).next().filter(|(first, _)| **first < start + 4096);
                let spot =
                    module.map(|(_, &(id, bias))| Spot::Code(id, address.wrapping_sub(bias)));
                Root::Global(spot.map_or(Stack::EMPTY, |spot| tree.child(Stack::EMPTY, spot)))
            }
            Source::Register(thread) => Root::Register(thread),
            Source::Stack(thread) => Root::Stack(thread),
            Source::Tls(thread) => Root::Tls(thread),
            Source::Mapping(stack) => Root::Mapping(stack),
            Source::Region => Root::Region,
            Source::Runtime => Root::Runtime,
            Source::Ignored => Root::Ignored,
        };
        let chains =
            findings.chains.drain().map(|(class, scan::Chain { source, through, length })| {
                (class, Chain { root: root(source), through, length })
            });
        let (chains, suppressions) = (chains.collect(), String::new());
        Verdicts {
            at: self.at,
            findings,
            chains,
            lsan: self.lsan,
            suppressions,
            is_turned_off: false,
        }
    }
}

impl Verdicts {
    /// A block that was made after the scan is taken to be in use.
    pub(super) fn class_of(&self, live: Live) -> Class {
        let unjudged =
            Class { is_ignored: self.is_turned_off, ..Class::plain(live.stack, Kind::Reachable) };
        let is_judged = live.born < self.at && !self.is_turned_off;
        let found = is_judged.then(|| self.findings.class_at(live.address)).flatten();
        found.filter(|class| class.stack == live.stack).unwrap_or(unjudged)
    }

    pub(super) fn chain_of(&self, class: Class) -> Option<Chain> {
        let ignored = || Chain { root: Root::Ignored, through: Vec::new(), length: 0 };
        self.chains
            .get(&Class { tie: Tie::Direct, ..class })
            .cloned()
            .or_else(|| class.is_ignored.then(ignored))
    }

    pub(super) fn has_lost(&self) -> bool {
        !self.is_turned_off && self.findings.has_lost()
    }
}
