//! Random pointer graphs: dripline and Memcheck each give every block the kind that it has by
//! construction. `GRAPH_SEEDS=100..600` tries other seeds.

mod model;
mod plan;

use std::collections::BTreeSet;
use std::ops::Range;
use std::{env, fs};

use crate::json::Site;
use crate::memcheck::{self, KINDS};
use crate::support::{Run, Scratch, built, needed, text};
use model::Model;
use plan::{LARGE, Link, Place, Plan};

/// Writes a plan for each seed, in a file of that name.
fn plans(scratch: &Scratch, usual: Range<u64>) -> Vec<(String, Plan)> {
    let seeds = env::var("GRAPH_SEEDS").map_or(usual, |seeds| {
        let (first, end) = seeds.split_once("..").expect("GRAPH_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    Vec::from_iter(seeds.map(|seed| {
        let (name, plan) = (format!("seed-{seed}"), Plan::new(seed));
        fs::write(scratch.path(&name), plan.to_string()).unwrap();
        (name, plan)
    }))
}

/// The number of the block that a stack with this function has made.
fn id_in(function: &str) -> Option<usize> {
    let (argument, _) = function.split_once("block<")?.1.split_once('>')?;
    argument.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().ok()
}

fn id_of(site: &Site) -> Option<usize> {
    site.functions().into_iter().find_map(id_in)
}

/// Each block whose kind in `found` is not the model's, with a line that says so.
fn wrong_kinds<'a>(
    name: &str,
    plan: &Plan,
    found: impl Iterator<Item = (usize, &'a str)>,
) -> Vec<(usize, String)> {
    let (model, mut answer) = (Model::new(plan), vec![String::new(); plan.blocks.len()]);
    found.for_each(|(id, kind)| answer[id] += kind);
    let wrong = (0..answer.len()).filter(|&id| answer[id] != model.kind(id, &answer));
    Vec::from_iter(wrong.map(|id| {
        let (block, kind) = (&plan.blocks[id], model.kind(id, &answer));
        (id, format!("{name}: block {id} is {kind}, not {:?}: {block:?}", answer[id]))
    }))
}

/// Asserts that each site's size, root and holder are true to the plan.
fn assert_explained(name: &str, plan: &Plan, sites: &[Site]) {
    let model = Model::new(plan);
    for site in sites {
        let Some(id) = id_of(site) else {
            assert!(site.kind == "reachable" || site.resource != "heap", "{name}: {site:#?}");
            continue;
        };
        assert_eq!((site.blocks, site.bytes), (1, plan.blocks[id].size as u64), "{name}");
        if site.kind == "reachable" {
            let root = site.chain["root"].as_str().unwrap();
            assert!(model.held_by(root).contains(&id), "{name}: no {root} holds block {id}");
        } else if site.kind == "indirect" {
            let [link] = &site.held_by[..] else { panic!("{name}: {site:#?}") };
            let holder = sites.iter().find(|site| site.id == link.id).unwrap();
            assert_eq!(holder.kind, "definite", "{name}: the holder of block {id}");
            assert!(model.leads(id_of(holder).unwrap(), id), "{name}: the holder of block {id}");
        }
    }
}

/// Whether a word may point into its block by chance. An `int` that is stored over a pointer leaves
/// the upper half, and so points just past a multiple of 4 GiB, where a thread's arena may start.
fn may_be_hit(site: &Site) -> bool {
    let address = u64::from_str_radix(&site.samples[0].address[2..], 16).unwrap();
    matches!(&*site.kind, "possible" | "reachable")
        && (site.bytes >= LARGE as u64 || (address as u32) < 1 << 16)
}

/// Runs `dripline SUBCOMMAND` on each plan, with an allocator or none preloaded.
fn compare(scratch: &Scratch, subcommand: &str, preload: &str, seeds: Range<u64>) {
    // Only `check` clears leftovers out of new blocks.
    let heap = if subcommand == "check" { "littered" } else { "clean" };
    let mut wrong = Vec::new();
    for (name, plan) in plans(scratch, seeds) {
        let words = [subcommand, "-q", "--report", "json=report.json", "--", "./test", heap, &name];
        let attempt = || {
            let output = scratch.dripline(&words).env("LD_PRELOAD", preload).finish();
            let report = scratch.report();
            let sites = &report.process().sites;
            let is_failure =
                subcommand == "check" && sites.iter().any(|site| site.kind == "definite");
            let status = if is_failure { 23 } else { 0 };
            assert_eq!(output.status.code(), Some(status), "{name}: {}", text(&output.stderr));

            let found = sites.iter().filter_map(|site| Some((id_of(site)?, site.kind.as_str())));
            let lines = wrong_kinds(&name, &plan, found);
            if lines.is_empty() {
                assert_explained(&name, &plan, sites);
            }
            let site = |id| sites.iter().find(|site| id_of(site) == Some(id));
            let may_be_chance = lines.iter().any(|it| site(it.0).is_some_and(may_be_hit));
            let explained = |(id, line)| {
                format!("{line} {:?}", site(id).map(|it| (&it.samples[0].address, &it.chain)))
            };
            (Vec::from_iter(lines.into_iter().map(explained)), may_be_chance)
        };
        // At other addresses, the same chance does not come again.
        let (lines, may_be_chance) = attempt();
        wrong.extend(if may_be_chance { attempt().0 } else { lines });
    }
    assert!(wrong.is_empty(), "{subcommand} {preload}\n{}", wrong.join("\n"));
}

#[test]
fn check_gives_each_block_its_kind_whatever_earlier_owners_left_in_it() {
    compare(&built("graph.cc"), "check", "", 0..24);
}

#[test]
fn run_gives_each_block_its_kind() {
    compare(&built("graph.cc"), "run", "", 24..36);
}

#[test]
fn the_kinds_are_the_same_with_other_allocators() {
    let scratch = built("graph.cc");
    for file in ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"] {
        compare(&scratch, "check", &needed(&format!("usr/lib/x86_64-linux-gnu/{file}")), 0..3);
    }
}

#[test]
fn memcheck_gives_each_block_the_same_kind() {
    let scratch = built("graph.cc");
    let mut plans = plans(&scratch, 0..24);
    // Memcheck takes long to start, so each plan gets a child of one process.
    let mut command = memcheck::command(&scratch);
    command.args(["./test", "littered"]).args(plans.iter().map(|(name, _)| name));
    // It reads no memory that is read-only, and would call lost what only such a mapping holds.
    command.env("STAY_WRITABLE", "1");
    let pids = text(&command.succeed().stdout);
    assert_eq!(pids.lines().count(), plans.len());

    let (mut wrong, mut seen) = (Vec::new(), BTreeSet::new());
    for ((name, plan), pid) in plans.iter_mut().zip(pids.lines()) {
        let records = memcheck::Log::read(&scratch, pid).records;
        let found = records.iter().filter_map(|record| {
            Some((record.stack.iter().find_map(|frame| id_in(frame))?, record.kind))
        });
        for (id, kind) in found.clone() {
            seen.insert(kind);
            // Among its low addresses, some word may point into a large block by chance.
            if kind == "possible" && plan.blocks[id].size >= LARGE {
                plan.links.push(Link {
                    place: Place::Global,
                    owner: 0,
                    slot: 0,
                    target: id,
                    offset: 1,
                });
            }
        }
        wrong.extend(wrong_kinds(name, plan, found).into_iter().map(|it| it.1));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(seen, BTreeSet::from(KINDS));
}
