//! Says when a cgroup has come so near its limit that a capture is due, before the kernel kills it.

/// Shares of the limit. Each counts once, until the cgroup has fallen below [`CALM`].
const STEPS: [f64; 3] = [0.8, 0.9, 0.95];
const CALM: f64 = 0.7;

#[derive(Default)]
pub(crate) struct Pressure {
    passed: usize,
}

impl Pressure {
    /// Whether `fullness` is past a step that it had not passed.
    pub(crate) fn has_risen(&mut self, fullness: f64) -> bool {
        let (before, now) = (self.passed, STEPS.partition_point(|&step| step <= fullness));
        self.passed = if fullness < CALM { 0 } else { before.max(now) };
        now > before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_counts_once_until_the_cgroup_has_been_calm() {
        let mut pressure = Pressure::default();
        let levels = [0.5, 0.81, 0.79, 0.85, 0.97, 0.91, 0.99, 0.6, 0.8];
        let expected = [false, true, false, false, true, false, false, false, true];
        assert_eq!(levels.map(|level| pressure.has_risen(level)), expected);
    }
}
