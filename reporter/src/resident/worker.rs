//! The thread that takes the samples, and the share of a core that it may have.
//!
//! To read `smaps` is to wait for the host's lock on its mappings, which no round may do.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use wire::Session;

use super::{Claims, Probe, Sample};

/// A budget that is not used is saved for so long, so a run's first seconds get more samples.
const SAVING: Duration = Duration::from_secs(3);
/// Totals are much the same work each time. One that took this many times the usual was held up, as
/// by a virtual machine's host, and to pay for that in full would leave seconds without a sample.
const HELD_UP: u32 = 4;
const LEAST_USUAL: Duration = Duration::from_micros(100);
const STACK: usize = 256 << 10;

/// How much a sample reads. Each has a budget of its own, and together they are 1% of a core.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    Totals,
    Split,
}

impl Depth {
    /// For how much longer than a sample took the next one must wait.
    fn rest(self) -> u32 {
        match self {
            Self::Totals => 500,
            Self::Split => 125,
        }
    }
}

struct Job {
    probe: Probe,
    claims: Option<Claims>,
    /// What it has cost so far.
    cost: Duration,
    answer: Sender<(Probe, io::Result<Sample>)>,
    /// Of a last sample, for which the process waits: the session whose bell is to ring.
    bell: Option<Session<'static>>,
}

#[derive(Default)]
struct Budget {
    /// For each depth, when its samples so far are paid for.
    paid: [Option<Instant>; 2],
    /// A moving average of what totals were charged.
    usual_totals: Duration,
    open_jobs: usize,
}

impl Budget {
    fn charge(&mut self, depth: Depth, mut cost: Duration, now: Instant) {
        if depth == Depth::Totals {
            let usual = self.usual_totals.max(LEAST_USUAL);
            cost = cost.min(usual * HELD_UP);
            self.usual_totals = (usual * 7 + cost) / 8;
        }
        let (paid, saved) =
            (&mut self.paid[depth as usize], now.checked_sub(SAVING).unwrap_or(now));
        *paid = Some(paid.map_or(saved, |paid| paid.max(saved)) + cost * depth.rest());
    }

    fn debt(&self, depth: Depth, now: Instant) -> Duration {
        self.paid[depth as usize].map_or(Duration::ZERO, |paid| paid.saturating_duration_since(now))
    }
}

/// Its thread starts with the first sample, and ends with it.
#[derive(Default)]
pub(crate) struct Worker {
    jobs: Option<Sender<Job>>,
    budget: Arc<Mutex<Budget>>,
}

impl Worker {
    pub(crate) fn is_idle(&self) -> bool {
        self.budget.lock().open_jobs == 0
    }

    /// How long it is until a sample of this depth is within the budget.
    pub(crate) fn debt(&self, depth: Depth, now: Instant) -> Duration {
        self.budget.lock().debt(depth, now)
    }

    /// Has a sample taken, with a split if `claims` gives any, and never waits.
    pub(crate) fn ask(
        &mut self,
        probe: Probe,
        claims: impl FnOnce() -> Option<Claims>,
        bell: Option<Session<'static>>,
    ) -> io::Result<Receiver<(Probe, io::Result<Sample>)>> {
        let jobs = match self.jobs.take() {
            Some(jobs) => jobs,
            None => {
                let ((jobs, queue), budget) = (mpsc::channel(), self.budget.clone());
                thread::Builder::new().stack_size(STACK).spawn(move || work(queue, &budget))?;
                jobs
            }
        };
        let ((answer, receiver), began) = (mpsc::channel(), time_spent());
        let job = Job { probe, claims: claims(), cost: time_spent() - began, answer, bell };
        self.budget.lock().open_jobs += 1;
        self.jobs.insert(jobs).send(job).map_err(|_| io::Error::other("its thread has failed"))?;
        Ok(receiver)
    }
}

/// The processor time of this thread.
fn time_spent() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

fn work(queue: Receiver<Job>, budget: &Mutex<Budget>) {
    let mut spent = Duration::ZERO;
    for Job { mut probe, claims, cost, answer, bell } in queue {
        let depth = if claims.is_some() { Depth::Split } else { Depth::Totals };
        let sample = probe.sample(claims, bell.is_some());
        let before = std::mem::replace(&mut spent, time_spent());
        let mut budget = budget.lock();
        budget.charge(depth, cost + spent.saturating_sub(before), Instant::now());
        budget.open_jobs -= 1;
        drop(budget);
        // The process may have been retired meanwhile.
        let _ = answer.send((probe, sample));
        bell.inspect(|session| session.ring_bell());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_of_totals_that_was_held_up_delays_the_next_by_less_than_half_a_second() {
        let (mut budget, mut now) = (Budget::default(), Instant::now());
        for micros in [9_000, 200, 200, 17_000].into_iter().chain([200; 40]).chain([17_000]) {
            budget.charge(Depth::Totals, Duration::from_micros(micros), now);
            let debt = budget.debt(Depth::Totals, now);
            assert!(debt < Duration::from_millis(500), "{debt:?}");
            now += debt;
        }
    }

    #[test]
    fn samples_that_are_always_due_take_a_hundredth_of_the_time_whatever_each_costs() {
        for cost in [50, 2_000, 400_000].map(Duration::from_micros) {
            let (mut budget, mut spent, start) =
                (Budget::default(), Duration::ZERO, Instant::now());
            for now in (0..1_000_000).map(|round| start + Duration::from_millis(round * 5)) {
                for depth in [Depth::Totals, Depth::Split] {
                    if budget.debt(depth, now).is_zero() {
                        budget.charge(depth, cost, now);
                        spent += cost;
                    }
                }
            }
            // It takes a few samples to learn that totals are always slow.
            let most = 51.0 + 25.0 * cost.as_secs_f64();
            assert!((49.0..most).contains(&spent.as_secs_f64()), "{spent:?} of 5,000 s");
        }
    }
}
