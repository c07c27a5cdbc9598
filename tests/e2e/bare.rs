//! The library alone writes a spool, which `dripline report` reads.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::json;

use crate::server::{Server, left_by};
use crate::support::{Run, Scratch, built, repository, text};

fn session(scratch: &Scratch) -> PathBuf {
    fs::read_dir(scratch.path("spool")).unwrap().next().unwrap().unwrap().path()
}

#[test]
fn a_spool_gives_what_a_run_does_and_stays_as_it_is_when_read() {
    let scratch = built("forks.c");
    let line = "mkdir -p far; cd far; env -i ../test fork 10";
    let run = scratch.track(&["sh", "-c", line]);
    let output = scratch.bare(&format!("env $BARE sh -c '{line}'")).succeed();
    assert_eq!(text(&output.stderr), "");
    let spool = scratch.read("spool");
    let sites = |report: &crate::json::Report| {
        let of = |process: &&crate::json::Process| {
            (
                process.end.clone(),
                Vec::from_iter(process.sites.iter().map(|site| (site.id.clone(), site.bytes))),
            )
        };
        Vec::from_iter(report.assert_complete().of("test").iter().map(of))
    };
    assert_eq!((sites(&spool).len(), sites(&spool)), (11, sites(&run)));
    assert_eq!(sites(&scratch.read("spool")), sites(&spool));
    let modes = scratch.shell("find spool -printf '%y %m\\n' | sort -u").succeed();
    assert_eq!(text(&modes.stdout), "d 700\nf 600\n");
}

#[test]
fn a_long_spool_stays_out_of_the_hosts_memory_and_is_read_while_it_runs_and_after_a_kill() {
    let scratch = built("served.c");
    let mut server = Server::start(&mut scratch.bare("exec env $BARE ./test"));
    let before = server.ask(0, 1000);
    assert!(server.ask(4_000_000, 200) < before + 8192, "the spool has 92 MiB");
    let report = scratch.read("spool");
    report.assert_reason(&["test (pid", "still running"]);
    assert_eq!(left_by(&report.processes[0]), 1200);

    scratch.shell("cp -r spool copy").succeed();
    scratch.read("copy").assert_reason(&["still running"]);

    server.ask(0, 30);
    server.0.kill().unwrap();
    server.end();
    let report = scratch.read("spool");
    assert_eq!(
        (left_by(report.process()), &report.process().end),
        (1230, &json!({"how": "ended"}))
    );
}

#[test]
fn past_its_limit_the_spool_stops_and_the_host_runs_on() {
    let scratch = built("served.c");
    let line = "export DRIPLINE_SPOOL_LIMIT=1MiB; for i in 1 2; do printf '0 100\\n1000000 20\\n' | env $BARE ./test | wc -l; done; \
                find spool -type f -printf '%b\\n' | awk '{ sum += $1 } END { print sum * 512 <= 1100000 }'";
    assert_eq!(text(&scratch.bare(line).succeed().stdout), "2\n2\n1\n");
    let report = scratch.read("spool");
    let reasons = &report.incomplete_reasons;
    assert!(
        reasons.len() == 2
            && reasons[0].contains("filled the spool")
            && reasons[1].contains("spool was full"),
        "{reasons:?}"
    );
    assert_eq!(left_by(&report.processes[0]), 100);
}

#[test]
fn a_limit_that_is_no_size_is_named_in_the_report() {
    let scratch = built("family.c");
    scratch.bare("env $BARE DRIPLINE_SPOOL_LIMIT=lots ./test").succeed();
    scratch.read("spool").assert_reason(&["\"lots\"", "DRIPLINE_SPOOL_LIMIT", "512MiB"]);
}

#[test]
fn a_folder_that_someone_has_planted_is_not_written_to() {
    let scratch = built("family.c");
    scratch.bare("env $BARE ./test").succeed();
    let session = session(&scratch);
    fs::remove_dir_all(&session).unwrap();
    fs::create_dir(scratch.path("trap")).unwrap();
    symlink(scratch.path("trap"), &session).unwrap();
    scratch.bare("env $BARE ./test").succeed();
    fs::remove_file(&session).unwrap();
    fs::rename(scratch.path("trap"), &session).unwrap();
    fs::set_permissions(&session, fs::Permissions::from_mode(0o777)).unwrap();
    scratch.bare("env $BARE ./test").succeed();
    assert_eq!(fs::read_dir(&session).unwrap().count(), 0);
    scratch.dripline(&["report", "spool"]).fail(2, &["spool", "no spool or capture"]);
}

#[test]
fn a_damaged_or_newer_spool_is_named_with_its_cause() {
    let scratch = built("served.c");
    scratch.bare("echo 100000 1 | env $BARE ./test").succeed();
    scratch.shell("truncate -s 100000 spool/*/*.rings").succeed();
    scratch.read("spool").assert_reason(&["damaged"]);
    scratch.shell("truncate -s 100 spool/*/*.rings").succeed();
    scratch.read("spool").assert_reason(&[".rings could not be read", "damaged"]);
    scratch
        .shell("printf '\\77' | dd of=$(echo spool/*/session) bs=1 seek=8 conv=notrunc")
        .succeed();
    scratch.dripline(&["report", "spool"]).fail(2, &["version 63", "upgrade"]);
    scratch.shell("truncate -s 100 spool/*/session").succeed();
    scratch.dripline(&["report", "spool"]).fail(2, &["cut short"]);
    scratch
        .bare("mv $(echo spool/*) spool/spool-old; rm spool/spool-old/session; env $BARE ./test")
        .succeed();
    scratch.read("spool").assert_reason(&["spool-old", "No such file"]);
}

/// `tests/captures/v1.spool` is of `sh -c './ending 11; ./mappings'`, on another machine.
#[test]
fn a_spool_of_each_released_version_opens_whole() {
    let scratch = Scratch::new();
    scratch
        .command(&["cp", "-r"])
        .arg(repository("tests/captures/v1.spool"))
        .arg("spool")
        .succeed();
    let read = scratch.read("spool");
    scratch.dripline(&["collect", "--once", "spool"]).succeed();
    for report in [read, scratch.read("spool")] {
        let (ending, mappings) =
            (report.assert_complete().of("ending")[0], report.of("mappings")[0]);
        assert_eq!(
            (&ending.end, ending.heap().live_bytes),
            (&json!({"how": "killed", "signal": 11}), 801 + 802)
        );
        let age = |bytes| ending.site_of_size(bytes).samples[0].age_seconds;
        assert!(
            (0.19..0.4).contains(&(age(801) - age(802))),
            "the program slept 0.2 s between them"
        );
        assert_eq!(
            (mappings.totals["mapping"].live_bytes, mappings.heap().live_bytes),
            (143 * 4096 + 1601, 1 << 22)
        );
    }
}
