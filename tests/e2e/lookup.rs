//! `dripline lookup`.

use serde_json::json;

use crate::sites::{line_of, look_up, observe};
use crate::support::{Run, built, line, text};

#[test]
fn an_address_leads_to_the_block_that_holds_it_or_has_held_it_last() {
    let scratch = built("misuse.cc");
    let run = ["run", "--free-stacks", "-o", "run.drip", "--", "./test", "kept"];
    let printed = observe(&scratch, &run, 0).0;
    let blocks = printed.lines().map(|line| u64::from_str_radix(&line[2..], 16).unwrap());
    let [kept, large, reused, successor] = Vec::from_iter(blocks)[..] else { panic!("{printed}") };
    assert_eq!(reused, successor);
    let at = |address: u64| look_up(&scratch, "run.drip", &format!("{address:#x}"));

    for (address, offset, bytes, is_alive) in
        [(kept, 63, 64, true), (large, 17, 4 << 20, false), (reused, 0, 3000, true)]
    {
        let [found] = &at(address + offset)[..] else { panic!("{:#?}", at(address + offset)) };
        let expected =
            [json!(format!("{address:#x}")), json!(offset), json!(bytes), json!(is_alive)];
        assert_eq!(["address", "offset", "bytes", "live"].map(|key| found[key].clone()), expected);
        assert_eq!(line_of(found, "misuse.cc"), Some(line("misuse.cc", "made")));
        let freer = line_of(&json!({"frames": found["freed_frames"]}), "misuse.cc");
        assert_eq!(freer, (!is_alive).then(|| line("misuse.cc", "freed")));
        assert!(found["freed_seconds_ago"].as_f64() <= found["age_seconds"].as_f64());
    }
    assert_eq!(at(kept + 64), [] as [serde_json::Value; 0]);

    let said = text(
        &scratch.dripline(&["lookup", "run.drip", &(large + 17).to_string()]).succeed().stdout,
    );
    assert!(
        said.contains("is 17 bytes into a 4 MiB heap block") && said.contains("freed here"),
        "{said}"
    );
    let refusal = scratch.dripline(&["lookup", "run.drip", "7f3a"]).finish();
    assert!(refusal.status.code() == Some(2) && text(&refusal.stderr).contains("such as 0x"));
}
