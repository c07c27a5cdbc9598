//! What the host asks of the kernel and of libc has the answer that it has alone.

use crate::support::built;

#[test]
fn the_host_has_no_thread_and_no_child_of_driplines() {
    let report = built("solitary.c").track_unchanged(&[], &["./test"]);
    assert!(report.complete, "{:?}", report.incomplete_reasons);
    let [parent, child] = &report.processes[..] else { panic!("{report:#?}") };
    parent.assert_left(1, 851, "solitary.c", "before");
    parent.assert_left(1, 852, "solitary.c", "after");
    assert_eq!((parent.heap().frees, child.heap().frees), (20_000, 10_000));
}

#[test]
fn the_rarer_calls_count_once_and_errno_survives_a_threads_first() {
    let report = built("corners.c").track_unchanged(&[], &["./test"]);
    let process = report.process();
    for (bytes, mark) in [(0, "empty"), (861, "shrunk"), (862, "usable")] {
        process.assert_left(1, bytes, "corners.c", mark);
    }
    // The descent, four ways to free, and the block that shrank. glibc makes the thread a table.
    let freed = 1000 + 4 + 1;
    assert_eq!((process.heap().allocations, process.heap().frees), (freed + 3 + 1, freed));
}
