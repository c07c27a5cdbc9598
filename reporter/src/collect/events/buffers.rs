//! Applies the records of ND4J's buffers, handles and workspaces.

use hashbrown::HashMap;
use wire::buffer::{Buffer, Change, Role};
use wire::{Bytes, Corrupt, Language, RingId, Ticks};

use super::Applier;
use super::misuse::Deed;
use super::resources::Birth;
use crate::capture::{Misuse, Stack};
use crate::collect::tree::Tree;
use crate::ledger::{BUFFER, Buffers, Newborn, WORKSPACE};

/// What Java code wants memory for. Only its frames tell.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Arena,
    Spill,
    Constant,
}

/// By the start of a frame's name. The innermost that fits decides.
const PURPOSES: [(&str, Purpose); 4] = [
    ("org.nd4j.linalg.cpu.nativecpu.workspace.CpuWorkspace.init", Purpose::Arena),
    ("org.nd4j.linalg.api.memory.abstracts.Nd4jWorkspace.init", Purpose::Arena),
    ("org.nd4j.linalg.api.memory.abstracts.Nd4jWorkspace.alloc", Purpose::Spill),
    ("org.nd4j.linalg.cpu.nativecpu.cache.ConstantBuffersCache.", Purpose::Constant),
];

#[derive(Default)]
pub(in crate::collect) struct Purposes(HashMap<Stack, Option<Purpose>>);

impl Purposes {
    fn of(&mut self, stack: Stack, tree: &Tree) -> Option<Purpose> {
        let find = || {
            tree.spots(stack).filter_map(|spot| tree.source_at(spot)).find_map(|source| {
                PURPOSES.iter().find(|(start, _)| source.function.starts_with(start)).map(|it| it.1)
            })
        };
        (tree.owner(stack) == Language::Java).then(|| *self.0.entry(stack).or_insert_with(find))?
    }
}

impl Applier<'_> {
    pub(super) fn buffer(&mut self, ring: RingId, at: Ticks, event: Buffer) -> Result<(), Corrupt> {
        let birth = |address, bytes, stack| Birth { ring, at, address, bytes, stack };
        match event {
            Buffer::Changed { object, change: Change::Closed, stack, .. } => {
                let freer = self.freer(stack)?;
                if let Some(dead) = self.state.ledger.close_buffer(object, (at, freer)) {
                    self.count_freer(BUFFER, dead, freer);
                }
            }
            Buffer::Changed { object, change, state, stack, is_inside, op } => {
                let made = stack
                    .map(|stack| self.library_live(birth(object, Bytes(0), stack), is_inside, op));
                let newborn = made.transpose()?.map(|live| {
                    let purpose = self.common.purposes.of(live.stack, &self.common.tree);
                    Newborn {
                        live,
                        has_library_op: !op.is_empty(),
                        is_constant: purpose == Some(Purpose::Constant),
                    }
                });
                let has_room =
                    self.state.ledger.change_buffer((object, change, state), newborn, at);
                self.state.has_too_many_kinds |= has_room.is_none();
                self.review(BUFFER, object, (ring, at));
            }
            Buffer::Handle { handle, object } => self.state.ledger.add_handle(handle, object),
            Buffer::HandleEnds { handle, stack } => {
                let stack = self.freer(stack)?;
                match self.state.ledger.destroyed_buffer(handle) {
                    Some(life) => {
                        let deed = Deed::on(handle, (ring, at), stack);
                        self.report(Misuse::DoubleFree, Some(BUFFER), deed, life);
                    }
                    None => self.state.ledger.buffers.destroy_handle(handle, (at, stack)),
                }
            }
            Buffer::Touched { handle, closes, stack } => {
                let (ledger, stack) = (&self.state.ledger, self.state.stack(stack)?);
                let of_closed = if closes { Misuse::DoubleClose } else { Misuse::UseAfterClose };
                let destroyed =
                    ledger.destroyed_buffer(handle).map(|life| (Misuse::UseAfterDestroy, life));
                if let Some((what, life)) =
                    destroyed.or_else(|| Some((of_closed, ledger.closed_buffer(handle)?)))
                {
                    self.report(
                        what,
                        Some(BUFFER),
                        Deed::on(handle, (ring, at), Some(stack)),
                        life,
                    );
                }
            }
            Buffer::Workspace { address, bytes, role, stack } => {
                let live = self.live(birth(address, bytes, stack))?;
                let is_spill = match (role, self.common.purposes.of(live.stack, &self.common.tree))
                {
                    (Role::Arena, _) | (Role::Javas, Some(Purpose::Arena)) => false,
                    (Role::Spill, _) | (Role::Javas, Some(Purpose::Spill)) => true,
                    (Role::Javas, _) => return Ok(()),
                };
                let live = live.with_family(if is_spill { Buffers::SPILL } else { 0 });
                self.state.has_too_many_kinds |= self.state.ledger.add_workspace(live).is_none();
                self.review(WORKSPACE, address, (ring, at));
            }
            Buffer::WorkspaceEnds { address, stack } => {
                let freer = Some(self.state.stack(stack)?);
                if let Some(dead) = self.state.ledger.end_workspace(address, (at, freer)) {
                    self.count_freer(WORKSPACE, dead, freer);
                }
            }
        }
        Ok(())
    }
}
