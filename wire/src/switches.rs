//! What a process records: a word of its control block, which every event reads.

/// The state of that word. All zero is plain tracking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Switches(pub u64);

const PAUSED: u64 = 1;
const BLIND: u64 = 1 << 1;
const UNSTARTED: u64 = 1 << 2;
const FREE_STACKS: u64 = 1 << 3;
const HAS_BEEN_BLIND: u64 = 1 << 4;
const NO_HEAP: u64 = 1 << 5;
const SAMPLED: u64 = 1 << 6;
/// The rest of the word counts its changes.
const CHANGE: u64 = 1 << 8;

impl Switches {
    /// Those of a process that records nothing.
    pub const OFF: Self = Self(PAUSED | BLIND | UNSTARTED | NO_HEAP);

    /// Those that a program starts with. `is_scanned` is whether a scan can be expected.
    pub fn first(is_paused: bool, is_scanned: bool, has_free_stacks: bool) -> Self {
        let running = Self(if has_free_stacks { FREE_STACKS } else { 0 });
        let paused = running.pause(is_scanned).filter(|_| is_paused);
        paused.map_or(running, |paused| Self(paused.0 | UNSTARTED))
    }

    /// The same, with neither heap blocks nor mappings recorded.
    pub fn without_heap(self) -> Self {
        Self(self.0 | NO_HEAP)
    }

    /// The same, with only a sample of the heap's blocks recorded.
    pub fn sampled(self) -> Self {
        Self(self.0 | SAMPLED)
    }

    /// Whether that is so.
    #[inline(always)]
    pub fn is_sampled(self) -> bool {
        self.0 & SAMPLED != 0
    }

    /// Whether no call to the allocator needs recording.
    #[inline(always)]
    pub fn ignores_heap(self) -> bool {
        self.is_idle() || !self.has_heap()
    }

    /// Whether heap blocks and mappings are recorded at all.
    #[inline(always)]
    pub fn has_heap(self) -> bool {
        self.0 & NO_HEAP == 0
    }

    /// Whether every new heap block is recorded with its stack.
    #[inline(always)]
    pub fn has_plain_births(self) -> bool {
        self.0 & (PAUSED | NO_HEAP | SAMPLED) == 0
    }

    /// `None` if it is paused already.
    pub fn pause(self, is_scanned: bool) -> Option<Self> {
        let is_blind = !is_scanned || self.has_been_blind() || self.is_sampled();
        let bits = if is_blind { PAUSED | BLIND | HAS_BEEN_BLIND } else { PAUSED };
        (!self.is_paused()).then_some(Self(self.0.wrapping_add(CHANGE) | bits))
    }

    /// `None` if it is not paused.
    pub fn resume(self) -> Option<Self> {
        let resumed = self.0.wrapping_add(CHANGE) & !(PAUSED | BLIND | UNSTARTED);
        self.is_paused().then_some(Self(resumed))
    }

    /// Whether new resources go uncounted.
    #[inline(always)]
    pub fn is_paused(self) -> bool {
        self.0 & PAUSED != 0
    }

    /// Whether new heap blocks are not even recorded, since no scan will need them.
    #[inline(always)]
    pub fn is_blind(self) -> bool {
        self.0 & BLIND != 0
    }

    /// Whether that has ever been so, in this process or in one that it is a copy of.
    pub fn has_been_blind(self) -> bool {
        self.0 & HAS_BEEN_BLIND != 0
    }

    /// Whether it began paused, and has never been resumed.
    pub fn is_unstarted(self) -> bool {
        self.0 & UNSTARTED != 0
    }

    /// Whether no heap block has been recorded yet, so that no release needs to be.
    #[inline(always)]
    pub fn is_idle(self) -> bool {
        self.0 & (BLIND | UNSTARTED) == BLIND | UNSTARTED
    }

    /// Whether a release comes with its stack.
    #[inline(always)]
    pub fn has_free_stacks(self) -> bool {
        self.0 & FREE_STACKS != 0
    }

    /// Whether a release is surely recorded, and with no stack.
    #[inline(always)]
    pub fn has_plain_frees(self) -> bool {
        self.0 & (UNSTARTED | FREE_STACKS | NO_HEAP | SAMPLED) == 0
    }

    /// Two threads may tell of their changes in another order than they made them.
    pub fn is_older_than(self, other: Self) -> bool {
        self.0 / CHANGE < other.0 / CHANGE
    }
}
