//! What a report is asked to show.

use super::{Cutting, Filter, Order};
use crate::capture::Micros;

/// One way to look at a run. A new one needs an arm in `render/text/mod.rs` and in `strands.rs`,
/// and a field in `render/json/views.rs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub(crate) enum View {
    /// What was lost or still allocated at the end, by site
    Leaks,
    /// The sites whose floor of live bytes keeps rising
    Growth,
    /// What each op made, freed and left alive, by stack, shape and dtype
    Ops,
    /// The run in stretches of time, each with what it left alive
    Windows,
    /// What was still allocated at the end, by age
    Ages,
    /// What was still allocated at the end, by Java, Python or native code and by library
    Owners,
    /// What was alive at the highest point, by site
    Peak,
    /// All that each site allocated
    Allocations,
    /// What of that was freed, and with --free-stacks by whom
    Frees,
    /// Resident memory over time and by part, beside the tracked bytes
    Memory,
    /// What to do next, with the evidence for it
    Advice,
}

impl View {
    /// As `--view` has it.
    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone)]
pub(crate) struct Query {
    /// Each once, in the order of [`View`].
    pub(crate) views: Vec<View>,
    pub(crate) filter: Filter,
    /// How many of its oldest resources each site keeps.
    pub(crate) samples: usize,
    pub(crate) windows: Cutting,
    /// The bounds between ages, rising.
    pub(crate) ages: Vec<Micros>,
    /// How many resources `ages` lists.
    pub(crate) oldest: usize,
    /// Without one, each view has its own.
    pub(crate) order: Option<Order>,
    /// Whether a tensor that outlives its process has not been released.
    pub(crate) judges_tensors: bool,
    /// The first seconds of each process, in which nothing counts as growth.
    pub(crate) warm_up: f64,
}

impl Default for Query {
    fn default() -> Self {
        Self {
            views: vec![View::Leaks],
            filter: Filter::default(),
            samples: 0,
            windows: Cutting::Count(1),
            ages: Vec::new(),
            oldest: 0,
            order: None,
            judges_tensors: false,
            warm_up: 0.0,
        }
    }
}

impl Query {
    pub(crate) fn shows(&self, view: View) -> bool {
        self.views.contains(&view)
    }

    /// That of `allocations` and `frees`.
    pub(crate) fn traffic_order(&self) -> Order {
        self.order.unwrap_or(Order::Count)
    }

    /// Whether it needs the stacks that have nothing alive and have never had a floor.
    pub(crate) fn reads_what_is_gone(&self) -> bool {
        !(self.filter.is_empty() && self.views == [View::Leaks])
    }

    pub(crate) fn with_leaks(mut self) -> Self {
        if !self.shows(View::Leaks) {
            self.views.insert(0, View::Leaks);
        }
        self
    }
}
