//! JUnit, SARIF and Markdown, each read by a parser of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::Value;

use crate::support::{Run, Scratch, built, can_run, line, program, repository, text};

const SOURCE: &str = "src/a b#%|`<i>.c";
const HOSTILE: &str = "`` <b>|&amp; ]]> @all [a](b) {0}\n# \x1b[2J \u{ffff}`";
/// As every format must show it.
const SHOWN: &str = r"`` <b>|&amp; ]]> @all [a](b) {0}\n# \u{1b}[2J ";

#[derive(Debug)]
pub struct Case {
    pub name: String,
    /// `pass`, `failure` or `error`.
    pub result: String,
    pub message: String,
    /// The text of its result and of its output.
    pub details: String,
}

/// Parses JUnit XML, and checks its counts.
pub fn cases(xml: &str) -> Vec<Case> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let named = |name| document.descendants().filter(move |node| node.has_tag_name(name));
    for (count, tag) in [("tests", "testcase"), ("failures", "failure"), ("errors", "error")] {
        assert_eq!(
            document.root_element().attribute(count),
            Some(&*named(tag).count().to_string())
        );
    }
    let case = |node: roxmltree::Node| {
        let result =
            node.children().find(|it| it.has_tag_name("failure") || it.has_tag_name("error"));
        Case {
            name: node.attribute("name").unwrap().into(),
            result: result.map_or("pass", |it| it.tag_name().name()).into(),
            message: result.and_then(|it| it.attribute("message")).unwrap_or_default().into(),
            details: node.children().filter_map(|it| it.text()).collect(),
        }
    };
    named("testcase").map(case).collect()
}

/// The OASIS schema, from a package that `Cargo.lock` pins and nothing builds.
fn schema() -> Option<PathBuf> {
    let list = format!(
        "cargo metadata --locked --format-version 1 --manifest-path '{}'",
        repository("Cargo.toml").display()
    );
    can_run("the SARIF schema, which `cargo fetch` gets", &list).then(|| {
        let listed = Command::new("sh").args(["-c", &list]).succeed().stdout;
        let listed: Value = serde_json::from_slice(&listed).unwrap();
        let mut packages = listed["packages"].as_array().unwrap().iter();
        let package = packages.find(|package| package["name"] == "serde-sarif").unwrap();
        PathBuf::from(package["manifest_path"].as_str().unwrap()).with_file_name("src/schema.json")
    })
}

/// The one run of a log that is valid.
pub fn sarif(json: &str) -> Value {
    static SCHEMA: std::sync::OnceLock<Option<PathBuf>> = std::sync::OnceLock::new();
    let mut log: Value = serde_json::from_str(json).unwrap();
    if let Some(path) = SCHEMA.get_or_init(schema) {
        let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        compiler.enable_format_assertions();
        let schema = compiler.compile(path.to_str().unwrap(), &mut schemas).unwrap();
        schemas.validate(&log, schema).unwrap_or_else(|error| panic!("{error:#}"));
        assert!(schemas.validate(&log["runs"], schema).is_err());
    }
    log["runs"][0].take()
}

/// What stands in code, and what outside it. There is no other markup than dripline's.
pub fn markdown(page: &str) -> (String, String) {
    let (mut code, mut prose, mut is_in_block) = (String::new(), String::new(), false);
    for event in Parser::new_ext(page, Options::all()) {
        match event {
            Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Emphasis)
            | Event::Html(_)
            | Event::InlineHtml(_) => panic!("{event:?} in\n{page}"),
            Event::Start(tag) => is_in_block = matches!(tag, Tag::CodeBlock(_)),
            Event::Code(text) => code += &format!("{text}\n"),
            Event::Text(text) if is_in_block => code += &text,
            Event::Text(text) => prose += &format!("{text}\n"),
            _ => {}
        }
    }
    (code, prose)
}

/// A checkout whose `build/test` is `carts.c`, built out of tree.
fn checkout() -> Scratch {
    let scratch = Scratch::new();
    scratch.shell("git init -q . && mkdir src build").succeed();
    fs::copy(program("carts.c"), scratch.path(SOURCE)).unwrap();
    rebuild(&scratch);
    scratch
}

fn rebuild(scratch: &Scratch) {
    let mut build = scratch.command(&["cc", "-g", &format!("../{SOURCE}"), "-o", "test"]);
    build.current_dir(scratch.path("build")).succeed();
}

fn record(scratch: &Scratch, test: &str, arguments: &[&str]) {
    let run = ["run", "--wipe", "--output-dir", "captures", "--test", test, "build/test"];
    scratch.dripline(&run).args(arguments).finish();
}

/// The status of `check`, run in `build`, and its three reports.
fn check(scratch: &Scratch, arguments: &[&str]) -> (i32, Vec<Case>, Value, String) {
    let mut command = scratch.dripline(&["check"]);
    command
        .args(["junit", "sarif", "markdown"].map(|format| format!("--report={format}={format}")));
    let status = command.args(arguments).current_dir(scratch.path("build")).finish().status;
    let read = |name| fs::read_to_string(scratch.path("build").join(name)).unwrap();
    (status.code().unwrap(), cases(&read("junit")), sarif(&read("sarif")), read("markdown"))
}

fn named<'a>(cases: &'a [Case], start: &str) -> &'a Case {
    cases.iter().find(|case| case.name.starts_with(start)).unwrap()
}

fn results(run: &Value, field: &str) -> Vec<String> {
    let results = run["results"].as_array().unwrap().iter();
    results.map(|result| result.pointer(field).unwrap().as_str().unwrap().into()).collect()
}

#[test]
fn a_suite_has_each_leak_under_its_test_and_hostile_text_stays_text() {
    let scratch = checkout();
    record(&scratch, "clean", &["0"]);
    record(&scratch, "loses", &["2", HOSTILE]);
    record(&scratch, HOSTILE, &["1"]);
    record(&scratch, "crashes", &["kill"]);
    let (status, cases, run, page) = check(&scratch, &["../captures"]);
    assert_eq!((status, cases.len()), (23, 4));

    let outcomes = ["clean", "loses", SHOWN, "crashes"].map(|name| &named(&cases, name).result);
    assert_eq!(outcomes, ["pass", "failure", "failure", "error"]);
    let (loses, cart) = (named(&cases, "loses"), line("carts.c", "cart"));
    let loss = "192 bytes in 2 blocks definitely lost, holding 80 bytes in 2 blocks more";
    assert_eq!(loses.message, format!("{loss}, from lose_cart ({SOURCE}:{cart})"));
    assert!(loses.details.contains("holds 80 bytes in 2 blocks indirectly lost"), "{loses:?}");
    assert!(loses.details.contains(SHOWN) && loses.details.contains("leak:^lose_cart$"));

    assert_eq!(results(&run, "/level"), ["error"]);
    let result = &run["results"][0];
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "src/a%20b%23%25%7C%60%3Ci%3E.c");
    assert_eq!(place["region"]["startLine"], cart);
    let item = &result["relatedLocations"][0]["physicalLocation"];
    assert_eq!(item["region"]["startLine"], line("carts.c", "item"));
    assert_eq!(result["stacks"].as_array().unwrap().len(), 2);
    assert_eq!(result["occurrenceCount"], 2);
    assert!(result["properties"]["tests"].as_array().unwrap().contains(&HOSTILE.into()));
    assert!(results(&run, "/message/text")[0].contains(r"\[a\](b) {{0}}"));
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);

    let (code, prose) = markdown(&page);
    assert!(prose.starts_with("dripline: leaks in 2 of 4 tests, and no verdict for 1\n"), "{page}");
    assert!(prose.contains(loss) && prose.contains("as above"), "{page}");
    assert!(code.contains(SHOWN) && code.contains(SOURCE) && code.contains("crashes"), "{page}");
    assert!(!prose.contains(['@', '<', '`', '|', '\x1b']), "{page}");
}

#[test]
fn baselines_thresholds_and_suppressions_decide_what_fails() {
    let scratch = checkout();
    let write = ["check", "--write-baseline", "build/known", "--", "build/test", "2"];
    scratch.dripline(&write).succeed();
    fs::write(scratch.path("build/rules"), "leak:lose_cart\n").unwrap();
    let expected = [
        ("--baseline=known", "2", "pass", "note", "unchanged", "in the baseline"),
        ("--baseline=known", "90", "failure", "error", "updated", "grew from"),
        ("--max-bytes=1K", "2", "pass", "warning", "new", "within the thresholds"),
        ("--suppressions=rules", "2", "pass", "note", "unchanged", "leak:lose_cart (rules:1)"),
        ("--fail-on=indirect", "2", "failure", "error", "new", "indirectly lost"),
    ];
    for (option, carts, result, level, state, words) in expected {
        let (status, cases, run, page) = check(&scratch, &[option, "--", "./test", carts]);
        assert_eq!((status == 0, &*cases[0].result), (result == "pass", result), "{option}");
        assert_eq!(cases[0].name, format!("./test {carts}"));
        assert!(cases[0].details.contains(words), "{cases:?}");
        assert_eq!([results(&run, "/level"), results(&run, "/baselineState")], [[level], [state]]);
        let is_suppressed = run["results"][0]["suppressions"][0]["kind"] == "external";
        assert_eq!(is_suppressed, option.contains("suppressions"));
        assert_eq!(page.starts_with("## dripline: no leaks"), status == 0, "{page}");
    }
    let (_, _, run, page) = check(&scratch, &["--baseline=known", "--", "./test", "0"]);
    assert!(results(&run, "/level").is_empty() && page.contains("and gone"), "{page}");
}

#[test]
fn unused_suppressions_are_listed_and_a_dash_is_standard_output() {
    let scratch = Scratch::new();
    scratch.shell("echo leak:absent >rules; $0 run -o run.drip sh -c :").succeed();
    for (format, start) in [("junit", "<?xml"), ("markdown", "## dripline")] {
        let line = format!("$0 check --suppressions rules --report {format}=- run.drip");
        let page = text(&scratch.shell(&line).succeed().stdout);
        assert!(page.starts_with(start) && !page.contains("PASSED"), "{page}");
        assert!(
            page.contains("matched nothing") && page.contains("rules:1: leak:absent"),
            "{page}"
        );
    }
    assert!(!scratch.path("-").exists());
}

#[test]
fn a_failed_command_is_an_error_and_a_waived_gap_is_none() {
    let scratch = checkout();
    let (status, cases, run, page) = check(&scratch, &["--", "sh", "-c", "exit 3"]);
    assert_eq!((status, &*cases[0].message), (3, "the command exited with status 3"));
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
    assert!(page.starts_with("## dripline: no verdict"), "{page}");

    record(&scratch, "crashes", &["kill"]);
    let (status, cases, run, page) = check(&scratch, &["--allow-incomplete=test", "../captures"]);
    assert_eq!((status, &*cases[0].result), (0, "pass"));
    assert_eq!(run["invocations"][0]["executionSuccessful"], true);
    assert!(cases[0].details.contains("waived: ") && page.contains("waived"), "{page}");
}

#[test]
fn without_a_gate_what_is_lost_fails_and_what_was_not_scanned_is_an_error() {
    let scratch = checkout();
    record(&scratch, "clean", &["0"]);
    record(&scratch, "loses", &["1"]);
    let report = |format| {
        let mut command = scratch.dripline(&["report", "--format", format, "captures"]);
        text(&command.arg(repository("tests/captures/v1.drip")).succeed().stdout)
    };
    let outcomes = Vec::from_iter(cases(&report("junit")).into_iter().map(|case| case.result));
    assert_eq!(outcomes, ["pass", "failure", "error"]);
    let run = sarif(&report("sarif"));
    assert_eq!(results(&run, "/ruleId"), ["definite"]);
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
    assert!(report("markdown").starts_with("## dripline: leaks in 1 of 3 tests, and no verdict"));
}

#[test]
fn a_fingerprint_outlives_moved_lines_and_another_checkout() {
    let (scratch, other) = (checkout(), checkout());
    let source = fs::read_to_string(other.path(SOURCE)).unwrap();
    fs::write(other.path(SOURCE), format!("\n\n\n{source}")).unwrap();
    rebuild(&other);
    let [before, after] = [scratch, other].map(|it| check(&it, &["--", "./test", "1"]).2);
    let prints = |run| results(run, "/partialFingerprints/primaryLocationLineHash");
    assert!(prints(&before).len() == 1 && prints(&before) == prints(&after));
    assert_ne!(before["results"][0]["locations"], after["results"][0]["locations"]);
}

#[test]
fn markdown_fits_a_comment_and_counts_what_it_leaves_out() {
    let scratch = Scratch::new();
    let name = "n".repeat(300);
    let functions = (0..400).map(|n| format!("void {name}{n}(void) {{ kept = malloc(9); }}\n"));
    let calls = String::from_iter((0..400).map(|n| format!("{name}{n}();\n")));
    let source = format!(
        "#include <stdlib.h>\nvoid *kept;\n{}int main(void) {{ {calls} }}",
        String::from_iter(functions)
    );
    fs::write(scratch.path("many.c"), source).unwrap();
    scratch.shell("cc -g many.c && $0 run --wipe -o many.drip ./a.out").succeed();
    let report = ["report", "many.drip", "--format=markdown", "--top=0", "--full-stacks"];
    let page = text(&scratch.dripline(&report).succeed().stdout);
    assert!(page.len() <= 60_000);
    let shown = page.matches("```text").count();
    // The last block is still reachable.
    assert!(shown > 10 && page.contains(&format!("… and {} more leaks", 399 - shown)), "{page}");
}

#[test]
fn no_format_advises_a_rule_that_hides_all_of_main() {
    let scratch = built("lost_in_main.c");
    scratch.dripline(&["run", "--wipe", "-o", "run.drip", "./test"]).succeed();
    for format in ["text", "json", "junit", "markdown"] {
        let output = scratch.dripline(&["check", "run.drip", "--format", format]).finish();
        let page = text(&output.stdout);
        assert!(page.contains("fun:main") && !page.contains("leak:^main$"), "{page}");
    }
}
