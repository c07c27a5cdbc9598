//! Checks every index of a capture that was read, so that no view has to.

use super::{Capture, Chain, Kind, Past, Place, Process, Resource, Stack, Stacks, Tie, Trials};

type Checked = Result<(), &'static str>;

fn require(holds: bool, otherwise: &'static str) -> Checked {
    holds.then_some(()).ok_or(otherwise)
}

pub(super) fn validate(capture: &Capture) -> Checked {
    stacks(&capture.stacks)?;
    for process in &capture.processes {
        for each in &process.incidents {
            each.stacks().into_iter().flatten().try_for_each(|it| stack(it, &capture.stacks))?;
            op(each.subject.as_ref().and_then(|life| life.op), process)?;
        }
        for each in process.time.iter().flat_map(|time| &time.spent) {
            stack(each.stack, &capture.stacks).and(op(each.op, process))?;
        }
        for each in &process.resources {
            resource(each, process, &capture.stacks)?;
            each.past.iter().try_for_each(|each| past(each, process, &capture.stacks))?;
        }
    }
    capture.profiling.iter().flat_map(|it| &it.trials).try_for_each(trials)
}

fn trials(Trials { targets, points, experiments, .. }: &Trials) -> Checked {
    experiments.iter().try_for_each(|each| {
        require((each.target as usize) < targets.len(), "an experiment has an unknown target")?;
        require(each.speedup <= 100, "an experiment has a speed-up above 100%")?;
        let mut read = each.readings.iter().map(|it| (it.point as usize, it.visits));
        let is_sound = read.all(|(point, visits)| point < points.len() && visits > 0);
        require(is_sound, "an experiment has an unknown progress point")
    })
}

fn stacks(stacks: &Stacks) -> Checked {
    for (index, &(parent, place)) in stacks.nodes.iter().enumerate() {
        require(parent.0 as usize <= index, "a stack comes before its parent")?;
        require((place as usize) < stacks.places.len(), "a stack has an unknown frame")?;
    }
    for place in &stacks.places {
        let mut callee = None;
        if let Place::Code { module, callee: name, .. } = *place {
            require((module as usize) < stacks.modules.len(), "a frame has an unknown module")?;
            callee = name;
        }
        let mut names = place
            .functions()
            .iter()
            .flat_map(|function| [function.name, function.file, function.symbol])
            .chain([callee])
            .flatten();
        require(
            names.all(|name| (name as usize) < stacks.names.len()),
            "a frame has an unknown name",
        )?;
    }
    Ok(())
}

fn stack(stack: Stack, stacks: &Stacks) -> Checked {
    require(stack.0 as usize <= stacks.nodes.len(), "a site has an unknown stack")
}

fn op(op: Option<u32>, process: &Process) -> Checked {
    require(op.is_none_or(|op| (op as usize) < process.ops.len()), "a site has an unknown op")
}

fn past(past: &Past, process: &Process, stacks: &Stacks) -> Checked {
    let account =
        |index: u32| require((index as usize) < past.accounts.len(), "a sum has an unknown site");
    for each in &past.accounts {
        stack(each.stack, stacks).and(op(each.op, process))?;
    }
    require(past.buckets.len() <= Past::MOST_BUCKETS, "its run has too many stretches")?;
    require(past.buckets.is_sorted_by_key(|bucket| bucket.end), "its times are out of order")?;
    for bucket in &past.buckets {
        let accounts = bucket.flows.accounts().ok_or("its sums over time are broken")?;
        require(accounts <= past.accounts.len() as u64, "a sum has an unknown site")?;
    }
    let marks = past.marks.len();
    let is_marked = marks == process.snapshots.len() + 1 && (past.peak as usize) < marks;
    require(is_marked && past.marks.is_sorted(), "its snapshots do not match its sums")?;
    for gone in &past.gone {
        let is_between = gone.born < gone.died && gone.died as usize <= marks;
        account(gone.account).and(require(is_between, "a sum has an unknown snapshot"))?;
    }
    past.freers.iter().try_for_each(|freer| account(freer.account).and(stack(freer.stack, stacks)))
}

fn resource(resource: &Resource, process: &Process, stacks: &Stacks) -> Checked {
    for origin in &resource.origins {
        let mut used = origin.chain.iter().flat_map(Chain::stacks).chain([origin.stack]);
        used.try_for_each(|each| stack(each, stacks)).and(op(origin.op, process))?;
        if let Tie::Under(head) = origin.tie {
            stack(head, stacks)?;
        }
        let is_held = origin.holder.is_none_or(|holder| {
            let holder = resource.origins.get(holder as usize).map(|holder| holder.kind);
            (origin.kind, holder) == (Kind::Indirect, Some(Kind::Definite))
        });
        require(is_held, "a site has an unknown holder")?;
    }
    resource
        .cleaned
        .iter()
        .try_for_each(|sum| stack(sum.stack, stacks).and(op(sum.op, process)))?;
    for fate in &resource.freed.fates {
        fate.freer.iter().chain([&fate.stack]).try_for_each(|&each| stack(each, stacks))?;
        op(fate.op, process)?;
    }
    require(resource.freed.try_iter().all(|each| each.is_some()), "its list of frees is broken")?;
    let mut count = 0u64;
    for block in resource.live.try_iter() {
        let block = block.ok_or("its list of blocks is broken")?;
        require((block.origin as usize) < resource.origins.len(), "a block has an unknown site")?;
        count = count.checked_add(resource.weight_of(block).0).ok_or("its counts are too large")?;
    }
    require(count == resource.totals.live_blocks, "its blocks do not match its totals")
}
