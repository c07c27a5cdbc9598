//! Folded stacks and flame graphs, and the choice of a format by a file's name.

use std::collections::BTreeMap;
use std::fs;

use crate::drawn::{ALIVE, FREED, SHOWN, hostile, recorded};
use crate::support::{Run, Scratch, repository, text};

/// What a command prints on both streams.
fn printed(scratch: &Scratch, line: &str) -> (String, String) {
    let output = scratch.dripline(&Vec::from_iter(line.split(' '))).succeed();
    (String::from_utf8(output.stdout).unwrap(), text(&output.stderr))
}

/// The weight of each line of the heap, without the C library's frames around `main`.
pub fn folded(scratch: &Scratch, options: &str) -> BTreeMap<String, u64> {
    let (lines, _) = printed(scratch, &format!("report run.drip --format folded {options}"));
    BTreeMap::from_iter(lines.lines().map(|line| {
        let (path, weight) = line.rsplit_once(' ').unwrap();
        let is_start = |name: &&str| {
            *name == "_start" || name.starts_with("__libc_start") || name.starts_with("libc.so")
        };
        (
            Vec::from_iter(path.split(';').filter(|name| !is_start(name))).join(";"),
            weight.parse().unwrap(),
        )
    }))
}

fn lines<const N: usize>(all: [(&str, u64); N]) -> BTreeMap<String, u64> {
    all.map(|(path, weight)| (path.into(), weight)).into()
}

/// The tooltip and the colour of each frame, and all text.
fn frames(svg: &str) -> (Vec<(String, String)>, String) {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(svg, options).unwrap();
    let named = |name| document.descendants().filter(move |node| node.has_tag_name(name));
    assert_eq!(named("img").count(), 0);
    let frames = named("title").map(|title| {
        let fill = title.next_sibling_element().unwrap().attribute("fill").unwrap();
        (title.text().unwrap().to_owned(), fill.to_owned())
    });
    (frames.collect(), named("text").filter_map(|node| node.text()).collect())
}

fn colour<'f>(frames: &'f [(String, String)], start: &str) -> &'f str {
    &frames
        .iter()
        .find(|(title, _)| title.starts_with(start))
        .unwrap_or_else(|| panic!("{start} in {frames:?}"))
        .1
}

#[test]
fn each_view_folds_to_the_stacks_and_sizes_of_the_program() {
    let scratch = recorded(&["--free-stacks"], &[]);
    let of = |options: &str| folded(&scratch, &format!("--resource heap {options}"));
    let sum = |options: &str| of(options).values().sum::<u64>();
    assert_eq!(
        of("--owner native"),
        lines([("main;load;lose_rows", 3000), ("main;load;lose_table", 5000)])
    );
    assert_eq!(
        of("--owner native --weight count"),
        lines([("main;load;lose_rows", 3), ("main;load;lose_table", 1)])
    );
    // As in a text report, what Java code holds is there although it is reachable.
    assert_eq!(of("--view leaks")["[still reachable];Shop.main;Shop.open;main;script"], 1500);
    let alive = of("--show-reachable");
    assert_eq!(alive["[definitely lost];main;load;lose_rows"], 3000);
    assert_eq!(alive["[still reachable];main;keep_cache"], 20_000);

    assert_eq!(of("--view ops")["[op loading];main;load;lose_table"], 5000);
    assert_eq!(
        of("--view owners")["[python];<module> (model.py);fit (model.py);main;script"],
        2400
    );
    assert_eq!(of("--view ages --ages 1h")["[age under 1 h];main;keep_cache"], 20_000);
    for view in ["ops", "owners", "ages", "windows"] {
        assert_eq!(sum(&format!("--view {view}")), ALIVE, "{view}");
    }
    assert_eq!((of("--view peak")["main;spike"], sum("--view peak")), (100_000, ALIVE + 100_000));
    assert_eq!(of("--view allocations --weight count")["main;churn;scrap"], 200);
    assert_eq!((sum("--view allocations"), sum("--view frees")), (ALIVE + FREED, FREED));
    assert_eq!(of("--view frees")["main;warm_up;[freed by];main;drop"], 700);
    assert_eq!(of("--view leaks,peak")["[leaks];[definitely lost];main;load;lose_rows"], 3000);

    // Handles have no size.
    assert_eq!(folded(&scratch, "--resource file").values().sum::<u64>(), 2);
    // Nothing judges them, so they are not drawn beside what is lost.
    assert_eq!(folded(&scratch, "--weight count"), of("--weight count"));
    let both = folded(&scratch, "--weight count --show-reachable");
    assert_eq!(both["[file];[still allocated];main;open_handles"], 2);
}

#[test]
fn a_flame_graph_stands_alone_and_says_what_it_leaves_out() {
    let scratch = recorded(&[], &["more"]);
    let (svg, said) = printed(&scratch, "report run.drip --format flamegraph --resource heap");
    let (drawn, words) = frames(&svg);
    colour(&drawn, "[definitely lost] (8,077 bytes");
    colour(&drawn, "lose_table (5,000 bytes");
    assert!(
        words.contains("Leaked or still allocated: heap of test")
            && words.contains("filtered by --resource heap"),
        "{words}"
    );
    assert!(said.contains("22,400 bytes in 6 blocks (--top 0"), "{said}");
    assert!(!svg.contains("href=") && !svg.contains("src="));

    let (drawn, _) =
        frames(&printed(&scratch, "report run.drip --format flamegraph --view peak").0);
    let colours = ["main (", "Shop.open (", "fit (model.py) ("].map(|name| colour(&drawn, name));
    assert!(colours[0] != colours[1] && colours[1] != colours[2] && colours[2] != colours[0]);

    let (svg, said) = printed(&scratch, "report run.drip --format flamegraph --view growth");
    let (drawn, words) = frames(&svg);
    assert!(
        drawn.is_empty() && words.contains("nothing to draw") && words.contains("too short"),
        "{words}"
    );
    assert!(said.contains("there is no stack to draw"), "{said}");
    let memory = ["report", "run.drip", "--format", "folded", "--view", "memory"];
    scratch.dripline(&memory).fail(2, &["folded cannot show the view memory", "html"]);
}

#[test]
fn a_diff_has_what_came_in_red_and_what_went_in_blue() {
    let scratch = recorded(&[], &[]);
    let (lines, _) = printed(&scratch, "diff run.drip warm end --format folded");
    for end in [";main;warm_up 700 0", ";main;keep_cache 0 20000"] {
        assert!(lines.lines().any(|line| line.ends_with(end)), "{end} in\n{lines}");
    }
    assert!(!lines.contains("churn"), "{lines}");

    printed(&scratch, "diff run.drip warm end -o change.svg");
    let (drawn, words) = frames(&fs::read_to_string(scratch.path("change.svg")).unwrap());
    let redness = |name| {
        let parts = colour(&drawn, name).trim_matches(|c: char| !c.is_ascii_digit()).split(',');
        let parts = Vec::from_iter(parts.map(|part| part.parse::<i32>().unwrap()));
        parts[0] - parts[2]
    };
    assert!(redness("keep_cache (20,000 bytes") > 0 && redness("warm_up (700 bytes") < 0);
    assert!(words.contains("Changed from warm to end"), "{words}");
    let compare = ["compare", "run.drip", "run.drip", "--format", "flamegraph"];
    scratch.dripline(&compare).fail(2, &["text or json"]);
}

#[test]
fn hostile_text_is_one_name_and_stays_text() {
    let scratch = hostile();
    let options = "--view ops,peak --full-stacks --process test --process *.bin --weight count";
    let all = folded(&scratch, options);
    let names = Vec::from_iter(all.keys().flat_map(|path| path.split(';')));
    let whole = format!("{}；\"'；{}\\nend 7", SHOWN[0], SHOWN[1]);
    for name in [format!("\"{whole}\""), format!("[op {whole}]")] {
        assert!(names.contains(&&*name), "{name} in {names:#?}");
    }
    assert!(!names.concat().contains(char::is_control));

    let (svg, _) = printed(&scratch, &format!("report run.drip --format flamegraph {options}"));
    colour(&frames(&svg).0, &format!("\"{whole}\" (5 blocks"));
}

#[test]
fn an_extension_chooses_the_format_unless_one_is_given() {
    let scratch = Scratch::new();
    fs::copy(repository("tests/captures/v1-past.drip"), scratch.path("run.drip")).unwrap();
    let written = |line: &str| {
        let (_, said) = printed(&scratch, line);
        (fs::read(scratch.path(line.rsplit(' ').next().unwrap())).unwrap(), said)
    };
    for (name, format) in [
        ("a.HTML", "html"),
        ("a.svg", "flamegraph"),
        ("a.folded", "folded"),
        ("a.pb.gz", "pprof"),
        ("a.json", "json"),
        ("a.sarif.json", "sarif"),
        ("a.xml", "junit"),
        ("a.md", "markdown"),
        ("a.txt", "text"),
        ("html", "text"),
    ] {
        let expected = written(&format!("report run.drip --format {format} -o given")).0;
        assert!(written(&format!("report run.drip -o {name}")).0 == expected, "{name}");
    }
    assert!(written("report run.drip --format json -o b.html").0.starts_with(b"{"));
    assert!(written("snapshots run.drip -o b.json").0.starts_with(b"{"));
    for line in ["report run.drip --view peak -o b.xml", "diff run.drip start end -o b.md"] {
        let (content, said) = written(line);
        assert_eq!(text(&content), printed(&scratch, line.split(" -o").next().unwrap()).0);
        assert!(said.contains("gets text, since"), "{said}");
    }
    let (_, said) = printed(&scratch, "run -q -o c.html true");
    assert!(said.contains("use --report html=c.html"), "{said}");
    scratch.read("c.html");
}
