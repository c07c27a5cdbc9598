//! One prefix tree for the stacks of all processes, in terms of modules rather than addresses.

use hashbrown::HashMap;

use crate::capture::Stack;

/// An index into the run's modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ModuleId(pub(super) u32);

/// Where a machine frame stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Spot {
    Truncated,
    Unknown,
    Code(ModuleId, u64),
}

#[derive(Default)]
pub(super) struct Tree {
    /// Stack `n + 1`: its parent and its innermost frame.
    nodes: Vec<(Stack, Spot)>,
    /// The nodes that do not directly follow their parent. Most do: a new stack adds a chain.
    branches: HashMap<(Stack, Spot), Stack>,
}

impl Tree {
    pub(super) fn child(&mut self, parent: Stack, spot: Spot) -> Stack {
        let new = Stack(self.nodes.len() as u32 + 1);
        let child = match self.nodes.get(parent.0 as usize) {
            None => new,
            Some(&next) if next == (parent, spot) => Stack(parent.0 + 1),
            Some(_) => *self.branches.entry((parent, spot)).or_insert(new),
        };
        if child == new {
            self.nodes.push((parent, spot));
        }
        child
    }

    /// How many stacks there are, the empty one included.
    pub(super) fn len(&self) -> usize {
        self.nodes.len() + 1
    }

    /// The parent and the innermost frame of any stack but the empty one.
    pub(super) fn node(&self, stack: Stack) -> Option<(Stack, Spot)> {
        self.nodes.get((stack.0 as usize).checked_sub(1)?).copied()
    }

    /// The frames of `stack`, innermost first.
    pub(super) fn spots(&self, stack: Stack) -> impl Iterator<Item = Spot> {
        std::iter::successors(self.node(stack), |&(parent, _)| self.node(parent))
            .map(|(_, spot)| spot)
    }
}
