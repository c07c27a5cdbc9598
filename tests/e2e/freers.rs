//! `--free-stacks`.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Run, Scratch, built};

/// Each resource and size that was freed, with the function that freed it.
fn freers(scratch: &Scratch, capture: &str) -> BTreeSet<(String, u64, String)> {
    let report = ["report", capture, "--view", "frees", "--format", "json"];
    let report: Value =
        serde_json::from_slice(&scratch.dripline(&report).succeed().stdout).unwrap();
    let mut found = BTreeSet::new();
    for (resource, frees) in report["processes"][0]["frees"].as_object().unwrap() {
        let sites = frees["sites"].as_array().unwrap().iter();
        for freer in sites.filter_map(|site| site["freed_by"].as_array()).flatten() {
            let function = freer["frames"][0]["function"].as_str().unwrap();
            found.insert((resource.clone(), freer["bytes"].as_u64().unwrap(), function.into()));
        }
    }
    found
}

#[test]
fn each_kind_of_release_has_its_stack_on_request_and_a_failed_one_has_none() {
    let scratch = built("freers.c");
    scratch.track(&["--free-stacks", "-o", "with.drip", "./test"]);
    scratch.track(&["-o", "without.drip", "./test"]);
    scratch.bare("env $BARE DRIPLINE_FREE_STACKS=1 ./test").succeed();
    let expected = [
        ("heap", 7001, "resizes"),
        ("heap", 7002, "frees"),
        ("mapping", 4096, "unmaps"),
        ("handle", 7003, "untracks"),
    ];
    let expected = expected.map(|(kind, bytes, function)| (kind.into(), bytes, function.into()));
    assert_eq!(freers(&scratch, "with.drip"), expected.clone().into());
    assert_eq!(freers(&scratch, "spool"), expected.into());
    assert_eq!(freers(&scratch, "without.drip"), [].into());
}
