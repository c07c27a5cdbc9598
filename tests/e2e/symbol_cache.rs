//! Names are found while the host runs, and kept for later runs as long as their files stay the same.

use std::fs;
use std::path::PathBuf;

use crate::support::{Run, Scratch, text};

/// `./test` with so much debug information that its names are kept.
fn large(flags: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    scratch.build("names.cc", "test", flags);
    fs::write(scratch.path("filler"), vec![0; 1 << 20]).unwrap();
    scratch.shell("objcopy --add-section .debug_filler=filler test").succeed();
    scratch
}

/// Those of `./test`. The loader may have one too.
fn entries(scratch: &Scratch) -> Vec<PathBuf> {
    let all = fs::read_dir(scratch.path("cache/dripline/symbols")).into_iter().flatten();
    let is_its_own = |path: &PathBuf| {
        text(&zstd::decode_all(fs::File::open(path).unwrap()).unwrap()).contains("names.cc")
    };
    all.map(|entry| entry.unwrap().path()).filter(is_its_own).collect()
}

/// Whether the next run has the inlined frame, which only DWARF gives, with its line.
#[track_caller]
fn has_lines(scratch: &Scratch) -> bool {
    let report = scratch.track(&["./test"]);
    let first = &report.process().site_of_size(1001).frames[0];
    if first.inlined {
        first.assert_at("names.cc", "inlined");
    }
    first.inlined
}

/// Makes the DWARF of `./test` useless, and leaves its size and time as they are.
fn spoil_unnoticed(scratch: &Scratch) {
    let path = scratch.path("test");
    let (mut bytes, time) =
        (fs::read(&path).unwrap(), path.metadata().unwrap().modified().unwrap());
    let at = bytes.windows(14).rposition(|window| window == b".debug_abbrev\0").unwrap();
    bytes[at + b".debug_".len()] = b'x';
    fs::write(&path, bytes).unwrap();
    fs::File::open(&path).unwrap().set_modified(time).unwrap();
}

#[test]
fn a_later_run_takes_its_names_from_the_cache_until_the_file_changes() {
    let scratch = large(&[]);
    assert!(has_lines(&scratch) && entries(&scratch).len() == 1);
    spoil_unnoticed(&scratch);
    assert!(has_lines(&scratch));
    scratch.shell("touch test").succeed();
    assert!(!has_lines(&scratch));
}

#[test]
fn a_damaged_entry_is_replaced_and_a_cache_that_cannot_be_written_is_done_without() {
    let scratch = large(&[]);
    assert!(has_lines(&scratch));
    let entry = entries(&scratch).remove(0);
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&whole[..whole.len() - 1], &flipped, b"", b"no entry"] {
        fs::write(&entry, damaged).unwrap();
        assert!(has_lines(&scratch) && fs::read(&entry).unwrap() != damaged);
    }
    fs::remove_dir_all(entry.parent().unwrap()).unwrap();
    fs::write(entry.parent().unwrap(), "a file").unwrap();
    assert!(has_lines(&scratch));
}

#[test]
fn names_from_split_debug_information_are_not_kept_since_its_files_may_come_later() {
    let scratch = large(&["-gsplit-dwarf"]);
    scratch.shell("mkdir away && mv *.dwo away").succeed();
    assert!(!has_lines(&scratch));
    scratch.shell("mv away/*.dwo .").succeed();
    assert!(has_lines(&scratch) && entries(&scratch).is_empty());
}

#[test]
fn names_are_found_before_the_run_ends() {
    let scratch = large(&[]);
    let wait = "until ls cache/dripline/symbols/* >/dev/null 2>&1; do sleep 0.05; done";
    let line = format!("./test && timeout 60 sh -c '{wait}'");
    let report = scratch.track(&["--only", "test", "--checkpoint", "never", "sh", "-c", &line]);
    report.of("test")[0].site_of_size(1001).frames[0].assert_at("names.cc", "inlined");
}
