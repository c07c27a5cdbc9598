//! The resources that hold an address, or have held it last.

use wire::Address;

use super::{ProcessReport, Report};
use crate::capture::{Block, Detail, Life, Micros, Resource, Stack, covers};

pub(crate) struct Lookup<'r, 'a> {
    pub(crate) report: &'r Report<'a>,
    pub(crate) address: Address,
    /// By process, and then the innermost first.
    pub(crate) holders: Vec<(&'r ProcessReport<'a>, Life)>,
}

impl<'r, 'a> Lookup<'r, 'a> {
    pub(crate) fn of(report: &'r Report<'a>, address: Address) -> Self {
        let mut holders = Vec::new();
        for each in &report.processes {
            let resources = each.process.resources.iter();
            let mut lives = Vec::from_iter(resources.flat_map(|resource| lives(resource, address)));
            Life::narrow(&mut lives);
            lives.retain(|life| report.query.filter.takes_resource(&life.resource));
            holders.extend(lives.into_iter().map(|life| (each, life)));
        }
        Self { report, address, holders }
    }
}

fn lives(resource: &Resource, address: Address) -> impl Iterator<Item = Life> {
    let life = move |block: Block,
                     (stack, op, detail): (Stack, Option<u32>, &Option<Box<Detail>>),
                     (died, freer): (Option<Micros>, Option<Stack>)| {
        let Block { address: start, bytes, born, thread, .. } = block;
        covers((&resource.name, detail.as_deref()), (start, bytes), address).then(|| {
            let (resource, detail) = (resource.name.clone(), detail.clone());
            Life { resource, address: start, bytes, born, thread, stack, op, died, freer, detail }
        })
    };
    let alive = resource.live.iter().filter_map(move |block| {
        let origin = &resource.origins[block.origin as usize];
        life(block, (origin.stack, origin.op, &origin.detail), (None, None))
    });
    alive.chain(resource.freed.try_iter().flatten().filter_map(move |(block, fate, died)| {
        life(block, (fate.stack, fate.op, &fate.detail), (Some(died), fate.freer))
    }))
}
