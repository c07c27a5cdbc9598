//! The JSON report, as a user's script would read it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::support::line;

#[derive(Debug, Deserialize, PartialEq)]
pub struct Report {
    pub schema: u32,
    pub complete: bool,
    pub incomplete_reasons: Vec<String>,
    pub stack_check: Option<StackCheck>,
    pub processes: Vec<Process>,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct StackCheck {
    pub compared: u64,
    pub different: u64,
    pub examples: Vec<String>,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Process {
    pub pid: u32,
    pub parent_pid: u32,
    pub command: Vec<String>,
    pub end: serde_json::Value,
    pub totals: BTreeMap<String, Totals>,
    pub sites: Vec<Site>,
    #[serde(default)]
    pub omitted: serde_json::Value,
    pub growth: Vec<serde_json::Value>,
    pub findings: Vec<serde_json::Value>,
    #[serde(default)]
    pub held_until_shutdown: Vec<serde_json::Value>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
pub struct Totals {
    pub allocations: u64,
    pub frees: u64,
    pub allocated_bytes: u64,
    pub freed_bytes: u64,
    pub live_blocks: u64,
    pub live_bytes: u64,
    pub peak_blocks: u64,
    pub peak_bytes: u64,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Site {
    pub id: String,
    pub resource: String,
    pub kind: String,
    pub blocks: u64,
    pub bytes: u64,
    pub suppressed: bool,
    pub op: Option<String>,
    pub owner: String,
    pub frames: Vec<Frame>,
    pub samples: Vec<Sample>,
    #[serde(default)]
    pub held_by: Vec<Link>,
    #[serde(default)]
    pub chain: serde_json::Value,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Link {
    pub id: String,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Frame {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub module: Option<String>,
    pub offset: Option<String>,
    pub inlined: bool,
    pub language: String,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Sample {
    pub address: String,
    pub bytes: u64,
    pub age_seconds: f64,
    pub thread: u32,
}

impl Report {
    /// Parses a report, and checks what must hold of every one.
    pub fn parse(json: &[u8]) -> Self {
        let report: Self = serde_json::from_slice(json).unwrap();
        assert_eq!(report.complete, report.incomplete_reasons.is_empty());
        for process in &report.processes {
            // Some programs crash or misuse the API on purpose. None that is read here misuses the heap.
            assert!(
                process.findings.iter().all(|it| it["kind"] == "crash" || it["resource"] != "heap"),
                "{:#?}",
                process.findings
            );
            for (resource, totals) in &process.totals {
                let sites = || process.sites.iter().filter(|site| site.resource == *resource);
                let omitted = |what| process.omitted[resource][what].as_u64().unwrap_or(0);
                let blocks = sites().map(|site| site.blocks).sum::<u64>();
                assert_eq!(blocks + omitted("blocks"), totals.live_blocks);
                assert_eq!(totals.allocations - totals.frees, totals.live_blocks);
                let bytes = sites().map(|site| site.bytes).sum::<u64>();
                assert_eq!(bytes + omitted("bytes"), totals.live_bytes);
            }
            let ids = BTreeSet::from_iter(process.sites.iter().map(|site| &site.id));
            assert_eq!(ids.len(), process.sites.len(), "two sites have one id");
            let mut modules =
                process.sites.iter().flat_map(|site| &site.frames).flat_map(|frame| &frame.module);
            assert!(modules.all(|module| !module.ends_with("libdripline.so")));
        }
        report
    }

    /// The one process of a complete report.
    #[track_caller]
    pub fn process(&self) -> &Process {
        assert!(self.complete, "{:?}", self.incomplete_reasons);
        assert_eq!(self.processes.len(), 1);
        &self.processes[0]
    }

    /// The processes that ran `program`, but for those that `exec` replaced.
    pub fn of(&self, program: &str) -> Vec<&Process> {
        let is_it = |process: &&Process| process.command[0].rsplit('/').next() == Some(program);
        self.processes
            .iter()
            .filter(is_it)
            .filter(|process| process.end["how"] != "replaced")
            .collect()
    }

    #[track_caller]
    pub fn assert_complete(&self) -> &Self {
        assert!(self.complete, "{:?}", self.incomplete_reasons);
        self
    }

    /// Asserts that it has one reason to be incomplete, with all of `words`.
    #[track_caller]
    pub fn assert_reason(&self, words: &[&str]) {
        let reasons = &self.incomplete_reasons;
        assert!(
            reasons.len() == 1 && words.iter().all(|word| reasons[0].contains(word)),
            "{reasons:?}"
        );
    }

    /// Asserts that the checking mode saw every heap allocation, and found no difference.
    #[track_caller]
    pub fn assert_stacks_agree(&self) {
        let check = self.stack_check.as_ref().unwrap();
        assert_eq!(check.different, 0, "{:#?}", check.examples);
        let totals = self.processes.iter().flat_map(|process| process.totals.values());
        let allocations: u64 = totals.map(|totals| totals.allocations).sum();
        // The releases of mappings and of large blocks have stacks too.
        assert!((allocations..allocations * 11 / 10 + 2).contains(&check.compared), "{check:?}");
        assert!(self.complete && check.compared > 0, "{:?}", self.incomplete_reasons);
    }
}

impl Process {
    pub fn heap(&self) -> Totals {
        self.totals["heap"]
    }

    /// The sites of the one stack whose blocks have this size. A stale pointer can give it two kinds.
    #[track_caller]
    pub fn sites_of_size(&self, bytes: u64) -> Vec<&Site> {
        let sites =
            Vec::from_iter(self.sites.iter().filter(|site| site.bytes == site.blocks * bytes));
        let is_one = !sites.is_empty() && sites.iter().all(|site| site.frames == sites[0].frames);
        assert!(is_one, "sites of {bytes} bytes: {sites:#?}");
        let kinds = BTreeSet::from_iter(sites.iter().map(|site| (&site.kind, site.suppressed)));
        assert_eq!(kinds.len(), sites.len(), "one stack and kind is several sites: {sites:#?}");
        sites
    }

    /// The largest of those.
    #[track_caller]
    pub fn site_of_size(&self, bytes: u64) -> &Site {
        self.sites_of_size(bytes)[0]
    }

    #[track_caller]
    pub fn blocks_of_size(&self, bytes: u64) -> u64 {
        self.sites_of_size(bytes).iter().map(|site| site.blocks).sum()
    }

    /// Asserts that so many blocks of that size were left by the line marked `@mark` in `source`.
    #[track_caller]
    pub fn assert_left(&self, blocks: u64, bytes: u64, source: &str, mark: &str) {
        assert_eq!(self.blocks_of_size(bytes), blocks, "{mark}");
        self.site_of_size(bytes).frames[0].assert_at(source, mark);
    }

    /// The sites with a frame of `function`.
    pub fn sites_under(&self, function: &str) -> Vec<&Site> {
        self.sites.iter().filter(|site| site.functions().contains(&function)).collect()
    }
}

impl Site {
    pub fn functions(&self) -> Vec<&str> {
        self.frames.iter().map(|frame| frame.function.as_str()).collect()
    }
}

impl Frame {
    #[track_caller]
    pub fn assert_at(&self, source: &str, mark: &str) {
        let is_in_source =
            self.file.as_ref().is_some_and(|file| file.ends_with(&format!("/{source}")));
        assert!(
            is_in_source && self.line == Some(line(source, mark)),
            "{self:?} is not at @{mark}"
        );
    }
}
