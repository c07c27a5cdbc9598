//! A library keeps its names when its file goes, and one that bypasses the hooks is named.

use crate::json::Process;
use crate::support::{Run, Scratch, built};

fn plugins(scratch: &Scratch, build_id: &str) {
    scratch.build_library("plugin.c", "a.so", &["-DNAME=first", "-DFRAME=1000", build_id]);
    scratch.build_library("plugin.c", "b.so", &["-DNAME=other", "-DFRAME=2000", build_id]);
}

fn name_of(process: &Process, bytes: u64) -> &str {
    let frame = &process.site_of_size(bytes).frames[0];
    assert!(frame.line.is_some(), "{frame:?}");
    &frame.function
}

#[test]
fn a_library_that_is_deleted_or_replaced_at_once_keeps_its_own_names() {
    let scratch = built("deleted.c");
    for build_id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        for is_bare in [false, true] {
            let track = |arguments: &str| {
                plugins(&scratch, build_id);
                let start =
                    if is_bare { "rm -rf spool; env $BARE" } else { "$0 run -o spool.drip" };
                scratch.bare(&format!("{start} ./test {arguments} && rm -f a.so b.so")).succeed();
                scratch.read(if is_bare { "spool" } else { "spool.drip" })
            };
            assert_eq!(name_of(track("unlink ./a.so").process(), 1000), "first");
            let report = track("replace ./a.so ./b.so");
            assert_eq!(
                (name_of(report.process(), 1000), name_of(report.process(), 2000)),
                ("first", "other")
            );
        }
    }
}

#[test]
fn a_program_that_is_deleted_as_soon_as_it_has_run_keeps_its_names() {
    let report = built("launched.c").track(&[
        "sh",
        "-c",
        "for i in $(seq 20); do cp test $i; ./$i; rm $i; done",
    ]);
    (1..=20).for_each(|name| {
        report.of(&name.to_string())[0].assert_left(1, 1203, "launched.c", "launched")
    });
}

#[test]
fn a_library_that_binds_past_the_hooks_makes_the_report_incomplete() {
    let scratch = built("deleted.c");
    plugins(&scratch, "-Wl,--build-id");
    for (how, cause) in [("deep", "RTLD_DEEPBIND"), ("apart", "dlmopen")] {
        scratch.track(&["./test", how, "./a.so"]).assert_reason(&["/a.so", cause]);
    }
}
