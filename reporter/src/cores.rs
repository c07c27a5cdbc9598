//! Spreads work that a report waits for over the machine's cores.

use std::num::NonZero;
use std::thread;

use parking_lot::Mutex;

use crate::room;

/// More would take longer to start than they save.
const MOST_THREADS: usize = 16;

/// What `work` gives for each item, in their order. With one item, it starts no thread.
pub(crate) fn map<I: Sync, R: Send>(items: &[I], work: impl Fn(&I) -> R + Sync) -> Vec<R> {
    let mut results = Vec::from_iter(items.iter().map(|_| None));
    let queue = Mutex::new(items.iter().zip(&mut results));
    let serve = || {
        while let Some((item, result)) = { queue.lock().next() } {
            *result = Some(work(item));
        }
    };
    thread::scope(|scope| {
        let may_spread = items.len() > 1 && room::address_space().is_none();
        let cores =
            if may_spread { thread::available_parallelism().map_or(1, NonZero::get) } else { 1 };
        for _ in 1..cores.min(items.len()).min(MOST_THREADS) {
            // The others do the work of one that cannot start.
            let _ = thread::Builder::new().spawn_scoped(scope, serve);
        }
        serve();
    });
    results.into_iter().flatten().collect()
}

/// The same for many items that take microseconds each.
pub(crate) fn map_many<I: Sync, R: Send>(items: &[I], work: impl Fn(&I) -> R + Sync) -> Vec<R> {
    const AT_A_TIME: usize = 512;
    let groups = Vec::from_iter(items.chunks(AT_A_TIME));
    map(&groups, |group| Vec::from_iter(group.iter().map(&work))).into_iter().flatten().collect()
}
