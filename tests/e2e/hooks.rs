//! Every allocation function is counted once, and behaves as it does alone.

use crate::json::{Process, Site};
use crate::support::{Run, Scratch, built, line, text};

fn assert_c_family(process: &Process) {
    let left = [
        (101, "malloc"),
        (102, "calloc"),
        (103, "realloc_null"),
        (104, "realloc"),
        (105, "reallocarray"),
        (106, "memalign"),
        (128, "aligned_alloc"),
        (108, "valloc"),
        (109, "pvalloc"),
        (0, "empty"),
        (110, "posix_memalign"),
        (111, "survivor"),
    ];
    for (bytes, mark) in left {
        process.assert_left(1, bytes, "family.c", mark);
    }
}

/// Twice eleven blocks and the two that were resized, the one resized to nothing, and the survivor.
const C_ALLOCATIONS: u64 = 2 * (11 + 2) + 1 + 1;

#[test]
fn each_c_function_leaves_its_block_and_failed_calls_leave_none() {
    let report = built("family.c").track_unchanged(&[], &["./test"]);
    assert_c_family(report.process());
    let heap = report.process().heap();
    assert_eq!((heap.allocations, heap.live_blocks, heap.live_bytes), (C_ALLOCATIONS, 12, 1187));
    assert_eq!((heap.allocated_bytes, heap.freed_bytes), (2 * 1078 + 7 + 111, 1078 + 2 + 7));
    assert_eq!((heap.peak_blocks, heap.peak_bytes), (12, 1187));
}

#[test]
fn an_allocator_that_calls_its_own_malloc_counts_once() {
    let scratch = built("family.c");
    for frame in ["-DFRAME=5000", "-DFRAME=8"] {
        scratch.build_library("wrapper.c", "wrapper.so", &["-fno-builtin", frame]);
        scratch.run(&["./test"]).env("LD_PRELOAD", scratch.path("wrapper.so")).succeed();
        assert_eq!(scratch.report().process().heap().allocations, C_ALLOCATIONS);
    }
    assert_c_family(scratch.report().process());
}

#[test]
fn a_call_that_never_returned_hides_no_later_one() {
    let scratch = Scratch::new();
    scratch.build("abandoned.c", "test", &["-rdynamic"]);
    scratch.build_library("abandoned.c", "jumper.so", &["-fno-builtin", "-DLIBRARY"]);
    scratch.run(&["./test"]).env("LD_PRELOAD", scratch.path("jumper.so")).succeed();
    scratch.report().process().assert_left(100, 77, "abandoned.c", "left");
}

#[test]
fn blocks_that_dlsym_makes_before_malloc_is_found_can_be_freed_and_grown() {
    let scratch = built("family.c");
    scratch.build_library("early_dlsym.c", "early.so", &[]);
    // Through a shell, so that the library is not preloaded into dripline itself.
    scratch.run(&["sh", "-c", "LD_PRELOAD=$LD_PRELOAD:./early.so exec ./test"]).succeed();
    let report = scratch.report();
    let process = report.processes.last().unwrap();
    assert_c_family(process);
    process.assert_left(1, 301, "early_dlsym.c", "grown");
}

#[test]
fn calls_before_the_librarys_constructor_and_after_main_are_seen() {
    let scratch = Scratch::new();
    scratch.build_library("lifetime_library.c", "liblifetime.so", &[]);
    scratch.build("lifetime.c", "test", &["-L.", "-llifetime", "-Wl,-rpath,$ORIGIN"]);
    let report = scratch.track(&["./test"]);
    let process = report.process();
    process.assert_left(1, 403, "lifetime.c", "preinit");
    process.assert_left(1, 401, "lifetime_library.c", "constructor");
    assert!(!process.site_of_size(401).functions().contains(&"[truncated]"));
    process.assert_left(1, 402, "lifetime_library.c", "destructor");
    assert_eq!((process.heap().allocations, process.heap().frees), (5, 2));
}

/// `aligned` gives the size that is seen of a block with a wide alignment.
fn assert_operators(process: &Process, aligned: impl Fn(u64) -> u64) {
    let marks = [
        "new",
        "news",
        "new_nothrow",
        "news_nothrow",
        "new_aligned",
        "news_aligned",
        "new_aligned_nothrow",
        "news_aligned_nothrow",
        "handler",
    ];
    for (bytes, mark) in (201..).zip(marks) {
        let at_mark = |site: &&Site| site.frames[0].line == Some(line("operators.cc", mark));
        let site = process
            .sites_under("run")
            .into_iter()
            .find(at_mark)
            .unwrap_or_else(|| panic!("{mark}"));
        assert_eq!(
            (site.blocks, site.bytes),
            (1, if mark.contains("aligned") { aligned(bytes) } else { bytes })
        );
    }
    // The loader gives a library's thread-local storage its memory at the first exception.
    let mut sites = process.sites_under("run");
    sites.retain(|site| !site.functions().contains(&"__tls_get_addr"));
    assert_eq!(sites.len(), marks.len(), "{sites:#?}");
}

#[test]
fn each_form_of_new_counts_once_and_a_new_handlers_calls_are_the_hosts() {
    let report = built("operators.cc").track_unchanged(&["--check-stacks"], &["./test"]);
    assert_operators(report.process(), |bytes| bytes);
    report.assert_stacks_agree();
}

#[test]
fn new_works_in_a_cxx_library_that_a_c_program_loads() {
    for flags in [&[][..], &["-static-libstdc++"], &["-static-libstdc++", "-Wl,--hash-style=sysv"]]
    {
        let scratch = built("loader.c");
        scratch.build_library("operators.cc", "operators.so", flags);
        // Here the blocks are seen in `aligned_alloc`, whose size is a multiple of the alignment.
        assert_operators(scratch.track(&["./test", "./operators.so"]).process(), |_| 256);
    }
}

#[test]
fn replaced_operators_serve_their_program_wherever_they_are_defined() {
    let scratch = built("own_new.cc");
    let inlined = ["-DLIBRARY", "-fno-semantic-interposition"];
    scratch.build_library("own_new.cc", "libown.so", &inlined);
    scratch.build("calls_run.c", "linked", &["-L.", "-lown", "-Wl,-rpath,$ORIGIN"]);
    scratch.build("loader.c", "loader", &[]);
    for command in [&["./test"][..], &["./linked"], &["./loader", "./libown.so"]] {
        let report = scratch.track(command);
        report.process().assert_left(10, 136, "own_new.cc", "after_throw");
        let sites = report.process().sites_under("run");
        assert_eq!(
            sites.iter().filter(|site| site.bytes != 1360).map(|site| site.bytes).sum::<u64>()
                / 1016,
            1,
            "the pool's spare"
        );
    }
}

#[test]
fn an_allocator_that_cannot_be_hooked_makes_the_report_incomplete() {
    for (flag, reason) in
        [("-DOWN", "allocator linked into its executable"), ("-DUNSEEN_FREE", "freed at least 2")]
    {
        let scratch = Scratch::new();
        scratch.build("own_malloc.c", "test", &[flag]);
        let reasons = scratch.track(&["./test"]).incomplete_reasons;
        assert!(reasons.len() == 1 && reasons[0].contains(reason), "{reasons:?}");
    }
}

#[test]
fn declared_resources_need_no_linking_and_are_kept_apart_from_the_heap() {
    for flags in [&["-fPIE", "-pie"][..], &["-fno-pie", "-no-pie", "-O0"]] {
        let scratch = Scratch::new();
        scratch.build("pool.c", "test", flags);
        let report = scratch.track_unchanged(&[], &["./test"]);
        let process = report.process();
        assert_eq!(
            Vec::from_iter(process.totals.keys()),
            ["declared heap", "heap", &"n".repeat(255), "slot"]
        );
        let slots = process.totals["slot"];
        assert_eq!((slots.allocations, slots.live_bytes, slots.peak_bytes), (10, 300, 1000));
        assert_eq!(process.heap().live_bytes, 1000);
        process.site_of_size(100).frames[0].assert_at("pool.c", "slot");
    }
}

#[test]
fn the_library_alone_leaves_a_program_as_it_is() {
    let scratch = built("operators.cc");
    let library = text(&scratch.dripline(&["lib"]).succeed().stdout);
    let output = scratch.command(&["./test"]).env("LD_PRELOAD", library.trim()).succeed();
    assert_eq!((output.stdout, output.stderr), (vec![], vec![]));
}
