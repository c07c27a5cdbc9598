//! A made-up program: which stack makes which block, and when it is freed, on a virtual clock.

use std::ops::Range;

use fastrand::Rng;

/// Times are shares of the run, from 0 to 1.
#[derive(Clone, Copy)]
pub(super) struct Life {
    /// An index into the script's stacks.
    pub(super) stack: usize,
    pub(super) bytes: u64,
    pub(super) born: f64,
    pub(super) died: f64,
    /// Whether `realloc` made it of the life before it.
    pub(super) is_resized: bool,
}

pub(super) const NEVER: f64 = f64::INFINITY;

/// A leak, as its script was written.
pub(super) struct Leak {
    /// The function that is to blame.
    pub(super) function: String,
    /// For each whole run, while it leaks.
    pub(super) bytes: f64,
    /// By what factor a right answer may differ from that.
    pub(super) slack: f64,
}

/// A call of the allocator, with the sizes that it asks for.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub(super) stack: usize,
    pub(super) size: f64,
    /// By what share of that a size may differ.
    pub(super) spread: f64,
}

pub(super) struct Script {
    rng: Rng,
    pub(super) seconds: f64,
    /// The share of the run that its user calls warm-up.
    pub(super) warm_up: f64,
    /// The names of each stack's functions, innermost first.
    pub(super) stacks: Vec<Vec<String>>,
    pub(super) lives: Vec<Life>,
    pub(super) leaks: Vec<Leak>,
    /// What all of its blocks are allocated through.
    wrapper: Option<&'static str>,
}

impl Script {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        // Nothing tells that the last is a wrapper but how it is used.
        let wrapper = [None, None, Some("xmalloc"), Some("obtain")][rng.usize(..4)];
        let (stacks, lives, leaks) = Default::default();
        let mut script = Self { rng, seconds: 0.0, warm_up: 0.0, stacks, lives, leaks, wrapper };
        script.seconds = script.scale(3.0..3.0 * 86_400.0);
        script
    }

    pub(super) fn between(&mut self, range: Range<f64>) -> f64 {
        range.start + self.rng.f64() * (range.end - range.start)
    }

    /// Each order of magnitude is as likely.
    pub(super) fn scale(&mut self, range: Range<f64>) -> f64 {
        self.between(range.start.ln()..range.end.ln()).exp()
    }

    pub(super) fn count(&mut self, range: Range<usize>) -> usize {
        self.scale(range.start as f64..range.end as f64) as usize
    }

    pub(super) fn chance(&mut self, share: f64) -> bool {
        self.rng.f64() < share
    }

    pub(super) fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    /// The wait for something that happens at random, once in `mean` on average.
    pub(super) fn wait(&mut self, mean: f64) -> f64 {
        -mean * (1.0 - self.rng.f64()).ln()
    }

    /// About `count` moments: those of a timer, or random ones.
    pub(super) fn moments(&mut self, count: usize, during: Range<f64>) -> Vec<f64> {
        let (gap, is_timer) = ((during.end - during.start) / count as f64, self.chance(0.3));
        let mut moment = |index| match is_timer {
            true => during.start + gap * (index as f64 + self.between(0.4..0.6)),
            false => self.between(during.clone()),
        };
        let mut moments = Vec::from_iter((0..count).map(&mut moment));
        moments.sort_by(f64::total_cmp);
        moments
    }

    /// A new function's call.
    pub(super) fn site(&mut self) -> Site {
        let (size, spread) = (self.scale(64.0..65_536.0), self.pick(&[0.0, 0.3, 0.9]));
        let name = format!("work_{}", self.stacks.len());
        let functions = self.wrapper.map(String::from).into_iter().chain([name, "main".into()]);
        self.stacks.push(functions.collect());
        Site { stack: self.stacks.len() - 1, size, spread }
    }

    /// The same call, reached through other callers.
    pub(super) fn other_way(&mut self, site: Site) -> Site {
        let mut stack = self.stacks[site.stack].clone();
        let main = stack.len() - 1;
        let callers =
            [format!("layer_{}", self.rng.usize(..3)), format!("caller_{}", self.stacks.len())];
        stack.splice(main..main, callers.into_iter().skip(self.rng.usize(..2)));
        self.stacks.push(stack);
        Site { stack: self.stacks.len() - 1, ..site }
    }

    /// Another function's call, for blocks like those of `site`.
    pub(super) fn twin(&mut self, site: Site) -> Site {
        Site { stack: self.site().stack, ..site }
    }

    pub(super) fn block(&mut self, site: Site, born: f64, died: f64) {
        let bytes = (site.size * (1.0 + site.spread * self.between(-1.0..1.0))) as u64;
        self.sized(site, bytes, born..died, false);
    }

    pub(super) fn sized(&mut self, site: Site, bytes: u64, life: Range<f64>, is_resized: bool) {
        if life.start < 1.0 {
            let (stack, born, died) = (site.stack, life.start, life.end);
            self.lives.push(Life { stack, bytes, born, died, is_resized });
        }
    }

    pub(super) fn blame(&mut self, site: Site, bytes: f64, slack: f64) {
        let function = self.stacks[site.stack][usize::from(self.wrapper.is_some())].clone();
        self.leaks.push(Leak { function, bytes, slack });
    }

    /// Makes all that happens so far end by `share` of the run. What was still alive then stays so.
    pub(super) fn squeeze(&mut self, share: f64) {
        for life in &mut self.lives {
            life.born *= share;
            life.died = if life.died < 1.0 { life.died * share } else { NEVER };
        }
        self.leaks.iter_mut().for_each(|leak| leak.bytes /= share);
    }

    /// Frees all that is left, in the last `share` of the run.
    pub(super) fn tear_down(&mut self, share: f64) {
        self.squeeze(1.0 - share);
        for life in self.lives.iter_mut().filter(|life| life.died == NEVER) {
            life.died = 1.0 - share * self.rng.f64().max(1e-6);
        }
    }
}
