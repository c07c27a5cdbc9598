//! The programs of `examples/java`, on released jars: each leak is named, and each mended one passes.

use std::env;

use serde_json::Value;

use crate::java_verdict::{all, check, line_in};
use crate::runtimes::Jdk;
use crate::support::{Scratch, can_run, line};

struct Example {
    scratch: Scratch,
    name: &'static str,
    path: String,
}

impl Example {
    fn built(name: &'static str) -> Option<Self> {
        let jars = env::var("TOOLS").unwrap_or_default() + "/jars";
        can_run("the jars that scripts/jars fetches", "ls \"$TOOLS\"/jars/*.jar").then(|| {
            let example = Self { scratch: Scratch::new(), name, path: format!(".:{jars}/*") };
            Jdk::usual().compile(&example.scratch, &example.source(), &["-cp", &example.path]);
            example
        })
    }

    /// As seen from `tests/programs`.
    fn source(&self) -> String {
        format!("../../examples/java/{}.java", self.name)
    }

    #[track_caller]
    fn check(&self, options: &[&str], arguments: &[&str], status: i32) -> (String, Value) {
        let java = [&Jdk::usual().tool("java"), "-Xmx128m", "-cp", &self.path, self.name];
        check(
            &self.scratch,
            &[options, &["--collect-garbage", "--"], &java, arguments].concat(),
            status,
        )
    }

    /// Asserts that the first of the example's lines in the text is that of `mark`, with so many blocks.
    #[track_caller]
    fn assert_leaks(&self, arguments: &[&str], mark: &str, blocks: u64) -> Value {
        let (said, report) = self.check(&[], arguments, 23);
        self.assert_first(&said, mark);
        self.assert_handles(&report, mark, blocks);
        report
    }

    #[track_caller]
    fn assert_first(&self, said: &str, mark: &str) {
        let (_, rest) = said.split_once(&format!("{}.java:", self.name)).expect(said);
        assert_eq!(rest.lines().next(), Some(&*line(&self.source(), mark).to_string()), "{said}");
    }

    #[track_caller]
    fn assert_handles(&self, report: &Value, mark: &str, blocks: u64) {
        let (file, line) = (format!("{}.java", self.name), line(&self.source(), mark));
        let sites = all(report, "sites").filter(|site| line_in(site, &file) == Some(line));
        let handles = sites.filter(|site| site["standing"] == "new" && site["held_by"].is_null());
        assert_eq!(handles.map(|site| site["blocks"].as_u64().unwrap()).sum::<u64>(), blocks);
    }

    #[track_caller]
    fn assert_clean(&self, arguments: &[&str]) {
        self.check(&["--fail-on", "definite,indirect,unreleased,never-closed"], arguments, 0);
    }
}

#[test]
fn gzip_streams() {
    let Some(gzip) = Example::built("Gzip") else { return };
    gzip.assert_leaks(&["kept"], "stream", 100);
    let (said, report) = gzip.check(&[], &["dropped"], 0);
    gzip.assert_first(&said, "stream");
    assert_eq!(all(&report, "never_closed").next().unwrap()["blocks"], 100);
    gzip.assert_clean(&["mended"]);
}

#[test]
fn rocksdb_iterators_and_options_come_before_the_block_cache() {
    let Some(rocks) = Example::built("Rocks") else { return };
    let report = rocks.assert_leaks(&["open", "6"], "iterator", 500);
    rocks.assert_handles(&report, "options", 500);
    let cache = all(&report, "sites")
        .filter(|site| line_in(site, "Rocks.java") == Some(line(&rocks.source(), "get")));
    assert!(cache.map(|site| site["bytes"].as_u64().unwrap()).sum::<u64>() > 500 * 32_000);
    let guilty = ["iterator", "options"].map(|mark| Some(line(&rocks.source(), mark)));
    // How fast it grows depends on the machine, and with that whether there is a finding.
    let first = all(&report, "growth").next().map(|it| line_in(it, "Rocks.java"));
    let has_guilty = all(&report, "growth").any(|it| guilty.contains(&line_in(it, "Rocks.java")));
    assert!(!has_guilty || guilty.contains(&first.unwrap()));
    rocks.assert_clean(&["mended"]);
}

#[test]
fn zstd_streams() {
    let Some(zstd) = Example::built("Zstd") else { return };
    zstd.assert_leaks(&["leaky"], "stream", 20);
    zstd.assert_clean(&["mended"]);
}

#[test]
fn netty_buffers() {
    let Some(netty) = Example::built("Netty") else { return };
    netty.assert_leaks(&["leaky"], "buffer", 64);
    // Of 4 MiB each.
    netty.assert_leaks(&["leaky", "pooled"], "buffer", 4);
    netty.assert_clean(&["mended", "pooled"]);
}

#[test]
fn jna_malloc() {
    let Some(jna) = Example::built("Jna") else { return };
    jna.assert_leaks(&["leaky"], "row", 50);
    jna.assert_clean(&["mended"]);
}
