//! The gate on Java code: the JVM's own memory passes, and what the program left fails.

use std::fs;

use serde_json::Value;

use crate::runtimes::Jdk;
use crate::support::{Run, Scratch, can_run, line, repository, text};

const LEAKS: [&str; 6] = ["unsafe", "lost", "buffer", "garbage", "open", "dropped"];

/// A scratch folder with classes that each JDK runs.
fn built() -> Scratch {
    let scratch = Scratch::new();
    Jdk::all()[0].compile(&scratch, "Tidy.java", &["-nowarn"]);
    scratch
}

/// What `check` says, and its JSON.
#[track_caller]
pub fn check(scratch: &Scratch, arguments: &[&str], status: i32) -> (String, Value) {
    let words =
        [&["check", "--report", "json=report.json", "--no-runtime-sites"], arguments].concat();
    let output = scratch.dripline(&words).finish();
    let said = text(&output.stderr) + &text(&output.stdout);
    assert_eq!(output.status.code(), Some(status), "{arguments:?}\n{said}");
    (said, serde_json::from_slice(&fs::read(scratch.path("report.json")).unwrap()).unwrap())
}

/// The entries of one list of all processes.
pub fn all<'a>(report: &'a Value, list: &'a str) -> impl Iterator<Item = &'a Value> {
    let processes = report["processes"].as_array().unwrap().iter();
    processes.flat_map(move |process| process[list].as_array().into_iter().flatten())
}

/// The line of its innermost frame in `source`.
pub fn line_in(site: &Value, source: &str) -> Option<u32> {
    let frame = site["frames"].as_array()?.iter().find(|frame| frame["file"] == source)?;
    Some(frame["line"].as_u64()? as u32)
}

/// Without the JVM's own, which it makes as it loads the classes that the line needs.
fn at<'a>(report: &'a Value, list: &'a str, mark: &str) -> Vec<&'a Value> {
    let line = line("Tidy.java", mark);
    let open = all(report, list).filter(|site| site["suppressed"] == false);
    open.filter(|site| line_in(site, "Tidy.java") == Some(line)).collect()
}

fn handles(sites: &[&Value]) -> u64 {
    let handles = sites.iter().filter(|site| site["custody"] == "handle");
    handles.map(|site| site["blocks"].as_u64().unwrap()).sum()
}

#[test]
fn a_clean_program_passes_on_each_jdk_and_under_each_collector() {
    let (scratch, jdks) = (built(), Jdk::all());
    let mut collectors = vec!["G1", "Parallel", "Serial"];
    collectors.splice(..0, jdks.iter().any(|jdk| jdk.version >= 17).then_some("Z"));
    let count = jdks.len().max(collectors.len());
    for (jdk, collector) in jdks.iter().rev().cycle().zip(collectors.iter().cycle()).take(count) {
        let collector = if jdk.version < 17 && *collector == "Z" { "G1" } else { collector };
        let java = [&jdk.tool("java"), &format!("-XX:+Use{collector}GC"), "-Xmx64m", "Tidy"];
        let (said, report) =
            check(&scratch, &[&["--collect-garbage", "--"], &java[..]].concat(), 0);
        assert_eq!(all(&report, "never_closed").count(), 0, "{java:?}\n{said}");
        assert!(report["processes"][0]["omitted"]["heap"]["blocks"].as_u64() > Some(1000));
    }
}

#[test]
fn javac_and_maven_pass() {
    let (scratch, javac) = (Scratch::new(), Jdk::usual().tool("javac"));
    fs::write(scratch.path("Empty.java"), "class Empty {}").unwrap();
    let (said, _) = check(&scratch, &["--collect-garbage", "--", &javac, "Empty.java"], 0);
    assert!(said.contains("of the JVM's own"), "{said}");
    if can_run("Maven", "command -v mvn") {
        // A shell loses a few blocks.
        check(&scratch, &["--only", "java", "--collect-garbage", "--", "mvn", "--version"], 0);
    }
}

#[test]
fn what_outlives_a_collection_fails_on_each_jdk_and_what_a_cleaner_freed_stands_apart() {
    let scratch = built();
    for jdk in Jdk::all() {
        let java = ["--collect-garbage", "--", &jdk.tool("java"), "-Xmx64m", "Tidy"];
        let (said, report) = check(&scratch, &[&java[..], &LEAKS].concat(), 23);
        let mut failing = 0;
        for mark in ["unsafe", "lost", "buffer", "open"] {
            let sites = at(&report, "sites", mark);
            assert_eq!(handles(&sites), 10, "{mark} on {}\n{said}", jdk.version);
            assert!(
                sites.iter().all(|site| site["unreleased"] == true && site["standing"] == "new")
            );
            failing += sites.len();
        }
        assert_eq!(all(&report, "sites").filter(|site| site["standing"] == "new").count(), failing);
        for (mark, is_closable) in [("dropped", true), ("garbage", false)] {
            assert!(at(&report, "sites", mark).is_empty());
            let site = at(&report, "never_closed", mark)[0];
            assert_eq!((&site["blocks"], &site["closable"]), (&10.into(), &is_closable.into()));
        }
        assert_eq!(at(&report, "never_closed", "dropped")[0]["peak_blocks"], 10);
    }
}

#[test]
fn without_a_collection_only_what_is_lost_fails_and_a_hint_names_the_option() {
    let (scratch, jdk) = (built(), Jdk::all().pop().unwrap());
    // Its heap is a shared mapping of a file.
    let collector = if jdk.version >= 17 { "-XX:+UseZGC" } else { "-XX:+UseG1GC" };
    let java = ["-o", "run.drip", "--", &jdk.tool("java"), collector, "-Xmx64m", "Tidy"];
    let (said, report) = check(&scratch, &[&java[..], &["unsafe", "buffer"]].concat(), 0);
    assert!(
        said.contains("in 20 blocks at 2 sites") && said.contains("--collect-garbage"),
        "{said}"
    );
    for mark in ["unsafe", "buffer"] {
        let [site] = at(&report, "sites", mark)[..] else { panic!("{said}") };
        assert_eq!(site["kind"], "reachable");
    }
    let shown = text(&scratch.dripline(&["report", "run.drip"]).succeed().stdout);
    assert!(shown.contains(&format!("Tidy.java:{}", line("Tidy.java", "unsafe"))), "{shown}");
    for kind in ["unreleased", "never-closed"] {
        let (said, _) = check(&scratch, &["--fail-on", kind, "run.drip"], 24);
        assert!(said.contains("collected no garbage"), "{said}");
    }
}

#[test]
fn a_gate_can_fail_on_never_closed_in_each_format_and_accept_it() {
    let (scratch, java) = (built(), Jdk::usual().tool("java"));
    let gate = ["--fail-on", "never-closed"];
    // That implies the collection.
    let run = ["-o", "run.drip", "--", &java, "-Xmx64m", "Tidy", "dropped", "garbage", "open"];
    let (_, report) = check(&scratch, &[&gate[..], &run].concat(), 23);
    assert_eq!(at(&report, "never_closed", "dropped")[0]["standing"], "new");
    assert_eq!(at(&report, "never_closed", "garbage")[0]["standing"], Value::Null);

    for (kind, mark, words) in
        [("never-closed", "dropped", "never closed (peak"), ("unreleased", "open", "not released")]
    {
        let (gate, place) =
            (["--fail-on", kind, "run.drip"], format!("Tidy.java:{}", line("Tidy.java", mark)));
        for format in ["text", "junit", "sarif", "markdown"] {
            let (said, _) = check(&scratch, &[&gate[..], &["--format", format]].concat(), 23);
            let said = said.replace('\\', "");
            assert!(said.contains(words) && said.contains(&place), "{format}: {said}");
        }
        check(&scratch, &[&gate[..], &["--write-baseline", kind]].concat(), 0);
        check(&scratch, &[&gate[..], &["--baseline", kind]].concat(), 0);
    }
    let both = ["--fail-on", "never-closed,unreleased", "run.drip"];
    check(&scratch, &[&both[..], &["--baseline", "unreleased"]].concat(), 23);
    for syntax in ["lsan", "valgrind"] {
        scratch.dripline(&["suppress", "run.drip", "--syntax", syntax, "-o", "rules"]).succeed();
        check(&scratch, &[&both[..], &["--suppressions", "rules"]].concat(), 0);
    }
}

#[test]
fn the_few_blocks_that_a_build_tool_or_the_flight_recorder_keeps_pass_and_many_do_not() {
    let (scratch, jdk) = (Scratch::new(), Jdk::usual());
    jdk.compile(&scratch, "Daemon.java", &["-nowarn"]);
    let java = ["--collect-garbage", "--", &jdk.tool("java"), "-Xmx64m", "org.gradle.Daemon"];
    check(&scratch, &[&java[..], &["2"]].concat(), 0);
    let (said, _) = check(&scratch, &[&java[..], &["20"]].concat(), 23);
    assert!(said.contains("FAILED: 20,000 bytes in 20 blocks"), "{said}");
    assert!(said.contains("to suppress it: leak:^org.gradle.Daemon.connect$"), "{said}");
}

/// Both are of `Tidy unsafe dropped` on JDK 17, with garbage collected. The spool also has a Python
/// whose `keep` holds a `bytearray(70001)`.
#[test]
fn a_capture_and_a_spool_of_version_1_keep_their_managed_frames() {
    let (scratch, samples) = (Scratch::new(), repository("tests/captures"));
    scratch.command(&["tar", "-xzf"]).arg(samples.join("v1-managed.spool.tar.gz")).succeed();
    fs::copy(samples.join("v1-java.drip"), scratch.path("capture")).unwrap();
    let has = |report: &Value, list, file, line, blocks: u64| {
        all(report, list).any(|it| line_in(it, file) == Some(line) && it["blocks"] == blocks)
    };
    let (said, report) = check(&scratch, &["capture"], 23);
    assert!(said.contains("FAILED: 10,000 bytes in 10 blocks"), "{said}");
    let spool = scratch.dripline(&["report", "spool", "--format", "json"]).succeed().stdout;
    let spool: Value = serde_json::from_slice(&spool).unwrap();
    for report in [&report, &spool] {
        assert_eq!(report["processes"][0]["garbage_collected"], true);
        assert!(has(report, "sites", "Tidy.java", 92, 10));
        assert!(has(report, "never_closed", "Tidy.java", 107, 10));
    }
    let array = all(&spool, "sites").find(|site| site["bytes"] == 70_002).unwrap();
    let mut frames = array["frames"].as_array().unwrap().iter();
    let keep = frames.find(|frame| frame["language"] == "python").unwrap();
    assert_eq!((&keep["function"], &keep["line"]), (&"keep".into(), &1.into()));
}

#[test]
fn without_java_frames_there_is_no_verdict_on_java_code() {
    let (scratch, java) = (built(), Jdk::usual().tool("java"));
    let options = ["--no-managed-frames", "--collect-garbage", "--"];
    let (said, report) = check(&scratch, &[&options[..], &[&java, "-Xmx64m", "Tidy"]].concat(), 24);
    assert!(said.contains("leave out --no-managed-frames"), "{said}");
    assert_eq!(report["processes"][0]["runtimes"][0]["walked"], false);
    let mut frames = all(&report, "sites").flat_map(|site| site["frames"].as_array().unwrap());
    assert!(frames.all(|frame| frame["language"] == "native"));
}
