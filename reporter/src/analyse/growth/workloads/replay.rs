//! Plays a script into a ledger, and packs that as the collector would.

use hashbrown::HashMap;
use wire::{Address, Bytes, RingId, Ticks};

use super::script::Script;
use crate::capture::{Capture, Ending, Function, Micros, Module, Place, Process, Stack, Stacks};
use crate::collect::Closing;
use crate::ledger::{Ledger, Live};

/// A tick is a nanosecond.
const TICKS_PER_MILLI: u64 = 1_000_000;

pub(super) fn capture(script: &Script) -> Capture {
    let (stacks, of_script) = stacks(&script.stacks);
    let ticks = |share: f64| Ticks(1 + (share * script.seconds * 1e9) as u64);
    // Each with whether it is a death, and its life's index, which is also its address.
    let mut events = Vec::new();
    for (index, life) in script.lives.iter().enumerate() {
        events.push((ticks(life.born), false, index));
        let is_resized = script.lives.get(index + 1).is_some_and(|next| next.is_resized);
        events.extend((life.died < 1.0 && !is_resized).then(|| (ticks(life.died), true, index)));
    }
    events.sort_unstable();

    let (mut ledger, ring) = (Ledger::new(Ticks(0), TICKS_PER_MILLI), RingId(0));
    let (thread, address) = (ledger.thread(1), |index: usize| Address(16 * (index as u64 + 1)));
    for (now, is_death, index) in events {
        let (life, heap) = (script.lives[index], &mut ledger.heap);
        if is_death {
            heap.death(address(index), now).expect("it was born");
            continue;
        }
        if life.is_resized {
            heap.begin_move(ring, address(index - 1), now).expect("it was born");
        }
        let (bytes, stack) = (Bytes(life.bytes), of_script[life.stack]);
        heap.birth(Live { address: address(index), bytes, born: now, stack, thread });
        heap.end_move(ring, now);
    }

    let time = |at: Ticks| Micros(at.0 / 1000);
    let ending = Ending::Exited { status: 0 };
    let mut process = Process { ended: time(ticks(1.0)), ending, ..Process::default() };
    Closing { end: ticks(1.0), time: &time }.pack_unscanned(ledger, &mut process);
    Capture { processes: vec![process], stacks, ..Capture::default() }
}

/// A place for each function, and the stack of each list of names.
fn stacks(lists: &[Vec<String>]) -> (Stacks, Vec<Stack>) {
    let module = Module { path: "/srv/app".into(), build_id: None, problem: None };
    let mut stacks = Stacks { modules: vec![module], ..Stacks::default() };
    let mut places = HashMap::new();
    let mut stack_of = |names: &Vec<String>| {
        names.iter().rev().fold(Stack::EMPTY, |parent, name| {
            let place = *places.entry(name.clone()).or_insert_with(|| {
                let index = stacks.places.len() as u32;
                let function = Function { name: Some(index), file: None, line: None, symbol: None };
                let (offset, functions) = (index.into(), vec![function]);
                stacks.names.push(name.clone());
                stacks.places.push(Place::Code {
                    module: 0,
                    offset,
                    functions,
                    call: 0,
                    callee: None,
                });
                index
            });
            stacks.nodes.push((parent, place));
            Stack(stacks.nodes.len() as u32)
        })
    };
    let of_lists = lists.iter().map(&mut stack_of).collect();
    (stacks, of_lists)
}
