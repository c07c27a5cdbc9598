//! A result for each site that keeps growing, however many tests reach it.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{Log, fingerprints, message, seen_in};
use crate::render::growth::doubts;
use crate::render::suite::{Growing, Suite};

const RULE: &str = "growth";

pub(super) fn rule() -> Value {
    json!({
        "id": RULE,
        "name": "KeepsGrowing",
        "shortDescription": {"text": "Memory that keeps growing"},
        "fullDescription": {
            "text": "The least that this code kept alive was still rising when the run ended.",
        },
        "help": {"text": "Free what is no longer needed, or bound what holds it. The location is \
            where it was allocated. To accept it, give `dripline check` a suppression or a longer \
            --warm-up."},
        "defaultConfiguration": {"level": "warning"},
        "properties": {
            "tags": ["reliability", "memory", "external/cwe/cwe-401"],
            "precision": "high",
        },
    })
}

impl<'r, 'a> Log<'r, 'a> {
    /// Each with whether it fails.
    pub(super) fn growth(&self, suite: &Suite<'r, 'a>) -> Vec<(bool, Value)> {
        let mut all = IndexMap::new();
        for test in &suite.tests {
            for growing in &test.growth {
                let finding = growing.finding;
                let print = self.fingerprint(&finding.frames, format!("{} {RULE} ", finding.id));
                let (_, tests, count) = all.entry(print).or_insert((growing, IndexSet::new(), 0));
                tests.insert(test.name.as_str());
                *count += 1;
            }
        }
        let result = |(print, (growing, tests, count)): (u64, (&Growing<'r, 'a>, _, u64))| {
            let mut result = self.growing(growing, &tests);
            (result["partialFingerprints"], result["occurrenceCount"]) =
                (fingerprints(print), count.into());
            (growing.fails(), result)
        };
        all.into_iter().map(result).collect()
    }

    fn growing(&self, growing: &Growing<'r, 'a>, tests: &IndexSet<&str>) -> Value {
        let Growing { process, finding } = *growing;
        let level = match finding.suppressed_by {
            _ if growing.fails() => "error",
            Some(_) => "note",
            None => "warning",
        };
        let doubts = doubts(finding).map(|doubts| format!("; {doubts}")).unwrap_or_default();
        let summary = format!("{}{doubts}. {}", self.describer.growth(finding), seen_in(tests));
        let mut result = json!({
            "ruleId": RULE,
            "level": level,
            "message": message(&summary),
            "locations": [self.primary_location(process, finding.callers())],
            "stacks": [self.stack(&finding.frames, &format!("Allocated here (site {})", finding.id))],
            "codeFlows": Vec::from_iter(self.flow(&finding.frames)),
            "suppressions": Vec::from_iter(finding.suppressed_by.map(|rule| self.suppression(rule))),
            "properties": {
                "site": finding.id.to_string(),
                "resource": finding.resource,
                "owner": finding.owner.name(),
                "bytesPerSecond": finding.bytes_per_second,
                "confidence": finding.confidence(),
                "tests": tests,
            },
        });
        if self.report.verdict.is_some() {
            let state = if finding.suppressed_by.is_some() { "unchanged" } else { "new" };
            result["baselineState"] = state.into();
        }
        result
    }
}
