//! `dripline.jar`: ops, snapshots, pauses and the assertion, on each JDK and without dripline.

use std::collections::BTreeMap;
use std::{env, fs};

use crate::garbage::compiled;
use crate::json::Process;
use crate::runtimes::Jdk;
use crate::support::{Run, Scratch, can_run, line, repository, text};

const FLAGS: [&str; 4] = ["-Xmx64m", "-Xcheck:jni", "-cp", ".:dripline.jar"];

fn with_jar() -> Scratch {
    let scratch = Scratch::new();
    let strict = ["dripline.jar", "-Werror", "-Xlint:all", "-Xdoclint:all/protected"];
    scratch.command(&[repository("scripts/jar")]).args(strict).succeed();
    scratch
}

fn built() -> Scratch {
    compiled(with_jar(), "Asserting.java")
}

/// What each assertion has printed, by its name.
struct Outcomes(BTreeMap<String, String>, &'static str);

impl Outcomes {
    fn of(printed: &[u8], source: &'static str) -> Self {
        let printed = text(printed);
        let lines = printed.lines().filter_map(|line| line.split_once(": "));
        Self(lines.map(|(name, outcome)| (name.into(), outcome.into())).collect(), source)
    }

    #[track_caller]
    fn assert_passed(&self, names: &[&str]) {
        for &name in names {
            assert_eq!(self.0[name].replace('|', "\n"), "passed", "{name}");
        }
    }

    /// The first frame that is marked as the program's is that of `mark`.
    #[track_caller]
    fn assert_failed_at(&self, name: &str, mark: &str) {
        let said = &self.0[name];
        assert!(said.starts_with("java.lang.AssertionError: the block left "), "{name}: {said}");
        let place = format!(" {}:{}", self.1, line(self.1, mark));
        let mut own = said.split('|').filter(|it| it.contains(" > ") && it.contains(".java:"));
        assert!(own.next().unwrap().ends_with(&place), "{name}: {said}");
        assert!(!said.contains("> dripline."), "{name}: {said}");
    }
}

#[track_caller]
fn op_of(process: &Process, bytes: u64) -> Option<&str> {
    process.site_of_size(bytes).op.as_deref()
}

#[test]
fn an_assertion_names_the_line_of_a_leak_and_passes_the_jvms_own_work_on_each_jdk() {
    let scratch = built();
    for jdk in Jdk::all() {
        let java = jdk.tool("java");
        let options = ["-q", "--no-scan", "--", &java];
        let command = [&options[..], &FLAGS, &["Asserting", "assertions"]];
        let output = scratch.run_jvm(&command.concat()).succeed();
        // From Java 24 on, the program's own `System.load` gets a warning.
        let errors = text(&output.stderr);
        assert!(
            errors.is_empty() || (jdk.version > 23 && !errors.contains("dripline")),
            "{errors}"
        );
        let outcomes = Outcomes::of(&output.stdout, "Asserting.java");
        assert_eq!(outcomes.0.len(), text(&output.stdout).lines().count(), "{jdk:?}");
        outcomes.assert_passed(&["busy", "closed", "dropped", "this thread", "inner"]);
        outcomes.assert_passed(&["initialiser", "warmed", "dropped buffer"]);
        for name in ["kept", "other thread", "outer", "in an initialiser"] {
            outcomes.assert_failed_at(name, "kept");
        }
        outcomes.assert_failed_at("never closed", "dropped");
        outcomes.assert_failed_at("kept buffer", "buffer");
        assert_eq!(outcomes.0["thrown"], "java.io.IOException: own");
        assert!(outcomes.0["paused"].starts_with("java.lang.IllegalStateException"));
    }
}

#[test]
fn it_passes_the_first_use_of_released_libraries_and_names_their_leaks() {
    if !can_run("the jars that scripts/jars fetches", "ls \"$TOOLS\"/jars/*.jar") {
        return;
    }
    let (scratch, jdk) = (built(), Jdk::usual());
    let path = format!(".:dripline.jar:{}/jars/*", env::var("TOOLS").unwrap());
    jdk.compile(&scratch, "AssertingOnJars.java", &["-cp", &path]);
    let java = ["-q", "--no-scan", "--", &jdk.tool("java"), "-cp", &path, "AssertingOnJars"];
    let outcomes = Outcomes::of(&scratch.run_jvm(&java).succeed().stdout, "AssertingOnJars.java");
    outcomes.assert_passed(&["zstd", "jna", "netty", "rocks"]);
    outcomes.assert_failed_at("jna malloc", "malloc");
    outcomes.assert_failed_at("netty unreleased", "buffer");
    outcomes.assert_failed_at("rocks options", "options");
}

#[test]
fn ops_pauses_and_snapshots_work_from_each_class_loader_and_on_virtual_threads() {
    let (scratch, jdk) = (built(), Jdk::all().pop().unwrap());
    let has_virtual = jdk.version >= 21 || can_run("JDK 21 or 25", "false");
    let parts = ["Asserting", "ops", "loaders", "virtual"];
    let java = ["--collect-garbage", "-o", "capture", "--", &jdk.tool("java")];
    let command = [&java[..], &FLAGS, &parts[..if has_virtual { 4 } else { 3 }]].concat();
    let printed = text(&scratch.run_jvm(&command).succeed().stdout);
    assert!(printed.starts_with("false\ntrue\n"), "{printed}");
    assert_eq!(printed.matches("one: java.lang.AssertionError").count(), 2, "{printed}");

    let report = scratch.report();
    let process = report.process();
    let ops = [70_001, 70_002, 70_003].map(|bytes| op_of(process, bytes));
    assert_eq!(ops, [Some("innér"), Some("outer"), None]);
    assert!(process.sites.iter().all(|site| site.bytes != 70_004));
    if has_virtual {
        for number in 0..100 {
            assert_eq!(op_of(process, 71_000 + number), Some(&*format!("task {number}")));
        }
        assert_eq!((process.blocks_of_size(72_000), op_of(process, 72_000)), (100, None));
    }
    let diff = ["diff", "capture", "start", "done", "--top", "0"];
    let added = text(&scratch.dripline(&diff).succeed().stdout);
    assert!(added.contains("70,003 bytes") && !added.contains("70,016 bytes"), "{added}");
}

#[test]
fn the_example_in_the_docs_fails_only_under_dripline_and_only_when_it_leaks() {
    let (scratch, jdk) = (with_jar(), Jdk::usual());
    let page = fs::read_to_string(repository("docs/java-api.md")).unwrap();
    let example = page.split("```java\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(example.contains("deflater.end();"));
    let run = |before: &str, status, words: &str| {
        let java = format!("{before} {} -cp .:dripline.jar ZipTest", jdk.tool("java"));
        let output = scratch.bare(&java).finish();
        let said = text(&[output.stdout, output.stderr].concat());
        assert_eq!(output.status.code(), Some(status), "{before}: {said}");
        assert!(said.contains(words) && said.is_empty() == words.is_empty(), "{before}: {said}");
    };
    let compile = |source: &str| {
        let path = scratch.path("ZipTest.java");
        fs::write(&path, source).unwrap();
        jdk.compile(&scratch, path.to_str().unwrap(), &["-cp", "dripline.jar"]);
    };
    compile(example);
    run("$0 run -q --no-scan", 0, "");
    compile(&example.replace("deflater.end();", ""));
    run("$0 run -q --no-scan", 1, "ZipTest.java:7");
    run("env $BARE", 1, "IllegalStateException: dripline cannot tell");
    for before in ["", "$0 run -q --skip java", "env LD_PRELOAD=./libdripline.so"] {
        run(before, 0, "");
    }
}

#[test]
fn without_a_jdk_the_jar_is_left_out_with_a_note() {
    let scratch = Scratch::new();
    scratch.shell("mkdir bin; ln -s $(command -v dirname) bin").succeed();
    let mut jar = scratch.command(&[repository("scripts/jar")]);
    jar.arg("dripline.jar").env("PATH", scratch.path("bin")).env_remove("JAVA_HOME");
    assert!(text(&jar.succeed().stderr).contains("there is no JDK"));
    assert!(!scratch.path("dripline.jar").exists());
}
