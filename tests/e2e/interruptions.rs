//! A hook may be interrupted at any instruction, or left for good, and later events are still exact.

use crate::json::{Process, Report};
use crate::support::{Run, Scratch, built, text};

/// Runs `stepped.c` alone and tracked. What it counts are instructions, so the counts differ.
fn step(scratch: &Scratch, how: &str, stride: &str) -> (u64, Report) {
    let command = ["./test", how, stride];
    scratch.command(&command).succeed();
    let count = text(&scratch.run(&command).succeed().stdout).trim().parse().unwrap();
    (count, scratch.report())
}

fn blocks_under(process: &Process, function: &str) -> u64 {
    process.sites_under(function).iter().map(|site| site.blocks).sum()
}

#[test]
fn a_signal_handler_can_allocate_at_every_instruction_of_a_hook() {
    let (runs, report) = step(&built("stepped.c"), "allocate", "1");
    let process = report.process();
    assert_eq!((blocks_under(process, "on_step"), process.heap().frees), (runs, runs + 3));
    for site in process.sites_under("on_step") {
        site.frames[0].assert_at("stepped.c", "handler");
        assert!(site.functions().contains(&"work"), "{:?}", site.functions());
    }
    process.assert_left(1, 883, "stepped.c", "after");
}

#[test]
fn a_jump_or_a_threads_exit_from_within_a_hook_spoils_no_other_event() {
    let scratch = built("stepped.c");
    for how in ["jump", "exit"] {
        let (threads, report) = step(&scratch, how, "3");
        let process = report.process();
        process.assert_left(threads, 882, "stepped.c", "before");
        let after = process.sites.iter().filter(|site| site.bytes == site.blocks * 883);
        assert_eq!(after.map(|site| site.blocks).sum::<u64>(), threads, "{how}");
        assert!(blocks_under(process, "pair") < threads, "only an interrupted pair may leave one");
    }
}

#[test]
fn a_thread_can_be_unwound_from_within_a_hook_that_records_nothing() {
    let scratch = built("stepped.c");
    let library = text(&scratch.dripline(&["lib"]).succeed().stdout);
    scratch.command(&["./test", "exit", "3"]).env("LD_PRELOAD", library.trim()).succeed();
}

#[test]
fn a_new_thread_inherits_nothing_that_a_jump_left_half_done() {
    let report = built("successor.c").track_unchanged(&[], &["./test"]);
    report.process().assert_left(100, 931, "successor.c", "left");
}

#[test]
fn blocks_are_exact_after_many_jumps_out_of_a_timers_handler() {
    let report = built("jumps.c").track_unchanged(&[], &["./test", "100", "5"]);
    let process = report.process();
    process.assert_left(500, 891, "jumps.c", "after_jump");
    assert_eq!(process.heap().frees, 500);
    assert!(blocks_under(process, "churn") <= 500, "a jump leaves one handle at most");
}

#[test]
fn no_hook_is_a_cancellation_point_and_a_thread_can_be_cancelled_inside_one() {
    let scratch = built("cancelled.c");
    for (how, most_interrupted) in [("deferred", 0), ("async", 50)] {
        let report = scratch.track_unchanged(&[], &["./test", how, "50"]);
        let process = report.process();
        process.assert_left(50, 912, "cancelled.c", "clean_up");
        assert!(process.sites.iter().all(|site| site.bytes != site.blocks * 911));
        assert!(blocks_under(process, "churn") <= most_interrupted, "{:#?}", process.sites);
    }
}

#[test]
fn exceptions_and_a_cancellation_unwind_through_the_hook_of_new() {
    let report = built("thrown.cc").track_unchanged(&["--check-stacks"], &["./test", "200"]);
    report.assert_stacks_agree();
    let process = report.process();
    process.assert_left(200, 922, "thrown.cc", "leave");
    assert_eq!(blocks_under(process, "Unwound::~Unwound()"), 201);
    assert_eq!(blocks_under(process, "fail()"), 201, "an exception was left");
}
